"""Write back only what has changed in a value that the converter's hooks made.

A hook may respell a value, fill in defaults and drop keys that it does not know, and none of that
counts as a change. The keys that it dropped belong to the very object that was read: they move with
it, and a new object in its place does not get them.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Raw

from ktrio._model._encode import reread
from ktrio._model._json import encode, split_array, split_object
from ktrio._model._plain_classes import is_plain_class, plain_fields

_fields_of = lru_cache(maxsize=256)(plain_fields)


class Snapshot(NamedTuple):
    """A value, and which objects its parts were, by wire name or index."""

    value: Any
    parts: "dict[Any, Snapshot]"


_UNKNOWN = Snapshot(None, {})


def snapshot(value: Any) -> Snapshot:
    parts: Mapping[Any, Any] = {}
    if isinstance(value, list | tuple):
        parts = dict(enumerate(value))
    elif isinstance(value, Mapping):
        parts = value
    elif is_plain_class(cls := type(value)):
        parts = {field.wire: getattr(value, field.name, None) for field in _fields_of(cls)}  # type: ignore[arg-type]
    return Snapshot(value, {key: snapshot(part) for key, part in parts.items()})


def apply_changes(original: Raw, before: Any, now: Any, old: Snapshot, new: Snapshot) -> Any:
    """`original`, changed only where `now` differs from `before`.

    `before` is what the hooks make of `original` untouched. `old` was taken of the value when it
    was read, and `new` of the value that gives `now`.
    """
    if type(now) is dict and new.value is not old.value and not isinstance(new.value, Mapping):
        return now
    if type(before) is type(now) is dict and (fields := reread(split_object, original)):
        merged = {key: raw for key, raw in fields.items() if key in now or key not in before}
        for key, item in now.items():
            if key in before and key in fields:
                parts = old.parts.get(key, _UNKNOWN), new.parts.get(key, _UNKNOWN)
                merged[key] = apply_changes(fields[key], before[key], item, *parts)
            elif key not in before or encode(before[key]) != encode(item):
                merged[key] = item
        return merged
    is_same = encode(before) == encode(now)  # under ==, true is 1
    # A hook may give a list from a value that is none, or in another order.
    if type(before) is type(now) is list and (new.parts or not is_same):
        items = reread(split_array, original) or []
        if len(items) == len(before):
            return _apply_item_changes(items, before, now, old, new)
    return original if is_same else now


def _apply_item_changes(
    originals: list[Raw], before: list[Any], now: list[Any], old: Snapshot, new: Snapshot
) -> list[Any]:
    """An item is found wherever it moved: by identity, or else by its value."""
    by_identity = {id(part.value): index for index, part in old.parts.items()}
    by_value = {encode(item): index for index, item in enumerate(before)}
    written = []
    for index, item in enumerate(now):
        part = new.parts.get(index, _UNKNOWN)
        stayed = index < len(before) and encode(before[index]) == encode(item)
        if type(item) in (dict, list) and id(part.value) in by_identity:
            place = by_identity[id(part.value)]
        else:
            place = index if stayed else by_value.get(encode(item), -1)
        if place in range(len(before)):
            was = old.parts.get(place, _UNKNOWN)
            item = apply_changes(originals[place], before[place], item, was, part)
        written.append(item)
    return written
