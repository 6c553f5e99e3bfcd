"""`run_exec`, `open_exec` and `open_attach`."""

import io
import os
import re
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from typing import Any

import trio

from ktrio._client import Collection
from ktrio._core import (
    ExecFailed,
    Forbidden,
    TransportError,
    check_type,
    describe_type,
    open_hidden_nursery,
    printable,
)
from ktrio._model import Resource
from ktrio._streams._channels import Broken
from ktrio._streams._containers import (
    Run,
    check_container,
    container_names,
    default_container,
    no_such_container,
    runs_of,
)
from ktrio._streams._handshake import Handshake, source_of
from ktrio._streams._pipes import Output
from ktrio._streams._process import PodProcess, Request, open_process
from ktrio._streams._session import Attachment

_QUOTED_STDERR = 500
_POLL_SECONDS = 0.5


class Container:
    """Where commands run. Its arguments are checked when it is made."""

    def __init__(
        self,
        function: str,
        pods: Collection[Any],
        name: str | Resource | Mapping[str, Any],
        container: str | None,
    ) -> None:
        self.source, self.pod = source_of(function, pods, name)
        check_container(container)
        self.name = container

    @asynccontextmanager
    async def open(
        self,
        command: list[str],
        *,
        stdin: bool = False,
        ends_stdin: bool = False,
        tty: bool = False,
    ) -> AsyncIterator[PodProcess]:
        await self.source.kind()
        uid, container = self.source.uid, self.name
        if uid is not None:
            pod = await self.source.named()
            container = container or default_container(pod)
        elif container is None:
            # Who may not read the pod can still exec in one that has a single container.
            with suppress(Forbidden):
                container = default_container(await self.source.named())
        request = Request(
            container=container, command=command, stdin=stdin, ends_stdin=ends_stdin, tty=tty
        )
        async with open_process(Handshake(self.source, self.pod, "exec", uid), request) as process:
            yield process

    def failure(self, program: str, code: int, stdout: bytes, stderr: bytes) -> ExecFailed:
        # Not the arguments, which may hold a secret.
        message = f"{program} in the pod {self.pod} exited with code {code}"
        if said := " ".join(stderr[-_QUOTED_STDERR:].decode(errors="replace").split()):
            message += f": {said}"
        return ExecFailed(printable(message), code, stdout, stderr)


def check_command(command: Sequence[str | os.PathLike[str]]) -> list[str]:
    if isinstance(command, str | bytes) or not isinstance(command, Sequence) or not command:
        raise ValueError(
            "command must be a list of a program and its arguments, such as ['ls', '-l']; "
            "no shell reads it unless you run one: ['sh', '-c', script]"
        )
    arguments = [os.fspath(a) if isinstance(a, os.PathLike) else a for a in command]
    for index, argument in enumerate(arguments):
        if not isinstance(argument, str):
            raise ValueError(f"command[{index}] must be a str, not {describe_type(argument)}")
        if re.search("[\0\ud800-\udfff]", argument):
            raise ValueError(f"command[{index}] holds a NUL or a byte that is not UTF-8")
    return arguments


async def _capture(stream: trio.abc.ReceiveStream, into: io.BytesIO) -> None:
    assert isinstance(stream, Output)
    with suppress(Broken):  # `wait` raises it
        await stream.capture(into)


async def _feed(stream: trio.abc.SendStream, data: bytes | bytearray | memoryview) -> None:
    with suppress(Broken):  # a command need not read its input
        await stream.send_all(data)
        await stream.aclose()


async def run_exec(
    pods: Collection[Any],
    name: str | Resource | Mapping[str, Any],
    command: Sequence[str | os.PathLike[str]],
    *,
    container: str | None = None,
    stdin: bytes | bytearray | memoryview = b"",
    check: bool = True,
) -> subprocess.CompletedProcess[bytes]:
    """Run a command in a pod, and return its `stdout`, `stderr` and `returncode`.

    Raises `ExecFailed` if it could not be started, and `TransportError` if the connection ended
    before its outcome was known. It is never run again. Cancelling does not kill it.

    Args:
        pods: A collection of pods, such as `client.resource(Pod)`.
        name: The pod's name, or the pod itself, which never stands for a newer one of that name.
        command: The program and its arguments. No shell reads them.
        container: Which container. By default the one that kubectl would choose.
        stdin: The command's whole input.
        check: Raise `ExecFailed` if the exit code is not 0.
    """
    target, arguments = Container("run_exec", pods, name, container), check_command(command)
    if not isinstance(stdin, bytes | bytearray | memoryview):
        raise ValueError(f"stdin must be bytes, not {describe_type(stdin)}")
    check_type("check", check, bool)
    out, err = io.BytesIO(), io.BytesIO()
    async with (
        target.open(arguments, stdin=bool(stdin), ends_stdin=bool(stdin)) as process,
        open_hidden_nursery() as nursery,
    ):
        if stdin:
            nursery.start_soon(_feed, process.stdin, stdin)
        nursery.start_soon(_capture, process.stdout, out)
        nursery.start_soon(_capture, process.stderr, err)
        code = await process.wait()
    if check and code != 0:
        raise target.failure(arguments[0], code, out.getvalue(), err.getvalue())
    return subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue())


