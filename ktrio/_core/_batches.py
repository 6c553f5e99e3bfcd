"""Items on their way from Trio's thread to another, and the record of which ones it has taken."""

import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, suppress
from operator import length_hint
from typing import Any, Generic, TypeVar

import trio

Item = TypeVar("Item")

# A crossing costs as much as ten events, so a burst waits this long for more. A lone item does not.
_LINGER_SECONDS = 0.004


class Batches(Generic[Item]):
    """Trio's thread calls `gather` and then `hand_over`, each time that `items` has run out.

    `receive` must lose nothing when it is cancelled, and `waiting` says how much it has ready.
    `prepare` gives the item for what was received, or `None` to skip it. `confirm` gets the same
    once the consumer has come that far. It may get it twice in a row, and in any thread.
    """

    def __init__(
        self,
        receive: Callable[[], Awaitable[Any]],
        waiting: Callable[[], int] = lambda: 0,
        *,
        limit: int = 128,
        prepare: Callable[[Any], Item | None] = lambda sent: sent,
        confirm: Callable[[Any], object] = lambda sent: None,
    ) -> None:
        #: The consumer takes an item with `for item in batches.items: return item`. A list's
        #: iterator gives the item and counts it in one step, which no signal or thread can split.
        self.items: Iterator[Item] = iter(())
        self._receive = receive
        self._waiting = waiting
        self._limit = limit
        self._prepare = prepare
        self._confirm = confirm
        self._lock = threading.RLock()  # a signal handler may ask for a resume token
        #: What lies behind `items`, and how much of that has been confirmed.
        self._sent: list[Any] = []
        self._confirmed = 0
        #: The next batch.
        self._next_items: list[Item] = []
        self._next_sent: list[Any] = []
        #: What gave no item. It ends a batch, since it is confirmed only after that.
        self._skipped: Any = None

    @property
    def untaken(self) -> int:
        return length_hint(self.items) + len(self._next_items)

    def settled(self) -> AbstractContextManager[object]:
        """Within the block, exactly what the consumer has taken is confirmed."""
        with self._lock:
            # Confirmed first and counted second, so that an interrupt in between skips nothing.
            for index in range(self._confirmed, len(self._sent) - length_hint(self.items)):
                self._confirm(self._sent[index])
                self._confirmed = index + 1
        return self._lock  # not a generator, which an interrupt could leave holding it

    async def gather(self) -> None:
        """Wait until there is a next batch. Cancelling this loses nothing."""
        if self._next_items:
            return
        while not self._next_items:
            with self.settled():
                self._sent, self._confirmed = [], 0
                if (skipped := self._skipped) is not None:
                    self._skipped = None
                    self._confirm(skipped)
            if self._waiting():
                # What is there already is had even if the caller's deadline is very short.
                with trio.CancelScope(shield=True, relative_deadline=1):
                    self._add(await self._receive())
            else:
                self._add(await self._receive())
        if self._waiting():
            # An error comes again at the next call, after the items that were before it.
            with trio.move_on_after(_LINGER_SECONDS), suppress(Exception):
                while self._skipped is None and len(self._next_items) < self._limit:
                    self._add(await self._receive())

    def _add(self, sent: Any) -> None:
        if (item := self._prepare(sent)) is None:
            self._skipped = sent
        else:
            self._next_items.append(item)
            self._next_sent.append(sent)

    def hand_over(self) -> None:
        with self._lock:
            self._sent, self.items = self._next_sent, iter(self._next_items)
            self._next_sent, self._next_items = [], []

    def close(self) -> None:
        """Drop what has not been taken."""
        with self._lock:
            items, self.items = self.items, iter(())
            del self._sent[len(self._sent) - length_hint(items) :]
            self._next_sent, self._next_items = [], []
