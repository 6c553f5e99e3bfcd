"""`TaskRunner`: a runner whose calls last, and are cancelled by a change."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import attrs
import trio

from ktrio._cache import at_least
from ktrio._controller import _notices as notices
from ktrio._controller._own_writes import OwnWrites
from ktrio._controller._runner import Result, Runner, RunnerParts
from ktrio._controller._steps import Step
from ktrio._core import ObjectKey, key_of
from ktrio._watch import Event, EventType
from ktrio.models import Resource, to_dict

T = TypeVar("T", bound=Resource)

#: A task that fails after so many seconds was healthy, and its backoff starts anew.
_HEALTHY_SECONDS = 60.0
#: How long the task of a terminating namespace gets to start a controller with a finalizer.
_START_SECONDS = 10.0
_POLL_SECONDS = 0.25


@attrs.define
class _Task:
    uid: str
    scope: trio.CancelScope
    #: Each says whether a controller inside the task has objects to clean up in a namespace.
    inner: list[Callable[[str], bool]]
    winding_up: bool = False


class TaskRunner(Runner[T]):
    """A task holds its key in the queue, so its successor and its cleanup wait for its end.

    `by_default` says that the user has not said which changes matter.
    """

    lasting = True

    def __init__(
        self, parts: RunnerParts[T], task: Callable[[T], Awaitable[object]], *, by_default: bool
    ) -> None:
        super().__init__(parts, self._run_task)
        self._function = task
        self._ignores_echoes = by_default
        self._tasks: dict[ObjectKey, _Task] = {}
        self._of_namespaces = (parts.cache.type.group, parts.cache.type.kind) == ("", "Namespace")
        #: The terminating namespaces whose task has ended for good.
        self._wound_up: set[str] = set()
        self._nursery: trio.Nursery

    async def run(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        with self._announced():
            while True:
                key = await self._queue.acquire()
                nursery.start_soon(self._serve, key, nursery, name=f"{self.parts.name} {key}")

    async def drain(self, sigterm_at: float | None) -> None:
        for key in self._tasks:
            self._cancel(key)
        await super().drain(sigterm_at)

    def wants(
        self, key: ObjectKey, event: Event[T], changed: Callable[[T, T], bool] | None
    ) -> bool:
        new, is_gone = event.object.metadata, event.type is EventType.DELETED
        if not is_gone and self._is_known(key, new.uid, event):
            return False
        if new.deletion_timestamp is None and not super().wants(key, event, changed):
            return False
        state, task = self._states.get(key), self._tasks.get(key)
        writes = state.writes if state and state.uid == new.uid else None
        if is_gone:
            self._wound_up.discard(new.uid)
        elif new.deletion_timestamp is not None:
            if task and task.uid == new.uid and self._of_namespaces:
                self._wind_up(key, task, 0)
                return True
        elif self._ignores_echoes and state and state.was_call and writes and not event.synthetic:
            if task and writes.in_flight:
                self._nursery.start_soon(self._restart_unless_echo, key, task, event, writes)
                return False
            if writes.explains(event, own_object=True):
                return False
        if task and task.uid == new.uid:
            self._cancel(key)
            if state and writes and writes.has_version_of(event):
                self._count_spin(key, state)
        return True

    async def _restart_unless_echo(
        self, key: ObjectKey, task: _Task, event: Event[T], writes: OwnWrites
    ) -> None:
        """An event can overtake the reply to the write that made it."""
        for ended in list(writes.in_flight):
            await ended.wait()
        running = self._tasks.get(key)
        if (running is None or running is task) and not writes.explains(event, own_object=True):
            self._queue.add(key)
            if running:
                self._cancel(key)

    def _cancel(self, key: ObjectKey) -> None:
        self._tasks[key].scope.cancel()
        self._queue.set_in_progress(key, True)  # so that one that will not end shows as hung

    def _wind_up(self, key: ObjectKey, task: _Task, patience: float) -> None:
        """A namespace's task lasts until the controllers inside it have cleaned up there."""

        deadline = trio.current_time() + patience

        def is_needed() -> bool:
            if task.inner:
                return any(has_work(key.name) for has_work in task.inner)
            return trio.current_time() < deadline

        async def wait() -> None:
            while self._tasks.get(key) is task and is_needed():  # noqa: ASYNC110
                await trio.sleep(_POLL_SECONDS)
            end()

        def end() -> None:
            if self._tasks.get(key) is task:
                self._cancel(key)

        if not task.winding_up:
            task.winding_up = True
            if task.inner or patience:
                self._nursery.start_soon(wait)
            else:
                end()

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

    def _next_step(self, key: ObjectKey) -> Step | None:
        found = self.parts.cache.read(key)
        if not found or found[0].metadata.deletion_timestamp is None:
            return super()._next_step(key)
        if self._of_namespaces and found[1] not in self._wound_up and _awaits_finalizers(found[0]):
            return self._steps.overdue(key) or self._steps.call(*found)
        step = super()._next_step(key)
        return None if step and step.kind == "call" else step

    async def _run_task(self, obj: T) -> None:
        key, metadata = key_of(obj), obj.metadata
        self._queue.set_in_progress(key, False)
        task = self._tasks[key] = _Task(metadata.uid, trio.CancelScope(), self._calls[key].inner)
        if metadata.deletion_timestamp is not None:
            self._wind_up(key, task, _START_SECONDS)
        try:
            with task.scope:
                await self._function(obj)
        finally:
            del self._tasks[key]
        found = self.parts.cache.read(key) if task.winding_up else None
        if found and found[1] == task.uid:
            self._wound_up.add(task.uid)
            self._queue.add(key)  # for the tenant's own cleanup

    async def _process(self, key: ObjectKey, step: Step, writes: OwnWrites) -> Result:
        if step.kind != "call":
            return await super()._process(key, step, writes)
        began = trio.current_time()
        self._emit(logging.DEBUG, notices.TaskStarted, key)
        try:
            return await super()._process(key, step, writes)
        except BaseException as error:
            if not isinstance(error, Exception):  # else it is from `on_notice`, which was told
                self._report(key, step, Result(trio.current_time() - began))
            raise

    def _retry(self, key: ObjectKey, step: Step, duration: float) -> float | None:
        if step.kind == "call" and duration >= _HEALTHY_SECONDS:
            self._queue.forget(key)
        return super()._retry(key, step, duration)

    def _report(self, key: ObjectKey, step: Step, result: Result) -> None:
        if step.kind != "call":
            return super()._report(key, step, result)
        self._tell(notices.TaskStopped, key, result)


def _awaits_finalizers(namespace: Resource) -> bool:
    conditions: list[dict[str, Any]] = (to_dict(namespace).get("status") or {}).get(
        "conditions"
    ) or []
    return any(
        (each.get("type"), each.get("status")) == ("NamespaceFinalizersRemaining", "True")
        for each in conditions
    )
