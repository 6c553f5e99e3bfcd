"""`copy_from` and `copy_to`. A copy is made under a hidden name, and moved once it is whole."""

import logging
import os
import posixpath
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import trio

from ktrio._client import Collection
from ktrio._core import (
    DecodeError,
    ExecFailed,
    TransportError,
    check_type,
    describe_type,
    open_hidden_nursery,
    printable,
)
from ktrio._model import Resource
from ktrio._streams._channels import Broken
from ktrio._streams._exec import Container, check_command
from ktrio._streams._process import PodProcess

logger = logging.getLogger("ktrio")

_MAX_KEPT = 1 << 16
_STAGE = ".ktrio-"
_NOT_FOUND = 127
_NO_PROGRAM = r"(?i)executable file|no such file"
# GNU tar exits with 1 for this, though the archive has each file up to the size that it had.
_CHANGED = re.compile(r"(?m)^\S*tar: (?:\./)?(.*): file changed as we read it\n")
_SOCKET = re.compile(r"(?m)^\S*tar: (?:\./)?(.*): socket ignored\n")

# The paths are its arguments, and never part of its text. A disconnect looks like the end of stdin
# and tar may take that for the end of the archive, so a file named "whole" comes last.
# After a failure it asks us to stop and reads what is on its way, because containerd never
# reports the exit of a command whose input is full.
# tar sets no owner (-o), which even root may be denied, and keeps modes (-p, though BusyBox
# heeds only the umask). It gets no path, in which GNU tar would take a backslash for an escape.
# One `mv` moves many files.
_RECEIVE = """
target=$1 parent=$2 name=$3 stage=$4
if [ -d "$target" ]; then parent=$target target=$target/$name; fi
stage=$parent/$stage
trap '[ ! -d "$stage" ] || rm -rf "$stage"; echo stop; cat >/dev/null' EXIT
trap 'exit 1' HUP PIPE TERM
command -v tar >/dev/null || exit 127
mkdir -m 700 "$stage" || exit
(umask 0; cd "$stage" && tar -xmopf -) || exit
[ -f "$stage/whole" ] || { echo "the archive is cut short" >&2; exit 1; }
folder() { [ -d "$1" ] && [ ! -L "$1" ]; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
make_way() {
  if folder "$2" || { folder "$1" && exists "$2"; }; then
    echo "$2: a file and a folder cannot replace each other" >&2; exit 1
  elif [ "$moving" ] && [ -d "$2" ]; then
    rm "$2" || exit
  fi
}
move() { shift; into=$1; shift; [ $# = 0 ] || mv -f "$@" "$into/" || exit; }
merge() {
  for child in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    exists "$child" || continue
    old=$2/${child##*/}
    if folder "$child" && folder "$old"; then merge "$child" "$old"; continue; fi
    make_way "$child" "$old"
    [ "$moving" ] && set -- "$@" "$child"
    if [ $# -gt 100 ]; then move "$@"; set -- "$1" "$2"; fi
  done
  move "$@"
}
for moving in "" yes; do
  if folder "$stage/copy" && folder "$target"; then
    merge "$stage/copy" "$target"
  else
    make_way "$stage/copy" "$target"
    [ ! "$moving" ] || mv -f "$stage/copy" "$target" || exit
  fi
done
rm -rf "$stage"
trap - EXIT
"""


def _check_paths(remote: str | os.PathLike[str], local: str | os.PathLike[str]) -> tuple[str, Path]:
    for name, path in [("remote_path", remote), ("local_path", local)]:
        text = os.fspath(path) if isinstance(path, os.PathLike) else path
        if not isinstance(text, str):
            raise ValueError(f"{name} must be a path, not {describe_type(path)}")
        if not text or "\0" in text:
            raise ValueError(f"{name} must be a path, not {text!r}")
    # With "./", no program takes it for an option.
    return check_command([posixpath.join(".", remote)])[0], Path(local)


