"""Does what the state machine of one namespace asks, and sends on what comes out."""

import logging
import math
import random
from collections.abc import Callable
from typing import Any

import msgspec
import trio

from ktrio._client import Paging, Source, WatchConnection
from ktrio._core import (
    DecodeError,
    Expired,
    Forbidden,
    KtrioError,
    Notice,
    Notifier,
    Retry,
    Sink,
    TransportError,
    check_plain_function,
    check_seconds,
    check_type,
)
from ktrio._transport import Stream, TimedOut
from ktrio._watch import _notices as notices
from ktrio._watch._backoff import Backoff
from ktrio._watch._events import Marker, MarkerType
from ktrio._watch._framing import Framer, listed
from ktrio._watch._position import Change
from ktrio._watch._progress import Progress
from ktrio._watch._recovery import Recovery, is_garbled, origin_of, recover
from ktrio._watch._requests import (
    Census,
    Follow,
    FollowFromNow,
    ListPage,
    Probe,
    Request,
    StreamList,
)

# A stream that brought nothing counts as a failure if it closed cleanly sooner than the first,
# or broke sooner than the second. Load balancers cut quiet connections as a matter of routine.
_MIN_CLEAN_LIFE = 1.0
_MIN_BROKEN_LIFE = 10.0
# Another watch's probe must not be so old that a backup could have been restored since.
_MAX_PROBE_AGE = 30.0
# No backup is restored, and no server started on it, in a shorter outage than this.
_MIN_RESTORE = 2.0
# A server sends its history at once, so after this long a silence there is no more of it. With a
# longer wait, a program that resumes for a moment and exits would never be put right.
_REPLAY_SILENCE = 1.0
# Varied, or the tries of several watches would keep step with a round-robin balancer.
_PAUSE_BETWEEN_SERVERS = (0.02, 0.2)


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    idle_timeout: float
    relist_interval: float | None
    retry: Retry
    on_notice: Callable[[Notice], object] | None

    def __post_init__(self) -> None:
        check_seconds("idle_timeout", self.idle_timeout)
        if self.relist_interval is not None:
            check_seconds("relist_interval", self.relist_interval)
        check_type("retry", self.retry, Retry)
        check_plain_function("on_notice", self.on_notice, optional=True)


def tell_of_retry(
    sink: Sink[Any], notifier: Notifier, error: KtrioError, attempt: int, delay: float
) -> None:
    sink.delayed()
    level = logging.INFO if attempt == 1 else logging.WARNING
    notifier.emit(level, notices.Retrying, error, attempt, delay)


