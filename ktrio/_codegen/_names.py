"""Make Python names from any text. Only ASCII letters, digits and `_` come out."""

import keyword
import re
from collections.abc import Container

# An acronym keeps a plural "s" (podIPs) or a version (IPv6); digits stay with their word.
_WORD = re.compile(r"[A-Z]{2,}(?:s|v\d+)(?![a-z])|[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")

# In a class body, a field with one of these names would hide the type from later annotations.
# `l` is a name that linters refuse, and `self` is taken in the constructor.
_RESERVED_FIELDS = {"bool", "bytes", "datetime", "dict", "float", "int", "list", "str", "l", "self"}
_RESERVED_CLASSES = {"Any", "MicroTime", "Model", "Quantity", "Resource", "I", "O"}
_MAX_LENGTH = 80


def field_name(wire: str, taken: Container[str]) -> str:
    name = "_".join(_WORD.findall(wire.replace("APIV3", "ApiV3"))).lower()[:_MAX_LENGTH]
    if not name[:1].isalpha():
        name = f"field_{name}"
    if keyword.iskeyword(name) or name in _RESERVED_FIELDS:
        name += "_"
    return _unused(name, taken, "_")


def pascal_case(text: str) -> str:
    words = re.findall(r"[A-Za-z0-9]+", text)
    return "".join(word[0].upper() + word[1:] for word in words)


def class_name(text: str, taken: Container[str]) -> str:
    name = pascal_case(text)[:_MAX_LENGTH]
    if not name[:1].isalpha():
        name = f"Kind{name}"
    if keyword.iskeyword(name) or name in _RESERVED_CLASSES:
        name += "_"
    return _unused(name, taken, "")


def _unused(name: str, taken: Container[str], separator: str) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name.rstrip('_')}{separator}{number}"
    return candidate
