"""What the schemas of built-in classes say beyond their fields' types."""

from typing import Any

from ktrio._core import DNS_NAME
from ktrio._model import Constraints, JsonSchema, constrained, or_null

_CONDITION = "meta_v1.Condition"
# The server's OpenAPI leaves these out. They are what it demands of its own kinds' conditions.
_NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?"
_CONDITION_LIMITS: dict[str, Constraints] = {
    "type": {"max_length": 316, "pattern": rf"^({DNS_NAME}/)?{_NAME}$"},
    "reason": {
        "min_length": 1,
        "max_length": 1024,
        "pattern": "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$",
    },
    "message": {"max_length": 32768},
    "observedGeneration": {"minimum": 0},
}
# Kubernetes also demands a reason, a message and a time, but programs already store conditions
# without them, and those could no longer be written.
_CONDITION_REQUIRED = ("type", "status")
# Go writes null for these, and for a time that is not set. The server drops such a null from a
# create, but refuses an apply that has one.
_WRITTEN_AS_NULL = {"core_v1.GRPCAction.service", "core_v1.ProjectedVolumeSource.sources"}


def _builtin_bases(cls: Any) -> list[str]:
    """The built-in classes that `cls` is or extends, as in `core_v1.Container`."""
    return [
        f"{base.__module__.removeprefix('ktrio.models.')}.{base.__name__}"
        for base in getattr(cls, "__mro__", ())
        if base.__module__.startswith("ktrio.models.")
    ]


def with_builtin_facts(cls: Any, schema: JsonSchema) -> JsonSchema:
    """The schema of `cls`, with what it owes to being built in, or to a base that is."""
    for name in _builtin_bases(cls):
        # Imported here, since it is large and only a CRD needs it.
        from ktrio._crd._facts import ATOMIC, FIELDS, KEY_DEFAULTS, REQUIRED

        properties = dict(schema["properties"])
        required = [*schema.get("required", ())]
        demanded = _CONDITION_REQUIRED if name == _CONDITION else REQUIRED.get(name, ())
        # A subclass that declares a field again has the last word on it.
        for wire in (w for w, f in cls._by_wire.items() if f.owner.__module__.startswith("ktrio.")):
            key = f"{name}.{wire}"
            if key in KEY_DEFAULTS:
                properties[wire] = properties[wire] | {"default": KEY_DEFAULTS[key]}
            properties[wire] = constrained(properties[wire], FIELDS.get(key, {}))
            if wire in demanded:
                required.append(wire)
            elif key in _WRITTEN_AS_NULL or properties[wire].get("format") == "date-time":
                properties[wire] = or_null(properties[wire])
            if name == _CONDITION:
                properties[wire] = _condition_field(wire, properties[wire])
        schema = constrained(schema, {"map_type": "atomic"} if name in ATOMIC else {})
        schema |= {"properties": properties} | ({"required": required} if required else {})
    return schema


def _condition_field(wire: str, schema: JsonSchema) -> JsonSchema:
    if wire == "status":
        return schema | {"enum": ["True", "False", "Unknown"]}
    return constrained(schema, _CONDITION_LIMITS.get(wire, {}))


def is_condition(hint: Any) -> bool:
    return _CONDITION in _builtin_bases(hint)
