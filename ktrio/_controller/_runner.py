"""`Runner`: takes keys from the queue, and makes one call at a time for each."""

import contextvars
import logging
import math
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, Generic, TypeVar

import attrs
import msgspec
import trio

from ktrio._cache import CacheView
from ktrio._controller import _notices as notices
from ktrio._controller._call import CurrentCall, Memory
from ktrio._controller._catch_up import Arrivals, Expectations
from ktrio._controller._children import prune_now
from ktrio._controller._cleanup import Cleanup
from ktrio._controller._failures import severity, unwrap
from ktrio._controller._outcomes import Later, Stalled, as_seconds, outcome_of
from ktrio._controller._own_writes import MAX_REMEMBERED, OwnWrites
from ktrio._controller._queue import ControllerQueue
from ktrio._controller._run import drained_at_sigterm
from ktrio._controller._share import Share
from ktrio._controller._spins import Spin
from ktrio._controller._steps import Step, Steps
from ktrio._controller._stopping import Calls, Selects, Stopper
from ktrio._core import (
    LeadershipLost,
    Notice,
    Notifier,
    ObjectKey,
    leaves,
    printable,
)
from ktrio._election import while_leading
from ktrio._transport import current_hooks, hooked_reconcile, using_hooks
from ktrio._watch import Event
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)

logger = logging.getLogger("ktrio")

#: For how long a watch may fail to show a call's write, before its cache is listed again.
_MAX_LAG = 30.0
#: A shorter delay than this counts as none, so that asking for it again and again is spinning.
_NO_DELAY = 0.01


