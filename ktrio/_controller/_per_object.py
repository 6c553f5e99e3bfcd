"""`run_per_object`: a controller whose calls last, and are cancelled by a change."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import trio

from ktrio._cache import Informer
from ktrio._client import Collection
from ktrio._controller._queue import KEY_RETRY
from ktrio._controller._sources import Sources
from ktrio._controller._task_runner import TaskRunner
from ktrio._controller._triggers import generation_changed
from ktrio._core import Notice, Retry, check_callable
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)


async def run_per_object(
    collection: Collection[T] | Informer[T],
    task: Callable[[T], Awaitable[object]],
    *,
    changed: Callable[[T, T], bool] | None = generation_changed,
    finalizer: str | None = None,
    cleanup: Callable[[T], Awaitable[float | timedelta | None]] | None = None,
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
    returns or raises `Stalled` waits for the next such change, and one that raises `Later` for its
    time. Each sees the writes of the one before it.

    With `nursery.start`, it reports started once the cache has synced.

    Args:
        collection: The objects, or an open informer of them.
        task: An async function of one object.
        changed: Says whether a change restarts the task. With `None`, every change does. By
            default, a task's own writes do only if they change the spec.
        finalizer: Added to each object before its task starts, and removed after `cleanup`.
        cleanup: An async function that is called once an object's deletion has begun and its
            task has ended, even if it has left the filters. If it raises or returns a delay, the
            finalizer stays.
        retry: The backoff of a failing task. Start from `Retry.for_reconciles()`.
        name: The name in logs and metrics; by default the resource.
        on_error: A plain function that gets what `changed` raised, and the object. Without it,
            that error ends all tasks and is raised.
        on_notice: A plain function that is told what the tasks and the watch do.
    """
    check_callable("task", task)
    sources = Sources(
        collection=collection,
        changed=changed,
        finalizer=finalizer,
        cleanup=cleanup,
        retry=retry,
        name=name,
        on_error=on_error,
        on_notice=on_notice,
    )
    make_runner = partial(TaskRunner, task=task, by_default=changed is generation_changed)
    await sources.run(make_runner, lambda _: task_status.started())
