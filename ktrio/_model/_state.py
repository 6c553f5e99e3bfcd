"""What a model's instance holds, and every way to make or copy one without its constructor.

The instance's dict has the value of each field that was read or assigned, under the field's name,
and the private parts that `Stateful` declares. Other modules read those parts as attributes, and
only this one sets them, with the functions that `_builder` writes for it.
"""

import copy
import re
from collections.abc import Callable, Container
from datetime import datetime, timedelta
from functools import cached_property
from types import MappingProxyType, NoneType
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import msgspec
from msgspec.structs import asdict

from ktrio._model._deep import any_depth
from ktrio._model._json import Fields, split_array, split_object
from ktrio._model._quantity import Quantity
from ktrio._model._reads import Reads, ReadSampler

S = TypeVar("S", bound="Stateful")

#: In a source, it stands for a field that was assigned, and so is present whatever its value.
ASSIGNED = None
#: Values of exactly these types can be shared, and reading one cannot have changed its model.
IMMUTABLE = frozenset(
    {str, int, bool, float, bytes, NoneType, datetime, timedelta, Quantity, MappingProxyType}
)

_SHARED_PARTS = frozenset({"_source", "_node", "_identity", "_unset", "_transformed"})
new_instance = object.__new__


class Node(msgspec.Struct, gc=False):
    """A JSON value and its place in an object. It holds no model, so models form no cycles."""

    #: The value's bytes. None at the top, and within a part that was structured whole.
    raw: Any
    #: Its key or index in the parent. At the top, the name of the model's class.
    key: Any
    parent: "Node | None"
    reads: Reads
    #: The value split at its top level, once that was needed. The top always has it.
    children: Any = None

    def split(self) -> Any:
        """The children. One pass over a whole part does not tell where their bytes are."""
        if self.children is None:
            raw = self.raw
            if raw is None and self.parent is not None:
                raw = self.parent.split()[self.key]
            is_array = memoryview(raw)[0] == ord("[")
            self.children = split_array(raw) if is_array else split_object(raw)
        return self.children


#: Gives the value at a node, or None for a JSON null.
Reader: TypeAlias = Callable[[Node], Any]


class Identity(msgspec.Struct, gc=False, frozen=True, rename="camel"):
    """These fields of ObjectMeta, with the values that they read as when absent."""

    name: str
    resource_version: str
    namespace: str | None = None
    uid: str = ""


_decode_identity = any_depth(msgspec.json.Decoder(Identity).decode)
# How the server begins the metadata of a built-in kind.
_IDENTITY_FIRST = re.compile(
    rb'\{"name":"([a-z0-9.-]+)",(?:"generateName":"[a-z0-9.-]+",)?"namespace":"([a-z0-9-]+)",'
    rb'"uid":"([a-f0-9-]+)","resourceVersion":"([0-9]+)"'
).match


def read_identity(metadata: msgspec.Raw | bytes) -> Identity:
    """Where it can, without a scan of the rest, which is often half of the object."""
    if start := _IDENTITY_FIRST(metadata):
        name, namespace, uid, version = start.groups()
        return Identity(name.decode(), version.decode(), namespace.decode(), uid.decode())
    return _decode_identity(metadata)


class PlainItems(msgspec.Struct):
    """What an `Object` handed out, or was given, through `[]`."""

    values: dict[str, Any] = {}
    #: The metadata when its typed and plain forms last agreed. None while there is no plain form.
    agreed_metadata: dict[str, Any] | None = None


