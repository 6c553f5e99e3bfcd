"""Numbered channels over an upgraded connection: a WebSocket, or SPDY for exec and attach.

The API server passes SPDY and a WebSocket of v4 through, and turns v5 into SPDY.
"""

import abc
import struct
import zlib
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import trio
from websockets.frames import CloseCode, Frame, Opcode
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

from ktrio.testing._node._http import GONE, Refusal, Request

_V4 = "v4.channel.k8s.io"
_MAX_FRAME = 32 * 2**20

_CONTROL = 0x80030000  # SPDY's control bit and version, to which a frame adds its type
_SYN_STREAM, _SYN_REPLY, _RST_STREAM, _PING, _GOAWAY = (_CONTROL + n for n in (1, 2, 3, 6, 7))
_CANCEL = 5
_FIN = 1 << 24


class Channels(abc.ABC):
    """Once the peer has gone, what is sent is dropped."""

    def __init__(self, stream: trio.abc.Stream) -> None:
        self._stream = stream
        self._sending = trio.StrictFIFOLock()

    @abc.abstractmethod
    async def receive(self) -> tuple[int, bytes | None] | None:
        """A channel and its next bytes, or `None` for its end. Just `None` if the peer has gone."""

    @abc.abstractmethod
    async def send(self, channel: int, data: bytes) -> None: ...

    @abc.abstractmethod
    async def end(self, channel: int) -> None:
        """Say that nothing more comes on it, if the protocol can."""

    @abc.abstractmethod
    async def finish(self) -> None: ...

    async def _read(self) -> bytes:
        with suppress(*GONE):
            return bytes(await self._stream.receive_some())
        return b""

    async def _write(self, data: bytes) -> None:
        async with self._sending:
            with suppress(*GONE):
                await self._stream.send_all(data)


class WebSocket(Channels):
    def __init__(self, stream: trio.abc.Stream, received: bytes) -> None:
        super().__init__(stream)
        self._protocol = Protocol(Side.SERVER, state=State.OPEN, max_size=_MAX_FRAME)
        self._protocol.receive_data(received)
        self._frames: deque[object] = deque()

    @classmethod
    async def accept(cls, request: Request) -> "WebSocket":
        if _V4 not in request.header(b"sec-websocket-protocol"):
            raise Refusal(403, f"only {_V4} is supported")
        key = accept_key(request.header(b"sec-websocket-key")[0])
        headers = {"Sec-WebSocket-Accept": key, "Sec-WebSocket-Protocol": _V4}
        return cls(request.stream, await request.upgrade("websocket", headers))

    async def receive(self) -> tuple[int, bytes] | None:
        while True:
            self._frames += self._protocol.events_received()
            while self._frames:
                frame = self._frames.popleft()
                assert isinstance(frame, Frame)
                # As in Go's server, each fragment is taken for a message.
                if frame.opcode in (Opcode.BINARY, Opcode.TEXT, Opcode.CONT) and frame.data:
                    return frame.data[0], bytes(frame.data[1:])
            await self._flush()  # pongs, and the answer to a close
            if self._protocol.state is not State.OPEN or not (data := await self._read()):
                return None
            self._protocol.receive_data(data)

    async def send(self, channel: int, data: bytes) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_binary(bytes([channel]) + data)
        await self._flush()

    async def end(self, channel: int) -> None:
        await trio.lowlevel.checkpoint()

    async def finish(self) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
        await self._flush()

    async def _flush(self) -> None:
        if data := b"".join(self._protocol.data_to_send()):
            await self._write(data)


class Spdy(Channels):
    """Just enough SPDY/3.1. Clients open their streams in one order, so no header is decoded."""

    def __init__(self, stream: trio.abc.Stream, received: bytes) -> None:
        super().__init__(stream)
        self._buffer = bytearray(received)
        self._stream_ids: dict[int, int] = {}
        self._ended: int | None = None
        self._finished: set[int] = set()

    @classmethod
    async def accept(cls, request: Request, channels: Sequence[int]) -> "Spdy":
        if _V4 not in request.header(b"x-stream-protocol-version"):
            raise Refusal(403, f"only {_V4} is supported")
        headers = {"X-Stream-Protocol-Version": _V4}
        self = cls(request.stream, await request.upgrade("SPDY/3.1", headers))
        compressor = zlib.compressobj()
        for channel in channels:
            while (frame := await self._next_frame()) and frame[0] != _SYN_STREAM:
                pass
            if frame is None:
                raise trio.BrokenResourceError
            stream_id = frame[2][:4]
            self._stream_ids[channel] = int.from_bytes(stream_id)
            no_headers = compressor.compress(bytes(4)) + compressor.flush(zlib.Z_SYNC_FLUSH)
            await self._write(_frame(_SYN_REPLY, stream_id + no_headers))
        return self

    async def receive(self) -> tuple[int, bytes | None] | None:
        if self._ended is not None:
            ended, self._ended = self._ended, None
            return ended, None
        while frame := await self._next_frame():
            stream_id, last, data = frame
            for channel in self._stream_ids:
                if self._stream_ids[channel] == stream_id:
                    self._ended = channel if last else None
                    return channel, data
        return None

    async def send(self, channel: int, data: bytes) -> None:
        await self._write(_frame(self._stream_ids[channel], data))

    async def end(self, channel: int) -> None:
        self._finished.add(channel)
        await self._write(_frame(self._stream_ids[channel], b"", _FIN))

    async def finish(self) -> None:
        """A runtime resets the streams that it has not ended, the status's among them."""
        left = (id_ for channel, id_ in self._stream_ids.items() if channel not in self._finished)
        resets = (_frame(_RST_STREAM, struct.pack(">II", id_, _CANCEL)) for id_ in left)
        await self._write(b"".join([*resets, _frame(_GOAWAY, bytes(8))]))

    async def _next_frame(self) -> tuple[int, bool, bytes] | None:
        while await self._fill(8):
            kind, flags_and_length = struct.unpack_from(">II", self._buffer)
            end = 8 + flags_and_length % _FIN
            if not await self._fill(end):
                break
            payload = bytes(self._buffer[8:end])
            del self._buffer[:end]
            if kind != _PING:
                return kind, bool(flags_and_length & _FIN), payload
            await self._write(_frame(_PING, payload))
        return None

    async def _fill(self, size: int) -> bool:
        while len(self._buffer) < size:
            if not (data := await self._read()):
                return False
            self._buffer += data
        return True


def is_websocket(request: Request) -> bool:
    return "websocket" in map(str.lower, request.header(b"upgrade"))


def _frame(kind: int, payload: bytes, flags: int = 0) -> bytes:
    """The `kind` of a data frame is its stream's id."""
    return struct.pack(">II", kind, flags | len(payload)) + payload
