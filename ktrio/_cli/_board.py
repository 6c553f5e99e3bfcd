"""What `apply`, `diff`, `delete` and `wait` print: changes, and how the objects are doing."""

import shutil
import sys
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio

from ktrio._cli._console import has_colour, paint
from ktrio._cli._stopping import Stopper, open_stopper
from ktrio._deploy import Change, Progress

_ACTIONS = {
    "create": ("green", "created"),
    "update": ("yellow", "updated"),
    "unchanged": ("dim", "unchanged"),
    "delete": ("red", "deleted"),
    "keep": ("cyan", "kept"),
}
_SPINNER = "|/-\\"
_FRAME_SECONDS = 0.15


def diff_line(line: str) -> str:
    return paint(f"  {line}", "red" if line.startswith("-") else "green")


class Board:
    """On a terminal, each object that is waited for has one line at the bottom, kept up to date."""

    def __init__(self, stopper: Stopper) -> None:
        self.stopper = stopper
        self.is_live = has_colour()
        self._waiting: dict[object, Progress] = {}
        self._drawn = 0
        self._frame = 0

    def change(self, change: Change, *, max_lines: int | None = None) -> None:
        """With so many lines of its diff."""
        diff = change.diff.splitlines()
        lines = [paint(str(change), _ACTIONS[change.action][0])]
        lines += map(diff_line, diff[:max_lines])
        if max_lines and len(diff) > max_lines:
            lines.append(paint(f"  and {len(diff) - max_lines} more lines", "dim"))
        self.print("\n".join(lines))

    def progress(self, progress: Progress) -> None:
        identity = progress.api_version, progress.kind, progress.key
        if progress.done:
            self._waiting.pop(identity, None)
            self.print(paint(str(progress), "green"))
        elif self.is_live:
            self._waiting[identity] = progress
        else:
            self.print(str(progress))

    def summary(self, changes: Sequence[Change], *, dry_run: bool) -> None:
        counts = Counter[str](change.action for change in changes)
        parts = [f"{counts[act]} {word}" for act, (_, word) in _ACTIONS.items() if counts[act]]
        self.print(paint(", ".join(parts) + " (dry run)" * dry_run, "bold"))

    def print(self, text: str) -> None:
        self.erase()
        self.stopper.print(text)

    def erase(self) -> None:
        if self._drawn:
            self.stopper.write(sys.stdout, f"\x1b[{self._drawn}A\x1b[J")
            self._drawn = 0

    async def animate(self) -> None:
        while True:
            await trio.sleep(_FRAME_SECONDS)
            self._frame += 1
            # The cursor cannot go back above the screen, or count a line that wraps.
            room = max(shutil.get_terminal_size().lines - 3, 1)
            mark = paint(_SPINNER[self._frame % len(_SPINNER)], "yellow")
            lines = [f"{mark} {progress}" for progress in list(self._waiting.values())[:room]]
            if len(self._waiting) > room:
                lines.append(f"  and {len(self._waiting) - room} more")
            self.erase()
            if lines:
                unwrapped = "\x1b[?7l" + "".join(f"{line}\n" for line in lines) + "\x1b[?7h"
                self.stopper.write(sys.stdout, unwrapped)
                self._drawn = len(lines)


@asynccontextmanager
async def open_board() -> AsyncIterator[Board]:
    """The block is cancelled by a signal, and `stopper.status` is then the exit status."""
    async with open_stopper() as stopper:
        board = Board(stopper)
        if board.is_live:
            stopper.nursery.start_soon(board.animate)
        try:
            yield board
        finally:
            board.erase()
