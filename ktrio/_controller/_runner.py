"""`Runner`: takes keys from the queue, and makes one call at a time for each."""

import contextvars
import logging
import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

import attrs
import msgspec
import trio

from ktrio._cache import CacheView
from ktrio._controller import _notices as notices
from ktrio._controller._call import CurrentCall, Memory
from ktrio._controller._catch_up import Arrivals, Expectations, catch_up
from ktrio._controller._children import finish_blocks
from ktrio._controller._cleanup import Cleanup
from ktrio._controller._failures import severity, unwrap
from ktrio._controller._outcomes import Later, Stalled, as_seconds, outcome_of
from ktrio._controller._own_writes import MAX_REMEMBERED, OwnWrites
from ktrio._controller._queue import ControllerQueue
from ktrio._controller._run import drained_at_sigterm
from ktrio._controller._spins import Spin
from ktrio._controller._steps import Step, Steps
from ktrio._core import Notice, Notifier, ObjectKey, leaves, open_hidden_nursery, printable
from ktrio._election import while_leading
from ktrio._transport import current_hooks, hooked_reconcile, using_hooks
from ktrio._watch import Event
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)

logger = logging.getLogger("ktrio")

#: For how long a watch may fail to show a call's write, before its cache is listed again.
_MAX_LAG = 30.0
#: Ten seconds less than a pod gets by default.
_SIGTERM_GRACE = 20.0
#: A shorter delay than this counts as none, so that asking for it again and again is spinning.
_NO_DELAY = 0.01
# The server ends a delete within a minute, so one that raced a finalizer is over by then.
_RACE_SECONDS = 60.0
# What a stopping controller spends on looking for such deletes, and on each overdue step.
_LAST_LOOK_SECONDS, _LAST_ATTEMPTS, _LAST_PAUSE = 5.0, 10, 0.5


@attrs.frozen(kw_only=True)
class RunnerParts(Generic[T]):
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


# Structs, as they are built for each object and each call.
class State(msgspec.Struct):
    """What is kept of an object between calls. It ends with the object, as its timers do."""

    uid: str
    #: The version that the last call was given, and what that call wrote, if anything.
    version: str | None = None
    writes: OwnWrites | None = None
    #: Whether the last step was a call of the user's function, and not a cleanup or ktrio's own.
    was_call: bool = False
    #: Whether the last call failed or stalled, so that its own writes are no reason for another.
    held_back: bool = False
    #: While a call runs, the events that woke the object, and whether each is of its own kind. An
    #: event can overtake the reply to the write that made it, so they are judged afterwards.
    events: list[tuple[Event[Any], bool]] | None = None
    spin: Spin | None = None
    memory: Memory | None = None


class Result(msgspec.Struct):
    """How a step ended."""

    duration: float = 0.0
    error: Exception | None = None
    #: Seconds until the next one, if there is a timer.
    delay: float | None = None
    outcome: Later | Stalled | None = None


