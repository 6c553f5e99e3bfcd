"""`Object` holds any kind."""

import copy
import json

import attrs
import pytest

from ktrio import DecodeError
from ktrio.models import Object, from_dict, to_dict
from ktrio.models.meta_v1 import ObjectMeta

DATA = {
    "apiVersion": "example.com/v1",
    "kind": "Widget",
    "metadata": {"name": "w", "labels": {"a": "b"}, "creationTimestamp": "2026-01-02T03:04:05Z"},
    "spec": {"size": 3},
    "nothing": None,
}

pytestmark = pytest.mark.usefixtures("either_way")


@pytest.fixture
def obj():
    return from_dict(Object, DATA)


def test_items_are_plain_json(obj):
    assert json.loads(json.dumps({key: obj[key] for key in obj})) == DATA
    assert (obj.kind, obj.metadata.name) == ("Widget", "w")
    assert ("nothing" in obj, "status" in obj) == (True, False)
    assert (obj.get("status"), obj.get("status", 1), obj.get("nothing", 1)) == (None, 1, None)
    with pytest.raises(KeyError):
        obj["status"]
    assert to_dict(obj) == DATA


def test_changes_stick(obj):
    obj["spec"]["size"] = 4
    obj["status"] = {}
    obj["status"]["ready"] = True
    obj["kind"] = "Gadget"
    obj["metadata"] = None
    del obj["nothing"]
    assert obj.kind == obj["kind"] == "Gadget"
    assert to_dict(obj) == {
        "apiVersion": "example.com/v1",
        "kind": "Gadget",
        "spec": {"size": 4},
        "status": {"ready": True},
    }


def test_both_forms_of_metadata_stay_in_step(obj):
    typed, plain = obj.metadata, obj["metadata"]
    plain["labels"]["c"] = "d"
    del plain["creationTimestamp"]
    typed.finalizers.append("f")
    typed.name = "renamed"
    expected = {"name": "renamed", "labels": {"a": "b", "c": "d"}, "finalizers": ["f"]}
    assert to_dict(obj)["metadata"] == obj["metadata"] == to_dict(obj.metadata) == expected
    obj.metadata.labels["e"] = "f"
    obj["metadata"]["labels"]["g"] = "h"
    assert list(obj.metadata.labels) == ["a", "c", "e", "g"]


def test_metadata_can_be_replaced_in_either_form(obj):
    obj["metadata"] = {"name": "plain"}
    assert obj.metadata == ObjectMeta(name="plain")
    obj.metadata = ObjectMeta(name="typed")
    assert obj["metadata"] == {"name": "typed"}


def test_copies_are_independent(obj):
    assert obj["spec"]
    assert obj["metadata"]
    deep, evolved = copy.deepcopy(obj), attrs.evolve(obj, kind="Gadget")
    assert deep == obj
    deep["spec"]["size"] = 0
    deep["metadata"]["name"] = "other"
    evolved["spec"] = 1
    assert deep != obj
    assert to_dict(obj) == DATA


def test_metadata_of_the_wrong_type_raises_only_when_read():
    obj = from_dict(Object, {"kind": "Widget", "metadata": 1, "spec": 2})
    assert repr(obj) == "Object(kind='Widget', metadata=<undecodable>, **{'spec': 2})"
    with pytest.raises(DecodeError, match="metadata of Widget"):
        _ = obj.metadata
