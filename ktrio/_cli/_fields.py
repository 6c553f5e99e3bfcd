"""`-o jsonpath=` and `-o custom-columns=`: the fields that the user chose."""

from collections.abc import Iterator, Sequence
from typing import Any

from ktrio._cli._arguments import UsageError
from ktrio._cli._console import tell
from ktrio._cli._formats import TOO_DEEP, Received, after, record_of
from ktrio._cli._jsonpath import Path, Template, show
from ktrio._cli._table import Table
from ktrio._core import key_of, printable
from ktrio.models import to_dict


class JsonPath:
    """With `events`, paths begin at `{"type", "object"}` and not at the object."""

    def __init__(self, template: str, *, events: bool) -> None:
        self._template = Template(template)
        self._events = events

    def __call__(self, batch: Sequence[Received]) -> Iterator[str]:
        for _, event, time in batch:
            try:
                root = record_of(event) if self._events else to_dict(event.object)
                text = self._template.render(root)
            except TOO_DEEP:
                tell(f"warning: {key_of(event.object)} is nested too deeply to read; left out")
                continue
            if text:
                yield after(time, text.removesuffix("\n"))


class CustomColumns(Table):
    def __init__(self, spec: str, *, headers: bool, events: bool) -> None:
        super().__init__(headers=headers, events=events)
        self._headings, self._paths = [], []
        for column in spec.split(","):
            heading, colon, path = column.partition(":")
            if not (colon and path):
                raise UsageError(
                    f"unexpected custom-columns spec: {column}, expected <header>:<json-path-expr>"
                )
            self._headings.append(heading)
            self._paths.append(Path(path.removeprefix("{").removesuffix("}")))

    def _section_of(self, received: Received) -> str:
        return ""

    def _columns(self, received: Received) -> tuple[list[str], list[str]]:
        try:
            obj = to_dict(received.event.object)
            return self._headings, [_cell(path.find(obj, obj)) for path in self._paths]
        except TOO_DEEP:
            name = printable(str(key_of(received.event.object)))
            return [], [f"{name} (nested too deeply to read)"]


def _cell(values: list[Any]) -> str:
    return ",".join(map(show, values)) if values else "<none>"
