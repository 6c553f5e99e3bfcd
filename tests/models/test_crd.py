"""What classes say about their CRDs, and the mistakes that are caught without a server."""

import dataclasses
import re
import runpy
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, NewType

import pytest

from ktrio.models import (
    Column,
    Model,
    Quantity,
    Resource,
    Rule,
    WebhookAddress,
    crd_for,
    field,
    to_dict,
)
from ktrio.models.core_v1 import Container
from ktrio.models.meta_v1 import Condition, ObjectMeta

Name = NewType("Name", str)
PEM = b"-----BEGIN CERTIFICATE-----\n"


class Port(Model):
    name: str
    hosts: list[str] = field()


def declare(annotation, declaration, base=Model, name="value", **keywords):
    body = {"__annotations__": {name: annotation}, name: declaration, "__module__": __name__}
    return type("Spec", (base,), body, **keywords)


def version(spec, **keywords):
    kind = declare(spec, field(), Resource, "spec", api_version="a.b/v1", **keywords)
    return to_dict(crd_for(kind))["spec"]["versions"][0]


def schema(spec):
    return version(spec)["schema"]["openAPIV3Schema"]["properties"]["spec"]


@pytest.mark.parametrize(
    ("annotation", "options", "problem"),
    [
        (str, {"minimum": 0}, "minimum cannot apply to a string"),
        (bool, {"maximum": 1}, "a boolean"),
        (Quantity, {"minimum": 1}, "a quantity"),
        (int, {"minimum": 0.5}, "whole number"),
        ("int | None", {"pattern": "a"}, "an integer"),
        (Literal[1], {"max_length": 1}, "an integer"),
        (list[str], {"max_length": 1}, "a list"),
        ("list[Later]", {"max_length": 1}, "a list"),
        (str, {"max_items": 1}, "a string"),
        (list[str], {"map_type": "atomic"}, "a list"),
        (int, {"format": "email"}, "format='email'"),
        (datetime, {"format": "date"}, "has the format"),
        (Any, {"rules": ["true"]}, "no one type"),
        (list[str], {"list_keys": ["name"]}, "use list_type"),
        (list[Port], {"list_keys": ["nam"]}, "only name, hosts"),
        (list[Port], {"list_keys": ["hosts"]}, "must be a string"),
        (list[Port | None], {"list_keys": ["name"]}, "may hold None"),
        (list[str | None], {"list_type": "set"}, "may hold None"),
        (list[Port], {"list_type": "set"}, "a list of scalars"),
        (list[list[str]], {"list_type": "set"}, "a list of scalars"),
        (list[dict[str, str]], {"list_type": "set"}, "a list of scalars"),
        (list[int], {"items": field(pattern="a")}, "in items, pattern"),
        (Mapping[str, int], {"items": field(pattern="a")}, "in items, pattern"),
        (Port, {"items": field()}, "applies to a list"),
        (dict[str, str], {"embedded_resource": True}, "a map"),
        (float, {"selectable": True}, "a number"),
        (int | str, {"scale": "replicas"}, "an integer or a string"),
    ],
)
def test_a_constraint_that_cannot_apply_fails_the_declaration(annotation, options, problem):
    with pytest.raises(TypeError, match=rf"Spec\.value: .*{problem}"):
        declare(annotation, field(**options))


@pytest.mark.parametrize("annotation", ["Later", "later.Port", Name])
def test_a_type_that_is_not_known_yet_is_checked_by_crd_for(annotation, monkeypatch):
    spec = declare(annotation, field(minimum=1))
    monkeypatch.setitem(globals(), "Later", Port)
    monkeypatch.setitem(globals(), "later", type("Later", (), {"Port": Port}))
    with pytest.raises(TypeError, match=r"Spec\.value: minimum cannot apply"):
        schema(spec)


