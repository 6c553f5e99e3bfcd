"""Streams. What a job receives stays here until the caller takes it, so a cancelled job loses none.

The caller takes an item with `for item in ....items: return item`, and calls nothing after that:
Python raises KeyboardInterrupt at calls.
"""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from operator import length_hint
from typing import Any

import trio

from ktrio._cache import Subscription
from ktrio._core import Batches, check_count
from ktrio._doors._facade import Anchor, Request
from ktrio._doors._jobs import Block, Job, seconds_of
from ktrio._doors._thread import TrioThread
from ktrio._streams import Logs, logs_in_batches
from ktrio._watch import Watch, watch_in_batches


def _batches_of(stream: Any) -> tuple[str, Batches[Any]]:
    if isinstance(stream, Watch):
        return "the watch", watch_in_batches(stream)
    if isinstance(stream, Logs):
        return "the log", logs_in_batches(stream)
    if isinstance(stream, Subscription):
        return "the subscription", Batches(stream.__anext__, lambda: stream.statistics().backlog)
    return "the listing", Batches(stream.__anext__, limit=1)


class Feed(Block):
    """The block of a watch, a log, a subscription or pages, and the items that come from it."""

    def __init__(self, request: Request) -> None:
        self.stream = stream = request.call()
        name, self.batches = _batches_of(stream)
        super().__init__(request.anchor.thread, self._block, name=name, notices=request.notices)
        #: Pages have none. One that failed can be asked for again, but other errors are final.
        self._has_block = isinstance(stream, AbstractAsyncContextManager)
        self._turn = trio.Lock()

    @classmethod
    def anchored(cls, request: Request) -> "tuple[Feed, Anchor]":
        return (feed := cls(request)), Anchor(feed, request.anchor)

    def refill(self, seconds: float) -> Job:
        """The job gives false at the stream's end. After `seconds` there may still be no item."""
        if self.done:
            self.check_open()
        return Job(self.thread, partial(self._refill, seconds), name=self.name)

    def _block(self) -> Any:
        if isinstance(self.stream, Watch | Logs):
            self._usable.set()  # entering waits for every namespace, which a loop must not
        return self.stream if self._has_block else nullcontext()

    async def _refill(self, seconds: float) -> bool:
        self._spawn()
        with trio.move_on_after(seconds):
            await self.wait_usable()
            try:
                self._turn.acquire_nowait()  # no checkpoint, so even a short deadline gets items
            except trio.WouldBlock:
                await self._turn.acquire()
            try:
                return length_hint(self.batches.items) > 0 or await self._next_batch()
            finally:
                self._turn.release()
        return True

    async def _next_batch(self) -> bool:
        error = None
        try:
            try:
                await self.batches.gather()
            except Exception as raised:
                error = raised
            if self.notices:  # as on Trio, a notice comes before what follows it
                await self.notices.delivered()
        finally:
            if not (self.error or self._left.is_set() or (self.notices and self.notices.busy)):
                self.batches.hand_over()
        if isinstance(error, StopAsyncIteration) and not self.error:
            return False
        self.check_open()
        if error is None:
            return True
        if self._has_block:
            self.heard = True
            self.fail(error)
        raise error

    def _leave(self, failed: bool) -> None:
        self.batches.close()
        super()._leave(failed)


class Chunks:
    """What a stream of bytes has received."""

    def __init__(self, thread: TrioThread, stream: trio.abc.ReceiveStream) -> None:
        self.items: Iterator[bytes] = iter(())
        self._thread = thread
        self._stream = stream

    def refill(self, max_bytes: int | None, timeout: float | None) -> Job:
        if max_bytes is not None:
            check_count("max_bytes", max_bytes)
        work = partial(self._refill, max_bytes)
        return Job(self._thread, work, name="receive_some", timeout=seconds_of(timeout))

    async def _refill(self, max_bytes: int | None) -> None:
        data = b"".join(self.items) or bytes(await self._stream.receive_some(max_bytes))
        fits = max_bytes is None or len(data) <= max_bytes
        self.items = iter([data] if fits else [data[:max_bytes], data[max_bytes:]])
