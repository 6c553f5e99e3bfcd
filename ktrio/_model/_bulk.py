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
from ktrio._model._state import IMMUTABLE, Node, Reader, Stateful
from ktrio._model._structure import cached_quantity
from ktrio._model._time import AwareTime
from ktrio._model._types import bare, container, is_optional, is_subclass, item_type

_PLAIN: dict[Any, Any] = {
    **{hint: hint for hint in (str, int, bool, int | str)},
    **{hint: hint for hint in (list[str], list[int], dict[str, str], dict[str, Any])},
    datetime: AwareTime,
}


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
    # The others are left for their first read, which takes a snapshot.
    fields = [field for field in cls._fields.values() if not holds_converted(field.hint)]
    builder = Builder(cls, whole=len(fields) == len(cls._fields))
    types = [_column(field, builder, outer) for field in fields]
    layout = [(name, type, None) for name, type in zip(builder.columns, types, strict=True)]
    rename = {name: field.wire for name, field in zip(builder.columns, fields, strict=True)}
    plan = _Plan(msgspec.defstruct("Row", layout, rename=rename, gc=False), builder.compile())
    type.__setattr__(cls, "_bulk_plan", plan)
    return plan


def _column(field: Any, builder: Builder, outer: tuple[type, ...]) -> Any:
    """The type as which msgspec reads a field. `builder` is told the rest."""
    hint, optional = bare(field.hint), is_optional(field.hint)
    field.reader()  # a faulty annotation shows now, and not in the middle of a build
    if type(absent := field.empty()) in IMMUTABLE:
        builder.absent(field.name, absent)
    # Only where absent and null read alike can `None` stand for both.
    if not field.secret and (field.default is NOTHING or (optional and field.default is None)):
        item = item_type(hint) if container(hint) is list else None
        if is_subclass(hint, Stateful) and hint not in outer:
            row, build = _plan(hint, outer)
            builder.model(field.name, field.wire, build)
            return row | None
        if is_subclass(item, Stateful) and item not in outer:
            row, build = _plan(item, outer)
            builder.models(field.name, field.wire, build)
            return list.__class_getitem__(row) | None
        if hint == dict[str, Quantity]:
            builder.mapping(field.name, cached_quantity)
            return dict[str, str] | None
        if hint in _PLAIN:
            builder.plain(field.name)
            return _PLAIN[hint] | None
    builder.single_read(field.name, field.value_of)
    return Raw
