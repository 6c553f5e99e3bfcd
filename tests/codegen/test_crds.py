"""Classes from CustomResourceDefinitions."""

import ast
import sys
import types
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ktrio._codegen import generate_from_crds
from ktrio._codegen._names import field_name
from ktrio._model import ResourceType, resource_type
from ktrio.models import Quantity, crd_for, from_dict, to_dict
from ktrio.models.apps_v1 import Deployment
from tests.models.helpers import read_everything, run_module
from tests.models.test_custom import Sprocket
from tests.typecheck import mypy

STRING = {"type": "string"}
INJECTION = '"""\n\'\'\'); raise SystemExit("ran") #\\'
AWKWARD = [
    *("class", "from", "None", "self", "cls", "field", "list", "str", "dict", "int", "datetime"),
    *("l", "$ref", "ref", "fooBar", "foo_bar", "foo-bar", "FooBar", "3d", "", "_", "__init__"),
    *("_source", "größe", "名前", "\u2028", "mro", "annotations", "Any", "x" * 200, INJECTION),
]


def obj(properties, **more):
    return {"type": "object", "properties": properties, **more}


def crd(properties, kind="Widget", group="example.com", versions=("v1",), **spec):
    schema = {"openAPIV3Schema": obj(properties, description=INJECTION)}
    return {
        "kind": "CustomResourceDefinition",
        "metadata": {"name": INJECTION},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": "widgets"},
            "versions": [
                {"name": name, "served": True, "storage": name == "v1", "schema": schema}
                for name in versions
            ],
            **spec,
        },
    }


def load(source, patch):
    module = types.ModuleType("generated")
    patch.setitem(sys.modules, "generated", module)
    exec(source, vars(module))
    return module


def awkward_crds():
    nested = {name: obj({name: {"type": "array", "items": STRING}}) for name in AWKWARD}
    return [
        crd({"spec": obj(nested), "api_version": STRING, "at": {**STRING, "format": "date-time"}}),
        crd({name: {**STRING, "enum": [INJECTION], "default": INJECTION} for name in AWKWARD}),
        *(crd({}, kind=kind) for kind in ("Model", "None", "WidgetSpec", "I", "9", INJECTION)),
        crd({}, kind="Long" * 15, group="long." * 30 + "com"),
    ]


def test_types_follow_the_schema(monkeypatch):
    spec = {
        "size": {"type": "integer"},
        "baseURL": STRING,
        "port": {"x-kubernetes-int-or-string": True},
        "memory": {"x-kubernetes-int-or-string": True, "pattern": "^[0-9]+([KMGTPE]i)?$"},
        "since": {**STRING, "format": "date-time"},
        "parts": {"type": "array", "items": obj({"name": STRING}, required=["name"])},
        "byName": {"type": "object", "additionalProperties": obj({"on": {"type": "boolean"}})},
        "free": {"x-kubernetes-preserve-unknown-fields": True},
    }
    source = generate_from_crds([crd({"spec": obj(spec, required=["size"])}, scope="Cluster")])
    assert "    size: int = field()\n" in source
    assert '    base_url: str | None = field("baseURL")\n' in source
    module = load(source, monkeypatch)
    assert resource_type(module.Widget) == ResourceType(
        "example.com", "v1", "Widget", "widgets", False
    )
    data = {
        "spec": {
            "port": "http",
            "memory": "1Gi",
            "since": "2026-01-02T00:00:00Z",
            "parts": [{"name": "a", "new": None}],
            "byName": {"a": {"on": True}},
            "free": [1],
        }
    }
    widget = from_dict(module.Widget, data)
    assert (widget.spec.port, widget.spec.memory) == ("http", Quantity("1024Mi"))
    assert widget.spec.since == datetime(2026, 1, 2, tzinfo=UTC)
    assert widget.spec.parts[0].name == "a"
    assert widget.spec.by_name == {"a": module.WidgetByName(on=True)}
    assert to_dict(widget) == data


def test_each_served_version_and_group_gets_a_class(monkeypatch):
    versioned = crd({}, versions=("v1beta1", "v1", "v0"))
    versioned["spec"]["versions"][2]["served"] = False
    module = load(generate_from_crds([versioned, crd({}, group="other.io")]), monkeypatch)
    assert {name: cls().api_version for name, cls in vars(module).items() if "Widget" in name} == {
        "Widget": "example.com/v1",
        "WidgetV1beta1": "example.com/v1beta1",
        "WidgetOtherIo": "other.io/v1",
    }


def test_awkward_names_keep_their_wire_names(monkeypatch):
    module = load(generate_from_crds(awkward_crds()), monkeypatch)
    data = {"spec": {name: {name: [name]} for name in AWKWARD}}
    widget = from_dict(module.Widget, data)
    assert len(read_everything(widget.spec)) == len(AWKWARD)
    for field in widget.spec._fields.values():
        assert to_dict(getattr(widget.spec, field.name)) == {field.wire: [field.wire]}
    assert widget.spec.class_.class_ == ["class"]
    assert to_dict(widget) == data


@given(st.lists(st.text() | st.sampled_from(AWKWARD), unique=True, max_size=6), st.text(min_size=1))
def test_text_never_becomes_code(names, kind):
    kind = kind.replace("/", "-")
    properties = {name: obj({name: STRING}, description=name) for name in names}
    source = generate_from_crds([crd({"spec": obj({"a": STRING, **properties})}, kind, kind)])
    assert source.isascii()
    calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    assert {call.func.id for call in calls} <= {"field", "_field"}
    assert all(isinstance(argument, ast.Constant) for call in calls for argument in call.args)
    with pytest.MonkeyPatch.context() as patch:
        *_, cls = vars(load(source, patch)).values()
        assert cls().kind == kind
        assert cls().spec._by_wire.keys() == {"a", *names}


def test_the_source_passes_ruff_and_mypy(tmp_path, tmp_path_factory):
    class Big(Deployment, api_version="example.com/v1"):
        pass

    inputs = {
        "awkward": awkward_crds(),
        "real": [to_dict(crd_for(Sprocket)), to_dict(crd_for(Big))],
        "bare": [crd({})],
    }
    for name, crds in inputs.items():
        (tmp_path / f"{name}.py").write_text(generate_from_crds(crds))
    for command in (["check"], ["format", "--diff"]):
        result = run_module("ruff", *command, "--no-cache", "--config", "pyproject.toml", tmp_path)
        assert result.returncode == 0, result.stdout
    assert mypy(tmp_path, tmp_path_factory).startswith("Success")


@pytest.mark.parametrize(
    "crds",
    [[], [{}], [{"kind": "Pod"}], [crd({}, versions=())], [crd({}, group="")], [crd({}, names=1)]],
)
def test_what_is_no_definition_is_refused(crds):
    with pytest.raises(ValueError, match="CustomResourceDefinition"):
        generate_from_crds(crds)


@pytest.mark.parametrize(
    ("wire", "name"),
    [
        ("podIPs", "pod_ips"),
        ("nonResourceURLs", "non_resource_urls"),
        ("insecureSkipTLSVerify", "insecure_skip_tls_verify"),
        ("openAPIV3Schema", "open_api_v3_schema"),
        ("enableIPv6", "enable_ipv6"),
        ("s3Bucket", "s3_bucket"),
        ("x-kubernetes-map-type", "x_kubernetes_map_type"),
        ("continue", "continue_"),
    ],
)
def test_field_names_read_naturally(wire, name):
    assert field_name(wire, ()) == name
