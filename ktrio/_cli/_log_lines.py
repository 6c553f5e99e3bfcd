"""A log's lines on standard output: harmless on a terminal, and exact anywhere else."""

import base64
import itertools
import json
import sys
from collections import defaultdict
from datetime import UTC

from ktrio._cli._colours import Colours
from ktrio._cli._console import has_colour, paint
from ktrio._cli._stopping import Stopper
from ktrio._core import printable
from ktrio._streams import LogLine

#: A longer line comes in pieces.
MAX_LINE_SIZE = 4 << 20
_POD_COLOURS = ("cyan", "green", "magenta", "yellow", "blue")  # red would look like an error


def _time(line: LogLine) -> str:
    return f"{line.timestamp.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


def as_json(line: LogLine) -> str:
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


class LineWriter:
    def __init__(
        self, stopper: Stopper, *, prefix: bool, namespace: bool, timestamps: bool
    ) -> None:
        self._stopper = stopper
        self._prefix, self._namespace, self._timestamps = prefix, namespace, timestamps
        self._terminal = sys.stdout.isatty()
        self._colours = defaultdict[tuple[str, str], str](itertools.cycle(_POD_COLOURS).__next__)
        #: Of the containers that have left a colour on.
        self._own_colours: dict[tuple[str, str, str], Colours] = {}
        #: The container whose last line has had no newline yet.
        self._unfinished: tuple[str, str, str] | None = None

    def write(self, line: LogLine) -> None:
        source = line.namespace, line.pod, line.container
        if self._unfinished != source:
            self._finish_line()
        start = "" if self._unfinished else self._start(line)
        end = "" if line.partial else "\n"
        self._unfinished = source if line.partial else None
        if self._terminal:
            colours = self._own_colours.pop(source, None) or Colours(keep=has_colour())
            text = colours.render(line.data.decode(errors="backslashreplace"))
            if not colours.are_plain:
                self._own_colours[source] = colours
            self._stopper.write(sys.stdout, start + text + end)
        else:
            self._stopper.write(sys.stdout.buffer, start.encode() + line.data + end.encode())
        if len(line.data) < MAX_LINE_SIZE:
            self._finish_line()  # unless it is a piece of a long line, nothing more of it comes

    def _finish_line(self) -> None:
        """End an unfinished line, unless the output is to be the log's bytes and nothing else."""
        if self._unfinished and (self._prefix or self._timestamps or self._terminal):
            self._stopper.print("")
        self._unfinished = None

    def _start(self, line: LogLine) -> str:
        words = []
        if self._prefix:
            pod = f"{line.namespace}/{line.pod}" if self._namespace else line.pod
            colour = self._colours[line.namespace, line.pod]
            words.append(paint(printable(f"{pod} {line.container}"), colour))
        if self._timestamps:
            words.append(paint(_time(line), "dim"))
        return "".join(f"{word} " for word in words)
