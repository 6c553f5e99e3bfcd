"""A task, a channel, an error and a finalizer: the life of whatever is read with `async for`."""

import enum
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeVar, cast

import trio

from ktrio._core._batches import Batches
from ktrio._core._buffer import Buffer
from ktrio._core._caller import check_trio
from ktrio._core._tasks import ClientTasks

#: What the task sends, and what the consumer gets for it.
Sent = TypeVar("Sent")
Item = TypeVar("Item")
Sent_contra = TypeVar("Sent_contra", contravariant=True)


class Sink(Protocol[Sent_contra]):
    """Where a producing task's work goes."""

    @property
    def closed(self) -> bool:
        """Whether the task has been told to end, so that nobody will hear of its error."""

    def offer(self, item: Sent_contra, /) -> bool:
        """Take `item` without waiting, or return False; then `send` must get it."""

    async def send(self, item: Sent_contra, /) -> None: ...

    def started(self) -> None:
        """The first request was answered. Call it once, before sending anything."""

    def delayed(self) -> None:
        """A wait of unknown length begins, which entering a block does not sit through."""


class _TaskSink(Buffer[Sent]):
    """For a task of ours, whose consumer is a loop or a block."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        # Shielded, so that it ends when its owner says, not when a scope around the client does.
        self.scope = trio.CancelScope(shield=True)
        self.ready = trio.Event()

    @property
    def closed(self) -> bool:
        return self.scope.cancel_called

    def started(self) -> None:
        self.ready.set()

    delayed = started

    def close(self) -> None:
        self.scope.cancel()
        self.sender.close()
        self.receiver.close()


class _ChannelSink(Generic[Sent, Item]):
    """For the user's own task and channel."""

    closed = False

    def __init__(
        self,
        channel: trio.abc.SendChannel[Item],
        accept: Callable[[Sent], Item | None],
        task_status: trio.TaskStatus[None],
    ) -> None:
        self._channel = channel
        self._accept = accept
        self._task_status = task_status

    def offer(self, item: Sent) -> bool:
        return False

    async def send(self, item: Sent) -> None:
        if (accepted := self._accept(item)) is not None:
            await self._channel.send(accepted)

    def started(self) -> None:
        self._task_status.started()

    def delayed(self) -> None:
        pass


class _Use(enum.Enum):
    NONE_YET = enum.auto()
    LOOP = enum.auto()
    #: A loop whose iterator is gone. The task ends once no receive is under way.
    ABANDONED = enum.auto()
    #: A block that has not asked for an item, and so must hear of an error at its exit.
    UNREAD_BLOCK = enum.auto()
    BLOCK = enum.auto()
    SEND_TO = enum.auto()


