"""What the API server asks of a node: logs, exec, attach and ports, with the kubelet's refusals."""

import datetime
import ssl
import time
from contextlib import suppress

import trio

from ktrio._core import open_hidden_nursery
from ktrio.testing._node._container import Container
from ktrio.testing._node._exec import serve_attach, serve_exec
from ktrio.testing._node._forward import serve_ports
from ktrio.testing._node._http import GONE, Refusal, Request, Server
from ktrio.testing._node._log import LogOptions
from ktrio.testing._node._node import Node
from ktrio.testing._node._pod import Pod

_RESTART_PHASE = 0.5
_IN_WORDS = {
    "ImagePullBackOff": "trying and failing to pull image",
    "ErrImagePull": "image can't be pulled",
}


class Kubelet:
    def __init__(self, node: Node, nursery: trio.Nursery, context: ssl.SSLContext) -> None:
        self.node = node
        self.server = Server(nursery, context, node.port, self._handle)
        self.server.listen()
        self._knows_pods = True

    async def restart(self) -> None:
        """Containers run on. The kubelet is first unreachable, and then knows no pod yet."""
        self.server.stop()
        self._knows_pods = False
        await trio.sleep(_RESTART_PHASE)
        self.server.listen()
        await trio.sleep(_RESTART_PHASE)
        self._knows_pods = True

    async def _handle(self, request: Request) -> None:
        match request.path:
            case ["containerLogs", namespace, name, container]:
                pod = self._pod(namespace, name, f'pod "{name}"')
                await _serve_log(request, pod, container)
            case ["exec" | "attach" as verb, namespace, name, container]:
                found = self._pod(namespace, name).containers.get(container)
                if found is None or (run := found.live_run) is None:
                    raise Refusal(500, f'container not found ("{container}")')
                if verb == "exec":
                    await serve_exec(request, run)
                else:
                    await serve_attach(request, run, found.spec)
            case ["portForward", namespace, name]:
                await serve_ports(request, self._pod(namespace, name))
            case _:
                raise Refusal(404, "404 page not found")

    def _pod(self, namespace: str, name: str, called: str = "pod") -> Pod:
        if not self._knows_pods or (namespace, name) not in self.node.pods:
            raise Refusal(404, f"{called} does not exist")
        return self.node.pods[namespace, name]


async def _serve_log(request: Request, pod: Pod, name: str) -> None:
    if name not in pod.containers:
        raise Refusal(404, f'container "{name}" not found in pod "{pod.name}"')
    container = pod.containers[name]
    container_id = _choose_run(pod, container, previous=request.flag("previous"))
    run = container.find_run(container_id)
    if run is None:
        await request.respond(200, f"unable to retrieve container logs for {container_id}".encode())
        return

    async def until_hang_up() -> None:
        with suppress(*GONE):
            await request.stream.receive_some()
        nursery.cancel_scope.cancel()

    await request.begin(200)
    async with open_hidden_nursery() as nursery:
        nursery.start_soon(until_hang_up)
        await run.log.read(_log_options(request), request.write)
        await request.end()
        nursery.cancel_scope.cancel()


def _choose_run(pod: Pod, container: Container, *, previous: bool) -> str:
    """By the status, which lags behind the runs."""
    what = f'container "{container.name}" in pod "{pod.name}"'
    statuses = [
        *pod.status.get("initContainerStatuses", ()),
        *pod.status.get("containerStatuses", ()),
    ]
    status = next((status for status in statuses if status["name"] == container.name), None)
    if status is None:
        raise Refusal(400, f"{what} is not available")
    last = status.get("lastState", {}).get("terminated")
    if not previous and "waiting" not in status["state"]:
        return str(status["containerID"])
    if last:
        return str(last["containerID"])
    if previous:
        raise Refusal(400, f"previous terminated {what} not found")
    reason = status["state"]["waiting"]["reason"]
    raise Refusal(400, f"{what} is waiting to start: {_IN_WORDS.get(reason, reason)}")


def _log_options(request: Request) -> LogOptions:
    def number(name: str) -> int | None:
        return int(request.option(name)) if request.option(name) else None

    since = 0
    if text := request.option("sinceTime"):
        since = int(datetime.datetime.fromisoformat(text).timestamp()) * 10**9
    elif seconds := number("sinceSeconds"):
        since = time.time_ns() - seconds * 10**9
    return LogOptions(
        follow=request.flag("follow"),
        timestamps=request.flag("timestamps"),
        since_nanoseconds=since,
        tail=number("tailLines"),
        limit=number("limitBytes"),
    )
