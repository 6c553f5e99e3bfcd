"""What the real server makes of the definitions that `crd_for` writes."""

import enum
import importlib
import json
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import attrs
import pytest
import trio

import ktrio
from ktrio.models import Column, Model, Object, Quantity, Resource, Rule, crd_for, field, to_dict
from ktrio.models._groups import MODULES
from ktrio.models.apiextensions_v1 import CustomResourceDefinition
from ktrio.models.core_v1 import PodTemplateSpec, ServicePort
from ktrio.models.meta_v1 import Condition, ObjectMeta


class Colour(enum.Enum):
    RED = "red"


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Port(Model):
    name: str
    base_url: str | None = field("baseURL")


class Span(Model, rules=[Rule("self.low <= self.high", message="low is above high")]):
    low: int
    high: int


class Open(Model, required=["base_url"], preserve_unknown_fields=True):
    base_url: str = field("baseURL")


@attrs.define
class Paint:
    colour: Colour | None = Colour.RED


class Loose(Model):
    value: Any
    mode: Literal["a", None]


class RigSpec(Model):
    """What a rig should be."""

    size: int | None = field(
        minimum=1, maximum=9, rules=["self >= oldSelf"], column="Size", scale="replicas"
    )
    """How many arms it has."""
    share: float | None = field(exclusive_minimum=0, exclusive_maximum=1)
    step: int | None = field(multiple_of=5, column=Column("Step", wide=True))
    word: str | None = field(min_length=2, max_length=3, pattern="^a", selectable=True)
    mail: str | None = field(format="email", description="Whom to tell.")
    every: timedelta | None = field(pattern="h$")
    tags: list[str] = field(min_items=1, max_items=2, list_type="set", items=field(max_length=1))
    ports: list[Port] = field(list_keys=["name"])
    mirrors: list[Port] = field(list_keys=["base_url"])
    services: list[ServicePort] = field(list_keys=["name"])
    limits: dict[str, int] = field(min_properties=1, max_properties=2, items=field(minimum=0))
    whole: dict[str, str] = field(map_type="atomic")
    memory: Quantity | None = field(max_length=8)
    odd: int | None = field(
        rules=[Rule("self % 2 == 1", message_expression="'%d is even'.format([self])")]
    )
    span: Span | None = None
    open: Open | None = None
    inner: Object | None = field(embedded_resource=True)
    note: Literal["a"] | None = field(nullable=True)
    zone: str | None = field(server_default="north")
    template: PodTemplateSpec | None = None
    colours: list[Colour | None] = field()
    by_name: dict[str, Literal[1, None]] = field()
    paint: Paint | None = None
    access: Access | None = None
    data: bytes | None = None
    loose: Loose | None = None


class RigStatus(Model):
    size: int | None = field(scale="replicas")
    selector: str | None = field(scale="selector")
    since: datetime | None = field(column="Since")
    conditions: list[Condition] = field()


class Rig(
    Resource,
    api_version="rigs.example.com/v1",
    rules=[Rule("self.metadata.name != 'bad'", reason="FieldValueForbidden", field_path=".spec")],
    columns=[Column("Ready", path='.status.conditions[?(@.type=="Ready")].status')],
):
    spec: RigSpec
    status: RigStatus = field()


class RigV1beta1(Rig, api_version="rigs.example.com/v1beta1", kind="Rig", deprecated="use v1"):
    pass


class RigV1alpha1(Rig, api_version="rigs.example.com/v1alpha1", kind="Rig", served=False):
    pass


@pytest.fixture(scope="module", autouse=True)
def _definition(cluster):
    definition = crd_for(Rig, RigV1beta1, RigV1alpha1, short_names=["rg"], categories=["gear"])
    if cluster.version < (1, 31):
        # The manual names these options as needing a newer server.
        newer = {"selectableFields", "messageExpression", "reason", "fieldPath"}

        def without_newer(node):
            is_marker = "rule" in node or "served" in node
            return {k: v for k, v in node.items() if not (is_marker and k in newer)}

        data = json.loads(json.dumps(to_dict(definition)), object_hook=without_newer)
        definition = ktrio.from_dict(CustomResourceDefinition, data)

    async def run(action):
        async with ktrio.connect(cluster.kubeconfig, field_manager="tests") as client:
            await action(client)

    trio.run(run, lambda client: ktrio.apply_all(client, [definition]))
    yield
    trio.run(run, lambda client: client.resource(CustomResourceDefinition).delete(definition))


