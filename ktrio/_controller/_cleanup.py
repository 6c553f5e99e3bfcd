"""`finalizer=` and `cleanup=`, for the objects in a controller's filters and those that left."""

import copy
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import attrs
import trio

from ktrio._cache import CacheView
from ktrio._controller._claims import Claim
from ktrio._controller._finalizers import protect, remove_finalizer
from ktrio._controller._lookup import at, fetch
from ktrio._controller._outcomes import is_delay
from ktrio._core import ObjectKey, check_callable, key_of, label_term, suppress_missing
from ktrio._model import ResourceType
from ktrio._watch import Event, EventType
from ktrio.models import Resource, builtin_model
from ktrio.models.meta_v1 import ObjectMeta, PartialObjectMetadata

T = TypeVar("T", bound=Resource)

# The server ends a delete within a minute, and the event of that may take as long again.
_RACE_SECONDS = 120.0
_OF_KUBERNETES = ("kubernetes", "orphan", "foregroundDeletion")
#: The built-in groups that take a finalizer with no domain, as custom resources do.
_LENIENT_GROUPS = (
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "coordination.k8s.io",
    "node.k8s.io",
    "policy",
)


def check_cleanup(finalizer: object, cleanup: object) -> None:
    if (finalizer is None) != (cleanup is None):
        raise ValueError("finalizer and cleanup go together: give both or neither")
    check_callable("cleanup", cleanup, optional=True)
    if finalizer is not None and (finalizer in _OF_KUBERNETES or not _is_qualified_name(finalizer)):
        raise ValueError(f"finalizer must be a name like 'example.com/cleanup', not {finalizer!r}")


def check_finalizer_for(type: ResourceType, finalizer: str) -> None:
    is_strict = type.group not in _LENIENT_GROUPS and type.kind != "Event"
    if "/" not in finalizer and is_strict and builtin_model(type.api_version, type.kind):
        raise ValueError(
            f"finalizer must be a name with a domain, like 'example.com/{finalizer}', "
            f"since a {type.kind} takes no other"
        )


def _is_qualified_name(name: object) -> bool:
    try:
        return isinstance(name, str) and bool(label_term(name, ...))  # the rules are the same
    except ValueError:
        return False


def deletion_state(claim: Claim, obj: PartialObjectMetadata) -> PartialObjectMetadata:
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
    if claim.annotation in whole.annotations:
        kept.annotations = {claim.annotation: whole.annotations[claim.annotation]}
    return PartialObjectMetadata(metadata=kept)