class Stateful:
    """The base of `Model`, for the modules that `Model` itself needs."""

    _fields: ClassVar[dict[str, Any]]
    #: Where the model is in its object. A model at the top gets one on its first read.
    _node: Node | None = None
    #: It was structured in one pass, so any field that is not in its dict is absent.
    _whole: bool = False
    #: What a watch has read of the metadata already.
    _identity: Identity | None = None
    _plain: PlainItems | None = None
    #: The fields that the constructor filled with their defaults, and that were not assigned since.
    _unset: frozenset[str] = frozenset()
    #: By field, which objects the converter made. It tells one that was changed from a new one.
    _snapshots: dict[str, Any] | None = None
    #: The top-level fields that an informer's transform has altered, by wire name.
    _transformed: tuple[str, ...] = ()
    _sampler: ClassVar[ReadSampler] = ReadSampler()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._sampler = ReadSampler()

    @cached_property
    def _source(self) -> dict[str, Any]:
        """The JSON that the model came from, by wire name. It is shared, and never changed."""
        # Reached only by a model that was structured whole, which often never needs the split.
        source: dict[str, Any] = vars(self)["_node"].split()
        return source

    @classmethod
    def _reader(cls) -> Reader:
        raise NotImplementedError

    @classmethod
    def _from_dict(cls, data: Any) -> Self:
        raise NotImplementedError

    def _to_wire(self) -> dict[str, Any]:
        """A new dict, by wire name, of values that msgspec can write."""
        raise NotImplementedError

    def __copy__(self) -> Self:
        return self.__deepcopy__(shallow_memo(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = new_instance(type(self))
        copy_state(self, clone, memo)
        return clone


#: Gives an instance its whole dict, past `Model.__setattr__`.
set_state: Callable[[Stateful, dict[str, Any]], None] = vars(Stateful)["__dict__"].__set__


def view(cls: type[S], fields: Fields) -> S:
    """A model over `fields`, which it neither reads yet nor ever changes."""
    model = new_instance(cls)
    model.__dict__["_source"] = fields
    return model


def view_identified(cls: type[S], fields: Fields, identity: Identity) -> S:
    """Like `view`, given what `fields["metadata"]` was already found to hold."""
    model = new_instance(cls)
    set_state(model, {"_source": fields, "_identity": identity})
    return model


def unread_copy(model: S) -> S:
    """A cheap `deepcopy` of a model that came from JSON and has never been changed."""
    clone = new_instance(type(model))
    set_state(clone, {"_source": model._source, "_identity": model._identity})
    return mark_transformed(clone, model._transformed) if model._transformed else clone


def mark_transformed(model: S, fields: tuple[str, ...]) -> S:
    if fields:
        model.__dict__["_transformed"] = fields
    return model


def transformed_fields(obj: object) -> tuple[str, ...]:
    """The top-level fields in which `obj` is not what the server has, because of a transform."""
    return obj._transformed if isinstance(obj, Stateful) else ()


def identity_of(model: Stateful) -> Identity:
    """Of an object as a watch gave it. It reads no field, so the object stays as small as it is."""
    return model._identity or read_identity(model._source["metadata"])


def raw_field(model: Stateful, wire: str) -> msgspec.Raw | None:
    """A field's bytes, of an object that came from JSON and has never been changed."""
    return model._source.get(wire)


def view_part(cls: type[S], node: Node) -> S:
    """A model over the JSON object at `node`."""
    model = new_instance(cls)
    state = model.__dict__
    state["_source"] = split_object(node.raw)
    state["_node"] = node
    return model


def from_struct(cls: type[S], struct: msgspec.Struct, node: Node) -> S:
    """The model at `node`, with the fields of `struct` as if they had been read."""
    model = new_instance(cls)
    state = asdict(struct)
    state["_node"] = node
    set_state(model, state)
    return model


def start_reading(model: Stateful) -> Node:
    """Give a model at the top of an object its node."""
    node = Node(None, type(model).__name__, None, model._sampler.next_reads(), model._source)
    model.__dict__["_node"] = node
    return node


def set_source(model: Stateful, source: dict[str, Any]) -> None:
    model.__dict__["_source"] = source
    model.__dict__.pop("_whole", None)  # its fields were made from another source


def set_unset(model: Stateful, names: frozenset[str]) -> None:
    model.__dict__["_unset"] = names


def keep_snapshot(model: Stateful, name: str, snapshot: object) -> None:
    model.__dict__.setdefault("_snapshots", {}).setdefault(name, snapshot)


def plain_items(model: Stateful) -> PlainItems:
    plain: PlainItems = model._plain or vars(model).setdefault("_plain", PlainItems())
    return plain


def shallow_memo(model: Stateful) -> dict[int, Any]:
    """A memo with which `copy_state` shares what was assigned, as any shallow copy does.

    The rest is still copied, or it would be shared only where it happened to have been read.
    """
    source, fields = model._source, model._fields
    shared = [
        value
        for name, value in vars(model).items()
        if name in fields and source.get(fields[name].wire, False) is ASSIGNED
    ]
    if model._plain:
        items = model._plain.values.items()
        shared += [value for key, value in items if key != "metadata" and source[key] is ASSIGNED]
    return {id(value): value for value in shared}


def copy_state(
    model: Stateful, clone: Stateful, memo: dict[int, Any], skip: Container[str] = ()
) -> None:
    """Make `clone` independent of `model` and equal to it, but for the values named in `skip`."""
    memo[id(model)] = clone
    state = clone.__dict__
    for name, value in model.__dict__.items():
        if name in _SHARED_PARTS or type(value) in IMMUTABLE:
            state[name] = value
        elif name not in skip:
            state[name] = copy.deepcopy(value, memo)
    if "_node" in state and state["_node"].parent is None:
        del state["_node"]  # the copy counts its own reads
