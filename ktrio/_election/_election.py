"""`lead`: leadership as a cancel scope."""

import logging
import math
import random
import socket
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import attrs
import trio

from ktrio._client import Client
from ktrio._core import (
    KtrioError,
    LeadershipLost,
    Notice,
    Notifier,
    Retry,
    TransportError,
    check_count,
    check_plain_function,
    check_seconds,
    is_foreign,
    is_transient,
    open_hidden_nursery,
    printable,
)
from ktrio._election import _notices as notices
from ktrio._election._lease import LeaseLock
from ktrio._election._terms import Term, outside_terms
from ktrio.models.coordination_v1 import Lease

R = TypeVar("R")

# Releasing only spares the next leader a wait, so it must not hold up a shutdown for long.
_RELEASE_SECONDS = 3.0
# A starting server refuses valid users for a moment.
_GRACE_SECONDS = Retry().grace_period


@asynccontextmanager
async def lead(
    client: Client,
    name: str,
    *,
    namespace: str | None = None,
    identity: str | None = None,
    lease_duration: int = 15,
    renew_deadline: float = 10.0,
    retry_period: float = 2.0,
    on_notice: Callable[[Notice], object] | None = None,
) -> AsyncIterator[None]:
    """Wait to hold the Lease `name`, and keep it for as long as the block runs.

    The Lease is renewed every `retry_period` seconds. After `renew_deadline` seconds without
    success the block is cancelled and `LeadershipLost` is raised; others wait `lease_duration`.
    Otherwise the Lease is released when the block has ended. `identity` must be unique.

    A write from inside the block raises `LeadershipLost` once the term has ended. That is not
    fencing: a request that was already on its way can still be stored.

    Args:
        client: The connection on which the Lease is read and written.
        name: The Lease's name, the same for all candidates.
        namespace: The Lease's namespace; by default the client's.
        identity: This candidate's name; by default the host's name and a random suffix.
        lease_duration: Whole seconds for which others honour a Lease that is not renewed.
        renew_deadline: Seconds without a renewal after which we stop leading.
        retry_period: Seconds between attempts to take or renew the Lease.
        on_notice: A plain function that is told how the election goes.
    """
    check_plain_function("on_notice", on_notice, optional=True)
    _check_timings(lease_duration, renew_deadline, retry_period)
    if identity is None:
        identity = f"{socket.gethostname()}_{uuid.uuid4()}"
    elif not identity:
        raise ValueError("identity must not be empty: that marks a Lease as free")
    namespace = client.namespace if namespace is None else namespace
    lock = LeaseLock(client.resource(Lease).in_namespace(namespace), name, identity, lease_duration)
    lease = f"{namespace}/{name}"
    notifier = Notifier(f"lease {lease}", lease, on_notice)
    election = _Election(lock, lease, renew_deadline, retry_period, notifier)
    notifier.emit(logging.DEBUG, notices.ElectionStarted, identity)
    try:
        async with _open_attempts() as attempts:
            await election.win(attempts)
        async with election.hold():
            yield
    finally:
        try:
            await election.release()
        finally:
            notifier.emit(logging.DEBUG, notices.ElectionStopped)


@attrs.frozen
class Timings:
    """As the options of `lead` that have the same names."""

    lease_duration: int = 15
    renew_deadline: float = 10.0
    retry_period: float = 2.0


@asynccontextmanager
async def lead_if_unchanged(
    lock: LeaseLock, timings: Timings, on_notice: Callable[[Notice], object] | None
) -> AsyncIterator[Term | None]:
    """`lead`, for a caller who has seen that the Lease is free. Gives `None` if the claim fails."""
    notifier = Notifier(f"lease {lock}", str(lock), on_notice)
    election = _Election(lock, str(lock), timings.renew_deadline, timings.retry_period, notifier)
    try:
        if await election.claim():
            async with election.hold():
                yield election.term
        else:
            yield None
    finally:
        await election.release()


def _check_timings(lease_duration: int, renew_deadline: float, retry_period: float) -> None:
    check_count("lease_duration", lease_duration)
    check_seconds("renew_deadline", renew_deadline)
    check_seconds("retry_period", retry_period)
    # client-go compares records to the whole second, so it may start to count a second early.
    if not 0 < 1.2 * retry_period < renew_deadline <= lease_duration - 1:
        raise ValueError(
            "timings must satisfy 0 < 1.2 * retry_period < renew_deadline <= lease_duration - 1, "
            f"but they are {retry_period}, {renew_deadline} and {lease_duration}"
        )


@asynccontextmanager
async def _open_attempts() -> AsyncIterator[trio.Nursery]:
    """Where attempts run. One that is overdue ends with the block."""
    async with open_hidden_nursery() as nursery:
        yield nursery
        nursery.cancel_scope.cancel()


