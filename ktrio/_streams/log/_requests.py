"""The requests for one container's log. Each goes on from where the one before it ended."""

import math
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import attrs
import trio

from ktrio._core import KtrioError, ObjectKey
from ktrio._streams.log._lines import (
    SECOND,
    Entries,
    Entry,
    LogBlock,
    Place,
    Splitter,
    split_stamp,
    time_of,
)
from ktrio._streams.log._notices import LogGap, LogNotice, LogQueued
from ktrio._streams.log._resume import MIN_PAUSE, Gap, Pause, Resume
from ktrio._streams.log._session import LogSession, emit
from ktrio._transport import Call, Stream

# The reply is text/plain, but asking for that gets a 406.
_HEADERS = {"accept": "*/*", "accept-encoding": "identity"}
# `tail=0` reads and hides so many lines, to have a place to go on from.
_HIDDEN_TAIL = 20
# A read that waits this long shows that the kubelet is not waiting for us.
_CAUGHT_UP_SECONDS = 0.5
_MIN_LAG_SECONDS = MIN_PAUSE / SECOND
_HEALTHY_SECONDS = 10.0
# A pod's status trails what its kubelet serves.
_STATUS_LAG_SECONDS = 1.0
# How long a followed log keeps its slot among `max_streams` while another waits.
_TURN_SECONDS = 10.0

ROTATED = "the log was rotated while we were not connected"
_SKIPPED = "the log was rotated while its reader lagged"


@attrs.define
class Reply:
    """What one request brought."""

    new_lines: int = 0
    #: The `tail` that it was asked for.
    tail: int | None = None
    #: It stayed open long enough to show that the server is well.
    lasted: bool = False
    #: It ended by itself, and with no error of the connection. A cut at the node looks the same.
    ended: bool = False
    #: It came as far as the last line that we have.
    caught_up: bool = False
    #: It began with a line that we had.
    overlapped: bool = False
    #: The kubelet had to wait for us, so its end may be old news.
    lagged: bool = False
    unfinished: Entry | None = None
    #: What the kubelet wrote in place of a line.
    error: str = ""


