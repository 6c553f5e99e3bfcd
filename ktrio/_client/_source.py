"""All that a watch may know of a collection, and ask of its server."""

import copy
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self

import attrs
import msgspec

from ktrio._client._backend import Backend
from ktrio._client._bodies import Reference
from ktrio._client._collection import Collection
from ktrio._client._has_conditions import has_conditions
from ktrio._client._names import full_name
from ktrio._client._pages import PAGE_SIZE, Page, list_params, type_fields
from ktrio._client._scope import Lookup, Target
from ktrio._client._server_version import ServerVersion
from ktrio._core import (
    BadRequest,
    ClientTasks,
    DecodeError,
    Forbidden,
    NotFound,
    ObjectKey,
    TooLarge,
    mark_foreign,
)
from ktrio._model import Resource, view
from ktrio._transport import Call, Connection, Stream


class Source:
    """A collection, with the kind that it was resolved to."""

    def __init__(self, collection: Collection[Any]) -> None:
        self._query = query = collection._query
        self._target = query.known_target()
        self.tasks: ClientTasks = query.backend.tasks
        self.server = query.backend.session.server
        self.namespaces = query.namespaces
        #: The resource as it was given, and the namespaces.
        self.name_parts = [query.label, ",".join(query.namespaces)]
        group = getattr(query.kind, "api_version", None) if query.model is None else ""
        #: Tells apart collections that have the same `name_parts`. It needs no discovery.
        self.identity = repr([*self.name_parts, group or "", *query.scope.selectors.items()])

    def split(self) -> list[Self]:
        """Of a resolved source, what one stream each can cover."""
        parts = []
        for target in self.target.split():
            parts.append(copy.copy(self))
            parts[-1]._target = target
        return parts

    @property
    def reached(self) -> bool:
        """Whether the server has ever answered this client."""
        return self._query.backend.session.reached

    @property
    def resolved(self) -> bool:
        return self._target is not None

    async def resolve(self) -> None:
        self._target = await self._query.target()

    def forget(self) -> bool:
        """The server does not have the resource. True if resolving again may find it elsewhere."""
        if not isinstance(self._query.kind, Lookup):
            return False
        self._query.backend.discovery.forget(self.target.type)
        return True

    @property
    def resource(self) -> str:
        """`pods`, `deployments.apps`; until it is resolved, the name as it was given."""
        return full_name(self._target.type) if self._target else self._query.label

    @property
    def description(self) -> dict[str, str]:
        """What makes two collections hold the same objects: not the API version, nor the model."""
        target = self.target
        place = {"namespace": target.namespace} if target.namespace else {}
        return {"resource": self.resource, **place, **target.scope.selectors}

    @property
    def target(self) -> Target:
        assert self._target is not None
        return self._target

    async def locate(
        self, name_or_obj: str | Resource | Mapping[str, Any]
    ) -> tuple[ObjectKey, str | None]:
        """The key of the object meant and its uid, if known, as a call on one object takes them."""
        ref = Reference.to(name_or_obj)
        if ref.body is None and self._query.namespace:
            # Discovery is left to the watch, which waits out an outage.
            return ObjectKey(self._query.namespace, ref.name), None
        await self.resolve()
        ref.check_type(self.target)
        call = self.target.on_one("watch", "GET", ref.name, namespace=ref.namespace)
        return ObjectKey(call.namespace, ref.name), ref.uid

    async def has_conditions(self) -> bool:
        """Whether the kind is a custom one whose CRD has `status.conditions`."""
        return await has_conditions(self._query.backend.session, (await self._query.target()).type)

    def from_metadata(self, metadata: Mapping[str, str]) -> Resource:
        """An object of which nothing else is known."""
        encoded = msgspec.Raw(msgspec.json.encode(metadata))
        return view(self.target.model, {**type_fields(self.target), "metadata": encoded})

    @asynccontextmanager
    async def open_connection(self, *, silence: float) -> AsyncIterator["WatchConnection"]:
        """A connection of its own, so that it neither starves requests nor waits on theirs."""
        async with self._query.backend.session.open_connection() as connection:
            yield WatchConnection(self, self._query.backend, connection, silence)


