"""The one place that knows which values are secret, for reprs, diffs, errors and logs."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias, get_args
from weakref import WeakSet

from ktrio._core import DecodeError
from ktrio._model._json import parse
from ktrio._model._plain_classes import is_plain_class, plain_fields
from ktrio._model._state import Stateful
from ktrio._model._types import is_subclass, is_union, unwrapped

#: The keys and indexes that lead to a value.
Path: TypeAlias = tuple[str | int, ...]

# Tools that apply a manifest keep a copy of it, a Secret's data included, in these annotations.
# They are hidden on every kind, since metadata alone does not say which kind it belongs to.
_MANIFEST_COPIES = frozenset(
    {"kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original"}
)
_SECRET_FIELDS = {
    "Secret": ("data", "stringData"),
    "TokenRequest": ("status",),
    "TokenReview": ("spec",),
}
#: The program's classes, by API group and kind. What one calls secret is so in a dict too.
_classes: defaultdict[tuple[str, str], WeakSet[type]] = defaultdict(WeakSet)


class _Hidden:
    def __repr__(self) -> str:
        return "<hidden>"


HIDDEN = _Hidden()


class SecretDict(dict[str, Any]):
    """A dict whose repr shows only its keys."""

    def __repr__(self) -> str:
        return repr(hidden(self))


def hidden(value: Any) -> Any:
    """What to show in place of a secret value."""
    return dict.fromkeys(value, HIDDEN) if isinstance(value, dict) else HIDDEN


def register_kind(group: str, kind: str, cls: type) -> None:
    _classes[group, kind].add(cls)


def _secret_classes(api_version: object, kind: object) -> list[Any]:
    known = _classes.get((str(api_version).rpartition("/")[0], str(kind)), ())
    return [cls for cls in known if _holds_secrets(cls)]


def _members(hint: Any) -> dict[str, tuple[Any, bool]]:
    """A class's fields by wire name, each with its type and whether it is secret."""
    with suppress(TypeError):  # a faulty annotation, which is for its reader to report
        if is_subclass(hint, Stateful):
            return {field.wire: (field.hint, field.secret) for field in hint._fields.values()}
        if is_plain_class(hint):
            return {field.wire: (field.hint, False) for field in plain_fields(hint)}
    return {}


def _classes_in(hint: Any) -> set[type]:
    hint = unwrapped(hint)
    if is_subclass(hint, Stateful) or is_plain_class(hint):
        return {hint}
    return {cls for arg in get_args(hint) for cls in _classes_in(arg)}


@lru_cache(maxsize=1024)
def _holds_secrets(cls: Any) -> bool:
    pending, seen = [cls], {cls}
    while pending:
        for hint, secret in _members(pending.pop()).values():
            if secret:
                return True
            pending += (new := _classes_in(hint) - seen)
            seen |= new
    return False


def _below(hints: Sequence[Any], key: str | int) -> list[Any] | None:
    """The types with secrets that the value at `key` may have, or `None` if it is itself secret."""
    found: list[Any] = []
    for outer in map(unwrapped, hints):
        for hint in map(unwrapped, get_args(outer) if is_union(outer) else [outer]):
            if members := _members(hint):
                inner, secret = members.get(str(key), (None, False))
                if secret:
                    return None
                found.append(inner)
            else:
                found += get_args(hint)  # of a list or a map
    return [hint for hint in found if any(map(_holds_secrets, _classes_in(hint)))]


def _secret_paths(value: Any, hints: Sequence[Any] = (), kind: object = None) -> Iterator[Path]:
    """Where `value` has a secret. A secret map gives each value, since its keys may be shown."""
    pending: list[tuple[Path, Any, Sequence[Any] | None, object]] = [((), value, hints, kind)]
    while pending:
        path, value, inner, kind = pending.pop()
        if inner is None or isinstance(value, SecretDict):
            yield from [(*path, key) for key in value] if isinstance(value, dict) else [path]
        elif isinstance(value, list | tuple):
            inner = _below(inner, 0)
            pending += [((*path, index), item, inner, kind) for index, item in enumerate(value)]
        elif isinstance(value, dict):
            kind = str(value.get("kind", kind))
            inner = [*inner, *_secret_classes(value.get("apiVersion"), kind)]
            for key, item in value.items():
                secret = key in _MANIFEST_COPIES or key in _SECRET_FIELDS.get(kind, ())
                # The items of a built-in list do not name their own kind.
                item_kind = kind.removesuffix("List") if key == "items" else None
                below = None if secret else _below(inner, key)
                pending.append(((*path, key), item, below, item_kind))


