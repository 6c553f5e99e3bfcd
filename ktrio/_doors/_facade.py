"""The objects that a door hands out, and their way back into a Trio function's arguments."""

import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any

from ktrio._core import check_plain_function, describe_type, foreign_caller, open_hidden_nursery
from ktrio._doors._jobs import Block, ClientBlock, Job, seconds_of
from ktrio._doors._notices import Notices
from ktrio._doors._thread import TrioThread


class Anchor:
    """Keeps a block open, and those around it. Trio's thread does not refer to one."""

    def __init__(self, block: Block, outer: "Anchor | None" = None) -> None:
        self.block = block
        self.thread = block.thread
        self._outer = outer
        # Weakly, since a block's error leads through its traceback to this object.
        weakref.finalize(self, _leave, weakref.ref(block)).atexit = False

    def pin(self) -> None:
        """Keep the block open until it is closed on purpose."""
        self.block.bells.append(lambda: self)


def _leave(reference: weakref.ref[Block]) -> None:
    if (block := reference()) is not None:
        block.leave()


class Facade:
    """Stands for a Trio object. Its plain methods are safe to call from any thread."""

    def __init__(self, anchor: Anchor, inner: Any) -> None:
        self._anchor = anchor
        self._inner = inner

    @property
    def _trio(self) -> Any:
        self._anchor.thread.check_process()  # a forked cache would go stale in silence
        return self._inner

    def __repr__(self) -> str:
        return repr(self._inner).replace("<", f"<{type(self).__module__}.", 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._inner == other._inner

    def __hash__(self) -> int:
        return hash(self._inner)


class Request:
    """A Trio function with its arguments. The first is a `kind`, and says whose thread runs it."""

    def __init__(
        self,
        kind: type[Facade],
        function: Callable[..., Any],
        first: object,
        /,
        *args: Any,
        **options: Any,
    ) -> None:
        self.name = function.__name__
        if not isinstance(first, kind):
            door = kind.__module__.removesuffix("._facades")
            given = repr(first) if type(first).__module__.startswith("ktrio") else ""
            raise ValueError(
                f"{door}.{self.name} takes what comes from {door}.connect(), "
                f"not {given or describe_type(first)}"
            )
        self.anchor = first._anchor
        self.notices = None
        if (on_notice := options.get("on_notice")) is not None:
            check_plain_function("on_notice", on_notice)
            self.notices = options["on_notice"] = Notices(self.anchor.thread, on_notice)
        self.call = partial(function, first._trio, *args, **options)

    def job(self, timeout: float | None) -> Job:
        thread, seconds = self.anchor.thread, seconds_of(timeout)
        return Job(thread, self.call, name=self.name, timeout=seconds, notices=self.notices)

    def block(self, timeout: float | None) -> Anchor:
        thread, seconds = self.anchor.thread, seconds_of(timeout)
        block = Block(thread, self.call, name=self.name, timeout=seconds, notices=self.notices)
        return Anchor(block, self.anchor)


def asked(function: Any) -> Any:
    """For a callback whose result the Trio code awaits. That code refuses a non-function."""

    async def ask(*args: Any) -> Any:
        caller = foreign_caller.get()
        assert caller is not None
        return await caller.ask(function, *args)

    return ask if callable(function) else function


def listed(values: Any) -> Any:
    """A generator is the caller's code too, so it must not run in Trio's thread."""
    return list(values) if isinstance(values, Iterator) else values


def started(
    function: Callable[..., Awaitable[object]],
) -> Callable[..., AbstractAsyncContextManager[Any]]:
    """A function for `nursery.start`, as a block that gives what it reports."""

    @asynccontextmanager
    async def block(*args: Any, **options: Any) -> AsyncIterator[Any]:
        async with open_hidden_nursery() as nursery:
            yield await nursery.start(partial(function, *args, **options))
            nursery.cancel_scope.cancel()

    block.__name__ = function.__name__
    return block


def open_client(connect: Callable[[], AbstractAsyncContextManager[Any]]) -> Anchor:
    """Start a thread. The block that is to hold its client has yet to be started."""

    @asynccontextmanager
    async def hold() -> AsyncIterator[Any]:
        async with connect() as client:
            try:
                yield client
            finally:
                await block.end_other_jobs()

    block = ClientBlock(TrioThread(), hold, name="connect")
    return Anchor(block)
