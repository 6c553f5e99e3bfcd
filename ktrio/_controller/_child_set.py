"""The children of one owner in one collection: finding, making and deleting them."""

import copy
import hashlib
import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import attrs
import msgspec
import trio

from ktrio._client import (
    ABSENT_VERSION,
    Collection,
    has_default_namespace,
    manager_of,
    matches_filters,
    without_filters,
)
from ktrio._controller._call import CurrentCall
from ktrio._controller._lookup import at, fetch, find
from ktrio._controller._objects import set_owner
from ktrio._controller._owner import Owner, controller_of
from ktrio._core import (
    AlreadyExists,
    Conflict,
    Invalid,
    LostRace,
    NotFound,
    ObjectKey,
    UnknownResource,
    api_error,
    key_of,
    printable,
    retry_on_conflict,
)
from ktrio._model import (
    ResourceType,
    from_json,
    parse,
    to_json_without_defaults,
    transformed_fields,
    unread_copy,
)
from ktrio.models import Resource, to_dict
from ktrio.models.meta_v1 import ObjectMeta, PartialObjectMetadata

logger = logging.getLogger("ktrio")

#: On the children of a cluster-scoped owner, as a server cannot select by owner reference.
_OWNER_LABEL = "ktrio/owner-uid"
_QUOTED = re.compile(r'"(?:\\.|[^"\\])*"')
# The server has no reason code for it, and each kind words it in its own way.
_IMMUTABLE = re.compile(
    r"immutable|may not change|may not be changed|cannot change|updates to .* (are|is) forbidden"
)


@attrs.frozen
class _Left:
    """A child as we left it."""

    #: Of what was applied, or `None` if the child was only read.
    digest: bytes | None
    version: str | None
    stored: Resource


