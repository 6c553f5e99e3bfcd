"""Which entries of a container's log are new, and where some may be missing. No I/O.

A log has no offsets, and its stamps repeat and step back. So each reply starts a little before
the last entry, and the entries that we have had are recognised by their stamp and bytes. If the
first one is not among them, the file was rotated, and nobody knows what its end held.
"""

import enum
import struct
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import sub
from typing import NamedTuple

from ktrio._streams.log._lines import SECOND, Entries, Entry

# How far an entry's stamp may lie before that of one which was written earlier.
_MAX_STEP_BACK = 2 * SECOND
#: The kubelet looks for files to rotate every 3 s at most, so a skipped file leaves such a pause.
MIN_PAUSE = 2 * SECOND
# Entries that are remembered: between this many and twice as many, at 16 bytes each.
_HISTORY = 1 << 14
# So many known entries in their known order are a replay, and no coincidence. Fewer will do if
# they reach the last one that we have.
_PROOF_OF_REPLAY, _PROOF_AT_END = 16, 4

_RECORD = struct.Struct("qq")


class Gap(enum.Enum):
    """Entries may be missing before the next one."""

    #: The reply did not start with a known entry.
    NO_OVERLAP = enum.auto()
    #: The kubelet sent a file again, which it does after it has skipped one.
    REPLAY = enum.auto()


class Pause(NamedTuple):
    """The next entry is much later than `after`. A follower that lagged may have lost a file."""

    after: int


def _record_of(entry: Entry) -> bytes:
    return _RECORD.pack(entry.stamp, hash(entry.data) ^ entry.partial)


