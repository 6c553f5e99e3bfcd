"""A log's lines on standard output: harmless on a terminal, and exact anywhere else."""

import base64
import itertools
import json
import operator
import sys
from collections import defaultdict
from datetime import UTC

from ktrio._cli._colours import Colours
from ktrio._cli._console import has_colour, paint
from ktrio._core import printable
from ktrio._streams import LogBlock, LogLine

#: A longer line comes in pieces.
MAX_LINE_SIZE = 4 << 20
_POD_COLOURS = ("cyan", "green", "magenta", "yellow", "blue")  # red would look like an error


def _time(line: LogLine) -> str:
    return f"{line.timestamp.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


def as_json(block: LogBlock) -> bytes:
    return "".join(f"{_record(line)}\n" for line in block).encode()


def _record(line: LogLine) -> str:
    record: dict[str, object] = {
        "time": _time(line),
        "namespace": line.namespace,
        "pod": line.pod,
        "container": line.container,
        "message": line.text,
    }
    if line.text.encode() != line.data:
        record["base64"] = base64.b64encode(line.data).decode()
    if line.partial:
        record["partial"] = True
    return json.dumps(record, separators=(",", ":"))


class TextFormat:
    def __init__(self, *, prefix: bool, namespace: bool, timestamps: bool) -> None:
        self._prefix, self._namespace, self._timestamps = prefix, namespace, timestamps
        self._terminal = sys.stdout.isatty()
        self._colours = defaultdict[tuple[str, str], str](itertools.cycle(_POD_COLOURS).__next__)
        #: Of the containers that have left a colour on.
        self._own_colours: dict[tuple[str, str, str], Colours] = {}
        #: The container whose last line has had no newline yet.
        self._unfinished: tuple[str, str, str] | None = None

    def __call__(self, block: LogBlock) -> bytes:
        goes_on = self._unfinished == block.place
        # An unfinished line is ended, unless the output is to be the log's bytes and nothing else.
        ending = b"\n" if self._prefix or self._timestamps or self._terminal else b""
        before = ending if self._unfinished and not goes_on else b""
        # Unless it is a piece of a long line, nothing more of it comes.
        is_piece = block.partial and len(block.data[-1]) >= MAX_LINE_SIZE
        self._unfinished = block.place if is_piece else None
        after = b"" if is_piece else ending if block.partial else b"\n"

        lines = self._render(block) if self._terminal else block.data
        if self._prefix or self._timestamps:
            starts = self._starts(block)
            if goes_on:
                starts[0] = b""
            lines = list(map(operator.add, starts, lines))
        return before + b"\n".join(lines) + after

    def _render(self, block: LogBlock) -> list[bytes]:
        colours = self._own_colours.pop(block.place, None) or Colours(keep=has_colour())
        texts = [colours.render(data.decode(errors="backslashreplace")) for data in block.data]
        if not colours.are_plain:
            self._own_colours[block.place] = colours
        return [text.encode(sys.stdout.encoding, "backslashreplace") for text in texts]

    def _starts(self, block: LogBlock) -> list[bytes]:
        prefix = ""
        if self._prefix:
            namespace, pod, container = block.place
            name = f"{namespace}/{pod}" if self._namespace else pod
            prefix = paint(printable(f"{name} {container}"), self._colours[namespace, pod]) + " "
        if not self._timestamps:
            return [prefix.encode()] * len(block.data)
        dim = paint("{}", "dim")
        return [f"{prefix}{dim.format(_time(line))} ".encode() for line in block]
