"""`WorkQueue`: keys that wait for a worker."""

import heapq
import itertools
import math
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Hashable
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

import attrs
import trio

from ktrio._core import Retry, check_type

K = TypeVar("K", bound=Hashable)

KEY_RETRY = Retry.for_reconciles()


@attrs.frozen(kw_only=True)
class QueueStatistics:
    """A snapshot from `WorkQueue.statistics`."""

    #: Keys that wait for a worker.
    ready: int
    #: Keys that wait for their time.
    delayed: int
    in_progress: int
    #: Keys that were retried and not yet forgotten.
    failing: int
    #: Seconds for which the oldest key in progress has been with its worker.
    longest_in_progress: float = attrs.field(default=0.0, eq=False)


class WorkQueue(Generic[K]):
    """First in, first out. A key waits at most once, and is never with two workers.

    `retry` is the backoff of each key. All keys together are retried at most `retry_rate` times
    a second, after a burst of `retry_burst`. The queue has no task of its own, so there is
    nothing to close: cancel the workers.
    """

    def __init__(
        self, *, retry: Retry = KEY_RETRY, retry_rate: float = 10.0, retry_burst: int = 100
    ) -> None:
        check_type("retry", retry, Retry)
        if not retry_rate > 0:
            raise ValueError(f"retry_rate must be above 0 a second, not {retry_rate}")
        if not retry_burst >= 1:
            raise ValueError(f"retry_burst must be at least 1, not {retry_burst}")
        self._retry = retry
        self._interval = 1 / retry_rate
        self._burst = retry_burst
        #: When the token bucket will be full again.
        self._refilled = -math.inf
        #: Delayed keys that hold a token of the bucket.
        self._reserved: set[K] = set()
        self._failures: dict[K, int] = {}
        self._ready: OrderedDict[K, None] = OrderedDict()
        #: Keys with a worker, and whether each was added again meanwhile.
        self._taken: dict[K, bool] = {}
        #: Since when each key has been in progress.
        self._began: dict[K, float] = {}
        #: Each delayed key's entry in the heap, which also holds the entries that it superseded.
        self._delayed: dict[K, tuple[float, int, K]] = {}
        self._heap: list[tuple[float, int, K]] = []
        self._sequence = itertools.count()  # so that keys are never compared
        #: Kept, since `trio.current_time` does not work in the thread that reads the metrics.
        self._clock: trio.abc.Clock | None = None
        self._idle = trio.lowlevel.ParkingLot()

    def __len__(self) -> int:
        """How many keys wait for a worker."""
        return self.statistics().ready

    def __repr__(self) -> str:
        return f"<WorkQueue of {len(self)}>"

    def statistics(self) -> QueueStatistics:
        """How many keys are in each state. It may be called from any thread."""
        # Only `add` and `take` move a due key on, and neither comes while every worker is stuck.
        # Each container is copied in one step, as this may run in another thread.
        now = self._clock.current_time() if self._clock else -math.inf
        due = []
        if any(time <= now for time, _, _ in self._heap[:1]):
            due = [key for time, _, key in self._delayed.copy().values() if time <= now]
        arrived = sum(key not in self._ready and key not in self._taken for key in due)
        began = self._began.copy().values()
        return QueueStatistics(
            ready=len(self._ready) + arrived,
            delayed=max(len(self._delayed) - len(due), 0),
            in_progress=len(began),
            failing=len(self._failures),
            longest_in_progress=max(now - min(began), 0.0) if began else 0.0,
        )

    def add(self, key: K, *, after: float = 0.0) -> None:
        """Queue `key`, now or in `after` seconds. Of several delays the earliest wins.

        A key that a worker has is queued again when that worker is done.
        """
        if not 0 <= after < math.inf:
            raise ValueError(f"a delay must be finite and not negative, not {after}")
        self._promote()
        if not after:
            self._enqueue(key)
            return
        self._clock = trio.lowlevel.current_clock()
        entry = trio.current_time() + after, next(self._sequence), key
        if key in self._delayed and self._delayed[key] < entry:
            return
        self._delayed[key] = entry
        heapq.heappush(self._heap, entry)
        self._compact()
        if self._heap[0] is entry:
            self._idle.unpark_all()  # each sleeps until a later time

    def retry(self, key: K) -> float | None:
        """Count a failure and queue `key` after its backoff, which is returned.

        At the `max_attempts`th failure in a row, forget the key instead and return `None`.
        """
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        if failures == self._retry.max_attempts:
            self.forget(key)
            return None
        self._refund(key)
        self._reserved.add(key)
        now = trio.current_time()
        self._refilled = max(self._refilled, now) + self._interval
        next_token = self._refilled - self._burst * self._interval
        delay = max(self._retry.delay(failures), next_token - now)
        self.add(key, after=delay)
        return delay

    def forget(self, key: K) -> None:
        """Reset the backoff of `key`. Nothing else does, so call this after each success."""
        self._failures.pop(key, None)

    @asynccontextmanager
    async def take(self) -> AsyncIterator[K]:
        """Wait for a key, and hold it for the block. A cancelled wait takes nothing."""
        key = await self._acquire()
        try:
            yield key
        finally:
            self._release(key)

    async def _acquire(self) -> K:
        await trio.lowlevel.checkpoint()
        self._promote()
        while not self._ready:
            if self._heap:
                with trio.move_on_at(self._heap[0][0]):
                    await self._idle.park()
            else:
                await self._idle.park()
            self._promote()
        key, _ = self._ready.popitem(last=False)
        self._taken[key] = False
        self._clock = trio.lowlevel.current_clock()
        self._began[key] = self._clock.current_time()
        return key

    def _release(self, key: K) -> None:
        self._began.pop(key, None)
        if self._taken.pop(key):
            self._enqueue(key)

    def _enqueue(self, key: K) -> None:
        if key in self._taken:
            self._taken[key] = True
        elif key not in self._ready:
            self._ready[key] = None
            if self._idle:
                self._idle.unpark()

    def _promote(self) -> None:
        while self._heap and self._heap[0][0] <= trio.current_time():
            entry = heapq.heappop(self._heap)
            key = entry[2]
            if self._delayed.get(key) is entry:
                del self._delayed[key]
                self._reserved.discard(key)
                self._enqueue(key)

    def _compact(self) -> None:
        if len(self._heap) > 2 * len(self._delayed):
            self._heap = sorted(self._delayed.values())

    def _refund(self, key: K) -> None:
        """Else a key that is woken early, and fails each time, runs up a debt for all others."""
        if key in self._reserved:
            self._reserved.remove(key)
            self._refilled -= self._interval


class ControllerQueue(WorkQueue[K]):
    """What a controller needs of its queue beyond the public methods."""

    def acquire(self) -> Awaitable[K]:
        """The first half of `take`, for a key that another task may give back."""
        return self._acquire()

    def release(self, key: K) -> None:
        self._release(key)

    def cancel_delay(self, key: K) -> None:
        """Drop the timer of `key`, be it a requeue or a retry."""
        if self._delayed.pop(key, None):
            self._compact()
        if self._reserved:
            self._refund(key)

    def set_in_progress(self, key: K, in_progress: bool) -> None:
        """Whether a taken key counts in the statistics. A task that runs for days is not hung."""
        if in_progress:
            self._began.setdefault(key, trio.current_time())
        else:
            self._began.pop(key, None)
