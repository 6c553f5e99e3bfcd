"""The children of one owner in one collection: finding, applying and deleting them."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import trio

from ktrio._cache import CacheView
from ktrio._client import Collection, has_default_namespace, matches_filters, without_filters
from ktrio._controller._objects import set_owner
from ktrio._core import (
    Conflict,
    Invalid,
    LostRace,
    NotOwned,
    ObjectKey,
    key_of,
    printable,
    retry_on_conflict,
)
from ktrio._model import ResourceType
from ktrio.models import Resource
from ktrio.models.meta_v1 import ObjectMeta, OwnerReference, PartialObjectMetadata

#: The caches of `owns`, during a controller's call.
owned_caches: ContextVar[Sequence[CacheView[Any]]] = ContextVar("ktrio.owned_caches", default=())

#: On the children of a cluster-scoped owner, as a server cannot select by owner reference.
_OWNER_LABEL = "ktrio/owner-uid"
#: No stored object has this version. With it, an apply creates or else fails with a conflict.
_ABSENT = "1"


class ChildSet:
    """Each write is conditional on the version at which the child was seen to be ours.

    A uid would not do: the garbage collector orphans a child by an edit, and an apply would take
    it back.
    """

    def __init__(self, owner: Resource, collection: Collection[Any], type: ResourceType) -> None:
        self.type = type
        self._owner = owner
        self._default_namespace = owner.metadata.namespace or collection.namespace
        if namespace := owner.metadata.namespace:
            if not type.namespaced:
                raise ValueError(
                    f"a {type.kind} has no namespace, so nothing in {namespace!r} can own it"
                )
            collection = collection.in_namespace(namespace)
        elif has_default_namespace(collection):
            collection = collection.all_namespaces()  # a child may name any, and must be found
        self._collection = collection
        self._applied: set[ObjectKey] = set()
        #: The children as first seen, which a cache may have made a moment too old.
        self._found: dict[ObjectKey, ObjectMeta] | None = None
        self._finding = trio.Lock()

    def prepare(self, child: Resource) -> None:
        """Give `child` its place and its owner."""
        metadata, owner = child.metadata, self._owner.metadata
        if not metadata.name:
            raise ValueError("a child needs a name, by which the next reconcile finds it again")
        if not self.type.namespaced:
            del metadata.namespace
        elif not metadata.namespace:
            if not self._default_namespace:
                raise ValueError(f"{metadata.name!r} needs a namespace, as its owner has none")
            metadata.namespace = self._default_namespace
        set_owner(child, self._owner)
        if not owner.namespace:
            metadata.labels[_OWNER_LABEL] = owner.uid
        # By the metadata alone, as the server may yet fill in a field that is filtered by.
        if matches_filters(self._collection, PartialObjectMetadata(metadata=metadata)) is False:
            raise ValueError(
                f"{metadata.name!r} does not match {self._collection!r}, "
                "so it would never be found again and deleted"
            )

    async def apply(self, child: Resource) -> Resource:
        key = key_of(child)
        self._applied.add(key)
        current = (await self._find()).get(key)

        async def attempt() -> Resource:
            nonlocal current
            child.metadata.resource_version = current.resource_version if current else _ABSENT
            del child.metadata.uid
            if current:
                child.metadata.uid = current.uid
            try:
                stored: Resource = await self._collection.apply(child, force=True)
                return stored
            except (Conflict, Invalid) as error:
                seen, current = current, await _fetch(without_filters(self._collection), key)
                if current and not self._is_ours(current):
                    raise self._not_owned(key, current) from None
                # A successor of the same name makes our uid an invalid change, not a conflict.
                replaced = seen and (current is None or current.uid != seen.uid)
                if type(error) is Invalid and not replaced:
                    raise
                raise LostRace(error) from None

        return await retry_on_conflict(attempt)

    async def prune(self) -> None:
        """Delete the children that were not applied."""
        for key, seen in (await self._find()).items():
            if key not in self._applied:
                await self._delete(key, seen)

    async def _delete(self, key: ObjectKey, seen: ObjectMeta) -> None:
        current: ObjectMeta | None = seen
        collection = _at(without_filters(self._collection), key)

        async def attempt() -> None:
            nonlocal current
            if current and self._is_ours(current) and current.deletion_timestamp is None:
                try:
                    await collection.delete(
                        PartialObjectMetadata(metadata=current),
                        resource_version=current.resource_version,
                        missing_ok=True,
                    )
                except Conflict as conflict:
                    current = await _fetch(self._collection, key)
                    raise LostRace(conflict) from None

        await retry_on_conflict(attempt)

    async def _find(self) -> dict[ObjectKey, ObjectMeta]:
        async with self._finding:
            if self._found is None:
                candidates = await self._candidates()
                self._found = {
                    key_of(c): c.metadata for c in candidates if self._is_ours(c.metadata)
                }
        return self._found

    async def _candidates(self) -> Sequence[Resource]:
        owner, collection = self._owner.metadata, self._collection
        for cache in owned_caches.get():
            if cache.covers(collection, self.type):
                return cache.owned_by(owner.uid, collection)
        if not owner.namespace:
            collection = collection.with_label(_OWNER_LABEL, owner.uid)
        return await collection.metadata_only().list()

    def _is_ours(self, child: ObjectMeta) -> bool:
        controller = _controller_of(child)
        return controller is not None and controller.uid == self._owner.metadata.uid

    def _not_owned(self, key: ObjectKey, child: ObjectMeta) -> NotOwned:
        owner, other = self._owner, _controller_of(child)
        if other is None:
            whose = "nothing controls it"
        elif (other.kind, other.name) == (owner.kind, owner.metadata.name):
            whose = f"it belongs to another {other.kind} of that name, with the uid {other.uid}"
        else:
            whose = f"it belongs to {other.kind} {other.name}"
        what = f"{self.type.kind} {key} is no child of {owner.kind} {owner.metadata.name}"
        return NotOwned(printable(f"{what}: {whose}"))


def _controller_of(child: ObjectMeta) -> OwnerReference | None:
    return next((r for r in child.owner_references if r.controller), None)


def _at(collection: Collection[Any], key: ObjectKey) -> Collection[Any]:
    return collection.in_namespace(key.namespace) if key.namespace else collection


async def _fetch(collection: Collection[Any], key: ObjectKey) -> ObjectMeta | None:
    """By a list, which heeds the filters and needs no right beyond those of `owns`."""
    found = await _at(collection, key).with_name(key.name).metadata_only().list()
    return found[0].metadata if found else None
