"""The demo's first part: a Deployment's logs, through a rollout and a cut connection."""

import sys
from typing import TYPE_CHECKING

import trio

from ktrio import notices
from ktrio._cli._demo._stage import RETRY, Stage, until
from ktrio._client import Client
from ktrio._core import open_hidden_nursery, printable
from ktrio._streams import logs
from ktrio.models.apps_v1 import Deployment
from ktrio.models.core_v1 import Pod

if TYPE_CHECKING:
    from ktrio.testing import FaultProxy

_REPLICAS = 2
_LINES = 5
# It uses its whole grace period, since a pod that went during the cut would take its log along.
_PROGRAM = f"""
import signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
for number in range(1, {_LINES} + 1):
    print(sys.argv[1], "line", number, flush=True)
    time.sleep(0.5)
time.sleep(3600)
"""


def _written(version: str) -> list[str]:
    return [f"{version} line {number}" for number in range(1, _LINES + 1)]


class Rollout:
    def __init__(self, stage: Stage, writer: Client, reader: Client, image: str) -> None:
        self._stage, self._image = stage, image
        self._deployments = writer.resource(Deployment)
        self._pods = reader.resource(Pod).with_label("app", "counter")
        self._received: dict[str, list[str]] = {}

    async def play(self, proxy: "FaultProxy") -> bool:
        stage, received = self._stage, self._received

        def have_written(version: str) -> bool:
            return sum(_written(version)[-1] in lines for lines in received.values()) >= _REPLICAS

        async with open_hidden_nursery() as nursery:
            nursery.start_soon(self._follow)
            stage.say(f"Following the logs of a Deployment, whose pods each count to {_LINES}")
            await self._deploy("v1")
            await until(lambda: have_written("v1"))

            stage.say("Rolling out v2")
            await self._deploy("v2")
            await until(lambda: len(received) > _REPLICAS)
            stage.say("Cutting the reader off in the middle of the rollout; the pods write on")
            proxy.refuse()
            await trio.sleep(2)
            stage.say("Letting the reader back in")
            proxy.heal()
            await until(lambda: have_written("v2"))
            nursery.cancel_scope.cancel()

        stage.say("Comparing the lines received with those that the pods wrote")
        stage.show(f"{sum(map(len, received.values()))} lines from {len(received)} pods")
        if sorted(received.values()) != [_written("v1")] * _REPLICAS + [_written("v2")] * _REPLICAS:
            stage.show("They differ.", "red")
            return False
        stage.show("They match: no line was lost or repeated.", "green")
        return True

    async def _deploy(self, version: str) -> None:
        command = [sys.executable, "-I", "-c", _PROGRAM, version]
        labels = {"app": "counter"}
        container = {"name": "counter", "image": self._image, "command": command}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
        spec = {"replicas": _REPLICAS, "selector": {"matchLabels": labels}, "template": template}
        await self._deployments.apply({"metadata": {"name": "counter"}, "spec": spec})

    async def _follow(self) -> None:
        # A block, so that no notice can be printed once this task has ended.
        async with logs(self._pods, follow=True, retry=RETRY, on_notice=self._narrate) as lines:
            async for line in lines:
                self._received.setdefault(line.pod, []).append(line.text)
                colour = "cyan" if line.text.startswith("v1") else "magenta"
                self._stage.show(printable(f"{line.pod}  {line.text}"), colour)

    def _narrate(self, notice: notices.Notice) -> None:
        first_retry = isinstance(notice, notices.LogRetrying) and notice.attempt == 1
        if first_retry or isinstance(notice, notices.LogGap):
            self._stage.show_notice(notice)
