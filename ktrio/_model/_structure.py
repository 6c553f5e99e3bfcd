"""Readers, which turn the bytes of one field into its value.

msgspec reads the built-in types directly and strictly. Any other type goes through the converter.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from enum import Enum
from functools import cache, lru_cache, reduce
from operator import or_
from typing import Any, get_args

import msgspec
from msgspec import Raw

from ktrio._core import DecodeError, printable
from ktrio._model._converter import explain, is_converted, structure_hook
from ktrio._model._hooks import EXPECTED
from ktrio._model._json import (
    UNREADABLE,
    Fields,
    decode_bytes,
    parse,
    path_step,
    split_array,
    split_object,
)
from ktrio._model._quantity import Quantity
from ktrio._model._reads import Reads
from ktrio._model._state import Node, Reader, Stateful
from ktrio._model._time import decode_time
from ktrio._model._types import (
    SCALARS,
    bare,
    container,
    is_subclass,
    item_type,
    non_null,
    scalar_types,
)

_FOUND = {
    b'"': "a string",
    b"{": "an object",
    b"[": "an array",
    b"t": "a boolean",
    b"f": "a boolean",
}
_decode_text = msgspec.json.Decoder(str).decode
_decode_any = msgspec.json.Decoder().decode
cached_quantity = lru_cache(maxsize=1024)(Quantity)  # every pod repeats a few spellings


def reader_for(hint: Any) -> Reader:
    if is_converted(hint):
        return _converting_reader(non_null(hint))
    hint = bare(hint)
    if hint in _LEAVES:
        return _LEAVES[hint]
    if is_subclass(hint, Stateful):
        reader: Reader = hint._reader()
        return reader
    if is_subclass(hint, Enum):
        return _enum_reader(hint)
    if container(hint) is list:
        return _list_reader(hint)
    if container(hint) is dict:
        return _map_reader(hint)
    return _scalar_reader(*scalar_types(hint))


def read_value(raw: Raw | bytes, hint: Any) -> Any:
    """Read JSON that is part of no model."""
    name = getattr(hint, "__name__", "the value")
    return reader_for(hint)(Node(raw, name, None, Reads(), {}))


def null_or_error(node: Node, expected: str) -> Any:
    """What a reader does with JSON that it cannot read. The message never quotes the value."""
    start = bytes(memoryview(node.raw)[:1])
    if start == b"n":
        return None
    found = _FOUND.get(start, "a number")
    problem = f"expected {expected}, got {'an unreadable one' if found == expected else found}"
    raise _error(node, problem) from None


def _error(node: Node, problem: str, path: str = "") -> DecodeError:
    while node.parent is not None:
        path, node = path_step(node.key) + path, node.parent
    place = f"{path.removeprefix('.')} of " if path else ""
    subject = _describe(node.children, node.key)
    return DecodeError(printable(f"cannot read {place}{subject}: {problem}"))


def _describe(fields: Fields, class_name: str) -> str:
    metadata: Fields = {}
    with suppress(*UNREADABLE):
        metadata = split_object(fields.get("metadata") or b"{}")
    kind = parse(fields.get("kind") or b"null")
    parts = [parse(metadata.get(key, b"null")) for key in ("namespace", "name")]
    name = "/".join(part for part in parts if part and isinstance(part, str))
    return f"{kind if kind and isinstance(kind, str) else class_name} {name}".strip()


def _leaf_reader(decode: Callable[[Raw], Any], expected: str) -> Reader:
    def read(node: Node) -> Any:
        try:
            return decode(node.raw)
        except (*UNREADABLE, ValueError):
            return null_or_error(node, expected)

    return read


def _nullable(types: list[type]) -> Any:
    # With int beside float, a whole number stays whole and loses no digits.
    return reduce(or_, [*types, *([int] if float in types else []), None])


@cache
def _scalar_reader(*types: type) -> Reader:
    expected = " or ".join(SCALARS[type] for type in types)
    return _leaf_reader(msgspec.json.Decoder(_nullable(list(types))).decode, expected)


def _enum_reader(hint: Any) -> Reader:
    members = {member.value: member for member in hint}
    plain = reader_for(reduce(or_, map(type, members)))

    def read(node: Node) -> Any:
        value = plain(node)
        return members.get(value, value)

    return read


def _decode_quantity(raw: Raw) -> Quantity:
    try:
        return cached_quantity(_decode_text(raw))
    except msgspec.ValidationError:
        return Quantity._from_json_number(bytes(raw).decode())


def _list_reader(hint: Any) -> Reader:
    item = item_type(hint)
    read_item = reader_for(item)

    def read(node: Node) -> Any:
        try:
            items = split_array(node.raw)
        except UNREADABLE:
            return null_or_error(node, "an array")
        return [read_item(Node(raw, index, node, node.reads)) for index, raw in enumerate(items)]

    types = [] if is_converted(item) else scalar_types(item)
    return _in_bulk(list.__class_getitem__(_nullable(types)), read) if types else read


def _map_reader(hint: Any) -> Reader:
    if get_args(hint) and scalar_types(get_args(hint)[0]) != [str]:
        raise TypeError(f"a model's field cannot hold {hint!r}: the keys of a map are str")
    item = item_type(hint)
    read_item = reader_for(item)

    def read(node: Node) -> Any:
        try:
            fields = split_object(node.raw)
        except UNREADABLE:
            return null_or_error(node, "an object")
        return {key: read_item(Node(raw, key, node, node.reads)) for key, raw in fields.items()}

    types = [] if is_converted(item) else scalar_types(item)
    whole = dict.__class_getitem__((str, _nullable(types))) if types else None
    return _in_bulk(whole, read) if whole else read


def _in_bulk(hint: Any, item_by_item: Reader) -> Reader:
    """Read scalars in one call, and go item by item only to say which one is wrong."""
    decode = msgspec.json.Decoder(hint).decode

    def read(node: Node) -> Any:
        try:
            return decode(node.raw)
        except UNREADABLE:
            return item_by_item(node)

    return read


def _converting_reader(hint: Any) -> Reader:
    structure = structure_hook(hint)
    read_plain = _LEAVES[Any]

    def read(node: Node) -> Any:
        if (plain := read_plain(node)) is None:
            return None
        try:
            return structure(plain, hint)
        except Exception as error:  # a user's hook may raise anything
            path, problem = explain(error, hint)
            raise _error(node, problem, path) from error

    return read


_LEAVES: dict[Any, Reader] = {
    Any: _leaf_reader(_decode_any, "JSON that Python can hold"),
    bytes: _leaf_reader(decode_bytes, EXPECTED[bytes]),
    datetime: _leaf_reader(decode_time, EXPECTED[datetime]),
    Quantity: _leaf_reader(_decode_quantity, EXPECTED[Quantity]),
}
