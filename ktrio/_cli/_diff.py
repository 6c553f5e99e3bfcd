"""`-o diff`: the fields in which two states of an object differ."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from ktrio._cli._console import paint
from ktrio._core import printable
from ktrio._model import mask_secrets
from ktrio.models import Resource, to_dict

_ABSENT = object()
_WORD = re.compile(r"[\w-]+")
# A custom resource seldom declares its lists' keys, so they are told by their usual names.
_LIST_KEYS = ("name", "type", "uid", "mountPath", "containerPort", "port", "key", "ip")


def differences(old: Resource, new: Resource, *, show_secrets: bool = False) -> Iterator[str]:
    states = _compared(old), _compared(new)
    return _changes("", *(states if show_secrets else mask_secrets(*states)))


def _compared(obj: Resource) -> dict[str, Any]:
    data = to_dict(obj)
    for noise in ("resourceVersion", "managedFields"):
        data["metadata"].pop(noise, None)
    return data


def _changes(path: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            step = f".{key}" if _WORD.fullmatch(key) else f"[{_show(key)}]"
            yield from _changes(path + step, old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif isinstance(old, list) and isinstance(new, list):
        key = next((k for k in _LIST_KEYS if _identifies(k, old) and _identifies(k, new)), None)
        yield from _by_key(path, key, old, new) if key else _by_content(path, old, new)
    elif old != new or type(old) is not type(new):  # to Python, True == 1
        for sign, value, colour in (("-", old, "red"), ("+", new, "green")):
            if value is not _ABSENT:
                yield paint(printable(f"  {sign} {path.lstrip('.')}: {_show(value)}"), colour)


def _identifies(key: str, items: list[Any]) -> bool:
    values = [item.get(key) if isinstance(item, dict) else None for item in items]
    return all(type(value) in (str, int) for value in values) and len(set(values)) == len(values)


def _by_key(path: str, key: str, old: list[Any], new: list[Any]) -> Iterator[str]:
    before, after = ({item[key]: item for item in items} for items in (old, new))
    for value in before | after:
        shown = value if _WORD.fullmatch(str(value)) else _show(value)
        states = before.get(value, _ABSENT), after.get(value, _ABSENT)
        yield from _changes(f"{path}[{key}={shown}]", *states)
    # Order has meaning in some lists, such as init containers.
    orders = [v for v in before if v in after], [v for v in after if v in before]
    yield from _changes(f"{path} (order)", *(", ".join(map(str, order)) for order in orders))


def _by_content(path: str, old: list[Any], new: list[Any]) -> Iterator[str]:
    """Equal items are paired first, so an insertion does not seem to change all that follow."""
    matcher = SequenceMatcher(None, [*map(_show, old)], [*map(_show, new)])
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            continue
        for was, now in zip_longest(range(old_start, old_end), range(new_start, new_end)):
            states = _ABSENT if was is None else old[was], _ABSENT if now is None else new[now]
            yield from _changes(f"{path}[{was if now is None else now}]", *states)


def _show(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
