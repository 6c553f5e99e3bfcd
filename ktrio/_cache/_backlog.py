"""What one subscriber has yet to receive, bounded by the number of objects. No I/O."""

from collections import OrderedDict, deque
from collections.abc import Iterable
from typing import Generic, TypeVar

from ktrio._cache._store import Delta, Entry
from ktrio._core import ObjectKey
from ktrio._watch import EventType
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)


class Backlog(Generic[T]):
    """Four queues, each served only when those before it are empty."""

    def __init__(self, existing: Iterable[Entry[T]], max_buffer_size: int) -> None:
        self._max_buffer_size = max_buffer_size
        # Apart from the buffer, or a large cache would make every new subscriber a slow one.
        self._existing = deque(existing)
        self._exact: deque[Delta[T]] = deque()
        #: Per object, one change, or a DELETED and then an ADDED.
        self._merging: OrderedDict[ObjectKey, list[Delta[T]]] = OrderedDict()
        # Last, so that a resync neither delays real changes nor makes them merge.
        self._resync: OrderedDict[ObjectKey, Entry[T]] = OrderedDict()
        #: Changes that merging has done away with.
        self.merged = 0

    def __len__(self) -> int:
        merging = sum(map(len, self._merging.values()))
        return len(self._existing) + len(self._exact) + merging + len(self._resync)

    def push(self, change: Delta[T]) -> None:
        key = change.entry.key
        self._resync.pop(key, None)
        # Once merging, always merging until it is drained, or a change could overtake another.
        if not self._merging and len(self._exact) < self._max_buffer_size:
            self._exact.append(change)
            return
        pending = self._merging.setdefault(key, [])
        type, previous = change.type, change.previous
        if pending and pending[-1].type is not EventType.DELETED:
            earlier = pending.pop()
            previous = earlier.previous
            self.merged += 1
            if earlier.type is EventType.ADDED and type is EventType.DELETED:
                self.merged += 1  # the subscriber never knew of it
                if not pending:
                    del self._merging[key]
                return
            if earlier.type is EventType.ADDED:
                type = EventType.ADDED
        # Synthetic, since objects no longer come in the order of their versions.
        pending.append(Delta(type, change.entry, previous, change.version, True))

    def resync(self, entries: Iterable[Entry[T]]) -> None:
        self._resync.update((entry.key, entry) for entry in entries)

    def pop(self) -> Delta[T] | None:
        if self._existing:
            entry = self._existing.popleft()
            return Delta(EventType.ADDED, entry, None, entry.version, True)
        if not self._exact and self._merging:
            self._exact += self._merging.popitem(last=False)[1]
        if self._exact:
            return self._exact.popleft()
        if self._resync:
            _, entry = self._resync.popitem(last=False)
            return Delta(EventType.MODIFIED, entry, entry, entry.version, True)
        return None

    def clear(self) -> None:
        for queue in (self._existing, self._exact, self._merging, self._resync):
            queue.clear()
