"""What attrs and cattrs see of a model's class.

All their functions ask for one tuple of fields, but need different answers:

- `attrs.evolve` reads each field and passes it to the constructor, which would lose unknown
  fields and fail on unreadable ones. It gets one private field that carries the whole model.
- A cattrs converter without ktrio's hooks would look for snake_case keys, and silently drop
  nearly everything. It gets an error.
- Everything else, such as `attrs.asdict`, gets the declared fields.

attrs has no hook that tells them apart, and `evolve` does not call `__replace__`. So this looks at
who is calling, by no more than the public function `attrs.evolve` and the name of cattrs' package.
"""

import inspect
from functools import cache
from typing import Any, NoReturn

import attrs

# Hooks of a generated `__init__`. A model from the server is never constructed, so they would
# skip just the objects that most need checking.
_INIT_HOOKS = ("__attrs_pre_init__", "__attrs_post_init__", "__post_init__")


class AttrsFields:
    """Stands in for `__attrs_attrs__`.

    It makes the fields on demand: attrs takes about a millisecond to set up a class, and `core_v1`
    alone has over 200.
    """

    def __get__(self, instance: object, cls: Any) -> Any:
        frame, package = inspect.currentframe(), "attr"
        while package == "attr" and frame and (frame := frame.f_back):
            if frame.f_code is attrs.evolve.__code__:
                return _fields_for_evolve()
            package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package == "cattrs":
            return _UnusableFields(cls)
        if "_attrs_fields" not in vars(cls):
            declared = {
                name: attrs.field(type=f.annotation, default=f.default, repr=not f.secret)
                for name, f in cls._fields.items()
            }
            cls._attrs_fields = _make(declared)
        return cls._attrs_fields


class _UnusableFields:
    """They raise only when used, since cattrs also asks whether a class has any."""

    def __init__(self, cls: type) -> None:
        self._name = cls.__name__

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            f"this cattrs converter does not know {self._name}: use ktrio.converter, or "
            "first call ktrio.models.configure_converter(converter). A union of models "
            "also needs a hook of its own, which chooses among them"
        )

    __iter__ = __getitem__ = __getattr__ = _refuse


@cache
def _fields_for_evolve() -> Any:
    return _make({"_origin": attrs.field(alias="_origin")})


def _make(fields: dict[str, Any]) -> Any:
    return attrs.fields(attrs.make_class("Model", fields, kw_only=True, repr=False, eq=False))


def check_class(cls: type) -> None:
    """Refuse the parts of attrs that a model would otherwise ignore in silence."""
    if "__attrs_attrs__" in vars(cls):
        raise TypeError(
            f"a Model is an attrs class already: remove the decorator from {cls.__name__}"
        )
    if cls.__init__.__module__.partition(".")[0] != "ktrio":  # type: ignore[misc]
        return  # a constructor of the user's own may call the hooks itself
    for hook in _INIT_HOOKS:
        if hasattr(cls, hook):
            raise TypeError(
                f"{cls.__name__}.{hook} would never run, since a model's fields are read lazily: "
                "use a property, or make this part a plain attrs class"
            )
