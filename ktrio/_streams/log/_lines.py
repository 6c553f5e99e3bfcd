"""`LogLine`, and the body of a reply cut into stamped entries. No I/O."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import attrs

from ktrio._core import printable

#: Stamps are nanoseconds since 1970, since a datetime would make distinct ones equal.
SECOND = 10**9

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d) ")
# As the kubelet writes it, with every digit, and after the end of the line before it.
_NEXT_STAMP = re.compile(rb"\n(\d{4}-\d\d-\d\dT\d\d:\d\d):([0-5]\d)\.(\d{9})(Z|[+-]\d\d:\d\d) ")
_MAX_STAMP_SIZE = len("2006-01-02T15:04:05.999999999+07:00 ")


class Place(NamedTuple):
    namespace: str
    pod: str
    container: str


@attrs.frozen
class LogLine:
    """One line that a container wrote, to stdout or to stderr."""

    data: bytes
    """Its bytes, without the newline."""
    timestamp: datetime
    """When the node's runtime read it."""
    namespace: str
    """The pod's namespace."""
    pod: str
    """The pod's name."""
    container: str
    """The container's name."""
    partial: bool = False
    """No newline followed: it goes on in the container's next `LogLine`, or the output ended."""

    @property
    def text(self) -> str:
        """`data` as UTF-8, with U+FFFD in place of what is not."""
        return self.data.decode(errors="replace")

    def __str__(self) -> str:
        """`text`, with whatever a terminal would act on escaped, apart from tabs."""
        return "\t".join(map(printable, self.text.removesuffix("\r").split("\t")))


@attrs.define
class LogBlock:
    """Lines of one container that came together. `partial` is about the last of them."""

    place: Place
    stamps: list[int] = attrs.Factory(list)
    data: list[bytes] = attrs.Factory(list)
    partial: bool = False

    def __iter__(self) -> Iterator[LogLine]:
        namespace, pod, container = self.place
        for number, (stamp, data) in enumerate(zip(self.stamps, self.data, strict=True), 1):
            partial = self.partial and number == len(self.data)
            yield LogLine(data, time_of(stamp), namespace, pod, container, partial)


class Entry(NamedTuple):
    stamp: int
    data: bytes
    partial: bool = False


class Entries(NamedTuple):
    """Whole lines in a row, as two lists. An object and a call for each would cost far more."""

    stamps: list[int]
    data: list[bytes]


def time_of(stamp: int) -> datetime:
    return _EPOCH + timedelta(microseconds=stamp // 1000)


def stamp_of(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1) * 1000


@lru_cache(maxsize=16)
def _parse(time: bytes, zone: bytes) -> int:
    return stamp_of(datetime.fromisoformat((time + zone).decode()))


def split_stamp(line: bytes | bytearray) -> tuple[int, int] | None:
    """The stamp that `line` starts with, and where the rest begins."""
    if (match := _STAMP.match(line)) is None:
        return None
    time, fraction, zone = match.groups(b"")
    try:
        return _parse(time, zone) + int(fraction.ljust(9, b"0")), match.end()
    except ValueError:  # a month 13
        return None


class Splitter:
    """Reads one reply. A line of over `max_line_size` bytes comes in pieces of that size.

    Text without a stamp is no entry. At the start it is the end of a line that began before
    `sinceTime`, and at the end it is the kubelet's own error.
    """

    def __init__(self, max_line_size: int) -> None:
        self._limit = max_line_size
        self._buffer = bytearray()
        #: Of the unfinished line, once its stamp has been taken off the buffer.
        self._stamp: int | None = None
        self._unstamped = b""

    @property
    def unfinished(self) -> Entry | None:
        """A last line without its newline. It may be cut short, or have an error stuck to it."""
        if self._stamp is None or not self._buffer:
            return None
        return Entry(self._stamp, bytes(self._buffer), True)

    @property
    def error(self) -> str:
        """The text that came after the last entry."""
        rest = self._buffer if self._stamp is None else b""
        return (self._unstamped + rest).decode(errors="replace").strip()

    def feed(self, chunk: bytes) -> Iterator[Entry | Entries]:
        first, last = chunk.find(b"\n"), chunk.rfind(b"\n")
        if first < last and (entries := self._split_all(chunk[first:last])):
            yield from self.feed_singly(chunk[: first + 1])
            yield entries
            chunk = chunk[last + 1 :]
        yield from self.feed_singly(chunk)

    def _split_all(self, lines: bytes) -> Entries | None:
        """Each of `lines` begins with a newline. Gives up if any of them is unusual."""
        parts = _NEXT_STAMP.split(lines)
        data = parts[5::5]
        if len(data) < lines.count(b"\n") or max(map(len, data)) > self._limit:
            return None
        times = zip(parts[1::5], parts[2::5], parts[3::5], parts[4::5], strict=True)
        try:
            stamps = [_parse(minute, zone) + int(s + nano) for minute, s, nano, zone in times]
        except ValueError:  # a month 13
            return None
        return Entries(stamps, data)

    def feed_singly(self, chunk: bytes) -> Iterator[Entry]:
        *lines, rest = chunk.split(b"\n")
        for line in lines:
            begun = self._buffer or self._stamp is not None or self._unstamped
            if not begun and len(line) <= self._limit and (found := split_stamp(line)):
                yield Entry(found[0], line[found[1] :])
                continue
            yield from self._extend(line)
            if self._stamp is not None:
                yield Entry(self._stamp, bytes(self._buffer))
            self._buffer.clear()
            self._stamp, self._unstamped = None, b""
        yield from self._extend(rest)

    def _extend(self, part: bytes) -> Iterator[Entry]:
        if self._unstamped:
            return
        self._buffer += part
        if self._stamp is None:
            if (found := split_stamp(self._buffer)) is None:
                if len(self._buffer) > 10 * _MAX_STAMP_SIZE:  # enough for a message
                    self._unstamped = bytes(self._buffer[:1000])
                    self._buffer.clear()
                return
            self._stamp = found[0]
            del self._buffer[: found[1]]
        while len(self._buffer) > self._limit:
            yield Entry(self._stamp, bytes(self._buffer[: self._limit]), True)
            del self._buffer[: self._limit]
