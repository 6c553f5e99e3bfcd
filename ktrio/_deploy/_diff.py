"""The fields in which two states of an object differ, as lines of text. No I/O."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

import attrs

from ktrio._core import printable

_ABSENT = object()
_WORD = re.compile(r"[\w-]+")
# A custom resource seldom declares its lists' keys, so they are told by their usual names.
_LIST_KEYS = ("name", "type", "uid", "mountPath", "containerPort", "port", "key", "ip")


def field_changes(
    old: dict[str, Any], new: dict[str, Any], *, in_detail: bool = False
) -> Iterator[str]:
    """Printable lines such as `- spec.replicas: 2` and `+ spec.replicas: 3`. Mask secrets first.

    With `in_detail`, a part that comes or goes has a line for each value in it, and a text of
    several lines has one for each that differs.
    """
    return _Differ(in_detail).changes("", old, new)


@attrs.frozen
class _Differ:
    in_detail: bool

    def changes(self, path: str, old: Any, new: Any) -> Iterator[str]:
        if self.in_detail:
            old, new = _emptied(old, new), _emptied(new, old)
        if isinstance(old, dict) and isinstance(new, dict):
            for key in old | new:
                step = f".{key}" if _WORD.fullmatch(key) else f"[{_show(key)}]"
                yield from self.changes(path + step, old.get(key, _ABSENT), new.get(key, _ABSENT))
        elif isinstance(old, list) and isinstance(new, list):
            key = next((k for k in _LIST_KEYS if _identifies(k, old) and _identifies(k, new)), None)
            yield from self._by_key(path, key, old, new) if key else self._by_value(path, old, new)
        elif self.in_detail and _is_long_text(old) and _is_long_text(new):
            for was, now, states in _unequal(old.splitlines(True), new.splitlines(True)):
                for sign, index, line in zip("-+", (was, now), states, strict=True):
                    if index is not None:
                        yield _line(sign, f"{path} (line {index + 1})", line)
        elif old != new or type(old) is not type(new):  # to Python, True == 1
            for sign, value in (("-", old), ("+", new)):
                if value is not _ABSENT:
                    yield _line(sign, path, value)

    def _by_key(self, path: str, key: str, old: list[Any], new: list[Any]) -> Iterator[str]:
        before, after = ({item[key]: item for item in items} for items in (old, new))
        for value in before | after:
            shown = value if _WORD.fullmatch(str(value)) else _show(value)
            states = before.get(value, _ABSENT), after.get(value, _ABSENT)
            yield from self.changes(f"{path}[{key}={shown}]", *states)
        # Order has meaning in some lists, such as init containers.
        orders = [v for v in before if v in after], [v for v in after if v in before]
        yield from self.changes(f"{path} (order)", *(", ".join(map(str, o)) for o in orders))

    def _by_value(self, path: str, old: list[Any], new: list[Any]) -> Iterator[str]:
        for was, now, states in _unequal(old, new):
            yield from self.changes(f"{path}[{was if now is None else now}]", *states)


def _unequal(
    old: list[Any], new: list[Any]
) -> Iterator[tuple[int | None, int | None, tuple[Any, Any]]]:
    """Equal items are paired first, so an insertion does not seem to change all that follow."""
    matcher = SequenceMatcher(None, [*map(_show, old)], [*map(_show, new)])
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            continue
        for was, now in zip_longest(range(old_start, old_end), range(new_start, new_end)):
            states = _ABSENT if was is None else old[was], _ABSENT if now is None else new[now]
            yield was, now, states


def _emptied(value: Any, other: Any) -> Any:
    """An empty part in place of an absent one, so that `other` is gone through."""
    return type(other)() if value is _ABSENT and other and isinstance(other, dict | list) else value


def _is_long_text(value: Any) -> bool:
    return isinstance(value, str) and "\n" in value


def _identifies(key: str, items: list[Any]) -> bool:
    values = [item.get(key) if isinstance(item, dict) else None for item in items]
    return all(type(value) in (str, int) for value in values) and len(set(values)) == len(values)


def _line(sign: str, path: str, value: Any) -> str:
    return printable(f"{sign} {path.lstrip('.')}: {_show(value)}")


_show = json.JSONEncoder(ensure_ascii=False).encode
