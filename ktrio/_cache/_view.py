"""`CacheView`: what a controller may ask of an informer, beyond its public reads."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Generic, Self, TypeVar

import attrs
import trio

from ktrio._cache._informer import Informer
from ktrio._cache._store import Delta
from ktrio._cache._subscription import UNBOUNDED, Subscription
from ktrio._cache._versions import at_least
from ktrio._client import (
    Collection,
    includes,
    matches_filters,
    namespaces_of,
    selectors_of,
    server_of,
    without_filters,
)
from ktrio._core import ObjectKey
from ktrio._model import ResourceType
from ktrio._watch import Event, EventType
from ktrio.models import Resource
from ktrio.models.meta_v1 import ObjectMeta

T = TypeVar("T", bound=Resource)

#: Takes an object's key and uid, which cost nothing to give, its event, and whether that is
#: routine: from the first list or a resync, and so no news.
Handler = Callable[[ObjectKey, str, Event[T], bool], None]

#: How many waiting events are handled before other tasks get a turn.
_MAX_STREAK = 32


@attrs.frozen(eq=False)
class CacheView(Generic[T]):
    informer: Informer[T]
    type: ResourceType
    _server: str

    @classmethod
    async def of(cls, informer: Informer[T]) -> Self:
        collection = informer.collection
        return cls(informer, await collection.resolve(), server_of(collection))

    @property
    def resource(self) -> str:
        """`pods`, `deployments.apps`."""
        return ".".join(filter(None, [self.type.plural, self.type.group]))

    @asynccontextmanager
    async def follower(self, handle: Handler[T]) -> AsyncIterator["Follower[T]"]:
        """Subscribes at once."""
        # Merging would hide a child that came and went. No bound is needed: the task waits for
        # nothing, so it takes events as fast as an informer reads them.
        async with self.informer.subscribe(max_buffer_size=UNBOUNDED) as subscription:
            yield Follower(subscription, handle)

    async def list_again(self) -> None:
        """Returns when it shows a list that began after this call did."""
        await self.informer._list_again()

    def read(self, key: ObjectKey) -> tuple[T, str, str] | None:
        """A copy of the object, its uid and its version. None of it has been decoded."""
        self.informer._feed.check_open()
        entry = self.informer._store.get(key)
        return None if entry is None else (entry.copy(), entry.uid, entry.version)

    def could_hold(self, server: str, type: ResourceType, namespace: str | None) -> bool:
        """Whether it caches that resource, in any version, there. `None` is anywhere."""
        if (server, type.group, type.plural) != (self._server, self.type.group, self.type.plural):
            return False
        ours = namespaces_of(self.informer.collection)
        return namespace is None or not ours or namespace in ours

    def covers(self, collection: Collection[Any], type: ResourceType) -> bool:
        """Whether it holds every object of `collection`, and can tell which those are."""
        if self.informer._feed.closed or not self.could_hold(server_of(collection), type, None):
            return False
        return includes(self.informer.collection, collection)

    def widened(self) -> Collection[T] | None:
        """The collection without those filters that an object can leave, if it has any."""
        wider = without_filters(self.informer.collection)
        return None if wider == self.informer.collection else wider

    def has_reached(self, key: ObjectKey, version: str) -> bool:
        """Whether what it shows of `key`, even its absence, is no older than `version`."""
        entry = self.informer._store.get(key)
        if entry is not None and at_least(entry.version, version):
            return True
        return at_least(self.informer._version_in(key.namespace), version)

    def metadata(self, key: ObjectKey) -> ObjectMeta | None:
        entry = self.informer._store.get(key)
        return None if entry is None else entry.copy().metadata

    def uids(self, key: ObjectKey) -> dict[ObjectKey, str]:
        """Of the object at `key`; without a name, of all in its namespace or anywhere."""
        store = self.informer._store
        if key.name:
            return {key: entry.uid} if (entry := store.get(key)) else {}
        entries = store.in_namespace(key.namespace) if key.namespace else store
        return {entry.key: entry.uid for entry in entries}

    def owned_by(self, uid: str, collection: Collection[Any]) -> list[T]:
        """The objects of `collection`, which it `covers`, that name `uid` as an owner."""
        owned = [entry.copy() for entry in self.informer._store.owned_by(uid)]
        if self.type.namespaced and (namespaces := namespaces_of(collection)):
            owned = [obj for obj in owned if obj.metadata.namespace in namespaces]
        if selectors_of(collection) == selectors_of(self.informer.collection):
            return owned
        return [obj for obj in owned if matches_filters(collection, obj) is not False]


class Follower(Generic[T]):
    """Passes every event of a subscription to a handler."""

    def __init__(self, subscription: Subscription[T], handle: Handler[T]) -> None:
        self._subscription = subscription
        self._handle = handle
        self._existing = subscription.statistics().backlog

    async def start(self) -> None:
        """Handle the objects that existed."""
        while self._existing:
            await self._handle_some()

    async def run(self) -> None:
        while True:
            await self._handle_some()

    def flush(self) -> None:
        """Handle what waits, so that the handler has seen all that the cache shows."""
        while (change := self._subscription._backlog.pop()) is not None:
            self._pass_on(change)

    async def _handle_some(self) -> None:
        await trio.lowlevel.checkpoint()
        for _ in range(min(self._existing or _MAX_STREAK, _MAX_STREAK)):
            self._pass_on(await self._subscription._receive())

    def _pass_on(self, change: Delta[T]) -> None:
        entry = change.entry
        resync = change.previous is entry and change.type is EventType.MODIFIED
        routine, self._existing = resync or self._existing > 0, max(self._existing - 1, 0)
        self._handle(entry.key, entry.uid, change.event(), routine)
