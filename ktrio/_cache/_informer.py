"""`open_informer` and `Informer`: a watch folded into a cache."""

import builtins
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import reduce
from typing import Generic, TypeVar

import trio

from ktrio._cache._store import Entry, Store
from ktrio._cache._subscription import Feed, Subscription
from ktrio._cache._versions import at_least
from ktrio._client import Collection, namespaces_of
from ktrio._core import (
    Notice,
    ObjectKey,
    Retry,
    check_count,
    check_plain_function,
    check_seconds,
    check_type,
    foreign_caller,
    key_of,
    open_hidden_nursery,
)
from ktrio._model import identity_of
from ktrio._watch import (
    WATCH_RETRY,
    Event,
    EventType,
    Marker,
    MarkerType,
    NamespaceMarker,
    Watch,
    WatchStatistics,
    list_again,
    watch_each_namespace,
)
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)


class Informer(Generic[T]):
    """A live cache of a collection. `open_informer` makes it.

    Every read returns copies, which the caller may change, and may be made from any thread. Reads
    raise `trio.ClosedResourceError` after the block, and `trio.BrokenResourceError` after a
    failure.
    """

    def __init__(
        self, collection: Collection[T], events: Watch[T, Event[T] | Marker], store: Store[T]
    ) -> None:
        self._collection = collection
        self._events = events
        self._store = store
        self._feed = Feed(store)
        #: Who runs the transform and the indexers, if Trio's thread must not.
        self._caller = foreign_caller.get() if store.calls_user else None
        self._namespaced = True
        self._namespace: str | None = None
        #: Whether each namespace has a stream of its own. Else there is one, called `None`.
        self._split = False
        #: How far each stream has come, and the differences so far of those that are listing.
        self._versions: dict[str | None, str] = {}
        self._staged: dict[str | None, dict[ObjectKey, Entry[T] | None]] = {}
        #: How many lists each stream has begun.
        self._lists: Counter[str | None] = Counter()
        self._listed = trio.Event()

    def __repr__(self) -> str:
        state = "closed" if self._feed.closed else f"{len(self._store)} objects"
        return f"<Informer {self._events.id}, {state}>"

    @property
    def collection(self) -> Collection[T]:
        """What is cached."""
        return self._collection

    @property
    def resource_version(self) -> str:
        """The version of the collection that the cache shows; of several namespaces, the oldest."""
        self._feed.check_open()
        return reduce(lambda a, b: b if at_least(a, b) else a, self._versions.values())

    def __len__(self) -> int:
        self._feed.check_open()
        return len(self._store)

    def get(self, name: str, *, namespace: str | None = None) -> T | None:
        """The object called `name`, or `None`. `namespace` defaults to the collection's."""
        namespace = (namespace or self._namespace) if self._namespaced else None
        if namespace is None and self._namespaced:
            which = "several" if self._split else "all"
            raise ValueError(f"{name!r} needs namespace=, as the informer spans {which} namespaces")
        with self._store.lock:
            self._feed.check_open()
            entry = self._store.get(ObjectKey(namespace, name))
        return None if entry is None else entry.copy()

    def list(self, *, namespace: str | None = None) -> builtins.list[T]:
        """Every object, or those of one `namespace`, in no particular order."""
        if namespace is None or not self._namespaced:
            return self._snapshot(lambda: self._store)
        return self._snapshot(lambda: self._store.in_namespace(namespace))

    def by_index(self, index: str, value: Hashable) -> builtins.list[T]:
        """The objects for which the indexer named `index` gave `value`."""
        return self._snapshot(lambda: self._store.by_index(index, value))

    def _snapshot(self, select: Callable[[], Iterable[Entry[T]]]) -> builtins.list[T]:
        with self._store.lock:
            self._feed.check_open()
            entries = [*select()]
        return [entry.copy() for entry in entries]

    def subscribe(self, *, max_buffer_size: int = 1024) -> Subscription[T]:
        """What exists, as ADDED, and then every change, with `event.previous`.

        A subscriber holds up nobody. Once `max_buffer_size` changes wait for it, later ones
        merge per object until it has caught up.
        """
        check_count("max_buffer_size", max_buffer_size, zero=True)
        self._feed.check_open()
        return Subscription(self._feed, max_buffer_size)

    def statistics(self) -> WatchStatistics:
        """Those of the watch: `connected` and `last_contact` say how fresh the cache is."""
        return self._events.statistics()

    def _version_in(self, namespace: str | None) -> str:
        return self._versions.get(namespace if self._split else None, "")

    async def _start(self) -> None:
        items, streams = aiter(self._events), 1
        while len(self._versions) < streams:
            if self._caller:
                await self._handle_batch(items)
            else:
                self._handle(await anext(items))
            if self._split:
                streams = len(namespaces_of(self._collection))
        # Only now: the watch has done any discovery, and waited out a failing server.
        self._namespaced = (await self._collection.resolve()).namespaced
        self._namespace = self._collection.namespace

    async def _follow(self, scope: trio.CancelScope) -> None:
        try:
            with scope:
                items = aiter(self._events)
                while self._caller:
                    await self._handle_batch(items)
                while True:
                    # A loop may take many events in one scheduler turn. A subscriber takes one,
                    # so even a prompt one would fall behind, and have its changes merged.
                    hurry = self._staged or not self._feed.may_merge
                    self._handle(await anext(items if hurry else self._events))
        except BaseException as error:
            self._feed.close(error)
            raise

    async def _handle_batch(self, items: AsyncIterator[Event[T] | Marker]) -> None:
        def prepare(item: Event[T] | Marker) -> Entry[T] | None:
            if isinstance(item, Marker) or item.type is EventType.DELETED:
                return None
            return self._store.prepare(item.object, item.resource_version)

        assert self._caller
        batch = [await anext(items)]
        batch += [await anext(items) for _ in range(self._events.statistics().buffered)]
        entries = await self._caller.ask(lambda: [prepare(item) for item in batch])
        for item, entry in zip(batch, entries, strict=True):
            self._handle(item, entry)

    def _handle(self, item: Event[T] | Marker, prepared: Entry[T] | None = None) -> None:
        if isinstance(item, Event):
            stream = identity_of(item.object).namespace if self._split else None
            if stream in self._staged:
                self._stage(self._staged[stream], item, prepared)
            else:
                self._apply(stream, item, prepared)
            return
        stream = item.namespace if isinstance(item, NamespaceMarker) else None
        if item.type is MarkerType.SYNCING:
            self._split = stream is not None
            self._staged[stream] = {}
            self._lists[stream] += 1
        elif item.type is MarkerType.SYNCED:
            self._commit(stream, item.resource_version or "")
        elif item.resource_version:
            self._versions[stream] = item.resource_version

    def _stage(
        self, staged: dict[ObjectKey, Entry[T] | None], event: Event[T], prepared: Entry[T] | None
    ) -> None:
        if event.type is EventType.DELETED:
            staged[key_of(event.object)] = None
        else:
            entry = prepared or self._store.prepare(event.object, event.resource_version)
            staged[entry.key] = entry
            self._store.make_room_for(entry)

    def _commit(self, stream: str | None, version: str) -> None:
        """Show all the differences that a list found, in one step."""
        with self._store.lock:
            self._versions[stream] = version
            for key, latest in self._staged.pop(stream).items():
                if latest is None:
                    self._feed.publish(self._store.remove(key))
                else:
                    self._feed.publish(self._store.put(latest, synthetic=True))
        self._listed.set()
        self._listed = trio.Event()

    def _apply(self, stream: str | None, event: Event[T], prepared: Entry[T] | None) -> None:
        version, deleted = event.resource_version, event.type is EventType.DELETED
        entry = None if deleted else prepared or self._store.prepare(event.object, version)
        with self._store.lock:
            self._versions[stream] = version
            if entry is None:
                changes = self._store.remove(key_of(event.object), version)
            else:
                changes = self._store.put(entry, synthetic=False)
        self._feed.publish(changes)

    async def _list_again(self) -> None:
        before = self._lists.copy()
        while True:
            if not self._staged:
                if all(self._lists[stream] > begun for stream, begun in before.items()):
                    return
                list_again(self._events)
            await self._listed.wait()

    async def _resync(self, interval: float) -> None:
        while True:
            await trio.sleep(interval)
            self._feed.resync()


