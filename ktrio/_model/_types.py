"""Read the names and annotations that a model's fields may have."""

from datetime import datetime
from functools import reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NewType, TypeAlias, Union, get_args, get_origin

MicroTime: TypeAlias = Annotated[datetime, "microseconds"]
"""A time that is written with microseconds. A plain `datetime` is written in whole seconds."""

#: JSON's scalar types, as an error names them.
SCALARS = {str: "a string", int: "an integer", bool: "a boolean", float: "a number"}


def camel_case(name: str) -> str:
    """The wire name of a field that states none. `from_` gives `from`."""
    if "_" not in name:
        return name
    first, *rest = name.split("_")
    return first + "".join([word[:1].upper() + word[1:] for word in rest])


def is_union(hint: Any) -> bool:
    return get_origin(hint) in (Union, UnionType)


def unwrapped(hint: Any) -> Any:
    """`hint` without `Annotated` or `NewType` around it."""
    if get_origin(hint) is Annotated:
        return unwrapped(get_args(hint)[0])
    return unwrapped(hint.__supertype__) if isinstance(hint, NewType) else hint


def is_optional(hint: Any) -> bool:
    hint = unwrapped(hint)
    return is_union(hint) and any(arg is NoneType or is_optional(arg) for arg in get_args(hint))


def bare(hint: Any) -> Any:
    """The type of a value that is present and not null."""
    hint = unwrapped(hint)
    if is_union(hint):
        return reduce(or_, (bare(arg) for arg in get_args(hint) if arg is not NoneType))
    return hint


def non_null(hint: Any) -> Any:
    """Like `bare`, but it keeps a `NewType`, which may have hooks of its own."""
    if get_origin(hint) is Annotated:
        return non_null(get_args(hint)[0])
    if is_union(hint):
        return reduce(or_, (non_null(arg) for arg in get_args(hint) if arg is not NoneType))
    return hint


def scalar_types(hint: Any) -> list[type]:
    """The JSON scalar types that `hint` allows, or none if it allows anything else."""
    hint = bare(hint)
    if get_origin(hint) is Literal:  # the set stays open: a newer server may know more values
        types = [type(value) for value in get_args(hint) if value is not None]
    elif is_union(hint):
        types = [type for arg in get_args(hint) for type in scalar_types(arg) or [object]]
    else:
        types = [hint]
    return list(dict.fromkeys(types)) if all(type in SCALARS for type in types) else []


def container(hint: Any) -> Any:
    """`list` for `list[str]` and for `list` itself, and likewise for any other type."""
    return get_origin(hint) or hint


def item_type(hint: Any) -> Any:
    """The type of a list's items or of a map's values."""
    args = get_args(hint)
    return args[-1] if args else Any


def mentions(hint: Any, wanted: Any) -> bool:
    return hint == wanted or any(mentions(arg, wanted) for arg in get_args(hint))


def is_subclass(hint: Any, base: type) -> bool:
    return get_origin(hint) is None and isinstance(hint, type) and issubclass(hint, base)
