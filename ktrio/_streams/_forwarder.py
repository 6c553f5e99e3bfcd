"""`forward_port`: a local port, each of whose connections is carried to a pod."""

import ipaddress
import logging
import socket
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import trio

from ktrio._client import Collection
from ktrio._core import Forbidden, KtrioError, check_type, first_error, open_hidden_nursery
from ktrio._model import Resource
from ktrio._streams._channels import Broken
from ktrio._streams._endpoints import check_endpoint, check_port
from ktrio._streams._handshake import source_of
from ktrio._streams._peers import is_peer_open
from ktrio._streams._ports import PortStream, open_port_stream

logger = logging.getLogger("ktrio")

_POLL_SECONDS = 1.0
# A client that has stopped sending may be gone, or waiting for a pod that in turn waits for the end
# of its input. It is reset after so much silence from the pod: sooner if we cannot tell which.
_MAX_SILENCE = 300.0
_MAX_SILENCE_IF_UNSURE = 30.0


async def forward_port(
    collection: Collection[Any],
    name: str | Resource | Mapping[str, Any],
    port: int | str,
    *,
    local_port: int = 0,
    host: str = "127.0.0.1",
    task_status: trio.TaskStatus[int] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Listen on a local port, and carry each connection to a pod, until cancelled.

    `nursery.start` returns the local port. A connection that fails is reset and logged as a
    warning, and the others go on. A Service's pod is chosen anew for each connection.
    Raises `Forbidden` if you may not forward.

    Args:
        collection: Pods or Services, such as `client.resource(Service)`.
        name: The pod or the Service. It is a name or the object itself, which never stands for a
            newer one of that name.
        port: A port of that pod or Service, by number or by name.
        local_port: Where to listen. By default a free port.
        host: The IP address to listen on. Whoever can reach it can reach the pod.
    """
    source, key = source_of("forward_port", collection, name, services=True)
    check_port("port", port, named=True)
    check_port("local_port", local_port, zero=True)
    check_type("host", host, str)
    try:
        ipaddress.ip_address(host)
    except ValueError:
        raise ValueError(f"host must be an IP address, such as '::1', not {host!r}") from None
    permitted = await check_endpoint(source, key, port)

    async def forward(local: trio.SocketStream) -> None:
        nonlocal permitted
        _reset_on_close(local, True)  # a clean end, for any other cause, would pass for the pod's
        try:
            async with open_port_stream(source, key, port) as remote:
                permitted = True
                ended_by_pod = await _Splice(local, remote).run()
            _reset_on_close(local, not ended_by_pod)
        except KtrioError as error:
            if isinstance(error, Forbidden) and not permitted:
                raise
            logger.warning("a forwarded connection failed: %s", error)

    [listener] = await trio.open_tcp_listeners(local_port, host=host)
    with source.tasks.owning(trio.CancelScope()), listener.socket, first_error():
        task_status.started(listener.socket.getsockname()[1])
        await trio.serve_listeners(forward, [listener])
    raise trio.ClosedResourceError("the forwarder's client is closed")


def _reset_on_close(local: trio.SocketStream, reset: bool) -> None:
    with suppress(OSError):  # the client has reset it
        local.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))


class _Splice:
    def __init__(self, local: trio.SocketStream, remote: PortStream) -> None:
        self._local = local
        self._remote = remote
        self._undelivered: Broken | None = None
        self._client_gone = False
        #: Since when we have been waiting for the pod. `None` while we wait for the client.
        self._quiet_since: float | None = None

    async def run(self) -> bool:
        """Until the pod or the client is done; true for the pod. The pod's failures are raised."""
        ended_by_pod = False
        async with open_hidden_nursery() as nursery:
            nursery.start_soon(self._to_pod, nursery.cancel_scope)
            await self._to_client()
            ended_by_pod = True
            nursery.cancel_scope.cancel()
        if self._undelivered is not None:
            raise self._undelivered
        return ended_by_pod

    async def _to_client(self) -> None:
        while True:
            self._quiet_since = trio.current_time()
            if not (data := await self._remote.receive_some()):
                return
            self._quiet_since = None
            try:
                await self._local.send_all(data)
            except trio.BrokenResourceError:
                self._client_gone = True  # what it has sent still goes to the pod

    async def _to_pod(self, splice: trio.CancelScope) -> None:
        with suppress(trio.BrokenResourceError):
            async for data in self._local:
                try:
                    await self._remote.send_all(data)
                except Broken as error:
                    self._undelivered = error  # raised after the pod's last bytes
            await self._wait_client_gone()
        splice.cancel()

    async def _wait_client_gone(self) -> None:
        """It has stopped sending. The protocol has no half-close with which to tell the pod."""
        delivered_at = trio.current_time()
        while not self._client_gone and (is_open := is_peer_open(self._local)) is not False:
            now = trio.current_time()
            if not self._remote.delivered:
                delivered_at = now
            quiet = 0 if self._quiet_since is None else now - max(self._quiet_since, delivered_at)
            if is_open is None and quiet >= _MAX_SILENCE_IF_UNSURE:
                return
            if quiet >= _MAX_SILENCE:
                raise Broken(
                    f"the pod was silent for {_MAX_SILENCE:g} s after the client's half-close, "
                    "which cannot be passed on"
                )
            await trio.sleep(_POLL_SECONDS)
