"""Users' own types in models, and models in users' own converters."""

import copy
import dataclasses
import enum
import pickle
import traceback
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address, IPv6Address
from typing import NewType

import attrs
import cattrs
import pytest
from cattrs.preconf.json import make_converter

import ktrio
from ktrio import DecodeError, MicroTime, Model, Quantity, Resource, field, from_dict, to_dict
from ktrio.models import configure_converter
from ktrio.models.core_v1 import ConfigMap, Container
from ktrio.models.meta_v1 import ObjectMeta
from tests.models.helpers import exact, read_everything

Host = NewType("Host", str)
Label = NewType("Label", str)


class Level(enum.StrEnum):
    LOW = "low"


for kind in (IPv4Address, IPv6Address):
    ktrio.converter.register_structure_hook(kind, lambda text, cls: cls(text))
    ktrio.converter.register_unstructure_hook(kind, str)
ktrio.converter.register_structure_hook(Host, lambda text, _: text.lower())
ktrio.converter.register_unstructure_hook(Host, lambda host: host.upper())
ktrio.converter.register_structure_hook(Level, lambda text, _: Level(text.lower()))


@attrs.define
class Window:
    start_hour: int = attrs.field(validator=attrs.validators.ge(0))
    length: timedelta = timedelta(hours=1)
    days: list[str] = attrs.Factory(list)
    note: str | None = None
    then: "Window | None" = None


@dataclasses.dataclass
class Extras:
    seen_at: MicroTime | None
    since: datetime | None = None
    size: Quantity | None = None
    key: bytes | None = None
    sidecar: Container | None = None
    limit: int | None = 3


class GateSpec(Model):
    address: IPv4Address | None = None
    peers: dict[str, list[IPv6Address]] = field()
    window: Window | None = None
    windows: list[Window] = field()
    extras: Extras | None = None
    every: timedelta | None = None
    hosts: list[Host] = field()
    host: Host | None = None
    label: Label | None = None
    level: Level | None = None
    ports: tuple[int, ...] | None = None
    hidden: IPv4Address | None = field(secret=True)


class Gate(Resource, api_version="converter.example.com/v1"):
    spec: GateSpec


ODD = {
    "address": "10.0.0.1",
    "peers": {"a": ["0:0:0:0:0:0:0:1", None]},
    "window": {"startHour": 1, "length": "90m", "note": None, "days": None, "new": 1},
    "windows": [{"startHour": 1, "new": "a"}, {"startHour": 2, "new": "b"}],
    "extras": {"since": "2026-01-02T05:00:00+02:00", "size": 0.5, "sidecar": {"new": 1}},
    "every": "3600s",
    "hosts": ["Web"],
    "host": "Db",
    "label": "Kept",
    "level": "LOW",
    "ports": [80],
}


@pytest.mark.usefixtures("either_way")
class TestOwnTypes:
    def test_they_are_read_through_their_hooks(self):
        spec = from_dict(Gate, {"spec": ODD}).spec
        assert spec.address == IPv4Address("10.0.0.1")
        assert spec.peers == {"a": [IPv6Address("::1"), None]}
        assert spec.window == Window(1, timedelta(minutes=90))
        assert spec.extras.since == datetime(2026, 1, 2, 3, tzinfo=UTC)
        assert (spec.extras.seen_at, spec.extras.size) == (None, Quantity("500m"))
        assert (spec.hosts, spec.host, spec.label, spec.ports) == (["web"], "db", "Kept", (80,))
        assert spec.level is Level.LOW

    def test_what_did_not_change_keeps_its_spelling(self):
        gate = from_dict(Gate, {"spec": ODD})
        read_everything(gate)
        for same in (gate, copy.copy(gate), attrs.evolve(gate), pickle.loads(pickle.dumps(gate))):
            assert exact(to_dict(same)) == exact({"spec": ODD})

    def test_a_change_in_place_is_written_and_the_rest_is_kept(self):
        gate = from_dict(Gate, {"spec": ODD})
        gate.spec.window.start_hour = 5
        gate.spec.windows[1].note = "n"
        gate.spec.peers["a"].insert(0, IPv6Address("::2"))
        gate.spec.extras.size = None
        gate.spec.extras.sidecar.name = "s"
        gate.spec.hosts.append("new")
        assert to_dict(gate.spec) == ODD | {
            "window": ODD["window"] | {"startHour": 5},
            "windows": [ODD["windows"][0], ODD["windows"][1] | {"note": "n"}],
            "peers": {"a": ["::2", "0:0:0:0:0:0:0:1", None]},
            "extras": {"since": ODD["extras"]["since"], "sidecar": {"new": 1, "name": "s"}},
            "hosts": ["Web", "NEW"],
        }

    def test_unknown_keys_move_with_their_item(self):
        spec = from_dict(Gate, {"spec": ODD}).spec
        spec.windows.reverse()
        assert to_dict(spec)["windows"] == ODD["windows"][::-1]
        del spec.windows[0]
        assert to_dict(spec)["windows"] == ODD["windows"][:1]

    def test_a_copy_has_its_own_plain_objects(self):
        gate = from_dict(Gate, {"spec": ODD})
        read_everything(gate)
        copy.deepcopy(gate).spec.window.start_hour = 9
        assert gate.spec.window.start_hour == 1

    @pytest.mark.parametrize(
        ("spec", "path", "problem"),
        [
            ({"address": "hunter2"}, "address", "it is no valid IPv4Address (AddressValueError)"),
            ({"every": 60}, "every", "expected a duration such as 1h30m, got a number"),
            ({"ports": "80"}, "ports", "expected an array, got a string"),
            ({"window": "x"}, "window", "expected an object, got a string"),
            ({"window": {}}, "window.startHour", "it is missing"),
            ({"window": {"startHour": -1}}, "window", "it is no valid Window (ValueError)"),
            (
                {"window": {"startHour": "1"}},
                "window.startHour",
                "expected an integer, got a string",
            ),
            (
                {"windows": [{"startHour": 1, "then": {"startHour": 1, "days": ["a", True]}}]},
                "windows[0].then.days[1]",
                "expected a string, got a boolean",
            ),
        ],
    )
    def test_a_wrong_value_names_its_path_and_is_kept(self, spec, path, problem):
        gate = from_dict(Gate, {"metadata": {"name": "g"}, "spec": spec})
        with pytest.raises(DecodeError) as caught:
            read_everything(gate)
        assert str(caught.value) == f"cannot read spec.{path} of Gate g: {problem}"
        assert to_dict(gate)["spec"] == spec


