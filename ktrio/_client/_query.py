"""`Query`: all that a collection holds."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import attrs

from ktrio._client._backend import Backend
from ktrio._client._bodies import Reference
from ktrio._client._catalog import fetch_names
from ktrio._client._names import full_name
from ktrio._client._pages import Page, read_object
from ktrio._client._scope import Lookup, Scope, Target
from ktrio._client._tables import TableRow
from ktrio._core import KtrioError, NotFound, UnknownResource, is_missing
from ktrio._model import ResourceType
from ktrio._transport import Call
from ktrio.models import Object, Resource, builtin_model
from ktrio.models.meta_v1 import PartialObjectMetadata

R = TypeVar("R")


@attrs.frozen
class Query:
    """Which objects, on which client. Its kind may still need discovery."""

    backend: Backend
    kind: ResourceType | Lookup
    #: `None` until discovery says which kind it is.
    model: type[Resource] | None
    scope: Scope

    @property
    def label(self) -> str:
        """What messages call the kind."""
        return self.kind.name if isinstance(self.kind, Lookup) else full_name(self.kind)

    @property
    def namespace(self) -> str | None:
        """The namespace; `None` for several, for all of them and for a model that has none."""
        return self.namespaces[0] if len(self.namespaces) == 1 else None

    @property
    def namespaces(self) -> tuple[str, ...]:
        """Empty for all of them and for a model that has none."""
        if isinstance(self.kind, ResourceType) and not self.kind.namespaced:
            return ()
        return (self.scope.namespace,) if self.scope.namespace else self.scope.namespaces

    def known_target(self) -> Target | None:
        """The target, if it can be had without a request."""
        kind = self.kind
        type = self.backend.discovery.known(kind) if isinstance(kind, Lookup) else kind
        return self._target_for(type) if type else None

    async def target(self) -> Target:
        """The target, through discovery if need be."""
        if isinstance(self.kind, Lookup):
            return self._target_for(await self.backend.discovery.resolve(self.kind))
        return self._target_for(self.kind)

    async def on_target(self, use: Callable[[Target], Awaitable[R]]) -> R:
        """`use(target)`, and once more if discovery had given a version that is gone."""
        target = await self.target()
        try:
            return await use(target)
        except UnknownResource:
            if not isinstance(self.kind, Lookup):
                raise
            self.backend.discovery.forget(target.type)
            fresh = await self.target()
            if fresh.type == target.type:
                raise
        return await use(fresh)

    async def get(self, ref: Reference, subresource: str | None) -> Any:
        if subresource == "log":
            raise ValueError("a log is text, not an object: read it with ktrio.logs")

        async def read(target: Target) -> Any:
            ref.check_type(target, subresource)
            stored = await self.read(ref, target, subresource)
            if subresource in (None, "status", "scale"):
                ref.refuse_namesake("get", target, stored)
            return stored

        return await self.on_target(read)

    async def read(self, ref: Reference, target: Target, subresource: str | None = None) -> Any:
        call = target.on_one(
            "get", "GET", ref.name, namespace=ref.namespace, subresource=subresource, uid=ref.uid
        )
        return await self.request_object(target, call)

    async def request_object(self, target: Target, call: Call) -> Any:
        """Send a call whose reply is one object, and check that it is the one asked for."""
        try:
            reply = await self.backend.session.request(call)
        except NotFound as error:
            if not (is_missing(error) and await self._lacks_subresource(target.type, call)):
                raise
            raise UnknownResource(
                f"{call.action}: this kind has no {call.subresource} subresource; add "
                f"`subresources.{call.subresource}` to its CRD, or leave out subresource=",
                error.status,
            ) from None
        return read_object(target, reply.content, call)

    async def request_page(self, target: Target, call: Call) -> Page:
        return Page(target, (await self.backend.session.request(call)).content, call.action)

    async def _lacks_subresource(self, type: ResourceType, call: Call) -> bool:
        """For a custom resource, the server words that as if the object were missing."""
        if call.subresource not in ("status", "scale") or not type.group:
            return False
        try:
            names = await fetch_names(self.backend.session, type.group, type.version)
        except KtrioError:
            return False
        return type.plural in names and f"{type.plural}/{call.subresource}" not in names

    def _target_for(self, type: ResourceType) -> Target:
        if self.scope.table:
            return Target(type, TableRow, self.scope)
        if self.scope.metadata_only:
            return Target(type, PartialObjectMetadata, self.scope)
        model = self.model or builtin_model(type.api_version, type.kind) or Object
        return Target(type, model, self.scope)