async def _in_own_thread(function: Callable[[], list[str]]) -> list[str]:
    """It lasts as long as the copy, so it must not use up the threads that all of Trio shares."""
    return await trio.to_thread.run_sync(function, limiter=trio.CapacityLimiter(1))


async def _keep_end(stream: trio.abc.ReceiveStream, kept: bytearray) -> None:
    with suppress(Broken):
        async for data in stream:
            kept += data
            del kept[:-_MAX_KEPT]


@contextmanager
def _needing(programs: str, target: Container) -> Iterator[None]:
    try:
        yield
    except ExecFailed as error:
        missing = error.returncode is None and re.search(_NO_PROGRAM, str(error))
        if not (missing or error.returncode == _NOT_FOUND):
            raise
        message = f"copying needs {programs} in the image of the pod {target.pod}: {error}"
        raise ExecFailed(message, error.returncode, error.stdout, error.stderr) from None


def _some(names: list[str]) -> str:
    return printable(", ".join(names[:10]) + ", ..." * (len(names) > 10))


def _report(skipped: list[str], action: str) -> list[str]:
    if skipped:
        names = _some(skipped)
        logger.warning("%s left out %d links or special files: %s", action, len(skipped), names)
    return skipped


async def copy_from(
    pods: Collection[Any],
    name: str | Resource | Mapping[str, Any],
    remote_path: str | os.PathLike[str],
    local_path: str | os.PathLike[str],
    *,
    container: str | None = None,
    follow_symlinks: bool = False,
) -> list[str]:
    """Copy a file or a folder out of a pod, whose image must have `tar`.

    Nothing appears at `local_path` until all has arrived. Special files, and links that lead out
    of the copy, are left out: their names are logged as a warning, and returned.

    Args:
        pods: A collection of pods, such as `client.resource(Pod)`.
        name: The pod's name, or the pod itself, which never stands for a newer one of that name.
        remote_path: The file or folder in the container.
        local_path: What the copy is called. If that is a folder already, it gets the file, or
            what the remote folder holds.
        container: Which container. By default the one that kubectl would choose.
        follow_symlinks: Copy what links point to, and not the links.
    """
    import ktrio._streams._archives as archives  # tarfile is slow to import

    target = Container("copy_from", pods, name, container)
    remote, local = _check_paths(remote_path, local_path)
    check_type("follow_symlinks", follow_symlinks, bool)
    parent, root = posixpath.split(remote)
    if root in ("", ".", ".."):
        parent, root = remote, "."
    command = ["tar", "-chf" if follow_symlinks else "-cf", "-", "-C", parent, f"./{root}"]
    if "\\" in remote:  # GNU tar reads it as an escape, and other tars lack the option
        command = ["env", "TAR_OPTIONS=--no-unquote", *command]
    action = printable(f"copy {remote.removeprefix('./')} from the pod {target.pod}")

    local = Path(await trio.Path(local).resolve())
    into_folder = await trio.Path(local).is_dir()
    make_stage = partial(
        tempfile.mkdtemp, prefix=_STAGE, dir=local if into_folder else local.parent
    )
    try:
        stage = await trio.to_thread.run_sync(make_stage)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(local)) from None  # not the hidden name
    try:
        copy = Path(stage, "copy")
        unpack = partial(archives.unpack, root=root, copy=copy, follow_symlinks=follow_symlinks)
        with _needing("tar" if command[0] == "tar" else "tar and env", target):
            async with target.open(command) as process:
                skipped = await _download(process, target, action, unpack)
        if not await trio.Path(copy).exists():
            raise DecodeError(
                f"{action}: it is no file or folder; a link needs follow_symlinks=True"
            )
        if into_folder and await trio.Path(copy).is_file():
            local /= root
        await trio.to_thread.run_sync(archives.put_in_place, copy, local)
    finally:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(shutil.rmtree, stage)
    return _report(skipped, action)


