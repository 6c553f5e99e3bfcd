"""One candidate's dealings with a Lease, by client-go's rules. The caller sets the deadlines."""

import copy
import math
from datetime import UTC, datetime

import trio

from ktrio._client import Collection
from ktrio._core import AlreadyExists, Conflict, NotFound
from ktrio.models import to_dict
from ktrio.models.coordination_v1 import Lease
from ktrio.models.meta_v1 import ObjectMeta


class LeaseLock:
    """Every write carries the version that it rests on, so of two rivals only one succeeds."""

    def __init__(
        self,
        leases: Collection[Lease],
        name: str,
        identity: str,
        duration: int,
        seen: Lease | None = None,
    ) -> None:
        self.identity = identity
        #: Whether a claim was ever sent. One whose answer we missed may have been stored.
        self.claimed = False
        self._leases = leases
        self._name = name
        self._duration = duration
        #: As last seen; `None` if it did not exist.
        self._lease = seen
        self._free_at = -math.inf

    def __str__(self) -> str:
        return f"{self._leases.namespace}/{self._name}"

    @property
    def holder(self) -> str:
        """Who held the Lease when it was last seen, or `""`."""
        return (self._lease.spec.holder_identity or "") if self._lease else ""

    async def acquire(self) -> bool:
        """Take the Lease, unless it is someone else's."""
        await self._read()
        if self.holder != self.identity and trio.current_time() < self._free_at:
            return False
        return await self.take()

    async def take(self) -> bool:
        """Take the Lease, unless it has changed since it was last seen."""
        try:
            await self._claim()
        except (Conflict, AlreadyExists):
            return False
        return True

    async def renew(self) -> bool:
        """Extend the Lease; `False` if it is no longer ours."""
        if self._is_taken():  # an overdue renewal has seen it, and a claim would rest on that
            return False
        try:
            await self._claim()
        except (Conflict, AlreadyExists, NotFound):
            # It was edited or deleted, or a write of ours was stored after we gave up on it.
            await self._read()
            if self._is_taken():
                return False
            await self._claim()
        return True

    async def release(self) -> None:
        """Let the next candidate in at once, if the Lease is ours."""
        while True:
            await self._read()
            if self._lease is None or self.holder != self.identity:
                return
            try:
                await self._write("", 1)  # the server refuses a duration of 0
            except Conflict:
                await trio.sleep(0.05)  # a cancelled renewal was stored just now
            else:
                return

    def _is_taken(self) -> bool:
        return self._lease is not None and self.holder != self.identity

    async def _read(self) -> None:
        self._saw(await self._leases.get_or_none(self._name))

    async def _claim(self) -> None:
        self.claimed = True
        await self._write(self.identity, self._duration)

    async def _write(self, holder: str, duration: int) -> None:
        lease = copy.deepcopy(self._lease) or Lease(metadata=ObjectMeta(name=self._name))
        spec, now = lease.spec, datetime.now(UTC)
        if holder and holder != self.holder:
            spec.acquire_time = now
            spec.lease_transitions = (spec.lease_transitions or 0) + (self._lease is not None)
        spec.holder_identity, spec.lease_duration_seconds, spec.renew_time = holder, duration, now
        store = self._leases.replace if self._lease else self._leases.create
        self._saw(await store(lease))

    def _saw(self, lease: Lease | None) -> None:
        before, self._lease = self._lease, lease
        if lease and before and to_dict(lease.spec) == to_dict(before.spec):
            return
        # The term counts from when we saw the change: the holder's clock is not ours to trust.
        # The holder of a Lease that was deleted still believes that it leads, so it gets a term.
        if record := lease or before:
            seconds = record.spec.holder_identity and record.spec.lease_duration_seconds
            self._free_at = trio.current_time() + (seconds or 0)