class Runner(Generic[T]):
    lasting = False

    def __init__(
        self,
        parts: RunnerParts[T],
        function: Callable[[T], Awaitable[object]],
        *,
        workers: int = 1,
        timeout: float = math.inf,
        grace_period: float | None = None,
    ) -> None:
        self.arrivals = Arrivals()
        #: Each handles the events that a cache shows and its follower has not passed on yet.
        self.flushes: list[Callable[[], None]] = []
        #: Once it is true, no call begins.
        self.stopping = False
        self._parts = parts
        self._queue = parts.queue
        self._steps = Steps(parts.cache, parts.cleanup, function)
        self._workers = workers
        self._timeout = timeout
        self._grace_period = grace_period
        self._states: dict[ObjectKey, State] = {}
        self._calls: dict[ObjectKey, CurrentCall] = {}
        self._call_ended = trio.lowlevel.ParkingLot()
        #: The scope of each call in progress that has one.
        self._scopes: set[trio.CancelScope] = set()
        self._drained: trio.Event | None = None
        self._context = contextvars.copy_context()

    def wants(
        self, key: ObjectKey, event: Event[T], changed: Callable[[T, T], bool] | None
    ) -> bool:
        """Whether an event of the controller's own cache should wake its object."""
        old, new = event.previous, event.object
        if old is None or changed is None:
            return True
        if old.metadata.resource_version == new.metadata.resource_version:
            return True  # deleted or resynced
        cleanup = self._parts.cleanup
        return bool(cleanup and cleanup.bears_on(old, new)) or changed(old, new)

    def wake(
        self, key: ObjectKey, event: Event[Any] | None = None, *, own_object: bool = False
    ) -> None:
        """Queue `key`, unless `event` is the echo of a call that failed and has its backoff."""
        state = self._states.get(key)
        if state is None or state.writes is None or event is None or event.synthetic:
            self._queue.add(key)  # an event from a list may sum up the changes of many writers
        elif state.events is not None and len(state.events) < MAX_REMEMBERED:
            state.events.append((event, own_object))
        else:
            self._judge(key, state, event, own_object)

    def _judge(self, key: ObjectKey, state: State, event: Event[Any], own_object: bool) -> None:
        writes = state.writes
        if not (state.held_back and writes and writes.explains(event, own_object=own_object)):
            self._queue.add(key)
            if writes and writes.has_version_of(event):
                self._count_spin(key, state)

    def gone(self, key: ObjectKey, uid: str) -> None:
        """The object was deleted, or has left the filters."""
        if key in self._states and self._states[key].uid == uid:
            self._forget(key)
            self._queue.add(key)  # an overdue step has just lost its timer

    def has_cleanup_in(self, namespace: str) -> bool:
        cleanup = self._parts.cleanup
        is_busy = any(key.namespace == namespace for key in self._calls)
        self._flush()
        return cleanup is not None and (is_busy or cleanup.has_work_in(namespace))

    async def run(self, nursery: trio.Nursery) -> None:
        with drained_at_sigterm(self):
            for _ in range(self._workers):
                nursery.start_soon(self._work, nursery, name=f"{self._parts.name} worker")
            try:
                await trio.sleep_forever()
            finally:
                await self.drain(None)

    async def drain(self, sigterm_at: float | None) -> None:
        """Let the calls in progress finish, and take the steps that no successor would know of."""
        if self._drained is not None:
            with trio.CancelScope(shield=bool(self._grace_period)):
                return await self._drained.wait()
        self.stopping, self._drained = True, trio.Event()
        grace = self._grace_period
        if grace is None:
            grace = 0.0 if sigterm_at is None else _SIGTERM_GRACE
        deadline = (trio.current_time() if sigterm_at is None else sigterm_at) + grace
        task = trio.lowlevel.current_task()
        outer, task.context = task.context, self._context.copy()  # for the term of our `lead`
        try:
            await trio.lowlevel.cancel_shielded_checkpoint()
            shield = bool(self._grace_period)
            with trio.move_on_at(deadline, shield=shield), while_leading():
                await self._end_calls()
                # The controller may be ending because its client or a cache has.
                with suppress(trio.ClosedResourceError, trio.BrokenResourceError):
                    await self._finish_overdue()
        finally:
            task.context = outer
            for scope in self._scopes:
                scope.cancel()
            self._drained.set()
            for key in sorted(map(str, self._steps.overdue_keys())):
                message = "controller %s: stopped with a status or a cleanup of %s undone"
                logger.warning(message, printable(self._parts.name), printable(key))

    async def _end_calls(self) -> None:
        while self._calls:
            await self._call_ended.park()

    async def _finish_overdue(self) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        cleanup = self._parts.cleanup
        if cleanup and trio.current_time() < cleanup.last_protected + _RACE_SECONDS:
            with trio.move_on_after(_LAST_LOOK_SECONDS):
                await catch_up(self._parts.cache)
        self._flush()

        async def finish(key: ObjectKey) -> None:
            for _ in range(_LAST_ATTEMPTS):
                if (step := self._steps.overdue(key)) is None:
                    return
                result = await self._process(key, step, OwnWrites(()))
                if result.error or result.outcome or result.delay is not None:
                    await trio.sleep(_LAST_PAUSE)

        async with open_hidden_nursery() as nursery:
            for key in self._steps.overdue_keys():
                nursery.start_soon(finish, key)

    async def _work(self, nursery: trio.Nursery) -> None:
        task, context = trio.lowlevel.current_task(), contextvars.copy_context()
        while True:
            # Each call gets a fresh context, from the checkpoint on the next line. A task for each
            # would do the same, and cost more than all else that a call needs.
            task.context = context.copy()
            await self._serve(await self._queue.acquire(), nursery)

    def _flush(self) -> None:
        for flush in self.flushes:
            flush()

    async def _serve(self, key: ObjectKey, nursery: trio.Nursery) -> None:
        """Take the next step for `key`, which is released once the caches show its writes."""
        writes = OwnWrites(self._parts.caches)
        try:
            await trio.lowlevel.checkpoint_if_cancelled()  # no call begins once we drain
            if not self.stopping:
                await self._take_step(key, writes)
        except BaseException:
            self._queue.release(key)
            raise
        if writes.expectations is None:
            self._steps.settled(key)
            self._queue.release(key)
        else:
            # The key stays taken, so whatever wakes it meanwhile waits too. The worker is free.
            self._queue.set_in_progress(key, False)
            name = f"{self._parts.name} own writes"
            nursery.start_soon(self._settle, key, writes.expectations, name=name)

    async def _take_step(self, key: ObjectKey, writes: OwnWrites) -> None:
        self._flush()
        self._queue.mark_fresh(key)
        state = self._states.get(key)
        if state and state.spin and (wait := state.spin.wait(trio.current_time())) > 1e-6:
            self._queue.add(key, after=wait)
        elif step := self._next_step(key):
            await self._process(key, step, writes)
        else:
            self._forget(key)

    def _next_step(self, key: ObjectKey) -> Step | None:
        return self._steps.next(key)

    async def _settle(self, key: ObjectKey, expectations: Expectations) -> None:
        def tell(cache: CacheView[Any]) -> None:
            self._emit(logging.WARNING, notices.CacheLagging, key, cache.resource, _MAX_LAG)

        try:
            await expectations.wait(self.arrivals, _MAX_LAG, tell)
            self._steps.settled(key)
        finally:
            self._queue.release(key)

    async def _process(self, key: ObjectKey, step: Step, writes: OwnWrites) -> Result:
        state, parts = self._begin(key, step, writes), self._parts
        lasts = self.lasting and step.kind == "call"
        call = CurrentCall(
            parts.name, parts.cache, parts.owned, key, step.uid, step.given, lasts, state.memory
        )
        self._calls[key], result, began = call, Result(), trio.current_time()
        try:
            with using_hooks([*current_hooks(), call, writes]):
                run = partial(self._run_in_scope, step, call, result)
                if not (self._grace_period or self._timeout < math.inf):  # a scope is not cheap
                    run = partial(self._run_step, step, call, result)
                await run()
        except Exception as error:
            result.error, result.outcome = unwrap(error), None
        finally:
            call.ended, state.memory = True, call.memory
            writes.close()
            if call.status:
                self._steps.statuses[key] = call.status
            del self._calls[key]
            if self._call_ended:
                self._call_ended.unpark_all()
        result.duration = trio.current_time() - began
        self._conclude(key, step, state, result)
        return result

    def _begin(self, key: ObjectKey, step: Step, writes: OwnWrites) -> State:
        state = self._states.get(key)
        if state is not None and state.uid != step.uid:
            self._forget(key)
            state = None
        if state is None:
            state = self._states[key] = State(step.uid)
        state.version, state.writes, state.events = step.version, writes, []
        state.held_back, state.was_call = False, step.kind == "call"
        if state.spin:
            state.spin.next_call()
        self._queue.cancel_delay(key)  # what this call gives replaces what the last one gave
        return state

    async def _run_step(self, step: Step, call: CurrentCall, result: Result) -> None:
        run = step.run
        if step.kind in ("call", "cleanup"):
            run = partial(hooked_reconcile, self._parts.name, call.key, run)
        try:
            result.delay = as_seconds(await run(), "reconcile returns")
        except Exception as error:
            if (outcome := outcome_of(leaves(error))) is None:
                raise
            result.outcome = outcome
            result.delay = outcome.seconds if isinstance(outcome, Later) else None
        if call.blocks:
            await finish_blocks(call.blocks)

    async def _run_in_scope(self, step: Step, call: CurrentCall, result: Result) -> None:
        shield = bool(self._grace_period) and self._drained is None
        scope = trio.move_on_after(self._timeout, shield=shield)
        self._scopes.add(scope)
        try:
            with scope:
                return await self._run_step(step, call, result)
        finally:
            self._scopes.remove(scope)
        await trio.lowlevel.checkpoint_if_cancelled()  # the end of the grace is no failure
        seconds = "in time" if self.stopping else f"in {self._timeout:g} s"
        raise trio.TooSlowError(f"not done {seconds}")

    def _conclude(self, key: ObjectKey, step: Step, state: State, result: Result) -> None:
        """Set the timer for the next step, and judge the events that came during this one."""
        events, state.events = state.events or (), None
        state.held_back = result.error is not None or isinstance(result.outcome, Stalled)
        if state.writes and state.writes.expectations is None:
            state.writes = None
        elif state.writes and not (state.held_back or self.lasting):
            state.writes.forget_requests()
        if self._states.get(key) is not state:
            result.delay = None  # the object is gone, and a successor inherits nothing
        elif result.error is not None:
            result.delay = self._retry(key, step, result.duration)
        elif step.kind != "store status":  # which says nothing of the call that failed
            self._queue.forget(key)
            if result.delay is not None:
                self._queue.add(key, after=result.delay)
                if result.delay < _NO_DELAY:
                    self._count_spin(key, state)
        is_done = result.error is None and result.outcome is None and result.delay is None
        status = self._steps.statuses.get(key)
        if is_done if step.overdue else status is not None and status.unfinished:
            self._queue.add(key)
        self._report(key, step, result)
        for event, own_object in events:
            self._judge(key, state, event, own_object)

    def _retry(self, key: ObjectKey, step: Step, duration: float) -> float | None:
        return self._queue.retry(key)

    def _forget(self, key: ObjectKey) -> None:
        self._states.pop(key, None)
        self._queue.cancel_delay(key)
        self._queue.forget(key)

    def _count_spin(self, key: ObjectKey, state: State) -> None:
        state.spin = state.spin or Spin()
        if state.spin.count(trio.current_time()):
            self._emit(logging.WARNING, notices.Spinning, key)

    def _report(self, key: ObjectKey, step: Step, result: Result) -> None:
        heard = self._parts.has_listener or logger.isEnabledFor(logging.DEBUG)
        if result.error or result.outcome or (heard and step.kind in ("call", "cleanup")):
            self._tell(notices.Reconciled, key, result)

    def _tell(self, kind: type[Notice], key: ObjectKey, result: Result) -> None:
        level, detail = severity(result.error, result.delay)
        if isinstance(result.outcome, Stalled):
            level = logging.WARNING
        self._emit(level, kind, key, *msgspec.structs.astuple(result), detail=detail)

    def _emit(
        self, level: int, kind: type[Notice], key: ObjectKey, *fields: object, detail: str = ""
    ) -> None:
        extra = {"controller": self._parts.name, "key": printable(str(key))}
        self._parts.notifier.emit(level, kind, str(key), *fields, detail=detail, extra=extra)