class Supervisor:
    def __init__(
        self,
        source: Source,
        progress: Progress,
        settings: Settings,
        backoff: Backoff,
        notifier: Notifier,
        sink: Sink[Change | Marker],
    ) -> None:
        self._source = source
        self._progress = progress
        self._machine = progress.machine
        self._settings = settings
        self._backoff = backoff
        self._notifier = notifier
        self._sink = sink
        self._paging = Paging()
        self._relist_at: float | None = None
        #: When the list began, until the stream after it has been asked for.
        self._listed_at = -math.inf
        self._opened_at: float | None = None
        self._last_request_ended = -math.inf
        self._unreachable_since = math.inf
        #: How old what we know of the server may be, for having waited for the consumer.
        self._behind = 0.0
        #: Taken from the machine's output and counted, but not yet accepted by the sink.
        self._unsent: Change | Marker | None = None

    async def run(self) -> None:
        """Ends only by an error or by cancellation."""
        async with self._source.open_connection(silence=self._settings.idle_timeout) as connection:
            self._tell_of_list(relist=bool(self._machine.position.objects))
            while True:
                await trio.lowlevel.checkpoint()
                request = self._next_request(connection)
                self._opened_at = failure = None
                began = trio.current_time()
                try:
                    with trio.CancelScope() as self._progress.request_scope:
                        await self._flush()
                        await self._perform(connection, request)
                except KtrioError as error:
                    if error is self._notifier.callback_error:
                        raise
                    failure = error
                self._last_request_ended = now = trio.current_time()
                self._track_outage(request, failure, began, now)
                origin = origin_of(self._opened_at, self._listed_at, now)
                if not isinstance(request, ListPage):
                    self._listed_at = -math.inf
                await self._flush()  # what came before a failure is delivered before it
                if failure is not None:
                    failing_for = self._backoff.failing_for(now)
                    recovery = recover(self._machine, request, failure, origin, failing_for)
                    await self._wait(connection, request, failure, recovery)

    def _track_outage(
        self, request: Request, failure: KtrioError | None, began: float, now: float
    ) -> None:
        """A probe misses a restore once the server has written past our version again."""
        if self._machine.listing:
            self._unreachable_since = math.inf
        elif isinstance(failure, TimedOut) or (failure and isinstance(request, Probe)):
            if not isinstance(request, Census):
                self._unreachable_since = min(self._unreachable_since, began)
        elif isinstance(request, Probe):
            if now - self._unreachable_since >= _MIN_RESTORE:
                self._machine.doubt_history()
            self._unreachable_since = math.inf

    def _next_request(self, connection: WatchConnection) -> Request:
        if self._progress.wants_list:
            self._progress.wants_list = False
            if self._progress.connected:
                self._progress.connected = False
                self._notifier.emit(logging.DEBUG, notices.Disconnected, None)
            connection.reconnect()
            self._machine.list_again()
        is_due = self._relist_at is not None and trio.current_time() >= self._relist_at
        if is_due or self._machine.diverged:
            self._machine.verify()
        if self._machine.listing:
            self._relist_at = None
        elif self._behind >= _MIN_RESTORE:
            # Even a clean end of the stream may date from before a restore, and so may a probe.
            self._machine.fell_behind()
            self._behind, self._last_request_ended = 0.0, trio.current_time()
        self._tell_of_list()
        return self._machine.request

    def _tell_of_list(self, *, relist: bool = True) -> None:
        if self._machine.listing and self._progress.events_before_list is None:
            self._progress.events_before_list = sum(self._progress.events.values())
            self._notifier.emit(logging.INFO, notices.Listing, relist)

    async def _perform(self, connection: WatchConnection, request: Request) -> None:
        if isinstance(request, ListPage):
            await self._list_page(connection, request)
        elif isinstance(request, Probe):
            await self._probe(connection)
        elif isinstance(request, Census):
            await self._census(connection)
        else:
            await self._stream(connection, request)

    def _record_answer(self, *, probe: bool = False) -> None:
        if not probe:  # which says nothing of how fresh the watch is
            self._progress.last_contact = trio.current_time()
        self._backoff.answered(Probe if probe else None)
        if not self._progress.started:
            self._progress.started = True
            self._sink.started()

    async def _list_page(self, connection: WatchConnection, request: ListPage) -> None:
        if not request.token:
            self._paging, self._behind = Paging(), 0.0
            self._listed_at = -math.inf if request.at else trio.current_time()
        page = await connection.list_page(token=request.token, at=request.at, paged=request.paged)
        items = [listed(fields, page.action) for fields in page]
        self._paging.check(page)
        self._record_answer()
        self._backoff.progressed()
        self._machine.page(items, page.version, page.token)

    async def _probe(self, connection: WatchConnection) -> None:
        # The first request is our own, so that a missing right is raised at once.
        if self._progress.started:
            since = max(self._last_request_ended, trio.current_time() - _MAX_PROBE_AGE)
            borrowed = await connection.server_version.borrow(since)
            if borrowed is not None and self._machine.probed(borrowed):
                return
        try:
            current = await connection.server_version.ask(connection.probe)
        except Forbidden:
            if self._machine.can_list:
                raise
            self._machine.probed(None)  # a watch from a bare version needs no right to list
            return
        if not self._machine.probed(current):
            ours = self._machine.position.version
            message = f"the server went back to version {current}, before our {ours}"
            status = {"code": 410, "message": message}
            raise Expired(f"watch {self._source.resource}: {message}", status)
        self._record_answer(probe=True)

    async def _census(self, connection: WatchConnection) -> None:
        objects: dict[str, str] = {}
        paging, token, version = Paging(), None, ""
        while token != "":
            page = await connection.metadata_page(token)
            items = (listed(fields, page.action) for fields in page)
            objects.update((item.key, item.version_and_uid) for item in items)
            paging.check(page)
            token, version = page.token, version or page.version
        self._machine.counted(objects, version)

    async def _stream(
        self, connection: WatchConnection, request: Follow | FollowFromNow | StreamList
    ) -> None:
        machine = self._machine
        # Below idle_timeout, since a healthy watch is silent too; varied, to spread reconnects.
        seconds = max(1, int(self._settings.idle_timeout * random.uniform(0.7, 0.9)))
        version = request.version if isinstance(request, Follow) else None
        streaming_list = isinstance(request, StreamList)
        began = trio.current_time()
        async with connection.watch(version, seconds, streaming_list=streaming_list) as opening:
            stream, action = opening
            if not machine.opened():
                return
            if streaming_list:
                self._behind = 0.0
            else:
                self._record_answer()
            self._opened_at = opened = trio.current_time()
            self._progress.connections += 1
            self._progress.connected = True
            level = logging.INFO if self._backoff.attempt else logging.DEBUG
            self._notifier.emit(level, notices.Connected, version)
            # Only the list after such a stream mends its gaps, and an API may ignore `seconds`.
            unversioned = isinstance(request, FollowFromNow)
            end = opened + self._settings.idle_timeout if unversioned else math.inf
            try:
                await self._read(stream, action, end)
            except KtrioError as error:
                self._broke(error, trio.current_time() - began, version)
                raise
        self._progress.connected = False
        self._progress.last_contact = now = trio.current_time()
        self._notifier.emit(logging.DEBUG, notices.Disconnected, None)
        moved = self._backoff.reached_version(version, machine.position.version)
        machine.ended()
        # A restore breaks connections, so any probe made while this one was open speaks for it.
        current = connection.server_version.answer_since(opened)
        if current is not None and isinstance(machine.request, Probe):
            machine.probed(current)
        if now - began >= _MIN_CLEAN_LIFE or now >= (self._relist_at or math.inf):
            self._backoff.recovered()
            machine.proved_healthy()
        elif not (streaming_list or moved):
            raise TransportError(f"{action}: the server closed the watch at once")
        elif (pause := self._backoff.ended_early(now - began)) > 0:
            await self._flush()
            await trio.sleep(pause)

    def _broke(self, error: KtrioError, lived: float, version: str | None) -> None:
        self._progress.connected = False
        moved = self._backoff.reached_version(version, self._machine.position.version)
        quiet_but_healthy = lived >= _MIN_BROKEN_LIFE and not isinstance(error, TimedOut)
        if quiet_but_healthy or (moved and lived >= _MIN_CLEAN_LIFE):
            self._backoff.recovered()
        if quiet_but_healthy and isinstance(error, TransportError):
            self._machine.proved_healthy()
        self._notifier.emit(logging.DEBUG, notices.Disconnected, error)

    async def _read(self, stream: Stream, action: str, end: float) -> None:
        machine, framer = self._machine, Framer(action, self._source.target)
        interval = self._settings.relist_interval
        no_news_since: float | None = None
        while True:
            if interval is not None and self._relist_at is None and not machine.listing:
                self._relist_at = trio.current_time() + interval
            until = min(end, self._relist_at or math.inf)
            awaits_history = machine.replaying and not framer.in_mid_line
            asked = trio.current_time()
            quiet_at = asked + _REPLAY_SILENCE if awaits_history else math.inf
            data = await stream.receive(until=min(until, quiet_at))
            if data is None:
                if trio.current_time() >= quiet_at:
                    machine.fell_quiet()
                if framer.in_mid_line and trio.current_time() < until:
                    raise DecodeError(f"{action}: the stream ended in the middle of an event")
                return
            if self._behind:  # time spent waiting for data shows that we are catching up
                self._behind = max(0.0, self._behind - (trio.current_time() - asked))
            before = machine.position.version
            for record in framer.feed(data):
                machine.record(record)
            self._record_answer()
            if (version := machine.position.version) != before and before is not None:
                self._notifier.emit(logging.DEBUG, notices.Advanced, version)
            if machine.output:
                no_news_since = None
                await self._flush()
                if machine.diverged:
                    return
            elif not framer.in_mid_line or data.isspace():
                # The server would have ended the stream by now: a proxy's filler keeps it open.
                now = trio.current_time()
                no_news_since = now if no_news_since is None else no_news_since
                if now - no_news_since > self._settings.idle_timeout:
                    return

    async def _flush(self) -> None:
        """Send the machine's output. Waiting here is the backpressure, and is not idleness."""
        if not self._progress.started:
            return  # `send_to` has not reported started, so nobody could be receiving
        if self._unsent is not None:
            await self._send(self._unsent)
        output, counted = self._machine.output, self._progress.events
        offer = self._sink.offer
        while output:
            item = output.popleft()
            if isinstance(item, Change):
                counted[item.type] += 1
            elif item.type is MarkerType.SYNCED:
                self._synced(item)
            if not offer(item):
                await self._send(item)

    async def _send(self, item: Change | Marker) -> None:
        self._unsent = item  # `ask_for_list` may cancel this
        began = trio.current_time()
        await self._sink.send(item)
        self._behind += trio.current_time() - began
        self._unsent = None

    def _synced(self, marker: Marker) -> None:
        self._progress.lists += 1
        self._backoff.listed()
        objects = len(self._machine.position.objects or ())
        differences = sum(self._progress.events.values()) - (self._progress.events_before_list or 0)
        self._progress.events_before_list = None
        self._notifier.emit(
            logging.INFO, notices.Synced, marker.resource_version or "", objects, differences
        )

    async def _wait(
        self, connection: WatchConnection, request: Request, error: KtrioError, recovery: Recovery
    ) -> None:
        """Tell of a failure, then wait or raise."""
        if recovery is Recovery.FALL_BACK:
            return
        self._progress.failures += 1
        if recovery is Recovery.TRY_ANOTHER_SERVER:
            connection.reconnect()
            return await trio.sleep(random.uniform(*_PAUSE_BETWEEN_SERVERS))
        if recovery is Recovery.HISTORY_LOST:
            self._notifier.emit(logging.WARNING, notices.Expired, error)
        elif is_garbled(error):
            self._notifier.emit(logging.WARNING, notices.Undecodable, error)
        if recovery in (Recovery.LIST, Recovery.HISTORY_LOST):
            delay = self._backoff.must_list_again()
        else:
            delay = self._backoff.failed(
                error,
                type(request),
                trio.current_time(),
                reached=self._source.reached,
                briefly=recovery is Recovery.RETRY_BRIEFLY,
            )
        if delay is None:
            raise error
        self._tell_of_list()
        if self._backoff.attempt > 1:
            connection.reconnect()  # or a balancer would keep us with the one server that is unwell
        if delay:
            tell_of_retry(self._sink, self._notifier, error, self._backoff.attempt, delay)
            await self._flush()
            await trio.sleep(delay)
