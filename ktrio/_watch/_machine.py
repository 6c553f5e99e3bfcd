"""The resume logic: what to ask the server next, and what its answers mean. No I/O, no clock.

The driver reads `request`, carries it out, reports the outcome, and sends on what appears in
`output`. `recover` says what an error means, and `Backoff` when to try again or give up.
"""

import enum
from collections import Counter, deque
from collections.abc import Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from ktrio._watch._events import EventType, Marker, MarkerType
from ktrio._watch._position import Bookmark, Change, Position, is_before, uid_of, vanished
from ktrio._watch._requests import (
    Census,
    Follow,
    FollowFromNow,
    ListPage,
    Probe,
    Request,
    StreamList,
)

# How many failures of one sort, with no progress between them, make the machine try another way.
_GARBLED_STREAMS = 2
_SERVER_ERRORS = 3
_OUTAGE_ERRORS = 10
_STALLED_STREAMS = 10
_FAILED_PROBES = 3
_POSTPONED_STREAMS = 3
# A balancer that picks one of two servers at random misses the right one in 1 case of 32.
_EXPIRED_STREAMS = 6


class _Listing(Struct):
    request: ListPage | StreamList
    #: Known objects that this list has not shown yet. A dict keeps the deletions in order.
    unseen: dict[str, None]
    restarts: int = 0
    #: That of the first page. Following from a later one would skip changes to that page.
    version: str | None = None
    #: Of the current request.
    failures: int = 0


class _Doubt(enum.Enum):
    """Whether the server was restored to before our version, which a stream would not tell."""

    NONE = enum.auto()
    MUST_PROBE = enum.auto()
    #: Probes keep failing. A stream shows whether that is an outage, or a fault of theirs alone.
    MUST_TRY_STREAM = enum.auto()
    #: The stream opened, but perhaps only because the outage had just ended.
    MUST_PROBE_ONCE_MORE = enum.auto()
    #: Streams work and probes do not, so the watch goes on without an answer.
    UNANSWERED = enum.auto()


class _Census(enum.Enum):
    NOT_NEEDED = enum.auto()
    DUE = enum.auto()
    #: It failed, which must not hold up events. It is due again after the next stream.
    POSTPONED = enum.auto()


class _Replay(Struct):
    """A census differs from what we know. The history since our version should explain that.

    What it leaves unexplained shows that the server was restored, and has passed our version again.
    """

    unexplained: set[str]
    #: The census's version.
    until: str
    over: bool = False

    def advance(self, version: str | None) -> None:
        self.over = self.over or version == self.until or is_before(self.until, version)


class _Following(Struct):
    census: _Census = _Census.NOT_NEEDED
    replay: _Replay | None = None
    doubt: _Doubt = _Doubt.NONE
    #: The current stream has said nothing yet.
    silent: bool = True
    #: By sort, the failures at the version `failures_at`.
    failures: Counter[str] = field(default_factory=Counter)
    failures_at: str | None = None


class _Unversioned(Struct):
    """The list had no version. Its stream may have gaps, so a list follows each one."""


