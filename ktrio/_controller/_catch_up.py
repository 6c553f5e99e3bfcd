"""Waiting until caches show what the server has, so that a call never sees the past."""

from collections import deque
from collections.abc import Callable
from typing import Any

import attrs
import trio

from ktrio._cache import CacheView, is_ordered
from ktrio._client import matches_filters
from ktrio._controller._writes import Write
from ktrio._core import KtrioError, ObjectKey, Retry, key_of

# A relist or a bookmark can move a cache past a write with no event for that object.
_RECHECK_SECONDS = 1.0
_POLL_SECONDS = 0.02
#: How long a healthy watch may take to show what a list has shown.
_PATIENCE = 2.0
_LIST_RETRY = Retry(initial_delay=1.0, max_delay=10.0)


@attrs.frozen
class _Expected:
    """What one cache will show of one object."""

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


class Arrivals:
    """Wakes those who wait for any cache to show a change of some key."""

    def __init__(self, recheck: float = _RECHECK_SECONDS) -> None:
        self._recheck = recheck
        self._events: dict[ObjectKey, trio.Event] = {}

    def announce(self, key: ObjectKey) -> None:
        if (event := self._events.pop(key, None)) is not None:
            event.set()

    async def wait(self, key: ObjectKey) -> None:
        event = self._events.setdefault(key, trio.Event())
        try:
            with trio.move_on_after(self._recheck):
                await event.wait()
        finally:
            if not event.is_set():
                self.announce(key)  # so that no entry outlives its waiters


class Expectations:
    """What some caches have yet to show."""

    def __init__(self) -> None:
        #: In order. A deletion looks shown too early until the creation before it is.
        self._expected: deque[_Expected] = deque()
        #: Where only the server can say what there is to wait for.
        self._unknown: dict[tuple[CacheView[Any], ObjectKey], None] = {}

    def add(self, cache: CacheView[Any], write: Write) -> None:
        if expected := _expect(cache, write):
            self._expected.append(expected)
        else:
            self.add_unknown(cache, write.key)
        while self._expected and self._expected[0].is_shown():  # a task may write for months
            self._expected.popleft()

    def add_unknown(self, cache: CacheView[Any], key: ObjectKey) -> None:
        self._unknown[cache, key] = None

    async def wait(
        self, arrivals: Arrivals, patience: float, on_lag: Callable[[CacheView[Any]], None]
    ) -> None:
        """A cache that has not shown it all after `patience` seconds is filled from a new list."""
        while self._unknown or self._expected:
            with trio.move_on_after(patience):
                await self._ask()
                return await self._follow(arrivals)
            cache = next(iter(self._unknown))[0] if self._unknown else self._expected[0].cache
            on_lag(cache)
            await cache.list_again()
            # That list is the truth, even if its versions are lower, as after a restore of etcd.
            self._unknown = {entry: None for entry in self._unknown if entry[0] is not cache}
            self._expected = deque(each for each in self._expected if each.cache is not cache)

    async def _ask(self) -> None:
        failures = 0
        while self._unknown:
            cache, key = next(iter(self._unknown))
            try:
                self._expected += await _as_on_the_server(cache, key)
            except KtrioError:
                failures += 1
                await trio.sleep(_LIST_RETRY.delay(failures))
            else:
                del self._unknown[cache, key]

    async def _follow(self, arrivals: Arrivals) -> None:
        while self._expected:
            if self._expected[0].is_shown():
                self._expected.popleft()
            else:
                await arrivals.wait(self._expected[0].key)


async def catch_up(cache: CacheView[Any]) -> None:
    """Wait until `cache` shows all that the server has now."""
    expectations = Expectations()
    expectations.add_unknown(cache, ObjectKey(None, ""))
    await expectations.wait(Arrivals(_POLL_SECONDS), _PATIENCE, lambda _: None)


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
