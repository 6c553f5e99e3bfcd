"""`PodProcess`: the streams and the outcome of a command, and the task that feeds them."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress

import msgspec
import trio

from ktrio._client import PodSource
from ktrio._core import KtrioError, ObjectKey, ServerError, TransportError, check_count
from ktrio._streams._channels import V4, V5, Broken, Channels, open_channels
from ktrio._streams._outcome import not_started, outcome_of, unknown
from ktrio._streams._pipes import Input, Output
from ktrio._streams._spool import Spool

_STDIN, _STDOUT, _STDERR, _STATUS, _RESIZE, _CLOSE = 0, 1, 2, 3, 4, 255
_MAX_STATUS = 1 << 20
# More than the buffers between a runtime and us hold. After so much, a stall is history.
_IN_FLIGHT = 1 << 25
_MAX_TERMINAL = 0xFFFF


class Session:
    """One connection to a process. `exit_code` finds that out if the status does not hold it."""

    def __init__(
        self,
        channels: Channels,
        spool: Spool,
        *,
        tty: bool,
        exit_code: Callable[[], Awaitable[int]] | None,
    ) -> None:
        self.channels = channels
        self.tty = tty
        # The translator behind V5 drops the end of the output if we fall behind, and says Success.
        self._must_keep_up = channels.protocol == V5
        self.stdin = Input(channels, _STDIN, self._end_stdin)
        self.stdout = Output(spool if self._must_keep_up else None)
        self.stderr = Output(spool if self._must_keep_up else None)
        self.returncode: int | None = None
        self._exit_code = exit_code
        self._outcome: int | Exception = trio.ClosedResourceError(
            f"{channels.action}: the block was left before the command ended"
        )
        self._ended = trio.Event()
        self._closed = False
        #: An error that neither `wait` nor a stream has been asked for.
        self.unheard: KtrioError | None = None

    def _end_stdin(self) -> None:
        if self.channels.protocol != V5:
            raise unknown(f"{self.channels.action}: closing stdin needs Kubernetes 1.30 or later")
        self.channels.send_soon(_CLOSE, bytes([_STDIN]))

    async def receive(self) -> None:
        try:
            await self._receive()
        finally:
            self._ended.set()

    async def _receive(self) -> None:
        outputs = {_STDOUT: self.stdout, _STDERR: self.stderr}
        status, cut, in_doubt = bytearray(), None, 0
        try:
            while messages := await self.channels.receive():
                for channel, data in messages:
                    if channel in outputs:
                        prompt = await outputs[channel].put(data)
                        in_doubt = max(0, in_doubt - len(data)) if prompt else _IN_FLIGHT
                    elif channel == _STATUS and len(status) < _MAX_STATUS:
                        status += data
        except Broken as error:
            cut = error
        if self._closed:
            return  # whatever is said after we hung up is about that
        action = self.channels.action
        outcome = unknown(cut) if cut and not status else outcome_of(action, bytes(status))
        if outcome == 0 and in_doubt and self._must_keep_up:
            outcome = unknown(
                f"{action}: the output was read too slowly to be sure that it is whole"
            )
        self._outcome = outcome
        if isinstance(outcome, KtrioError):
            self.unheard = outcome
        elif self._exit_code is None:
            self.returncode = outcome
        for output in outputs.values():
            output.end(self._tell if isinstance(outcome, TransportError) else None)

    def _tell(self) -> str:
        self.unheard = None
        return str(self._outcome)

    async def wait(self) -> int:
        await self._ended.wait()
        if isinstance(self._outcome, Exception):
            self.unheard = None
            raise self._outcome
        if self.returncode is None:
            assert self._exit_code is not None
            self.returncode = await self._exit_code()
        return self.returncode

    def close(self) -> None:
        self._closed = True
        for stream in (self.stdin, self.stdout, self.stderr):
            stream.close()


class PodProcess:
    """A process in a pod, shaped like `trio.Process`. `open_exec` and `open_attach` make one.

    Read `stdout` and `stderr` both, or close the one that you do not want: as with pipes, output
    that nobody reads holds up the process in the end. Where the connection breaks, they raise an
    error that is both a `TransportError` and a `trio.BrokenResourceError`.
    """

    def __init__(self, session: Session, *, stdin: bool) -> None:
        self._session = session
        self._has_stdin = stdin

    def __repr__(self) -> str:
        return f"<PodProcess {self._session.channels.action.removeprefix('open ')}>"

    @property
    def stdin(self) -> trio.abc.SendStream:
        """The process's input, if it was opened with `stdin=True`. Closing it sends the end."""
        if not self._has_stdin:
            raise RuntimeError("the process has no stdin; open it with stdin=True")
        return self._session.stdin

    @property
    def stdout(self) -> trio.abc.ReceiveStream:
        """The process's output."""
        return self._session.stdout

    @property
    def stderr(self) -> trio.abc.ReceiveStream:
        """The process's error output. With a terminal it is empty, since all comes on `stdout`."""
        return self._session.stderr

    @property
    def returncode(self) -> int | None:
        """The exit code, or `None` while it is not known."""
        return self._session.returncode

    async def wait(self) -> int:
        """Wait for the process to end, and return its exit code.

        Raises `ExecFailed` if it could not be started, and `TransportError` if nobody can know how
        it ended.
        """
        return await self._session.wait()

    async def resize(self, *, columns: int, rows: int) -> None:
        """Set the size of the terminal to so many `columns` and `rows`. It needs `tty=True`."""
        for name, count in [("columns", columns), ("rows", rows)]:
            check_count(name, count)
            if count > _MAX_TERMINAL:
                raise ValueError(f"{name} must be at most {_MAX_TERMINAL}, not {count}")
        if not self._session.tty:
            raise RuntimeError("the process has no terminal; open it with tty=True")
        size = msgspec.json.encode({"Width": int(columns), "Height": int(rows)})
        with suppress(Broken):  # a window may be resized at any moment, and `wait` has the news
            await self._session.channels.send(_RESIZE, size)


@asynccontextmanager
async def open_process(
    source: PodSource,
    pod: ObjectKey,
    container: str | None,
    command: list[str] | None,
    *,
    stdin: bool,
    tty: bool,
    ends_stdin: bool = False,
    exit_code: Callable[[], Awaitable[int]] | None = None,
) -> AsyncIterator[PodProcess]:
    """Run `command`, or with `None` attach to the container's own process."""
    # V4 wherever it will do. It cannot end stdin, and it loses the output of a terminal that has no
    # stdin. A command can be given an idle one, but a container's stdin is not ours to take.
    protocols = [V5, V4] if stdin or (tty and not command) else [V4]
    if ends_stdin:
        protocols = [V5]  # so that an older server refuses before the command has run
    idle_stdin = tty and command is not None
    wanted = {"stdin": stdin or idle_stdin, "stdout": True, "stderr": not tty, "tty": tty}
    params = [(name, "true") for name, on in wanted.items() if on]
    params += [("container", container)] if container else []
    params += [("command", argument) for argument in command or ()]
    opening = open_channels(source, pod, "exec" if command else "attach", params, protocols)
    async with aclosing(Spool()) as spool, AsyncExitStack() as stack:
        try:
            channels = await stack.enter_async_context(opening)
        except ServerError as error:
            action, _, message = str(error).partition(": ")
            raise not_started(action, message) or error from None
        session = Session(channels, spool, tty=tty, exit_code=exit_code)
        channels.start(session.receive)
        try:
            yield PodProcess(session, stdin=stdin)
        finally:
            session.close()
        if session.unheard is not None:
            raise session.unheard
        await channels.hang_up()