class Machine:
    def __init__(self, start: Position, *, streaming: bool = False) -> None:
        #: Includes everything in `output`.
        self.position = start.copy()
        self.output: deque[Change | Marker] = deque()
        self._streaming = streaming
        self._state: _Listing | _Following | _Unversioned = _Following(doubt=_Doubt.MUST_PROBE)
        if start.version is None:
            self._list(ListPage(at=start.list_version) if start.list_version else None)

    @property
    def listing(self) -> bool:
        return isinstance(self._state, _Listing)

    @property
    def can_list(self) -> bool:
        """Without the earlier objects, a list could not tell what was deleted."""
        return self.position.objects is not None

    @property
    def replaying(self) -> bool:
        """Whether the stream has yet to explain how a census differs from what we know."""
        return isinstance(self._state, _Following) and self._state.replay is not None

    @property
    def diverged(self) -> bool:
        """Whether it has failed to, so that the driver must leave the stream and `verify`."""
        state = self._state
        return isinstance(state, _Following) and state.replay is not None and state.replay.over

    @property
    def request(self) -> Request:
        if isinstance(self._state, _Listing):
            return self._state.request
        if isinstance(self._state, _Unversioned):
            return FollowFromNow()
        if self._state.doubt in (_Doubt.MUST_PROBE, _Doubt.MUST_PROBE_ONCE_MORE):
            return Probe()
        if self._state.census is _Census.DUE and self._state.doubt is _Doubt.NONE:
            return Census()
        assert self.position.version is not None
        return Follow(self.position.version)

    def page(self, items: Iterable[Change], version: str, token: str) -> None:
        """A whole page came. `token` is empty on the last, and `version` if the API has none."""
        state = self._state
        assert isinstance(state, _Listing)
        state.version, state.failures = state.version or version or None, 0
        for item in items:
            self._compare(item, state.version)
            state.unseen.pop(item.key, None)
        if token:
            state.request = ListPage(token)
        else:
            self._finish(state, state.version)

    def probed(self, current: str | None) -> bool:
        """The server is at `current`, if it said. False if that is before our version."""
        assert isinstance(self._state, _Following)
        if is_before(current, self.position.version):
            return False
        self._state.doubt = _Doubt.NONE
        del self._state.failures["probe"]
        return True

    def probe_failed(self) -> None:
        """The server, or a gateway, failed to answer it."""
        state = self._state
        assert isinstance(state, _Following)
        if state.doubt is _Doubt.MUST_PROBE_ONCE_MORE:
            state.doubt = _Doubt.UNANSWERED
        elif self._count(state, "probe") % _FAILED_PROBES == 0:
            state.doubt = _Doubt.MUST_TRY_STREAM

    def doubt_history(self) -> None:
        """We were away for long enough that our version may be one of another history."""
        if isinstance(self._state, _Following) and self.can_list:
            self._state.census = _Census.DUE

    def fell_behind(self) -> None:
        """The consumer kept us from reading for so long that a whole outage may have passed."""
        if isinstance(self._state, _Following):
            self._state.doubt = _Doubt.MUST_PROBE
            self.doubt_history()

    def counted(self, objects: dict[str, str], version: str) -> None:
        """The census came: each `version_and_uid` by key, as of `version`."""
        state, known = self._state, self.position.objects
        assert isinstance(state, _Following)
        assert known is not None
        if is_before(version, self.position.version):  # from a server that lags
            return self.census_failed()
        state.census, state.replay = _Census.NOT_NEEDED, None
        if differing := {key for key, _ in objects.items() ^ known.items()}:
            state.replay = _Replay(differing, version)
            state.replay.advance(self.position.version)

    def census_failed(self) -> None:
        assert isinstance(self._state, _Following)
        self._state.census = _Census.POSTPONED

    def fell_quiet(self) -> None:
        """The stream has no more history to give."""
        if isinstance(self._state, _Following) and self._state.replay is not None:
            self._state.replay.over = True

    def opened(self) -> bool:
        """A stream is open. False if that was all the machine wanted to know of it."""
        if isinstance(state := self._state, _Following):
            state.silent = True
            if state.census is _Census.POSTPONED:
                state.census = _Census.DUE
            if state.doubt is _Doubt.MUST_TRY_STREAM:
                state.doubt = _Doubt.MUST_PROBE_ONCE_MORE
                return False
        return True

    def record(self, record: Change | Bookmark) -> None:
        """The next record of the open stream."""
        state = self._state
        if isinstance(state, _Following):
            state.silent = False
            if state.replay is not None:
                record = self._explain(state, state.replay, record)
            if isinstance(record, Change):
                self._emit(record)
            elif record.version != self.position.version:
                self._emit(Marker(MarkerType.BOOKMARK, record.version))
        elif isinstance(record, Bookmark):
            if record.ends_list and isinstance(state, _Listing):
                self._finish(state, record.version)
        elif record.type is EventType.DELETED:
            self._vanish(record.key, None)
        else:
            self._compare(record, None)
            if isinstance(state, _Listing):
                state.unseen.pop(record.key, None)

    def ended(self) -> None:
        """The stream ended cleanly."""
        if isinstance(self._state, _Listing):
            self.streaming_refused(for_good=True)  # the list never got its end
        elif isinstance(self._state, _Unversioned):
            self._list()
        elif self._state.silent:
            self._state.doubt = _Doubt.MUST_PROBE
            self.fell_quiet()

    def proved_healthy(self) -> None:
        """A stream lived for a while, so the failures before it were passing ones."""
        if isinstance(self._state, _Following):
            self._state.failures.clear()

    def failed(self) -> None:
        """A page or a stream failed in a way that says nothing about the history."""
        state = self._state
        if isinstance(state, _Following):
            state.doubt = _Doubt.MUST_PROBE
        elif isinstance(state, _Listing) and not _is_paged(state.request):
            self._list(ListPage())  # only pages are small, and can go on where they broke

    def garbled(self) -> bool:
        """A stream could not be read. True if resuming did not help, and a list takes over."""
        assert isinstance(self._state, _Following)
        if self._count(self._state, "garbled") < _GARBLED_STREAMS or not self.can_list:
            self.failed()
            return False
        self._list()
        return True

    def server_failed(self) -> bool:
        """A stream or a page met the server's own error. True if asking again is futile.

        It is when the history holds an object that the server cannot decode.
        """
        state = self._state
        if isinstance(state, _Following):
            if state.doubt is _Doubt.NONE:
                return self._count(state, "server") >= _SERVER_ERRORS
            # Probes fail too, as in an outage, after which the history would still be there.
            return self._count(state, "outage") >= _OUTAGE_ERRORS
        assert isinstance(state, _Listing)
        state.failures += 1
        of_the_past = isinstance(state.request, ListPage) and (
            state.request.token or state.request.at
        )
        return bool(of_the_past) and state.failures >= _SERVER_ERRORS

    def stalled(self, *, opened: bool) -> bool:
        """A stream failed with no reason given. True if that keeps happening at this version.

        A server closes the stream at an event that it cannot encode, and a gateway at one that it
        does not let through.
        """
        state = self._state
        assert isinstance(state, _Following)
        server_is_up = opened or state.doubt is _Doubt.NONE
        return server_is_up and self._count(state, "stalled") >= _STALLED_STREAMS

    def try_another_server(self) -> bool:
        """A stream said that the history is gone. Whether another server may still have it."""
        state = self._state
        if not isinstance(state, _Following) or not state.silent:
            return False
        return self._count(state, "expired") < _EXPIRED_STREAMS

    def streaming_postponed(self) -> None:
        """The server is busy, and pages would cost it more. But they need no working cache."""
        assert isinstance(self._state, _Listing)
        self._state.failures += 1
        if self._state.failures >= _POSTPONED_STREAMS:
            self._list(ListPage())

    def streaming_refused(self, *, for_good: bool) -> None:
        if for_good:
            self._streaming = False
        self._list(ListPage())

    def expired(self) -> None:
        """The history that the request needed is gone."""
        if not isinstance(self._state, _Listing):
            self._list()
            return
        # If paging twice outlasts the history, only a single request can finish.
        restarts = self._state.restarts + 1
        self._list(ListPage(paged=restarts < 2), restarts)

    def verify(self) -> None:
        """Compare with a list as of our own version, so that no later change is merged away."""
        if not self.listing:
            self._list(ListPage(at=self.position.version))

    def list_again(self) -> None:
        """Compare with a list as of now."""
        if not self.listing:
            self._list()

    def _explain(
        self, state: _Following, replay: _Replay, record: Change | Bookmark
    ) -> Change | Bookmark:
        """Any event puts its object right, even if what we knew of it is of another history."""
        assert self.position.objects is not None
        replay.advance(record.version)
        if isinstance(record, Bookmark) or record.key not in replay.unexplained:
            return record
        replay.unexplained.remove(record.key)
        if not replay.unexplained:
            state.replay = None
        known = self.position.objects.get(record.key)
        if known is not None and uid_of(known) != uid_of(record.version_and_uid):
            self._vanish(record.key, None)
        if record.type is EventType.MODIFIED and record.key not in self.position.objects:
            return replace(record, type=EventType.ADDED)
        return record

    def _count(self, state: _Following, failure: str) -> int:
        if state.failures_at != self.position.version:
            state.failures_at = self.position.version
            state.failures.clear()
        state.failures[failure] += 1
        return state.failures[failure]

    def _list(self, request: ListPage | None = None, restarts: int = 0) -> None:
        assert self.position.objects is not None
        if not self.listing:
            self._emit(Marker(MarkerType.SYNCING))
        first = request or (StreamList() if self._streaming else ListPage())
        self._state = _Listing(first, dict.fromkeys(self.position.objects), restarts)

    def _compare(self, item: Change, version: str | None) -> None:
        assert self.position.objects is not None
        known = self.position.objects.get(item.key)
        if known == item.version_and_uid:
            return
        type = EventType.ADDED
        if known is not None and uid_of(known) == uid_of(item.version_and_uid):
            type = EventType.MODIFIED
        elif known is not None:
            self._emit(vanished(item.key, known, version))
        self._emit(replace(item, type=type, synthetic=True, list_version=version))

    def _vanish(self, key: str, version: str | None) -> None:
        assert self.position.objects is not None
        if (version_and_uid := self.position.objects.get(key)) is not None:
            self._emit(vanished(key, version_and_uid, version))

    def _finish(self, state: _Listing, version: str | None) -> None:
        for key in state.unseen:
            self._vanish(key, version)
        self._emit(Marker(MarkerType.SYNCED, version))
        self._state = _Following(silent=False) if version else _Unversioned()

    def _emit(self, item: Change | Marker) -> None:
        self.position.advance(item)
        self.output.append(item)


def _is_paged(request: ListPage | StreamList) -> bool:
    return isinstance(request, ListPage) and request.paged
