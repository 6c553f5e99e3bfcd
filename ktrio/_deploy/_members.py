"""Find the objects that have a set's label, and tell which of them are really the set's."""

from contextlib import suppress
from functools import partial
from typing import Any

import attrs

from ktrio._client import Client, Collection, check_segment
from ktrio._core import Forbidden, NotFound, ObjectKey, ServerError, UnknownResource, key_of
from ktrio._deploy._kinds import GroupKind
from ktrio._deploy._record import PART_OF, Extent
from ktrio._deploy._together import for_each
from ktrio.models import Resource, to_dict

#: Beyond so many, one list across the cluster is tried in place of one for each.
_FEW_NAMESPACES = 4


@attrs.frozen
class Survey:
    labelled: dict[tuple[GroupKind, ObjectKey], Resource] = attrs.Factory(dict)
    #: Of kinds whose aggregated API or conversion webhook is down. The deploy may be their mend.
    failures: list[ServerError] = attrs.Factory(list)


async def survey(client: Client, id: str, extent: Extent, versions: dict[GroupKind, str]) -> Survey:
    """`versions` has the apiVersion in which to read a kind, if the server has it."""
    result = Survey()

    async def search(kind: GroupKind) -> None:
        try:
            found = await _list_kind(client, id, kind, versions.get(kind), extent.namespaces)
        except ServerError as error:
            result.failures.append(error)
        else:
            result.labelled.update({(kind, key_of(obj)): obj for obj in found})

    await for_each(sorted(extent.kinds), search)
    return result


async def _list_kind(
    client: Client, id: str, kind: GroupKind, api_version: str | None, namespaces: frozenset[str]
) -> list[Resource]:
    async def list_in(api_version: str) -> list[Resource]:
        collection = client.resource(api_version=api_version, kind=kind.kind)
        return await _list(collection.with_label(PART_OF, id), namespaces)

    if api_version:
        with suppress(UnknownResource):
            return await list_in(api_version)
    for served in await _versions_of(client, kind.group):
        with suppress(UnknownResource):
            return await list_in(served)
    return []  # its CRD is gone, or is yet to come


async def _versions_of(client: Client, group: str) -> list[str]:
    if not group:
        return ["v1"]
    try:
        reply = await client.raw("GET", f"/apis/{check_segment('group', group)}")
    except NotFound:
        return []
    return [version["groupVersion"] for version in reply.json()["versions"]]


async def _list(collection: Collection[Any], namespaces: frozenset[str]) -> list[Resource]:
    if not (await collection.resolve()).namespaced:
        return await collection.list()
    if len(namespaces) > _FEW_NAMESPACES:
        with suppress(Forbidden):
            everywhere = await collection.all_namespaces().list()
            return [obj for obj in everywhere if obj.metadata.namespace in namespaces]
    return await collection.in_namespaces(*namespaces).list()


def collection_of(client: Client, obj: Resource) -> Collection[Any]:
    collection = client.resource(api_version=obj.api_version, kind=obj.kind)
    return collection.in_namespace(obj.metadata.namespace) if obj.metadata.namespace else collection


def _applied_metadata(obj: Resource, manager: str, part: str) -> dict[str, Any]:
    """The fields of `metadata.PART` that `manager` has applied."""
    for owner in obj.metadata.managed_fields:
        if (owner.manager, owner.operation) == (manager, "Apply") and not owner.subresource:
            fields = to_dict(owner).get("fieldsV1", {})
            return dict(fields.get("f:metadata", {}).get(f"f:{part}", {}))
    return {}


def was_deployed(obj: Resource, id: str, manager: str) -> bool:
    """The label is not proof: a Service's Endpoints get a copy, as does what people duplicate."""
    is_labelled = obj.metadata.labels.get(PART_OF) == id
    return is_labelled and f"f:{PART_OF}" in _applied_metadata(obj, manager, "labels")


def other_controller(obj: Resource, manager: str) -> str | None:
    """The kind and name of its controlling owner, unless its own manifest named that one."""
    applied = partial(_applied_metadata, obj, manager, "ownerReferences")
    for owner in obj.metadata.owner_references:
        if owner.controller and not any(owner.uid in step for step in applied()):
            return f"{owner.kind} {owner.name}"
    return None
