"""An event as text. No control character from the cluster survives in any format."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ktrio._cli._board import diff_line
from ktrio._cli._console import paint
from ktrio._cli._rows import Layout
from ktrio._cli._targets import Target
from ktrio._core import DecodeError, printable, yaml_document
from ktrio._deploy import field_changes
from ktrio._model import mask_secrets, to_json
from ktrio._watch import Event, EventType
from ktrio.models import Resource, to_dict

_UNSAFE = re.compile(r"[^ -~]+")


class Received(NamedTuple):
    target: Target
    event: Event[Resource]
    #: When it came, if `--timestamps` asks.
    time: str | None


#: One such object must not end the command, and then again at every start.
TOO_DEEP = DecodeError, RecursionError

Format = Callable[[Sequence[Received]], Iterable[str]]


def record_of(event: Event[Resource], time: str | None = None) -> dict[str, Any]:
    record = {"type": event.type.value, "object": to_dict(event.object)}
    return {"time": time, **record} if time else record


def as_json(event: Event[Resource], time: str | None = None) -> str:
    try:
        return json.dumps(record_of(event, time), separators=(",", ":"))
    except TOO_DEEP:
        head = {"time": time, "type": event.type.value} if time else {"type": event.type.value}
        body = _UNSAFE.sub(lambda text: json.dumps(text[0])[1:-1], to_json(event.object).decode())
        return json.dumps(head, separators=(",", ":"))[:-1] + f',"object":{body}}}'


def as_yaml(event: Event[Resource], time: str | None = None) -> str:
    try:
        return yaml_document(record_of(event, time))
    except TOO_DEEP:
        return f"---\n{as_json(event, time)}"


def as_names(batch: Sequence[Received]) -> Iterator[str]:
    for target, event, time in batch:
        yield after(time, printable(f"{target.kind}/{event.object.metadata.name}"))


class Diff:
    """The fields that changed. It keeps every object in order to tell."""

    def __init__(self, layout: Layout, *, show_secrets: bool) -> None:
        self._layout = layout
        self._show_secrets = show_secrets
        self._objects: dict[tuple[Target, str | None, str], Resource] = {}

    def remember(self, target: Target, event: Event[Resource]) -> Resource | None:
        """Keep the event's object, and return its earlier state."""
        key = target, event.object.metadata.namespace, event.object.metadata.name
        previous = self._objects.pop(key, None)
        if event.type is not EventType.DELETED:
            self._objects[key] = event.object
        return previous

    def __call__(self, batch: Sequence[Received]) -> Iterator[str]:
        for target, event, time in batch:
            previous = self.remember(target, event)
            name = self._layout.name(target, event.object)
            title = f"{event.type} {name} (version {printable(event.resource_version)})"
            lines = [paint(after(time, title), "bold")]
            if event.type is EventType.MODIFIED and previous is None:
                lines.append("  (its earlier state is from before this run)")
            elif event.type is EventType.MODIFIED and previous is not None:
                try:
                    lines += differences(previous, event.object, show_secrets=self._show_secrets)
                except TOO_DEEP:
                    lines.append("  (it is nested too deeply to compare)")
            yield "\n".join(lines)


def after(time: str | None, text: str) -> str:
    return f"{time} {text}" if time else text


def differences(old: Resource, new: Resource, *, show_secrets: bool = False) -> Iterator[str]:
    states = to_dict(old), to_dict(new)
    for state in states:
        for noise in ("resourceVersion", "managedFields"):
            state["metadata"].pop(noise, None)
    before, after = states if show_secrets else mask_secrets(*states)
    return map(diff_line, field_changes(before or {}, after or {}))
