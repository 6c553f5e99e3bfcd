"""What the generated classes and functions are built from."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from time import monotonic
from typing import Any, Generic, Self, TypeVar

import trio

from ktrio._doors import Anchor, Chunks, Facade, Feed, Pages, Request, open_client
from ktrio.aio._waiting import enter, leave, run, wait_for_items

Item = TypeVar("Item")
F = TypeVar("F")

# A loop over items that are ready lets other tasks run, and hears of its cancellation, this often.
_MAX_STREAK_SECONDS = 0.002


class Base(Facade):
    pass


bind = partial(Request, Base)


async def call(request: Request) -> Any:
    return await run(request.job(None))


@asynccontextmanager
async def _block(kind: Callable[[Anchor, Any], F], make: Callable[[], Anchor]) -> AsyncIterator[F]:
    anchor = make()
    value = await enter(anchor.block)
    try:
        yield kind(anchor, value)
    except BaseException as error:
        await leave(anchor.block, error)
        raise
    await leave(anchor.block)


def opened(kind: Callable[[Anchor, Any], F], request: Request) -> AbstractAsyncContextManager[F]:
    return _block(kind, partial(request.block, None))


def connected(
    kind: Callable[[Anchor, Any], F], connect: Callable[..., Any], /, *args: Any, **options: Any
) -> AbstractAsyncContextManager[F]:
    return _block(kind, partial(open_client, partial(connect, *args, **options)))


class Items(Base, Generic[Item]):
    def __init__(self, request: Request) -> None:
        self._feed, anchor = Feed.anchored(request)
        self._batches = self._feed.batches
        self._streak_ends = 0.0
        super().__init__(anchor, self._feed.stream)

    async def __aenter__(self) -> Self:
        await enter(self._feed, cancel=False)
        return self

    async def __aexit__(self, error_type: object, error: BaseException | None, _: object) -> None:
        await leave(self._feed, error)

    async def aclose(self) -> None:
        """Close it, as the end of its block does, or the loss of the last reference to it."""
        await leave(self._feed)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        item: Item
        if monotonic() > self._streak_ends:
            await asyncio.sleep(0)
            self._streak_ends = monotonic() + _MAX_STREAK_SECONDS
        while True:
            # No await lies between taking an item and returning it.
            for item in self._batches.items:
                return item
            await wait_for_items(self._feed)
            self._streak_ends = monotonic() + _MAX_STREAK_SECONDS


class PageIterator:
    def __init__(self, request: Request) -> None:
        self._anchor, self._pages = request.anchor, Pages(request)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        await run(self._pages.refill())
        for page in self._pages.items:
            return page
        raise StopAsyncIteration


class SendStream(Base):
    """The input of a process in a pod."""

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        """Send all of `data`. After a cancellation, some of it may have been sent."""
        await call(bind(type(self._inner).send_all, self, data))

    async def aclose(self) -> None:
        """Send the end of the input."""
        await call(bind(type(self._inner).aclose, self))


class ReceiveStream(Base):
    """An output of a process in a pod. A loop over it gives chunks of bytes until its end."""

    def __init__(self, anchor: Anchor, inner: trio.abc.ReceiveStream) -> None:
        super().__init__(anchor, inner)
        self._chunks = Chunks(anchor.thread, inner)

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        """Wait for bytes, and return at most `max_bytes` of them, or `b""` at the end.

        A cancellation loses none.
        """
        while True:
            await run(self._chunks.refill(max_bytes, None))
            for data in self._chunks.items:
                return data

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if data := await self.receive_some():
            return data
        raise StopAsyncIteration

    async def aclose(self) -> None:
        """Drop all further output."""
        await call(bind(type(self._inner).aclose, self))


class Stream(SendStream, ReceiveStream):
    """A TCP connection to a pod. `open_port` makes it."""

    async def aclose(self) -> None:
        """Close the connection, once the pod has taken all that was sent."""
        await super().aclose()