class WatchConnection:
    """The requests of a resolved source, one at a time. None is tried again here."""

    def __init__(
        self, source: Source, backend: Backend, connection: Connection, silence: float
    ) -> None:
        self._source = source
        self._backend = backend
        self._connection = connection
        self._silence = silence
        self._narrow_probe = True

    async def list_page(self, *, token: str | None, at: str | None, paged: bool) -> Page:
        """The page after `token`; else the first, as of the version `at` or of now."""
        target = self._source.target
        params = list_params(PAGE_SIZE if paged else None, token, at)
        return await self._fetch(target, target.on_all("list", "GET", params))

    async def metadata_page(self, token: str | None) -> Page:
        """The page after `token` of a list of metadata, or of whole objects if the API has none."""
        target = self._source.target
        scope = attrs.evolve(target.scope, metadata_only=True, table=None)
        target = attrs.evolve(target, scope=scope)
        call = target.on_all("list", "GET", list_params(PAGE_SIZE, token, None))
        accept = f"{call.headers['accept']},application/json"
        return await self._fetch(target, attrs.evolve(call, headers={"accept": accept}))

    @property
    def server_version(self) -> ServerVersion:
        """Shared by all the client's watches of this resource."""
        return self._backend.versions[self._source.target.type]

    async def probe(self) -> str:
        """The server's current version, from the smallest list that tells it."""
        # Not a list *at* our version: a cache that merely lags would call that too large.
        target = self._source.target
        if self._narrow_probe and (narrow := _one_name(target)) != target:
            try:
                return await self._version_of(narrow)
            except BadRequest:
                self._narrow_probe = False  # an API that cannot select by name
            except (Forbidden, NotFound):
                pass  # not every proxy or aggregated API takes it as a part of our collection
        return await self._version_of(target)

    async def _version_of(self, target: Target) -> str:
        call = target.on_all("probe", "GET", {"limit": "1"})
        either = attrs.evolve(target, scope=attrs.evolve(target.scope, metadata_only=True))
        return (await self._fetch(either, call)).version

    @asynccontextmanager
    async def watch(
        self, version: str | None, seconds: int, *, streaming_list: bool
    ) -> AsyncIterator[tuple[Stream, str]]:
        """A stream, and its name for errors. With no `version`, it starts with what exists."""
        params = {"watch": "true", "timeoutSeconds": str(seconds)}
        if streaming_list:
            params |= {"sendInitialEvents": "true", "resourceVersionMatch": "NotOlderThan"}
        elif version is not None:
            params["resourceVersion"] = version
        if streaming_list or version is not None:
            params["allowWatchBookmarks"] = "true"
        call = self._source.target.on_all("watch", "GET", params)
        async with self._backend.session.open_stream(
            call, silence=self._silence, connection=self._connection, late_headers=True
        ) as stream:
            if stream.headers.get("content-type", "").lower().startswith("text/html"):
                error = DecodeError(f"{call.action}: the reply is a web page, perhaps a gateway's")
                mark_foreign(error)
                raise error
            yield stream, call.action

    def reconnect(self) -> None:
        """Dial anew for the next request, which a balancer may then give to another server."""
        self._connection.close_idle()

    async def _fetch(self, target: Target, call: Call) -> Page:
        async with self._backend.session.open_stream(
            call, silence=self._silence, connection=self._connection
        ) as stream:
            try:
                return Page(target, await stream.read_all(), call.action)
            except DecodeError as error:
                # The API server gives each of its replies this header.
                if "audit-id" not in stream.headers and not isinstance(error, TooLarge):
                    mark_foreign(error)
                raise


def _one_name(target: Target) -> Target:
    """With a name and a namespace the server reads one key; else it scans for a match.

    The selectors and the collection's own name stay, since the right to list may depend on them.
    """
    fields = target.scope.fields
    if not any(term.startswith("metadata.name=") for term in fields):
        fields |= {"metadata.name=ktrio-probe"}
    namespace = target.namespace or "default" if target.type.namespaced else target.scope.namespace
    return attrs.evolve(
        target, scope=attrs.evolve(target.scope, fields=fields, namespace=namespace)
    )
