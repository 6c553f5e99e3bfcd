"""Tar archives to and from local files. It all blocks, so it runs in a thread."""

import errno
import io
import os
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import IO, Any

from ktrio._core import DecodeError

_BLOCK = 1 << 16
_END_SIZE = 2 * tarfile.BLOCKSIZE
# Each send is a trip to Trio's thread and a frame, which costs more than a small file does.
_BATCH = 1 << 18
# tarfile reads a member's headers into memory, whatever size they claim.
_MAX_HEADERS = 1 << 16
_MAX_NAME = 4096
# Making and removing a tree are both recursive.
_MAX_DEPTH = 256
# Not setuid or setgid. Without its sticky bit, a shared folder would be less safe than it was.
_PERMISSIONS = 0o1777


class CutShort(DecodeError):
    def __init__(self) -> None:
        super().__init__("the archive is cut short or damaged")


class _Source(io.RawIOBase):
    def __init__(self, receive: Callable[[], bytes]) -> None:
        self._receive = receive
        self.size = 0
        #: Where the zeros begin that end what was read.
        self.data_ends = 0
        #: While a member's headers are read, where they begin.
        self.headers_at: int | None = 0

    def read(self, size: int = -1) -> bytes:
        if self.headers_at is not None and self.size - self.headers_at > _MAX_HEADERS:
            raise DecodeError(f"the archive holds a header of over {_MAX_HEADERS >> 10} KiB")
        data = self._receive()  # tarfile buffers whatever it gets
        if length := len(data.rstrip(b"\0")):
            self.data_ends = self.size + length
        self.size += len(data)
        return data


class _Sink(io.RawIOBase):
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._position = 0
        self._batch = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._position += len(data)
        if not self._batch and len(data) >= _BATCH:
            self._send(data)
        else:
            self._batch += data
            if len(self._batch) >= _BATCH:
                self.send_batch()
        return len(data)

    def send_batch(self) -> None:
        data, self._batch = bytes(self._batch), bytearray()
        self._send(data)

    def tell(self) -> int:
        return self._position


def unpack(
    receive: Callable[[], bytes], root: str, copy: Path, *, follow_symlinks: bool
) -> list[str]:
    """Make `copy` from an archive of `root`, and return the names of what was left out."""
    source, tree = _Source(receive), _Tree(root, copy, shares_files=not follow_symlinks)
    try:
        with tarfile.open(fileobj=source, mode="r|", bufsize=_BLOCK) as archive:
            while (member := archive.next()) is not None:
                source.headers_at = None
                tree.add(archive, member)
                # Or memory grows.
                archive.members.clear()  # type: ignore[attr-defined]
                archive.pax_headers = {}
                source.headers_at = archive.offset
            end, source.headers_at = archive.offset, None
        while source.read():
            pass
        # tarfile takes a cut or a bad header for the end.
        if source.size < end + _END_SIZE or source.data_ends > end:
            raise CutShort
        tree.make_links()
    except (tarfile.TarError, RecursionError):  # it recurses for each header that extends the next
        raise CutShort from None
    except (FileExistsError, NotADirectoryError):
        # Also where this file system ignores case, and the container's does not.
        raise DecodeError(f"the archive holds {tree.name[:200]!r}, whose place is taken") from None
    return tree.skipped


