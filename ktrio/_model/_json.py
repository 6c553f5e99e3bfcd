"""Split, parse and write JSON."""

import json
import re
from decimal import Decimal
from typing import Any, TypeAlias

import msgspec
from msgspec import Raw

from ktrio._core import TooLarge
from ktrio._model._deep import any_depth

#: One JSON object split at its top level, by wire name.
Fields: TypeAlias = dict[str, Raw]

#: What msgspec raises for data that it cannot read.
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

encode = msgspec.json.Encoder().encode
split_object = any_depth(msgspec.json.Decoder(Fields).decode)
split_array = any_depth(msgspec.json.Decoder(list[Raw]).decode)
decode_bytes = msgspec.json.Decoder(bytes).decode


def parse(data: bytes | Raw) -> Any:
    """Plain values for JSON that was scanned before, whatever its strings and numbers hold."""
    try:
        return msgspec.json.decode(data)
    except UNREADABLE:
        # A scan lets through broken UTF-8 and numbers that are out of range.
        text = bytes(data).decode(errors="replace")
    try:
        return json.loads(text, parse_int=lambda digits: int(Decimal(digits)))
    except RecursionError:
        raise TooLarge("a value is nested too deeply to read (500 levels always work)") from None


def path_step(key: object) -> str:
    """How the path in an error goes on to a key or an index."""
    return f".{key}" if isinstance(key, str) and re.fullmatch(r"[\w$-]+", key) else f"[{key!r}]"
