"""The two ends that a user holds: one channel as a Trio stream, each way."""

import io
import operator
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

from ktrio._streams._channels import Broken, Channels

# Bytes that wait for a reader before the connection is held up.
_BUFFER_SIZE = 1 << 20


class _OneTask:
    def __init__(self, doing: str) -> None:
        self._doing = doing
        self._busy = False

    @contextmanager
    def __call__(self) -> Iterator[None]:
        if self._busy:
            raise trio.BusyResourceError(f"another task is {self._doing} on this stream")
        self._busy = True
        try:
            yield
        finally:
            self._busy = False


class Output(trio.abc.ReceiveStream):
    """What the pod sends."""

    def __init__(self) -> None:
        self._parts: deque[bytes | memoryview] = deque()
        self._in_memory = 0
        self._changed = trio.lowlevel.ParkingLot()
        self._one_task = _OneTask("receiving")
        self._ended = self._closed = False
        self._error: Callable[[], str] | None = None
        self._capturing: io.BytesIO | None = None

    async def put(self, data: bytes) -> None:
        """Waits while the reader is far behind. Once closed, it drops the data."""
        if self._capturing is not None and not self._parts:
            self._capturing.write(data)
            return
        while self._in_memory >= _BUFFER_SIZE and not self._closed:
            await self._changed.park()
        if not self._closed:
            self._parts.append(data)
            self._in_memory += len(data)
            self._changed.unpark_all()

    def end(self, error: Callable[[], str] | None = None) -> None:
        """With `error`, the reader gets its message after the data, and never a clean end."""
        self._ended, self._error = True, error
        self._changed.unpark_all()

    async def capture(self, into: io.BytesIO) -> None:
        """Read to the end. Once this has caught up, `put` writes there with no task switch."""
        self._capturing = into
        async for data in self:
            into.write(data)

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        if max_bytes is not None and operator.index(max_bytes) < 1:
            raise ValueError("max_bytes must be at least 1")
        with self._one_task():
            if self._parts or self._ended or self._closed:
                await trio.lowlevel.checkpoint()
            while not (self._parts or self._ended or self._closed):
                await self._changed.park()
            if self._closed:
                raise trio.ClosedResourceError("the stream is closed")
            if self._parts:
                return self._take(max_bytes)
            if self._error is not None:
                raise Broken(self._error())
            return b""

    def _take(self, max_bytes: int | None) -> bytes:
        part = self._parts.popleft()
        if max_bytes is not None and len(part) > max_bytes:
            view = memoryview(part)
            self._parts.appendleft(view[max_bytes:])
            part = view[:max_bytes]
        self._in_memory -= len(part)
        self._changed.unpark_all()
        return bytes(part)

    def close(self) -> None:
        self._closed = True
        self._parts.clear()
        self._changed.unpark_all()

    async def aclose(self) -> None:
        self.close()
        await trio.lowlevel.checkpoint()


class Input(trio.abc.SendStream):
    """What we send on one channel. `send_end` tells the pod that it is closed."""

    def __init__(
        self, channels: Channels, channel: int, send_end: Callable[[], None] | None = None
    ) -> None:
        self._channels = channels
        self._channel = channel
        self._send_end = send_end
        self._one_task = _OneTask("sending")
        self._sending = trio.CancelScope()
        self._closed = False

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        with self._one_task():
            if not self._closed:
                with trio.CancelScope() as self._sending:
                    return await self._channels.send(self._channel, data)
            raise trio.ClosedResourceError("the stream is closed")

    async def wait_send_all_might_not_block(self) -> None:
        await self.send_all(b"")

    def close(self) -> None:
        """Without a word to the pod."""
        self._closed = True
        self._sending.cancel()

    async def aclose(self) -> None:
        was_open = not self._closed
        self.close()
        if was_open and self._send_end is not None:
            self._send_end()
        await trio.lowlevel.checkpoint()