class _Tree:
    """The copy as it grows. tarfile's own extraction has had too many ways around its filters.

    Symbolic links are made last, so no name can lead through one.
    """

    def __init__(self, root: str, copy: Path, *, shares_files: bool) -> None:
        self._prefix = [] if root == "." else [root]
        self._copy = copy
        #: Whether a hard link stays one. tar also makes them of the links that it follows.
        self._shares_files = shares_files
        #: By place, a link's name in the archive and what it points to.
        self._links: dict[Path, tuple[str, str]] = {}
        #: Of the member at hand.
        self.name = ""
        self.skipped: list[str] = []

    def _place(self, name: str) -> Path:
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if len(name) > _MAX_NAME or len(parts) > _MAX_DEPTH:
            raise DecodeError(
                f"the archive holds {name[:200]!r}..., a path of over {_MAX_NAME} characters "
                f"or {_MAX_DEPTH} levels"
            )
        inside = parts[len(self._prefix) :]
        within = not name.startswith("/") and parts[: len(self._prefix)] == self._prefix
        if not (within and all(map(_is_plain, inside))):
            raise DecodeError(
                f"the archive holds {name[:200]!r}, which is outside what was asked for"
            )
        return self._copy.joinpath(*inside)

    def add(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        self.name = member.name.removeprefix("./")
        path, mode = self._place(member.name), member.mode & _PERMISSIONS
        # A hard link is a second name of something that came before.
        original = self._place(member.linkname) if member.islnk() else None
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.isdir():
            path.mkdir(exist_ok=True)
            path.chmod(mode | 0o700)  # or we could not fill it, move it or remove it
        elif member.issym():
            self._links[path] = self.name, member.linkname
        elif original in self._links:
            self._links[path] = self.name, self._links[original][1]
        elif original is not None and original.is_file():
            if not (self._shares_files and _try(os.link, original, path)):
                _write(original.open("rb"), path, mode)
        elif member.isreg() and not member.issparse():
            _write(archive.extractfile(member), path, mode)  # type: ignore[arg-type]
        else:
            self.skipped.append(self.name)

    def make_links(self) -> None:
        inner = {path for path, (_, to) in self._links.items() if self._stays_inside(path, to)}
        for path, (name, to) in self._links.items():
            self.name = name
            if not (path in inner and _try(os.symlink, to, path)):
                self.skipped.append(self.name)

    def _stays_inside(self, link: Path, to: str) -> bool:
        """Asked before any link is made. A `..` may leave only a real folder below the top, so
        no chain of such links leads out either."""
        if link == self._copy or to.startswith("/") or not 0 < len(to) <= _MAX_NAME:
            return False
        place = link.parent
        for part in to.split("/"):
            if part == ".." and place != self._copy and os.path.isdir(place):
                place = place.parent
            elif _is_plain(part):
                place /= part
            elif part not in ("", "."):
                return False
        return True


def _is_plain(part: str) -> bool:
    # The last test is for Windows, where a backslash or a drive makes a path of one name.
    return part not in ("", "..") and "\0" not in part and PurePath(part).name == part


def _try(make_link: Callable[[Any, Path], None], to: str | Path, path: Path) -> bool:
    """False where the file system has no such links, or we may not make them."""
    try:
        make_link(to, path)
    except OSError as error:
        if error.errno in (errno.EEXIST, errno.ENOSPC):
            raise
        return False
    return True


def _write(content: IO[bytes], path: Path, mode: int) -> None:
    with content, open(path, "xb") as file:
        shutil.copyfileobj(content, file, _BLOCK)
    path.chmod(mode | 0o400)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def put_in_place(copy: Path, target: Path) -> None:
    """Move a finished copy to `target`, into the folders that are there. Links are not followed."""
    moves: list[tuple[Path, Path]] = []
    pairs = [(copy, target)]
    while pairs:  # all is checked before anything moves
        new, old = pairs.pop()
        new_is_folder, old_is_folder = _is_folder(new), _is_folder(old)
        if new_is_folder and old_is_folder:
            pairs += [(child, old / child.name) for child in new.iterdir()]
        elif new_is_folder and os.path.lexists(old):
            raise NotADirectoryError(errno.ENOTDIR, "a folder cannot take its place", str(old))
        elif old_is_folder:
            raise IsADirectoryError(errno.EISDIR, "a file cannot take its place", str(old))
        else:
            moves.append((new, old))
    for new, old in moves:
        new.replace(old)


def pack(
    send: Callable[[bytes], None], source: Path, name: str, last: str, *, follow_symlinks: bool
) -> list[str]:
    """Send `source` as `name`, and then an empty file `last`. Returns what was left out."""
    skipped, sink = [], _Sink(send)
    # Not "w|", which would send an archive's end even after an error.
    archive = tarfile.TarFile(fileobj=sink, mode="w", format=tarfile.GNU_FORMAT)
    archive.dereference = follow_symlinks
    archive.copybufsize = _BATCH  # type: ignore[attr-defined]
    waiting = [(source, name)]
    while waiting:
        path, member_name = waiting.pop()
        member = archive.gettarinfo(path, member_name)
        if member is None or member.isdev():
            skipped.append(str(path))
            continue
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        member.mode = member.mode & _PERMISSIONS | (0o700 if member.isdir() else 0)
        if member.isreg():
            with path.open("rb") as file:
                archive.addfile(member, file)
        else:
            archive.addfile(member)
        archive.members.clear()  # type: ignore[attr-defined]
        if member.isdir():
            children = sorted(path.iterdir(), reverse=True)
            waiting += [(child, f"{member_name}/{child.name}") for child in children]
    archive.addfile(tarfile.TarInfo(last))
    archive.close()
    sink.send_batch()
    return skipped