@pytest.mark.parametrize(
    ("function", "options", "problem"),
    [
        (field, {"minimum": "1"}, "minimum must be a finite number"),
        (field, {"maximum": float("nan")}, "maximum must be a finite number"),
        (field, {"multiple_of": 0}, "above 0"),
        (field, {"max_items": -1}, "max_items"),
        (field, {"max_items": True}, "max_items"),
        (field, {"minimum": 2, "maximum": 1}, "no value can meet"),
        (field, {"minimum": 1, "exclusive_maximum": 1}, "no value can meet"),
        (field, {"min_length": 2, "max_length": 1}, "no value can meet"),
        (field, {"default": 0, "minimum": 1}, "default does not meet minimum"),
        (field, {"server_default": "ab", "max_length": 1}, "default does not meet"),
        (field, {"default": 1, "server_default": 1}, "not both"),
        (field, {"format": "e-mail"}, "format must be one of"),
        (field, {"list_keys": "name"}, "list_keys is a list"),
        (field, {"list_keys": []}, "at least one"),
        (field, {"list_keys": ["a"], "list_type": "set"}, "not both"),
        (field, {"rules": "self > 1"}, "rules is a list"),
        (field, {"rules": [1]}, "cannot hold 1"),
        (field, {"rules": ["a &&\nb"]}, "needs a message"),
        (field, {"items": {"max_length": 1}}, "takes a field"),
        (field, {"items": field(default=1)}, "only constraints"),
        (field, {"secret": True, "column": "Key"}, "would show it"),
        (field, {"column": Column("A", path=".a")}, "the field's path"),
        (Rule, {"rule": " "}, "empty"),
        (Rule, {"rule": "a", "message": "b\nc"}, "one line"),
        (Rule, {"rule": "a", "reason": "Bad"}, "reason must be"),
        (Column, {"name": "A", "path": "spec.a"}, "JSONPath"),
        (WebhookAddress, {}, "either service or url"),
        (WebhookAddress, {"service": "hooks"}, "namespace/name"),
        (WebhookAddress, {"service": "a/b", "port": 0}, "port"),
        (WebhookAddress, {"url": "http://a"}, "https"),
        (WebhookAddress, {"url": "https://a:b@c"}, "password"),
        (WebhookAddress, {"url": "https://a", "port": 1}, "in the url"),
        (WebhookAddress, {"url": "https://a", "ca_bundle": b"YQ=="}, "PEM"),
        (WebhookAddress, {"url": "https://a", "ca_bundle": PEM + b"PRIVATE KEY"}, "private key"),
        (WebhookAddress, {"url": "https://a", "ca_bundle": PEM, "cert_manager": "a/b"}, "both"),
    ],
)
def test_a_bad_option_is_refused_at_the_call(function, options, problem):
    with pytest.raises(ValueError, match=problem):
        function(**options)


def test_mistakes_in_a_class_statement_are_explained():
    with pytest.raises(TypeError, match="did you mean 'value'"):
        declare(int, 1, required=["valeu"])
    with pytest.raises(ValueError, match="needs a path"):
        version(Port, columns=[Column("A")])
    with pytest.raises(TypeError, match=r"self\.metadata\.name"):
        declare(ObjectMeta, field(rules=["true"]), Resource, "metadata")


@pytest.mark.parametrize("wrap", [lambda hint: hint, lambda hint: list[hint | None]])
def test_a_field_within_annotated_is_not_ignored(wrap):
    with pytest.raises(TypeError, match="within Annotated"):
        schema(declare(wrap(Annotated[int, field(minimum=1)]), None))


def test_a_mark_needs_one_place_in_the_object():
    marked = declare(int, field(column="N"))
    with pytest.raises(TypeError, match="within a list"):
        version(list[marked])

    class Twice(Model):
        past: list[marked]
        now: marked
        next: marked

    paths = [column["jsonPath"] for column in version(Twice)["additionalPrinterColumns"]]
    assert paths == [".spec.now.value", ".metadata.creationTimestamp"]
    with pytest.raises(TypeError, match="on one of its status"):
        version(declare(int, field(scale="replicas")))


def test_a_subclass_keeps_what_its_bases_say():
    short = field(max_length=3)

    class Base(Container, rules=["a"], required=["one"]):
        """Of the base."""

        one: str = short
        two: str = short
        url: str = field("URL", min_length=1)
        """Where."""

    class Derived(Base, rules=["b"]):
        url = "u"

    made = schema(Derived)
    assert made["description"] == "Of the base."
    assert made["x-kubernetes-validations"] == [{"rule": "a"}, {"rule": "b"}]
    assert made["required"] == ["one", "name"]
    assert made["properties"]["one"] == made["properties"]["two"]
    url = {"type": "string", "description": "Where.", "minLength": 1, "default": "u"}
    assert made["properties"]["URL"] == url


