"""What an apply makes of an object, for when the server cannot be asked. No I/O.

`managedFields` stands in for the schema: it shows which maps and lists merge, and by which keys.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from ktrio._client._managed_fields import FieldSet, is_same_item, keys_of, locate

Path = tuple[str | int, ...]


class Merge:
    """`manifest` applied to `stored` by the owner of the set `ours`, beside those of `others`."""

    def __init__(
        self,
        stored: dict[str, Any],
        manifest: dict[str, Any],
        ours: FieldSet,
        others: list[FieldSet],
    ) -> None:
        #: The maps and lists of `stored` that stay, but lose all their content.
        self.emptied: list[Path] = []
        self.result: dict[str, Any] = self._merge(stored, manifest, ours, others, ())

    def _merge(
        self, stored: Any, given: Any, ours: FieldSet | None, others: list[FieldSet], path: Path
    ) -> Any:
        sets = others if ours is None else [ours, *others]
        steps = {step for fields in sets for step in fields} - {"."}
        merged: Any
        if given is not None and type(given) is not type(stored):
            return given
        if isinstance(stored, dict) and (steps or not sets or not path):
            merged = self._merge_map(stored, given or {}, ours or {}, others, path)
        elif isinstance(stored, list) and steps:
            merged = self._merge_list(stored, given or [], ours or {}, others, path, steps)
        else:
            return stored if given is None else given
        if stored and not merged:
            self.emptied.append(path)
        return merged

    def _merge_map(
        self,
        stored: dict[str, Any],
        given: dict[str, Any],
        ours: FieldSet,
        others: list[FieldSet],
        path: Path,
    ) -> dict[str, Any]:
        merged = {key: value for key, value in given.items() if value is not None}
        for key, value in stored.items():
            step = f"f:{key}"
            theirs = [fields[step] for fields in others if step in fields]
            if key in merged or theirs or step not in ours:
                merged[key] = self._merge(
                    value, merged.get(key), ours.get(step), theirs, (*path, key)
                )
        return merged

    def _merge_list(
        self,
        stored: list[Any],
        given: list[Any],
        ours: FieldSet,
        others: list[FieldSet],
        path: Path,
        steps: set[str],
    ) -> list[Any]:
        """Our items come in our order, and each of the others after the one that it followed."""
        keys, step_at = keys_of(min(steps)), {locate(stored, step): step for step in steps}
        merged, unmatched, place = list(given), list(given), 0
        for index, item in enumerate(stored):
            step = step_at.get(index, "")
            theirs = [fields[step] for fields in others if step in fields]
            same = next((new for new in unmatched if is_same_item(item, new, keys)), None)
            if same is not None:
                unmatched.remove(same)
                place = merged.index(same)
                del merged[place]
            elif step in ours and not any(not fields or "." in fields for fields in theirs):
                continue
            merged.insert(place, self._merge(item, same, ours.get(step), theirs, (*path, index)))
            place += 1
        return merged


def pointer(path: Iterable[str | int]) -> str:
    """For a JSON patch."""
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in path)


def has_null_for_empty(stored: Any, given: Any) -> bool:
    """Whether a map or a list that was given as empty is stored as `null`."""
    return not set(_places(given, ({}, []))).isdisjoint(_places(stored, (None,)))


def _places(value: Any, wanted: tuple[Any, ...], path: Path = ()) -> Iterator[Path]:
    """Without indexes, since other managers' items shift them."""
    if value in wanted:
        yield path
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _places(item, wanted, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from _places(item, wanted, path)
