"""`Runner`: takes keys from the queue, and makes one call at a time for each."""

import contextvars
import logging
import math
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any, Generic, Literal, TypeVar

import attrs
import msgspec
import trio

from ktrio._cache import CacheView
from ktrio._controller import _notices as notices
from ktrio._controller._child_set import owned_caches
from ktrio._controller._cleanup import Cleanup
from ktrio._controller._failures import severity, unwrap
from ktrio._controller._own_writes import (
    MAX_REMEMBERED,
    MAX_WAIT,
    Arrivals,
    Change,
    OwnWrites,
)
from ktrio._controller._queue import ControllerQueue
from ktrio._controller._writes import WriteObserver
from ktrio._core import Notice, Notifier, ObjectKey, printable
from ktrio._election import while_leading
from ktrio._transport import current_hooks, hooked_reconcile, using_hooks
from ktrio._watch import Event
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)

logger = logging.getLogger("ktrio")

# An object spins if so many calls are woken by their own writes within so many seconds.
_SPIN_CALLS, _SPIN_SECONDS = 20, 10.0
_SPIN_WARNING_INTERVAL = 600.0


@attrs.frozen(kw_only=True)
class Setup(Generic[T]):
    """What a runner works with, once the caches have synced."""

    name: str
    cache: CacheView[T]
    owned: Sequence[CacheView[Any]]
    #: All of them, the two above included.
    caches: Sequence[CacheView[Any]]
    cleanup: Cleanup[T] | None
    queue: ControllerQueue[ObjectKey]
    notifier: Notifier
    #: Whether there is an `on_notice`.
    has_listener: bool


# Structs, as they are built for each call and each object.
class Step(msgspec.Struct):
    """What an object needs next."""

    kind: Literal["add finalizer", "call", "cleanup"]
    uid: str
    version: str | None
    run: Callable[[], Awaitable[object]]


class State(msgspec.Struct):
    """What is kept of an object between calls. It ends with the object, as its timers do."""

    uid: str
    #: The version that the last call was given, and what that call wrote, if anything.
    version: str | None = None
    writes: OwnWrites | None = None
    failed: bool = False
    #: While a call runs, the changes that woke the object. An event can overtake the reply to
    #: the write that made it, so they are judged afterwards.
    changes: list[Change] | None = None
    woke_itself: bool = False
    #: When the last calls woke themselves.
    spins: deque[float] | None = None
    spin_warned_at: float = -math.inf


