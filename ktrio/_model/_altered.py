"""Find what an informer's transform did to an object, which must not be written back."""

from functools import lru_cache
from typing import Any

from ktrio._core import DecodeError
from ktrio._model._json import Fields, parse, split_object
from ktrio._model._state import Stateful


def altered_fields(original: Stateful, result: Stateful) -> tuple[str, ...]:
    """The top-level fields in which two unread models differ.

    `managedFields` does not count, since the server keeps its own if a write has none.
    """
    old, new = original._source, result._source
    altered = _differing(old, new)
    if "metadata" in altered and "metadata" in new:
        parts = split_object(old["metadata"]), split_object(new["metadata"])
        if not _differing(*parts, but="managedFields"):
            altered.remove("metadata")
    return _shared(*altered)


def _differing(old: Fields, new: Fields, but: str = "") -> list[str]:
    return [key for key in old | new if key != but and not _same(old.get(key), new.get(key), key)]


def _same(one: Any, other: Any, key: str) -> bool:
    if one is None or other is None or one == other:
        return one is not None and other is not None
    try:
        # What was read is written again, and then without the server's escapes.
        return key != "metadata" and bool(parse(one) == parse(other))
    except DecodeError:
        return False


@lru_cache(maxsize=64)
def _shared(*fields: str) -> tuple[str, ...]:
    """A cache holds many objects, and each has one of a few of these."""
    return fields
