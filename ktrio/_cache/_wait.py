"""`wait_for`: watch one object until a condition holds."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeGuard, TypeVar, overload

import trio

from ktrio._cache._conditions import Deleted, Ready, StatusCondition, is_met
from ktrio._cache._readiness import TERMINATING, needs_schema
from ktrio._client import Collection, Source, selectors_of, without_filters
from ktrio._core import (
    DecodeError,
    Notice,
    ObjectKey,
    Retry,
    WaitFailed,
    check_callable,
    check_plain_function,
    check_type,
    foreign_caller,
    printable,
)
from ktrio._watch import WATCH_RETRY, Connected, Event, EventType, MarkerType, Retrying, watch
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)


@overload
async def wait_for(
    collection: Collection[T],
    name: str | T | Mapping[str, Any],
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
    name: str | T | Mapping[str, Any],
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
    name: str | T | Mapping[str, Any],
    condition: Callable[[T | None], object],
    *,
    idle_timeout: float = 90.0,
    relist_interval: float | None = None,
    streaming_list: bool = False,
    retry: Retry = WATCH_RETRY,
    on_notice: Callable[[Notice], object] | None = None,
) -> T | None:
    """Wait until `condition` is true of one object, and return what it was true of.

    The condition gets the object as it is now and after each change, or `None` while it does
    not exist. What it raises is raised from here. `ktrio.conditions` has the usual ones, which
    raise `WaitFailed` when waiting has become useless.

    For a deadline use a cancel scope. The traceback of `trio.fail_after` says what was last seen.

    Args:
        collection: Where the object is.
        name: The object's name. One that does not match the collection's filters then counts as
            absent. Or the object itself, a model or a dict: the wait is then about that very
            object, whatever the filters. Once it is gone or replaced, the condition gets `None`,
            and unless it is true of that, `WaitFailed` is raised.
        condition: A plain function of the object or `None`.
        idle_timeout: Seconds of silence after which the connection counts as dead.
        relist_interval: Compare with a fresh list after this many seconds, again and again.
        streaming_list: Ask for the existing objects as a stream, where the server can.
        retry: How long the watch waits after a failure, and when it gives up.
        on_notice: A plain function that is told of connections, lists and failures.
    """
    check_type("collection", collection, Collection)
    check_callable("condition", condition)
    check_plain_function("on_notice", on_notice, optional=True)
    key, uid = await Source(collection).locate(name)
    if key.namespace:
        collection = collection.in_namespace(key.namespace)
    if uid is not None or isinstance(condition, Deleted):
        collection = without_filters(collection)  # or leaving them would look like a deletion
    wait = _Wait[T](collection, key.name, condition, uid)

    def notice(notice: Notice) -> object:
        if isinstance(notice, Retrying | Connected):
            wait.trouble = notice.error if isinstance(notice, Retrying) else None
        return on_notice(notice) if on_notice else None

    events = watch(
        collection.with_name(key.name),
        markers=True,
        idle_timeout=idle_timeout,
        relist_interval=relist_interval,
        streaming_list=streaming_list,
        retry=retry,
        on_notice=notice,
    )
    current: T | None = None
    listing, changed = True, True
    try:
        async with events:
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
                    if await wait.is_over(current):
                        return wait.last
    except trio.Cancelled as cancelled:
        cancelled.add_note(wait.note())
        raise


class _Wait(Generic[T]):
    """Holds a condition to the object that is meant, and remembers what it last saw."""

    def __init__(
        self,
        collection: Collection[T],
        name: str,
        condition: Callable[[T | None], object],
        uid: str | None,
    ) -> None:
        self._collection = collection
        self._name = name
        self._condition = condition
        #: `None` as long as any object of that name will do.
        self._uid = uid
        self._filtered = bool(selectors_of(collection))
        self._seen = False
        self.last: T | None = None
        #: Why the watch is not connected.
        self.trouble: Exception | None = None

    @property
    def _label(self) -> str:
        if not (source := Source(self._collection)).resolved:
            return printable(f"{source.resource} {self._name}")
        key = ObjectKey(source.target.namespace, self._name)
        return printable(f"{source.target.type.kind} {key}")

    async def is_over(self, obj: T | None) -> bool:
        self._seen, self.last = True, obj
        if self._uid is not None and (obj is None or obj.metadata.uid != self._uid):
            self.last = None
            # A function that is written for an object that exists trips over `None`.
            with suppress(AttributeError, TypeError):
                if await self._holds(None):
                    return True
            if obj is not None:
                raise WaitFailed(f"{self._label} was deleted, and a newer object has its name")
            left = ", or has left the collection's filters" * self._filtered
            raise WaitFailed(f"{self._label} was deleted{left}")
        if obj is None or not isinstance(self._condition, StatusCondition):
            return await self._holds(obj)
        if self._uid is None and not _may_come_back(obj):
            self._uid = obj.metadata.uid
        if self._condition == Ready() and needs_schema(obj):
            in_class = hasattr(getattr(obj, "status", None), "conditions")
            self._condition = Ready(in_class or await Source(self._collection).has_conditions())
        verdict = self._condition.judge(obj)
        if verdict is TERMINATING and self._uid is not None:
            raise WaitFailed(f"{self._label} {verdict.reason}")
        return is_met(obj, verdict)

    async def _holds(self, obj: T | None) -> bool:
        caller = foreign_caller.get()
        result = await caller.ask(self._condition, obj) if caller else self._condition(obj)
        if inspect.iscoroutine(result):  # which is always true
            result.close()
            raise TypeError("a condition is a plain function, not an async one")
        return bool(result)

    def note(self) -> str:
        trouble = f"; the watch was failing: {self.trouble}" if self.trouble else ""
        return printable(f"ktrio.wait_for was still waiting: {self._last_seen()}{trouble}")

    def _last_seen(self) -> str:
        if not self._seen:
            return f"nothing is known of {self._label}"
        if self.last is None:
            return f"{self._label} does not exist{' within the filters' * self._filtered}"
        if isinstance(self._condition, StatusCondition):
            return f"{self._label} {self._condition.judge(self.last).reason}"
        seen = f"{self._label} exists, at version {self.last.metadata.resource_version}"
        with suppress(ValueError, DecodeError):  # only metadata, or a status that is unreadable
            seen += f", and {Ready(False).judge(self.last).reason}"
        return seen


def _may_come_back(obj: Resource) -> bool:
    """Whether whoever waits by this name means the next pod that has it, too."""
    owners = obj.metadata.owner_references
    of_a_set = any(owner.controller and owner.kind == "StatefulSet" for owner in owners)
    return obj.kind == "Pod" and (of_a_set or obj.metadata.deletion_timestamp is not None)
