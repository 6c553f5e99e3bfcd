"""Numbered channels over an upgraded connection: its reading, its writing and its pings."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress

import trio

from ktrio._core import TransportError, open_hidden_nursery
from ktrio._streams._framing import PING_NUMBERS, SPDY, Framing, Message

#: So much input fits into a process's pipe, whether or not it reads.
PIPE_SIZE = 1 << 16

# The server takes each WebSocket frame for a message, and hangs up on one of over 32 MiB.
_MAX_SENT = 1 << 18
# Below the idle limits of common load balancers.
_PING_SECONDS = 20.0
_MAX_UNANSWERED_PINGS = 3


class Broken(TransportError, trio.BrokenResourceError):
    """From a stream, for code that knows Trio's errors and for code that knows ours."""


class Channels:
    """One task receives, and any may send. Cancelling a send leaves the connection usable."""

    def __init__(
        self, stream: trio.abc.Stream, framing: Framing, action: str, nursery: trio.Nursery
    ) -> None:
        self.protocol = framing.protocol
        #: What the request was, for messages.
        self.action = action
        #: Bytes of data so far.
        self.sent = 0
        #: Whether a ping follows all data, so that `unconfirmed` is soon up to date.
        self.confirms = False
        self._stream = stream
        self._framing = framing
        self._messages_sent = 0
        self._ended_channels: set[int] = set()
        self._received: list[Message] = []
        self._has_output = trio.Event()
        #: Set once what is queued now has been written, or never will be.
        self._written = trio.Event()
        self._writing: trio.Event | None = None
        self._broken = self._ended = False
        self._heard = trio.lowlevel.ParkingLot()
        self._nursery = nursery
        self._scopes: list[trio.CancelScope] = []
        self.start(self._write)

    def start(self, task: Callable[[], Awaitable[None]]) -> None:
        """Run `task` until the connection is closed."""

        async def run(scope: trio.CancelScope) -> None:
            with scope, suppress(trio.ClosedResourceError):
                await task()

        self._scopes.append(trio.CancelScope())
        self._nursery.start_soon(run, self._scopes[-1], name=f"ktrio {self.action}")

    def close(self) -> None:
        self.give_up()
        for scope in self._scopes:
            scope.cancel()

    def give_up(self) -> None:
        """Nothing more will be written or read, so let go of those who wait for that."""
        self._broken = self._ended = True
        self._heard.unpark_all()
        for event in (self._written, self._writing):
            if event is not None:
                event.set()

    @property
    def is_open(self) -> bool:
        return not (self._broken or self._framing.finished)

    @property
    def unconfirmed(self) -> bool:
        """Whether the server may not have read all data. A ping has the number of messages."""
        return self._framing.pong != self._messages_sent

    def _ping(self) -> None:
        self._framing.ping(self._messages_sent)
        self._has_output.set()

    def end(self, channel: int) -> None:
        """Tell the server, after what is queued, that nothing more comes on `channel`."""
        if self.is_open and channel not in self._ended_channels:
            self._framing.end(channel)
            self._has_output.set()
        self._ended_channels.add(channel)

    def send_soon(self, channel: int, data: bytes | memoryview) -> None:
        """Queue one message. It is dropped if the connection has ended."""
        if self.is_open:
            self._framing.send(channel, data)
            self.sent += len(data)
            self._messages_sent = (self._messages_sent + 1) % PING_NUMBERS
            self._has_output.set()
            if self.confirms:
                self._ping()

    async def send(self, channel: int, data: bytes | bytearray | memoryview) -> None:
        view = memoryview(data).cast("B")
        await self._flush()  # of a send that was cancelled, or the queue could grow without end
        for start in range(0, len(view), _MAX_SENT):
            if not self.is_open or channel in self._ended_channels:
                raise Broken(f"{self.action}: the connection has ended")
            self.send_soon(channel, view[start : start + _MAX_SENT])
            await self._flush()

    async def _flush(self) -> None:
        pending = self._written if self._has_output.is_set() else self._writing
        if pending is None or self._broken:
            await trio.lowlevel.checkpoint()
        else:
            await pending.wait()

    async def _write(self) -> None:
        """The one task that writes, since a cancelled write would ruin TLS for the reader too."""
        while True:
            await self._has_output.wait()
            self._has_output = trio.Event()
            self._writing, self._written = self._written, trio.Event()
            data = self._framing.take_outgoing()
            try:
                if data and not self._broken:
                    await self._stream.send_all(data)
            except trio.BrokenResourceError:
                self._broken = True  # the server's last words can still be read
            finally:
                self._writing.set()
                self._writing = None

    async def greet(self) -> None:
        """Wait until the server has accepted the channels, since it drops data before that."""
        self._has_output.set()
        while not (self._framing.ready or self._framing.finished):
            await self._take_in()

    async def receive(self) -> list[Message]:
        """The next data by channel, or nothing once the server has finished."""
        try:
            while not (self._received or self._framing.finished):
                await self._take_in()
        except Broken:
            self.give_up()
            raise
        messages, self._received = self._received, []
        if not messages:
            self.give_up()
        return messages

    async def _take_in(self) -> None:
        if (violation := self._framing.violation) is not None:
            raise Broken(f"{self.action}: the server broke the protocol ({violation})")
        self._received += self._framing.receive(await self._read())
        self._heard.unpark_all()
        if self._framing.has_outgoing:
            self._has_output.set()

    async def _read(self) -> bytes:
        unanswered = 0
        while unanswered <= _MAX_UNANSWERED_PINGS:
            with trio.move_on_after(_PING_SECONDS):
                try:
                    data = await self._stream.receive_some()
                except trio.BrokenResourceError as error:
                    raise Broken(f"{self.action}: the connection broke") from error
                if not data:
                    raise Broken(f"{self.action}: the connection was cut")
                return bytes(data)
            # Only on an empty socket: a ping that reaches a server which has sent its last byte
            # resets the connection, and what we have not read by then is lost.
            if self.is_open and not self._has_output.is_set():
                self._ping()
            # Input that the pod does not read holds up the pongs as well. With SPDY that can begin
            # after one has come, since the runtime queues some frames.
            queued = self.protocol == SPDY and self.sent > PIPE_SIZE
            unanswered += not (self.unconfirmed or queued)
        raise Broken(f"{self.action}: the server no longer answers")

    async def hang_up(self) -> None:
        """Close the connection once the server has read all data, however long that takes.

        Just closing the socket could drop that data. The receiving task must still be running.
        """
        try:
            if self.sent and not self._ended:
                self._ping()
                while self.unconfirmed and not self._ended:
                    await self._heard.park()
                # A proxy may answer pings itself, while it still holds data.
                answers = self._framing.say_goodbye()
                self._has_output.set()
                while answers and not self._ended:
                    await self._heard.park()
        finally:
            self.close()
            await trio.aclose_forcefully(self._stream)
        await trio.lowlevel.checkpoint()


@asynccontextmanager
async def open_channels(
    stream: trio.abc.Stream, framing: Framing, action: str
) -> AsyncIterator[Channels]:
    async with open_hidden_nursery() as nursery:
        with closing(Channels(stream, framing, action, nursery)) as channels:
            yield channels
