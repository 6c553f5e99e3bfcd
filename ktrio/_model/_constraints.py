"""Which of `field`'s constraints apply to which schemas, and what they add to one."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from ktrio._model._encode import to_json
from ktrio._model._enforceable import enforceable
from ktrio._model._json import parse
from ktrio._model._leaves import QUANTITY, JsonSchema, format_of, or_null
from ktrio._model._markers import rules_json

#: The options of `field` that go into a CRD, by name. Only those that were stated are there.
Constraints: TypeAlias = Mapping[str, Any]

LIST_TYPE = "x-kubernetes-list-type"
LIST_KEYS = "x-kubernetes-list-map-keys"
MAP_TYPE = "x-kubernetes-map-type"
RULES = "x-kubernetes-validations"

#: The type that each format is for. A server enforces no format that it does not know.
FORMATS = {
    **dict.fromkeys(["bsonobjectid", "byte", "cidr", "creditcard", "date", "date-time"], "string"),
    **dict.fromkeys(["datetime", "duration", "email", "hexcolor", "hostname", "ipv4"], "string"),
    **dict.fromkeys(["ipv6", "isbn", "isbn10", "isbn13", "k8s-long-name"], "string"),
    **dict.fromkeys(["k8s-short-name", "mac", "password", "rgbcolor", "ssn", "uri"], "string"),
    **dict.fromkeys(["uuid", "uuid3", "uuid4", "uuid5"], "string"),
    **dict.fromkeys(["int32", "int64"], "integer"),
    **dict.fromkeys(["float", "double"], "number"),
}
#: The options that are a schema's keyword under another name.
KEYWORDS = {
    "minimum": "minimum",
    "maximum": "maximum",
    "multiple_of": "multipleOf",
    "min_length": "minLength",
    "max_length": "maxLength",
    "pattern": "pattern",
    "format": "format",
    "min_items": "minItems",
    "max_items": "maxItems",
    "list_type": LIST_TYPE,
    "min_properties": "minProperties",
    "max_properties": "maxProperties",
    "map_type": MAP_TYPE,
    "embedded_resource": "x-kubernetes-embedded-resource",
}

_BOUNDS = ("minimum", "maximum", "exclusive_minimum", "exclusive_maximum", "multiple_of")
_SCALARS = {"string", "integer", "number", "boolean", "quantity"}
# "any" is a schema with no type. A quantity is usually a string, which a bound would not check.
_APPLIES_TO = {
    **dict.fromkeys(_BOUNDS, ("integer", "number", "any")),
    **dict.fromkeys(["min_length", "max_length"], ("string", "quantity", "any")),
    "pattern": ("string", "any"),
    **dict.fromkeys(["min_items", "max_items", "list_keys", "list_type"], ("array",)),
    **dict.fromkeys(["min_properties", "max_properties", "map_type"], ("object",)),
    "embedded_resource": ("object",),
    "items": ("array", "object"),
    "rules": (*_SCALARS, "array", "object"),
    "selectable": ("string", "integer", "boolean"),
}
_NOUNS = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "a boolean",
    "quantity": "a quantity",
    "array": "a list",
    "object": "an object",
    "any": "a value of no one type",
}


def _types(schema: JsonSchema) -> list[str]:
    if schema.get("x-kubernetes-int-or-string"):
        is_quantity = schema.get("pattern") == QUANTITY["pattern"]
        return ["quantity"] if is_quantity else ["integer", "string"]
    return [schema.get("type", "any")]


def _item_key(schema: JsonSchema) -> str:
    return "items" if schema.get("type") == "array" else "additionalProperties"


def check_constraints(constraints: Constraints, schema: JsonSchema) -> None:
    """Raise `TypeError` if one cannot apply. An empty schema, at any depth, is not known yet."""
    if not schema:
        return
    for option, value in constraints.items():
        if problem := _problem(option, value, schema):
            raise TypeError(problem)
    if "items" in constraints:
        try:
            check_constraints(constraints["items"], schema[_item_key(schema)])
        except TypeError as error:
            raise TypeError(f"in items, {error}") from None


def _problem(option: str, value: Any, schema: JsonSchema) -> str | None:
    types = _types(schema)
    allowed = _APPLIES_TO.get(option, types)
    if option == "format":
        if own := format_of(schema):
            return f"format cannot apply, as the type has the format {own!r}"
        option, allowed = f"format={value!r}", [FORMATS[value]]
    elif option == "scale":
        option, allowed = f"scale={value!r}", ["integer" if value == "replicas" else "string"]
    is_enough = all if option.startswith(("selectable", "scale", "format")) else any
    if not is_enough(type in allowed for type in types):
        return f"{option} cannot apply to {' or '.join(_NOUNS[type] for type in types)}"
    if option in _BOUNDS and "integer" in types and value % 1:
        return f"{option} of an integer must be a whole number"
    if option == "items" and _item_key(schema) not in schema:
        return "items applies to a list, or to a map whose values have a type"
    if option == "embedded_resource" and "additionalProperties" in schema:
        return "embedded_resource cannot apply to a map whose values have a type"
    is_set = (option, value) == ("list_type", "set")
    if (option == "list_keys" or is_set) and schema["items"].get("nullable"):
        return f"{option} cannot apply to a list that may hold None"
    # The server takes such a definition, and then fails every apply.
    if is_set and schema["items"].get("type") in ("array", "object"):
        return "list_type='set' applies to a list of scalars: for classes, use list_keys"
    if option == "list_keys" and schema["items"]:
        return _key_problem(value, schema["items"])
    return None


def _key_problem(keys: tuple[str, ...], item: JsonSchema) -> str | None:
    if not (properties := item.get("properties")):
        return "list_keys applies to a list of classes with fields: for scalars, use list_type"
    for key in keys:
        wire = _wire_name(key, properties)
        if wire is None:
            return f"list_keys names {key!r}, but the items have only {', '.join(properties)}"
        schema = properties[wire]
        if schema and (schema.get("nullable") or not _SCALARS.issuperset(_types(schema))):
            return f"the list key {key!r} must be a string, a number or a boolean, and not nullable"
    return None


def _wire_name(key: str, properties: JsonSchema) -> str | None:
    """A key may go by its Python name, which has the letters of its wire name."""
    letters = key.replace("_", "").lower()
    return key if key in properties else next((w for w in properties if w.lower() == letters), None)


def constrained(schema: JsonSchema, constraints: Constraints) -> JsonSchema:
    """`schema` with the constraints added. Neither is changed."""
    check_constraints(constraints, schema)
    schema = dict(schema)
    constraints, more = enforceable(constraints, is_integer="integer" in _types(schema))
    if more:
        schema["allOf"] = [*schema.get("allOf", ()), *more]
    for option, value in constraints.items():
        if option == "pattern" and "pattern" in schema:  # that of its type stays in force
            schema["allOf"] = [*schema.get("allOf", ()), {"pattern": value}]
        elif option in KEYWORDS:
            schema[KEYWORDS[option]] = value
        elif option.startswith("exclusive_"):
            bound = option.removeprefix("exclusive_")
            schema |= {bound: value, f"exclusive{bound.capitalize()}": True}
        elif option == "description":
            schema["description"] = value
        elif option == "server_default":
            schema["default"] = parse(to_json(value))
        elif option == "rules" and value:
            schema[RULES] = [*schema.get(RULES, ()), *rules_json(value)]
        elif option == "items":
            schema[_item_key(schema)] = constrained(schema[_item_key(schema)], value)
    if "list_keys" in constraints:
        schema = keyed(schema, constraints["list_keys"])
    elif "list_type" in constraints:
        schema.pop(LIST_KEYS, None)
    return or_null(schema) if "nullable" in constraints else schema


def keyed(schema: JsonSchema, keys: tuple[str, ...]) -> JsonSchema:
    """A list as a map. The server insists that each key is required or has a default."""
    item = schema["items"]
    wires = [_wire_name(key, item["properties"]) for key in keys]
    demanded = [wire for wire in wires if "default" not in item["properties"][wire]]
    if required := list(dict.fromkeys([*item.get("required", ()), *demanded])):
        item = item | {"required": required}
    return schema | {"items": item, LIST_TYPE: "map", LIST_KEYS: wires}
