"""Replicas divide an operator's objects: by a hash into buckets, each with a Lease.

No object is ever with two replicas that both hold their Leases. Within one count of buckets, the
Lease sees to that. Across counts, a replica first claims its Lease and then reads all the others,
so of two that overlap at least one finds the other, and it gives way.
"""

import logging
import random
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import attrs
import trio

from ktrio._cache import Subscription, open_informer
from ktrio._client import Client
from ktrio._controller import Runner, catch_up
from ktrio._core import KtrioError, Notice, ObjectKey, open_hidden_nursery, printable
from ktrio._election import LeaseLock, Term, Timings, lead_if_unchanged, outside_terms
from ktrio._operator._buckets import Bucket, Observed, member_name
from ktrio._watch import EventType
from ktrio.models.coordination_v1 import Lease

logger = logging.getLogger("ktrio")

TIMINGS = Timings()
#: How often expired Leases are looked for. Any change to a Lease is looked at at once.
_TICK_SECONDS = 0.5
_LEAVE_SECONDS = 3.0


@attrs.define(eq=False)
class _Holding:
    """A bucket, from our claim to its release."""

    term: Term | None = None
    is_open: bool = False
    unwanted: trio.Event = attrs.Factory(trio.Event)


class Shards:
    """The `Share` of one replica."""

    def __init__(
        self,
        client: Client,
        operator: str,
        shards: int,
        on_notice: Callable[[Notice], object] | None,
    ) -> None:
        self._leases = client.resource(Lease)
        self._operator = operator
        self._on_notice = on_notice
        suffix = secrets.token_hex(5)
        self._identity = f"{socket.gethostname()}_{suffix}"
        self._member = member_name(operator, suffix, shards)
        self._observed = Observed(operator)
        self._runners: Sequence[Runner[Any]] = ()
        self._holdings: dict[Bucket, _Holding] = {}
        self._count = self._own_count = shards
        self._quota: int | None = None
        self._changed = trio.Event()
        self._catching_up = trio.Lock()
        #: How many catch-ups have begun, and the number of the last that ended.
        self._begun = self._caught_up = 0

    @property
    def is_settled(self) -> bool:
        holdings = self._holdings.values()
        return len(holdings) == self._quota and all(holding.is_open for holding in holdings)

    def term_of(self, key: ObjectKey) -> Term | None:
        holding = self._holding_of(key)
        return holding.term if holding else None

    def is_open(self, key: ObjectKey) -> bool:
        holding = self._holding_of(key)
        return bool(holding and holding.is_open and holding.term and not holding.term.ended)

    def _holding_of(self, key: ObjectKey) -> _Holding | None:
        # All are of one count, since none is claimed while one of another count is left.
        some = next(iter(self._holdings), None)
        return self._holdings.get(Bucket.of(key, some.count)) if some else None

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Callable[[Sequence[Runner[Any]]], None]]:
        """Gives the function to join in with. The Leases are kept until the block has ended."""
        scope, joined = trio.CancelScope(shield=True), trio.Event()

        def join(runners: Sequence[Runner[Any]]) -> None:
            self._runners = runners
            joined.set()

        async def run() -> None:
            with scope:
                async with open_informer(self._leases, on_notice=self._on_notice) as informer:
                    await joined.wait()
                    await self._take_part(informer.subscribe())

        async with open_hidden_nursery() as nursery:
            nursery.start_soon(run)
            try:
                yield join
            finally:
                scope.cancel()

    async def _take_part(self, events: Subscription[Lease]) -> None:
        async def observe() -> None:
            async for event in events:
                deleted = event.type is EventType.DELETED
                self._observed.saw(event.object, trio.current_time(), deleted=deleted)
                self._changed.set()

        lock = LeaseLock(self._leases, self._member, self._identity, TIMINGS.lease_duration)
        try:
            await lock.renew()  # a missing right is raised here
            await self._read_all()
            async with open_hidden_nursery() as nursery:
                nursery.start_soon(observe)
                nursery.start_soon(self._stay, lock)
                while True:
                    self._changed = trio.Event()
                    self._balance(nursery)
                    with trio.move_on_after(_TICK_SECONDS):
                        await self._changed.wait()
        finally:
            # Or the others would keep our share for us until this has expired.
            with (
                trio.move_on_after(_LEAVE_SECONDS, shield=True),
                outside_terms(),
                suppress(KtrioError, trio.ClosedResourceError),
            ):
                await self._leases.delete(self._member, missing_ok=True)

    async def _stay(self, lock: LeaseLock) -> None:
        while True:
            await trio.sleep(TIMINGS.retry_period)
            try:
                with trio.move_on_after(TIMINGS.renew_deadline / 2):
                    await lock.renew()
                    now, age = trio.current_time(), TIMINGS.lease_duration
                    for lease in self._observed.litter(self._count, now, age):
                        version = lease.metadata.resource_version
                        await self._leases.delete(lease, resource_version=version, missing_ok=True)
            except KtrioError as error:
                logger.warning("operator %s: %s", printable(self._operator), error)

    async def _read_all(self) -> None:
        for lease in await self._leases.list():
            self._observed.saw(lease, trio.current_time())

    def _balance(self, nursery: trio.Nursery) -> None:
        if any(runner.stopping for runner in self._runners):
            return
        now, observed = trio.current_time(), self._observed
        count = self._count = observed.count(now) or self._own_count
        self._quota = quota = observed.quota(self._identity, count, now)
        kept = [
            b for b, h in self._holdings.items() if b.count == count and not h.unwanted.is_set()
        ]
        for bucket, holding in self._holdings.items():
            if bucket not in kept[:quota]:
                holding.is_open = False
                holding.unwanted.set()
        if observed.is_another_count_held(count, now) or any(
            b.count != count for b in self._holdings
        ):
            return
        buckets = (Bucket(count, index) for index in range(count))
        free = [
            bucket
            for bucket in buckets
            if bucket not in self._holdings
            and observed.holder(bucket, now) in (None, self._identity)
        ]
        # At random, so that replicas which look at the same moment seldom want the same ones.
        for bucket in random.sample(free, max(min(quota - len(kept), len(free)), 0)):
            self._holdings[bucket] = _Holding()
            name = f"ktrio {bucket.lease_name(self._operator)}"
            nursery.start_soon(self._hold, bucket, observed.lease(bucket), name=name)

    async def _hold(self, bucket: Bucket, seen: Lease | None) -> None:
        """The claim rests on `seen`, which was found free. A newer version may be a rival's."""
        holding, name = self._holdings[bucket], bucket.lease_name(self._operator)
        lock = LeaseLock(self._leases, name, self._identity, TIMINGS.lease_duration, seen)
        try:
            # The election has told of a lost Lease, and the next turn may claim it again.
            with suppress(KtrioError):
                async with lead_if_unchanged(lock, TIMINGS, self._on_notice) as term:
                    await self._read_all()
                    now = trio.current_time()
                    if term and not self._observed.is_another_count_held(bucket.count, now):
                        await self._work(bucket, holding, term)
            if holding.term is None:
                await trio.sleep(random.uniform(0.1, 1) * _TICK_SECONDS)  # it went to another
        finally:
            del self._holdings[bucket]
            self._changed.set()

    async def _work(self, bucket: Bucket, holding: _Holding, term: Term) -> None:
        holding.term = term
        try:
            await self._catch_up()
            holding.is_open = not holding.unwanted.is_set()
            for runner in self._runners:
                runner.wake_all(bucket.holds)
            await holding.unwanted.wait()
            async with open_hidden_nursery() as nursery:
                for runner in self._runners:
                    nursery.start_soon(runner.hand_over, bucket.holds)
        finally:
            holding.is_open = False
            term.end()  # which cancels what is left. The Lease is released once that has ended.
            with trio.CancelScope(shield=True):
                for runner in self._runners:
                    await runner.wait_for_calls(bucket.holds)

    async def _catch_up(self) -> None:
        """The last holder's writes may not have come yet. Buckets gained together share this."""
        begun = self._begun
        async with self._catching_up:
            if self._caught_up > begun:
                return
            self._begun += 1
            caches = {c.informer: c for runner in self._runners for c in runner.parts.caches}
            async with open_hidden_nursery() as nursery:
                for cache in caches.values():
                    nursery.start_soon(catch_up, cache)
            self._caught_up = self._begun
