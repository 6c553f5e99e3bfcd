"""A call or a block in Trio's thread, as its caller in another thread sees it."""

import contextvars
import inspect
import math
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any

import trio

from ktrio._core import check_seconds, foreign_caller
from ktrio._doors._notices import Notices
from ktrio._doors._thread import TrioThread
from ktrio._transport import using_hooks


def seconds_of(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    check_seconds("timeout", timeout, infinite=True)
    return float(timeout)


class Question:
    """A function for the waiting caller to run. A job waits for the answer, if it has `asked`."""

    def __init__(self, thread: TrioThread, function: Callable[[], Any], *, asked: bool) -> None:
        self.function = function
        self._thread = thread
        self._answered = trio.Event() if asked else None

    def answer(self, value: Any = None, error: Exception | None = None) -> None:
        """An error that the job does not wait for is the caller's own."""
        if self._answered is not None:
            self._value, self._error = value, error
            self._thread.submit(self._answered.set)
        elif error is not None:
            raise error

    async def wait(self) -> Any:
        assert self._answered is not None
        try:
            await self._answered.wait()
        finally:
            self.function = lambda: None  # after a cancellation, it is too late to begin
        if self._error is not None:
            raise self._error
        return self._value


class Job:
    """One call. Its caller adds a bell, starts it, and runs its `questions` until it is `done`.

    An interrupt may hit the caller between any two steps, so all state changes in Trio's thread,
    and each request may be made twice or not at all.
    """

    def __init__(
        self,
        thread: TrioThread,
        work: Callable[[], Awaitable[Any]],
        *,
        name: str = "the call",
        timeout: float = math.inf,
        notices: Notices | None = None,
    ) -> None:
        self.thread = thread
        self.name = name
        self.notices = notices
        self.done = False
        self.value: Any = None
        self.error: BaseException | None = None
        #: What the work had to say when it was cancelled.
        self.notes: list[str] = []
        #: Each is rung in Trio's thread when there is news.
        self.bells: list[Callable[[], object]] = []
        self.questions: deque[Question] = deque()
        #: Whether a function that blocks the caller holds up nothing else.
        self.caller_may_block = False
        self._work = work
        self._timeout = timeout
        self._context = contextvars.copy_context()
        self._spawned = False
        self._scope = trio.CancelScope()
        self._reason: BaseException | None = None
        self._ended = trio.Event()
        self._one_thread: trio.CapacityLimiter | None = None
        if notices is not None:
            notices.on_error = self.fail

    def start(self) -> None:
        self.thread.check_caller()
        if not self.thread.submit(self._spawn):
            self._refuse()

    def cancel(self) -> None:
        if not self.thread.submit(self.abort):
            self._refuse()

    def result(self) -> Any:
        """Once. The error is forgotten, since its traceback leads back here."""
        if self.error is None:
            return self.value
        try:
            raise self.error
        finally:
            self.error = None

    def _refuse(self) -> None:
        """With the thread gone, nothing else touches this job."""
        if not self.done:
            self.error, self.done = self._closed(), True

    def _closed(self) -> trio.ClosedResourceError:
        what = "the client" if self.thread.closed else self.name
        return trio.ClosedResourceError(f"{what} is closed")

    # The rest runs in Trio's thread.

    def abort(self) -> None:
        self._scope.cancel()
        self._reason = self._reason or self._closed()
        if not self._spawned:
            self._spawned, self.error = True, self._reason
            self._finish()

    def fail(self, error: BaseException) -> None:
        """End it with this error, even if the work is over."""
        if not self.done:
            self.error = self.error or error
            self._scope.cancel()

    async def ask(self, function: Callable[..., Any], /, *args: Any) -> Any:
        call: Callable[[], Any] = partial(function, *args)
        if not (self.caller_may_block or inspect.iscoroutinefunction(function)):
            self._one_thread = self._one_thread or trio.CapacityLimiter(1)
            [result] = await trio.to_thread.run_sync(
                lambda: [self._context.copy().run(call)],  # Trio refuses a bare coroutine
                limiter=self._one_thread,
                abandon_on_cancel=True,
            )
            if not inspect.isawaitable(result):
                return result
            call = partial(lambda: result)
        self.questions.append(question := Question(self.thread, call, asked=True))
        self._ring()
        return await question.wait()

    def tell(self, function: Callable[..., Any], /, *args: Any) -> None:
        if self.done:
            function(*args)
        else:
            self.questions.append(Question(self.thread, partial(function, *args), asked=False))
            self._ring()

    def _spawn(self) -> None:
        if self.thread.closed and not self._spawned:
            self.abort()
        elif not self._spawned:
            self._spawned = True
            self.thread.jobs.add(self)
            self._context.run(lambda: self.thread.nursery.start_soon(self._run, name=self.name))

    async def _run(self) -> None:
        foreign_caller.set(self)
        finished = False
        try:
            # The caller may have come from a controller, whose hooks belong to another Trio run.
            with using_hooks(()), self._scope:
                self._scope.relative_deadline = self._timeout
                try:
                    self.value = await self._work()
                except trio.Cancelled as cancelled:
                    self.notes = getattr(cancelled, "__notes__", [])
                    raise
                except Exception as error:
                    self.error = self.error or error
                finished = True
                if self.notices:
                    await self.notices.delivered()
        except BaseException as error:
            self.error = error
        if not finished:
            timed_out = "; ".join([f"{self.name} timed out after {self._timeout:g} s", *self.notes])
            self.error = self.error or self._reason or TimeoutError(timed_out)
        self._finish()

    def _finish(self) -> None:
        self.thread.jobs.discard(self)
        self.done = True
        self._ended.set()
        self._ring()

    def _ring(self) -> None:
        for bell in tuple(self.bells):
            bell()


class Block(Job):
    """An `async with` block, held open by a task. `value` is what it gave, once it is `entered`.

    `timeout` is for entering.
    """

    def __init__(
        self,
        thread: TrioThread,
        open: Callable[[], AbstractAsyncContextManager[Any]],
        **options: Any,
    ) -> None:
        super().__init__(thread, self._hold, **options)
        self.entered = False
        #: The caller has had the error, or has no need of it.
        self.heard = False
        self._open = open
        #: It has been entered, or never will be.
        self._usable = trio.Event()
        self._left = trio.Event()

    def leave(self, *, failed: bool = False) -> None:
        """`failed` leaves it as an exception would: at once, with no goodbye."""
        failed = failed or bool(self.notices and self.notices.is_calling)
        if not self.thread.submit(self._leave, failed):
            self._refuse()

    def raise_unheard(self, raised: BaseException | None) -> None:
        """At the block's end. What it has `raised` wins, unless that follows from our error."""
        follows = isinstance(raised, trio.BrokenResourceError | trio.ClosedResourceError | None)
        heard, self.heard = self.heard, True
        if self.error and self.error is not self._reason and self.entered and follows and not heard:
            raise self.error

    def check_open(self) -> None:
        if self.done or self.error or self._left.is_set():
            self.heard = True
            raise self.error or self._closed()

    # The rest runs in Trio's thread.

    def tell(self, function: Callable[..., Any], /, *args: Any) -> None:
        function(*args)  # nobody is waiting

    async def _hold(self) -> Any:
        async with self._open() as self.value:
            if self.notices:
                await self.notices.delivered()
            self._scope.deadline = math.inf
            await trio.lowlevel.checkpoint_if_cancelled()
            self.entered = True
            self._usable.set()
            self._ring()
            await self._left.wait()
        return self.value

    def _leave(self, failed: bool) -> None:
        self._left.set()
        if failed or not self.entered:
            self.abort()

    def _finish(self) -> None:
        self._usable.set()
        super()._finish()


class ClientBlock(Block):
    """The first job of a thread, and the last."""

    async def end_other_jobs(self) -> None:
        self.thread.closed = True
        others = self.thread.jobs - {self}
        for job in others:
            job.abort()
        with trio.CancelScope(shield=True):
            for job in others:
                await job._ended.wait()

    def _finish(self) -> None:
        self.thread.closed = True
        self.thread.stop.set()
        super()._finish()
