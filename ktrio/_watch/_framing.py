"""Bytes into records: split a stream into lines, and find each line's identity. No I/O."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ktrio._client import MALFORMED, Target, check_kind, is_table, row_reader, type_fields
from ktrio._core import DecodeError, TooLarge, api_error
from ktrio._model import Fields, decode_deep, read_identity
from ktrio._watch._events import EventType
from ktrio._watch._position import Bookmark, Change

#: The server refuses a write over 3 MiB, but JSON escapes can make the stored text larger.
MAX_EVENT_BYTES = 16 << 20

_EVENT_TYPES = {member.value: member for member in EventType}


class _Line(msgspec.Struct, gc=False):
    type: str
    object: dict[str, msgspec.Raw]


class _BookmarkMeta(msgspec.Struct, rename={"version": "resourceVersion"}):
    version: str
    annotations: dict[str, Any] | None = None


_read_line = msgspec.json.Decoder(_Line).decode


class Framer:
    """The records of one stream. A partial line that is left at its end is dropped with it."""

    def __init__(self, action: str, target: Target | None = None) -> None:
        self._action = action
        self._target = target
        self._kind = type_fields(target)["kind"] if target else None
        self._rows = row_reader(target) if target and target.scope.table else None
        self._partial = bytearray()

    @property
    def in_mid_line(self) -> bool:
        return bool(self._partial)

    def feed(self, data: bytes) -> Iterator[Change | Bookmark]:
        """Raises at an ERROR event or a bad line, after yielding all that came before it."""
        # Only at b"\n": the server sends U+0085, which is a line break to `str`, unescaped.
        start = 0
        while (end := data.find(b"\n", start)) >= 0:
            line = data[start:end]
            start = end + 1
            if self._partial:
                self._partial += line
                line = bytes(self._partial)
                self._partial.clear()
            if len(line) > MAX_EVENT_BYTES:
                raise self._too_large()
            if line and not line.isspace():
                yield self._record(line)
        self._partial += data[start:]
        if len(self._partial) > MAX_EVENT_BYTES:
            raise self._too_large()

    def _too_large(self) -> TooLarge:
        return TooLarge(f"{self._action}: an event is larger than {MAX_EVENT_BYTES >> 20} MiB")

    def _record(self, line: bytes) -> Change | Bookmark:
        try:
            try:
                event = _read_line(line)
            except RecursionError:
                event = decode_deep(_read_line, line)
            if (type := _EVENT_TYPES.get(event.type)) is not None:
                if self._rows is None and event.object.get("kind") == self._kind:
                    return _identify(type, event.object)
                return _identify(type, self._object(event.object))
            if event.type == "BOOKMARK":
                # A table's row has the annotations, which the table's own metadata cannot hold.
                rows = self._rows.rows(event.object) if self._rows else None
                return _bookmark(rows[0] if rows else event.object)
            if event.type != "ERROR":
                raise ValueError("unknown event type")
            status = {key: msgspec.json.decode(value) for key, value in event.object.items()}
        except (*MALFORMED, RecursionError) as error:
            raise DecodeError(f"{self._action}: an event cannot be read ({error})") from None
        if not isinstance(status.get("code"), int) or not status["code"]:
            status["code"] = 500
        raise api_error(self._action, status)

    def _object(self, fields: Fields) -> Fields:
        """The row of a table, or an object whose kind needs a closer look."""
        if self._rows is not None and is_table(fields):
            (row,) = self._rows.rows(fields)
            return row
        if self._target is not None:
            check_kind(self._target, fields, self._action)
        return fields if self._rows is None else self._rows.bare_row(fields)


def listed(fields: Fields, action: str) -> Change:
    """One item of a list."""
    try:
        return _identify(EventType.ADDED, fields)
    except MALFORMED as error:
        raise DecodeError(f"{action}: an item cannot be identified ({error})") from None


def _identify(type: EventType, fields: Fields) -> Change:
    meta = read_identity(fields.get("metadata", b"{}"))
    if not meta.name or not (version := meta.resource_version):
        raise ValueError("the name or the resourceVersion is empty")
    key, version_and_uid = f"{meta.namespace or ''}/{meta.name}", f"{version} {meta.uid}"
    return Change(type, key, version_and_uid, version, fields, meta)


def _bookmark(fields: Fields) -> Bookmark:
    meta = msgspec.json.decode(fields.get("metadata", b"{}"), type=_BookmarkMeta)
    if not meta.version:
        raise ValueError("the bookmark's resourceVersion is empty")
    return Bookmark(
        meta.version, (meta.annotations or {}).get("k8s.io/initial-events-end") == "true"
    )
