"""The defaults of models' classes that nobody has set, which an apply leaves out."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from ktrio._model._encode import omitted_defaults, to_json
from ktrio._model._json import parse

Path: TypeAlias = tuple[str | int, ...]
#: Plain values, by their place in the object.
Unset: TypeAlias = dict[Path, Any]


class WithUnset(dict[str, Any]):
    """A model as plain values, which still knows the defaults that are left out of them."""

    def __init__(self, values: Mapping[str, Any], unset: Unset) -> None:
        super().__init__(values)
        self.unset = unset


def to_json_without_defaults(obj: object) -> tuple[bytes, Unset]:
    """Like `to_json`, with the defaults that nobody has set taken out and given apart."""
    omitted: list[str] = []
    token = omitted_defaults.set(omitted)
    try:
        json = to_json(obj)
    finally:
        omitted_defaults.reset(token)
    if isinstance(obj, WithUnset):
        return json, obj.unset
    return json, dict(added_fields(parse(json), parse(to_json(obj)))) if omitted else {}


def added_fields(part: Any, whole: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The fields of `whole` that `part` lacks. Their lists must be equally long."""
    if isinstance(whole, dict):
        for key, value in whole.items():
            if key in part:
                yield from added_fields(part[key], value, (*path, key))
            else:
                yield (*path, key), value
    elif isinstance(whole, list):
        for index, value in enumerate(whole):
            yield from added_fields(part[index], value, (*path, index))
