"""`PodProcess`, and the choice of the protocol that reaches it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import attrs
import msgspec
import trio

from ktrio._core import ApiError, Forbidden, ServerError, TransportError, check_count
from ktrio._streams._channels import Broken, Channels
from ktrio._streams._framing import RESIZE, SPDY, STATUS, STDERR, STDIN, STDOUT, V4, V5
from ktrio._streams._handshake import Handshake, may_be_about_spdy
from ktrio._streams._outcome import not_started, unknown
from ktrio._streams._session import Attachment, Session
from ktrio._streams._shells import Witness, holding_outputs

_MAX_TERMINAL = 0xFFFF
# For input that is on its way when the block is left. The command may never read it.
_GOODBYE_SECONDS = 5.0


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
        """The process's input, if it was opened with `stdin=True`.

        Closing it sends the end, which on a command's terminal is Ctrl-D.
        """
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
            await self._session.channels.send(RESIZE, size)


@attrs.frozen(kw_only=True)
class Request:
    """To run `command`, or with an `attachment` to reach the container's own process."""

    container: str | None
    command: list[str] = attrs.field(factory=list)
    attachment: Attachment | None = None
    stdin: bool
    tty: bool
    #: Whether the input is sure to be ended, so that a server which cannot do so must run nothing.
    ends_stdin: bool = False

    @property
    def outgrows_v4(self) -> bool:
        """V4 cannot end stdin, and it loses the output of a terminal that has none."""
        return self.stdin or self.tty if self.attachment else self.stdin and not self.tty

    @property
    def channels(self) -> list[int]:
        # A command's terminal gets an idle stdin, but a container's stdin is not ours to take.
        has_stdin = self.stdin or (self.tty and not self.attachment)
        return [STATUS, *[STDIN] * has_stdin, STDOUT, RESIZE if self.tty else STDERR]

    def params(self, command: list[str]) -> list[tuple[str, str]]:
        flags = {STDIN: "stdin", STDOUT: "stdout", STDERR: "stderr", RESIZE: "tty"}
        params = [(flags[channel], "true") for channel in self.channels if channel in flags]
        params += [("container", self.container)] if self.container else []
        return params + [("command", argument) for argument in command]


async def _connect(
    stack: AsyncExitStack, handshake: Handshake, request: Request
) -> tuple[Channels, Witness | None]:
    """Try SPDY and a WebSocket, the second only if the first has surely run nothing.

    SPDY can do everything and needs only the verb `create`, but some gateways do not pass it.
    """
    piped = bool(request.command) and request.stdin and not request.tty

    async def spdy() -> tuple[Channels, None]:
        command = holding_outputs(request.command) if piped else request.command
        opening = handshake.spdy(request.params(command), request.channels)
        return await stack.enter_async_context(opening), None

    async def websocket() -> tuple[Channels, Witness | None]:
        protocols = [V5] if request.ends_stdin else [V5, V4] if request.outgrows_v4 else [V4]
        witness = Witness(request.command) if piped else None
        params = request.params(witness.command if witness else request.command)
        return await stack.enter_async_context(handshake.websocket(params, protocols)), witness

    # Only with SPDY can we look for a namesake between the request and the command's start.
    if request.outgrows_v4 or handshake.uid is not None:
        try:
            return await spdy()
        except (ApiError, TransportError) as error:
            if not may_be_about_spdy(error):
                raise
            return await websocket()
    try:
        return await websocket()
    except Forbidden as refusal:
        try:
            return await spdy()
        except ApiError as error:
            if isinstance(error, Forbidden) or not may_be_about_spdy(error):
                raise
            raise refusal from None


@asynccontextmanager
async def open_process(handshake: Handshake, request: Request) -> AsyncIterator[PodProcess]:
    async with AsyncExitStack() as stack:
        try:
            channels, witness = await _connect(stack, handshake, request)
        except ServerError as error:
            action, _, message = str(error).partition(": ")
            raise not_started(action, message) or error from None
        try:
            await handshake.refuse_namesake()
        except (ApiError, TransportError) as error:
            if channels.protocol == SPDY or request.attachment:
                raise
            raise unknown(error) from error  # it has begun, and we cannot tell where
        try:
            await channels.greet()
        except Broken as error:
            raise unknown(error) from None
        session = Session(channels, tty=request.tty, attachment=request.attachment, witness=witness)
        channels.start(session.receive)
        try:
            yield PodProcess(session, stdin=request.stdin)
        finally:
            session.close()
        if session.unheard is not None:
            raise session.unheard
        with trio.move_on_after(_GOODBYE_SECONDS):
            await channels.hang_up()