def value_at(value: Any, path: Sequence[str | int]) -> Any:
    for key in path:
        value = value[key]
    return value


def _replaced(value: Any, path: Path, stand_in: object) -> Any:
    """A copy, which shares whatever is not on `path`."""
    if not path:
        return stand_in
    clone: Any = dict(value) if isinstance(value, dict) else list(value)
    clone[path[0]] = _replaced(value[path[0]], path[1:], stand_in)
    return clone


def redacted(value: Any, kind: object = None) -> Any:
    """`value` to show in a repr, with whatever is secret in its lists and dicts hidden."""
    for path in list(_secret_paths(value, kind=kind)):
        value = _replaced(value, path, HIDDEN)
    return value


def mask_secrets(
    before: dict[str, Any] | None, after: dict[str, Any] | None, model: type | None = None
) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """Two versions of an object, as plain dicts, fit to be shown in a diff. Neither is changed.

    As in `kubectl diff`, a secret value becomes `***`, or `*** (before)` and `*** (after)` if it
    differs. `None` stands for no object. `model` is for dicts that do not name their kind.
    """
    hints = [model] if model else []
    old, new = ({p: value_at(obj, p) for p in _secret_paths(obj, hints)} for obj in (before, after))
    changed = {path for path in old.keys() & new.keys() if old[path] != new[path]}
    for path in old:
        before = _replaced(before, path, "*** (before)" if path in changed else "***")
    for path in new:
        after = _replaced(after, path, "*** (after)" if path in changed else "***")
    return before, after


class SentSecrets:
    """What the server must not be quoted on, when it answers a write of `body` to a kind."""

    def __init__(self, api_version: str, kind: str, body: bytes) -> None:
        self._kind = kind
        self._classes = _secret_classes(api_version, kind)
        sent = None
        with suppress(ValueError, DecodeError):  # `raw` sends any bytes
            sent = parse(body)
        if isinstance(sent, list):
            values = [op.get("value") for op in sent if self._touches_secret(op)]
        else:
            values = [value_at(sent, path) for path in _secret_paths(sent, self._classes, kind)]
        self._texts = sorted(set(_spellings(values)), key=len, reverse=True)

    def _touches_secret(self, operation: Any) -> bool:
        """For an operation of a JSON patch."""
        return isinstance(operation, dict) and self.may_be_in(str(operation.get("path")))

    def may_be_in(self, field: str) -> bool:
        """Whether the value at a path such as `spec.users[0]` may be a secret, or hold one.

        The stored object's secrets count too, and an empty path is the whole object.
        """
        if self._kind in _SECRET_FIELDS:
            return True
        hints: list[Any] | None = self._classes
        for key in re.findall(r"[^./\[\]]+", field):
            if not hints:
                break
            members = [_members(cls) for hint in hints for cls in _classes_in(hint)]
            below = _below(hints, key)
            if below == [] and not any(key in known for known in members):
                return True  # a part of a map's key, or no path at all
            hints = below
        return hints != []

    def scrub(self, text: str) -> str:
        """Hide each secret that was sent, wherever a webhook or a rule has put it in `text`."""
        for secret in self._texts:
            if secret in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", repr(HIDDEN), text)
        return text


def _spellings(values: list[Any]) -> Iterator[str]:
    while values:
        value = values.pop()
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        elif value is not None and not isinstance(value, bool):
            texts = [str(value), json.dumps(value, ensure_ascii=False).strip('"')]
            with suppress(ValueError):
                texts.append(base64.b64decode(texts[0], validate=True).decode())
            with suppress(ValueError):
                texts.append(base64.b64encode(texts[0].encode()).decode())
            # Hiding every "1" and "on" would garble the message, and so give the value away.
            yield from (text for text in texts if len(text) >= 4)
