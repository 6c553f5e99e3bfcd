"""Write the modules of the built-in API groups from a server's OpenAPI and discovery."""

import re
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from ktrio._codegen._facts import facts_source
from ktrio._codegen._layout import literal
from ktrio._codegen._names import field_names
from ktrio._codegen._schemas import Schema, is_optional, leaf_type, properties_of, referred_to
from ktrio._codegen._source import ClassSource, FieldSource, metadata_source, module_source
from ktrio._model import Resource, ResourceType

_STABLE = re.compile(r"api/v1|apis/[^/]+/v\d+")
_NOTICE = "Written by `python -m ktrio._codegen`: do not edit."

# Types whose schemas do not say what they are.
_SPECIAL = {
    "io.k8s.apimachinery.pkg.api.resource.Quantity": "Quantity",
    "io.k8s.apimachinery.pkg.apis.meta.v1.MicroTime": "MicroTime",
    "io.k8s.apimachinery.pkg.runtime.RawExtension": "Any",
    "io.k8s.apimachinery.pkg.util.intstr.IntOrString": "int | str",
}
_NEVER_NONE = {"meta_v1.ObjectMeta": ("name", "uid")}
_SECRET = {
    "authentication_v1.TokenRequestStatus": ("token",),
    "authentication_v1.TokenReviewSpec": ("token",),
    "core_v1.Secret": ("data", "stringData"),
}
# Served when asked for by an Accept header, so the OpenAPI leaves it out.
_PARTIAL = ResourceType("meta.k8s.io", "v1", "PartialObjectMetadata", "", True)
# `Resource` needs ObjectMeta, so these classes of meta_v1 are written into `ktrio._model`.
_METADATA = ("ManagedFieldsEntry", "OwnerReference", "ObjectMeta")
#: The folders of the files that do not belong in `ktrio.models`.
FOLDERS = {"_metadata.py": "_model", "_facts.py": "_crd"}


async def generate_builtin(get: Callable[[str], Awaitable[Any]]) -> dict[str, str]:
    """Source text by file name. `get` gives the JSON at a path of a server that has no CRDs."""
    schemas: dict[str, Schema] = {}
    served: dict[tuple[str, str], Schema] = {}
    for path, entry in sorted((await get("/openapi/v3"))["paths"].items()):
        if _STABLE.fullmatch(path):
            document = await get(entry["serverRelativeURL"])
            found = document.get("components", {}).get("schemas", {})
            schemas |= {
                name: schema for name, schema in found.items() if name.startswith("io.k8s.")
            }
            discovery = await get(f"/{path}")
            for resource in discovery["resources"]:
                if "/" not in resource["name"]:
                    served[discovery["groupVersion"], resource["kind"]] = resource

    modules: dict[str, list[ClassSource]] = {}
    homes: dict[str, str] = {}
    keys: dict[str, str] = {}
    for reference, schema in sorted(schemas.items()):
        if "properties" not in schema or _is_list(schema):
            continue
        home, name = _locate(reference)
        place = _place(schema, served)
        if place:
            homes[place.api_version] = home
        keys[reference] = f"{home}.{name}"
        fields = _fields(reference, schemas, Resource._fields if place else ())
        modules.setdefault(home, []).append(ClassSource(name, fields, place))
    modules["meta_v1"].append(ClassSource(_PARTIAL.kind, (), _PARTIAL))
    homes[_PARTIAL.api_version] = "meta_v1"

    version = await get("/version")
    release = f"Kubernetes {int(version['major'])}.{int(version['minor'].rstrip('+'))}"
    versions = {home: api_version for api_version, home in homes.items()}
    meta = {cls.name: cls for cls in modules["meta_v1"]}
    metadata = metadata_source(
        f"The metadata of every object, as in {release}.\n\n{_NOTICE}\n",
        [meta.pop(name) for name in _METADATA],
        shown_in="ktrio.models.meta_v1",
    )
    modules["meta_v1"] = list(meta.values())
    files = {
        f"{home}.py": module_source(
            f"Models of {versions[home]}, as in {release}.\n\n{_NOTICE}\n",
            classes,
            modules,
            _METADATA if home == "meta_v1" else (),
        )
        for home, classes in modules.items()
    }
    title = f"What the built-in classes' schemas say beyond types, as in {release}."
    facts = facts_source(f"{title}\n\n{_NOTICE}\n", schemas, keys)
    return files | {"_groups.py": _index(homes), "_metadata.py": metadata, "_facts.py": facts}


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
        optional &= wire not in _NEVER_NONE.get(f"{home}.{name}", ())
        options = {"secret": True} if wire in _SECRET.get(f"{home}.{name}", ()) else {}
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
    wrapped = schema["properties"].get("metadata", {}).get("allOf", [{}])
    return str(wrapped[0].get("$ref", "")).rpartition(".")[2]


def _is_list(schema: Schema) -> bool:
    """The client reads list pages itself, so `PodList` and its like get no class."""
    return _metadata_type(schema) == "ListMeta" and "items" in schema["properties"]


def _place(schema: Schema, served: dict[tuple[str, str], Schema]) -> ResourceType | None:
    kinds = schema.get("x-kubernetes-group-version-kind")
    if not kinds or _metadata_type(schema) != "ObjectMeta":
        return None
    group, version, kind = (kinds[0][key] for key in ("group", "version", "kind"))
    api_version = f"{group}/{version}" if group else version
    if not re.fullmatch(r"[a-z0-9./-]+", api_version):
        raise ValueError(f"{api_version!r} is no API version")
    resource = served.get((api_version, kind), {})
    return ResourceType(
        group, version, kind, resource.get("name", ""), resource.get("namespaced", True)
    )


def _index(homes: dict[str, str]) -> str:
    entries = [f"    {literal(key)}: {literal(home)},\n" for key, home in sorted(homes.items())]
    docstring = f"The module of each built-in API version.\n\n{_NOTICE}\n"
    return f'"""{docstring}"""\n\nMODULES = {{\n{"".join(entries)}}}\n'
