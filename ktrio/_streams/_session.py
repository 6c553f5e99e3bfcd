"""One connection to a process: the task that feeds its outputs, and finds out how it ended."""

import math
from collections.abc import Awaitable, Callable

import attrs
import trio

from ktrio._core import ExecFailed, KtrioError, TransportError
from ktrio._streams._channels import PIPE_SIZE, Broken, Channels
from ktrio._streams._framing import STATUS, STDERR, STDIN, STDOUT, V4, V5, Message
from ktrio._streams._outcome import not_started, outcome_of, unknown
from ktrio._streams._pipes import Input, Output
from ktrio._streams._shells import NO_PROGRAM, Witness

_MAX_STATUS = 1 << 20
# How long a node may take to tell of an exit, once the output has ended.
_REPORT_SECONDS = 10.0
# A mark is written at once. Output that only looks like its start may be awaiting our answer.
_HOLD_SECONDS = 0.5
# The first ends a line that was begun, and the second the input.
_CONTROL_D = b"\x04\x04"


@attrs.frozen
class Attachment:
    """A container's own process. Its status is `Success` whatever that did."""

    #: Waits until the pod tells it.
    exit_code: Callable[[], Awaitable[int]]
    #: Whether the end of our input ends the attachment, and not the process's input.
    detaches: bool


class Session:
    def __init__(
        self,
        channels: Channels,
        *,
        tty: bool,
        attachment: Attachment | None,
        witness: Witness | None,
    ) -> None:
        self.channels = channels
        self.tty = tty
        self.stdin = Input(channels, STDIN, self._end_stdin)
        self.stdout, self.stderr = Output(), Output()
        self.returncode: int | None = None
        #: An error that neither `wait` nor a stream has been asked for.
        self.unheard: KtrioError | None = None
        self._attachment = attachment
        self._witness = witness
        self._outputs = {STDOUT: self.stdout, STDERR: self.stderr}
        self._open_outputs = set(self._outputs)
        self._status = bytearray()
        self._outcome: int | Exception = trio.ClosedResourceError(
            f"{channels.action}: the block was left before the command ended"
        )
        self._ended = trio.Event()
        self._closed = self._detached = False

    def _end_stdin(self) -> None:
        if self.tty and self._attachment is None:
            # Ending the channel would end the output, and the command would not notice.
            self.channels.send_soon(STDIN, _CONTROL_D)
        elif self.channels.protocol != V4:
            self._detached = self._attachment is not None and self._attachment.detaches
            self.channels.end(STDIN)
        elif self.channels.is_open:
            why = "to end its input, a WebSocket needs Kubernetes 1.30 or later"
            raise unknown(f"{self.channels.action}: {why}")

    async def receive(self) -> None:
        try:
            cut = await self._relay()
            self.channels.give_up()
            if not self._closed:  # whatever is said after we hung up is about that
                self._conclude(await self._judge(cut))
        finally:
            self._ended.set()

    async def _relay(self) -> Broken | None:
        """Pass on what comes, until the end. Returns the error, if that was not the server's."""
        try:
            if self._witness is not None:
                await self._relay_witnessed(self._witness)
            else:
                while messages := await self._receive_unless_jammed():
                    await self._deliver(messages)
        except Broken as error:
            return error
        return None

    async def _receive_unless_jammed(self) -> list[Message]:
        if self._open_outputs or self._attachment or self.channels.sent <= PIPE_SIZE:
            return await self.channels.receive()
        with trio.move_on_after(_REPORT_SECONDS):
            return await self.channels.receive()
        raise Broken(
            f"{self.channels.action}: the output has ended but no exit code comes, "
            "as when a command exits with much of its input unread"
        )

    async def _relay_witnessed(self, witness: Witness) -> None:
        try:
            while not (witness.marked and self.channels.protocol == V4):
                with trio.move_on_after(_HOLD_SECONDS if witness.holding else math.inf) as scope:
                    if not (messages := await self.channels.receive()):
                        break
                held = scope.cancelled_caught
                await self._deliver(witness.release() if held else witness.feed(messages))
                if witness.marked and self.channels.protocol == V5:
                    self.channels.end(STDIN)  # which the shell waits for
        finally:
            await self._deliver(witness.release())

    async def _deliver(self, messages: list[Message]) -> None:
        for channel, data in messages:
            if not data:
                self._open_outputs.discard(channel)
            elif channel in self._outputs:
                await self._outputs[channel].put(data)
            elif channel == STATUS and len(self._status) < _MAX_STATUS:
                self._status += data

    async def _judge(self, cut: Broken | None) -> int | KtrioError:
        action, status = self.channels.action, bytes(self._status)
        outcome = unknown(cut) if cut and not status else outcome_of(action, status)
        if self._witness is not None:
            return _witnessed(action, outcome, self._witness)
        if outcome != 0 or self.channels.protocol != V5 or self._detached:
            return outcome
        assert self._attachment is not None  # a command on V5 has a witness
        try:
            with trio.move_on_after(_REPORT_SECONDS):
                self.returncode = await self._attachment.exit_code()
                return outcome
        except KtrioError as error:
            return unknown(error)
        return unknown(f"{action}: the connection ended before the container did")

    def _conclude(self, outcome: int | KtrioError) -> None:
        self._outcome = outcome
        if isinstance(outcome, KtrioError):
            self.unheard = outcome
        elif self._attachment is None:
            self.returncode = outcome
        for output in self._outputs.values():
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
            assert self._attachment is not None
            self.returncode = await self._attachment.exit_code()
        return self.returncode

    def close(self) -> None:
        self._closed = True
        for stream in (self.stdin, self.stdout, self.stderr):
            stream.close()


def _witnessed(action: str, reported: int | KtrioError, witness: Witness) -> int | KtrioError:
    if witness.code == NO_PROGRAM:
        return not_started(action, f"{witness.program}: executable file not found") or reported
    if witness.code is not None:
        return witness.code
    if isinstance(reported, ExecFailed) and "executable file" in str(reported):
        need = "where only a WebSocket passes, a command with stdin needs sh in the image"
        return ExecFailed(f"{reported}; {need}")
    if reported == 0 or witness.marked:
        return unknown(f"{action}: the connection ended before the pod had confirmed the result")
    return reported  # no cut looks like a failure: the shell was killed, or never ran
