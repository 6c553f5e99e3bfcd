"""Streams. What Trio receives stays here until the caller takes it, so an ended wait loses none.

The caller takes an item with `for item in ....items: return item`, and calls nothing after that:
Python raises KeyboardInterrupt at calls.
"""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from operator import length_hint
from typing import Any

import trio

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
    return "the subscription", Batches(stream.__anext__, lambda: stream.statistics().backlog)


class Feed(Block):
    """The block of a watch, a log or a subscription, and a task that brings its batches.

    A caller with no item adds a bell, and calls `poll` each time that it rings. While it keeps up,
    the task is waiting for the server, so Trio's thread need not be woken.
    """

    def __init__(self, request: Request) -> None:
        self.stream = request.call()
        name, self.batches = _batches_of(self.stream)
        super().__init__(request.anchor.thread, self._block, name=name, notices=request.notices)
        self._pump = Job(self.thread, self._bring_batches, name=name)
        #: Not `None` while the task has yet to start, or waits for the caller.
        self._parked: trio.Event | None = trio.Event()
        #: The batch after which the caller has asked for more, though it may have given up since.
        self._used_up: Iterator[Any] | None = None
        self._at_end = False

    @classmethod
    def anchored(cls, request: Request) -> "tuple[Feed, Anchor]":
        return (feed := cls(request)), Anchor(feed, request.anchor)

    def poll(self) -> bool:
        """Whether there is an item, an error or the end. If not, more is asked for."""
        if length_hint(items := self.batches.items) or self._at_end or self.error:
            return True
        self._used_up = items
        if self._parked is not None and not self.thread.submit(self._unpark):
            self._refuse()
        return self.done

    def is_exhausted(self) -> bool:
        """Raises the stream's error, once the items before it have been taken."""
        if length_hint(self.batches.items):
            return False
        if not self._at_end:
            self.check_open()
        return self._at_end

    # The rest runs in Trio's thread.

    def _block(self) -> Any:
        if isinstance(self.stream, Watch | Logs):
            self._usable.set()  # entering waits for every namespace, which a loop must not
        return self.stream

    def _unpark(self) -> None:
        self._spawn()
        self._pump._spawn()
        if self._parked is not None:
            self._parked.set()

    async def _bring_batches(self) -> None:
        self._parked = None
        await self._usable.wait()
        try:
            await self._bring_until_error()
        except StopAsyncIteration:
            self._at_end = True
        except Exception as error:
            self.fail(error)
        self._ring()

    async def _bring_until_error(self) -> None:
        error = None
        while error is None:
            try:
                await self.batches.gather()
            except Exception as raised:
                error = raised
            while self.batches.is_gathered:
                await self._wanted()
                self.batches.advance()
                self._ring()
        await self._wanted()
        raise error

    async def _wanted(self) -> None:
        """Wait until the caller has taken all that it was given, and has come back for more."""
        while True:
            if self.notices:  # as on Trio, a notice comes before what follows it
                await self.notices.delivered()
            self._parked = trio.Event()  # before the look, or the caller could slip in between
            items, is_open = self.batches.items, not (self.error or self._left.is_set())
            if is_open and not length_hint(items) and (self.bells or self._used_up is items):
                self._parked = None
                return
            await self._parked.wait()

    def _leave(self, failed: bool) -> None:
        self.batches.close()
        super()._leave(failed)

    def _finish(self) -> None:
        self._pump.abort()
        super()._finish()


class Pages:
    """Each is asked for only when the caller wants it."""

    def __init__(self, request: Request) -> None:
        self.items: Iterator[Any] = iter(())
        self._thread = request.anchor.thread
        self._pages: AsyncIterator[Any] = request.call()

    def refill(self) -> Job:
        """At the end, `items` stays empty."""
        return Job(self._thread, self._refill, name="pages")

    async def _refill(self) -> None:
        if not length_hint(self.items) and (page := await anext(self._pages, None)) is not None:
            self.items = iter([page])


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
