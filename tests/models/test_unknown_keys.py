"""Keys that a plain class does not know belong to the very object that was read."""

import copy
import dataclasses

import attrs
import pytest

from ktrio._model._reads import HEAD_START
from ktrio._model._state import start_reading
from ktrio.models import Model, field, from_dict, to_dict
from tests.models.helpers import read_everything


@attrs.define
class User:
    name: str


@dataclasses.dataclass(slots=True)
class Group:
    lead: User
    users: tuple[User, ...]


class Spec(Model):
    users: list[User] = field()
    by_role: dict[str, User] = field()
    group: Group | None = None


class Outer(Model):
    spec: Spec


ANN, BOB = {"name": "ann", "admin": True}, {"name": "bob", "shell": "sh"}
DATA = {"users": [ANN, BOB], "byRole": {"a": ANN}, "group": {"lead": ANN, "users": [ANN], "x": 1}}


@pytest.fixture(params=["lazy", "thorough", "copy", "evolve"])
def spec(request):
    outer = from_dict(Outer, {"spec": DATA})
    if request.param == "thorough":
        start_reading(outer).reads.count = HEAD_START
    if request.param != "lazy":
        read_everything(outer)
    clone = {"copy": copy.deepcopy, "evolve": attrs.evolve}.get(request.param, lambda spec: spec)
    return clone(outer.spec)


@pytest.mark.parametrize("name", ["eve", "ann"])
def test_a_new_item_inherits_nothing(spec, name):
    spec.users[0] = spec.by_role["a"] = spec.group.lead = User(name)
    spec.group.users = (User(name),)
    new = {"name": name}
    group = {"lead": new, "users": [new], "x": 1}
    assert to_dict(spec) == {"users": [new, BOB], "byRole": {"a": new}, "group": group}


def test_an_item_keeps_its_keys_when_it_changes_and_moves(spec):
    assert to_dict(spec) == DATA
    spec.users.reverse()
    spec.users[1].name = spec.group.users[0].name = "anna"
    spec.users.insert(0, User("eve"))
    anna = ANN | {"name": "anna"}
    assert to_dict(spec)["users"] == [{"name": "eve"}, BOB, anna]
    assert to_dict(spec)["group"]["users"] == [anna]
