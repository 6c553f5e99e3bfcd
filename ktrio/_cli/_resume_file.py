"""`--resume-file`: a resume token, then a line for each object first printed since.

The token is rewritten only now and then, since it holds every object. An object that is printed
after it and deleted while we are down would be in neither the token nor the next list, so each
ADDED is noted in the file before it is printed. See docs/resuming.md for the format.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import trio

from ktrio._watch import Event, EventType, Watch
from ktrio.models import Object, Resource, from_dict

# With at least a second between saves, this bounds their cost whatever the rate of events.
_OBJECTS_SAVED_PER_SECOND = 1000


class _Note(msgspec.Struct, array_like=True, frozen=True):
    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str
    version: str

    def deletion(self) -> Event[Resource]:
        known = {"name": self.name, "namespace": self.namespace, "uid": self.uid}
        metadata = {k: v for k, v in known.items() if v} | {"resourceVersion": self.version}
        data = {"kind": self.kind, "apiVersion": self.api_version, "metadata": metadata}
        return Event(EventType.DELETED, from_dict(Object, data), self.version, synthetic=True)


class ResumeFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.token: bytes | None = None
        #: An event or a marker came since the last save.
        self.stale = False
        # From earlier runs: perhaps printed, and not known to the token. By key, then uid.
        self._unsettled: dict[tuple[str, str], dict[str, _Note]] = {}
        self._file: BinaryIO | None = None
        try:
            lines = path.read_bytes().splitlines(keepends=True)
        except FileNotFoundError:
            return
        self.token = b"".join(lines[:2])
        for line in lines[2:]:
            if line.startswith(b"[") and not line.endswith(b"\n"):
                break  # the write was cut short, so its event was never printed
            try:
                note = msgspec.json.decode(line, type=_Note)
            except (msgspec.DecodeError, ValueError):
                raise ValueError(f"{path}: the resume file is damaged after its token") from None
            self._unsettled.setdefault((note.namespace, note.name), {})[note.uid] = note

    def before_printing(self, event: Event[Resource]) -> Iterator[Event[Resource]]:
        """Note the event, and yield the deletions that must be printed ahead of it."""
        obj, metadata = event.object, event.object.metadata
        key = metadata.namespace or "", metadata.name
        if event.type is EventType.ADDED:
            assert self._file is not None
            note = _Note(obj.api_version, obj.kind, *key, metadata.uid, event.resource_version)
            self._file.write(msgspec.json.encode(note) + b"\n")
        notes = self._unsettled.get(key, {})
        notes.pop(metadata.uid, None)
        if event.synthetic and event.type is not EventType.DELETED:
            yield from (note.deletion() for note in notes.values())  # a list shows a namesake
            notes.clear()

    def after_list(self) -> list[Event[Resource]]:
        """The deletions of noted objects that a complete list did not show."""
        gone = [note.deletion() for notes in self._unsettled.values() for note in notes.values()]
        self._unsettled.clear()
        return gone

    def save(self, watch: Watch[Any, Any]) -> None:
        """Replace the file atomically. Call it only when every received event is printed."""
        notes = [
            msgspec.json.encode(n) for notes in self._unsettled.values() for n in notes.values()
        ]
        target = self.path.resolve()
        try:
            descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        except OSError as error:
            raise OSError(f"{self.path}: cannot write the resume file: {error.strerror}") from None
        try:
            with open(descriptor, "wb") as file:
                file.write(b"\n".join([watch.resume_token(), *notes, b""]))
                file.flush()
                os.fsync(descriptor)
            os.replace(temporary, target)
        except BaseException:
            Path(temporary).unlink(missing_ok=True)
            raise
        self.close()
        self._file = target.open("ab", buffering=0)
        self.stale = False

    async def keep_saving(self, watch: Watch[Any, Any]) -> None:
        while True:
            await trio.sleep(max(1.0, watch.statistics().objects / _OBJECTS_SAVED_PER_SECOND))
            if self.stale:
                self.save(watch)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