class Producer(Generic[Sent, Item]):
    """Runs `produce` for one consumer: a bare loop, a block, or the user's channel.

    `accept` runs as the consumer receives what was sent, and gives the item or `None` to skip it.
    If `produce` returns, the loop ends. If it raises, the consumer gets the error after the items
    that came before it, and never in an exception group. `noun` and `id` are for messages.
    """

    def __init__(
        self,
        tasks: ClientTasks,
        produce: Callable[[Sink[Sent]], Awaitable[None]],
        accept: Callable[[Sent], Item | None],
        *,
        noun: str,
        id: str,
        max_buffer_size: int,
    ) -> None:
        self._tasks = tasks
        self._produce = produce
        self._accept = accept
        self._noun = noun
        self._id = id
        self._sink = _TaskSink[Sent](max_buffer_size)
        self._max_buffer_size = max_buffer_size
        self._batches: Batches[Item] | None = None
        self._use = _Use.NONE_YET
        self._receiving = 0
        self._done = trio.Event()
        #: What follows the last item. Still `None` after the task if its client cancelled it.
        self._outcome: Exception | None = None

    @property
    def buffered(self) -> int:
        return len(self._sink) + (self._batches.untaken if self._batches else 0)

    @property
    def unused(self) -> bool:
        return self._use is _Use.NONE_YET

    @property
    def feeds_channel(self) -> bool:
        return self._use is _Use.SEND_TO

    def in_batches(
        self, prepare: Callable[[Sent], Item | None], confirm: Callable[[Sent], object]
    ) -> Batches[Item]:
        """For a block whose consumer is in another thread. The two take the place of `accept`."""
        self._accept = lambda sent: cast(Item, sent)
        self._batches = Batches(
            partial(self.receive, in_loop=True),
            self._sink.__len__,
            limit=self._max_buffer_size // 2,  # one batch is being read, and the next is ready
            prepare=prepare,
            confirm=confirm,
        )
        return self._batches

    def settled(self) -> AbstractContextManager[object]:
        """Within the block, exactly what the consumer has received is accepted or confirmed."""
        return self._batches.settled() if self._batches else nullcontext()

    def loop(self) -> AsyncIterator[Item]:
        """For `__aiter__`."""
        if self._use in (_Use.BLOCK, _Use.UNREAD_BLOCK):
            return _Loop(self)
        self._start(_Use.LOOP)
        # Python gives no word when a loop is left, but it does drop the loop's iterator.
        iterator = _Loop(self)
        finalizer = weakref.finalize(iterator, self._dropped, trio.lowlevel.current_trio_token())
        finalizer.atexit = False
        return iterator

    async def enter(self) -> None:
        """For `__aenter__`."""
        self._start(_Use.UNREAD_BLOCK)
        try:
            await self._sink.ready.wait()
        except BaseException:
            await self._stop()
            raise

    async def exit(self, *, failed: bool) -> None:
        """For `__aexit__`. `failed` says that the block has an error of its own."""
        unheard = self._outcome if self._use is _Use.UNREAD_BLOCK and not failed else None
        await self._stop()
        if not isinstance(unheard, StopAsyncIteration | None):
            raise unheard

    async def next(self) -> Item:
        """For `__anext__`."""
        if self._use in (_Use.NONE_YET, _Use.SEND_TO):
            raise RuntimeError(
                f"use `async for`, or enter the {self._noun} with `async with` first"
            )
        return await self.receive(in_loop=False)

    async def receive(self, *, in_loop: bool) -> Item:
        if self._use is _Use.UNREAD_BLOCK:
            self._use = _Use.BLOCK
        self._receiving += 1
        try:
            while True:
                # No await lies between the receipt and the return, so a timeout loses nothing.
                item = self._accept(await self._sink.receive(in_loop=in_loop))
                if item is not None:
                    return item
        except trio.EndOfChannel:
            pass
        except trio.ClosedResourceError:
            raise trio.ClosedResourceError(f"the {self._noun} is closed") from None
        finally:
            self._receiving -= 1
            if self._use is _Use.ABANDONED:
                self._abandon()
        await trio.lowlevel.checkpoint_if_cancelled()  # Ctrl-C may have hit the task
        raise self._outcome or self._client_closed()

    async def send_to(
        self, channel: trio.abc.SendChannel[Item], task_status: trio.TaskStatus[None]
    ) -> None:
        """Produce in the caller's task, and close `channel` afterwards."""
        async with channel:
            self._claim(_Use.SEND_TO)
            with self._tasks.owning(trio.CancelScope()):
                return await self._produce(_ChannelSink(channel, self._accept, task_status))
            raise self._client_closed()

    def _client_closed(self) -> trio.ClosedResourceError:
        return trio.ClosedResourceError(f"the {self._noun}'s client is closed")

    def _claim(self, use: _Use) -> None:
        if self._use is not _Use.NONE_YET:
            raise RuntimeError(f"a {self._noun} is single-use; make a new one")
        check_trio()
        self._tasks.check_open()
        self._use = use

    def _start(self, use: _Use) -> None:
        self._claim(use)
        self._tasks.start(self._run, name=f"ktrio.{self._noun} {self._id}")

    async def _run(self) -> None:
        try:
            with self._sink.sender, self._tasks.owning(self._sink.scope):
                await self._produce(self._sink)
                self._outcome = StopAsyncIteration()
        except Exception as error:
            self._outcome = error
        finally:
            self._sink.ready.set()
            self._done.set()

    async def _stop(self) -> None:
        self._sink.close()
        with trio.CancelScope(shield=True):
            await self._done.wait()

    def _dropped(self, token: trio.lowlevel.TrioToken) -> None:
        # A finalizer may run at any point, in any thread.
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(self._abandon)

    def _abandon(self) -> None:
        self._use = _Use.ABANDONED
        if not self._receiving:  # else it is `await anext(aiter(watch))`, which wants its item
            self._sink.close()


class Produced(Generic[Item]):
    """The base of what a consumer holds, for `async for` and `async with`."""

    _producer: Producer[Any, Item]

    def __aiter__(self) -> AsyncIterator[Item]:
        return self._producer.loop()

    async def __anext__(self) -> Item:
        return await self._producer.next()

    async def __aenter__(self) -> Self:
        await self._producer.enter()
        return self

    async def __aexit__(self, error_type: object, *_: object) -> None:
        await self._producer.exit(failed=error_type is not None)


class _Loop(Generic[Item]):
    """The iterator of a loop. Nothing refers to it but that loop."""

    def __init__(self, producer: Producer[Any, Item]) -> None:
        self._producer = producer

    def __aiter__(self) -> Self:
        return self

    # A plain def, so that no frame in a traceback keeps this object alive.
    def __anext__(self) -> Coroutine[Any, Any, Item]:
        return self._producer.receive(in_loop=True)
