"""`open_port` and `forward_port`. Each TCP connection is a WebSocket of its own."""

import ipaddress
import logging
import math
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from typing import Any

import trio

from ktrio._client import Collection, PodSource
from ktrio._core import KtrioError, check_type, open_hidden_nursery, printable
from ktrio._streams._channels import V4, Broken, Channels, open_channels
from ktrio._streams._endpoints import check_endpoint, check_port, find_endpoint
from ktrio._streams._pipes import Input, Output

logger = logging.getLogger("ktrio")

_DATA, _ERROR = 0, 1
# Each channel starts with the port's number.
_PREAMBLE = 2
_MAX_ERROR = 2000
# A client that has stopped sending may be gone, or may be waiting for its answer. The protocol has
# no half-close to pass on, so its connection ends after this much silence from the pod.
_LINGER_SECONDS = 2.0


class _PortStream(trio.abc.Stream):
    def __init__(self, channels: Channels) -> None:
        self._channels = channels
        self._input, self._output = Input(channels, _DATA), Output()
        #: Why the pod was not reached, until a receive has raised it.
        self.unheard: str | None = None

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
        if said:
            failure = printable(f"{self._channels.action}: {said.decode(errors='replace')}")
            self.unheard = None if answered else failure
        self._output.end(partial(self._tell, failure) if failure else None)

    def _tell(self, failure: str) -> str:
        self.unheard = None
        return failure

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        return await self._output.receive_some(max_bytes)

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await self._input.send_all(data)

    async def wait_send_all_might_not_block(self) -> None:
        await self._input.wait_send_all_might_not_block()

    def close(self) -> None:
        self._input.close()
        self._output.close()

    async def aclose(self) -> None:
        self.close()
        await self._channels.hang_up()


def _source(function: str, collection: Collection[Any], name: str, port: int | str) -> PodSource:
    check_type("name", name, str)
    check_port("port", port, named=True)
    return PodSource(function, collection, name, services=True)


@asynccontextmanager
async def _open(source: PodSource, name: str, port: int | str) -> AsyncIterator[trio.abc.Stream]:
    pod, number = await find_endpoint(source, name, port)
    opening = open_channels(source, pod, "portforward", {"ports": str(number)}, [V4])
    async with opening as channels:
        stream = _PortStream(channels)
        channels.start(stream.relay)
        try:
            yield stream
        finally:
            stream.close()
        await channels.hang_up()
        if stream.unheard is not None:  # or one who only sends would never learn it
            raise Broken(stream.unheard)


def open_port(
    collection: Collection[Any], name: str, port: int | str
) -> AbstractAsyncContextManager[trio.abc.Stream]:
    """One TCP connection to a pod, as a Trio stream, for the length of a block.

    If nothing listens there, or the connection breaks, the stream raises an error that is both a
    `TransportError` and a `trio.BrokenResourceError`. It cannot be half closed. A refusal that
    has come, and that no receive has raised, is raised when the block is left.

    Args:
        collection: Pods or Services, such as `client.resource(Service)`.
        name: The pod, or the Service, of whose ready pods one is chosen.
        port: A port of that pod or Service, by number or by name.
    """
    return _open(_source("open_port", collection, name, port), name, port)


async def forward_port(
    collection: Collection[Any],
    name: str,
    port: int | str,
    *,
    local_port: int = 0,
    host: str = "127.0.0.1",
    task_status: trio.TaskStatus[int] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Listen on a local port, and carry each connection to a pod, until cancelled.

    `nursery.start` returns the local port. A connection that fails is reset and logged as a
    warning, and the others go on. A Service's pod is chosen anew for each connection.

    Args:
        collection: Pods or Services, such as `client.resource(Service)`.
        name: The pod or the Service.
        port: A port of that pod or Service, by number or by name.
        local_port: Where to listen. By default a free port.
        host: The IP address to listen on. Whoever can reach it can reach the pod.
    """
    source = _source("forward_port", collection, name, port)
    check_port("local_port", local_port, zero=True)
    check_type("host", host, str)
    try:
        ipaddress.ip_address(host)
    except ValueError:
        raise ValueError(f"host must be an IP address, such as '::1', not {host!r}") from None
    await check_endpoint(source, name, port)
    [listener] = await trio.open_tcp_listeners(local_port, host=host)
    with source.tasks.owning(trio.CancelScope()), listener.socket:
        task_status.started(listener.socket.getsockname()[1])
        await trio.serve_listeners(partial(_forward, source, name, port), [listener])
    raise trio.ClosedResourceError("the forwarder's client is closed")


async def _forward(source: PodSource, name: str, port: int | str, local: trio.SocketStream) -> None:
    try:
        async with _open(source, name, port) as remote:
            await _splice(local, remote)
    except KtrioError as error:
        logger.warning("a forwarded connection failed: %s", error)
        with suppress(OSError):  # a reset, since a clean end would pass for the pod's own
            local.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


async def _splice(local: trio.SocketStream, remote: trio.abc.Stream) -> None:
    """Until the pod or the client is done. Only a failure on the pod's side is raised."""
    linger, waiting = math.inf, trio.CancelScope()

    async def to_pod() -> None:
        nonlocal linger
        try:
            async for data in local:
                with suppress(Broken):  # the other direction tells why, after the pod's last bytes
                    await remote.send_all(data)
        except trio.BrokenResourceError:
            nursery.cancel_scope.cancel()
        linger = _LINGER_SECONDS
        waiting.deadline = trio.current_time() + linger

    async with open_hidden_nursery() as nursery:
        nursery.start_soon(to_pod)
        while True:
            data = b""
            with trio.move_on_at(trio.current_time() + linger) as waiting:
                data = bytes(await remote.receive_some())
            if not data:
                break
            try:
                await local.send_all(data)
            except trio.BrokenResourceError:
                break
        nursery.cancel_scope.cancel()
