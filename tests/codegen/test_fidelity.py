"""Generated classes have good names, and say what their schemas say."""

import ast
import importlib
import sys
from pathlib import Path
from typing import Literal

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ktrio._codegen import generate_from_crds
from ktrio._codegen._names import singular
from ktrio._crd import class_schema
from ktrio.models import crd_for, from_dict, to_dict
from ktrio.models.core_v1 import PodSpec, PodTemplateSpec
from ktrio.models.meta_v1 import LabelSelector
from tests.codegen.test_crds import INJECTION, STRING, crd, load, obj
from tests.models.helpers import read_everything, run_module
from tests.models.test_crd_server import Rig

HERE = Path(__file__).parent
REF = obj({"name": STRING})


def array(items, **more):
    return {"type": "array", "items": items, **more}


def schema_of(cls):
    return to_dict(class_schema(cls)[0])


def annotations(spec, **top):
    """Each class's fields, by name."""
    tree = ast.parse(generate_from_crds([crd({"spec": obj(spec), **top})]))
    return {
        cls.name: {
            field.target.id: ast.unparse(field.annotation).removesuffix(" | None")
            for field in cls.body
            if isinstance(field, ast.AnnAssign)
        }
        for cls in tree.body
        if isinstance(cls, ast.ClassDef)
    }


def test_the_kinds_spec_and_status_are_the_top_ones():
    inner = {"spec": REF, "status": REF}
    classes = annotations({"claim": obj(inner), **inner}, status=obj({"claim": REF}))
    assert classes["Widget"] == {"spec": "WidgetSpec", "status": "WidgetStatus"}
    assert classes["WidgetClaim"] == {"spec": "WidgetClaimSpec", "status": "WidgetClaimStatus"}
    assert classes["WidgetStatus"] == {"claim": "WidgetStatusClaim"}
    assert classes["WidgetSpec"]["status"] == "WidgetSpecStatus"
    assert annotations(inner)["WidgetSpec"]["status"] == "WidgetSpecStatus"


def test_a_name_comes_from_the_path_and_survives_a_new_release():
    old = {"secretRef": REF, "policy": REF, "rules": array(obj({"matches": array(REF)}))}
    new = {"aRef": REF, "policies": array(REF), "secret": obj({"ref": REF}), **old}
    new["secretRef"] = obj({"name": STRING, "key": STRING})
    before, after = annotations(old), annotations(new)
    assert before["WidgetSpec"] == {
        "secret_ref": "WidgetSecretRef",
        "policy": "WidgetPolicy",
        "rules": "list[WidgetRule]",
    }
    assert before["WidgetRule"] == after["WidgetRule"] == {"matches": "list[WidgetRuleMatch]"}
    assert before["WidgetSpec"].items() < after["WidgetSpec"].items()
    assert after["WidgetSpec"]["policies"] == "list[WidgetPoliciesItem]"
    assert after["WidgetSecret"] == {"ref": "WidgetSpecSecretRef"}
    assert annotations(dict(reversed(new.items()))) == after


def test_singulars():
    text = """
        Policies Policy  Addresses Address  HostAliases HostAlias  Statuses Status  Status Status
        Matches Match  Prefixes Prefix  Databases Database  Caches Cache  Sizes Size  PodIPs PodIP
        Ingress Ingress  Tls Tls  TLS TLS  Indices Index  Env Env  Children Child  Keys Key
    """
    words = text.split()
    assert [singular(word) for word in words[::2]] == words[1::2]


def test_a_kind_may_be_named_as_one_of_ktrios_classes(monkeypatch):
    spec = obj({"a": REF}, **{"x-kubernetes-validations": [{"rule": "r", "message": "m"}]})
    crds = [crd({"spec": spec}, kind=kind) for kind in ("Rule", "Model")]
    module = load(generate_from_crds(crds), monkeypatch)
    assert module.Rule().kind == "Rule"
    assert module.Model_().spec == module.ModelSpec()
    assert module.ModelSpec._fields["a"].hint == module.ModelA | None


def test_a_built_in_class_is_used_only_where_its_shape_is_meant():
    selector, older, newer, stricter = map(
        schema_of, [LabelSelector, PodSpec, PodSpec, LabelSelector]
    )
    template = schema_of(PodTemplateSpec)
    template["properties"]["metadata"] = {"type": "object"}
    del older["properties"]["hostUsers"]
    newer["properties"]["future"] = STRING
    stricter["properties"]["matchLabels"]["maxProperties"] = 2
    spec = {"a": selector, "b": template, "c": older, "d": newer, "e": stricter, "f": REF}
    classes = annotations(spec, status=selector)
    assert list(classes["WidgetSpec"].values()) == [
        *("meta_v1.LabelSelector", "core_v1.PodTemplateSpec", "core_v1.PodSpec"),
        *("WidgetD", "WidgetE", "WidgetF"),
    ]
    assert classes["WidgetD"]["containers"] == "list[core_v1.Container]"
    assert classes["Widget"]["status"] == "WidgetStatus"


def test_a_schema_survives_the_way_to_classes_and_back(tmp_path, monkeypatch):
    (tmp_path / "rigs.py").write_text(generate_from_crds([to_dict(crd_for(Rig))]))
    monkeypatch.syspath_prepend(tmp_path)
    rigs = importlib.import_module("rigs")
    try:
        ours, theirs = (to_dict(crd_for(cls)) for cls in (Rig, rigs.Rig))
    finally:
        del sys.modules["rigs"]
    (version,) = ours["spec"]["versions"]
    assert {"additionalPrinterColumns", "selectableFields"} < version.keys()
    assert "scale" in version["subresources"]
    # A field has only one pattern, and this duration has a second in an allOf.
    del version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["every"]["allOf"]
    assert theirs == ours
    assert rigs.RigSpec.__doc__ == "What a rig should be."
    assert rigs.RigSpec._fields["colours"].hint == list[Literal["red"] | None]
    assert to_dict(rigs.RigSpec()) == {}  # so that it can express a partial apply


