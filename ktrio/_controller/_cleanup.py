"""`finalizer=` and `cleanup=`, for the objects in a controller's filters and those that left."""

import copy
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import attrs

from ktrio._cache import CacheView
from ktrio._client import Collection
from ktrio._controller._finalizers import add_finalizer, remove_finalizer
from ktrio._core import (
    ObjectKey,
    check_callable,
    key_of,
    label_term,
    suppress_missing,
)
from ktrio._watch import Event, EventType
from ktrio.models import Resource
from ktrio.models.meta_v1 import ObjectMeta, PartialObjectMetadata

T = TypeVar("T", bound=Resource)


def check_cleanup(finalizer: object, cleanup: object) -> None:
    if (finalizer is None) != (cleanup is None):
        raise ValueError("finalizer and cleanup go together: give both or neither")
    check_callable("cleanup", cleanup, optional=True)
    if finalizer is not None and not _is_qualified_name(finalizer):
        raise ValueError(f"finalizer must be a name like 'example.com/cleanup', not {finalizer!r}")


def _is_qualified_name(name: object) -> bool:
    try:
        return isinstance(name, str) and bool(label_term(name, ...))  # the rules are the same
    except ValueError:
        return False


def deletion_state(obj: PartialObjectMetadata) -> PartialObjectMetadata:
    """The transform of the unfiltered cache, which may hold far more objects than are ours."""
    whole = obj.metadata
    kept = ObjectMeta(
        name=whole.name,
        namespace=whole.namespace,
        uid=whole.uid,
        resource_version=whole.resource_version,
        finalizers=whole.finalizers,
        deletion_timestamp=whole.deletion_timestamp,
    )
    return PartialObjectMetadata(metadata=kept)


@attrs.define
class Cleanup(Generic[T]):
    _finalizer: str
    _function: Callable[[T], Awaitable[object]]
    _collection: Collection[T]
    #: The same kind without filters, if the controller has any.
    _unfiltered: CacheView[Any] | None
    #: Keys that were passed over on the word of that cache, until it next speaks of them.
    _passed_over: set[ObjectKey] = attrs.Factory(set)

    def protects(self, metadata: ObjectMeta) -> bool:
        return self._finalizer in metadata.finalizers

    def is_due(self, metadata: ObjectMeta) -> bool:
        return metadata.deletion_timestamp is not None and self.protects(metadata)

    def bears_on(self, old: Resource, new: Resource) -> bool:
        """Whether a change must be handled, whatever the user's filter says."""
        protected = self.protects(old.metadata) and self.protects(new.metadata)
        return not protected or new.metadata.deletion_timestamp is not None

    def unfiltered_keys(self, key: ObjectKey, event: Event[Any]) -> list[ObjectKey]:
        """The trigger of the unfiltered cache."""
        due = event.type is not EventType.DELETED and self.is_due(event.object.metadata)
        if due or key in self._passed_over:
            self._passed_over.discard(key)
            return [key]
        return []

    def is_outdated(self, obj: T) -> bool:
        """Whether the unfiltered cache knows of a deletion that `obj` does not show.

        The cleanup may have run by then, and a reconcile after it would make what nobody removes.
        """
        key, ours = key_of(obj), obj.metadata
        if not (
            self._unfiltered and self._unfiltered.has_reached(key, ours.resource_version or "")
        ):
            return False
        theirs = self._unfiltered.metadata(key)
        if theirs and theirs.uid == ours.uid:
            return theirs.deletion_timestamp is not None and ours.deletion_timestamp is None
        self._passed_over.add(key)  # after a restore of etcd, it is that cache which is wrong
        return True

    def forget(self, key: ObjectKey) -> None:
        self._passed_over.discard(key)

    def due_outside(self, key: ObjectKey) -> ObjectMeta | None:
        """The object that waits for our cleanup, though the controller's cache does not say so."""
        metadata = self._unfiltered.metadata(key) if self._unfiltered else None
        return metadata if metadata and self.is_due(metadata) else None

    async def protect(self, obj: T) -> None:
        """Add the finalizer. The event of that wakes the object for its first call."""
        with suppress_missing():
            stored = await add_finalizer(self._collection, obj, self._finalizer)
            if not self.protects(stored.metadata):
                raise RuntimeError(f"the server dropped the finalizer {self._finalizer}")

    async def run(self, obj: T) -> None:
        await self._function(copy.deepcopy(obj))
        await remove_finalizer(self._collection, obj, self._finalizer)

    async def fetch_and_run(self, metadata: ObjectMeta) -> None:
        collection = self._collection
        if metadata.namespace:
            collection = collection.in_namespace(metadata.namespace)
        obj = await collection.get_or_none(metadata.name)
        if obj is not None and obj.metadata.uid == metadata.uid and self.is_due(obj.metadata):
            await self.run(obj)