@attrs.frozen(kw_only=True)
class RunnerParts(Generic[T]):
    """What a runner works with, once the caches have synced."""

    name: str
    cache: CacheView[T]
    owned: list[CacheView[Any]]
    #: All of them, the two above included.
    caches: list[CacheView[Any]]
    cleanup: Cleanup[T] | None
    queue: ControllerQueue[ObjectKey]
    notifier: Notifier
    #: Whether there is an `on_notice`.
    has_listener: bool
    share: Share | None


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

    @property
    def is_done(self) -> bool:
        return self.error is None and self.outcome is None and self.delay is None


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
        self.parts = parts
        self._queue = parts.queue
        self._steps = Steps(parts.cache, parts.cleanup, function)
        self._workers = workers
        self._timeout = timeout
        self._grace_period = grace_period
        self._states: dict[ObjectKey, State] = {}
        self._calls = Calls()
        self._stopper = Stopper(
            name=parts.name,
            cache=parts.cache,
            cleanup=parts.cleanup,
            steps=self._steps,
            calls=self._calls,
            grace_period=grace_period,
            flush=self._flush,
            take=self._take_overdue,
        )

    def wants(
        self, key: ObjectKey, event: Event[T], changed: Callable[[T, T], bool] | None
    ) -> bool:
        """Whether an event of the controller's own cache should wake its object."""
        old, new = event.previous, event.object
        if old is None or changed is None:
            return True
        if old.metadata.resource_version == new.metadata.resource_version:
            return True  # deleted or resynced
        cleanup = self.parts.cleanup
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
                self._count_spin(key, state, writes.digest)

    def gone(self, key: ObjectKey, uid: str) -> None:
        """The object was deleted, or has left the filters."""
        if key in self._states and self._states[key].uid == uid:
            self._forget(key)
            self._queue.add(key)  # an overdue step has just lost its timer

    def has_cleanup_in(self, namespace: str) -> bool:
        cleanup = self.parts.cleanup
        is_busy = any(key.namespace == namespace for key in self._calls)
        self._flush()
        return cleanup is not None and (is_busy or cleanup.has_work_in(namespace))

    async def run(self, nursery: trio.Nursery) -> None:
        with self._announced():
            for _ in range(self._workers):
                nursery.start_soon(self._work, nursery, name=f"{self.parts.name} worker")
            try:
                await trio.sleep_forever()
            finally:
                await self.drain(None)

    def _announced(self) -> ExitStack:
        stack = ExitStack()
        stack.callback(self._close_memories)
        stack.enter_context(drained_at_sigterm(self))
        for hook in current_hooks():
            stack.enter_context(hook.running(self))
        return stack

    def _close_memories(self) -> None:
        for state in self._states.values():
            if state.memory:
                state.memory.close()

    async def drain(self, sigterm_at: float | None) -> None:
        """Let the calls in progress finish, and take the steps that no successor would know of."""
        self.stopping, share = True, self.parts.share
        await self._stopper.drain(sigterm_at, lambda key: not share or bool(share.term_of(key)))

    async def hand_over(self, selects: Selects) -> None:
        """The same for the keys of a share that has been closed to them."""
        await self._stopper.hand_over(selects)

    async def wait_for_calls(self, selects: Selects) -> None:
        await self._calls.wait(selects)

    def wake_all(self, selects: Selects = lambda _: True) -> None:
        """As a first list does."""
        cleanup = self.parts.cleanup
        keys = [*self.parts.cache.uids(ObjectKey(None, "")), *self._steps.overdue_keys()]
        for key in filter(selects, [*keys, *(cleanup.keys_due_outside() if cleanup else ())]):
            self._queue.add_routine(key)

    async def _take_overdue(self, key: ObjectKey, step: Step) -> bool:
        result = await self._process(key, step, OwnWrites(()))
        return result.is_done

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
        writes = OwnWrites(self.parts.caches)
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
            name = f"{self.parts.name} own writes"
            nursery.start_soon(self._settle, key, writes.expectations, name=name)

    async def _take_step(self, key: ObjectKey, writes: OwnWrites) -> None:
        self._flush()
        self._queue.mark_fresh(key)
        state, share = self._states.get(key), self.parts.share
        if share and not share.is_open(key):
            if share.term_of(key) is None:
                self._steps.disown(key)
                self._forget(key)
        elif state and state.spin and (wait := state.spin.wait(trio.current_time())) > 1e-6:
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
        state, parts = self._begin(key, step, writes), self.parts
        lasts = self.lasting and step.kind == "call"
        call = CurrentCall(
            parts.name, parts.cache, parts.owned, key, step.uid, step.given, lasts, state.memory
        )
        terms = [term] if parts.share and (term := parts.share.term_of(key)) else []
        self._calls[key], result, began = call, Result(), trio.current_time()
        try:
            with using_hooks([*current_hooks(), *terms, call, writes]):
                if terms or self._grace_period or self._timeout < math.inf:  # a scope is not cheap
                    await self._run_in_scope(step, call, result)
                else:
                    await self._run_step(step, call, result)
        except Exception as error:
            result.error, result.outcome = unwrap(error), None
        finally:
            call.ended, state.memory = True, call.memory
            writes.close()
            if call.status:
                self._steps.statuses[key] = call.status
            if call.memory and (self.stopping or self._states.get(key) is not state):
                call.memory.close()
            self._calls.end(key)
        result.duration = trio.current_time() - began
        if any(term.ended for term in terms):
            self._forget(key)  # it may have been cut short, and the object is another's
        else:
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
            run = partial(hooked_reconcile, self.parts.name, call.key, run)
        try:
            result.delay = as_seconds(await run(), "reconcile returns")
        except Exception as error:
            if (outcome := outcome_of(leaves(error))) is None:
                raise
            result.outcome = outcome
            result.delay = outcome.seconds if isinstance(outcome, Later) else None
        if call.blocks:
            await prune_now(call)

    async def _run_in_scope(self, step: Step, call: CurrentCall, result: Result) -> None:
        shield = bool(self._grace_period) and not self._stopper.is_draining
        scope = trio.move_on_after(self._timeout, shield=shield)
        self._calls.scopes[call.key] = scope
        try:
            with scope, while_leading():
                return await self._run_step(step, call, result)
        finally:
            del self._calls.scopes[call.key]
        await trio.lowlevel.checkpoint_if_cancelled()  # the end of the grace is no failure
        if not scope.cancelled_caught:
            raise LeadershipLost("the call was cancelled, since its Lease was lost")
        is_late = trio.current_time() >= scope.deadline
        raise trio.TooSlowError(
            f"not done in {self._timeout:g} s" if is_late else "cut short by a stop or a handover"
        )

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
        status = self._steps.statuses.get(key)
        if result.is_done if step.overdue else status is not None and status.unfinished:
            self._queue.add(key)
        self._report(key, step, result)
        for event, own_object in events:
            self._judge(key, state, event, own_object)

    def _retry(self, key: ObjectKey, step: Step, duration: float) -> float | None:
        return self._queue.retry(key)

    def _forget(self, key: ObjectKey) -> None:
        if (state := self._states.pop(key, None)) and state.memory:
            state.memory.close()
        self._queue.cancel_delay(key)
        self._queue.forget(key)

    def _count_spin(self, key: ObjectKey, state: State, wrote: int | None = None) -> None:
        state.spin = state.spin or Spin()
        if state.spin.count(trio.current_time(), wrote):
            self._emit(logging.WARNING, notices.Spinning, key)

    def _report(self, key: ObjectKey, step: Step, result: Result) -> None:
        heard = self.parts.has_listener or logger.isEnabledFor(logging.DEBUG)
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
        extra = {"controller": self.parts.name, "key": printable(str(key))}
        self.parts.notifier.emit(level, kind, str(key), *fields, detail=detail, extra=extra)
