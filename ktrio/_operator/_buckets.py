"""Which replica should hold which bucket, by what the Leases have been seen to say. No I/O."""

import hashlib
import re
from collections import Counter

import attrs

from ktrio._cache import at_least
from ktrio._core import ObjectKey
from ktrio.models.coordination_v1 import Lease


@attrs.frozen(order=True)
class Bucket:
    """The `index`th of `count`."""

    count: int
    index: int

    @classmethod
    def of(cls, key: ObjectKey, count: int) -> "Bucket":
        # Part of the format: replicas of two releases must agree on it.
        digest = hashlib.blake2b(str(key).encode(), digest_size=8).digest()
        return cls(count, int.from_bytes(digest) % count)

    def holds(self, key: ObjectKey) -> bool:
        return Bucket.of(key, self.count) == self

    def lease_name(self, operator: str) -> str:
        """A lone bucket has the name that a program would give `lead`."""
        return operator if self.count == 1 else f"{operator}-shard-{self.index}-of-{self.count}"


def member_name(operator: str, suffix: str, shards: int) -> str:
    return f"{operator}-replica-{suffix}-for-{shards}"


@attrs.frozen
class _Seen:
    lease: Lease
    #: By our clock, since the holder's is not ours to trust.
    expires: float
    #: The holder of a Lease that was deleted still believes that it has it.
    deleted: bool = False


class Observed:
    """The Leases of one operator: one for each bucket, and one for each replica."""

    def __init__(self, operator: str) -> None:
        name = re.escape(operator)
        self._bucket = re.compile(rf"{name}(?:-shard-([0-9]+)-of-([1-9][0-9]*))?")
        self._member = re.compile(rf"{name}-replica-[0-9a-f]+-for-([1-9][0-9]*)")
        self._buckets: dict[Bucket, _Seen] = {}
        self._members: dict[str, _Seen] = {}

    def saw(self, lease: Lease, now: float, *, deleted: bool = False) -> None:
        name, spec = lease.metadata.name, lease.spec
        seen = _Seen(
            lease, now + (spec.lease_duration_seconds or 0) * bool(spec.holder_identity), deleted
        )
        if match := self._bucket.fullmatch(name):
            bucket = Bucket(int(match[2] or 1), int(match[1] or 0))
            self._buckets[bucket] = _newer(self._buckets.get(bucket), seen)
        elif self._member.fullmatch(name):
            self._members[name] = _newer(self._members.get(name), seen)
            if deleted:
                del self._members[name]

    def holder(self, bucket: Bucket, now: float) -> str | None:
        seen = self._buckets.get(bucket)
        return seen.lease.spec.holder_identity if seen and now < seen.expires else None

    def lease(self, bucket: Bucket) -> Lease | None:
        seen = self._buckets.get(bucket)
        return None if seen is None or seen.deleted else seen.lease

    def is_another_count_held(self, count: int, now: float) -> bool:
        return any(self.holder(bucket, now) for bucket in self._buckets if bucket.count != count)

    def _live(self, now: float) -> list[Lease]:
        return [seen.lease for seen in self._members.values() if now < seen.expires]

    def count(self, now: float) -> int | None:
        """That of the oldest replica, so that it changes once in a rolling update: at the end."""
        ages = [(str(m.metadata.creation_timestamp), m.metadata.name) for m in self._live(now)]
        return int(min(ages)[1].rpartition("-")[2]) if ages else None

    def quota(self, identity: str, count: int, now: float) -> int:
        """An even share. What is left over stays with those who have the most, so least moves."""
        held = Counter(self.holder(Bucket(count, index), now) for index in range(count))
        members = {identity, *(member.spec.holder_identity or "" for member in self._live(now))}
        rank = sorted(members, key=lambda member: (-held[member], member)).index(identity)
        return count // len(members) + (rank < count % len(members))

    def litter(self, count: int, now: float, age: float) -> list[Lease]:
        """The Leases that nobody has needed for `age` seconds."""
        unused = [
            s for b, s in self._buckets.items() if b.count not in (1, count) and not s.deleted
        ]
        return [s.lease for s in [*self._members.values(), *unused] if now >= s.expires + age]


def _newer(old: _Seen | None, new: _Seen) -> _Seen:
    """A list and a watch both report, in either order. Seeing a version again is no renewal."""
    if old is None:
        return new
    before, after = old.lease.metadata, new.lease.metadata
    if (before.uid, before.resource_version) == (after.uid, after.resource_version):
        return attrs.evolve(old, deleted=old.deleted or new.deleted)
    is_older = at_least(before.resource_version or "", after.resource_version or "")
    return old if is_older and not new.deleted and before.uid == after.uid else new
