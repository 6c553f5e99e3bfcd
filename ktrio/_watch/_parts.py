"""The parts of a watch, one for each namespace, and how they become one stream of events."""

from collections.abc import Callable
from typing import Any

import attrs
import trio

from ktrio._client import Source
from ktrio._core import Sink
from ktrio._watch._cursor import Cursor
from ktrio._watch._events import Event, Marker, MarkerType, NamespaceMarker
from ktrio._watch._machine import Machine
from ktrio._watch._position import Change, oldest
from ktrio._watch._progress import Progress
from ktrio._watch._token import Token, fingerprint


@attrs.frozen(eq=False)
class Part:
    cursor: Cursor
    progress: Progress


class Parts:
    def __init__(
        self,
        source: Source,
        start: list[Token],
        *,
        markers: bool,
        streaming: bool,
        mark_each_namespace: bool = False,
    ) -> None:
        self._source = source
        self._expected = [token.collection for token in start]
        count = max(1, len(source.namespaces))
        if len(start) > count:
            raise self._another_collection("a collection of fewer namespaces")
        start = start + [
            attrs.evolve(start[0], position=start[0].position.copy())
            for _ in range(count - len(start))
        ]
        self._possible = [_part(source, token, markers, streaming) for token in start]
        #: A kind may yet turn out to have no namespaces, so these are final only after `split`.
        self.active = self._possible[: len(self._expected)]
        #: Whether the channel carries each item with its part. One part needs no such detour.
        self.merged = count > 1
        self.accept: Callable[[Any], Event[Any] | Marker | None] = (
            self._accept if self.merged else self.active[0].cursor.accept
        )
        self._mark_each_namespace = mark_each_namespace
        self._listing: set[Part] = set()
        self._last_marker: Marker | None = None
        if source.resolved:
            self.split()

    def split(self) -> None:
        """Once the kind is resolved. Refuses the token of another collection."""
        sources = self._source.split()
        ours = [source.description for source in sources]
        if self._expected not in ([None], ours):
            raise self._another_collection(", ".join(map(str, ours)))
        self.active = self._possible[: len(sources)]
        for part, source in zip(self.active, sources, strict=True):
            part.cursor.source = source
        self._listing = {part for part in self.active if part.progress.machine.listing}

    def _another_collection(self, ours: str) -> ValueError:
        theirs = ", ".join(map(str, self._expected))
        return ValueError(f"the resume token is for {theirs}, not for {ours}")

    def forget_objects(self) -> None:
        for part in self._possible:
            part.cursor.forget_objects()

    def work_ahead(self) -> Callable[[Any], None]:
        """Gives the function that confirms the receipt of what `accept` was given."""
        for part in self._possible:
            part.cursor.work_ahead()
        if self.merged:
            return lambda sent: sent[0].cursor.confirm(sent[1])
        return self.active[0].cursor.confirm

    @property
    def version(self) -> str | None:
        """The consumer has received every change up to this one."""
        return oldest([part.cursor.position.version for part in self.active])

    def _accept(self, sent: tuple[Part, Change | Marker]) -> Event[Any] | Marker | None:
        part, item = sent
        accepted = part.cursor.accept(item)
        if not isinstance(accepted, Marker) or len(self.active) == 1:
            return accepted
        if self._mark_each_namespace:
            namespace = part.cursor.source.target.namespace
            return NamespaceMarker(accepted.type, accepted.resource_version, namespace)
        if accepted.type is MarkerType.SYNCING:
            self._listing.add(part)
        elif accepted.type is MarkerType.SYNCED:
            self._listing.remove(part)
        version = oldest([each.cursor.made.version for each in self.active])
        marker, last = Marker(accepted.type, version), self._last_marker
        if marker.type is MarkerType.SYNCING:
            is_news = marker != last
        elif marker.type is MarkerType.SYNCED:
            is_news = not self._listing
        else:
            known = None, last and last.resource_version
            is_news = not self._listing and marker.resource_version not in known
        if not is_news:
            return None
        self._last_marker = marker
        return marker


def _part(source: Source, start: Token, markers: bool, streaming: bool) -> Part:
    machine = Machine(start.position, streaming=streaming)
    if start.server != fingerprint(source.server) and machine.can_list:
        machine.verify()  # perhaps another cluster, where our version means something else
    machine.doubt_history()  # a backup may have been restored since the token was taken
    return Part(Cursor(source, start, markers=markers), Progress(machine))


@attrs.frozen
class PartSink:
    """One part's way into the sink that all share."""

    part: Part
    sink: Sink[tuple[Part, Change | Marker]]
    #: Shared. A sink takes one waiting sender, and turns keep a busy part from starving the rest.
    turn: trio.Lock
    #: Shared. The watch has started when all its parts have.
    unstarted: set[Part]

    @property
    def closed(self) -> bool:
        return self.sink.closed

    def offer(self, item: Change | Marker) -> bool:
        return not self.turn.locked() and self.sink.offer((self.part, item))

    async def send(self, item: Change | Marker) -> None:
        async with self.turn:
            await self.sink.send((self.part, item))

    def started(self) -> None:
        self.unstarted.remove(self.part)
        if not self.unstarted:
            self.sink.started()

    def delayed(self) -> None:
        self.sink.delayed()
