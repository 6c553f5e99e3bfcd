"""`Subscription`: one subscriber's stream of an informer's events."""

import sys
import weakref
from typing import Generic, Literal, Self, TypeVar

import attrs
import trio

from ktrio._cache._backlog import Backlog
from ktrio._cache._store import Delta, Store
from ktrio._watch import Event
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)

#: The buffer size of a controller's subscription, which takes many events in a scheduler turn.
UNBOUNDED = sys.maxsize


@attrs.frozen(kw_only=True)
class SubscriptionStatistics:
    """A snapshot from `Subscription.statistics`."""

    backlog: int
    """Events that wait to be received."""
    merged: int
    """Events that were merged away because the subscriber was slow."""


class Feed(Generic[T]):
    """The informer's side of its subscriptions, and whether its store can still be trusted."""

    def __init__(self, store: Store[T]) -> None:
        self.store = store
        # Weak, so that a bare loop unsubscribes by ending. A WeakSet is slow to loop over.
        self._references: list[weakref.ref[Subscription[T]]] = []
        #: Whether any of them has a bounded buffer.
        self.may_merge = False
        self.closed = False
        self.failure: BaseException | None = None

    def check_open(self) -> None:
        if self.failure is not None:
            message = f"the informer failed with {type(self.failure).__name__}"
            raise trio.BrokenResourceError(message) from self.failure
        if self.closed:
            raise trio.ClosedResourceError("the informer is closed")

    @property
    def subscriptions(self) -> "list[Subscription[T]]":
        return [each for reference in self._references if (each := reference()) is not None]

    def add(self, subscription: "Subscription[T]") -> None:
        self._keep([*self.subscriptions, subscription])

    def discard(self, subscription: "Subscription[T]") -> None:
        self._keep([each for each in self.subscriptions if each is not subscription])

    def _keep(self, subscriptions: "list[Subscription[T]]") -> None:
        self._references = [*map(weakref.ref, subscriptions)]
        self.may_merge = any(each._max_buffer_size < UNBOUNDED for each in subscriptions)

    def publish(self, changes: list[Delta[T]]) -> None:
        for reference in self._references:
            if (subscription := reference()) is not None:
                for change in changes:
                    subscription._backlog.push(change)
                subscription._wakeup.set()

    def resync(self) -> None:
        for subscription in self.subscriptions:
            subscription._backlog.resync(self.store)
            subscription._wakeup.set()

    def close(self, failure: BaseException | None = None) -> None:
        if self.closed:
            return
        with self.store.lock:
            self.closed, self.failure = True, failure
            self.store.clear()
        for subscription in self.subscriptions:
            subscription._backlog.clear()
            subscription._wakeup.set()


class Subscription(Generic[T]):
    """What exists, as ADDED, and then every change. `Informer.subscribe` makes it."""

    def __init__(self, feed: Feed[T], max_buffer_size: int) -> None:
        self._feed = feed
        self._max_buffer_size = max_buffer_size
        self._state: Literal["new", "open", "closed"] = "new"
        self._backlog: Backlog[T] = Backlog((), max_buffer_size)
        self._wakeup = trio.Event()

    def statistics(self) -> SubscriptionStatistics:
        """How far behind this subscriber is."""
        return SubscriptionStatistics(backlog=len(self._backlog), merged=self._backlog.merged)

    def _open(self) -> None:
        if self._state != "new":
            raise RuntimeError("a Subscription is single-use; call subscribe() again")
        self._feed.check_open()
        self._state = "open"
        # No await between the snapshot and joining, so no gap and no repeat.
        self._backlog = Backlog(self._feed.store, self._max_buffer_size)
        self._feed.add(self)

    async def __aenter__(self) -> Self:
        await trio.lowlevel.checkpoint()
        self._open()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._state = "closed"
        self._feed.discard(self)
        self._backlog.clear()
        self._wakeup.set()
        await trio.lowlevel.cancel_shielded_checkpoint()

    def __aiter__(self) -> Self:
        if self._state == "new":
            self._open()
        return self

    async def __anext__(self) -> Event[T]:
        if self._state == "new":
            raise RuntimeError("use `async for`, or enter the subscription with `async with` first")
        await trio.lowlevel.checkpoint()
        return (await self._receive()).event()

    async def _receive(self) -> Delta[T]:
        """Not a checkpoint, if a change is waiting."""
        # No await lies between the pop and the return, so a timeout loses nothing.
        while (change := self._backlog.pop()) is None:
            if self._state == "closed" or self._feed.closed:
                # Inside a failed informer's block, the failure goes to the owner alone.
                await trio.lowlevel.checkpoint_if_cancelled()
                self._feed.check_open()
                raise trio.ClosedResourceError("the subscription is closed")
            if self._wakeup.is_set():
                self._wakeup = trio.Event()
            await self._wakeup.wait()
        return change
