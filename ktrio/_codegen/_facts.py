"""Write what `crd_for` needs to know of the built-in classes. No prose is taken."""

from typing import Any

from ktrio._codegen._known import KEY_DEFAULTS, NEVER_NONE
from ktrio._codegen._layout import Group, expression, statement
from ktrio._codegen._schemas import Schema, referred_to
from ktrio._model import LIST_KEYS, LIST_TYPE, MAP_TYPE


def facts_source(docstring: str, schemas: dict[str, Schema], keys: dict[str, str]) -> str:
    """`keys` has a name such as `core_v1.Container` for each schema that has a class."""
    required, atomic, fields = {}, [], {}
    defaults: dict[str, Any] = {}
    for reference, key in keys.items():
        schema = schemas[reference]
        if "required" in schema:
            required[key] = schema["required"]
        if schema.get(MAP_TYPE) == "atomic":
            atomic.append(key)
        for wire, child in schema["properties"].items():
            if MAP_TYPE in child:
                fields[f"{key}.{wire}"] = {"map_type": child[MAP_TYPE]}
            elif child.get(LIST_TYPE) == "set":
                fields[f"{key}.{wire}"] = {"list_type": "set"}
            elif LIST_KEYS in child:
                item = referred_to(child["items"])
                implied = _key_defaults(keys[item], schemas[item], child[LIST_KEYS])
                # A CRD cannot have a key that may be absent, so such a list stays atomic.
                if None not in implied.values():
                    fields[f"{key}.{wire}"] = {"list_keys": child[LIST_KEYS]}
                    defaults |= {f"{keys[item]}.{name}": value for name, value in implied.items()}
    tables = [
        statement("REQUIRED = ", expression(required)),
        statement("ATOMIC = ", Group("{", [expression(key) for key in atomic], "}")),
        "#: As options of `field`.\n" + statement("FIELDS: dict[str, Any] = ", expression(fields)),
        statement("KEY_DEFAULTS = ", expression(defaults)),
    ]
    return "\n\n".join([f'"""{docstring}"""', "from typing import Any", *tables]) + "\n"


def _key_defaults(cls: str, item: Schema, keys: list[str]) -> dict[str, Any]:
    always = [*item.get("required", ()), *NEVER_NONE.get(cls, ())]
    return {key: KEY_DEFAULTS.get(f"{cls}.{key}") for key in keys if key not in always}
