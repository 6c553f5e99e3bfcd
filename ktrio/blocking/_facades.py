"""What the generated classes and functions are built from."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic
from typing import Any, Generic, Self, TypeVar

import trio

from ktrio._doors import Anchor, Chunks, Facade, Feed, Pages, Request, open_client, seconds_of
from ktrio.blocking._waiting import enter, leave, run, wait_for_items

Item = TypeVar("Item")
F = TypeVar("F", bound=Facade)


class Base(Facade):
    pass


bind = partial(Request, Base)


def call(request: Request, timeout: float | None = None) -> Any:
    return run(request.job(timeout))


def opened(kind: type[F], request: Request, timeout: float | None = None) -> F:
    anchor = request.block(timeout)
    return kind(anchor, enter(anchor.block))


def connected(kind: type[F], connect: Callable[..., Any], /, *args: Any, **options: Any) -> F:
    anchor = open_client(partial(connect, *args, **options))
    return kind(anchor, enter(anchor.block))


class _Closable(Base):
    def __exit__(self, error_type: object, error: BaseException | None, _: object) -> None:
        block = self._anchor.block
        leave(block, error)
        if block.thread.stop.is_set() and block.thread.can_wait:
            block.thread.join()

    def close(self) -> None:
        """Close it, as the end of a `with` block does, or the loss of the last reference to it."""
        self.__exit__(None, None, None)


class Opened(_Closable):
    def __enter__(self) -> Self:
        return self


class Items(_Closable, Generic[Item]):
    def __init__(self, request: Request, timeout: float | None = None) -> None:
        self._timeout = seconds_of(timeout)
        self._feed, anchor = Feed.anchored(request)
        self._batches = self._feed.batches
        super().__init__(anchor, self._feed.stream)

    def __enter__(self) -> Self:
        enter(self._feed, cancel=False)
        return self

    def __iter__(self) -> Iterator[Item]:
        return self if self._timeout == math.inf else _Loop(self, monotonic() + self._timeout)

    def __next__(self) -> Item:
        item: Item
        deadline = None
        while True:
            for item in self._batches.items:
                return item
            if deadline is None:
                deadline = monotonic() + self._timeout
            elif monotonic() >= deadline:
                raise TimeoutError(f"nothing came from {self._feed.name} in {self._timeout:g} s")
            wait_for_items(self._feed, deadline)


class _Loop(Generic[Item]):
    """A `for` loop with a deadline. Not a generator, which an interrupt would end for good."""

    def __init__(self, items: Items[Item], deadline: float) -> None:
        self._items = items
        self._deadline = deadline

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Item:
        item: Item
        while monotonic() < self._deadline:
            for item in self._items._batches.items:
                return item
            wait_for_items(self._items._feed, self._deadline)
        raise StopIteration


class PageIterator:
    def __init__(self, request: Request) -> None:
        self._anchor, self._pages = request.anchor, Pages(request)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        run(self._pages.refill())
        for page in self._pages.items:
            return page
        raise StopIteration


class SendStream(Base):
    """The input of a process in a pod."""

    def send_all(
        self, data: bytes | bytearray | memoryview, *, timeout: float | None = None
    ) -> None:
        """Send all of `data`. After an interrupt or `timeout` seconds, some may have been sent."""
        call(bind(type(self._inner).send_all, self, data), timeout)

    def close(self) -> None:
        """Send the end of the input."""
        call(bind(type(self._inner).aclose, self))


class ReceiveStream(Base):
    """An output of a process in a pod. A loop over it gives chunks of bytes until its end."""

    def __init__(self, anchor: Anchor, inner: trio.abc.ReceiveStream) -> None:
        super().__init__(anchor, inner)
        self._chunks = Chunks(anchor.thread, inner)

    def receive_some(self, max_bytes: int | None = None, *, timeout: float | None = None) -> bytes:
        """Wait for bytes, and return at most `max_bytes` of them, or `b""` at the end.

        Raises `TimeoutError` after `timeout` seconds. Neither that nor an interrupt loses a byte.
        """
        while True:
            run(self._chunks.refill(max_bytes, timeout))
            for data in self._chunks.items:
                return data

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        if data := self.receive_some():
            return data
        raise StopIteration

    def close(self) -> None:
        """Drop all further output."""
        call(bind(type(self._inner).aclose, self))


class Stream(Opened, SendStream, ReceiveStream):
    """A TCP connection to a pod. `open_port` makes it."""


class ForwardedPort(_Closable):
    """A local port that leads to a pod. `forward_port` makes it, and `with` gives its `port`."""

    def __init__(self, anchor: Anchor, inner: int) -> None:
        super().__init__(anchor, inner)
        anchor.pin()  # a program may well keep only the number

    def __repr__(self) -> str:
        return f"<ForwardedPort {self._inner}>"

    @property
    def port(self) -> int:
        """The local port."""
        return int(self._inner)

    def __enter__(self) -> int:
        return self.port

    def close(self) -> None:
        """Stop listening and end all connections, as the end of a `with` block does."""
        super().close()
