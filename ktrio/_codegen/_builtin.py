"""Write the modules of the built-in API groups."""

import importlib
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import get_args

from ktrio._codegen._facts import facts_source
from ktrio._codegen._known import MAY_BE_NONE, NEVER_NONE, SECRET
from ktrio._codegen._layout import literal
from ktrio._codegen._names import field_names
from ktrio._codegen._release import Release
from ktrio._codegen._schemas import Schema, is_optional, leaf_type, properties_of, referred_to
from ktrio._codegen._source import ClassSource, FieldSource, metadata_source, module_source
from ktrio._model import Resource, ResourceType

_STABLE = re.compile(r"io\.k8s\..*\.v\d+\.\w+")
# The replies of discovery, which belong to no group's document on a server.
_DISCOVERY = re.compile(
    r".*\.meta\.v1\.(APIGroup(List)?|APIVersions|GroupVersionForDiscovery|ServerAddressByClientCIDR)"
)
_NOTICE = "Written by `python -m ktrio._codegen`: do not edit."

# Types whose schemas do not say what they are.
_SPECIAL = {
    "io.k8s.apimachinery.pkg.api.resource.Quantity": "Quantity",
    "io.k8s.apimachinery.pkg.apis.meta.v1.MicroTime": "MicroTime",
    "io.k8s.apimachinery.pkg.runtime.RawExtension": "Any",
    "io.k8s.apimachinery.pkg.util.intstr.IntOrString": "int | str",
}
# Served when asked for by an Accept header, so the OpenAPI leaves it out.
_PARTIAL = ResourceType("meta.k8s.io", "v1", "PartialObjectMetadata", "", True)
# `Resource` needs ObjectMeta, so these classes of meta_v1 are written into `ktrio._model`.
_METADATA = ("ManagedFieldsEntry", "OwnerReference", "ObjectMeta")
#: The folders of the files that do not belong in `ktrio.models`.
FOLDERS = {"_metadata.py": "_model", "_facts.py": "_crd"}


def generate_builtin(release: Release) -> dict[str, str]:
    """Source text by file name."""
    schemas = _stable(release.schemas)
    modules: dict[str, list[ClassSource]] = {}
    homes: dict[str, str] = {}
    keys: dict[str, str] = {}
    for reference, schema in sorted(schemas.items()):
        if "properties" not in schema or _is_list(schema):
            continue
        home, name = _locate(reference)
        place = _place(schema, release)
        if place:
            homes[place.api_version] = home
        keys[reference] = f"{home}.{name}"
        fields = _fields(reference, schemas, Resource._fields if place else ())
        _refuse_changes(home, name, fields)
        modules.setdefault(home, []).append(ClassSource(name, fields, place))
    modules["meta_v1"].append(ClassSource(_PARTIAL.kind, (), _PARTIAL))
    homes[_PARTIAL.api_version] = "meta_v1"

    source = f"as in Kubernetes {release.version}.\n\n{_NOTICE}\n"
    titles = {home: f"Models of {api_version}" for api_version, home in homes.items()}
    meta = {cls.name: cls for cls in modules["meta_v1"]}
    metadata = metadata_source(
        f"The metadata of every object, {source}",
        [meta.pop(name) for name in _METADATA],
        shown_in="ktrio.models.meta_v1",
    )
    modules["meta_v1"] = list(meta.values())
    files = {
        f"{home}.py": module_source(
            f"{titles.get(home, 'The parts of this version that stable kinds hold')}, {source}",
            classes,
            modules,
            _METADATA if home == "meta_v1" else (),
        )
        for home, classes in modules.items()
    }
    title = f"What the built-in classes' schemas say beyond types, {source}"
    facts = facts_source(title, schemas, keys)
    return files | {"_groups.py": _index(homes), "_metadata.py": metadata, "_facts.py": facts}


def _stable(schemas: dict[str, Schema]) -> dict[str, Schema]:
    """The schemas of stable versions, and all that they refer to, even in an alpha version."""
    found: dict[str, Schema] = {}
    waiting = [n for n in schemas if _STABLE.fullmatch(n) and not _DISCOVERY.fullmatch(n)]
    while waiting:
        if (name := waiting.pop()) not in found:
            if name not in schemas:
                raise ValueError(f"the schema {name!r} is referred to, and is missing")
            found[name] = schemas[name]
            waiting += _references(schemas[name])
    return found


