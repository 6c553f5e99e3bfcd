"""Port-forward over a WebSocket. A local process's ports are this machine's, on loopback."""

import trio

from ktrio.testing._node._channels import WebSocket, is_websocket
from ktrio.testing._node._http import Refusal, Request
from ktrio.testing._node._pod import Pod

_LINGER = 1  # once either direction has ended, a runtime gives the other this long


async def serve_ports(request: Request, pod: Pod) -> None:
    if not is_websocket(request):
        raise Refusal(400, "the stand-in node forwards ports over WebSocket v4 only, not SPDY")
    ports = [int(port) for value in request.query.get("port", ()) for port in value.split(",")]
    if not ports:
        raise Refusal(400, 'query parameter "port" is required')
    websocket = await WebSocket.accept(request)
    for channel in range(2 * len(ports)):  # each port has one for data, then one for an error
        await websocket.send(channel, ports[channel // 2].to_bytes(2, "little"))

    async def report(channel: int, why: str) -> None:
        where = f"port {ports[channel // 2]} to pod {pod.name}, uid {pod.uid}"
        await websocket.send(channel + 1, f"error forwarding {where}: {why}".encode())

    async def from_pod(channel: int, stream: trio.SocketStream) -> None:
        async with stream:
            try:
                while data := await stream.receive_some(32 * 1024):
                    await websocket.send(channel, bytes(data))
            except trio.BrokenResourceError:
                await report(channel, "read: connection reset by peer")
            else:
                await trio.sleep(_LINGER)

    async def to_pod(copying: trio.CancelScope) -> None:
        while message := await websocket.receive():
            if stream := streams.get(message[0]):
                try:
                    await stream.send_all(message[1])
                except trio.BrokenResourceError:
                    del streams[message[0]]
                    await report(message[0], "write: broken pipe")
                except trio.ClosedResourceError:
                    return  # the session is over, so no later ping is answered
        copying.deadline = trio.current_time() + _LINGER  # the pod gets no half-close

    streams: dict[int, trio.SocketStream] = {}
    for index, port in enumerate(ports):
        if not any(c.is_local and c.live_run for c in pod.containers.values()):
            await report(2 * index, "no container with the image LOCAL_PROCESS is running")
            continue
        try:
            streams[2 * index] = await trio.open_tcp_stream("localhost", port)
        except OSError:
            await report(2 * index, f"failed to connect to localhost:{port}: connection refused")
    async with trio.open_nursery() as reading:
        async with trio.open_nursery() as copying:
            reading.start_soon(to_pod, copying.cancel_scope)
            for channel, stream in streams.items():
                copying.start_soon(from_pod, channel, stream)
        await websocket.finish()
        reading.cancel_scope.cancel()
