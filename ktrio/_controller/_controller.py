"""`run_controller`: informers feed a queue, and workers reconcile what it holds."""

import math
from collections.abc import AsyncIterable, Awaitable, Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import trio

from ktrio._cache import Informer
from ktrio._client import Collection
from ktrio._controller._queue import KEY_RETRY
from ktrio._controller._runner import Runner
from ktrio._controller._sources import Sources
from ktrio._controller._triggers import Mapper
from ktrio._core import Notice, ObjectKey, Retry, check_callable, check_count, check_seconds
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)


async def run_controller(
    collection: Collection[T] | Informer[T],
    reconcile: Callable[[T], Awaitable[float | timedelta | None]],
    *,
    owns: Sequence[Collection[Any] | Informer[Any]] = (),
    watches: Sequence[tuple[Collection[Any] | Informer[Any], Mapper]] = (),
    triggers: AsyncIterable[Resource | ObjectKey] | None = None,
    workers: int = 1,
    changed: Callable[[T, T], bool] | None = None,
    finalizer: str | None = None,
    cleanup: Callable[[T], Awaitable[float | timedelta | None]] | None = None,
    timeout: float = math.inf,
    grace_period: float | None = None,
    retry: Retry = KEY_RETRY,
    name: str | None = None,
    on_error: Callable[[Exception, Any], object] | None = None,
    on_notice: Callable[[Notice], object] | None = None,
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Call `reconcile` for each object, and again whenever it may be out of date, until cancelled.

    That is when the object changes (and `changed(old, new)` agrees), when an object in `owns`
    that it owns changes, when a function in `watches` or an item of `triggers` names it, and
    after the time that `reconcile` returned. A call that raises or outlasts `timeout` is logged
    and retried by `retry`. An error from a watch ends the controller.

    A call never sees the past: it waits until the controller's caches show the writes of the one
    before it. A status that it tries to store for its own object lands, even if the object has
    been edited meanwhile.

    With `nursery.start`, it reports started once every cache has synced.

    Args:
        collection: The objects to reconcile, or an open informer of them.
        reconcile: An async function of one object. It returns `None`, or the seconds or the
            `timedelta` until it wants to be called again. It may raise `Later` or `Stalled`.
        owns: Where the children are. A change to one wakes its owner. A collection whose
            namespace you did not choose is watched wherever `collection` is.
        watches: Pairs of a collection or informer, and a function that says which objects to
            reconcile for one of its own. `related` makes a pair that type checkers can check.
        triggers: Objects or keys to reconcile, as they come, such as from a channel.
        workers: How many objects may be reconciled at once.
        changed: Says whether a change matters, as `generation_changed` does.
        finalizer: Added to each object before its first reconcile, and removed after `cleanup`.
        cleanup: An async function that is called in place of `reconcile` once an object's
            deletion has begun, even if it has left the filters. If it raises or returns a delay,
            the finalizer stays.
        timeout: Seconds after which a call is cancelled, and counts as failed.
        grace_period: Seconds that calls in progress get once the controller is stopped. By default
            they get 20 at a SIGTERM under `ktrio.run`, and none at a cancellation. They never get
            any once the Lease of a `lead` block around it is lost.
        retry: The backoff of a failing object. Start from `Retry.for_reconciles()`.
        name: The controller's name in logs and metrics; by default its resource.
        on_error: A plain function that gets what `changed` or a function in `watches` raised,
            and the object. Without it, that error ends the controller.
        on_notice: A plain function that is told what the controller and its watches do.
    """
    check_callable("reconcile", reconcile)
    check_count("workers", workers)
    check_seconds("timeout", timeout, infinite=True)
    if grace_period is not None:
        check_seconds("grace_period", grace_period, zero=True, infinite=True)
    for option, given in {"owns": owns, "watches": watches}.items():
        if isinstance(given, Collection | Informer):
            raise ValueError(f"{option} takes a list, even of one")
    sources = Sources(
        collection=collection,
        owns=list(owns),  # checking would use up an iterator
        watches=list(watches),
        triggers=triggers,
        changed=changed,
        finalizer=finalizer,
        cleanup=cleanup,
        retry=retry,
        name=name,
        on_error=on_error,
        on_notice=on_notice,
    )
    make_runner = partial(
        Runner, function=reconcile, workers=workers, timeout=timeout, grace_period=grace_period
    )
    await sources.run(make_runner, lambda _: task_status.started())
