"""One version of a CustomResourceDefinition: its schema, columns and subresources."""

from typing import Any

import attrs

from ktrio._crd._schema import Placed, class_schema
from ktrio._model import Column, Field, Resource, resource_type

_AGE = Column("Age", path=".metadata.creationTimestamp", type="date")
_SCALE_PATHS = {
    ("replicas", "spec"): "specReplicasPath",
    ("replicas", "status"): "statusReplicasPath",
    ("selector", "spec"): "labelSelectorPath",
    ("selector", "status"): "labelSelectorPath",
}


def version_manifest(cls: type[Resource], *, stored: bool) -> dict[str, Any]:
    schema, placed = class_schema(cls)
    # The server has its own schema for the metadata.
    properties = schema.get("properties", {}) | {"metadata": {"type": "object"}}
    subresources: dict[str, Any] = {"status": {}} if "status" in cls._by_wire else {}
    if scale := _scale(cls, _marked(placed, "scale")):
        subresources["scale"] = scale
    optional = {
        "deprecated": bool(cls._deprecated),
        "deprecationWarning": isinstance(cls._deprecated, str) and cls._deprecated,
        "additionalPrinterColumns": _columns(cls, _marked(placed, "column")),
        "selectableFields": [{"jsonPath": one.path} for one in _marked(placed, "selectable")],
        "subresources": subresources,
    }
    return {
        "name": resource_type(cls).version,
        "served": cls._served,
        "storage": stored,
        "schema": {"openAPIV3Schema": schema | {"properties": properties}},
        **{key: value for key, value in optional.items() if value},
    }


def _marked(placed: list[Placed], option: str) -> list[Placed]:
    """The fields with `option`. A class may be used twice, and then its first place counts."""
    marked = [one for one in placed if option in one.field.constraints]
    first: dict[Field, Placed] = {}
    for one in marked:
        if one.path is not None:
            first.setdefault(one.field, one)
    for field in (one.field for one in marked if one.field not in first):
        raise TypeError(
            f"{field.owner.__name__}.{field.name}: {option} cannot apply within a list or a map"
        )
    return list(first.values())


def _columns(cls: type[Resource], marked: list[Placed]) -> list[dict[str, Any]]:
    columns = [*map(_field_column, marked), *cls._columns]
    # The server shows the age only of a kind with no columns of its own.
    if columns and not any(c.path == _AGE.path or c.name.lower() == "age" for c in columns):
        columns.append(_AGE)
    return [
        {"name": column.name, "type": column.type or "string", "jsonPath": column.path}
        | ({"description": column.description} if column.description else {})
        | ({"priority": 1} if column.wide else {})
        for column in columns
    ]


def _field_column(placed: Placed) -> Column:
    column: Column = placed.field.constraints["column"]
    type: Any = "date" if placed.schema.get("format") == "date-time" else placed.schema.get("type")
    return attrs.evolve(
        column,
        path=placed.path,
        type=column.type or (None if type in ("array", "object") else type),
        description=column.description or placed.schema.get("description"),
    )


def _scale(cls: type[Resource], marked: list[Placed]) -> dict[str, Any]:
    paths: dict[str, Any] = {}
    for field, path, _ in marked:
        top, _dot, rest = str(path)[1:].partition(".")
        key = _SCALE_PATHS.get((field.constraints["scale"], top))
        if key is None or not rest:
            raise TypeError(f"scale is for fields of the spec and the status, not for {path}")
        if paths.setdefault(key, path) != path:
            raise TypeError(f"scale is on both {paths[key]} and {path} of {cls.__name__}")
    if paths and not paths.keys() >= {"specReplicasPath", "statusReplicasPath"}:
        raise TypeError(
            f"{cls.__name__} needs scale='replicas' on a field of its spec and on one of its status"
        )
    return paths
