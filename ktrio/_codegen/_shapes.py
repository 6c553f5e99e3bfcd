"""Recognise a built-in class in a schema, where it has lost its name."""

import importlib
from functools import cache
from typing import NamedTuple

import attrs

from ktrio._codegen._schemas import Schema, enum_of, item_of, leaf_type, properties_of
from ktrio._crd import class_schema
from ktrio._model import RULES, Model, Resource

#: The groups whose classes custom resources embed.
GROUPS = ("apps_v1", "batch_v1", "core_v1", "meta_v1")

# With fewer fields, counted at every depth, the same shape is often chance: {name, value}.
_DISTINCTIVE = 4
# A large class gains a field in most releases of Kubernetes, and few CRDs were built with ours.
_LARGE = 100
_LARGE_SHARE = 0.8
_LIMITS = (
    *("minimum", "maximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "minProperties", "maxProperties", RULES),
)


class Builtin(NamedTuple):
    #: Such as `core_v1.PodSpec`.
    annotation: str
    schema: Schema


@attrs.define
class _Tally:
    shared: int = 0
    #: Fields that only the built-in class has.
    missing: int = 0
    #: Whether the schema has limits that the built-in class would lose.
    is_stricter: bool = False

    def is_match(self) -> bool:
        if self.shared >= _LARGE:
            return self.shared >= _LARGE_SHARE * (self.shared + self.missing)
        return self.shared >= _DISTINCTIVE and not (self.missing or self.is_stricter)


def builtin_like(schema: Schema, key: str) -> Builtin | None:
    """The built-in class of this shape. Of several, only the one that is named as `key` will do."""
    wires = properties_of(schema).keys()
    if not wires or schema.get("x-kubernetes-preserve-unknown-fields"):
        return None
    matches: dict[int, list[Builtin]] = {}
    for annotation, cls in _classes().items():
        if wires <= cls._by_wire.keys() and 2 * len(wires) >= len(cls._by_wire):
            ours, tally = _schema(annotation), _Tally()
            if _fits(schema, ours, tally) and tally.is_match():
                matches.setdefault(tally.missing, []).append(Builtin(annotation, ours))
    best = matches[min(matches)] if matches else []
    if len(best) > 1:
        best = [match for match in best if match.annotation.lower().endswith(f".{key.lower()}")]
    return best[0] if best else None


@cache
def _classes() -> dict[str, type[Model]]:
    return {
        f"{group}.{name}": cls
        for group in GROUPS
        for name, cls in vars(importlib.import_module(f"ktrio.models.{group}")).items()
        if isinstance(cls, type) and cls.__module__ == f"ktrio.models.{group}"
        if issubclass(cls, Model) and not issubclass(cls, Resource)
    }


@cache
def _schema(annotation: str) -> Schema:
    return class_schema(_classes()[annotation])[0]


def _fits(theirs: Schema, ours: Schema, tally: _Tally) -> bool:
    """Whether our class has each of their fields, with the same type."""
    if theirs.get("type") != ours.get("type") or leaf_type(theirs) != leaf_type(ours):
        return False
    their_item, our_item = item_of(theirs), item_of(ours)
    if their_item is not None and our_item is not None:
        tally.is_stricter |= _is_stricter(their_item, our_item)
        return _fits(their_item, our_item, tally)
    their_fields, our_fields = properties_of(theirs), properties_of(ours)
    if (their_item is None) != (our_item is None) or not their_fields.keys() <= our_fields.keys():
        return False
    for wire, our_child in our_fields.items():
        if wire not in their_fields:
            tally.missing += 1 + _size(our_child)
            continue
        tally.shared += 1
        child = their_fields[wire]
        tally.is_stricter |= _is_stricter(child, our_child)
        if wire == "metadata" and child.get("type") == "object":
            # A CRD spells out little or none of an embedded ObjectMeta.
            if not properties_of(child).keys() <= properties_of(our_child).keys():
                return False
        elif not _fits(child, our_child, tally):
            return False
    return True


def _is_stricter(theirs: Schema, ours: Schema) -> bool:
    return (
        any(theirs[limit] != ours.get(limit) for limit in _LIMITS if limit in theirs)
        or ("pattern" in theirs and "pattern" not in ours)  # one pattern has many spellings
        or enum_of(theirs) not in ([], enum_of(ours))
    )


def _size(schema: Schema) -> int:
    if (item := item_of(schema)) is not None:
        return _size(item)
    return sum(1 + _size(child) for child in properties_of(schema).values())
