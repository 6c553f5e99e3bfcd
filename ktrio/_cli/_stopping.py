"""End a command between two events, on a signal or a closed pipe."""

import os
import select
import signal
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO, AnyStr, NoReturn

import trio

from ktrio._cli._console import CLOSED_PIPE, discard_output
from ktrio._core import open_hidden_nursery


class Stopper:
    def __init__(self, nursery: trio.Nursery) -> None:
        self.nursery = nursery
        self.status = 0
        self._token = trio.lowlevel.current_trio_token()
        self._writing = False
        self._alarmed = False

    def print(self, text: str) -> None:
        self.write(sys.stdout, text + "\n")

    def write(self, output: IO[AnyStr], data: AnyStr) -> None:
        """`output` is standard output, as text or as bytes."""
        self._writing = True
        try:
            output.write(data)
            output.flush()
        except OSError:
            discard_output()
            raise
        finally:
            self._writing = False

    async def send_lines(self, data: bytes) -> None:
        """Write to standard output, and let other tasks run while its reader lags.

        It waits only between lines, so neither a signal nor another writer comes within one.
        """
        output, start = sys.stdout.buffer, 0
        if sys.platform == "win32":  # it can wait only for sockets
            return await trio.to_thread.run_sync(self.write, output, data)
        while start < len(data):
            limit = start + select.PIPE_BUF  # a pipe with any room takes so much, in one piece
            end = data.rfind(b"\n", start, limit) + 1 or data.find(b"\n", limit) + 1 or len(data)
            if not select.select([], [output], [], 0)[1]:
                with suppress(OSError):  # macOS cannot wait for /dev/tty, so the write does
                    await trio.lowlevel.wait_writable(output)
            self.write(output, data[start:end])
            start = end

    def _on_signal(self, number: int, frame: object) -> None:
        if self.status and self._writing:
            _exit_now(self.status)
        self.status = 128 + number
        # A KeyboardInterrupt could land between receiving an event and printing it.
        self._token.run_sync_soon(self.nursery.cancel_scope.cancel)
        if sys.platform != "win32":
            # A write to a pipe that nobody reads would never return to see the cancellation.
            signal.signal(signal.SIGALRM, lambda *_: self._writing and _exit_now(self.status))
            signal.setitimer(signal.ITIMER_REAL, 1, 1)
            self._alarmed = True

    async def _notice_closed_pipe(self) -> None:
        # Linux wakes a reader of a pipe's write end only when the other end closes. Without
        # this, `ktrio watch | head` would stay until the next event.
        await trio.lowlevel.wait_readable(sys.stdout.fileno())
        self.status = CLOSED_PIPE
        self.nursery.cancel_scope.cancel()


def _exit_now(status: int) -> NoReturn:
    os._exit(status)  # an orderly exit would block again, flushing the same output


def _writes_to_a_pipe() -> bool:
    if sys.platform != "linux":
        return False
    import fcntl

    descriptor = sys.stdout.fileno()
    write_only = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
    return write_only and stat.S_ISFIFO(os.fstat(descriptor).st_mode)


@asynccontextmanager
async def open_stopper() -> AsyncIterator[Stopper]:
    """The block is cancelled on SIGINT, SIGTERM or a closed pipe, and `status` says which."""
    async with open_hidden_nursery() as nursery:
        stopper = Stopper(nursery)
        numbers = signal.SIGINT, signal.SIGTERM
        previous = {number: signal.signal(number, stopper._on_signal) for number in numbers}
        if _writes_to_a_pipe():
            nursery.start_soon(stopper._notice_closed_pipe)
        try:
            yield stopper
        finally:
            nursery.cancel_scope.cancel()
            for number, handler in previous.items():
                signal.signal(number, handler)
            if stopper._alarmed and sys.platform != "win32":
                signal.setitimer(signal.ITIMER_REAL, 0)
