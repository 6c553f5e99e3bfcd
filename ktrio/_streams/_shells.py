"""Shells round a command that has stdin, against two faults on the way to it. No I/O."""

import posixpath
import secrets

from ktrio._streams._framing import STDERR, STDOUT, Message

#: In place of an exit code.
NO_PROGRAM = 999

# It sets no variable, since the command would inherit the change. Its own stderr is discarded, or
# it would add "Killed". `exec` finds a program where the shell has a builtin of that name.
# `cat` takes the input that the command has left, which would keep containerd from ending the
# session. Until we end that input, it also keeps the node from closing on unsent output.
_WITNESS = """\
exec 3>&2 2>/dev/null
if command -v -- "$1" >/dev/null; then (exec "$@" 2>&3 3>&-); set -- $?; else set -- {missing}; fi
printf '\\377{word}%03d' "$1"
printf '\\377{word}%03d' "$1" >&3
cat >/dev/null
exit "$1"
"""
_DIGITS = 3

_HOLD_OUTPUTS = 'exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-); exit'
_SHELLS = ("sh", "ash", "bash", "dash")


def holding_outputs(command: list[str]) -> list[str]:
    """What to run so that the command gets all of its input.

    containerd cuts the input off once an output is closed, as by `sh -c 'cat >file'` or
    `dd of=file`, which then succeed on a part of it. A parent keeps both open. Other programs run
    as they are, since their image may have no shell, or their cluster may not allow one.
    """
    program = posixpath.basename(command[0])
    if program not in (*_SHELLS, "dd"):
        return command
    return [command[0] if program in _SHELLS else "sh", "-c", _HOLD_OUTPUTS, "sh", *command]


class _Output:
    """Takes the mark out of one output. No text holds its first byte."""

    def __init__(self, mark: bytes) -> None:
        self._mark = mark
        #: The end of the output so far, if the mark could begin there.
        self._tail = b""
        #: How much of that was passed on nevertheless.
        self._released = 0
        self.marked = False
        #: `None` also if a part of the mark was passed on as output.
        self.code: int | None = None

    @property
    def holding(self) -> bool:
        return len(self._tail) > self._released

    def feed(self, data: bytes) -> bytes:
        if self.marked:
            return data  # from a child in the background
        data, released = self._tail + data, self._released
        start = data.find(self._mark)
        end = start + len(self._mark) + _DIGITS
        if start >= 0 and end <= len(data):
            digits = data[end - _DIGITS : end]
            self.marked, self._tail = True, b""
            self.code = int(digits) if start >= released and digits.isdigit() else None
            return data[released:start] + data[end:]
        if start < 0:
            start = data.rfind(self._mark[:1], -len(self._mark))
            if start < 0 or not self._mark.startswith(data[start:]):
                start = len(data)
        self._tail, self._released = data[start:], max(0, released - start)
        return data[released:start]

    def release(self) -> bytes:
        held, self._released = self._tail[self._released :], len(self._tail)
        return held


class Witness:
    """Proof of a command's end, for a protocol whose status cannot be believed.

    The API server translates V5, and says `Success` when its own connection to the node is cut, or
    drops the end of the output. So a shell runs the command, and then writes a random mark and the
    exit code to both outputs.
    """

    def __init__(self, command: list[str]) -> None:
        word = secrets.token_hex(12)
        self.program = command[0]
        #: What to run in place of the command.
        self.command = ["sh", "-c", _WITNESS.format(word=word, missing=NO_PROGRAM), "sh", *command]
        self._outputs = {channel: _Output(b"\xff" + word.encode()) for channel in (STDOUT, STDERR)}

    @property
    def holding(self) -> bool:
        """Whether bytes are held back because they may be the start of a mark."""
        return any(output.holding for output in self._outputs.values())

    @property
    def marked(self) -> bool:
        return all(output.marked for output in self._outputs.values())

    @property
    def code(self) -> int | None:
        """The exit code, if both outputs have come whole."""
        codes = {output.code for output in self._outputs.values()}
        return codes.pop() if len(codes) == 1 else None

    def feed(self, messages: list[Message]) -> list[Message]:
        """The same without the marks."""
        outputs = self._outputs
        fed = [(c, outputs[c].feed(data) if c in outputs else data) for c, data in messages]
        return [(channel, data) for channel, data in fed if data]

    def release(self) -> list[Message]:
        return [(c, output.release()) for c, output in self._outputs.items() if output.holding]