def _references(schema: Schema) -> Iterator[str]:
    if reference := referred_to(schema):
        yield reference
    inner = [schema[key] for key in ("items", "additionalProperties") if key in schema]
    for child in [*properties_of(schema).values(), *inner]:
        yield from _references(child)


def _refuse_changes(home: str, name: str, fields: tuple[FieldSource, ...]) -> None:
    """Programs are written against the present classes, so their attributes must stay."""
    present = {}
    with suppress(ModuleNotFoundError, AttributeError):
        present = getattr(importlib.import_module(f"ktrio.models.{home}"), name)._by_wire
    for field in fields:
        if (old := present.get(field.wire)) is None:
            continue
        if old.name != field.name:
            raise ValueError(f"{home}.{name}.{old.name} would be renamed to {field.name}")
        if (type(None) in get_args(old.hint)) != field.optional:
            raise ValueError(
                f"{home}.{name}.{old.name} would change its type: add {field.wire!r} to "
                f"{'NEVER_NONE' if field.optional else 'MAY_BE_NONE'} in ktrio/_codegen/_known.py"
            )


def _fields(
    reference: str, schemas: dict[str, Schema], inherited: Collection[str]
) -> tuple[FieldSource, ...]:
    home, name = _locate(reference)
    schema = schemas[reference]
    properties = properties_of(schema, is_kind=bool(inherited))
    names = field_names(properties, inherited)
    fields = []
    for wire, child in properties.items():
        annotation = _annotation(child, schemas, home)
        target = referred_to(child)
        is_model = target not in _SPECIAL and "properties" in schemas.get(target, {})
        optional = is_optional(schema, wire, annotation, is_model=is_model)
        optional &= wire not in NEVER_NONE.get(f"{home}.{name}", ())
        optional |= wire in MAY_BE_NONE.get(f"{home}.{name}", ())
        options = {"secret": True} if wire in SECRET.get(f"{home}.{name}", ()) else {}
        fields.append(FieldSource(names[wire], wire, annotation, optional, options))
    return tuple(fields)


def _annotation(schema: Schema, schemas: dict[str, Schema], home: str) -> str:
    if reference := referred_to(schema):
        if reference in _SPECIAL:
            return _SPECIAL[reference]
        if "properties" not in schemas[reference]:
            return _annotation(schemas[reference], schemas, home)
        module, name = _locate(reference)
        return name if module == home else f"{module}.{name}"
    if schema.get("type") == "array":
        return f"list[{_annotation(schema['items'], schemas, home)}]"
    if schema.get("type") == "object":
        return f"dict[str, {_annotation(schema.get('additionalProperties', {}), schemas, home)}]"
    return leaf_type(schema)


def _locate(reference: str) -> tuple[str, str]:
    """`io.k8s.api.apps.v1.Deployment` is `Deployment` in `apps_v1`."""
    *_, group, version, name = reference.split(".")
    if not f"{group}_{version}_{name}".isidentifier():
        raise ValueError(f"the schema {reference!r} has no usable name")
    return f"{group}_{version}", name


def _metadata_type(schema: Schema) -> str:
    return referred_to(schema["properties"].get("metadata", {})).rpartition(".")[2]


def _is_list(schema: Schema) -> bool:
    """The client reads list pages itself, so `PodList` and its like get no class."""
    return _metadata_type(schema) == "ListMeta" and "items" in schema["properties"]


def _place(schema: Schema, release: Release) -> ResourceType | None:
    kinds = schema.get("x-kubernetes-group-version-kind")
    if not kinds or _metadata_type(schema) != "ObjectMeta":
        return None
    group, version, kind = (kinds[0][key] for key in ("group", "version", "kind"))
    api_version = f"{group}/{version}" if group else version
    if not re.fullmatch(r"[a-z0-9./-]+", api_version):
        raise ValueError(f"{api_version!r} is no API version")
    return release.place(group, version, kind)


def _index(homes: dict[str, str]) -> str:
    entries = [f"    {literal(key)}: {literal(home)},\n" for key, home in sorted(homes.items())]
    docstring = f"The module of each built-in API version.\n\n{_NOTICE}\n"
    return f'"""{docstring}"""\n\nMODULES = {{\n{"".join(entries)}}}\n'
