"""A container's command, or one from exec, as a local process group."""

import fcntl
import os
import signal
import subprocess
import termios
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import trio

STDIN, STDOUT, STDERR, STATUS, RESIZE = range(5)  # the channels of exec and attach

_GONE = (trio.BrokenResourceError, trio.ClosedResourceError)
_JAMMED_AFTER = 0.5

Output = Callable[[int, bytes], Awaitable[None]]


class StartError(Exception):
    """The command could not be started. The text is in a container runtime's words."""


class LocalProcess:
    """Whoever starts one must run both `supervise` and `copy_output`."""

    def __init__(self, process: trio.Process, terminal: int | None) -> None:
        self._process = process
        self._stdin: trio.abc.SendStream | None = process.stdin
        self._stdin_lock = trio.Lock()
        self._jammed = False
        self._terminal: trio.lowlevel.FdStream | None = None
        self._outputs: dict[int, trio.abc.ReceiveStream | None]
        self._outputs = {STDOUT: process.stdout, STDERR: process.stderr}
        if terminal is not None:
            self._stdin = trio.lowlevel.FdStream(os.dup(terminal))
            self._outputs[STDOUT] = self._terminal = trio.lowlevel.FdStream(terminal)

    @classmethod
    async def start(
        cls, command: Sequence[str], env: Mapping[str, str], folder: Path, *, stdin: bool, tty: bool
    ) -> Self:
        if not command:
            raise StartError("no command specified")
        ours, theirs = os.openpty() if tty else (None, subprocess.PIPE)
        options: dict[str, Any] = {"preexec_fn": _adopt_terminal} if tty else {}
        try:
            process = await trio.lowlevel.open_process(
                command,
                env=env,
                cwd=folder,
                stdin=theirs if stdin or tty else subprocess.DEVNULL,
                stdout=theirs,
                stderr=theirs,
                start_new_session=True,
                **options,
            )
        except (OSError, ValueError) as error:  # the latter for a NUL
            if ours is not None:
                os.close(ours)
            raise StartError(f"unable to start container process: {_why(command, error)}") from None
        finally:
            if tty:
                os.close(theirs)
        return cls(process, ours)

    async def supervise(self) -> None:
        """Wait until the whole group has ended. Cancelling this kills it."""
        try:
            await self._process.wait()
            # Watched, not killed unseen later on: an empty group's number may be given to another.
            while self._signal_group(0):  # noqa: ASYNC110
                await trio.sleep(0.5)
        except BaseException:
            self._signal_group(signal.SIGKILL)
            with trio.CancelScope(shield=True):
                await self._process.wait()
            raise

    async def wait(self) -> int:
        code = await self._process.wait()
        return code if code >= 0 else 128 - code

    def terminate(self) -> None:
        self._process.terminate()

    async def copy_output(self, output: Output) -> None:
        """Pass on each stream's bytes and then `b""`, until no process holds it open."""

        async def copy(channel: int, stream: trio.abc.ReceiveStream) -> None:
            try:
                async with stream:
                    with suppress(*_GONE):  # a terminal ends with an error
                        while data := await stream.receive_some(32 * 1024):
                            await output(channel, bytes(data))
            finally:
                await output(channel, b"")

        async with trio.open_nursery() as nursery:
            for channel, stream in self._outputs.items():
                if stream is not None:
                    nursery.start_soon(copy, channel, stream)

    async def write_stdin(self, data: bytes) -> None:
        if self._stdin is not None:
            async with self._stdin_lock:
                began = trio.current_time()
                try:
                    await self._stdin.send_all(data)
                except _GONE:
                    self._jammed |= trio.current_time() - began >= _JAMMED_AFTER

    async def left_stdin_full(self) -> bool:
        """Whether it exited while a write had long been waiting for room."""
        async with self._stdin_lock:
            return self._jammed

    async def close_stdin(self) -> None:
        if self._stdin is not None:
            await self._stdin.aclose()

    async def cut_off_stdin(self) -> None:
        """After the write that is under way."""
        async with self._stdin_lock:
            await self.close_stdin()

    def resize(self, width: int, height: int) -> None:
        if self._terminal is not None and self._terminal.fileno() != -1:
            termios.tcsetwinsize(self._terminal.fileno(), (height, width))

    def _signal_group(self, number: int) -> bool:
        try:
            os.killpg(self._process.pid, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True


def _adopt_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def _why(command: Sequence[str], error: Exception) -> str:
    name = command[0]
    if not isinstance(error, OSError) or error.filename != name:
        return str(error)
    if not isinstance(error, FileNotFoundError):
        return f'exec: "{name}": {str(error.strerror).lower()}: unknown'
    if "/" in name:
        return f'exec: "{name}": stat {name}: no such file or directory: unknown'
    return f'exec: "{name}": executable file not found in $PATH: unknown'
