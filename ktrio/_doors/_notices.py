"""`on_notice`, called in a worker thread, since Trio code emits a notice without waiting."""

import contextvars
import threading
from collections import deque
from collections.abc import Callable

import trio

from ktrio._core import Notice
from ktrio._doors._thread import TrioThread

# Only a function that has hung falls so far behind. It then misses the oldest.
_MAX_WAITING = 10_000


class Notices:
    """Takes the place of `function`, which gets the notices one at a time and in order."""

    def __init__(self, thread: TrioThread, function: Callable[[Notice], object]) -> None:
        #: Called in Trio's thread with what `function` has raised.
        self.on_error: Callable[[BaseException], object] = lambda error: None
        self.busy = False
        self._thread = thread
        self._function = function
        self._context = contextvars.copy_context()
        self._lock = threading.Lock()
        self._waiting: deque[Notice] = deque(maxlen=_MAX_WAITING)
        self._worker: int | None = None
        self._idle = trio.Event()

    def __call__(self, notice: Notice) -> None:
        with self._lock:
            self._waiting.append(notice)
            was_working, self._worker = self._worker is not None, self._worker or 0
        self.busy = True
        if not was_working:
            trio.lowlevel.start_thread_soon(self._deliver, lambda _: None, name="ktrio on_notice")

    @property
    def is_calling(self) -> bool:
        """Whether this thread is within `function`, and so must not wait for it."""
        return self._worker == threading.get_ident()

    async def delivered(self) -> None:
        """No checkpoint, if there is nothing to wait for."""
        while self.busy:
            await self._idle.wait()

    def _deliver(self) -> None:
        while (notice := self._next()) is not None:
            try:
                self._context.copy().run(self._function, notice)
            except BaseException as error:
                self._thread.submit(self.on_error, error)
        self._thread.submit(self._rest)

    def _next(self) -> Notice | None:
        with self._lock:
            self._worker = threading.get_ident() if self._waiting else None
            return self._waiting.popleft() if self._waiting else None

    def _rest(self) -> None:
        if self._worker is None:
            self.busy = False
            self._idle.set()
            self._idle = trio.Event()