async def _download(
    process: PodProcess, target: Container, action: str, unpack: Callable[..., list[str]]
) -> list[str]:
    import ktrio._streams._archives as archives

    stderr, skipped = bytearray(), None

    def receive() -> bytes:
        return bytes(trio.from_thread.run(process.stdout.receive_some))

    async with open_hidden_nursery() as nursery:
        nursery.start_soon(_keep_end, process.stderr, stderr)
        try:
            skipped = await _in_own_thread(partial(unpack, receive))
        except archives.CutShort:
            await process.stdout.aclose()  # tar's own failure says more, if there is one
        except DecodeError as error:
            raise DecodeError(f"{action}: {error}") from None
        code = await process.wait()
    said = stderr.decode(errors="replace")
    changed = _CHANGED.findall(said)
    # A file that has shrunk or vanished gives the same code as one that has grown.
    harmless = len(stderr) < _MAX_KEPT and not _SOCKET.sub("", _CHANGED.sub("", said))
    if code != 0 and not (code == 1 and changed and harmless):
        raise target.failure("tar", code, b"", bytes(stderr))
    if skipped is None:
        raise TransportError(f"{action}: the archive is cut short or damaged")
    if changed:
        logger.warning("%s: these changed while they were read: %s", action, _some(changed))
    return skipped + _SOCKET.findall(said)


def _send_from_thread(stream: trio.abc.SendStream, stdout: bytearray, data: bytes) -> None:
    if stdout.endswith(b"stop\n"):
        raise Broken("the pod has given up")
    trio.from_thread.run(stream.send_all, data)


async def copy_to(
    pods: Collection[Any],
    name: str | Resource | Mapping[str, Any],
    local_path: str | os.PathLike[str],
    remote_path: str | os.PathLike[str],
    *,
    container: str | None = None,
    follow_symlinks: bool = False,
) -> list[str]:
    """Copy a file or a folder into a pod, whose image must have `tar` and `sh`.

    Nothing appears at `remote_path` until all has arrived. Sockets, pipes and devices are left
    out: their names are logged as a warning, and returned.

    Args:
        pods: A collection of pods, such as `client.resource(Pod)`.
        name: The pod's name, or the pod itself, which never stands for a newer one of that name.
        local_path: The file or folder here.
        remote_path: What the copy is called. If that is a folder already, it gets the file, or
            what the local folder holds.
        container: Which container. By default the one that kubectl would choose.
        follow_symlinks: Copy what the links in a folder point to, and not the links.
    """
    import ktrio._streams._archives as archives

    target = Container("copy_to", pods, name, container)
    remote, local = _check_paths(remote_path, local_path)
    check_type("follow_symlinks", follow_symlinks, bool)
    source = await trio.Path(local).resolve(strict=True)
    if is_folder := await source.is_dir():
        remote = remote.rstrip("/") or "/"
    elif not await source.is_file():
        raise ValueError(f"local_path must be a file or a folder, and {str(local)!r} is neither")
    places = [remote, posixpath.dirname(remote), "." if is_folder else local.name]
    command = check_command(["sh", "-c", _RECEIVE, "sh", *places, _STAGE + secrets.token_hex(6)])
    action = printable(f"copy {local} to the pod {target.pod}")

    stdout, stderr, skipped = bytearray(), bytearray(), []
    with _needing("tar and sh", target):
        opening = target.open(command, stdin=True, ends_stdin=True)
        async with opening as process, open_hidden_nursery() as nursery:
            nursery.start_soon(_keep_end, process.stdout, stdout)
            nursery.start_soon(_keep_end, process.stderr, stderr)
            send = partial(_send_from_thread, process.stdin, stdout)
            pack = partial(
                archives.pack, send, Path(source), "copy", "whole", follow_symlinks=follow_symlinks
            )
            with suppress(Broken):  # the exit code says why
                skipped = await _in_own_thread(pack)
            await process.stdin.aclose()
            code = await process.wait()
        if code != 0:
            raise target.failure("unpacking", code, b"", bytes(stderr))
    return _report(skipped, action)
