"""Events as lines under kubectl's headings."""

import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, groupby

import attrs

from ktrio._cli._console import paint
from ktrio._cli._formats import Received
from ktrio._cli._rows import Layout
from ktrio._cli._targets import Target
from ktrio._watch import EventType

_COLOURS = {EventType.ADDED: "green", EventType.MODIFIED: "yellow", EventType.DELETED: "red"}
_GAP = "   "
# Room for what is sure to come, since a line cannot be moved once it is printed.
_RESERVED = {"EVENT": len("MODIFIED")}
_RESERVED_FOR_PODS = {"STATUS": len("ContainerCreating"), "RESTARTS": len("12 (2m30s ago)")}


@attrs.define
class _Section:
    """The lines under one row of headings."""

    headings: list[str] = attrs.Factory(list)
    widths: list[int] = attrs.Factory(list)


class Table(ABC):
    """With `events`, a line begins with its event's type."""

    def __init__(self, *, headers: bool, events: bool) -> None:
        self._headers, self._events = headers, events
        self._sections = defaultdict[str, _Section](_Section)
        self._printed = False

    @abstractmethod
    def _section_of(self, received: Received) -> str: ...

    @abstractmethod
    def _columns(self, received: Received) -> tuple[list[str], list[str]]:
        """The headings, or none for a line that stands alone; and the printable cells."""

    def __call__(self, batch: Sequence[Received]) -> Iterator[str]:
        """The lines of events that came together, section by section, aligned with each other."""
        order = list(self._sections)
        if len(order) > 1:
            batch = sorted(batch, key=lambda received: order.index(self._section_of(received)))
        lines = ((received, *self._line(received)) for received in batch)
        for (key, headings), run in groupby(lines, lambda ln: (self._section_of(ln[0]), ln[1])):
            section, rows = self._sections[key], [(got, cells) for got, _, cells in run]
            if headings and self._fit(key, headings, [c for _, c in rows]) and self._headers:
                gap = "\n" if self._printed and len(order) > 1 else ""
                yield gap + paint(_GAP.join(_padded(headings, section.widths)), "bold")
            for received, cells in rows:
                padded, place = _padded(cells, section.widths), 1 if received.time else 0
                if self._events:
                    colour = _COLOURS[received.event.type]
                    padded[place] = paint(padded[place].ljust(_RESERVED["EVENT"]), colour)
                yield _GAP.join(padded).rstrip()
            self._printed = True

    def _line(self, received: Received) -> tuple[list[str], list[str]]:
        headings, cells = self._columns(received)
        first = {"TIME": received.time} if received.time else {}
        if self._events:
            first["EVENT"] = received.event.type.value
        return [*first, *headings] if headings else [], [*first.values(), *cells]

    def _fit(self, key: str, headings: list[str], rows: list[list[str]]) -> bool:
        """Widen the section's columns to hold `rows`, and say whether its headings are due."""
        section = self._sections[key]
        is_new = headings != section.headings
        if is_new:
            reserved = _RESERVED | (_RESERVED_FOR_PODS if key == "pod" else {})
            section.headings = headings
            section.widths = [max(len(h) * self._headers, reserved.get(h, 0)) for h in headings]
        before = section.widths
        columns = zip(before, zip(*rows, strict=True), strict=True)
        section.widths = [max(width, *map(len, cells)) for width, cells in columns]
        # A program that reads a pipe expects the headings once.
        return is_new or (section.widths[:-1] != before[:-1] and sys.stdout.isatty())


class ServerTable(Table):
    """The columns that the server chooses, kind by kind."""

    def __init__(self, targets: Sequence[Target], layout: Layout, *, headers: bool) -> None:
        super().__init__(headers=headers, events=True)
        self._layout = layout
        self._sections.update({target.kind: _Section() for target in targets})

    def _section_of(self, received: Received) -> str:
        return received.target.kind

    def _columns(self, received: Received) -> tuple[list[str], list[str]]:
        target, event, _ = received
        row = self._layout.row(target, event.object)
        shown = [self._layout.wide or not column.wide for column in row.columns]
        headings = [column.heading for column in compress(row.columns, shown)]
        only_a_name = row.bare and event.type is EventType.DELETED
        return [] if only_a_name else headings, list(compress(row.cells, shown))


def _padded(cells: list[str], widths: list[int]) -> list[str]:
    padded = [cell.ljust(width) for cell, width in zip(cells[:-1], widths, strict=False)]
    return padded + cells[len(padded) :]