def test_only_the_users_own_docstrings_are_descriptions(tmp_path):
    @dataclasses.dataclass
    class Plain:
        size: int
        """How big."""

    assert "description" not in str(version(Container))
    assert schema(Plain) == {
        "type": "object",
        "properties": {"size": {"type": "integer", "description": "How big."}},
        "required": ["size"],
    }
    script = tmp_path / "script.py"
    script.write_text("import ktrio\nclass Spec(ktrio.Model):\n  a: int\n  'In a script.'\n")
    assert "In a script." in str(schema(runpy.run_path(str(script))["Spec"]))


def test_a_mapping_is_described_as_a_dict_is():
    port = declare(dict[str, Port], field(max_properties=2))
    assert schema(declare(Mapping[str, Port], field(max_properties=2))) == schema(port)


def test_conditions_can_be_left_unkeyed():
    made = schema(declare(list[Condition], field(list_type="atomic")))["properties"]["value"]
    assert made["x-kubernetes-list-type"] == "atomic"
    assert "x-kubernetes-list-map-keys" not in made


class Cron(Resource, api_version="a.b/v1"):
    spec: Port
    status: Port = field()


class CronV2(Resource, api_version="a.b/v2", kind="Cron"):
    pass


def test_only_an_object_that_is_all_status_may_lack_its_spec():
    assert "spec" not in to_dict(Cron(metadata=ObjectMeta(name="c"), status=Port(name="a")))
    with pytest.raises(TypeError, match="needs a value for 'spec'"):
        Cron(metadata=ObjectMeta(name="c"))


def test_the_first_version_is_stored_and_a_webhook_converts():
    address = WebhookAddress(service="ops/hooks", port=9443, cert_manager="ops/serving")
    crd = crd_for(CronV2, Cron, conversion=address)
    assert [(v.name, v.storage) for v in crd.spec.versions] == [("v2", True), ("v1", False)]
    assert crd.metadata.annotations == {"cert-manager.io/inject-ca-from": "ops/serving"}
    service = {"namespace": "ops", "name": "hooks", "port": 9443, "path": "/convert"}
    assert to_dict(crd.spec.conversion.webhook.client_config) == {"service": service}
    crd = crd_for(Cron, CronV2, conversion=WebhookAddress(url="https://a/b/", ca_bundle=PEM))
    config = crd.spec.conversion.webhook.client_config
    assert (config.url, config.ca_bundle) == ("https://a/b/convert", PEM)


def two_versions(one, other):
    return [
        declare(spec, field(), Resource, "spec", api_version=f"a.b/v{number}", served=number == 1)
        for number, spec in enumerate((one, other), 1)
    ]


def spec_with(name, annotation=int, **keywords):
    return declare(annotation, field(), name=name, **keywords)


OPEN = {"preserve_unknown_fields": True}


@pytest.mark.parametrize(
    ("one", "other", "where"),
    [
        (spec_with("a"), spec_with("b"), ".spec.a, .spec.b"),
        (spec_with("a"), spec_with("a", str), ".spec.a"),
        (list[spec_with("a")], list[spec_with("b")], ".spec[].a, .spec[].b"),
        (dict[str, int], dict[str, str], ".spec.*"),
        (dict[str, int], spec_with("a"), ".spec"),
        (spec_with("a", **OPEN), spec_with("a"), ".spec"),
        (spec_with("a", Port, **OPEN), spec_with("b", **OPEN), ".spec.a"),
    ],
)
def test_versions_that_differ_need_a_conversion(one, other, where):
    with pytest.raises(ValueError, match=f"differ at {re.escape(where)}, so .* conversion="):
        crd_for(*two_versions(one, other))
    assert crd_for(*two_versions(one, other), conversion=WebhookAddress(service="a/b"))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (spec_with("value"), declare(int, field(default=1, minimum=1, description="A"))),
        (spec_with("a", **OPEN), spec_with("b", **OPEN)),
    ],
)
def test_versions_that_hold_the_same_need_none(one, other):
    assert len(crd_for(*two_versions(one, other)).spec.versions) == 2


def test_versions_must_be_of_one_kind():
    class CronV3(Resource, api_version="a.b/v3"):
        pass

    with pytest.raises(ValueError, match="its kind is 'CronV3', not 'Cron'"):
        crd_for(Cron, CronV3)
    with pytest.raises(ValueError, match="twice"):
        crd_for(Cron, Cron)
    with pytest.raises(ValueError, match="lower case"):
        crd_for(Cron, categories=["All"])