class Resume:
    def __init__(self, *, history: int = _HISTORY) -> None:
        self._capacity = history * _RECORD.size
        #: The stamp and hash of recent entries, in order. Bytes are small, and quick to search.
        self._history = bytearray()
        #: Older entries that followed a pause, and so may be the first of a file.
        self._landmarks: deque[bytes] = deque(maxlen=256)
        self._file_start: bytes | None = None
        #: The newest stamp among the entries that have left the history.
        self._forgotten = -1
        #: The newest stamp that an entry before our first may have, as with `tail`.
        self._clipped = -1
        #: The stamp of the last entry that we have of this run.
        self.last: int | None = None

        #: What this reply may still repeat.
        self._expected: Counter[bytes] = Counter()
        self._joined = True
        self._skipped = False
        self._clips = False
        self._previous: int | None = None
        #: Entries that begin like a replay, and where in the history its next would be.
        self._held: list[tuple[Entry, bytes]] = []
        self._replay_at = 0

    @property
    def since(self) -> int | None:
        """The stamp to ask from, which is a whole second; `None` before the run's first entry."""
        return None if self.last is None else (self.last - _MAX_STEP_BACK) // SECOND * SECOND

    @property
    def overlapped(self) -> bool:
        """Whether the reply has met what we had, or has had its gap reported."""
        return self._joined or (self.last is None and not self._skipped)

    @property
    def caught_up(self) -> bool:
        """Whether the reply has come as far as the last entry that we have."""
        return self.last is None or (self._joined and not self._expected)

    def has_reached(self, entry: Entry) -> bool:
        """Whether we have had `entry`, or one that must have been written after it."""
        if self.last is not None and self.last > entry.stamp + _MAX_STEP_BACK:
            return True
        return _record_of(entry) in self._history

    def next_run(self) -> None:
        # The history stays: a request cannot name a run, so we may have had some of the next.
        self.last, self._clipped = None, -1

    def begin(self, *, clipped: bool = False) -> None:
        """A reply begins. `clipped` says that it leaves out older entries, which are not wanted."""
        self._expect_repeats()
        self._clips = clipped
        self._previous = None
        self._held = []

    def _expect_repeats(self) -> None:
        size, history = _RECORD.size, bytes(self._history)
        self._expected = Counter(history[at : at + size] for at in range(0, len(history), size))
        self._joined = self._skipped = False

    def starts_file(self) -> None:
        """The entry after the latest `Pause` may be the first of a file."""
        self._file_start = self._landmarks[-1]

    def feed(self, entries: Iterable[Entry | Entries]) -> Iterator[Entry | Entries | Gap | Pause]:
        """The new ones. An entry counts as had only when it is yielded, so stop at any `Gap`."""
        for item in entries:
            yield from self._feed_one(item) if isinstance(item, Entry) else self._feed_all(*item)

    def _feed_all(
        self, stamps: list[int], data: list[bytes]
    ) -> Iterator[Entry | Entries | Gap | Pause]:
        """As `_feed_one` for each. Once one is plainly new, so are all up to a jump in time."""
        steps = enumerate(map(sub, stamps[1:], stamps), 1)
        jumps = [at for at, step in steps if not 0 <= step < MIN_PAUSE]
        for start, end in pairwise([0, *jumps, len(stamps)]):
            for at in range(start, end):
                if at > start and self._takes_all_from(stamps[at]):
                    rest = Entries(stamps[at:end], data[at:end])
                    self._previous = self.last = stamps[end - 1]
                    self._remember(b"".join(map(_RECORD.pack, rest.stamps, map(hash, rest.data))))
                    yield rest
                    break
                yield from self._feed_one(Entry(stamps[at], data[at]))

    def _takes_all_from(self, stamp: int) -> bool:
        """Whether entries from `stamp` to the next jump can be neither repeats nor a replay."""
        if self._held or self._expected or not self._joined or self.last is None:
            return False
        return self._file_start is None or _RECORD.unpack(self._file_start)[0] < stamp

    def _feed_one(self, entry: Entry) -> Iterator[Entry | Gap | Pause]:
        record = _record_of(entry)
        previous, self._previous = self._previous, entry.stamp
        if self._held:
            if self._history.startswith(record, self._replay_at):
                yield from self._hold(entry, record)
                return
            yield from self.end()
        if self._is_repeat(entry, record):
            return
        if not self._joined:
            if not self.overlapped:
                yield Gap.NO_OVERLAP
            self._joined = True
            self._expected.clear()
        if previous is None or entry.stamp - previous >= MIN_PAUSE:
            self._landmarks.append(record)
            if previous is not None:
                yield Pause(previous)
        elif entry.stamp < previous or record == self._file_start:
            if (found := self._history.find(record)) >= 0:
                self._replay_at = found
                yield from self._hold(entry, record)
                return
            if record in self._landmarks:
                yield Gap.REPLAY
                self._expect_repeats()
                return
        yield self._add(entry, record)

    def end(self) -> Iterator[Entry]:
        """At the end of a reply: entries that looked like a replay, but were only alike."""
        held, self._held = self._held, []
        for entry, record in held:
            yield self._add(entry, record)

    def _is_repeat(self, entry: Entry, record: bytes) -> bool:
        if not self._expected:
            return False
        if self._expected.get(record):
            self._expected[record] -= 1
            self._joined = True
            if self.last is None:
                self.last = _RECORD.unpack(self._history[-_RECORD.size :])[0]
            if not self._expected[record] and self._history.endswith(record):
                self._expected.clear()
            return True
        if not self._joined and entry.stamp <= max(self._forgotten, self._clipped):
            self._skipped = True  # right if a known entry follows, and else a gap is reported
            return True
        return False

    def _hold(self, entry: Entry, record: bytes) -> Iterator[Entry | Gap]:
        self._held.append((entry, record))
        self._replay_at += _RECORD.size
        at_end, count = self._replay_at == len(self._history), len(self._held)
        if at_end and count < _PROOF_AT_END and self._held[0][1] not in self._landmarks:
            yield from self.end()
        elif at_end or count == _PROOF_OF_REPLAY:
            self._held = []
            self._expect_repeats()
            self._joined = True
            for at in range(0, self._replay_at, _RECORD.size):
                self._expected[bytes(self._history[at : at + _RECORD.size])] -= 1
            self._expected = +self._expected
            yield Gap.REPLAY

    def _add(self, entry: Entry, record: bytes) -> Entry:
        if self.last is None and self._clips:
            self._clipped = entry.stamp + _MAX_STEP_BACK
        self.last = entry.stamp
        self._remember(record)
        return entry

    def _remember(self, records: bytes) -> None:
        self._history += records
        while len(self._history) >= 2 * self._capacity:
            old_stamps = memoryview(self._history[: self._capacity]).cast("q")[::2]
            self._forgotten = max(self._forgotten, max(old_stamps))
            del self._history[: self._capacity]
