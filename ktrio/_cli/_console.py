"""Standard output and standard error."""

import io
import os
import sys
from pathlib import Path

from ktrio._core import printable

#: The status of a program that SIGPIPE ended.
CLOSED_PIPE = 141

_COLOURS = {
    "red": 31,
    "green": 32,
    "yellow": 33,
    "blue": 34,
    "magenta": 35,
    "cyan": 36,
    "bold": 1,
    "dim": 2,
}


def tell(message: str) -> None:
    """One line on standard error."""
    print(f"ktrio: {printable(message)}", file=sys.stderr, flush=True)


def has_colour() -> bool:
    """Whether standard output is a terminal on which colour is wanted."""
    refused = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stdout.isatty() and not refused


def paint(text: str, colour: str) -> str:
    """Colour `text`, which is printable already."""
    if not has_colour():
        return text
    return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m"


def reopen_output() -> None:
    """With a buffer, whatever PYTHONUNBUFFERED says.

    Without one, a write that a signal or a full disk cuts short passes for a whole one.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        descriptor, encoding = sys.stdout.fileno(), sys.stdout.encoding
        sys.stdout = open(  # noqa: SIM115
            descriptor, "w", encoding=encoding, errors="backslashreplace", closefd=False
        )


def write_document(text: str, path: Path | None) -> None:
    """To the file, or else to standard output. It is UTF-8, whatever the locale."""
    if path:
        path.write_bytes(text.encode())
        return
    try:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except OSError:
        discard_output()
        raise


def discard_output() -> None:
    """After a failed write. Or Python would fail to flush once more at exit, and say so."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
