"""Find the maps of a built-in kind that the server would not store."""

from functools import cache
from typing import Any

from ktrio._model._state import Stateful
from ktrio._model._types import bare, container, is_subclass, item_type

# One manager owns all of such a map, so applying it empty says that it is to be empty.
_ATOMIC = ("nodeSelector", "selector")


def drop_empty_maps(cls: Any, data: object) -> None:
    """Change `data` in place. An empty object stays: `emptyDir: {}` means something."""
    if not isinstance(data, dict):
        return
    maps, models = _plan(cls)
    for wire in maps:
        if data.get(wire) == {}:
            del data[wire]
    for wire in data.keys() & models.keys():
        value = data[wire]
        for item in value if isinstance(value, list) else [value]:
            drop_empty_maps(models[wire], item)


@cache
def _plan(cls: Any) -> tuple[list[str], dict[str, type[Stateful]]]:
    """By wire name, its maps, and the class of each field that holds one model or a list."""
    maps, models = [], {}
    for field in cls._fields.values():
        hint = bare(field.hint)
        if container(hint) is dict:
            if item_type(hint) is not Any and field.wire not in _ATOMIC:
                maps.append(field.wire)
        elif is_subclass(model := item_type(hint) if container(hint) is list else hint, Stateful):
            models[field.wire] = model
    return maps, models
