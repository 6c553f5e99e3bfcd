"""`field`, and the checks of its options that need no type."""

import math
import operator
from collections.abc import Iterable
from typing import Any, Literal

from attrs import NOTHING

from ktrio._core import check_count, check_type
from ktrio._model._constraints import FORMATS
from ktrio._model._field import Field
from ktrio._model._markers import Column, Rule, as_rules, as_tuple, check_choice

_BOUNDS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusive_minimum": operator.gt,
    "exclusive_maximum": operator.lt,
}
_SIZES = {"length": str, "items": list | tuple, "properties": dict}
_CHOICES = {
    "format": tuple(FORMATS),
    "list_type": ("atomic", "set"),
    "map_type": ("atomic", "granular"),
    "scale": ("replicas", "selector"),
}
_TYPES = {
    "description": str,
    "pattern": str,
    "nullable": bool,
    "embedded_resource": bool,
    "selectable": bool,
}
_RIVALS = [
    ("minimum", "exclusive_minimum"),
    ("maximum", "exclusive_maximum"),
    ("list_keys", "list_type"),
]
_NOT_FOR_ITEMS = ("server_default", "nullable", "column", "selectable", "scale")


def field(
    wire_name: str | None = None,
    *,
    default: Any = NOTHING,
    required: bool = False,
    secret: bool = False,
    server_default: Any = None,
    description: str | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    exclusive_minimum: float | None = None,
    exclusive_maximum: float | None = None,
    multiple_of: float | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    pattern: str | None = None,
    format: str | None = None,
    min_items: int | None = None,
    max_items: int | None = None,
    list_keys: Iterable[str] | None = None,
    list_type: Literal["atomic", "set"] | None = None,
    min_properties: int | None = None,
    max_properties: int | None = None,
    map_type: Literal["atomic", "granular"] | None = None,
    items: Any = None,
    rules: Iterable[str | Rule] | None = None,
    nullable: bool = False,
    embedded_resource: bool = False,
    column: str | Column | None = None,
    selectable: bool = False,
    scale: Literal["replicas", "selector"] | None = None,
) -> Any:
    """Declare a field that may be left out, and then reads as the empty value of its type.

    `wire_name` is its name in JSON, where that is not the camelCase of its Python name.
    `default` is what it reads as when absent, in place of that empty value. Each object gets a
    copy, which `apply` leaves out. With `required`, the constructor demands the field and so does
    the CRD. A `secret` field's value never shows in a repr, an error or a diff.

    The other options go into the CRD, so it is the server that enforces them. One that cannot
    apply to the field's type is a `TypeError` when the class is declared.

    - `server_default` is a default that only the server fills in. `description` takes the place of
      the field's docstring. `rules` are CEL expressions, or `Rule`s that add a message.
      `nullable` lets the server keep a `null`, which it otherwise drops.
    - For a number: `minimum`, `maximum`, `exclusive_minimum`, `exclusive_maximum`, `multiple_of`.
    - For a string: `min_length`, `max_length`, a `pattern` in Go's syntax, which matches anywhere
      unless it is anchored, and a `format` such as `"email"`, `"uri"` or `"cidr"`.
    - For a list: `min_items` and `max_items`. `list_keys` names the fields that identify an item,
      so that each manager can apply its own items. `list_type="set"` does that for scalars, and
      `"atomic"` lets one manager own the whole list.
    - For a map or a model: `min_properties` and `max_properties`. `map_type="atomic"` lets one
      manager own all of it. `embedded_resource` makes the server demand a kind and valid metadata.
    - `items=field(...)` constrains each item of a list, or each value of a map.
    - `column` is a heading, or a `Column`, for `kubectl get`. Field selectors can name a
      `selectable` field. `scale="replicas"`, on one field of the spec and one of the status, gives
      the scale subresource, and `scale="selector"` marks its pods' label selector, as a string.
    """
    options = locals().copy()
    if required and default is not NOTHING:
        raise ValueError("a required field cannot have a default")
    check_type("wire_name", wire_name, str, optional=True)
    constraints = _checked({k: v for k, v in options.items() if v is not _UNSET.get(k, v)})
    if server_default is not None and not (default is NOTHING or default is None):
        raise ValueError("give default or server_default, not both: the CRD has either one")
    if secret and (column or selectable):
        raise ValueError("a secret field cannot be a column or selectable, which would show it")
    for value in (default, server_default):
        _check_default(value, constraints)
    return Field(wire_name, default, required, secret, constraints)


