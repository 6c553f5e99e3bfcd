"""`WorkQueue`: keys that wait for a worker."""

import heapq
import itertools
import math
import random
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Hashable
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

import attrs
import trio

from ktrio._core import Retry, check_type

K = TypeVar("K", bound=Hashable)

KEY_RETRY = Retry.for_reconciles()
#: While both kinds of key wait, one in so many is a routine one.
_ROUTINE_SHARE = 4


@attrs.frozen(kw_only=True)
class QueueStatistics:
    """A snapshot from `WorkQueue.statistics`."""

    ready: int
    """Keys that wait for a worker."""
    delayed: int
    """Keys that wait for their time."""
    in_progress: int
    """Keys that are with a worker."""
    failing: int
    """Keys that were retried and not yet forgotten."""
    longest_in_progress: float = attrs.field(default=0.0, eq=False)
    """Seconds for which the oldest key in progress has been with its worker."""


class _Budget(Generic[K]):
    """A token bucket in which a key holds at most one place."""

    def __init__(self, rate: float, burst: int) -> None:
        self._interval = 1 / rate
        self._burst = burst
        #: When it will be full again.
        self._refilled = -math.inf
        self.holders: set[K] = set()

    def reserve(self, key: K, longest: float) -> float:
        """Seconds until the turn of `key`, which are never more than `longest`."""
        now = trio.current_time()
        refilled = max(self._refilled, now) + self._interval
        wait = refilled - self._burst * self._interval - now
        if wait > longest:
            return longest * random.uniform(0.5, 1.0)  # spread out, since they exceed the rate
        self._refilled = refilled
        self.holders.add(key)
        return wait

    def refund(self, key: K) -> None:
        """Else a key that is woken early, and fails each time, runs up a debt for all others."""
        if key in self.holders:
            self.holders.remove(key)
            self._refilled -= self._interval


