"""Numbered channels as WebSocket messages, whose first byte is the channel. No I/O."""

import logging
from itertools import groupby

from websockets.frames import CloseCode, Frame, Opcode
from websockets.protocol import Protocol, Side, State

from ktrio._streams._framing import Framing, Message

_MAX_RECEIVED = 1 << 25
_END = 255
# At DEBUG, websockets logs what is in each frame. No setting of a program reaches this logger.
_SILENT = logging.Logger("websockets", logging.CRITICAL + 1)


class WebSocket(Framing):
    def __init__(self, protocol: str) -> None:
        super().__init__(protocol)
        self.ready = True
        self._core = Protocol(Side.CLIENT, state=State.OPEN, max_size=_MAX_RECEIVED, logger=_SILENT)
        self._fragments: list[bytes] = []
        self._outgoing: list[bytes] = []

    def send(self, channel: int, data: bytes | memoryview) -> None:
        if self._core.state is State.OPEN:
            self._core.send_binary(b"".join([bytes([channel]), data]))

    def end(self, channel: int) -> None:
        self.send(_END, bytes([channel]))

    def ping(self, number: int) -> None:
        if self._core.state is State.OPEN:
            self._core.send_ping(number.to_bytes(4))

    def say_goodbye(self) -> bool:
        if self._core.state is State.OPEN:
            self._core.send_close(CloseCode.NORMAL_CLOSURE)
        return True

    @property
    def has_outgoing(self) -> bool:
        self._outgoing += filter(None, self._core.data_to_send())
        return bool(self._outgoing)

    def take_outgoing(self) -> bytes:
        data = b"".join([*self._outgoing, *self._core.data_to_send()])
        self._outgoing.clear()
        return data

    def receive(self, data: bytes) -> list[Message]:
        self._core.receive_data(data)
        messages = []
        for frame in self._core.events_received():
            assert isinstance(frame, Frame)
            if frame.opcode is Opcode.PONG:
                if len(frame.data) == 4:  # a proxy may send its own, as a heartbeat
                    self.pong = int.from_bytes(frame.data)
            elif frame.opcode in (Opcode.PING, Opcode.CLOSE):
                pass  # the library has queued the answer
            elif not frame.fin or self._fragments:  # a proxy may split a message
                self._fragments.append(bytes(frame.data))
                if frame.fin:
                    messages.append(memoryview(b"".join(self._fragments)))
                    self._fragments.clear()
            else:
                messages.append(memoryview(frame.data))
        self.finished = self._core.close_rcvd is not None
        if self._core.parser_exc is not None:
            self.violation = str(self._core.parser_exc)
        by_channel = groupby((m for m in messages if len(m) > 1), key=lambda m: m[0])
        return [(channel, b"".join(m[1:] for m in group)) for channel, group in by_channel]