class ChildSet:
    """Each write is conditional on the version at which the child was seen to be ours.

    A uid would not do: the garbage collector orphans a child by an edit, and an apply would take
    it back.
    """

    def __init__(
        self,
        owner: Owner,
        collection: Collection[Any],
        type: ResourceType,
        call: CurrentCall | None,
    ) -> None:
        self.type = type
        self.owner = owner
        #: The children that were applied or ensured.
        self.wanted: set[ObjectKey] = set()
        self._default_namespace = owner.namespace or collection.namespace
        if owner.namespace:
            if not type.namespaced:
                raise ValueError(
                    f"a {type.kind} has no namespace, so nothing in {owner.namespace!r} can own it"
                )
            collection = collection.in_namespace(owner.namespace)
        elif has_default_namespace(collection):
            collection = collection.all_namespaces()  # a child may name any, and must be found
        self._collection = collection
        self._caches = call.owned if call else ()
        self._left: dict[ObjectKey, _Left] = {}
        if call:
            self._left = call.remember().children_of((owner.uid, collection))
        #: The children as first seen, which a cache may have made a moment too old.
        self._found: dict[ObjectKey, ObjectMeta] | None = None
        self._listing = trio.Lock()

    def _prepare(self, child: Resource) -> None:
        """Give `child` its place and its owner."""
        metadata = child.metadata
        if not metadata.name:
            raise ValueError("a child needs a name, by which the next reconcile finds it again")
        if not self.type.namespaced:
            del metadata.namespace
        elif not metadata.namespace:
            if not self._default_namespace:
                raise ValueError(f"{metadata.name!r} needs a namespace, as its owner has none")
            metadata.namespace = self._default_namespace
        del metadata.uid, metadata.resource_version
        set_owner(child, self.owner.object)
        if not self.owner.namespace:
            metadata.labels[_OWNER_LABEL] = self.owner.uid
        # By the metadata alone, as the server may yet fill in a field that is filtered by.
        if matches_filters(self._collection, PartialObjectMetadata(metadata=metadata)) is False:
            raise ValueError(
                f"{metadata.name!r} does not match {self._collection!r}, "
                "so it would never be found again and deleted"
            )
        is_job = (self.type.group, self.type.kind) == ("batch", "Job")
        if is_job and (to_dict(child).get("spec") or {}).get("ttlSecondsAfterFinished") is not None:
            raise ValueError(
                f"the Job {metadata.name!r} has ttlSecondsAfterFinished, so Kubernetes would "
                "delete it and the next reconcile would run it again: leave that field out"
            )

    async def apply(self, given: Resource, *, adopt: bool, recreate: bool) -> Resource:
        json, unset = to_json_without_defaults(given)
        key, digest = self._key_for(given.metadata), _digest(json)
        # The JSON is the cheapest copy, and the cheapest to write again, where it tells all.
        is_whole = not (unset or transformed_fields(given))
        child = from_json(type(given), json) if is_whole else copy.deepcopy(given)
        if key in self._left and (stored := await self._as_left(key, digest)) is not None:
            return stored
        self._prepare(child)

        async def write(current: ObjectMeta | None) -> Resource:
            try:
                return await self._send(child, current)
            except Invalid as error:
                if current is None or not (fields := _immutable_fields(error)):
                    raise
                if not await self._is_still(current):
                    raise  # a namesake's uid is immutable too
                if not (recreate and self._is_ours(current)):
                    hint = "pass recreate=True to delete the child and make it again"
                    what = f"apply {self.type.kind} {key_of(child)}"
                    message = printable(f"{what}: {fields} cannot be changed; {hint}")
                    raise Invalid(message, error.status) from None
            return await self._recreate(child, current, fields)

        return await self._make(key, digest, write, adopt=adopt)

    async def ensure(self, given: Resource, *, adopt: bool) -> Resource:
        self._prepare(child := copy.deepcopy(given))
        key = key_of(child)
        if (stored := await self._as_left(key, None)) is not None:
            return stored

        async def write(current: ObjectMeta | None) -> Resource:
            if current is None:
                return await self._send(child, None)
            if not self._is_ours(current):
                # Not by an apply, which would remove whatever this manager applied before.
                adopted = set_owner(PartialObjectMetadata(metadata=current), self.owner.object)
                patch = {
                    "resourceVersion": current.resource_version,
                    "ownerReferences": to_dict(adopted)["metadata"]["ownerReferences"],
                    "labels": child.metadata.labels | current.labels | self._owner_label(),
                }
                patched: Resource = await at(without_filters(self._collection), key).patch_merge(
                    key.name, {"metadata": patch}
                )
                return patched
            stored: Resource | None = await fetch(self._collection, key)
            if stored is None or not self._is_ours(stored.metadata):
                raise self._conflict(key, "it changed while it was read")
            return stored

        return await self._make(key, None, write, adopt=adopt)

    def _key_for(self, given: ObjectMeta) -> ObjectKey:
        namespace = given.namespace or self._default_namespace
        return ObjectKey(namespace if self.type.namespaced else None, given.name)

    async def _as_left(self, key: ObjectKey, digest: bytes | None) -> Resource | None:
        """The child, if nobody has changed it since, and `digest` asks for nothing new."""
        self.wanted.add(key)
        current, left = (await self._find()).get(key), self._left.get(key)
        is_as_left = current and left and current.resource_version == left.version
        if left and is_as_left and digest in (None, left.digest):
            return unread_copy(left.stored)
        return None

    async def _make(
        self,
        key: ObjectKey,
        digest: bytes | None,
        write: Callable[[ObjectMeta | None], Awaitable[Resource]],
        *,
        adopt: bool,
    ) -> Resource:
        """`write` gets the child that exists, which is ours or may be adopted."""
        self.wanted.add(key)
        found = await self._find()
        current = found.get(key)

        async def attempt() -> Resource:
            nonlocal current
            try:
                return await write(current)
            except (Conflict, Invalid, NotFound) as error:
                seen, current = current, await self._metadata(key)
                if current and not self._is_ours(current):
                    await self.owner.check_adoption(
                        self._collection, self.type, current, adopt=adopt
                    )
                if _identity(seen) == _identity(current):
                    raise  # so it was no race
                raise LostRace(error) from None

        stored = await retry_on_conflict(attempt)
        self._left[key] = _Left(digest, stored.metadata.resource_version, unread_copy(stored))
        found[key] = unread_copy(stored).metadata
        return stored

    async def _send(self, child: Resource, current: ObjectMeta | None) -> Resource:
        if current is None:
            await self.owner.check_home(self._collection, self.type, key_of(child))
        child.metadata.resource_version = current.resource_version if current else ABSENT_VERSION
        del child.metadata.uid
        if current:
            child.metadata.uid = current.uid
        stored: Resource = await self._collection.apply(child, force=True)
        return stored

    async def _recreate(self, child: Resource, current: ObjectMeta, fields: str) -> Resource:
        key = key_of(child)
        del child.metadata.uid, child.metadata.resource_version
        # The server checks all else first, so a manifest that could not be made deletes nothing.
        with suppress(AlreadyExists):
            await self._collection.create(child, dry_run=True)
        if current.deletion_timestamp is None:
            await self._delete(key, current, f"to change {fields}")
        if await self._metadata(key) is not None:
            raise self._conflict(key, "it is made again once its deletion has ended")
        return await self._send(child, None)

    async def unwanted(self, wanted: set[ObjectKey]) -> dict[ObjectKey, ObjectMeta]:
        """The children that this field manager made, and that are not `wanted`."""
        found = await self._find()
        return {
            key: child
            for key, child in found.items()
            if key not in wanted
            and child.deletion_timestamp is None
            # A cache's transform may have dropped the list, and then only the server can tell.
            and (self._was_applied(child) or not child.managed_fields)
        }

    async def prune(self, wanted: set[ObjectKey]) -> None:
        for key, seen in (await self.unwanted(wanted)).items():
            await self._prune_one(key, seen if seen.managed_fields else await self._metadata(key))

    async def _prune_one(self, key: ObjectKey, current: ObjectMeta | None) -> None:
        async def attempt() -> None:
            nonlocal current
            if not (current and self._is_ours(current) and self._was_applied(current)):
                return
            try:
                if current.deletion_timestamp is None:
                    await self._delete(key, current, "since it is no longer wanted")
            except Conflict as conflict:
                still = await find(self._collection.metadata_only(), key)
                current = still.metadata if still else None
                raise LostRace(conflict) from None

        await retry_on_conflict(attempt)

    async def _delete(self, key: ObjectKey, current: ObjectMeta, why: str) -> None:
        await at(without_filters(self._collection), key).delete(
            PartialObjectMetadata(metadata=current),
            resource_version=current.resource_version,
            missing_ok=True,
        )
        self._left.pop(key, None)
        logger.info("%s", printable(f"{self.owner}: deleted its {self.type.kind} {key}, {why}"))

    async def _find(self) -> dict[ObjectKey, ObjectMeta]:
        if self._found is not None:
            return self._found
        for cache in self._caches:
            if cache.covers(self._collection, self.type):
                return self._keep(cache.owned_by(self.owner.uid, self._collection))
        async with self._listing:
            return self._keep(await self._list()) if self._found is None else self._found

    def _keep(self, candidates: Sequence[Resource]) -> dict[ObjectKey, ObjectMeta]:
        self._found = {key_of(c): c.metadata for c in candidates if self._is_ours(c.metadata)}
        for key in self._left.keys() - self._found.keys():
            del self._left[key]
        return self._found

    async def _list(self) -> Sequence[Resource]:
        collection = self._collection
        for label in self._owner_label().items():
            collection = collection.with_label(*label)
        with suppress(UnknownResource):  # its CRD is not installed, so there is none
            return await collection.metadata_only().list()
        return []

    async def _metadata(self, key: ObjectKey) -> ObjectMeta | None:
        found = await fetch(self._collection.metadata_only(), key)
        return found.metadata if found else None

    async def _is_still(self, seen: ObjectMeta) -> bool:
        key = ObjectKey(seen.namespace or None, seen.name)
        return _identity(await self._metadata(key)) == _identity(seen)

    def _owner_label(self) -> dict[str, str]:
        return {} if self.owner.namespace else {_OWNER_LABEL: self.owner.uid}

    def _is_ours(self, child: ObjectMeta) -> bool:
        controller = controller_of(child)
        return controller is not None and controller.uid == self.owner.uid

    def _was_applied(self, child: ObjectMeta) -> bool:
        ours = manager_of(self._collection), "Apply"
        return any(
            (e.manager, e.operation) == ours and not e.subresource for e in child.managed_fields
        )

    def _conflict(self, key: ObjectKey, message: str) -> Exception:
        status = {"code": 409, "reason": "Conflict", "message": message}
        return api_error(f"{self.type.kind} {key} of {self.owner}", status)


def _digest(manifest: bytes) -> bytes:
    """Of what it asks for, in whatever order."""
    plain = parse(manifest)
    for key in ("uid", "resourceVersion", "managedFields"):
        (plain.get("metadata") or {}).pop(key, None)
    return hashlib.sha256(msgspec.json.encode(plain, order="sorted")).digest()


def _identity(child: ObjectMeta | None) -> tuple[str, str | None] | None:
    return (child.uid, child.resource_version) if child else None


def _immutable_fields(error: Invalid) -> str:
    """The fields that the error is about, if all are refused because they cannot change."""
    causes = error.causes
    # Without the quoted values, which may say anything.
    words = (_QUOTED.sub("", str(cause.get("message"))) for cause in causes)
    if not all(map(_IMMUTABLE.search, words)):
        return ""
    return ", ".join(dict.fromkeys(str(cause.get("field")) for cause in causes))
