"""As much of SPDY/3.1 as exec and attach need from a client. No I/O.

Its limits:

- A control frame may have 64 KiB. A data frame is passed on as it comes, so whatever the server
  sends, no more than one control frame is kept.
- The server's header blocks are skipped, never inflated.
- The server may not open streams, and of its pings only the newest is answered.
- There is no flow control, since Kubernetes' SPDY has none: TCP holds the sender back.
"""

import struct
import zlib
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from ktrio._streams._framing import RESIZE, SPDY, STATUS, STDERR, STDIN, STDOUT, Framing, Message

MAX_CONTROL = 1 << 16

_TYPES = {STATUS: "error", STDIN: "stdin", STDOUT: "stdout", STDERR: "stderr", RESIZE: "resize"}
# A data frame's stream, or the control bit, version and type. Then 8 bits of flags, 24 of length.
_HEAD = struct.Struct(">II")
_VERSION_3 = 0x8003_0000
_SYN_STREAM, _SYN_REPLY, _RST_STREAM, _PING = (_VERSION_3 + kind for kind in (1, 2, 3, 6))
_FIN = 1 << 24


class Spdy(Framing):
    """Opens a stream for each of `channels`. The server runs nothing until it has them all."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__(SPDY)
        self._channels = {2 * index + 1: channel for index, channel in enumerate(channels)}
        self._streams = {channel: stream for stream, channel in self._channels.items()}
        self._unaccepted = set(channels)
        self._receiving = set(channels) - {STDIN, RESIZE}
        self._outgoing: list[bytes] = []
        self._echo = b""
        #: The start of a head or of a control frame.
        self._kept = bytearray()
        #: Of the data frame that is coming in: its stream, bytes still due, and whether it has FIN.
        self._stream, self._due, self._last = 0, 0, False
        deflater = zlib.compressobj()  # a receiver's preset dictionary need not be used
        for stream, channel in self._channels.items():
            texts = (b"streamtype", _TYPES[channel].encode())
            block = b"".join([(1).to_bytes(4), *(len(text).to_bytes(4) + text for text in texts)])
            packed = deflater.compress(block) + deflater.flush(zlib.Z_SYNC_FLUSH)
            self._outgoing.append(_frame(_SYN_STREAM, stream.to_bytes(4) + bytes(6) + packed))

    def send(self, channel: int, data: bytes | memoryview) -> None:
        assert len(data) < _FIN
        self._outgoing += [_HEAD.pack(self._streams[channel], len(data)), bytes(data)]

    def end(self, channel: int) -> None:
        self._outgoing.append(_HEAD.pack(self._streams[channel], _FIN))

    def ping(self, number: int) -> None:
        self._outgoing.append(_frame(_PING, (2 * number + 1).to_bytes(4)))  # a client's are odd

    def say_goodbye(self) -> bool:
        return False

    @property
    def has_outgoing(self) -> bool:
        return bool(self._outgoing or self._echo)

    def take_outgoing(self) -> bytes:
        data = b"".join([*self._outgoing, self._echo])
        self._outgoing, self._echo = [], b""
        return data

    def receive(self, data: bytes) -> list[Message]:
        parts: list[tuple[int, bool, memoryview]] = []
        rest = memoryview(data)
        while rest and not (self.violation or self.finished):
            if self._due:
                part, rest = rest[: self._due], rest[self._due :]
                self._due -= len(part)
                if (channel := self._channels[self._stream]) in self._receiving:
                    parts.append((channel, False, part))
            else:
                wanted = self._wanted()
                self._kept += rest[:wanted]
                rest = rest[wanted:]
                self._read_kept()
            if self._last and not self._due:
                self._last = False
                if (channel := self._channels[self._stream]) in self._receiving:
                    self._receiving.remove(channel)
                    self.finished = not self._receiving
                    parts.append((channel, True, rest[:0]))
        runs = groupby(parts, key=itemgetter(0, 1))
        return [(channel, b"".join(part[2] for part in run)) for (channel, _), run in runs]

    def _wanted(self) -> int:
        """How many more bytes make a head, or after a head its control frame."""
        length = int.from_bytes(self._kept[5:8]) if len(self._kept) >= _HEAD.size else 0
        return _HEAD.size + length - len(self._kept)

    def _read_kept(self) -> None:
        if len(self._kept) < _HEAD.size:
            return
        kind, word = _HEAD.unpack_from(self._kept)
        length, last = word % _FIN, bool(word & _FIN)
        if kind in self._channels:
            self._stream, self._due, self._last = kind, length, last
        elif kind >> 16 != _VERSION_3 >> 16 or kind == _SYN_STREAM:
            self.violation = "a frame of another version, or of a stream that we did not open"
        elif length > MAX_CONTROL:
            self.violation = f"a control frame of {length} bytes"
        elif self._wanted():
            return
        elif kind in (_SYN_REPLY, _RST_STREAM, _PING):
            self._control(kind, bytes(self._kept[_HEAD.size : _HEAD.size + 4]), last)
        self._kept.clear()

    def _control(self, kind: int, first_word: bytes, last: bool) -> None:
        number = int.from_bytes(first_word)
        if len(first_word) < 4:
            self.violation = "a control frame that is too short"
        elif kind == _PING and number % 2:
            self.pong = number // 2
        elif kind == _PING:
            self._echo = _frame(_PING, first_word)
        elif (channel := self._channels.get(number)) is None:
            self.violation = "a reply for a stream that we did not open"
        elif kind == _RST_STREAM and channel in self._unaccepted:
            self.violation = f"it refused the stream {_TYPES[channel]}"
        else:
            self._unaccepted.discard(channel)
            self.ready = not self._unaccepted
            self._stream, self._last = number, last or kind == _RST_STREAM


def _frame(kind: int, payload: bytes) -> bytes:
    return _HEAD.pack(kind, len(payload)) + payload
