"""The thread in which one client's Trio code runs."""

import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import trio


class _Monotonic(trio.abc.Clock):
    """Trio's own clock has a random offset, so its times would mean nothing to the caller."""

    def start_clock(self) -> None:
        pass

    def current_time(self) -> float:
        return time.monotonic()

    def deadline_to_sleep_time(self, deadline: float) -> float:
        return deadline - time.monotonic()


class TrioThread:
    """A daemon with no exit handler. So it never holds up an exit, and `atexit` can use it."""

    nursery: trio.Nursery

    def __init__(self) -> None:
        #: The client has begun to close, so no job may start.
        self.closed = False
        #: Those that are running.
        self.jobs: set[Any] = set()
        self.stop = trio.Event()
        self._pid = os.getpid()
        token: Future[trio.lowlevel.TrioToken] = Future()
        self._thread = threading.Thread(target=self._run, args=[token], name="ktrio", daemon=True)
        self._thread.start()
        self._token = token.result()

    def _run(self, token: Future[trio.lowlevel.TrioToken]) -> None:
        async def main() -> None:
            async with trio.open_nursery() as self.nursery:
                token.set_result(trio.lowlevel.current_trio_token())
                await self.stop.wait()

        try:
            trio.run(main, clock=_Monotonic())
        except Exception as error:  # such as no file descriptor to be had
            if token.done():
                raise
            token.set_exception(error)

    def check_process(self) -> None:
        if os.getpid() != self._pid:
            raise RuntimeError(
                "this client was connected before a fork, and works only in the parent process; "
                "call connect() again in the child"
            )

    def check_caller(self) -> None:
        """Refuse a wait that would never end."""
        self.check_process()
        if sys.is_finalizing():
            raise RuntimeError("Python is exiting, and has stopped the client's thread")
        if threading.current_thread() is self._thread:
            raise RuntimeError(
                "a client cannot be called from its own thread, "
                "in which its transport and the handlers of its log records run"
            )

    @property
    def can_wait(self) -> bool:
        try:
            self.check_caller()
        except RuntimeError:
            return False
        return True

    def submit(self, function: Callable[..., object], *args: object) -> bool:
        """Run it in the thread, in order, or say that it cannot be. Safe in a finalizer."""
        if os.getpid() != self._pid:
            return False
        try:
            self._token.run_sync_soon(function, *args)
        except trio.RunFinishedError:
            return False
        return True

    def join(self) -> None:
        self._thread.join()