@pytest.fixture
def rigs(client):
    return client.resource(Rig)


def rig(**spec):
    return {"metadata": {"name": "r"}, "spec": spec}


def pod(*containers):
    return {"spec": {"containers": list(containers)}}


A, B = {"name": "a"}, {"name": "b"}
SPAN = {"low": 1, "high": 2}
CASES = [  # a field, a good value, a bad one, and a part of the refusal
    ("size", 1, 0, "greater than or equal to 1"),
    ("size", 9, 10, "less than or equal to 9"),
    ("share", 0.1, 0, "greater than 0"),
    ("share", 0.9, 1, "less than 1"),
    ("step", 10, 11, "multiple of 5"),
    ("word", "ab", "a", "at least 2"),
    ("word", "abc", "abcd", "Too long"),
    ("word", "ab", "ba", "should match"),
    ("mail", "a@example.com", "a", "email"),
    ("every", "1h", "1m", r"h\$"),
    ("every", "1h", "3 days 1h", "should match"),
    ("tags", ["a"], [], "at least 1"),
    ("tags", ["a", "b"], ["a", "b", "c"], "at most 2"),
    ("tags", ["a", "b"], ["a", "a"], "Duplicate"),
    ("tags", ["a"], ["aa"], "Too long"),
    ("ports", [A, B], [A, A], "Duplicate"),
    ("mirrors", [{**A, "baseURL": "u"}], [A], "baseURL: Required"),
    ("services", [{**A, "port": 1, "protocol": "UDP"}], [{"port": 1}], "name: Required"),
    ("limits", {"a": 1}, {}, "at least 1"),
    ("limits", {"a": 1, "b": 1}, {"a": 1, "b": 1, "c": 1}, "at most 2"),
    ("limits", {"a": 0}, {"a": -1}, "greater than or equal to 0"),
    ("memory", "1Gi", "1000000000Gi", "Too long"),
    ("span", SPAN, {"low": 3, "high": 2}, "low is above high"),
    ("open", {"baseURL": "u", "kept": 1}, {}, "baseURL: Required"),
    ("inner", {"apiVersion": "v1", "kind": "A", "x": 1}, {"x": 1}, "kind: Required"),
    ("note", None, "b", "Unsupported value"),
    ("template", pod(A), pod({}), "name: Required"),
    ("template", pod(A, B), pod(A, A), "Duplicate"),
    ("colours", ["red", None], ["blue"], "Unsupported value"),
    ("data", "/w==", "!", "byte"),
]


async def test_each_constraint_accepts_a_good_value_and_refuses_a_bad_one(rigs):
    for name, good, bad, refusal in CASES:
        stored = await rigs.create(rig(**{name: good}), dry_run=True)
        assert to_dict(stored.spec) == {name: good, "zone": "north"}
        with pytest.raises(ktrio.Invalid, match=refusal):
            await rigs.create(rig(**{name: bad}), dry_run=True)


@pytest.mark.needs_server(1, 31)
async def test_a_rule_can_word_and_place_its_refusal(rigs):
    with pytest.raises(ktrio.Invalid, match="2 is even"):
        await rigs.create(rig(odd=2))
    with pytest.raises(ktrio.Invalid, match="spec: Forbidden"):
        await rigs.create({"metadata": {"name": "bad"}, "spec": {}})


LIMITS = [  # a type, options, good values and bad ones
    (str, {"format": "k8s-short-name"}, ["a-1", "a" * 63], ["A", "a.b", "a-", "", "a" * 64]),
    (str, {"format": "k8s-long-name"}, ["a.b", "a" * 253], ["a..b", "a_b", "a" * 254]),
    (
        str,
        {"format": "k8s-long-name", "pattern": "b$", "max_length": 3},
        ["b"],
        ["a", "_b", "aaab"],
    ),
    (int, {"format": "int32"}, [-(2**31), 2**31 - 1], [-(2**31) - 1, 2**31]),
    (int, {"format": "int32", "exclusive_minimum": 0, "maximum": 2**40}, [1], [0, 2**31]),
    (float, {"format": "float"}, [1, -1, 3e38], [4e38, -4e38]),
    (float, {"minimum": 0.5, "maximum": 2.5}, [0.5, 1, 2, 2.5], [0, 0.4, 2.6, 3]),
    (float, {"minimum": -2.5, "maximum": -0.5}, [-2.5, -2, -1, -0.5], [-3, -0.4, 0]),
    (float, {"exclusive_minimum": -0.5, "exclusive_maximum": 1.5}, [-0.4, 0, 1], [-0.5, 1.5, 2]),
    (float, {"exclusive_minimum": 0.5}, [0.6, 1], [0, 0.5]),
    (float, {"multiple_of": 0.5}, [0, 2, 2.5], [2.2]),
    (float, {"multiple_of": 2.5}, [2.5, 5], [2, 4, 1.5]),
    (float, {"maximum": 1e30}, [1, 1e30], [2e30]),
    (int, {"maximum": 2**63 - 1}, [1, 2**63 - 1], []),
]


