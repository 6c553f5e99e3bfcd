"""`run_per_object`: a controller whose calls last, and are cancelled by a change."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import trio

from ktrio._cache import Informer, at_least
from ktrio._client import Collection
from ktrio._controller import _notices as notices
from ktrio._controller._failures import severity
from ktrio._controller._own_writes import OwnWrites
from ktrio._controller._queue import KEY_RETRY
from ktrio._controller._runner import Runner, Setup, Step
from ktrio._controller._triggers import generation_changed
from ktrio._controller._wiring import Wiring
from ktrio._core import Notice, ObjectKey, Retry, check_callable, key_of
from ktrio._watch import Event, EventType
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)

#: A task that fails after so many seconds was healthy, and its backoff starts anew.
_HEALTHY_SECONDS = 60.0


async def run_per_object(
    collection: Collection[T] | Informer[T],
    task: Callable[[T], Awaitable[object]],
    *,
    changed: Callable[[T, T], bool] | None = generation_changed,
    finalizer: str | None = None,
    cleanup: Callable[[T], Awaitable[None]] | None = None,
    retry: Retry = KEY_RETRY,
    name: str | None = None,
    on_error: Callable[[Exception, Any], object] | None = None,
    on_notice: Callable[[Notice], object] | None = None,
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Keep `task(obj)` running for each object, until cancelled. One name never has two tasks.

    A task is cancelled when its object's deletion begins, and when the object goes or leaves the
    filters. It is cancelled and started again with the new object when `changed(old, new)` says
    so. One that raises is logged and started again by `retry`, and harms no other. One that
    returns waits for the next such change. Each sees the writes of the one before it.

    With `nursery.start`, it reports started once the cache has synced.

    Args:
        collection: The objects, or an open informer of them.
        task: An async function of one object.
        changed: Says whether a change restarts the task. With `None`, every change does.
        finalizer: Added to each object before its task starts, and removed after `cleanup`.
            No other controller, and no other shard of this one, may use the same name.
        cleanup: An async function that is called once an object's deletion has begun and its
            task has ended, even if it has left the filters. If it raises, it is retried.
        retry: The backoff of a failing task. Start from `Retry.for_reconciles()`.
        name: The name in logs and metrics; by default the resource.
        on_error: A plain function that gets what `changed` raised, and the object. Without it,
            that error ends all tasks and is raised.
        on_notice: A plain function that is told what the tasks and the watch do.
    """
    check_callable("task", task)
    wiring = Wiring(
        collection=collection,
        changed=changed,
        finalizer=finalizer,
        cleanup=cleanup,
        retry=retry,
        name=name,
        on_error=on_error,
        on_notice=on_notice,
    )
    await wiring.run(partial(_TaskRunner, task=task), task_status)


class _TaskRunner(Runner[T]):
    """A task holds its key in the queue, so its successor and its cleanup wait for its end."""

    def __init__(self, setup: Setup[T], task: Callable[[T], Awaitable[object]]) -> None:
        super().__init__(setup, task)
        #: The uid and the scope of each running task.
        self._tasks: dict[ObjectKey, tuple[str, trio.CancelScope]] = {}

    async def run(self, nursery: trio.Nursery) -> None:
        while True:
            key = await self._queue.acquire()
            nursery.start_soon(self._serve, key, nursery, name=f"{self._setup.name} {key}")

    def wants(
        self, key: ObjectKey, event: Event[T], changed: Callable[[T, T], bool] | None
    ) -> bool:
        new = event.object.metadata
        uid = new.uid
        if event.type is not EventType.DELETED and self._is_known(key, uid, event):
            return False
        if new.deletion_timestamp is None and not super().wants(key, event, changed):
            return False
        if key in self._tasks and self._tasks[key][0] == uid:
            self._tasks[key][1].cancel()
            self._queue.set_in_progress(key, True)  # so that one that will not end shows as hung
        return True

    def _is_known(self, key: ObjectKey, uid: str, event: Event[T]) -> bool:
        """Whether it is a resync, or the last task was given this change: the cache is ahead."""
        version = event.resource_version
        if event.previous and event.previous.metadata.resource_version == version:
            return True
        state = self._states.get(key)
        if state is None or state.uid != uid or not state.version:
            return False
        if event.synthetic and state.version != version:
            state.version = None  # a list can go back in time, after a restore of etcd
            return False
        return at_least(state.version, version)

    def _call_step(self, obj: T, uid: str, version: str) -> Step | None:
        if obj.metadata.deletion_timestamp is not None:
            return None
        return Step("call", uid, version, partial(self._run_task, obj))

    async def _run_task(self, obj: T) -> None:
        key = key_of(obj)
        self._queue.set_in_progress(key, False)
        with trio.CancelScope() as scope:
            self._tasks[key] = obj.metadata.uid, scope
            try:
                await self._function(obj)
            finally:
                del self._tasks[key]

    async def _process(self, key: ObjectKey, step: Step, writes: OwnWrites) -> None:
        if step.kind != "call":
            return await super()._process(key, step, writes)
        began = trio.current_time()
        self._emit(logging.DEBUG, notices.TaskStarted, key)
        try:
            await super()._process(key, step, writes)
        except BaseException as error:
            if not isinstance(error, Exception):  # else it is from `on_notice`, which was told
                self._report(key, step, trio.current_time() - began, None, None)
            raise

    def _retry(self, key: ObjectKey, step: Step, duration: float) -> float | None:
        if step.kind == "call" and duration >= _HEALTHY_SECONDS:
            self._queue.forget(key)
        return super()._retry(key, step, duration)

    def _report(
        self,
        key: ObjectKey,
        step: Step,
        duration: float,
        error: Exception | None,
        delay: float | None,
    ) -> None:
        if step.kind != "call":
            return super()._report(key, step, duration, error, delay)
        level, detail = severity(error, delay)
        self._emit(level, notices.TaskStopped, key, duration, error, delay, detail=detail)
