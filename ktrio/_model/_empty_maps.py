"""Find the maps of a built-in kind that the server would not store."""

from typing import Any

from ktrio._model._state import Stateful
from ktrio._model._types import bare, container, is_subclass, item_type

# One manager owns all of such a map, so applying it empty says that it is to be empty.
_ATOMIC = ("nodeSelector", "selector")


def drop_empty_maps(cls: type[Stateful], data: object) -> None:
    """Change `data` in place. An empty object stays: `emptyDir: {}` means something."""
    if not isinstance(data, dict):
        return
    for field in cls._fields.values():
        if not isinstance(value := data.get(field.wire), dict | list):
            continue
        hint = bare(field.hint)
        if container(hint) is dict:
            if value == {} and item_type(hint) is not Any and field.wire not in _ATOMIC:
                del data[field.wire]
        elif is_subclass(hint, Stateful):
            drop_empty_maps(hint, value)
        elif container(hint) is list and is_subclass(item_type(hint), Stateful):
            for item in value:
                drop_empty_maps(item_type(hint), item)