class Runner(Generic[T]):
    def __init__(
        self,
        setup: Setup[T],
        function: Callable[[T], Awaitable[object]],
        *,
        workers: int = 1,
        timeout: float = math.inf,
        grace_period: float = 0.0,
    ) -> None:
        self.arrivals = Arrivals()
        self._setup = setup
        self._queue = setup.queue
        self._function = function
        self._workers = workers
        self._timeout = timeout
        self._grace_period = grace_period
        self._states: dict[ObjectKey, State] = {}
        #: The scope of each call in progress that has one.
        self._calls: set[trio.CancelScope] = set()
        self._call_ended = trio.lowlevel.ParkingLot()

    def wants(
        self, key: ObjectKey, event: Event[T], changed: Callable[[T, T], bool] | None
    ) -> bool:
        """Whether an event of the controller's own cache should wake its object."""
        old, new = event.previous, event.object
        if old is None or changed is None:
            return True
        if old.metadata.resource_version == new.metadata.resource_version:
            return True  # deleted or resynced
        cleanup = self._setup.cleanup
        return bool(cleanup and cleanup.bears_on(old, new)) or changed(old, new)

    def wake(
        self, key: ObjectKey, event: Event[Any] | None = None, *, own_object: bool = False
    ) -> None:
        """Queue `key`, unless `event` is the echo of a call that failed and has its backoff."""
        state = self._states.get(key)
        if state is None or state.writes is None or event is None or event.synthetic:
            self._queue.add(key)  # an event from a list may sum up the changes of many writers
            return
        change = Change.of(event, own_object=own_object)
        if state.changes is not None and len(state.changes) < MAX_REMEMBERED:
            state.changes.append(change)
        else:
            self._judge(key, state, change)

    def _judge(self, key: ObjectKey, state: State, change: Change) -> None:
        writes = state.writes
        if not (state.failed and writes and writes.explains(change)):
            self._queue.add(key)
            if writes and writes.has_version_of(change):
                self._count_spin(key, state)

    def gone(self, key: ObjectKey, uid: str) -> None:
        """The object was deleted, or has left the filters."""
        if key in self._states and self._states[key].uid == uid:
            self._forget(key)
        if self._setup.cleanup:
            self._setup.cleanup.forget(key)

    async def run(self, nursery: trio.Nursery) -> None:
        owned_caches.set(self._setup.owned)  # each worker inherits it
        for _ in range(self._workers):
            nursery.start_soon(self._work, nursery, name=f"{self._setup.name} worker")
        try:
            await trio.sleep_forever()
        finally:
            await self._drain()

    async def _drain(self) -> None:
        try:
            with trio.move_on_after(self._grace_period, shield=True), while_leading():
                while self._calls:
                    await self._call_ended.park()
        finally:
            for scope in self._calls:
                scope.cancel()

    async def _work(self, nursery: trio.Nursery) -> None:
        task, context = trio.lowlevel.current_task(), contextvars.copy_context()
        while True:
            # Each call gets a fresh context, from the checkpoint on the next line. A task for each
            # would do the same, and cost more than all else that a call needs.
            task.context = context.copy()
            await self._serve(await self._queue.acquire(), nursery)

    async def _serve(self, key: ObjectKey, nursery: trio.Nursery) -> None:
        """Take the next step for `key`, which is released once the caches show its writes."""
        writes = OwnWrites(self._setup.caches)
        try:
            await trio.lowlevel.checkpoint_if_cancelled()  # no call begins once we drain
            if step := self._next_step(key):
                await self._process(key, step, writes)
            else:
                self._forget(key)
        except BaseException:
            self._queue.release(key)
            raise
        if writes.any:
            # The key stays taken, so whatever wakes it meanwhile waits too. The worker is free.
            self._queue.set_in_progress(key, False)
            nursery.start_soon(self._settle, key, writes, name=f"{self._setup.name} own writes")
        else:
            self._queue.release(key)

    async def _settle(self, key: ObjectKey, writes: OwnWrites) -> None:
        try:
            if cache := await writes.wait_until_shown(self.arrivals):
                self._emit(logging.WARNING, notices.CacheLagging, key, cache.resource, MAX_WAIT)
        finally:
            self._queue.release(key)

    def _next_step(self, key: ObjectKey) -> Step | None:
        found, cleanup = self._setup.cache.read(key), self._setup.cleanup
        if cleanup is None:
            return found and self._call_step(*found)
        if found is None or cleanup.is_outdated(found[0]):
            due = cleanup.due_outside(key)
            if due is None:
                return None
            return Step(
                "cleanup", due.uid, due.resource_version, partial(cleanup.fetch_and_run, due)
            )
        obj, uid, version = found
        if cleanup.is_due(obj.metadata):
            return Step("cleanup", uid, version, partial(cleanup.run, obj))
        if obj.metadata.deletion_timestamp is not None:
            return None
        if not cleanup.protects(obj.metadata):
            return Step("add finalizer", uid, version, partial(cleanup.protect, obj))
        return self._call_step(obj, uid, version)

    def _call_step(self, obj: T, uid: str, version: str) -> Step | None:
        return Step("call", uid, version, partial(self._function, obj))

    async def _process(self, key: ObjectKey, step: Step, writes: OwnWrites) -> None:
        state = self._begin(key, step, writes)
        scoped = self._grace_period or self._timeout < math.inf  # a scope is not cheap
        began, error, delay = trio.current_time(), None, None
        try:
            with using_hooks([*current_hooks(), WriteObserver(writes.record)]):
                run = partial(self._run_in_scope, step) if scoped else step.run
                delay = _as_delay(await hooked_reconcile(self._setup.name, key, run))
        except Exception as raised:
            error = unwrap(raised)
        finally:
            writes.close()
        duration = trio.current_time() - began
        changes, state.changes, state.failed = state.changes or (), None, error is not None
        state.writes = writes if writes.any else None
        if self._states.get(key) is not state:
            delay = None  # the object is gone, and a successor inherits nothing
        elif error is not None:
            delay = self._retry(key, step, duration)
        else:
            self._queue.forget(key)
            if delay is not None:
                self._queue.add(key, after=delay)
        self._report(key, step, duration, error, delay)
        for change in changes:
            self._judge(key, state, change)

    def _begin(self, key: ObjectKey, step: Step, writes: OwnWrites) -> State:
        state = self._states.get(key)
        if state is not None and state.uid != step.uid:
            self._forget(key)
            state = None
        if state is None:
            state = self._states[key] = State(step.uid)
        state.version, state.writes, state.changes = step.version, writes, []
        state.failed = state.woke_itself = False
        self._queue.cancel_delay(key)  # what this call gives replaces what the last one gave
        return state

    async def _run_in_scope(self, step: Step) -> object:
        scope = trio.move_on_after(self._timeout, shield=self._grace_period > 0)
        self._calls.add(scope)
        try:
            with scope:
                return await step.run()
        finally:
            self._calls.remove(scope)
            self._call_ended.unpark()
        await trio.lowlevel.checkpoint_if_cancelled()  # the end of the grace is no failure
        raise trio.TooSlowError(f"not done in {self._timeout:g} s")

    def _retry(self, key: ObjectKey, step: Step, duration: float) -> float | None:
        return self._queue.retry(key)

    def _forget(self, key: ObjectKey) -> None:
        self._states.pop(key, None)
        self._queue.cancel_delay(key)
        self._queue.forget(key)

    def _count_spin(self, key: ObjectKey, state: State) -> None:
        if state.woke_itself:
            return
        state.woke_itself, now = True, trio.current_time()
        spins = state.spins = state.spins or deque(maxlen=_SPIN_CALLS)
        spins.append(now)
        spinning = len(spins) == _SPIN_CALLS and now - spins[0] < _SPIN_SECONDS
        if spinning and now >= state.spin_warned_at + _SPIN_WARNING_INTERVAL:
            state.spin_warned_at = now
            self._emit(logging.WARNING, notices.Spinning, key)

    def _report(
        self,
        key: ObjectKey,
        step: Step,
        duration: float,
        error: Exception | None,
        delay: float | None,
    ) -> None:
        heard = self._setup.has_listener or logger.isEnabledFor(logging.DEBUG)
        if error is not None or (heard and step.kind != "add finalizer"):
            level, detail = severity(error, delay)
            self._emit(level, notices.Reconciled, key, duration, error, delay, detail=detail)

    def _emit(
        self, level: int, kind: type[Notice], key: ObjectKey, *fields: object, detail: str = ""
    ) -> None:
        extra = {"controller": self._setup.name, "key": printable(str(key))}
        self._setup.notifier.emit(level, kind, str(key), *fields, detail=detail, extra=extra)


def _as_delay(result: object) -> float | None:
    if result is None:
        return None
    if isinstance(result, timedelta):
        result = result.total_seconds()
    if isinstance(result, bool) or not isinstance(result, int | float):
        found = type(result).__name__
        raise TypeError(f"reconcile returns seconds or None, or a timedelta, not {found}")
    if not math.isfinite(result):
        raise ValueError(f"reconcile returns seconds or None, not {result}")
    return max(result, 0.0)  # a time that has passed means now
