"""One container's log from start to end: across cuts, and across the container's runs.

No reply says why it ended, and no request can name a run. So the pod is read before each request,
and a run counts as read only when it is over and a further reply has added nothing.
"""

import math
from contextlib import suppress
from typing import TYPE_CHECKING

import attrs
import trio

from ktrio._core import BadRequest, KtrioError, NotFound, ServerError, printable
from ktrio._streams._containers import Run, runs_of
from ktrio._streams.log._lines import Entry, Place
from ktrio._streams.log._notices import LogEnded, LogGap, LogRetrying, LogStarted
from ktrio._streams.log._requests import ROTATED, LogRequests, Reply
from ktrio._streams.log._runs import first_run, is_waiting, may_run_again, why_unavailable
from ktrio._streams.log._session import LogSession, emit
from ktrio._watch import Backoff

if TYPE_CHECKING:
    from ktrio.models.core_v1 import Pod

# How often a pod is read while we wait for it to change.
_MIN_POLL, _MAX_POLL = 0.1, 2.0
# As for any request; only a followed log is tried without end.
_ATTEMPTS = 6
# How many replies in a row may lack our last line, or the log, of a run that is over: if
# they say so plainly, and if they may have been cut or come from a kubelet that is starting.
_MAX_EMPTY = 3
_MAX_FRUITLESS = 20
# Seconds for which a deleted pod's open stream may still be silent.
_LAST_WORDS = 5.0
_BEFORE_FIRST = Run("", -1, 0)