@asynccontextmanager
async def open_informer(
    collection: Collection[T],
    *,
    indexes: Mapping[str, Callable[[T], Iterable[Hashable]]] | None = None,
    transform: Callable[[T], T | None] | None = None,
    compress: bool = False,
    resync_interval: float | None = None,
    idle_timeout: float = 90.0,
    relist_interval: float | None = None,
    streaming_list: bool = False,
    retry: Retry = WATCH_RETRY,
    on_error: Callable[[Exception, T], object] | None = None,
    on_notice: Callable[[Notice], object] | None = None,
) -> AsyncIterator[Informer[T]]:
    """Keep a cache of `collection` up to date. The block is entered once the cache is full.

    An error that ends the watch cancels the block and is raised from it. So does one from an
    indexer or the transform, unless `on_error` takes it.

    Args:
        collection: What to cache.
        indexes: By name, functions that give a list of values for an object, for `by_index`.
        transform: Returns what to keep of an object, or changes it in place.
        compress: Keep the objects compressed, which makes the cache several times smaller and
            each read slower. Before Python 3.14, it needs the `compress` extra.
        resync_interval: Tell subscribers of each object again, from the cache, this often.
        idle_timeout: Seconds of silence after which the connection counts as dead.
        relist_interval: Compare with a fresh list after this many seconds, again and again.
        streaming_list: Ask for the existing objects as a stream, where the server can.
        retry: How long the watch waits after a failure, and when it gives up.
        on_error: A plain function that gets what an indexer or the transform raised, and the
            object. The object is then cached, but left out of that index, or not transformed.
        on_notice: A plain function that is told of connections, lists and failures.
    """
    check_plain_function("transform", transform, optional=True)
    check_plain_function("on_error", on_error, optional=True)
    for name, indexer in (indexes or {}).items():
        check_plain_function(f"indexes[{name!r}]", indexer)
    if resync_interval is not None:
        check_seconds("resync_interval", resync_interval)
    check_type("compress", compress, bool)
    compressor = None
    if compress:
        from ktrio._cache._compression import Compressor  # it needs an extra

        compressor = Compressor()
    store = Store(indexes or {}, transform, on_error, compressor)
    events = watch_each_namespace(
        collection,
        idle_timeout=idle_timeout,
        relist_interval=relist_interval,
        streaming_list=streaming_list,
        retry=retry,
        on_notice=on_notice,
    )
    async with events:
        informer = Informer(collection, events, store)
        await informer._start()
        # Shielded, so that cleanup code in a cancelled block still reads a live cache.
        scope = trio.CancelScope(shield=True)
        async with open_hidden_nursery() as nursery:
            nursery.start_soon(informer._follow, scope, name=f"ktrio.informer {events.id}")
            if resync_interval is not None:
                nursery.start_soon(informer._resync, resync_interval)
            try:
                yield informer
            except BaseException as error:
                # The nursery already holds the failure; its echo would make that a group.
                if not _only_echoes(error, informer._feed.failure):
                    raise
            finally:
                informer._feed.close()
                scope.cancel()
                nursery.cancel_scope.cancel()


def _only_echoes(error: BaseException, failure: BaseException | None) -> bool:
    if failure is None:
        return False
    if isinstance(error, BaseExceptionGroup):
        return all(_only_echoes(inner, failure) for inner in error.exceptions)
    echo = isinstance(error, trio.BrokenResourceError) and error.__cause__ is failure
    return echo or isinstance(error, trio.Cancelled)