@attrs.define
class Cleanup(Generic[T]):
    _finalizer: str
    _function: Callable[[T], Awaitable[object]]
    _cache: CacheView[T]
    #: The same kind without filters, and our claim, if the controller has any filter.
    _unfiltered: CacheView[Any] | None
    _claim: Claim | None
    #: Objects that went with our finalizer on and no deletion begun, oldest first. A delete that
    #: had read the object before the finalizer was added does not heed it.
    vanished: dict[ObjectKey, list[T]] = attrs.Factory(dict)
    #: When we added the finalizer to each object that a delete may yet be racing, oldest first.
    _protected: dict[str, float] = attrs.Factory(dict)
    #: Keys that were passed over on the word of the unfiltered cache, until it next speaks of them.
    _passed_over: set[ObjectKey] = attrs.Factory(set)
    #: Objects that we have claimed, of which a transform may hide the annotation.
    _claimed: set[str] = attrs.Factory(set)

    def _has_finalizer(self, metadata: ObjectMeta) -> bool:
        return self._finalizer in metadata.finalizers

    def protects(self, metadata: ObjectMeta) -> bool:
        return self._has_finalizer(metadata) and (
            self._claim is None or self._claim.is_made(metadata) or metadata.uid in self._claimed
        )

    def is_due(self, metadata: ObjectMeta) -> bool:
        return metadata.deletion_timestamp is not None and self._has_finalizer(metadata)

    def _is_due_outside(self, metadata: ObjectMeta) -> bool:
        return self.is_due(metadata) and not (self._claim and self._claim.is_anothers(metadata))

    def bears_on(self, old: Resource, new: Resource) -> bool:
        """Whether a change must be handled, whatever the user's filter says."""
        protected = self.protects(old.metadata) and self.protects(new.metadata)
        return not protected or new.metadata.deletion_timestamp is not None

    def unfiltered_keys(self, key: ObjectKey, event: Event[Any]) -> list[ObjectKey]:
        """The trigger of the unfiltered cache."""
        due = event.type is not EventType.DELETED and self._is_due_outside(event.object.metadata)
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

    def may_be_raced(self) -> bool:
        """Whether any finalizer is so new that a delete which began before it may not be over."""
        self._forget_old()
        return bool(self._protected)

    def _forget_old(self) -> None:
        oldest = trio.current_time() - _RACE_SECONDS
        while self._protected and next(iter(self._protected.values())) < oldest:
            del self._protected[next(iter(self._protected))]

    def left(self, key: ObjectKey, obj: T, *, witnessed: bool) -> None:
        """`obj`, as last seen, was deleted or has left the filters.

        Unless we `witnessed` that as it happened, a whole deletion may lie in between, with its
        cleanup and a successor. Or a restored backup lacks the object. A cleanup would then
        destroy what is in use.
        """
        uid = obj.metadata.uid
        self._passed_over.discard(key)
        self._claimed.discard(uid)
        self._forget_old()
        is_ours = self._protected.pop(uid, None) is not None or witnessed
        if is_ours and self._has_finalizer(obj.metadata) and not obj.metadata.deletion_timestamp:
            self.vanished.setdefault(key, []).append(obj)

    def due_outside(self, key: ObjectKey) -> ObjectMeta | None:
        """The object that waits for our cleanup, though the controller's cache does not say so."""
        metadata = self._unfiltered.metadata(key) if self._unfiltered else None
        return metadata if metadata and self._is_due_outside(metadata) else None

    def keys_due_outside(self) -> list[ObjectKey]:
        keys = self._unfiltered.uids(ObjectKey(None, "")) if self._unfiltered else ()
        return [key for key in keys if self.due_outside(key)]

    def has_work_in(self, namespace: str) -> bool:
        """Whether any object there is ours to clean up, now or when it is deleted."""
        if any(key.namespace == namespace for key in self.vanished):
            return True
        for cache in filter(None, [self._cache, self._unfiltered]):
            for key in cache.uids(ObjectKey(namespace, "")):
                metadata = cache.metadata(key)
                assert metadata is not None
                if cache is self._cache and metadata.deletion_timestamp is None:
                    return True  # the finalizer may be on its way
                is_ours = cache is self._cache or not (
                    self._claim and self._claim.is_anothers(metadata)
                )
                if is_ours and self._has_finalizer(metadata):
                    return True
        return False

    async def protect(self, obj: T) -> float | None:
        """Add the finalizer. The event of that wakes the object for its first call."""
        if not self._has_finalizer(obj.metadata):
            self._forget_old()
            self._protected.pop(obj.metadata.uid, None)
            self._protected[obj.metadata.uid] = trio.current_time()
        with suppress_missing():
            claim = self._claim.made_on if self._claim else None
            stored = await protect(self._cache.informer.collection, obj, self._finalizer, claim)
            if not self._has_finalizer(stored.metadata):
                raise RuntimeError(f"the server dropped the finalizer {self._finalizer}")
            if self._claim and self._has_finalizer(obj.metadata):
                self._claimed.add(obj.metadata.uid)
                return 0  # no event may come, or `changed` may pass it over
        return None

    async def run(self, obj: T) -> object:
        result = await self._function(copy.deepcopy(obj))
        if is_delay(result):
            return result
        await remove_finalizer(self._cache.informer.collection, obj, self._finalizer)
        return None

    async def fetch_and_run(self, key: ObjectKey, uid: str) -> object:
        obj = await at(self._cache.informer.collection, key).get_or_none(key.name)
        if obj is not None and obj.metadata.uid == uid and self.is_due(obj.metadata):
            return await self.run(obj)
        return None

    async def run_for_vanished(self, key: ObjectKey, obj: T) -> object:
        """`obj` stands for the first of `vanished` at `key`."""
        collection = self._cache.informer.collection.metadata_only()
        found = await fetch(collection, key) if self._unfiltered else None
        only_left = found is not None and found.metadata.uid == obj.metadata.uid
        if not only_left and is_delay(result := await self._function(copy.deepcopy(obj))):
            return result
        del self.vanished[key][0]
        if not self.vanished[key]:
            del self.vanished[key]
        return None
