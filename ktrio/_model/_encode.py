"""Turn values into what msgspec writes, keeping the spelling of whatever did not change."""

import math
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from datetime import datetime
from enum import Enum
from types import NoneType
from typing import Any

import msgspec
from msgspec import Raw

from ktrio._model._converter import get_converter, is_converted
from ktrio._model._json import UNREADABLE, decode_bytes, encode, parse, split_array, split_object
from ktrio._model._quantity import Quantity
from ktrio._model._state import Stateful
from ktrio._model._time import decode_time, format_time
from ktrio._model._types import bare, container, item_type, non_null

_ONE_SPELLING = frozenset({str, int, bool, NoneType})
_decode_float = msgspec.json.Decoder(float).decode


#: While an object is written for an apply, the names of the defaults that have been left out.
omitted_defaults: ContextVar[list[str] | None] = ContextVar("ktrio.omitted_defaults", default=None)


def to_json(value: object) -> bytes:
    """Write a model, or plain values that hold models and the converter's types at any depth."""
    try:
        return encode(unstructure(value))
    except TypeError as error:  # a key that is not text
        raise ValueError(f"cannot write the value as JSON: {error}") from None
    except RecursionError:
        raise ValueError("cannot write a value that holds itself or is nested too deeply") from None
    except UnicodeEncodeError:
        pass  # it holds the string, which may be a secret, so it must not even be the context
    raise ValueError(
        "cannot write a string that holds a lone surrogate, as text does that was decoded from "
        "bytes that are not UTF-8: give a field that takes bytes the bytes themselves"
    )


def unstructure(value: Any, original: Raw | None = None, *, micro: bool = True) -> Any:
    """`value` in a form that msgspec can write. `original` is the JSON that it was read from.

    Times have six fractional digits unless the field is known not to need them: a MicroTime
    field refuses any other form, and a Time field accepts this one.
    """
    if type(value) in _ONE_SPELLING:
        return value
    if isinstance(value, Stateful):
        return value._to_wire()
    if type(value) is dict and original is None:  # most of a manifest
        return {
            key: item if type(item) in _ONE_SPELLING else unstructure(item, micro=micro)
            for key, item in value.items()
        }
    if type(value) is list and original is None:
        return [unstructure(item, micro=micro) for item in value]
    if isinstance(value, Mapping):
        fields = reread(split_object, original) or {}
        return {key: unstructure(item, fields.get(key), micro=micro) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = iter(reread(split_array, original) or ())
        return [unstructure(item, next(items, None), micro=micro) for item in value]
    if isinstance(value, Quantity):
        return Raw(str(value)) if value._is_number else str(value)
    if isinstance(value, datetime):
        return original if reread(decode_time, original) == value else format_time(value, micro)
    if isinstance(value, bytes | bytearray):
        return original if reread(decode_bytes, original) == value else bytes(value)
    if type(value) is float:
        if not math.isfinite(value):
            raise ValueError(f"JSON has no way to write {value}")  # msgspec would write null
        return original if reread(_decode_float, original) == value else value
    if isinstance(value, Raw):
        return value
    return unstructure(_simplify(value), original, micro=micro)


def _simplify(value: Any) -> Any:
    """One step from a value of any other type towards JSON."""
    simpler = get_converter().unstructure(value)
    if type(simpler) is not type(value):
        return simpler
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    raise ValueError(
        f"cannot write a value of type {type(value).__name__} as JSON: "
        "ktrio.converter has no unstructure hook for it"
    )


def convert(value: Any, hint: Any) -> Any:
    """`value` as plain JSON values, through the converter's hooks for `hint`."""
    return parse(to_json(_apply_hooks(value, hint)))


def _apply_hooks(value: Any, hint: Any) -> Any:
    if value is None:
        return None
    if is_converted(hint):
        return get_converter().unstructure(value, non_null(hint))
    hint = bare(hint)
    if container(hint) is list and isinstance(value, list | tuple):
        return [_apply_hooks(item, item_type(hint)) for item in value]
    if container(hint) is dict and isinstance(value, Mapping):
        return {key: _apply_hooks(item, item_type(hint)) for key, item in value.items()}
    return value


def reread(decode: Callable[[Raw], Any], original: Raw | None) -> Any:
    try:
        return None if original is None else decode(original)
    except (*UNREADABLE, ValueError):
        return None  # something of another type has taken its place
