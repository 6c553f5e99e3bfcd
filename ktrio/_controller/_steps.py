"""What an object needs next: its last status stored, a cleanup, the finalizer, or a call."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Generic, Literal, TypeVar

import attrs
import msgspec

from ktrio._cache import CacheView
from ktrio._controller._cleanup import Cleanup
from ktrio._controller._status import StatusKeeper
from ktrio._core import ObjectKey
from ktrio._model import unread_copy
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)


# A struct, as one is built for each call.
class Step(msgspec.Struct):
    kind: Literal["store status", "add finalizer", "call", "cleanup"]
    uid: str
    version: str | None
    run: Callable[[], Awaitable[object]]
    #: A copy of the object that `run` is about, if its writes to the status need care.
    given: Resource | None = None
    #: Whether it makes up for the past, so that the object's present has yet to be looked at.
    overdue: bool = False


@attrs.define
class Steps(Generic[T]):
    _cache: CacheView[T]
    _cleanup: Cleanup[T] | None
    _function: Callable[[T], Awaitable[object]]
    #: The status of an object's last call, while the cache cannot stand in for it.
    statuses: dict[ObjectKey, StatusKeeper] = attrs.Factory(dict)

    def overdue_keys(self) -> set[ObjectKey]:
        """Those whose next step only this process knows of."""
        unstored = {key for key, status in self.statuses.items() if status.unfinished}
        return unstored | set(self._cleanup.vanished if self._cleanup else ())

    def overdue(self, key: ObjectKey) -> Step | None:
        status, cleanup = self.statuses.get(key), self._cleanup
        if status and status.unfinished:
            return Step("store status", status.uid, None, status.finish, overdue=True)
        if cleanup and key in cleanup.vanished:
            obj = cleanup.vanished[key][0]
            if status and status.uid == obj.metadata.uid:
                obj = cleanup.vanished[key][0] = self.statuses.pop(key).as_intended(obj)
            run = partial(cleanup.run_for_vanished, key, obj)
            return Step("cleanup", obj.metadata.uid, None, run, overdue=True)
        return None

    def next(self, key: ObjectKey) -> Step | None:
        """The caches show the last call's writes, and their events have been handled."""
        if step := self.overdue(key):
            return step
        found, cleanup = self._cache.read(key), self._cleanup
        if status := self.statuses.get(key):
            if status.deleted and found and found[1] == status.uid:
                return None  # the cache is behind, and the event of the deletion will wake it
            del self.statuses[key]
        if cleanup is None:
            return found and self.call(*found)
        if found is None or cleanup.is_outdated(found[0]):
            if (due := cleanup.due_outside(key)) is None:
                return None
            run = partial(cleanup.fetch_and_run, key, due.uid)
            return Step("cleanup", due.uid, due.resource_version, run)
        obj, uid, version = found
        if cleanup.is_due(obj.metadata):
            return Step("cleanup", uid, version, partial(cleanup.run, obj), unread_copy(obj))
        if obj.metadata.deletion_timestamp is not None:
            return None
        if not cleanup.protects(obj.metadata):
            return Step("add finalizer", uid, version, partial(cleanup.protect, obj))
        return self.call(obj, uid, version)

    def call(self, obj: T, uid: str, version: str) -> Step:
        return Step("call", uid, version, partial(self._function, obj), unread_copy(obj))

    def settled(self, key: ObjectKey) -> None:
        """The caches show the writes of `key`, so a status that landed need not be kept."""
        status = self.statuses.get(key)
        if status and not (status.unfinished or status.deleted):
            found = self._cache.read(key)
            if found and found[1] == status.uid:
                del self.statuses[key]

    def disown(self, key: ObjectKey) -> None:
        """It is another replica's. A status that did not land is kept in case it comes back."""
        if self._cleanup:
            self._cleanup.vanished.pop(key, None)
        status = self.statuses.get(key)
        if status and not (status.unfinished and self._cache.read(key)):
            del self.statuses[key]