@attrs.define
class _Election:
    _lock: LeaseLock
    _lease: str
    _renew_deadline: float
    _retry_period: float
    _notifier: Notifier
    #: When the last successful claim began. Nobody can have seen it earlier, whereas its answer
    #: may reach us long after the others have started to count.
    _claimed_at: float = attrs.field(init=False, default=-math.inf)
    _lost: LeadershipLost | None = attrs.field(init=False, default=None)
    _last_error: KtrioError | None = attrs.field(init=False, default=None)
    term: Term = attrs.field(init=False)

    async def win(self, attempts: trio.Nursery) -> None:
        followed = ""
        grace_ends = -math.inf  # a refusal before any success is raised at once
        while True:
            began = trio.current_time()
            outcome = await self._attempt(attempts, self._lock.acquire, self._renew_deadline / 2)
            now = trio.current_time()
            if outcome is True and now < began + self._renew_deadline:
                self._claimed_at = began
                return
            reached = grace_ends > -math.inf
            if isinstance(outcome, KtrioError) and not (
                is_transient(outcome, reached=reached) or (reached and is_foreign(outcome))
            ):
                if now >= grace_ends:
                    raise outcome
            else:
                grace_ends = now + _GRACE_SECONDS
            if self._lock.holder not in ("", followed, self._lock.identity):
                followed = self._lock.holder
                self._notifier.emit(logging.INFO, notices.Following, followed)
            await trio.sleep(self._retry_period * random.uniform(1.0, 2.2))

    async def claim(self) -> bool:
        began = trio.current_time()
        async with _open_attempts() as attempts:
            outcome = await self._attempt(attempts, self._lock.take, self._renew_deadline / 2)
        self._claimed_at = began
        return outcome is True

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        # The deadline is the scope's own, so it holds whatever becomes of the renewing task.
        term = trio.CancelScope(deadline=self._claimed_at + self._renew_deadline)
        self.term = Term(self._lease, term.deadline)
        # A cancelled block may take a while to clean up, and leads until it has.
        renewing = trio.CancelScope(shield=True)
        self._notifier.emit(logging.INFO, notices.Elected)
        try:
            async with open_hidden_nursery() as nursery:
                nursery.start_soon(self._keep, term, renewing, name=f"renew {self._lease}")
                try:
                    with term, self.term.as_current():
                        try:
                            yield
                        finally:
                            if term.cancel_called:  # also if the block never reached a checkpoint
                                self._expire()
                finally:
                    renewing.cancel()
        finally:
            if self._lost is None:
                self._notifier.emit(logging.INFO, notices.Deposed, None)
        if self._lost is not None:
            raise self._lost

    async def _keep(self, term: trio.CancelScope, renewing: trio.CancelScope) -> None:
        with renewing:
            try:
                async with _open_attempts() as attempts:
                    await self._renew(term, attempts)
            finally:
                self.term.end()

    async def _renew(self, term: trio.CancelScope, attempts: trio.Nursery) -> None:
        began = self._claimed_at
        while True:
            await trio.sleep_until(min(began + self._retry_period, term.deadline))
            if term.cancel_called:
                return self._expire()
            began = trio.current_time()
            # Half, so that a request on a dead connection leaves time for another.
            seconds = min(self._renew_deadline / 2, term.deadline - began)
            outcome = await self._attempt(attempts, self._lock.renew, seconds)
            if outcome is False:
                term.cancel()
                self.term.end()
                return self._lose(f"its holder is now {self._lock.holder or 'nobody'}")
            if outcome is True and not term.cancel_called:
                term.deadline = began + self._renew_deadline
                self.term.extend(term.deadline)

    async def release(self) -> None:
        # After a loss the Lease is out of reach or not ours, and the caller should hear at once.
        if self._lock.claimed and self._lost is None:
            with trio.CancelScope(shield=True), suppress(trio.ClosedResourceError):
                async with _open_attempts() as attempts:
                    await self._attempt(attempts, self._lock.release, _RELEASE_SECONDS)

    async def _attempt(
        self, attempts: trio.Nursery, step: Callable[[], Awaitable[R]], seconds: float
    ) -> R | KtrioError:
        """The client's own deadline and retries outlast a Lease, so we wait only `seconds`.

        The oldest overdue attempt runs on, unheeded. It may be waiting for an exec plugin, which
        would otherwise be killed at every attempt and never finish.
        """
        outcome: R | KtrioError = TransportError(f"no answer in {seconds:.3g} s")
        scope, done = trio.CancelScope(), trio.Event()

        async def run() -> None:
            nonlocal outcome
            with scope, outside_terms():
                try:
                    outcome = await step()
                except KtrioError as error:
                    outcome = error
            done.set()

        attempts.start_soon(run, name=f"attempt {self._lease}")
        with trio.move_on_after(max(seconds, 0)):
            await done.wait()
        if len(attempts.child_tasks) > 1:
            scope.cancel()
            await done.wait()
        self._last_error = outcome if isinstance(outcome, KtrioError) else None
        if self._last_error is not None:
            self._notifier.emit(logging.WARNING, notices.LeaseFailed, self._last_error)
        return outcome

    def _expire(self) -> None:
        cause = f": {self._last_error}" if self._last_error else ""
        self._lose(f"not renewed in {self._renew_deadline:g} s{cause}")

    def _lose(self, why: str) -> None:
        if self._lost is None:
            self._lost = LeadershipLost(printable(f"lost the Lease {self._lease}: {why}"))
            self._lost.__cause__ = self._last_error
            self._notifier.emit(logging.WARNING, notices.Deposed, self._lost)