async def test_formats_and_numbers_are_enforced_as_stated(client):
    body = {f"f{n}": field(**options) for n, (_, options, _, _) in enumerate(LIMITS)}
    body["__annotations__"] = {f"f{n}": limit[0] for n, limit in enumerate(LIMITS)}
    kind = type("Gauge", (Resource,), body, api_version="rigs.example.com/v1")
    (definition,) = await ktrio.apply_all(client, [crd_for(kind)])
    wrong = []
    for n, (_, options, good, bad) in enumerate(LIMITS):
        for value in good + bad:
            try:
                await client.resource(kind).apply({"metadata": A, f"f{n}": value}, dry_run=True)
            except ktrio.Invalid:
                wrong += [(options, value)] * (value in good)
            else:
                wrong += [(options, value)] * (value in bad)
    await client.resource(CustomResourceDefinition).delete(definition)
    assert not wrong


async def test_a_pod_template_keeps_its_newest_fields_and_takes_gos_nulls(rigs):
    probe = {"grpc": {"port": 1, "service": None}}
    claim = {"metadata": {"creationTimestamp": None}, "spec": {}}
    spec = {
        "containers": [{**A, "readinessProbe": probe}],
        "schedulingGroup": {"podGroupName": "g"},
        "volumes": [
            {**A, "emptyDir": {"mode": 0o700}},
            {**B, "ephemeral": {"volumeClaimTemplate": claim}},
        ],
    }
    obj = rig(template={"metadata": {"creationTimestamp": None}, "spec": spec})
    for write in (rigs.create, rigs.apply):
        stored = (await write(obj, dry_run=True)).spec.template.spec
        assert stored.scheduling_group.pod_group_name == "g"
        assert stored.volumes[0].empty_dir.mode == 0o700


async def test_gos_null_time_is_stored_under_a_crd_that_does_not_declare_it(client):
    class Labels(Model):
        labels: dict[str, str] = field()

    class Template(Model):
        metadata: Labels = field()

    class Foreign(Resource, api_version="rigs.example.com/v1"):
        template: Template = field()

    (definition,) = await ktrio.apply_all(client, [crd_for(Foreign)])
    foreign, labels = client.resource(Foreign), {"labels": {"a": "b"}}
    obj = {"metadata": A, "template": {"metadata": labels | {"creationTimestamp": None}}}
    for write in (foreign.create, foreign.apply):
        assert to_dict((await write(obj, dry_run=True)).template) == {"metadata": labels}
    await client.resource(CustomResourceDefinition).delete(definition)


async def test_any_built_in_class_can_be_embedded(client):
    modules = [importlib.import_module(f"ktrio.models.{name}") for name in MODULES.values()]
    kinds = {
        cls
        for module in modules
        for cls in vars(module).values()
        if isinstance(cls, type) and issubclass(cls, Resource) and cls is not Resource
    }
    body = {"__annotations__": {f"{cls.__module__[13:]}_{cls.__name__}": cls for cls in kinds}}
    crd = crd_for(type("Everything", (Resource,), body, api_version="rigs.example.com/v1"))
    stored = await client.resource(CustomResourceDefinition).create(crd, dry_run=True)
    assert len(stored.spec.versions[0].schema.open_api_v3_schema.properties) > len(kinds) > 70


async def test_rules_see_the_old_value_and_the_name(rigs):
    await rigs.apply(rig(size=2))
    await rigs.apply(rig(size=3))
    with pytest.raises(ktrio.Invalid, match="self >= oldSelf"):
        await rigs.apply(rig(size=2))
    with pytest.raises(ktrio.Invalid, match="name != 'bad'"):
        await rigs.create({"metadata": {"name": "bad"}, "spec": {}})


