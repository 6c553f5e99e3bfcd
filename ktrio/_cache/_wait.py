"""`wait_for`: watch one object until a condition holds."""

import inspect
from collections.abc import Callable
from typing import TypeGuard, TypeVar, overload

from ktrio._client import Collection, namespaces_of
from ktrio._core import Notice, Retry, check_callable
from ktrio._watch import WATCH_RETRY, Event, EventType, MarkerType, watch
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)


@overload
async def wait_for(
    collection: Collection[T],
    name: str,
    condition: Callable[[T | None], TypeGuard[Resource]],
    *,
    idle_timeout: float = 90.0,
    relist_interval: float | None = None,
    streaming_list: bool = False,
    retry: Retry = WATCH_RETRY,
    on_notice: Callable[[Notice], object] | None = None,
) -> T: ...
@overload
async def wait_for(
    collection: Collection[T],
    name: str,
    condition: Callable[[T | None], object],
    *,
    idle_timeout: float = 90.0,
    relist_interval: float | None = None,
    streaming_list: bool = False,
    retry: Retry = WATCH_RETRY,
    on_notice: Callable[[Notice], object] | None = None,
) -> T | None: ...
async def wait_for(
    collection: Collection[T],
    name: str,
    condition: Callable[[T | None], object],
    *,
    idle_timeout: float = 90.0,
    relist_interval: float | None = None,
    streaming_list: bool = False,
    retry: Retry = WATCH_RETRY,
    on_notice: Callable[[Notice], object] | None = None,
) -> T | None:
    """Wait until `condition` is true of the named object, and return what it was true of.

    The condition gets the object as it is now and after each change, or `None` while it does
    not exist. What it raises is raised from here. `ktrio.conditions` has the usual ones.
    For a deadline use a cancel scope.

    Args:
        collection: Where the object is. One that does not match its filters counts as absent.
        name: The object's name.
        condition: A plain function of the object or `None`.
        idle_timeout: Seconds of silence after which the connection counts as dead.
        relist_interval: Compare with a fresh list after this many seconds, again and again.
        streaming_list: Ask for the existing objects as a stream, where the server can.
        retry: How long the watch waits after a failure, and when it gives up.
        on_notice: A plain function that is told of connections, lists and failures.
    """
    check_callable("condition", condition)
    one = collection.with_name(name)
    if collection.namespace is None and (await collection.resolve()).namespaced:
        which = "several" if namespaces_of(collection) else "all of them"
        raise ValueError(
            f"{name!r} needs a namespace, but the collection spans {which}: use in_namespace()"
        )
    current: T | None = None
    listing, changed = True, True
    async with watch(
        one,
        markers=True,
        idle_timeout=idle_timeout,
        relist_interval=relist_interval,
        streaming_list=streaming_list,
        retry=retry,
        on_notice=on_notice,
    ) as events:
        while True:
            item = await anext(events)
            if isinstance(item, Event):
                current = None if item.type is EventType.DELETED else item.object
                changed = True
            else:
                listing = item.type is MarkerType.SYNCING
            # Halfway through a list is no state that the server was ever seen in.
            if changed and not listing:
                changed = False
                if _holds(condition, current):
                    return current


def _holds(condition: Callable[[T | None], object], obj: T | None) -> bool:
    result = condition(obj)
    if inspect.iscoroutine(result):  # which is always true
        result.close()
        raise TypeError("a condition is a plain function, not an async one")
    return bool(result)
