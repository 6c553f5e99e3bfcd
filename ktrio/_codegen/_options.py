"""Turn a schema's constraints into the options of `field` and of a class statement."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import attrs

from ktrio._codegen._schemas import Schema, mapping, sequence
from ktrio._model import (
    KEYWORDS,
    LIST_KEYS,
    LIST_TYPE,
    RULES,
    Rule,
    camel_case,
    check_constraints,
    field,
)


def rules_of(schema: Schema) -> list[Rule]:
    rules = []
    names = {camel_case(name): name for name in attrs.fields_dict(Rule)}
    for stated in map(mapping, sequence(schema.get(RULES))):
        with suppress(TypeError, ValueError):  # no server would take it either
            rules.append(Rule(**{names[key]: stated[key] for key in names if stated.get(key)}))
    return rules


def constraints_of(schema: Schema, outline: Schema, *, is_item: bool) -> dict[str, Any]:
    """The options, but for `rules` and `items`, that apply to a type with this `outline`.

    Servers ignore the others, such as a format that they do not know, while `field` refuses them.
    """
    options: dict[str, Any] = {}
    for option, value in _stated(schema, is_item):
        if option in KEYWORDS and outline.get(KEYWORDS[option]) == value:
            continue  # the type says so already
        with suppress(TypeError, ValueError):
            tried = options | {option: json.loads(json.dumps(value, allow_nan=False))}
            check_constraints(field(**tried).constraints, dict(outline))
            options = tried
    return options


def _stated(schema: Schema, is_item: bool) -> Iterator[tuple[str, Any]]:
    # controller-gen moves a keyword into an allOf when both a field and its type state it.
    # A field can have each option only once, so the first counts.
    for part in map(mapping, sequence(schema.get("allOf"))):
        taken = {f"exclusive{key.capitalize()}" for key in ("minimum", "maximum") if key in schema}
        schema = {**{key: part[key] for key in part if key not in taken}, **schema}
    if not is_item and schema.get("default") is not None:
        yield "server_default", schema["default"]
    for option, keyword in KEYWORDS.items():
        value = schema.get(keyword)
        if option in ("minimum", "maximum") and schema.get(f"exclusive{option.capitalize()}"):
            option = f"exclusive_{option}"
        if value is not None and value is not False:
            yield option, value
    if schema.get(LIST_TYPE) == "map" and schema.get(LIST_KEYS):
        yield "list_keys", schema[LIST_KEYS]
    if not is_item and schema.get("nullable") is True:
        yield "nullable", True
