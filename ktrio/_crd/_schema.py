"""Make the OpenAPI schema of a class."""

import inspect
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar, get_args

from attrs import NOTHING, Factory

from ktrio._crd._builtin_schemas import is_condition, with_builtin_facts
from ktrio._crd._descriptions import class_description, field_descriptions
from ktrio._model import (
    ANY_OBJECT,
    ANYTHING,
    LEAVES,
    STRUCTURE,
    Field,
    JsonSchema,
    Model,
    Object,
    PlainStructureHook,
    Resource,
    bare,
    constrained,
    container,
    convert,
    get_converter,
    holds_none,
    is_array,
    is_converted,
    is_mapping,
    is_subclass,
    item_type,
    keyed,
    leaf_schema,
    non_null,
    or_null,
    plain_fields,
    structure_hook,
)


class Placed(NamedTuple):
    """A field with constraints, at one place in a schema."""

    field: Field
    #: Such as `.spec.size`. None within a list or a map.
    path: str | None
    schema: JsonSchema


class _Place(NamedTuple):
    path: str | None
    #: The classes that are being described, from the top down.
    outer: tuple[Any, ...]
    found: list[Placed]

    def child(self, cls: Any, wire: str) -> "_Place":
        path = None if self.path is None else self.path + "." + wire.replace(".", r"\.")
        return _Place(path, (*self.outer, cls), self.found)


def class_schema(cls: type[Model]) -> tuple[JsonSchema, list[Placed]]:
    """The schema, and its constrained fields in the order of their declaration."""
    top = _Place("", (), [])
    return _object(cls, top), top.found


def _object(cls: type[Model], place: _Place) -> JsonSchema:
    # A structural schema cannot refer to itself.
    if cls in place.outer:
        return ANY_OBJECT
    # One with no properties would prune everything.
    is_open = not cls._fields or is_subclass(cls, Object)
    schema = ANY_OBJECT if is_open else with_builtin_facts(cls, _fields(cls, place))
    if cls._preserves_unknown:
        schema = schema | ANYTHING
    rules = [rule for base in reversed(cls.__mro__) for rule in vars(base).get("_rules", ())]
    return constrained(_described(schema, class_description(cls)), {"rules": rules})


def _fields(cls: type[Model], place: _Place) -> JsonSchema:
    properties, required = {}, []
    descriptions = field_descriptions(cls)
    demanded = {name for base in cls.__mro__ for name in vars(base).get("_required", ())}
    for field in cls._fields.values():
        child = place.child(cls, field.wire)
        schema = _described(_schema(field.hint, child), descriptions.get(field.name))
        try:
            properties[field.wire] = schema = constrained(schema, field.constraints)
        except TypeError as error:
            raise TypeError(f"{field.owner.__name__}.{field.name}: {error}") from None
        if field.constraints:
            place.found.append(Placed(field, child.path, schema))
        if issubclass(cls, Resource) and field.name in Resource._fields:
            continue
        if field.default is not None and field.default is not NOTHING:
            schema["default"] = field.write(field.default)
        # An object is created without its status, so that cannot be demanded.
        if not place.outer and field.wire == "status":
            continue
        if field.name in demanded or (field.required and not _may_be_absent(field.hint)):
            required.append(field.wire)
    return _with_properties(properties, required)


def _plain_object(cls: Any, place: _Place) -> JsonSchema:
    fields = plain_fields(cls)
    if cls in place.outer or not fields:
        return ANY_OBJECT
    properties, required = {}, []
    descriptions = field_descriptions(container(cls))
    for field in fields:
        schema = _schema(field.hint, place.child(cls, field.wire))
        if field.default is NOTHING:
            if not _may_be_absent(field.hint):
                required.append(field.wire)
        elif field.default is not None:
            if not isinstance(field.default, Factory):  # type: ignore[arg-type]
                schema = schema | {"default": convert(field.default, field.hint)}
            if _may_be_absent(field.hint):
                schema = or_null(schema)  # or else None would turn into the default
        properties[field.wire] = _described(schema, descriptions.get(field.name))
    return _described(_with_properties(properties, required), class_description(container(cls)))


def _may_be_absent(hint: Any) -> bool:
    """A field that is None is left out."""
    return hint is Any or holds_none(hint)


def _described(schema: JsonSchema, description: str | None) -> JsonSchema:
    return schema | {"description": description} if description else schema


def _with_properties(properties: JsonSchema, required: list[str]) -> JsonSchema:
    return {"type": "object", "properties": properties} | (
        {"required": required} if required else {}
    )


def _schema(hint: Any, place: _Place) -> JsonSchema:
    if isinstance(hint, TypeVar):
        return ANYTHING
    if any(isinstance(note, Field) for part in (hint, *get_args(hint)) for note in get_args(part)):
        raise TypeError(
            f"{place.outer[-1].__name__} has a field() within Annotated, where it does nothing: "
            "write `name: int = field(...)`, with items=field(...) for a list's items"
        )
    if is_converted(hint):
        return _converted(non_null(hint), place)
    hint = bare(hint)
    if is_subclass(hint, Model):
        return _object(hint, place)
    if container(hint) is list:
        schema: JsonSchema = {"type": "array", "items": _item(hint, place)}
        item = item_type(hint)
        return (
            keyed(schema, ("type",)) if is_condition(item) and item not in place.outer else schema
        )
    if container(hint) is dict:
        if item_type(hint) is Any:
            return ANY_OBJECT
        return {"type": "object", "additionalProperties": _item(hint, place)}
    return leaf_schema(hint) or ANYTHING


def _converted(hint: Any, place: _Place) -> JsonSchema:
    try:
        hook = structure_hook(hint)
    except TypeError as error:
        raise TypeError(
            f"{place.outer[-1].__name__} has a field of type {hint!r}, which has no schema: {error}"
        ) from None
    if isinstance(hook, PlainStructureHook):
        return _plain_object(hint, place)
    if hook is STRUCTURE[timedelta]:
        return LEAVES[timedelta]
    if is_array(hint):
        return _schema(list.__class_getitem__(next(iter(get_args(hint)), Any)), place)
    if is_mapping(hint):
        return _schema(dict.__class_getitem__((str, item_type(hint))), place)
    # Only the hook that writes a user's type can say what its JSON is.
    write = get_converter().get_unstructure_hook(hint)
    written = write if isinstance(write, type) else _return_type(write)
    return ANYTHING if is_converted(written) else _schema(written, place)


def _return_type(function: Any) -> Any:
    try:
        return inspect.get_annotations(function, eval_str=True).get("return", Any)
    except NameError:
        return Any


def _item(hint: Any, place: _Place) -> JsonSchema:
    item = item_type(hint)
    schema = _schema(item, place._replace(path=None))
    return or_null(schema) if holds_none(item) else schema
