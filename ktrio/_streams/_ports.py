"""`open_port`. Each TCP connection is a WebSocket of its own."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any

import trio

from ktrio._client import Collection, PodSource
from ktrio._core import ObjectKey, printable
from ktrio._model import Resource
from ktrio._streams._channels import Broken, Channels
from ktrio._streams._endpoints import check_port, find_endpoint
from ktrio._streams._framing import V4
from ktrio._streams._handshake import source_of
from ktrio._streams._pipes import Input, Output

_DATA, _ERROR = 0, 1
# Each channel starts with the port's number.
_PREAMBLE = 2
_MAX_ERROR = 2000


class PortStream(trio.abc.Stream):
    def __init__(self, channels: Channels) -> None:
        self._channels = channels
        channels.confirms = True
        self._input, self._output = Input(channels, _DATA), Output()
        #: Why the pod was not reached or did not get all.
        self._loss: str | None = None
        self._told = False

    async def relay(self) -> None:
        """The task that takes what the pod sends."""
        preamble, said = {_DATA: _PREAMBLE, _ERROR: _PREAMBLE}, b""
        failure, answered = None, False
        try:
            while messages := await self._channels.receive():
                for channel, data in messages:
                    if skip := preamble.get(channel):
                        preamble[channel], data = max(0, skip - len(data)), data[skip:]
                    if channel == _DATA and data:
                        answered = True
                        await self._output.put(data)
                    elif channel == _ERROR:
                        said = (said + data)[:_MAX_ERROR]
        except Broken as error:
            failure = str(error)
        action, unconfirmed = self._channels.action, self._channels.unconfirmed
        if said:
            failure = printable(f"{action}: {said.decode(errors='replace')}")
        elif unconfirmed:
            ended = failure or f"{action}: the connection ended"
            failure = f"{ended} before the pod had taken all that was sent"
        if unconfirmed or (said and (self._channels.sent or not answered)):
            self._loss = failure
        self._output.end(partial(self._tell, failure) if failure else None)

    def _tell(self, failure: str) -> str:
        self._told = True
        return failure

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        return await self._output.receive_some(max_bytes)

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        try:
            await self._input.send_all(data)
        except Broken as error:
            self._told = True
            raise Broken(self._loss or str(error)) from None

    async def wait_send_all_might_not_block(self) -> None:
        await self._input.wait_send_all_might_not_block()

    @property
    def delivered(self) -> bool:
        """Whether the pod's node has all that was sent."""
        return not self._channels.unconfirmed

    def close(self) -> None:
        self._input.close()
        self._output.close()

    async def aclose(self) -> None:
        self.close()
        await self._channels.hang_up()
        if self._loss is not None and not self._told:  # or one who only sends would never learn it
            raise Broken(self._tell(self._loss))


@asynccontextmanager
async def open_port_stream(
    source: PodSource, key: ObjectKey, port: int | str
) -> AsyncIterator[PortStream]:
    handshake, number = await find_endpoint(source, key, port)
    async with handshake.websocket({"ports": str(number)}, [V4]) as channels:
        await handshake.refuse_namesake()
        stream = PortStream(channels)
        channels.start(stream.relay)
        try:
            yield stream
        finally:
            stream.close()
        await stream.aclose()


def open_port(
    collection: Collection[Any], name: str | Resource | Mapping[str, Any], port: int | str
) -> AbstractAsyncContextManager[trio.abc.Stream]:
    """One TCP connection to a pod, as a Trio stream, for the length of a block.

    If nothing listens there, or the connection breaks, the stream raises an error that is both a
    `TransportError` and a `trio.BrokenResourceError`. It cannot be half closed. Leaving the block
    waits until the pod has taken all that was sent, and raises that error if it has not.

    Args:
        collection: Pods or Services, such as `client.resource(Service)`.
        name: The pod, or the Service, of whose ready pods one is chosen. It is a name or the
            object itself, which never stands for a newer one of that name.
        port: A port of that pod or Service, by number or by name.
    """
    check_port("port", port, named=True)
    return open_port_stream(*source_of("open_port", collection, name, services=True), port)
