"""The node's side of `ktrio.testing.Nodes`: a command is a POST, with its arguments as JSON."""

import base64
import json
from collections.abc import Callable
from typing import TypeVar

import trio

from ktrio.testing._node._container import Container
from ktrio.testing._node._environment import Json
from ktrio.testing._node._http import Request
from ktrio.testing._node._kubelet import Kubelet
from ktrio.testing._node._log import Entry, LineSplitter
from ktrio.testing._node._pod import Pod

T = TypeVar("T")

_PATIENCE = 20  # less than the caller's timeout


class _Failed(Exception):
    pass


class Control:
    def __init__(self, kubelets: dict[str, Kubelet]) -> None:
        self._kubelets = kubelets

    async def handle(self, request: Request) -> None:
        try:
            await self._obey(request.path[0], json.loads(request.body or "{}"))
        except _Failed as error:
            await request.respond(200, json.dumps({"error": str(error)}).encode())
        else:
            await request.respond(200, b"{}")

    async def _obey(self, command: str, arguments: Json) -> None:
        kubelets = [
            k for name, k in self._kubelets.items() if arguments.get("node") in (None, name)
        ]
        match command:
            case "healthz":
                pass
            case "hold-jobs":
                for kubelet in kubelets:
                    kubelet.node.held_jobs.add(arguments["namespace"])
            case "set-pullable":
                for kubelet in kubelets:
                    missing = kubelet.node.missing_images
                    change = missing.discard if arguments["pullable"] else missing.add
                    change((arguments["namespace"], arguments["image"]))
            case "cut":
                for kubelet in kubelets:
                    kubelet.server.cut()
            case "restart":
                async with trio.open_nursery() as nursery:
                    for kubelet in kubelets:
                        nursery.start_soon(kubelet.restart)
            case _:
                await self._obey_for_container(command, arguments)

    async def _obey_for_container(self, command: str, arguments: Json) -> None:
        pod, container = await self._find(arguments)
        what = f"the container {container.name} of the pod {pod.name}"
        await _until(
            lambda: container.live_run or container.finished.is_set(), f"{what} is waiting"
        )
        if (run := container.live_run) is None:
            raise _Failed(f"{what} has finished")
        match command:
            case "set-ready":
                container.healthy = arguments["ready"]
                await pod.publish()
            case "exit":
                run.exit(arguments["code"])
                await _until(lambda: container.has_reported_end_of(run), f"{what} has not ended")
                await pod.publish()
            case "write-log":
                splitter, data = LineSplitter(), base64.b64decode(arguments["data"])
                run.log.write([*splitter.feed(data), *splitter.feed(b"")])
            case "write-entries":
                entries = arguments["entries"]
                run.log.write(Entry(stamp, base64.b64decode(data)) for stamp, data in entries)
            case "rotate-log":
                run.log.rotate()
            case "replay-log":
                run.log.replay()
            case "fail-log":
                run.log.fail(arguments["text"].encode())

    async def _find(self, arguments: Json) -> tuple[Pod, Container]:
        key = arguments["namespace"], arguments["name"]

        def find() -> Pod | None:
            pods = (kubelet.node.pods.get(key) for kubelet in self._kubelets.values())
            return next((pod for pod in pods if pod and pod.uid == arguments["uid"]), None)

        pod = await _until(find, f"the pod {key[1]} is on no stand-in node")
        name = arguments["container"] or pod.main[0].name
        if name not in pod.containers:
            raise _Failed(f"the pod {pod.name} has {', '.join(pod.containers)}, but no {name!r}")
        return pod, pod.containers[name]


async def _until(condition: Callable[[], T | None], otherwise: str) -> T:
    with trio.move_on_after(_PATIENCE):
        while not (result := condition()):  # noqa: ASYNC110
            await trio.sleep(0.01)
        return result
    raise _Failed(f"{otherwise} after {_PATIENCE} s")