def test_a_hooks_error_does_not_show_a_secret():
    spec = from_dict(GateSpec, {"hidden": "hunter2"})
    with pytest.raises(DecodeError) as caught:
        _ = spec.hidden
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_new_values_are_written_through_their_hooks():
    time = datetime(2026, 1, 2, tzinfo=UTC)
    extras = Extras(time, time, Quantity("1Gi"), b"k", Container(name="c"), None)
    spec = GateSpec(address=IPv4Address(1), window=Window(2), extras=extras, host=Host("a"))
    assert to_dict(spec) == {
        "address": "0.0.0.1",
        "window": {"startHour": 2, "length": "1h", "days": []},
        "extras": {
            "seenAt": "2026-01-02T00:00:00.000000Z",
            "since": "2026-01-02T00:00:00Z",
            "size": "1Gi",
            "key": "aw==",
            "sidecar": {"name": "c"},
            "limit": None,
        },
        "host": "A",
    }
    assert from_dict(GateSpec, to_dict(spec)) == spec
    assert to_dict({"a": [IPv4Address(1), timedelta(0)]}) == {"a": ["0.0.0.1", "0s"]}
    with pytest.raises(ValueError, match=r"GateSpec\.every"):
        to_dict(GateSpec(every="1h"))


def test_a_type_without_hooks_is_refused_with_the_cure():
    class Odd(Resource, api_version="a.b/v1"):
        value: complex | None = None

    with pytest.raises(TypeError, match=r"Odd\.value: .*complex.*register_structure_hook"):
        _ = from_dict(Odd, {"value": 1}).value
    with pytest.raises(ValueError, match="no unstructure hook"):
        to_dict(Odd(value=1j))
    with pytest.raises(TypeError, match="register_structure_hook"):
        ktrio.crd_for(Odd)


@pytest.mark.parametrize(("cls", "data"), [(GateSpec, ODD), (Window, ODD["window"])])
def test_from_dict_and_to_dict_are_the_converters_two_directions(cls, data):
    obj = ktrio.converter.structure(data, cls)
    assert type(obj) is cls
    assert obj == from_dict(cls, data)
    assert ktrio.converter.unstructure(obj) == to_dict(obj)


@attrs.define
class Bundle:
    config_maps: list[ConfigMap]
    first: ConfigMap | None
    size: Quantity


@pytest.mark.parametrize("make", [cattrs.Converter, cattrs.BaseConverter, make_converter])
def test_another_converter_works_once_it_is_configured(make):
    data = {"metadata": {"name": "web", "resourceVersion": "1"}, "new": 1}
    converter = make()
    with pytest.raises(TypeError, match="configure_converter"):
        converter.structure(data, ConfigMap)
    with pytest.raises(TypeError, match="configure_converter"):
        converter.unstructure(ConfigMap())
    configure_converter(converter)
    plain = {"config_maps": [data], "first": data, "size": "1Gi"}
    bundle = converter.structure(plain, Bundle)
    assert bundle.config_maps[0].metadata.resource_version == "1"
    assert converter.unstructure(bundle) == plain


def test_only_a_converter_can_be_configured():
    with pytest.raises(ValueError, match="converter must be"):
        configure_converter(cattrs.Converter)


async def test_the_server_enforces_the_schema_of_own_types(client):
    definition = ktrio.crd_for(Gate)
    await ktrio.apply_all(client, [definition])
    gates = client.resource(Gate)
    spec = GateSpec(
        address=IPv4Address(1),
        window=Window(1, then=Window(2)),
        extras=Extras(None, limit=None),
        every=timedelta(seconds=90.5),
        ports=(80,),
    )
    try:
        assert (await gates.create(Gate(metadata=ObjectMeta(name="g"), spec=spec))).spec == spec
        bare = {"metadata": {"name": "bare"}, "spec": {"window": {"startHour": 1}}}
        assert to_dict((await gates.create(bare)).spec)["window"]["length"] == "1h"
        for wrong in (
            {"address": 1},
            {"every": "3 days"},
            {"ports": ["a"]},
            {"window": {}},
            {"window": {"startHour": "1"}},
        ):
            with pytest.raises(ktrio.Invalid):
                await gates.create({"metadata": {"name": "wrong"}, "spec": wrong})
    finally:
        await client.resource(type(definition)).delete(definition.metadata.name)