class LogRequests:
    """`is_same_run` asks the server whether a request still gets the run that it was meant for."""

    def __init__(
        self,
        session: LogSession,
        place: Place,
        tail: int | None,
        is_same_run: Callable[[], Awaitable[bool]],
    ) -> None:
        self._session = session
        self._place = place
        self._tail = tail
        #: The stamp at which the tail was found to begin. It stands in for `tail` and `since`.
        self._tail_start: int | None = None
        self._hidden_end: Entry | None = None
        self._is_same_run = is_same_run
        self._resume = Resume()
        self._waiting = trio.CancelScope()
        self._interrupted = False
        self._has_slot = False
        self._turn_ends = math.inf
        self._has_queued = False
        self._following = False
        #: Seconds of silence after which a reply is dropped.
        self._idle_timeout = session.options.idle_timeout
        self._caught_up_at = 0.0
        #: Seconds that we have waited for the consumer since then, less those for the server.
        self._stalled = 0.0
        self._file_checked_at = -math.inf
        self._file_start: int | None = None
        #: The last reply that was accepted.
        self.latest = Reply()

    @property
    def hides_next_reply(self) -> bool:
        return self._tail == 0

    def next_run(self) -> None:
        self.release_slot()
        self._resume.next_run()
        self._tail = self._tail_start = None
        self.latest = Reply()

    def interrupt(self) -> None:
        """End the present reply, as soon as no line is on its way to the consumer."""
        self._interrupted = True
        self._waiting.cancel()

    def shorten_idle_timeout(self, seconds: float) -> None:
        self._idle_timeout = min(self._idle_timeout, seconds)
        self._waiting.deadline = min(self._waiting.deadline, trio.current_time() + seconds)

    @contextmanager
    def _interruptible(self, seconds: float) -> Iterator[None]:
        with trio.move_on_after(0 if self._interrupted else seconds) as self._waiting:
            yield
        if self._waiting.cancelled_caught:
            self._interrupted = False

    async def find_start(self, *, may_queue: bool) -> None:
        """Fix where `tail` begins, or the lines that are written before we read would move it."""
        if self._tail is None or (self._tail and not may_queue):
            return
        async with self._session.streams:
            if self.hides_next_reply:
                return await self._request(follow=False, previous=False)
            head = await self._fetch({**self._start(), "limitBytes": "64"})
        if found := split_stamp(head):
            self._tail, self._tail_start = None, max(found[0], self._since or 0)
        elif not head:
            self._tail = None

    @property
    def _since(self) -> int | None:
        return self._tail_start or self._session.options.since_stamp

    async def read(self, *, follow: bool, previous: bool) -> None:
        """Make one request and send on its new lines. `latest` tells how it went.

        It keeps its slot among `max_streams` until `release_slot`, or until its turn is over and
        it asks to follow. So the requests that finish a run never wait behind other logs.
        """
        if follow and trio.current_time() >= self._turn_ends:
            self.release_slot()
        if not self._has_slot:
            await self._wait_for_slot()
        if self._has_slot:
            await self._request(follow=follow and not self.hides_next_reply, previous=previous)
        else:  # the wait was interrupted
            self.latest = Reply()

    async def _wait_for_slot(self) -> None:
        session = self._session
        if session.options.max_streams and not session.streams.value:
            if not self._has_queued:
                self._has_queued = True
                emit(session.notifier, LogQueued(*self._place, session.options.max_streams))
            for limit_turn in session.holders:
                limit_turn()
        with self._interruptible(math.inf):
            await session.streams.acquire()
            self._has_slot = True
            session.holders.add(self._limit_turn)

    def _limit_turn(self) -> None:
        self._turn_ends = min(self._turn_ends, trio.current_time() + _TURN_SECONDS)
        if self._following:
            self._waiting.deadline = min(self._waiting.deadline, self._turn_ends)

    def release_slot(self) -> None:
        if self._has_slot:
            self._has_slot, self._turn_ends = False, math.inf
            self._session.holders.remove(self._limit_turn)
            self._session.streams.release()

    async def _request(self, *, follow: bool, previous: bool) -> None:
        start = self._start()
        call = self._call({**start, "follow": "true"} if follow else start, previous=previous)
        # Our own deadline comes first, since a followed log's silence is no failure.
        silence = self._session.options.idle_timeout + 1
        source = self._session.source
        async with source.open_stream(call, silence=silence, late_headers=follow) as stream:
            # With a last line, it is the overlap that shows which run this is.
            if self._resume.last is None and not await self._is_same_run():
                self.latest = Reply()
                return
            self._resume.begin(clipped=bool(start))
            self.latest, opened = Reply(tail=self._tail), trio.current_time()
            try:
                await self._receive(stream, follow=follow)
            finally:
                self.latest.lasted = trio.current_time() - opened >= _HEALTHY_SECONDS
                self.latest.caught_up = self._resume.caught_up
                self.latest.overlapped = self._resume.overlapped

    def _start(self) -> dict[str, str]:
        options = self._session.options
        since = self._resume.since
        params = {}
        if since is None:
            since = self._since
            if since is None and options.since_seconds is not None:
                elapsed = round(trio.current_time() - self._session.began)
                params["sinceSeconds"] = str(math.ceil(options.since_seconds) + elapsed)
            if self._tail is not None:
                params["tailLines"] = str(self._tail or _HIDDEN_TAIL)
        if since is not None:
            params["sinceTime"] = time_of(max(0, since)).strftime("%Y-%m-%dT%H:%M:%SZ")
        return params

    def _call(self, params: dict[str, str], *, previous: bool = False) -> Call:
        namespace, pod, container = self._place
        params = {"container": container, "timestamps": "true", **params}
        if previous:
            params["previous"] = "true"
        return self._session.source.call(ObjectKey(namespace, pod), "log", params, _HEADERS)

    async def _receive(self, stream: Stream, *, follow: bool) -> None:
        reply, splitter = self.latest, Splitter(self._session.options.max_line_size)
        hidden = self.hides_next_reply
        self._caught_up_at, self._stalled = trio.current_time(), 0.0
        self._following = follow
        if self._session.streams.statistics().tasks_waiting:
            self._limit_turn()
        try:
            while True:
                asked = trio.current_time()
                patience = min(self._idle_timeout, max(0.0, self._turn_ends - asked))
                with self._interruptible(patience if follow else math.inf):
                    chunk = await stream.receive()
                if self._waiting.cancelled_caught:
                    break
                arrived = trio.current_time()
                self._stalled = max(0.0, self._stalled - (arrived - asked))
                if arrived - asked >= _CAUGHT_UP_SECONDS:
                    self._caught_up_at, self._stalled = arrived, 0.0
                if chunk is None:
                    reply.ended, reply.lagged = True, self._stalled >= _MIN_LAG_SECONDS
                    reply.unfinished, reply.error = splitter.unfinished, splitter.error
                    await self._pass_on(self._resume.end(), hidden=hidden)
                    break
                found = self._resume.feed(splitter.feed(chunk))
                if not await self._pass_on(found, hidden=hidden, follow=follow):
                    return
                self._stalled += trio.current_time() - arrived
        finally:
            if hidden:
                self._hidden_end = reply.unfinished
            # An empty log has no tail, and the lines that come while we are away all count.
            empty = follow or (reply.ended and (hidden or not reply.unfinished))
            if reply.new_lines or (self._session.options.follow and empty and not reply.error):
                self._tail = None

    @property
    def _lagging(self) -> bool:
        return trio.current_time() - self._caught_up_at >= _MIN_LAG_SECONDS

    async def _pass_on(
        self,
        found: Iterable[Entry | Entries | Gap | Pause],
        *,
        hidden: bool = False,
        follow: bool = False,
    ) -> bool:
        """Returns false if the reply turned out to be of another run."""
        items: list[LogBlock | LogNotice] = []
        for item in found:
            if isinstance(item, Entry | Entries):
                stamps, data = ([item.stamp], [item.data]) if isinstance(item, Entry) else item
                self.latest.new_lines += len(data)
                # The server knows only whole seconds. `Resume` gives stamps that never step back.
                start = 0 if self._since is None else bisect_left(stamps, self._since)
                if hidden or start == len(data):
                    continue
                block = items[-1] if items else None
                if not isinstance(block, LogBlock) or block.partial:
                    items.append(block := LogBlock(self._place))
                block.stamps += stamps[start:]
                block.data += data[start:]
                block.partial = isinstance(item, Entry) and item.partial
            elif item is Gap.NO_OVERLAP:
                await trio.sleep(_STATUS_LAG_SECONDS)
                if not await self._is_same_run():
                    return False
                items.append(LogGap(*self._place, ROTATED))
            elif item is Gap.REPLAY:
                items.append(LogGap(*self._place, _SKIPPED))
            elif follow and self._lagging and await self._rotated_after(item.after):
                self._resume.starts_file()
                items.append(LogGap(*self._place, _SKIPPED))
        await self._session.send(items)
        return True

    async def send_unfinished(self, entry: Entry) -> None:
        """Send the line that ended the latest reply without a newline."""
        await self._pass_on(self._resume.feed([entry]), hidden=entry == self._hidden_end)

    async def _rotated_after(self, stamp: int) -> bool:
        """Whether the current file begins after `stamp`. If we cannot tell, it may."""
        if trio.current_time() - self._file_checked_at >= _MIN_LAG_SECONDS:
            self._file_checked_at = trio.current_time()
            self._file_start = None
            with suppress(KtrioError):
                found = split_stamp(await self._fetch({"limitBytes": "64"}))
                self._file_start = found[0] if found else None
        return self._file_start is None or self._file_start > stamp

    async def last_entry(self, *, previous: bool) -> Entry | None:
        """The entry that ends the log now, unless it is a long one."""
        body = await self._fetch({"tailLines": "1", "limitBytes": "65536"}, previous=previous)
        return [None, *Splitter(self._session.options.max_line_size).feed_singly(body)][-1]

    def has_reached(self, entry: Entry) -> bool:
        return self._resume.has_reached(entry)

    async def _fetch(self, params: dict[str, str], *, previous: bool = False) -> bytes:
        call, silence = self._call(params, previous=previous), self._session.options.idle_timeout
        async with self._session.source.open_stream(call, silence=silence) as stream:
            return bytes(await stream.read_all())
