"""What notices say of a program's health. No I/O."""

import logging
import math
from collections.abc import Iterator
from typing import Any

import attrs
import trio

from ktrio import notices
from ktrio._controller import WorkQueue
from ktrio._core import is_transient, printable
from ktrio._watch import Watch

logger = logging.getLogger("ktrio")

# A stream that the server refuses from within is open for a moment too.
_SETTLED = 2.0
# Well above the silence of a quiet or a failing watch, whatever `stuck_after` is.
_MIN_WATCH_SILENCE = 600.0


@attrs.frozen
class _Failure:
    since: float
    attempt: int
    retry_at: float
    #: The error's class. Its message is for the log, not for whoever can reach the port.
    cause: str


@attrs.define
class _Watch:
    """The notices of a watch's namespaces are mixed, so only its statistics speak for them all."""

    watch: Watch[Any, Any]
    #: When it last heard from the server or was seen to send an event, or when it will retry.
    active: float
    sent: int = 0
    lists_in_progress: int = 0
    synced: bool = False
    failure: _Failure | None = None

    def record(self, notice: notices.WatchNotice, now: float) -> None:
        match notice:
            case notices.Listing():
                self.lists_in_progress += 1
            case notices.Synced():
                self.lists_in_progress -= 1
            case notices.Retrying(attempt=attempt):
                last, retry_at = self.failure, now + notice.delay
                since = last.since if last and max(attempt, last.attempt) > 1 else now
                self.failure = _Failure(since, attempt, retry_at, type(notice.error).__name__)
                self.active = max(self.active, retry_at)
        if self.failure or not self.synced:
            self.refresh(now)

    def refresh(self, now: float) -> None:
        statistics = self.watch.statistics()
        self.synced |= statistics.last_contact is not None and self.lists_in_progress <= 0
        if self.failure and statistics.connected and now >= self.failure.retry_at + _SETTLED:
            self.failure = None
        sent = statistics.added + statistics.modified + statistics.deleted - statistics.buffered
        if sent != self.sent:
            self.sent, self.active = sent, max(self.active, now)
        # That of its stalest namespace: a quiet one goes on while another waits for the consumer.
        self.active = max(self.active, statistics.last_contact or self.active)


class Health:
    def __init__(self, *, stuck_after: float, unready_after: float) -> None:
        self._stuck_after = stuck_after
        self._unready_after = unready_after
        self._max_silence = max(stuck_after, _MIN_WATCH_SILENCE)
        self._watches: dict[Watch[Any, Any], _Watch] = {}
        self._queues: dict[WorkQueue[Any], str] = {}
        #: For each Lease, whether we have learnt who holds it.
        self._elections: dict[str, bool] = {}
        self._last_outage = -math.inf
        self._was_live = self._was_ready = True

    def record(self, notice: notices.Notice) -> None:
        match notice:
            case notices.WatchNotice():
                self._on_watch(notice)
            case notices.ControllerStarted():
                self._queues[notice.queue] = notice.controller
            case notices.ControllerStopped():
                self._queues.pop(notice.queue, None)
            case notices.ElectionStarted():
                self._elections[notice.lease] = False
            case notices.Following() | notices.Elected():
                self._elections[notice.lease] = True
            case notices.ElectionStopped():
                self._elections.pop(notice.lease, None)

    def _on_watch(self, notice: notices.WatchNotice) -> None:
        now = trio.current_time()
        if notice.watch not in self._watches:
            self._watches[notice.watch] = _Watch(notice.watch, now)
        self._watches[notice.watch].record(notice, now)
        match notice:
            # One failure is routine: load balancers cut quiet connections.
            case notices.Retrying() if notice.attempt > 1:
                if is_transient(notice.error, reached=True):
                    self._last_outage = now
            case notices.Stopped():
                del self._watches[notice.watch]

    def why_not_live(self) -> list[str]:
        # A call may be waiting for the API server, and may need a while once that is back.
        patient = trio.current_time() - self._last_outage < self._max_silence
        reasons = [] if patient else list(self._stuck())
        if reasons and self._was_live:  # the kubelet does not keep the response
            logger.error("probes: not live: %s", printable("; ".join(reasons)))
        self._was_live = not reasons
        return reasons

    def why_not_ready(self) -> list[str]:
        reasons = [*self._stuck(), *self._waiting()]
        if reasons and self._was_ready:
            logger.warning("probes: not ready: %s", printable("; ".join(reasons)))
        self._was_ready = not reasons
        return reasons

    def _waiting(self) -> Iterator[str]:
        # Else a pod would be ready before it had begun, and for ever if on_notice was forgotten.
        if not (self._watches or self._queues or self._elections):
            yield "no controller, watch or election is running with on_notice=probes.on_notice"
        now = trio.current_time()
        for lease, known in self._elections.items():
            if not known:
                yield f"lease {lease} has not been read yet"
        for watch, state in self._watches.items():
            state.refresh(now)
            failure = state.failure
            if not state.synced:
                cause = f": {failure.cause}" if failure else ""
                yield f"watch {watch.id} has not synced yet{cause}"
            elif failure and (seconds := now - failure.since) >= self._unready_after:
                yield f"watch {watch.id} has failed for {seconds:.0f} s: {failure.cause}"

    def _stuck(self) -> Iterator[str]:
        now = trio.current_time()
        for queue, controller in self._queues.items():
            if (seconds := queue.statistics().longest_in_progress) >= self._stuck_after:
                yield f"controller {controller} has been in one call for {seconds:.0f} s"
        for watch, state in self._watches.items():
            state.refresh(now)
            # Left to itself, a watch hears from the server, or retries, within its idle_timeout.
            if (seconds := now - state.active) >= self._max_silence:
                yield f"watch {watch.id} has had no event taken from it for {seconds:.0f} s"
