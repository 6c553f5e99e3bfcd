"""Where the schemas of two versions differ in what they can hold."""

from collections.abc import Iterator

from ktrio._model import JsonSchema

_OPEN = "x-kubernetes-preserve-unknown-fields"
_INNER = {"items": "[]", "additionalProperties": ".*"}


def differences(one: JsonSchema, other: JsonSchema, path: str = "") -> Iterator[str]:
    """Paths such as `.spec.size`. Constraints, defaults and descriptions do not count."""
    if _shape(one) != _shape(other):
        yield path or "."
        return
    ours, theirs = one.get("properties", {}), other.get("properties", {})
    for wire in ours | theirs:
        if wire in ours and wire in theirs:
            yield from differences(ours[wire], theirs[wire], f"{path}.{wire}")
        elif one.get(_OPEN):  # the version that does not declare it keeps all of it
            declared = ours.get(wire) or theirs[wire]
            yield from [f"{path}.{wire}"] if _prunes(declared) else []
        else:
            yield f"{path}.{wire}"
    for key, step in _INNER.items():
        if key in one:
            yield from differences(one[key], other[key], path + step)


def _shape(schema: JsonSchema) -> tuple[object, ...]:
    return schema.get("type"), schema.get(_OPEN), *(key in schema for key in _INNER)


def _prunes(schema: JsonSchema) -> bool:
    if "properties" in schema and not schema.get(_OPEN):
        return True
    inner = [schema[key] for key in _INNER if key in schema]
    return any(map(_prunes, [*inner, *schema.get("properties", {}).values()]))
