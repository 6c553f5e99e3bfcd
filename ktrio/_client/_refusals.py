"""Read why the server refused an apply. No I/O."""

import re
from collections.abc import Container
from typing import Any

from ktrio._core import ApiError, Conflict, Invalid

_QUOTED = r'"((?:\\.|[^"\\])*)"'


def is_stale(error: Exception) -> bool:
    """Whether it is about the object's version, and not about another manager's fields."""
    return isinstance(error, Conflict) and not error.causes


def conflicts_only_with(
    error: ApiError, managers: Container[str | None], or_about: Container[str] = ()
) -> bool:
    """Whether each field in conflict belongs to one of `managers`, or is among `or_about`."""

    def is_covered(cause: Any) -> bool:
        named = re.search(_QUOTED, str(cause.get("message")))
        manager = re.sub(r"\\(.)", r"\1", named[1]) if named else ""
        return manager in managers or cause.get("field") in or_about

    return isinstance(error, Conflict) and bool(error.causes) and all(map(is_covered, error.causes))


def blames_null(error: ApiError) -> bool:
    """The server turns a map or a list that an apply empties into `null`, and then refuses that."""
    pattern = r'must be of type (object|array): "null"'
    return any(re.search(pattern, str(cause.get("message"))) for cause in error.causes)


def blames_uid(error: ApiError) -> bool:
    return isinstance(error, Invalid) and any(
        c.get("field") == "metadata.uid" for c in error.causes
    )


def drop_undeclared(manifest: dict[str, Any], error: ApiError) -> list[str]:
    """Remove the fields that `error` calls unknown, and return their paths."""
    message = str(error.status.get("message"))
    paths = re.findall(r"(?m)(?:^ +|\): )(\..*): field not declared in schema$", message)
    return [path[1:] for path in paths if _remove(manifest, path)]


def _remove(value: Any, path: str) -> bool:
    if isinstance(value, dict):
        if path[1:] in value:
            del value[path[1:]]
            return True
        return any(
            _remove(item, path[len(key) + 1 :])
            for key, item in value.items()
            if path.startswith((f".{key}.", f".{key}["))
        )
    if isinstance(value, list) and (index := re.match(rf'\[(?:{_QUOTED}|[^]"])*\]', path)):
        # What one item may not have, none may.
        return sum(_remove(item, path[index.end() :]) for item in value) > 0
    return False
