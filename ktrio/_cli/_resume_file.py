"""`--resume-file`: a resume token for each watch, then a line for each object first printed since.

The tokens are rewritten only now and then, since they hold every object. An object that is printed
after them and deleted while we are down would be in neither a token nor the next list, so each
ADDED is noted in the file before it is printed. See docs/command.md for the format.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import attrs
import msgspec

from ktrio._watch import Event, EventType, Token
from ktrio.models import Object, Resource, from_dict


class _Note(msgspec.Struct, array_like=True, frozen=True):
    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str
    version: str
    #: Which of the file's tokens it belongs to.
    token: int = 0

    def encode(self) -> bytes:
        fields = msgspec.structs.astuple(self)
        return msgspec.json.encode(fields if self.token else fields[:-1]) + b"\n"

    def deletion(self) -> Event[Resource]:
        known = {"name": self.name, "namespace": self.namespace, "uid": self.uid}
        metadata = {k: v for k, v in known.items() if v} | {"resourceVersion": self.version}
        data = {"kind": self.kind, "apiVersion": self.api_version, "metadata": metadata}
        return Event(EventType.DELETED, from_dict(Object, data), self.version, synthetic=True)


@attrs.define(eq=False)
class Place:
    """Where one watch stands."""

    index: int
    token: bytes
    #: From earlier runs: perhaps printed, and not known to the token. By key, then uid.
    unsettled: dict[tuple[str, str], dict[str, _Note]] = attrs.Factory(dict)

    @property
    def notes(self) -> list[_Note]:
        return [note for notes in self.unsettled.values() for note in notes.values()]

    def before(self, event: Event[Resource]) -> list[Event[Resource]]:
        """The deletions that must be printed ahead of `event`."""
        metadata = event.object.metadata
        notes = self.unsettled.get((metadata.namespace or "", metadata.name), {})
        notes.pop(metadata.uid, None)
        if not event.synthetic or event.type is EventType.DELETED:
            return []
        gone = [note.deletion() for note in notes.values()]  # a list shows a namesake
        notes.clear()
        return gone

    def after_list(self) -> list[Event[Resource]]:
        """The deletions of noted objects that a complete list did not show."""
        gone = [note.deletion() for note in self.notes]
        self.unsettled.clear()
        return gone


class ResumeFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.places: list[Place] = []
        self._file: BinaryIO | None = None
        try:
            lines = path.read_bytes().splitlines(keepends=True)
        except FileNotFoundError:
            return
        start = 0
        while not start or (start < len(lines) and lines[start].startswith(b"ktrio-resume")):
            token = b"".join(lines[start : start + 2]).strip()
            self.places.append(Place(len(self.places), token))
            start += 2
        for line in lines[start:]:
            if line.startswith(b"[") and not line.endswith(b"\n"):
                break  # the write was cut short, so its event was never printed
            try:
                note = msgspec.json.decode(line, type=_Note)
                unsettled = self.places[note.token].unsettled
            except (msgspec.DecodeError, ValueError, IndexError):
                raise ValueError(f"{path}: the resume file is damaged after its token") from None
            unsettled.setdefault((note.namespace, note.name), {})[note.uid] = note

    def claim(self, fresh: list[bytes]) -> list[Place]:
        """The place of each watch, given the tokens that they would have without this file.

        The places of other collections stay in the file as they are, since a category can lose a
        kind, and dropping a place would lose its changes. A file of nothing else is refused.
        """
        try:
            saved = [(Token.decode(place.token).collection, place) for place in self.places]
            wanted = [Token.decode(token).collection for token in fresh]
            if saved and not any(theirs in (None, *wanted) for theirs, _ in saved):
                raise ValueError(f"the resume token is for {saved[0][0]}, not for {wanted[0]}")
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}; remove the file to start afresh") from None
        claimed: list[Place] = []
        for token, ours in zip(fresh, wanted, strict=True):
            # A token that names no collection was taken before its watch knew anything.
            fitting = (p for theirs, p in saved if theirs in (ours, None) and p not in claimed)
            place = next(fitting, None)
            if place is None:
                self.places.append(place := Place(len(self.places), token))
            claimed.append(place)
        return claimed

    def note(self, place: Place, api_version: str, kind: str, added: Event[Resource]) -> None:
        """Call it before printing an ADDED."""
        assert self._file is not None
        metadata = added.object.metadata
        identity = metadata.namespace or "", metadata.name, metadata.uid, added.resource_version
        data = _Note(api_version, kind, *identity, place.index).encode()
        with _naming_errors(self.path):
            while data:  # on a full disk a write is first short, and only then fails
                data = data[self._file.write(data) :]

    def save(self) -> None:
        """Replace the file atomically. Every event that the tokens cover must be printed."""
        lines = [place.token + b"\n" for place in self.places]
        lines += [note.encode() for place in self.places for note in place.notes]
        target = self.path.resolve()
        with _naming_errors(self.path):
            descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
            try:
                with open(descriptor, "wb") as file:
                    file.writelines(lines)
                    file.flush()
                    os.fsync(descriptor)
                self.close()  # Windows does not replace an open file
                os.replace(temporary, target)
            except BaseException:
                Path(temporary).unlink(missing_ok=True)
                raise
            self._file = target.open("ab", buffering=0)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


@contextmanager
def open_resume_file(path: Path) -> Iterator[ResumeFile]:
    """For one command at a time: two would each save over what the other has noted."""
    import filelock

    # A save replaces the file, so the lock is on another. The system frees it if we are killed.
    target = path.resolve()
    lock_path = target.with_name(f".{target.name}.lock")
    lock = filelock.FileLock(lock_path)
    with _naming_errors(path):
        target.parent.stat()  # the lock would make a mistyped folder
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise ValueError(f"{path}: another command is using this resume file") from None
    try:
        with closing(ResumeFile(path)) as file:
            yield file
    finally:
        with suppress(OSError):
            lock_path.unlink()  # while it is held, so that it is never another command's
        lock.release()


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(f"{path}: cannot write the resume file: {error.strerror}") from None