def open_exec(
    pods: Collection[Any],
    name: str | Resource | Mapping[str, Any],
    command: Sequence[str | os.PathLike[str]],
    *,
    container: str | None = None,
    stdin: bool = False,
    tty: bool = False,
) -> AbstractAsyncContextManager[PodProcess]:
    """Start a command in a pod, and give its streams for the length of a block.

    Leaving the block closes the connection. That does not kill the command, which sees it as the
    end of its input. To see it finish, call `wait` inside the block.

    Args:
        pods: A collection of pods, such as `client.resource(Pod)`.
        name: The pod's name, or the pod itself, which never stands for a newer one of that name.
        command: The program and its arguments. No shell reads them.
        container: Which container. By default the one that kubectl would choose.
        stdin: Give the command an input that you can send to.
        tty: Give it a terminal, which merges stderr into stdout.
    """
    target, arguments = Container("open_exec", pods, name, container), check_command(command)
    check_type("stdin", stdin, bool)
    check_type("tty", tty, bool)
    return target.open(arguments, stdin=stdin, tty=tty)


def open_attach(
    pods: Collection[Any],
    name: str | Resource | Mapping[str, Any],
    *,
    container: str | None = None,
    stdin: bool = False,
    tty: bool = False,
) -> AbstractAsyncContextManager[PodProcess]:
    """Connect to a container's own process for the length of a block.

    You get what it writes from now on. `wait` returns the container's exit code once it has ended.

    Args:
        pods: A collection of pods, such as `client.resource(Pod)`.
        name: The pod's name, or the pod itself, which never stands for a newer one of that name.
        container: Which container. By default the one that kubectl would choose.
        stdin: Send to its input. The container's spec must say `stdin: true`.
        tty: Insist on a terminal. A container whose spec says `tty: true` always gives one.
    """
    target = Container("open_attach", pods, name, container)
    check_type("stdin", stdin, bool)
    check_type("tty", tty, bool)
    return _attach(target, stdin=stdin, tty=tty)


@asynccontextmanager
async def _attach(target: Container, *, stdin: bool, tty: bool) -> AsyncIterator[PodProcess]:
    pod = await target.source.named()
    name = target.name or default_container(pod)
    if name not in container_names(pod):
        raise no_such_container("attach", pod, name)
    specs = [*pod.spec.init_containers, *pod.spec.containers, *pod.spec.ephemeral_containers]
    spec = next(spec for spec in specs if spec.name == name)
    what = f"the container {name} of the pod {target.pod}"
    for option, wanted in [("stdin", stdin), ("tty", tty)]:
        if wanted and not getattr(spec, option):  # the server would drop the input in silence
            raise ValueError(f"{option}=True needs `{option}: true` in the spec of {what}")
    if (run := runs_of(pod, name)[1]) is None or run.over:
        raise ExecFailed(f"attach: {what} is not running")
    tty = bool(spec.tty)  # the runtime refuses to attach to such a container in any other way
    exit_code = partial(_exit_code, target, pod.metadata.uid, name, run)
    attachment = Attachment(exit_code, detaches=tty or not spec.stdin_once)
    request = Request(container=name, attachment=attachment, stdin=stdin, tty=tty)
    handshake = Handshake(target.source, target.pod, "attach", target.source.uid)
    async with open_process(handshake, request) as process:
        yield process


async def _exit_code(target: Container, uid: str | None, name: str, run: Run) -> int:
    """From the pod, since the status of an attachment is Success whatever the process did."""
    pods = target.source.pods(target.pod.namespace)
    while (pod := await pods.get_or_none(target.pod.name)) and pod.metadata.uid == uid:
        if (found := next((r for r in runs_of(pod, name) if r and r.id == run.id), None)) is None:
            break
        if found.exit_code is not None:
            return found.exit_code
        await trio.sleep(_POLL_SECONDS)
    raise TransportError(f"the container {name} of the pod {target.pod} went with no exit code")