#: The value of each constraint that is not stated.
_UNSET = {
    option: value
    for option, value in (field.__kwdefaults__ or {}).items()
    if option not in ("default", "required", "secret")
}


def _checked(stated: dict[str, Any]) -> dict[str, Any]:
    for option, value in stated.items():
        if option in _CHOICES:
            check_choice(option, value, _CHOICES[option])
        elif option in _TYPES:
            check_type(option, value, _TYPES[option])
        elif option in _BOUNDS or option == "multiple_of":
            if type(value) not in (int, float) or not -math.inf < value < math.inf:
                raise ValueError(f"{option} must be a finite number, not {value!r}")
        elif option.startswith(("min_", "max_")):
            if isinstance(value, bool):
                raise ValueError(f"{option} must be a whole number, not {value!r}")
            check_count(option, value, zero=True)
    if stated.get("multiple_of", 1) <= 0:
        raise ValueError("multiple_of must be above 0")
    for one, other in _RIVALS:
        if one in stated and other in stated:
            raise ValueError(f"give {one} or {other}, not both")
    _check_ranges(stated)
    readers = {"rules": as_rules, "list_keys": _keys, "column": _column, "items": _items}
    return stated | {name: read(stated[name]) for name, read in readers.items() if name in stated}


def _check_ranges(stated: dict[str, Any]) -> None:
    pairs = [(f"min_{size}", f"max_{size}") for size in _SIZES]
    pairs += [(low, high) for low in _BOUNDS if "min" in low for high in _BOUNDS if "max" in high]
    for low, high in pairs:
        if low in stated and high in stated:
            is_open = "exclusive" in low + high
            if stated[low] > stated[high] or (is_open and stated[low] == stated[high]):
                raise ValueError(f"no value can meet {low}={stated[low]} and {high}={stated[high]}")


def _keys(keys: Iterable[str]) -> tuple[str, ...]:
    keys = as_tuple("list_keys", keys, str, "fields' names")
    if not keys or len(set(keys)) < len(keys):
        raise ValueError("list_keys needs at least one name, and each only once")
    return keys


def _column(column: str | Column) -> Column:
    column = column if isinstance(column, Column) else Column(column)
    if column.path is not None:
        raise ValueError("a field's column has the field's path: give this one to the kind")
    return column


def _items(items: object) -> dict[str, Any]:
    if not isinstance(items, Field):
        raise ValueError("items takes a field(), such as items=field(max_length=63)")
    stated = items.stated_wire, items.default is not NOTHING, items.required, items.secret
    if any(stated) or items.constraints.keys() & _NOT_FOR_ITEMS:
        raise ValueError("items=field(...) takes only constraints on a value, and a description")
    return dict(items.constraints)


def _check_default(value: Any, constraints: dict[str, Any]) -> None:
    """The server would refuse the whole CRD."""
    tests = []
    if type(value) in (int, float):
        tests = [(option, value, holds) for option, holds in _BOUNDS.items()]
    for size, kind in _SIZES.items():
        if isinstance(value, kind):
            length = len(value)
            tests = [(f"min_{size}", length, operator.ge), (f"max_{size}", length, operator.le)]
    for option, measure, holds in tests:
        if option in constraints and not holds(measure, constraints[option]):
            raise ValueError(f"the default does not meet {option}={constraints[option]}")
