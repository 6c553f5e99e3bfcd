"""A TCP stream that reads in bulk, and can let a burst of small writes gather first."""

import math
import operator
import socket
import threading

import trio

# Trio's default is a quarter of this, which makes a busy watch a third dearer.
MAX_READ = 1 << 18

# The API server sends events one by one, and waking up costs more than an event does. So after
# this many reads, each soon after the last, the next waits for more to arrive.
_BURST = 3
_SOON = 0.003
_PAUSE = 0.004


class _Scratch(threading.local):
    """One buffer for all reads, since allocating the largest size for each fragments the heap.

    What it holds must be used before any other task runs.
    """

    def __init__(self) -> None:
        self.view = memoryview(bytearray(MAX_READ))


scratch = _Scratch()


class TcpStream(trio.abc.Stream):
    """Takes over the socket of `stream`."""

    def __init__(self, stream: trio.SocketStream) -> None:
        # Trio's own `recv_into` lets other tasks run afterwards, which could reuse the buffer.
        self._socket = socket.socket(fileno=stream.socket.detach())
        self.socket = trio.socket.from_stdlib_socket(self._socket)
        self._stream = trio.SocketStream(self.socket)
        #: Whether to trade a few milliseconds within a burst for fewer reads.
        self.gathers_bursts = False
        #: If false, a receive raises `trio.WouldBlock` in place of a wait of unknown length.
        self.waits = True
        self._quick_reads = 0
        self._last_read = -math.inf
        #: The last read filled the buffer, so more is waiting.
        self._is_full = False
        self._hurried = False

    @property
    def in_burst(self) -> bool:
        return self.gathers_bursts and self._quick_reads >= _BURST

    def hurry(self) -> None:
        """Let the next send or receive skip its scheduler turn, if it need not wait.

        For a caller that has just had a turn, or is about to wait.
        """
        self._hurried = True

    async def _use_hurry(self) -> None:
        self._hurried = False
        await trio.lowlevel.checkpoint_if_cancelled()

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        return bytes(await self.borrow_some(max_bytes))

    async def borrow_some(self, max_bytes: int | None = None) -> memoryview:
        """Like `receive_some`, without a copy: the result is a part of `scratch`."""
        size = MAX_READ if max_bytes is None else min(operator.index(max_bytes), MAX_READ)
        if size < 1:
            raise ValueError("max_bytes must be at least 1")
        if self._hurried:
            await self._use_hurry()
            if (data := self._read(size)) is not None:
                return data
        if self.in_burst:
            if self._is_full:
                await trio.lowlevel.checkpoint()
            else:
                await trio.sleep_until(self._last_read + _PAUSE)
            if (data := self._read(size)) is not None:
                self._count(len(data) == size, quick=True)
                return data
            self._quick_reads = 0  # nothing came, so the burst is over
        if not self.waits:
            raise trio.WouldBlock
        while True:
            await trio.lowlevel.wait_readable(self._open_socket())
            if (data := self._read(size)) is not None:
                # A test's clock may stand still, and then a pause would never end.
                quick = 0 < trio.current_time() - self._last_read < _SOON
                self._count(len(data) == size, quick=quick)
                return data

    def _open_socket(self) -> socket.socket:
        if self._socket.fileno() < 0:
            raise trio.ClosedResourceError("the connection is closed")
        return self._socket

    def _read(self, size: int) -> memoryview | None:
        view = scratch.view
        try:
            return view[: self._open_socket().recv_into(view, size)]
        except BlockingIOError:
            return None
        except OSError as error:
            raise trio.BrokenResourceError("the connection broke") from error

    def _count(self, is_full: bool, *, quick: bool) -> None:
        self._quick_reads = self._quick_reads + 1 if quick else 0
        self._last_read, self._is_full = trio.current_time(), is_full

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        if self._hurried:
            await self._use_hurry()
            try:
                data = data[self._open_socket().send(data) :]
            except BlockingIOError:
                pass
            except OSError as error:
                raise trio.BrokenResourceError("the connection broke") from error
            if not data:
                return
        await self._stream.send_all(data)

    async def wait_send_all_might_not_block(self) -> None:
        await self._stream.wait_send_all_might_not_block()

    async def aclose(self) -> None:
        await self._stream.aclose()
