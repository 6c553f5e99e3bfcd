"""What one call wrote: what the caches have yet to show, and which events are only its echo."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import trio

from ktrio._cache import CacheView
from ktrio._controller._catch_up import Expectations
from ktrio._controller._echoes import can_have_made, content_of
from ktrio._controller._writes import Write, observe
from ktrio._transport import Call, Hook, Reply, Send
from ktrio._watch import Event, EventType

#: How many writes and wake-ups of one call are remembered. One beyond that counts as another's.
MAX_REMEMBERED = 1000
#: For how many writes the request is kept too. An older one is judged by its version alone.
_MAX_REQUESTS = 32


class OwnWrites(Hook):
    """The writes of one call to the kinds that its controller caches."""

    def __init__(self, caches: Sequence[CacheView[Any]]) -> None:
        self._caches = caches
        #: `None` until the call has made a write.
        self.expectations: Expectations | None = None
        #: Of what a call that did not fail has written, whatever the versions that it rested on.
        self.digest: int | None = None
        #: For each write on its way, the event of its end.
        self.in_flight: set[trio.Event] = set()
        #: By uid and version. A deletion may have no version.
        self._made: dict[tuple[str, str | None], None] = {}
        self._requests: deque[tuple[str, str | None, Call]] = deque(maxlen=_MAX_REQUESTS)

    async def attempt(self, server: str, call: Call, send: Send) -> Reply:
        type = call.resource
        if not (call.is_write and type):
            return await send(call)
        caches = [cache for cache in self._caches if cache.could_hold(server, type, call.namespace)]
        if not caches:
            return await send(call)
        self.in_flight.add(ended := trio.Event())
        try:
            return await observe(call, send, lambda write: self.record(caches, call, write))
        finally:
            self.in_flight.remove(ended)
            ended.set()

    def record(self, caches: Sequence[CacheView[Any]], call: Call, write: Write) -> None:
        self.expectations = self.expectations or Expectations()
        for cache in caches:
            self.expectations.add(cache, write)
        if write.uid and write.outcome != "unknown":
            self._made[write.uid, write.resource_version] = None
            self._requests.append((write.uid, write.resource_version, call))
        if len(self._made) > MAX_REMEMBERED:
            del self._made[next(iter(self._made))]

    def close(self) -> None:
        """The call is over, though a task that it started elsewhere may go on writing."""
        self._caches = ()

    def forget_requests(self) -> None:
        self.digest = hash(tuple(content_of(call) for _, _, call in self._requests))
        self._requests.clear()

    def has_version_of(self, event: Event[Any]) -> bool:
        metadata = event.object.metadata
        if (metadata.uid, event.resource_version) in self._made:
            return True
        deleted = event.type is EventType.DELETED or metadata.deletion_timestamp is not None
        return deleted and (metadata.uid, None) in self._made

    def explains(self, event: Event[Any], *, own_object: bool) -> bool:
        """Whether `event` is no news to the call. A new spec is news, whoever wrote it."""
        if not self.has_version_of(event):
            return False
        old, new = event.previous, event.object
        if old is None or event.type is EventType.DELETED:
            return True
        began = old.metadata.deletion_timestamp != new.metadata.deletion_timestamp
        if own_object and (began or old.metadata.generation != new.metadata.generation):
            return False
        made = new.metadata.uid, event.resource_version
        calls = [call for uid, version, call in self._requests if (uid, version) == made]
        return not calls or any(
            call.verb == "delete" or can_have_made(call, old, new) for call in calls
        )