async def test_what_a_class_can_write_is_accepted_by_create_and_by_apply(rigs):
    spec = RigSpec(
        colours=[Colour.RED, None],
        by_name={"a": None, "b": 1},
        paint=Paint(None),
        access=Access.READ | Access.WRITE,
        data=b"",
        loose=Loose(value=None, mode=None),
    )
    assert "zone" not in to_dict(spec)
    for write in (rigs.create, rigs.apply):
        stored = await write(Rig(metadata=ObjectMeta(name="r"), spec=spec), dry_run=True)
        assert to_dict(stored.spec) == to_dict(spec) | {"zone": "north"}


async def test_managers_share_keyed_lists_and_sets_but_not_atomic_maps(rigs):
    first = rig(ports=[A], tags=["a"], template=pod(A), whole={"a": "1"})
    await rigs.apply(first, field_manager="one")
    both = await rigs.apply(rig(ports=[B], tags=["b"], template=pod(B)), field_manager="two")
    assert [port.name for port in both.spec.ports] == both.spec.tags == ["a", "b"]
    assert [container.name for container in both.spec.template.spec.containers] == ["a", "b"]
    with pytest.raises(ktrio.Conflict, match="whole"):
        await rigs.apply(rig(whole={"b": "1"}), field_manager="three")


async def test_each_manager_applies_only_its_own_condition(rigs):
    async def report(manager, **condition):
        status = RigStatus(conditions=[Condition(**condition)])
        only_status = Rig(metadata=ObjectMeta(name="r"), status=status)
        return await rigs.apply(only_status, subresource="status", field_manager=manager)

    await rigs.create(rig(size=1))
    await report("one", type="Ready", status="True", reason="Up", message="")
    both = await report("two", type="example.com/Safe", status="Unknown")
    assert [condition.type for condition in both.status.conditions] == ["Ready", "example.com/Safe"]
    assert both.spec.size == 1
    for wrong in (
        {"status": "maybe"},
        {"status": None},
        {"type": "two words"},
        {"reason": "two words"},
        {"message": "x" * 32769},
        {"observed_generation": -1},
    ):
        with pytest.raises(ktrio.Invalid, match="conditions"):
            await report("two", **{"type": "Safe", "status": "True"} | wrong)


@pytest.mark.needs_server(1, 31)
async def test_selectors_scale_and_versions(client, rigs):
    await rigs.create(rig(size=1, word="ab"))
    await rigs.patch_merge("r", {"status": {"size": 1, "selector": "a=b"}}, subresource="status")
    assert len(await rigs.with_field("spec.word", "ab").list()) == 1
    assert len(await rigs.with_field("spec.word", "ac").list()) == 0
    scale = await rigs.patch_merge("r", {"spec": {"replicas": 4}}, subresource="scale")
    assert to_dict(scale)["status"] == {"replicas": 1, "selector": "a=b"}
    with pytest.warns(ktrio.ApiWarning, match="use v1"):
        assert (await client.resource(RigV1beta1).get("r")).spec.size == 4
    with pytest.raises(ktrio.NotFound):
        await client.resource(RigV1alpha1).list()


async def test_kubectl_shows_the_columns_and_descriptions(cluster, namespace, rigs, tmp_path):
    async def kubectl(*arguments):
        options = ["--kubeconfig", cluster.kubeconfig, "--cache-dir", tmp_path, "-n", namespace]
        command = [cluster.binary("kubectl"), *options, *arguments]
        return (await trio.run_process(command, capture_stdout=True, check=False)).stdout.decode()

    made = await rigs.create(rig(size=3, step=5))
    made.status.since = datetime.now(UTC) - timedelta(days=400)
    ktrio.set_condition(made, "Ready", True, reason="Up")
    await rigs.replace(made, subresource="status")
    headings, row = (line.split() for line in (await kubectl("get", "gear")).splitlines())
    assert headings == ["NAME", "SIZE", "SINCE", "READY", "AGE"]
    assert row[:4] == ["r", "3", "400d", "True"]
    assert "STEP" in await kubectl("get", "rg", "-o", "wide")
    with trio.fail_after(60):  # the server publishes its OpenAPI a little later
        while not (explained := await kubectl("explain", "rigs.spec")):  # noqa: ASYNC110
            await trio.sleep(0.5)
    for description in ("What a rig should be.", "How many arms it has.", "Whom to tell."):
        assert description in explained
