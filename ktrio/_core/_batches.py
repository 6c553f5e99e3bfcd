"""Items on their way from Trio's thread to another, and the record of which ones it has taken."""

import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager
from operator import length_hint
from typing import Any, Generic, TypeVar

import trio

Item = TypeVar("Item")

# Waking another thread costs as much as several events. So when items come several at a time, and
# the last batch was no longer ago than this, a batch waits so long for more. Others do not wait.
_LINGER_SECONDS = 0.025


class Batches(Generic[Item]):
    """Trio's thread calls `gather`, and then `advance` each time that `items` has run out.

    `receive` must lose nothing when it is cancelled, and `waiting` says how much it has ready.
    `prepare` gives the item for what was received, or `None` to skip it. `confirm` gets the same
    once the consumer has come that far. It may get it twice in a row, and in any thread.
    """

    def __init__(
        self,
        receive: Callable[[], Awaitable[Any]],
        waiting: Callable[[], int],
        *,
        limit: int = 64,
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
        #: The last batch, what lies behind it, and how much of that has been confirmed.
        self._batch: Iterator[Item] = self.items
        self._sent: list[Any] = []
        self._confirmed = 0
        #: The next batch.
        self._next_items: list[Item] = []
        self._next_sent: list[Any] = []
        #: What gave no item. It ends a batch, since it is confirmed only after that.
        self._skipped: Any = None
        self._was_several = False

    @property
    def untaken(self) -> int:
        return length_hint(self.items) + len(self._next_items)

    def settled(self) -> AbstractContextManager[object]:
        """Within the block, exactly what the consumer has taken is confirmed."""
        with self._lock:
            # Confirmed first and counted second, so that an interrupt in between skips nothing.
            for index in range(self._confirmed, len(self._sent) - length_hint(self._batch)):
                self._confirm(self._sent[index])
                self._confirmed = index + 1
        return self._lock  # not a generator, which an interrupt could leave holding it

    @property
    def is_gathered(self) -> bool:
        """Whether `advance` has anything to do."""
        return bool(self._next_items) or self._skipped is not None

    async def gather(self) -> None:
        """Wait for a next batch. If this raises, what came before the error is gathered."""
        began = trio.current_time()
        self._add(await self._receive())
        if waiting := self._waiting():
            is_busy = self._was_several and trio.current_time() - began < _LINGER_SECONDS
            with trio.move_on_after(_LINGER_SECONDS):
                for _ in range(self._limit if is_busy else waiting):
                    if self._skipped is not None or len(self._next_items) >= self._limit:
                        break
                    self._add(await self._receive())
        self._was_several = len(self._next_items) > 1

    def _add(self, sent: Any) -> None:
        if (item := self._prepare(sent)) is None:
            self._skipped = sent
        else:
            self._next_items.append(item)
            self._next_sent.append(sent)

    def advance(self) -> None:
        """Put the gathered items in `items`, or after those, confirm what was skipped."""
        with self.settled():
            self._sent, self._confirmed = self._next_sent, 0
            # Not `iter()`, whose protocol mypy can get wrong when it runs from its cache.
            self._batch = self._next_items.__iter__()
            self.items = self._batch
            if not self._next_items:
                skipped, self._skipped = self._skipped, None
                self._confirm(skipped)
            self._next_sent, self._next_items = [], []

    def close(self) -> None:
        """Let no more be taken."""
        self.items, self._next_items = iter(()), []
