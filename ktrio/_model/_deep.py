"""Split JSON that is nested more deeply than msgspec can skip.

The server stores 10,000 levels, and msgspec stops at Python's recursion limit. One such object must
not keep a program from its name, its other fields or its neighbours in a list.
"""

import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from ktrio._core import TooLarge

R = TypeVar("R")

_KEPT_LEVELS = 64
_MAX_LEVELS = 20_000
_TOKENS = rb'(?s)"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])'


def any_depth(decode: Callable[[Any], R]) -> Callable[[Any], R]:
    """`decode`, which must skip what lies deep or keep it as `Raw`, without a limit on depth."""

    def decode_any_depth(data: Any) -> R:
        try:
            return decode(data)
        except RecursionError:
            return decode_deep(decode, data)

    return decode_any_depth


def decode_deep(decode: Callable[[Any], R], data: Any) -> R:
    """The slow way: take the deep parts out, decode the rest, and put them back."""
    text, nonce = bytes(data), os.urandom(16).hex().encode()
    shallow: list[bytes] = []
    deep: list[bytes] = []
    level = start = 0
    for token in re.finditer(_TOKENS, text):
        if token[1] and (level := level + 1) == _KEPT_LEVELS + 1:
            shallow.append(text[start : token.start()])
            start = token.start()
        elif token[2] and (level := level - 1) == _KEPT_LEVELS:
            shallow.append(b'"%s%d"' % (nonce, len(deep)))
            deep.append(text[start : token.end()])
            start = token.end()
        elif level > _MAX_LEVELS:
            raise TooLarge("an object is nested too deeply to have come from an API server")
    if level > _KEPT_LEVELS:
        raise msgspec.DecodeError("Input data was truncated")

    def restore(value: Any) -> Any:
        if isinstance(value, Raw):
            return Raw(re.sub(rb'"%s(\d+)"' % nonce, lambda at: deep[int(at[1])], bytes(value)))
        if isinstance(value, list):
            return [restore(item) for item in value]
        if isinstance(value, dict):
            return {key: restore(item) for key, item in value.items()}
        if isinstance(value, msgspec.Struct):
            return type(value)(**restore(msgspec.structs.asdict(value)))
        return value

    result: R = restore(decode(b"".join([*shallow, text[start:]])))
    return result
