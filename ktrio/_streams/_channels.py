"""Kubernetes' numbered channels over a WebSocket: the handshake, the framing and the pings."""

import base64
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from itertools import groupby

import trio

from ktrio._client import PodSource
from ktrio._core import (
    Forbidden,
    ObjectKey,
    TransportError,
    UnknownResource,
    api_error,
    open_hidden_nursery,
)
from ktrio._transport import Params

#: It passes through to the container's runtime, but cannot close a channel.
V4 = "v4.channel.k8s.io"
#: It can close stdin, but the API server translates it, and reports a cut there as success.
V5 = "v5.channel.k8s.io"

# The server takes each frame for a message, and hangs up on one of over 32 MiB.
_MAX_SENT = 1 << 18
_MAX_RECEIVED = 1 << 25
# Below the idle limits of common load balancers.
_PING_SECONDS = 20.0
_MAX_UNANSWERED_PINGS = 3
_GOODBYE_SECONDS = 5.0


class Broken(TransportError, trio.BrokenResourceError):
    """From a stream, for code that knows Trio's errors and for code that knows ours."""


class Channels:
    """One task receives, and any may send. Cancelling a send leaves the connection usable."""

    def __init__(
        self, stream: trio.abc.Stream, protocol: str, action: str, nursery: trio.Nursery
    ) -> None:
        from websockets.protocol import Protocol, Side, State  # only these calls need it

        self.protocol = protocol
        #: What the request was, for messages.
        self.action = action
        self._stream = stream
        self._websocket = Protocol(Side.CLIENT, state=State.OPEN, max_size=_MAX_RECEIVED)
        self._fragments: list[bytes] = []
        self._has_output = trio.Event()
        #: Set once what is queued now has been written, or never will be.
        self._written = trio.Event()
        self._writing: trio.Event | None = None
        self._broken = False
        self._ended = trio.Event()
        #: Whether we have sent data that the server may not have read yet.
        self._unconfirmed = False
        self._sent_since_ping = False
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
        self._end()
        for scope in self._scopes:
            scope.cancel()

    @property
    def _open(self) -> bool:
        return self._websocket.state.name == "OPEN" and not self._broken

    def send_soon(self, channel: int, data: bytes | memoryview) -> None:
        """Queue one message. It is dropped if the connection has ended."""
        if self._open:
            self._websocket.send_binary(b"".join([bytes([channel]), data]))
            self._unconfirmed = self._sent_since_ping = True
            self._has_output.set()

    async def send(self, channel: int, data: bytes | bytearray | memoryview) -> None:
        view = memoryview(data).cast("B")
        await self._flush()  # of a send that was cancelled, or the queue could grow without end
        for start in range(0, len(view), _MAX_SENT):
            if not self._open:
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
            data = b"".join(self._websocket.data_to_send())
            try:
                if data and not self._broken:
                    await self._stream.send_all(data)
            except trio.BrokenResourceError:
                self._broken = True  # the server's last words can still be read
            finally:
                self._writing.set()
                self._writing = None

    async def receive(self) -> list[tuple[int, bytes]]:
        """The next data by channel, or nothing once the server has closed the WebSocket."""
        try:
            while self._websocket.close_rcvd is None:
                if messages := self._parse(await self._read()):
                    return messages
        except Broken:
            self._end()
            raise
        self._end()
        return []

    def _end(self) -> None:
        """Nothing more will be written, so let go of those who wait for that."""
        self._broken = True
        for event in (self._ended, self._written, self._writing):
            if event is not None:
                event.set()

    async def _read(self) -> bytes:
        if (error := self._websocket.parser_exc) is not None:
            raise Broken(f"{self.action}: the server broke the WebSocket protocol ({error})")
        # Only here, on an empty socket: a ping that reaches a server which has sent its last byte
        # resets the connection, and what we have not read by then is lost.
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
            if self._open and not self._has_output.is_set():
                self._websocket.send_ping(b"")
                self._sent_since_ping = False
                self._has_output.set()
            # Input that the pod does not read holds up the pongs as well.
            unanswered += not self._unconfirmed
        raise Broken(f"{self.action}: the server no longer answers")

    def _parse(self, data: bytes) -> list[tuple[int, bytes]]:
        from websockets.frames import Frame, Opcode

        self._websocket.receive_data(data)
        messages = []
        for frame in self._websocket.events_received():
            assert isinstance(frame, Frame)
            if frame.opcode is Opcode.PONG:
                self._unconfirmed = self._sent_since_ping
            elif frame.opcode in (Opcode.PING, Opcode.CLOSE):
                self._has_output.set()  # the library has queued the answer
            elif not frame.fin or self._fragments:  # a proxy may split a message
                self._fragments.append(bytes(frame.data))
                if frame.fin:
                    messages.append(memoryview(b"".join(self._fragments)))
                    self._fragments.clear()
            else:
                messages.append(memoryview(frame.data))
        by_channel = groupby((m for m in messages if len(m) > 1), key=lambda m: m[0])
        return [(channel, b"".join(m[1:] for m in group)) for channel, group in by_channel]

    async def hang_up(self) -> None:
        """Close the connection. The receiving task must still be running.

        Just closing the socket could drop what we have sent and the server has not read.
        """
        try:
            if self._open and self._unconfirmed:
                self._websocket.send_close(1000)
                self._has_output.set()
                with trio.move_on_after(_GOODBYE_SECONDS):
                    await self._ended.wait()
        finally:
            self.close()
            await trio.aclose_forcefully(self._stream)
        await trio.lowlevel.checkpoint()


@asynccontextmanager
async def open_channels(
    source: PodSource, pod: ObjectKey, subresource: str, params: Params, protocols: Sequence[str]
) -> AsyncIterator[Channels]:
    from websockets.utils import accept_key

    key = base64.b64encode(os.urandom(16)).decode()
    headers = {
        "accept": "*/*",
        "upgrade": "websocket",
        "sec-websocket-version": "13",
        "sec-websocket-key": key,
        "sec-websocket-protocol": ", ".join(protocols),
    }
    call = source.call(pod, subresource, params, headers)
    async with AsyncExitStack() as stack:
        try:
            upgrade = await stack.enter_async_context(source.open_upgrade(call))
        except Forbidden as error:
            need = f'a WebSocket needs both "get" and "create" on pods/{subresource}'
            if V4 not in protocols and not error.reason:  # the handshake's refusal is no Status
                need = "a command whose input must end needs Kubernetes 1.30 or later"
            raise Forbidden(f"{error}; {need}", error.status) from None
        except UnknownResource as error:
            if "pod does not exist" not in str(error):
                raise
            # The kubelet's own 404. The API server has just found the pod, so it is not deleted.
            message = "the node does not know the pod, as when its kubelet is starting"
            raise api_error(call.action, {"code": 500, "message": message}) from None
        protocol = upgrade.headers.get("sec-websocket-protocol", "")
        accepted = upgrade.headers.get("sec-websocket-accept") == accept_key(key)
        if not accepted or protocol not in protocols:
            raise TransportError(f"{call.action}: the reply is not the WebSocket that we asked for")
        async with open_hidden_nursery() as nursery:
            with closing(Channels(upgrade.stream, protocol, call.action, nursery)) as channels:
                yield channels