class WorkQueue(Generic[K]):
    """First in, first out. A key waits at most once, and is never with two workers.

    The queue has no task of its own, so there is nothing to close: cancel the workers.

    Args:
        retry: The backoff of each key. No retry waits longer than its `max_delay`.
        retry_rate: How many retries a second all keys together get, as far as `max_delay` allows.
            First retries are counted apart, so that keys which keep failing do not hold them up.
        retry_burst: How many retries may come at once before that rate applies.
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
        #: For first retries, and for later ones.
        self._budgets = [_Budget[K](retry_rate, retry_burst) for _ in range(2)]
        self._failures: dict[K, int] = {}
        self._ready: OrderedDict[K, None] = OrderedDict()
        #: Keys that yield to those above: a controller's first list and resyncs.
        self._routine: OrderedDict[K, None] = OrderedDict()
        self._turns = itertools.cycle(range(1, _ROUTINE_SHARE + 1))
        #: Keys with a worker, and where each goes afterwards if it was added again meanwhile.
        self._taken: dict[K, OrderedDict[K, None] | None] = {}
        #: Since when each key has been in progress.
        self._began: dict[K, float] = {}
        #: Each delayed key's entry in the heap, which also holds the entries that it superseded.
        self._delayed: dict[K, tuple[float, int, K]] = {}
        self._heap: list[tuple[float, int, K]] = []
        self._sequence = itertools.count()  # so that keys are never compared
        #: Kept, since `trio.current_time` does not work in the thread that reads the metrics.
        self._clock: trio.abc.Clock | None = None
        self._idle = trio.lowlevel.ParkingLot()
        #: How many workers want a key. Those that are not in `_idle` are about to look for one.
        self._seekers = 0
        #: Each idle worker's scope, and the one among them that ends with the earliest delay.
        self._sleepers: dict[trio.CancelScope, None] = {}
        self._timer: trio.CancelScope | None = None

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
        arrived = sum(
            key not in self._ready and key not in self._routine and key not in self._taken
            for key in due
        )
        began = self._began.copy().values()
        return QueueStatistics(
            ready=len(self._ready) + len(self._routine) + arrived,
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
        if self._idle:
            self._set_timer()

    def retry(self, key: K) -> float | None:
        """Count a failure and queue `key` after its backoff, which is returned.

        At the `max_attempts`th failure in a row, forget the key instead and return `None`.
        """
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        if failures == self._retry.max_attempts:
            self.forget(key)
            return None
        self._refund(key)
        turn = self._budgets[failures > 1].reserve(key, self._retry.max_delay)
        delay = max(self._retry.delay(failures), turn)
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
        self._seekers += 1
        try:
            self._promote()
            while not (self._ready or self._routine):
                await self._sleep()
                self._promote()
            is_routine = not self._ready or (self._routine and next(self._turns) == _ROUTINE_SHARE)
            key, _ = (self._routine if is_routine else self._ready).popitem(last=False)
        finally:  # others take over what this worker was counted on for
            self._seekers -= 1
            self._wake()
            if self._idle:
                self._set_timer()
        self._taken[key] = None
        self._clock = trio.lowlevel.current_clock()
        self._began[key] = self._clock.current_time()
        return key

    async def _sleep(self) -> None:
        with trio.CancelScope() as scope:
            self._sleepers[scope] = None
            try:
                self._set_timer()
                await self._idle.park()
            finally:
                del self._sleepers[scope]
                if self._timer is scope:
                    self._timer = None

    def _set_timer(self) -> None:
        """Have one idle worker wake for the earliest delay. Until then it sleeps on."""
        if self._heap and self._sleepers:
            # The newest, which is the last that a key would wake.
            self._timer = self._timer or next(reversed(self._sleepers))
            self._timer.deadline = self._heap[0][0]

    def _wake(self) -> None:
        """Wake a worker, if more keys wait than workers are on their way."""
        waiting = len(self._ready) + len(self._routine)
        on_their_way = self._seekers - len(self._idle)
        if self._idle and waiting > on_their_way:
            self._idle.unpark()

    def _release(self, key: K) -> None:
        self._began.pop(key, None)
        if (line := self._taken.pop(key)) is not None:
            self._enqueue(key, routine=line is self._routine)

    def _enqueue(self, key: K, *, routine: bool = False) -> None:
        line = self._routine if routine else self._ready
        if key in self._taken:
            if self._taken[key] is not self._ready:
                self._taken[key] = line
        elif key in self._routine:
            if not routine:
                line[key] = self._routine.pop(key)
        elif key not in self._ready:
            line[key] = None
            self._wake()

    def _promote(self) -> None:
        while self._heap and self._heap[0][0] <= trio.current_time():
            entry = heapq.heappop(self._heap)
            key = entry[2]
            if self._delayed.get(key) is entry:
                del self._delayed[key]
                for budget in self._budgets:
                    budget.holders.discard(key)
                self._enqueue(key)

    def _compact(self) -> None:
        if len(self._heap) > 2 * len(self._delayed):
            self._heap = sorted(self._delayed.values())

    def _refund(self, key: K) -> None:
        for budget in self._budgets:
            budget.refund(key)


class ControllerQueue(WorkQueue[K]):
    """What a controller needs of its queue beyond the public methods."""

    def acquire(self) -> Awaitable[K]:
        """The first half of `take`, for a key that another task may give back."""
        return self._acquire()

    def add_routine(self, key: K) -> None:
        """Queue `key` behind the changes, which still leave it a share of the turns."""
        self._enqueue(key, routine=True)

    def mark_fresh(self, key: K) -> None:
        """The worker is about to read `key`, so what has woken it so far needs no further turn."""
        self._taken[key] = None

    def release(self, key: K) -> None:
        self._release(key)

    def cancel_delay(self, key: K) -> None:
        """Drop the timer of `key`, be it a requeue or a retry."""
        if self._delayed.pop(key, None):
            self._compact()
            self._refund(key)

    def set_in_progress(self, key: K, in_progress: bool) -> None:
        """Whether a taken key counts in the statistics. A task that runs for days is not hung."""
        if in_progress:
            self._began.setdefault(key, trio.current_time())
        else:
            self._began.pop(key, None)
