"""Exec and attach."""

import json
import re
from collections.abc import Awaitable, Callable
from functools import partial

import trio

from ktrio.testing._node._channels import Channels, Spdy, WebSocket, is_websocket
from ktrio.testing._node._environment import Json
from ktrio.testing._node._http import Refusal, Request
from ktrio.testing._node._local_process import (
    RESIZE,
    STATUS,
    STDERR,
    STDIN,
    STDOUT,
    LocalProcess,
    StartError,
)
from ktrio.testing._node._run import Run

_SUCCESS: Json = {"status": "Success"}


class _Session:
    def __init__(self, channels: Channels, wanted: list[int]) -> None:
        self._channels = channels
        self.wanted = wanted
        self._ended: set[int] = set()

    @classmethod
    async def accept(cls, request: Request) -> "_Session":
        tty = request.flag("tty")
        asked = {  # in the order in which a SPDY client opens them
            STATUS: True,
            STDIN: request.flag("input"),
            STDOUT: request.flag("output"),
            STDERR: request.flag("error") and not tty,
            RESIZE: tty,
        }
        wanted = [channel for channel in asked if asked[channel]]
        if not is_websocket(request):
            return cls(await Spdy.accept(request, wanted), wanted)
        websocket = await WebSocket.accept(request)
        await websocket.send(min(set(wanted) - {STDIN}), b"")  # says that the session is open
        return cls(websocket, wanted)

    async def output(self, channel: int, data: bytes) -> None:
        """No bytes are the channel's end."""
        if channel in self.wanted and channel not in self._ended:
            if data:
                await self._channels.send(channel, data)
            else:
                self._ended.add(channel)
                await self._channels.end(channel)

    async def feed(
        self, process: LocalProcess | None, end_stdin: Callable[[], Awaitable[None]]
    ) -> None:
        """One loop reads every channel, so unread stdin also holds up resizes and pongs."""
        while message := await self._channels.receive():
            channel, data = message
            if channel not in self.wanted or process is None:
                continue
            if channel == STDIN:
                await (end_stdin() if data is None else process.write_stdin(data))
            elif channel == RESIZE and data:
                for size in map(json.loads, re.findall(rb"\{[^}]*\}", data)):
                    process.resize(size.get("Width", 0), size.get("Height", 0))
        await end_stdin()  # to the process, a client that has gone is a normal end of its input

    async def finish(self, status: Json) -> None:
        await self._channels.send(STATUS, json.dumps({"metadata": {}} | status).encode())
        await self._channels.finish()


async def serve_exec(request: Request, run: Run) -> None:
    session = await _Session.accept(request)
    try:
        process = await run.exec(
            request.query.get("command", []),
            stdin=STDIN in session.wanted,
            tty=RESIZE in session.wanted,
        )
    except StartError as error:
        await session.finish(_internal_error(f"OCI runtime exec failed: exec failed: {error}"))
        return
    # With a terminal, containerd ends the output instead, and the command notices nothing.
    tty = RESIZE in session.wanted
    end_stdin = partial(session.output, STDOUT, b"") if tty else process.close_stdin

    async def output(channel: int, data: bytes) -> None:
        await session.output(channel, data)
        if not (data or tty):  # containerd ends the input with either output
            nursery.start_soon(process.cut_off_stdin)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(session.feed, process, end_stdin)
        await process.copy_output(output)
        code = await process.wait()
        # containerd waits for such a write for ever, and so sends no status after the output's end.
        if tty or not await process.left_stdin_full():
            await session.finish(_exit_status(code))
            nursery.cancel_scope.cancel()
    await process.close_stdin()


async def serve_attach(request: Request, run: Run, container: Json) -> None:
    if container.get("tty") and request.flag("error") and not request.flag("tty"):
        why = "tty and stderr cannot both be true"
        raise Refusal(500, f"rpc error: code = InvalidArgument desc = {why}")
    session = await _Session.accept(request)
    over = trio.Event()

    async def end_stdin() -> None:
        if run.process and container.get("stdinOnce") and not container.get("tty"):
            if STDIN in session.wanted:
                await run.process.close_stdin()
        else:
            over.set()  # containerd ends the session, and leaves the container's stdin open

    async def feed() -> None:
        await session.feed(run.process, end_stdin)
        over.set()

    async def until_exit() -> None:
        await run.ended.wait()
        over.set()

    run.attached.append(session.output)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(feed)
        nursery.start_soon(until_exit)
        try:
            await over.wait()
        finally:
            run.attached.remove(session.output)
        await session.finish(_SUCCESS)  # whatever the exit code
        nursery.cancel_scope.cancel()


def _exit_status(code: int) -> Json:
    if code == 0:
        return _SUCCESS
    return {
        "status": "Failure",
        "message": f"command terminated with non-zero exit code: exit code {code}",
        "reason": "NonZeroExitCode",
        "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]},
    }


def _internal_error(why: str) -> Json:
    cause = f"error executing command in container: failed to exec in container: {why}"
    return {
        "status": "Failure",
        "message": f"Internal error occurred: {cause}",
        "reason": "InternalError",
        "details": {"causes": [{"message": cause}]},
        "code": 500,
    }
