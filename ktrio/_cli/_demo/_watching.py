"""The demo's second part: a watch, through a cut connection and lost history."""

from typing import TYPE_CHECKING

import trio

from ktrio import notices
from ktrio._cli._demo._stage import RETRY, Stage, until
from ktrio._client import Client
from ktrio._core import open_hidden_nursery
from ktrio._watch import EventType, watch
from ktrio.models.core_v1 import ConfigMap
from ktrio.models.meta_v1 import ObjectMeta

if TYPE_CHECKING:
    from ktrio.testing import Cluster, FaultProxy

_LABEL = "demo"
_PACE = 0.4


class Watching:
    def __init__(self, stage: Stage, writer: Client, reader: Client) -> None:
        self._stage = stage
        self._configmaps = writer.resource(ConfigMap)
        self._watched = reader.resource(ConfigMap).with_label(_LABEL)
        self._folded: dict[str, tuple[str, str]] = {}
        self._connected = False
        self._events = 0

    async def play(self, cluster: "Cluster", proxy: "FaultProxy") -> bool:
        stage = self._stage
        async with open_hidden_nursery() as nursery:
            stage.say("Watching ConfigMaps")
            nursery.start_soon(self._follow)
            await until(lambda: self._connected)
            await self._write_and_break(cluster, proxy)
            listed = [c.metadata for c in await self._configmaps.with_label(_LABEL).list()]
            fresh = {found.name: (found.uid, found.resource_version) for found in listed}
            await until(lambda: self._connected and self._folded == fresh)
            nursery.cancel_scope.cancel()

        stage.say("Comparing the folded events with a fresh list, by name, uid and version")
        stage.show(f"from {self._events} events: {', '.join(sorted(self._folded))}")
        stage.show(f"from the list:  {', '.join(sorted(fresh))}")
        if self._folded != fresh:
            stage.show("They differ.", "red")
            return False
        stage.show("They match: no change was lost.", "green")
        return True

    async def _write_and_break(self, cluster: "Cluster", proxy: "FaultProxy") -> None:
        say = self._stage.say
        say("Writing four ConfigMaps")
        for name in ("apple", "banana", "cherry", "damson"):
            await self._write(name, "green")
        await until(lambda: self._events >= 4)

        say("Cutting the connection in the middle of an event; the writer goes on")
        proxy.cut_after(100, match=lambda request: request.is_watch)
        await self._write("apple", "red")
        await self._write("banana", "yellow")
        await until(lambda: self._events >= 6)

        say("Cutting the watcher off. Unseen by it: banana is deleted, cherry is made anew")
        proxy.refuse()
        await self._configmaps.delete("banana")
        await self._configmaps.delete("cherry")
        await self._write("cherry", "red")
        await self._write("elder", "black")
        say("Killing the server and starting it again, so those changes leave its history")
        await cluster.expire_history()
        say("Letting the watcher back in")
        proxy.heal()

    async def _write(self, name: str, colour: str) -> None:
        metadata = ObjectMeta(name=name, labels={_LABEL: "yes"})
        await self._configmaps.apply(ConfigMap(metadata=metadata, data={"colour": colour}))
        await trio.sleep(_PACE)

    async def _follow(self) -> None:
        # A block, so that no notice can be printed once this task has ended.
        async with watch(self._watched, retry=RETRY, on_notice=self._narrate) as events:
            async for event in events:
                metadata = event.object.metadata
                self._events += 1
                if deleted := event.type is EventType.DELETED:
                    del self._folded[metadata.name]
                else:
                    self._folded[metadata.name] = metadata.uid, event.resource_version
                how = "  (found by the relist)" if event.synthetic else ""
                line = f"{event.type:9} {metadata.name:8} version {event.resource_version}{how}"
                self._stage.show(line, "red" if deleted else "green")

    def _narrate(self, notice: notices.Notice) -> None:
        if isinstance(notice, notices.Connected | notices.Retrying | notices.Expired):
            was_connected, self._connected = self._connected, isinstance(notice, notices.Connected)
            if self._connected != was_connected or isinstance(notice, notices.Expired):
                self._stage.show_notice(notice)