def test_constraints_that_a_server_ignores_or_refuses_are_left_out(monkeypatch):
    spec = {
        "a": {**STRING, "format": "url", "minimum": 1, "maxLength": 3, "minLength": "x"},
        "b": array(
            STRING, **{"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a"]}
        ),
        "c": {"type": "number", "enum": [0.5], "default": float("inf"), "description": 1},
        "d": {**STRING, "x-kubernetes-validations": [{"message": "m"}, 1]},
    }
    module = load(generate_from_crds([crd({"spec": obj(spec)})]), monkeypatch)
    constraints = [field.constraints for field in module.WidgetSpec._fields.values()]
    assert constraints == [{"max_length": 3}, {}, {}, {}]


def test_constraints_within_an_all_of_are_carried_over(monkeypatch):
    spec = {"a": {**STRING, "allOf": [{"maxLength": 3}, {"maxLength": 5, "minLength": 1}]}}
    module = load(generate_from_crds([crd({"spec": obj(spec)})]), monkeypatch)
    assert module.WidgetSpec._fields["a"].constraints == {"min_length": 1, "max_length": 3}


def test_marks_that_a_class_cannot_hold_are_left_out(monkeypatch):
    count = obj({"count": {"type": "integer"}, "pod": schema_of(PodSpec)})
    definition = crd({"spec": count, "status": count}, kind="Column")
    column = {"name": INJECTION, "type": "date", "jsonPath": f".{INJECTION}", "priority": 1}
    paths = [".spec.pod.hostname", ".spec.absent", ".spec", None, ".status.count"]
    scale = {"specReplicasPath": ".spec.pod.priority", "statusReplicasPath": ".status.count"}
    definition["spec"]["versions"][0] |= {
        "additionalPrinterColumns": [column, {"name": "A"}, column | {"type": "x"}, 1],
        "selectableFields": [{"jsonPath": path} for path in paths],
        "subresources": {"scale": scale},
        "deprecated": True,
        "deprecationWarning": INJECTION,
    }
    module = load(generate_from_crds([definition]), monkeypatch)
    (version,) = to_dict(crd_for(module.Column))["spec"]["versions"]
    assert version["additionalPrinterColumns"][:-1] == [column]
    assert version["selectableFields"] == [{"jsonPath": ".status.count"}]
    assert version["subresources"] == {"status": {}}
    assert version["deprecationWarning"] == INJECTION.strip()


def wordy(text):
    rules = {"x-kubernetes-validations": [{"rule": f"r{text}", "messageExpression": f"m{text}"}]}
    leaf = {**STRING, "description": text, "pattern": text, "enum": [text, "a"], **rules}
    more = {"default": {text: text}, "description": text, **rules}
    return obj({"a": leaf, "b": array(leaf), "c": obj({"d": leaf}, **more)}, description=text)


PIECES = ['"', "'", '"""', "\\", "\n", "\n    ", " ", "\r", "\0", "\ud800", "é", ">>> 1", "x" * 95]
TEXTS = st.lists(st.sampled_from([*PIECES, "word " * 18, INJECTION]), max_size=6).map("".join)


@settings(max_examples=40)
@given(TEXTS)
def test_no_text_becomes_code_and_a_constraint_keeps_its_text(text):
    source = generate_from_crds([crd({"spec": wordy(text)})])
    assert source.isascii()
    names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    plain = {"a", "b", "c", "d", "spec", "list", "field", "Literal", "Model", "Resource", "Rule"}
    assert all("Widget" in name for name in names - plain)
    with pytest.MonkeyPatch.context() as patch:
        spec = load(source, patch).WidgetSpec
        field = spec._fields["a"]
        assert field.constraints["pattern"] == text
        assert field.constraints["rules"][0].rule == f"r{text}"
        assert field.hint == Literal[text, "a"] | None
        assert ">>>" not in (spec.__doc__ or "")


def test_any_text_is_laid_out_as_ruff_wants(tmp_path):
    texts = [a + b for a in PIECES for b in PIECES]
    texts += [("word " * 30)[:length] + end for length in range(70, 102) for end in '."']
    spec = {f"f{index}": wordy(text) for index, text in enumerate(texts)}
    spec["long" * 25] = obj({"long" * 19: wordy("a"), "field": STRING})
    crds = [crd({"spec": obj(spec)}), to_dict(crd_for(Rig))]
    crds += [crd({}, kind=kind) for kind in ("Column", "Rule")]
    (tmp_path / "wordy.py").write_text(generate_from_crds(crds))
    for command in (["check"], ["format", "--diff"]):
        result = run_module("ruff", *command, "--no-cache", "--config", "pyproject.toml", tmp_path)
        assert result.returncode == 0, result.stdout[:3000]


def test_a_file_that_the_first_release_generated_still_works(monkeypatch):
    module = load((HERE / "released_module.txt").read_text(), monkeypatch)
    data = yaml.safe_load("""
        spec: {size: 1, field: a, baseURL: u, memory: 1Gi, since: "2026-01-02T00:00:00Z", new: 1,
               parts: [{name: a}], claim: {spec: {key: YQ==}}}
    """)
    crate = from_dict(module.Crate, data)
    read_everything(crate)
    assert (crate.spec.claim.spec.key, crate.spec.base_url, to_dict(crate)) == (b"a", "u", data)
    assert to_dict(module.CrateSpec2(parts=[module.CrateParts()])) == {"parts": [{}]}
    assert crd_for(module.Crate).metadata.name == "crates.example.com"
