"""What one call wrote: when the caches show it, and which events are only its echo."""

from collections import deque
from collections.abc import Sequence
from typing import Any, Self

import attrs
import trio

from ktrio._cache import CacheView, is_ordered
from ktrio._client import matches_filters
from ktrio._controller._writes import Write
from ktrio._core import KtrioError, ObjectKey, key_of
from ktrio._watch import Event, EventType

#: For how long a key waits for the caches.
MAX_WAIT = 30.0
# A relist or a bookmark can move a cache past a write with no event for that object.
_RECHECK_SECONDS = 1.0
#: How many writes and wake-ups of one call are remembered. One beyond that counts as another's.
MAX_REMEMBERED = 1000


@attrs.frozen
class _Expected:
    """What one cache will show of one write."""

    cache: CacheView[Any]
    key: ObjectKey
    version: str | None
    #: The uid of an object that the cache may drop, and then never show at `version`.
    leaving: str | None = None
    deleting: bool = False

    def is_shown(self) -> bool:
        if self.version and self.cache.has_reached(self.key, self.version):
            return True
        if self.leaving is None:
            return False
        cached = self.cache.metadata(self.key)
        if cached is None or cached.uid != self.leaving:
            return True
        return self.deleting and cached.deletion_timestamp is not None


@attrs.frozen
class Change:
    """Enough of an event to tell whether a write of ours made it."""

    uid: str
    version: str
    deleted: bool
    #: Of the controller's own object. A write that changes nothing is answered with the version
    #: of someone else's, so a version alone must not pass a user's edit off as ours.
    new_spec: bool = False
    new_metadata: bool = False

    @classmethod
    def of(cls, event: Event[Any], *, own_object: bool) -> Self:
        new = event.object.metadata
        deleted = event.type is EventType.DELETED or new.deletion_timestamp is not None
        if not own_object or event.previous is None:
            return cls(new.uid, event.resource_version, deleted)
        old = event.previous.metadata
        return cls(
            new.uid,
            event.resource_version,
            deleted,
            (old.generation, old.deletion_timestamp) != (new.generation, new.deletion_timestamp),
            (old.labels, old.annotations) != (new.labels, new.annotations),
        )


class Arrivals:
    """Wakes those who wait for any cache to show a change of some key."""

    def __init__(self) -> None:
        self._events: dict[ObjectKey, trio.Event] = {}

    def announce(self, key: ObjectKey) -> None:
        if (event := self._events.pop(key, None)) is not None:
            event.set()

    async def wait(self, key: ObjectKey) -> None:
        event = self._events.setdefault(key, trio.Event())
        try:
            with trio.move_on_after(_RECHECK_SECONDS):
                await event.wait()
        finally:
            if not event.is_set():
                self.announce(key)  # so that no entry outlives its waiters


class OwnWrites:
    """The writes of one call to the kinds that its controller caches."""

    def __init__(self, caches: Sequence[CacheView[Any]]) -> None:
        self._caches = caches
        #: Whether the call has made any.
        self.any = False
        #: In order. A deletion looks shown too early until the creation before it is.
        self._expected: deque[_Expected] = deque()
        #: Where only the server can say what there is to wait for.
        self._unknown: dict[tuple[CacheView[Any], ObjectKey], None] = {}
        #: The subresource of each write, by uid and version. A deletion may have no version.
        self._made: dict[tuple[str, str | None], str | None] = {}

    def record(self, write: Write) -> None:
        """The observer of the call's writes."""
        for cache in self._caches:
            if not cache.could_hold(write.server, write.type, write.key.namespace):
                continue
            self.any = True
            if expected := _expect(cache, write):
                self._expected.append(expected)
            else:
                self._unknown[cache, write.key] = None
            if write.uid and write.outcome != "unknown":
                self._made[write.uid, write.resource_version] = write.subresource
        # The task of `run_per_object` may write for months.
        while self._expected and self._expected[0].is_shown():
            self._expected.popleft()
        if len(self._made) > MAX_REMEMBERED:
            del self._made[next(iter(self._made))]

    def close(self) -> None:
        """The call is over, though a task that it started elsewhere may go on writing."""
        self._caches = ()

    def has_version_of(self, change: Change) -> bool:
        made = self._made
        return (change.uid, change.version) in made or (
            change.deleted and (change.uid, None) in made
        )

    def explains(self, change: Change) -> bool:
        """Whether `change` is no news to the call."""
        wrote_subresource = self._made.get((change.uid, change.version)) is not None
        beyond_us = change.new_spec or (change.new_metadata and wrote_subresource)
        return self.has_version_of(change) and not beyond_us

    async def wait_until_shown(self, arrivals: Arrivals) -> CacheView[Any] | None:
        """Returns the cache that still lags after `MAX_WAIT`, if any."""
        with trio.move_on_after(MAX_WAIT):
            while self._unknown:
                cache, key = next(iter(self._unknown))
                try:
                    self._expected += await _as_on_the_server(cache, key)
                except KtrioError:
                    await trio.sleep(_RECHECK_SECONDS)
                else:
                    del self._unknown[cache, key]
            while self._expected:
                cache = self._expected[0].cache
                if self._expected[0].is_shown():
                    self._expected.popleft()
                else:
                    await arrivals.wait(self._expected[0].key)
            return None
        self._unknown.clear()
        self._expected.clear()
        return cache


def _expect(cache: CacheView[Any], write: Write) -> _Expected | None:
    """`None` if only the server can tell."""
    key, uid, version = write.key, write.uid, write.resource_version
    if write.outcome == "unknown" or not uid or (version and not is_ordered(version)):
        return None
    if write.outcome != "stored" or write.object is None:
        return _Expected(cache, key, version, uid, deleting=write.outcome == "deleting")
    stays = matches_filters(cache.informer.collection, write.object)
    return None if stays is None else _Expected(cache, key, version, None if stays else uid)


async def _as_on_the_server(cache: CacheView[Any], key: ObjectKey) -> list[_Expected]:
    """Expect what a list says now: of `key`, or of its namespace if it has no name."""
    collection = cache.informer.collection.metadata_only()
    if key.namespace:
        collection = collection.in_namespace(key.namespace)
    if key.name:  # which the server may not have accepted, and `with_name` would refuse
        collection = collection.with_field("metadata.name", key.name)
    cached = cache.uids(key)  # before the list, so that what it lacks has surely left
    listed = await collection.list()
    expected = []
    for obj in listed:
        cached.pop(key_of(obj), None)
        if version := obj.metadata.resource_version:
            expected.append(_Expected(cache, key_of(obj), version))
    return expected + [_Expected(cache, k, listed.resource_version, u) for k, u in cached.items()]
