"""Read the server's discovery documents, in the aggregated form or the legacy one."""

from contextlib import suppress
from typing import TypeVar

import attrs
import msgspec
import trio

from ktrio._client._names import ApiResource
from ktrio._client._scope import group_path
from ktrio._core import ApiError, DecodeError, TransportError, open_hidden_nursery
from ktrio._model import ResourceType
from ktrio._transport import MAX_OBJECT_BYTES, Call, Session

S = TypeVar("S")

_ACCEPT = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"
# A broken aggregated API may hang, and must not hold up the groups that work.
_GROUP_DEADLINE = 10.0


class _Document(msgspec.Struct, rename="camel"):
    pass


class _Named(_Document):
    name: str = ""
    kind: str = ""


class _AggregatedResource(_Document):
    resource: str
    scope: str = ""
    singular_resource: str = ""
    response_kind: _Named | None = None
    short_names: list[str] | None = None
    categories: list[str] | None = None
    verbs: list[str] | None = None


class _AggregatedVersion(_Document):
    version: str
    freshness: str = ""
    resources: list[_AggregatedResource] | None = None


class _AggregatedGroup(_Document):
    metadata: _Named
    versions: list[_AggregatedVersion] | None = None


class _LegacyVersion(_Document):
    group_version: str


class _LegacyGroup(_Document):
    versions: list[_LegacyVersion]
    preferred_version: _LegacyVersion | None = None


class _Root(_Document):
    """`/api` or `/apis`: `items` in the aggregated form, else `versions` or `groups`."""

    items: list[_AggregatedGroup] | None = None
    versions: list[str] | None = None
    groups: list[_LegacyGroup] | None = None
    kind: str = ""

    def __post_init__(self) -> None:
        if (self.items, self.versions, self.groups) == (None,) * 3 and self.kind[:3] != "API":
            raise ValueError("it lists no groups or versions")


class _LegacyResource(_Document):
    name: str
    kind: str
    namespaced: bool
    singular_name: str = ""
    short_names: list[str] | None = None
    categories: list[str] | None = None
    verbs: list[str] | None = None


class _LegacyResources(_Document):
    resources: list[_LegacyResource] | None


@attrs.define
class Catalog:
    #: By apiVersion, in the server's order of priority; `None` for a group that is down.
    groups: dict[str, list[ApiResource] | None] = attrs.Factory(dict)

    @property
    def served(self) -> list[ApiResource]:
        return [resource for group in self.groups.values() for resource in group or ()]

    @property
    def down(self) -> list[str]:
        return [api_version for api_version, served in self.groups.items() if served is None]


async def fetch_catalog(session: Session) -> Catalog:
    catalog = Catalog()
    legacy: list[str] = []
    for path in ("/api", "/apis"):
        root = await _get(session, path, _Root, accept=_ACCEPT)
        for group in root.items or ():
            catalog.groups.update(_aggregated(group.metadata.name, group.versions or []))
        legacy += root.versions or ()
        for old in root.groups or ():
            preferred = [old.preferred_version] if old.preferred_version else []
            legacy += dict.fromkeys(v.group_version for v in [*preferred, *old.versions])
        catalog.groups.update({v: None for v in legacy if v not in catalog.groups})

    async def fill(api_version: str) -> None:
        with suppress(ApiError, TransportError, DecodeError, ValueError):
            with trio.move_on_after(_GROUP_DEADLINE):
                catalog.groups[api_version] = await fetch_group(session, api_version)

    async with open_hidden_nursery() as nursery:
        for api_version in legacy:
            nursery.start_soon(fill, api_version)
    return catalog


async def fetch_group(session: Session, api_version: str) -> list[ApiResource]:
    group, _, version = api_version.rpartition("/")
    document = await _get(session, group_path(group, version), _LegacyResources)
    return [
        _described(ResourceType(group, version, r.kind, r.name, r.namespaced), r.singular_name, r)
        for r in document.resources or ()
        if "/" not in r.name  # a subresource
    ]


async def fetch_names(session: Session, group: str, version: str) -> set[str]:
    """The plurals of a group's version, and its subresources as `plural/status`."""
    document = await _get(session, group_path(group, version), _LegacyResources)
    return {resource.name for resource in document.resources or ()}


async def _get(session: Session, path: str, shape: type[S], accept: str = "application/json") -> S:
    call = Call("discover", "GET", path, headers={"accept": accept}, max_bytes=MAX_OBJECT_BYTES)
    reply = await session.request(call)
    try:
        return msgspec.json.decode(reply.content, type=shape)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise DecodeError(f"{call.action}: not a discovery document ({error})") from None


def _aggregated(
    group: str, versions: list[_AggregatedVersion]
) -> dict[str, list[ApiResource] | None]:
    result: dict[str, list[ApiResource] | None] = {}
    for entry in versions:
        served = [
            _described(
                ResourceType(
                    group, entry.version, r.response_kind.kind, r.resource, r.scope == "Namespaced"
                ),
                r.singular_resource,
                r,
            )
            for r in entry.resources or ()
            if r.response_kind and r.response_kind.kind  # else it has only subresources
        ]
        is_down = entry.freshness == "Stale" and not served
        result[f"{group}/{entry.version}".lstrip("/")] = None if is_down else served
    return result


def _described(
    type: ResourceType, singular: str, entry: _AggregatedResource | _LegacyResource
) -> ApiResource:
    return ApiResource(
        type=type,
        singular=singular or type.kind.lower(),
        short_names=tuple(entry.short_names or ()),
        categories=tuple(entry.categories or ()),
        verbs=tuple(entry.verbs or ()),
    )
