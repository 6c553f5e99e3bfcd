"""The defaults of models' classes that nobody has set, which an apply leaves out."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from ktrio._model._encode import to_json
from ktrio._model._json import parse

Path: TypeAlias = tuple[str | int, ...]
#: Plain values, by their place in the object.
Unset: TypeAlias = dict[Path, Any]


class WithUnset(dict[str, Any]):
    """A model as plain values, which still knows the defaults that are left out of them."""

    def __init__(self, values: Mapping[str, Any], unset: Unset) -> None:
        super().__init__(values)
        self.unset = unset


def unset_defaults(obj: object, without: bytes) -> Unset:
    """`without` is what `to_json_without_defaults` gives for `obj`."""
    if isinstance(obj, WithUnset):
        return obj.unset
    whole = to_json(obj)
    return {} if whole == without else dict(added_fields(parse(without), parse(whole)))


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
