"""Structure a model and everything in it at once, for an object that is being read thoroughly.

Field by field is fastest for a few fields, but each costs a Python call, absent ones too, and each
level scans its bytes again. Here msgspec reads the whole part in one pass, into rows that become
the models' dicts. The values are those that single reads would give: anything unusual or wrong
is left to a single read.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from attrs import NOTHING
from msgspec import Raw

from ktrio._core import DecodeError
from ktrio._model._builder import Builder
from ktrio._model._converter import holds_converted
from ktrio._model._json import UNREADABLE
from ktrio._model._quantity import Quantity
from ktrio._model._state import Node, Reader, Stateful
from ktrio._model._structure import cached_quantity
from ktrio._model._time import AwareTime
from ktrio._model._types import bare, container, is_optional, is_subclass, item_type

_SCALARS: dict[Any, Any] = {
    str: str,
    int: int,
    bool: bool,
    int | str: int | str,
    datetime: AwareTime,
}
_COLLECTIONS = (list[str], list[int], dict[str, str], dict[str, Any])


class _Plan(NamedTuple):
    row: Any
    #: Makes the model from its row and its node.
    build: Callable[[Any, Node], Any]


def bulk_reader(cls: type[Stateful]) -> Reader:
    """A function that gives the model at a node, or None if its JSON needs a closer look."""
    try:
        row, build = _plan(cls, ())
        decode = msgspec.json.Decoder(row).decode
    except (TypeError, ValueError):  # a faulty annotation, or a wire name that msgspec refuses
        return lambda node: None

    def read(node: Node) -> Any:
        try:
            return build(decode(node.raw), node)
        except (*UNREADABLE, DecodeError, ValueError):
            return None

    return read


def _plan(cls: Any, outer: tuple[type, ...]) -> _Plan:
    known: _Plan | None = vars(cls).get("_bulk_plan")
    if known:
        return known
    outer = (*outer, cls)
    builder = Builder(cls)
    layout: list[Any] = []
    for field in cls._fields.values():
        if holds_converted(field.hint):
            continue  # left for its first read, which takes a snapshot
        column = _column(field, builder, outer)
        if column is None:
            field.reader()  # a faulty annotation shows now, and not in the middle of a build
            builder.single_read(field.name, field.value_of, skip_absent=field.default is None)
        layout.append((field.name, *(column or (Raw, None))))
    rename = {name: cls._fields[name].wire for name, *_ in layout}
    plan = _Plan(msgspec.defstruct("Row", layout, rename=rename, gc=False), builder.compile())
    type.__setattr__(cls, "_bulk_plan", plan)
    return plan


def _column(field: Any, builder: Builder, outer: tuple[type, ...]) -> tuple[Any, Any] | None:
    """The type and default with which msgspec reads a field. `builder` is told the rest."""
    hint, optional = bare(field.hint), is_optional(field.hint)
    # Only where absent and null read alike can one default stand for both.
    regular = field.default is NOTHING or (optional and field.default is None)
    if not regular or field.secret:
        return None
    if is_subclass(hint, Stateful) and hint not in outer:
        row, build = _plan(hint, outer)
        builder.model(field.name, field.wire, build, blank=None if optional else hint)
        return row | None, None
    item = item_type(hint) if container(hint) is list and not optional else None
    if is_subclass(item, Stateful) and item not in outer:
        row, build = _plan(item, outer)
        builder.models(field.name, field.wire, build)
        return list.__class_getitem__(row), msgspec.field(default_factory=list)
    if hint == dict[str, Quantity] and not optional:
        builder.mapping(field.name, cached_quantity)
        return dict[str, str], msgspec.field(default_factory=dict)
    return _simple_column(hint, optional)


def _simple_column(hint: Any, optional: bool) -> tuple[Any, Any] | None:
    """The type and default with which msgspec can read a field alone, if there are any."""
    if optional:
        return (_SCALARS[hint] | None, None) if hint in _SCALARS else None
    if hint in _COLLECTIONS:
        return hint, msgspec.field(default_factory=container(hint))
    return (hint, hint()) if hint in (str, int, bool) else None