class Follower:
    """With `every_run`, all of the container's output is wanted, from its first run on.

    `late` says that the pod came after we began, and implies that. With `watched`, someone calls
    `changed` and `left`, and the pod need not be polled.
    """

    def __init__(
        self,
        session: LogSession,
        pod: "Pod",
        container: str,
        *,
        every_run: bool = False,
        late: bool = False,
        watched: bool = False,
    ) -> None:
        self._session = session
        self._pods = session.source.pods(pod.metadata.namespace)
        self._known = pod
        self._uid = pod.metadata.uid
        self._place = Place(pod.metadata.namespace or "", pod.metadata.name, container)
        self._watched = watched
        self._follows = session.options.follow
        self._changed = trio.Event()
        self._left = False
        self._polls = 0
        self._started = False
        #: The reason last given for having no log.
        self._reason: str | None = None

        retry = session.options.retry
        if not self._follows:
            retry = attrs.evolve(retry, max_attempts=retry.max_attempts or _ATTEMPTS)
        self._backoff = Backoff(retry)
        if late:
            self._backoff.answered()  # so that a refusal from a starting server is waited out

        #: The run that we are reading, and the last one that we have read.
        first = first_run(pod, container, previous=session.options.previous)
        self._run = None if late or every_run else first
        self._done = _BEFORE_FIRST
        tail = session.options.tail if self._run else None
        self._requests = LogRequests(session, self._place, tail, self._is_same_run)
        #: Whether the run's latest request said `previous`.
        self._previous = False
        #: Whether a later run is over too, so that the node keeps that one's log instead.
        self._superseded = False
        #: Whether all that we have seen says that we have the run's last line.
        self._seems_whole = False
        #: Requests in a row that brought nothing of a run that should be read by now.
        self._fruitless = 0
        #: Without `follow`: the entry that ended the log when we began, which a busy one outgrows.
        self._goal: Entry | None = None

    def changed(self, pod: "Pod") -> None:
        self._known = pod
        self._changed.set()

    def left(self, pod: "Pod") -> None:
        """The pod is deleted, or no longer matches the filters."""
        self._left = True
        self.changed(pod)
        if pod.metadata.deletion_timestamp is None:
            self._requests.interrupt()
        else:  # the open stream is all that is left of the log
            self._requests.shorten_idle_timeout(_LAST_WORDS)

    async def find_start(self, *, may_queue: bool) -> None:
        """Find where `tail` begins now, if one request can. `run` does it otherwise."""
        with suppress(KtrioError):
            await self._requests.find_start(may_queue=may_queue)

    async def run(self) -> None:
        if self._run:
            await self._announce()
        while True:
            try:
                if not await self._step():
                    break
            except KtrioError as error:
                if error is self._session.notifier.callback_error:
                    raise
                await self._recover(error)
        if self._started:
            await self._session.send([LogEnded(*self._place)])
        else:
            await self._explain()

    async def _announce(self) -> None:
        self._reason = None
        if not self._started:
            self._started = True
            await self._session.send([LogStarted(*self._place)])

    async def _explain(self) -> None:
        notice = why_unavailable(self._known, self._place.container)
        if notice.reason != self._reason:
            self._reason = notice.reason
            await self._session.send([notice])

    async def _step(self) -> bool:
        """Read the pod, and do what it calls for. Returns whether more may come."""
        self._changed = trio.Event()
        pod = await self._pods.get_or_none(self._place.pod)
        if pod is None or pod.metadata.uid != self._uid:
            if self._run or await self._choose_run(*runs_of(self._known, self._place.container)):
                await self._abandon("the pod was deleted before the end of its log was read")
            return False
        self._known = pod
        self._follows &= not self._left
        previous, current = runs_of(pod, self._place.container)
        if self._run is None and not await self._choose_run(previous, current):
            if not (self._follows and may_run_again(pod, self._place.container)):
                return False
            if current is None or is_waiting(pod, self._place.container):
                await self._explain()
            await self._wait(math.inf if self._watched else None)
            return True

        assert self._run is not None
        run = next((r for r in (current, previous) if r and r.id == self._run.id), None)
        if run is None:
            await self._abandon("the container was replaced before the end of its log was read")
        else:
            self._previous = run is not current
            self._superseded = self._previous and current is not None and current.over
            await self._read(run, ending=run.over or pod.metadata.deletion_timestamp is not None)
        return self._follows or self._run is not None

    async def _choose_run(self, previous: Run | None, current: Run | None) -> bool:
        done = self._done
        if current is None or current.id == done.id:
            return False
        unread = previous is not None and previous.id != done.id and previous.number > done.number
        self._run = run = previous if previous and unread else current
        await self._announce()
        if (missed := run.number - done.number - 1) > 0:
            await self._gap(f"the node no longer has the logs of {missed} of the container's runs")
        return True

    async def _read(self, run: Run, *, ending: bool) -> None:
        """One request. `ending` says that the log may vanish at any moment, and rightly."""
        before, follow = self._requests.latest, self._follows and not run.over
        seemed_whole, self._seems_whole = self._seems_whole, False
        try:
            reply = await self._request(follow=follow)
        except (BadRequest, NotFound) as error:
            # Both come from a kubelet that is starting, or whose container has just gone.
            if isinstance(error, BadRequest) and "container" not in str(error):
                raise
            self._seems_whole = ending and seemed_whole
            return await self._denied(str(error), run, ending=ending)

        at_end = reply.ended and reply.caught_up and not (reply.lagged or reply.unfinished)
        if reply.error:
            self._seems_whole = ending and (at_end if reply.new_lines else seemed_whole)
            message = "open pods/log {}/{}: the kubelet says: ".format(*self._place) + reply.error
            return await self._denied(
                printable(message), run, ending=ending, dropped=self._superseded
            )
        self._seems_whole = at_end
        if not follow and reply.ended and await self._is_read(before, reply):
            self._finish()
        elif not (reply.new_lines or reply.lasted):
            await self._wait()

    async def _request(self, *, follow: bool) -> Reply:
        reader, before = self._requests, self._requests.latest
        if not self._follows and self._goal is None:
            self._goal = await reader.last_entry(previous=self._previous)
        try:
            await reader.read(follow=follow, previous=self._previous)
        finally:
            if (reply := reader.latest) is not before:
                self._backoff.answered()
                if reply.new_lines or reply.lasted:
                    self._backoff.progressed()
                    self._polls = self._fruitless = 0
        return reply

    async def _denied(self, message: str, run: Run, *, ending: bool, dropped: bool = False) -> None:
        """The kubelet answered, but not with the log. If it is `dropped`, waiting cannot help."""
        if not (ending and self._follows):
            raise ServerError(message, {"code": 503, "message": message})
        self._fruitless += run.over
        if self._fruitless < (_MAX_EMPTY if self._seems_whole or dropped else _MAX_FRUITLESS):
            await self._wait()
        else:
            await self._abandon("the node no longer has the log of a run that is over")

    async def _is_read(self, before: Reply, reply: Reply) -> bool:
        """After a reply that was not followed. One clean end may be a cut; two alike are not."""
        if not self._follows and reply.tail is not None and reply.new_lines >= reply.tail:
            return True
        if self._goal and self._requests.has_reached(self._goal):
            return True
        if reply.new_lines:
            return False
        self._fruitless += 1
        alike = before.ended and not before.error and before.unfinished == reply.unfinished
        if not (alike and reply.caught_up):
            if self._fruitless < (_MAX_FRUITLESS if reply.overlapped else _MAX_EMPTY):
                return False
            await self._gap(ROTATED)
        if alike and reply.unfinished is not None:
            await self._requests.send_unfinished(reply.unfinished)
        return True

    async def _is_same_run(self) -> bool:
        pod = await self._pods.get_or_none(self._place.pod)
        if pod is None:
            return True  # nothing can have taken its place
        previous, current = runs_of(pod, self._place.container)
        served = previous if self._previous else current
        same = served is not None and self._run is not None and served.id == self._run.id
        return same and pod.metadata.uid == self._uid

    async def _abandon(self, reason: str) -> None:
        if not self._seems_whole:
            await self._gap(reason)
        self._finish()

    def _finish(self) -> None:
        assert self._run is not None
        self._done, self._run = self._run, None
        self._seems_whole = False
        self._fruitless = self._polls = 0
        self._requests.next_run()

    async def _gap(self, reason: str) -> None:
        await self._session.send([LogGap(*self._place, reason)])

    async def _wait(self, seconds: float | None = None) -> None:
        """Until the pod changes, or for a while that grows as long as nothing happens."""
        self._polls = min(self._polls + 1, 10)
        with trio.move_on_after(seconds or min(_MIN_POLL * 1.5 ** (self._polls - 1), _MAX_POLL)):
            await self._changed.wait()

    async def _recover(self, error: KtrioError) -> None:
        self._requests.release_slot()  # a node that is down must not keep the others waiting
        reached = self._session.source.reached
        delay = self._backoff.failed(error, "log", trio.current_time(), reached=reached)
        if delay is None:
            raise error
        emit(self._session.notifier, LogRetrying(*self._place, error, self._backoff.attempt, delay))
        await trio.sleep(delay)
