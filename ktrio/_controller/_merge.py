"""Carry one writer's changes to a status over to a newer one. Plain values, and no I/O."""

from typing import Any

_LIST_KEYS = ("type", "name")
#: Stands for the value at a path of a JSON patch.
ANYTHING = object()


def same(one: Any, other: Any) -> bool:
    """Whether they are equal, if a part that is empty counts as absent."""
    if isinstance(one, dict) or isinstance(other, dict):
        one, other = one or {}, other or {}
        both = isinstance(one, dict) and isinstance(other, dict)
        return both and all(same(one.get(key), other.get(key)) for key in one | other)
    return bool((None if one == [] else one) == (None if other == [] else other))


def carry_over(before: Any, after: Any, onto: Any, seen: Any) -> tuple[Any, list[str]]:
    """`onto` with the changes from `before` to `after`, and the paths of those left out.

    One is left out where `onto` differs from `seen`, since another writer has been there.
    """
    clashes: list[str] = []

    def merge(path: str, *values: Any, whole: bool = False) -> Any:
        before, after, onto, seen = values
        if same(before, after) or same(onto, after):
            return onto
        if not whole and all(isinstance(value, dict | None) for value in values):
            return parts(path, [value or {} for value in values], whole=False) or None
        if not whole and (keyed := _by_key(values)):
            # An item is one value, so that a condition's status never gets another's reason.
            return list(parts(path, keyed, whole=True).values())
        if same(onto, seen):
            return after
        clashes.append(path)
        return onto

    def parts(path: str, maps: list[dict[str, Any]], *, whole: bool) -> dict[str, Any]:
        merged = {
            key: merge(f"{path}.{key}", *(part.get(key) for part in maps), whole=whole)
            for key in maps[2] | maps[1]
        }
        return {key: value for key, value in merged.items() if value is not None}

    return merge("status", before, after, onto, seen), clashes


def _by_key(lists: tuple[Any, ...]) -> list[dict[str, Any]] | None:
    """Lists such as conditions, as maps by the field that tells their items apart."""
    if not all(isinstance(items, list | None) for items in lists):
        return None
    for key in _LIST_KEYS:
        maps = [{item[key]: item for item in items or () if _has(item, key)} for items in lists]
        if all(len(keyed) == len(items or ()) for keyed, items in zip(maps, lists, strict=True)):
            return maps
    return None


def _has(item: Any, key: str) -> bool:
    return isinstance(item, dict) and isinstance(item.get(key), str)


def merge_patch(old: Any, new: Any) -> Any:
    """The JSON merge patch that makes `new` of `old`."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    changed = (key for key in old | new if old.get(key) != new.get(key))
    return {key: merge_patch(old.get(key), new.get(key)) for key in changed}


def merge_patched(old: Any, patch: Any) -> Any:
    """What a JSON merge patch makes of `old`."""
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    merged = old | {key: merge_patched(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


def paths_in(value: Any, path: str = "") -> set[str]:
    """The fields that `value` sets."""
    if isinstance(value, list) and (keyed := _by_key((value,))):
        return {f"{path}[{key}]" for key in keyed[0]}
    if isinstance(value, dict):
        return {leaf for key, part in value.items() for leaf in paths_in(part, f"{path}.{key}")}
    return set() if value is None else {path}


def touched_by(operations: list[dict[str, Any]]) -> dict[str, Any]:
    """A JSON patch in the shape of a merge patch."""
    tree: dict[str, Any] = {}
    for operation in operations:
        path = str(operation.get("path"))
        *parents, last = (s.replace("~1", "/").replace("~0", "~") for s in path.split("/"))
        node: Any = tree
        for step in parents[1:]:
            node = node.setdefault(step, {}) if isinstance(node, dict) else None
        if isinstance(node, dict) and operation.get("op") != "test":
            node[last] = operation.get("value") if last == "resourceVersion" else ANYTHING
    return tree


def restored(merged: Any, theirs: Any, fields: Any) -> Any:
    """`merged`, but as in `theirs` wherever `fields` has something."""
    maps = [merged, theirs, fields]
    keyed = _by_key(tuple(maps)) if isinstance(fields, list) and fields else None
    if not (keyed or (isinstance(fields, dict) and all(isinstance(m, dict | None) for m in maps))):
        return theirs
    merged, theirs, fields = keyed or (part or {} for part in maps)
    for key in fields:
        inner = ANYTHING if keyed else fields[key]
        merged = merged | {key: restored(merged.get(key), theirs.get(key), inner)}
    kept = {key: value for key, value in merged.items() if value is not None}
    return list(kept.values()) if keyed else kept
