"""`Owner`: whether an object may be given children, and may take over one that exists."""

from contextlib import suppress
from typing import Any

from ktrio._client import Collection, client_of, server_of
from ktrio._controller._lookup import fetch
from ktrio._core import (
    Forbidden,
    NotOwned,
    ObjectKey,
    UnknownResource,
    api_error,
    key_of,
    printable,
)
from ktrio._model import ResourceType
from ktrio.models import Resource
from ktrio.models.meta_v1 import ObjectMeta, OwnerReference

#: The finalizers with which the garbage collector deletes the children first, or lets them go.
_COLLECTING = {"foregroundDeletion": "in the foreground", "orphan": "with its children orphaned"}


class Owner:
    """`server` is the address that `object` is known to have come from, if any."""

    def __init__(self, object: Resource, server: str | None) -> None:
        self.object = object
        self.uid = object.metadata.uid
        self.namespace = object.metadata.namespace
        self._server = server
        self._seen_at = {server}

    def __str__(self) -> str:
        return f"{self.object.kind} {key_of(self.object)}"

    def check_not_collected(self) -> None:
        metadata = self.object.metadata
        for finalizer, how in _COLLECTING.items():
            if metadata.deletion_timestamp is not None and finalizer in metadata.finalizers:
                message = f"it is being deleted {how}, so they cannot be changed until that is done"
                status = {"code": 409, "reason": "Conflict", "message": message}
                raise api_error(f"the children of {self}", status)

    async def check_home(
        self, children: Collection[Any], type: ResourceType, key: ObjectKey
    ) -> None:
        """Before a child is made: in a cluster that lacks its owner, it would be collected."""
        server = server_of(children)
        if server in self._seen_at:
            return
        try:
            is_there = await self._read(children) is not None
        except Forbidden:
            is_there = self._server is None  # another address is the only evidence that there is
        if not is_there:
            if taken := await fetch(children.metadata_only(), key):
                raise self._not_owned(type, taken.metadata)
            raise ValueError(
                printable(
                    f"{self} is not at {server}, so Kubernetes would delete the {type.kind} {key} "
                    "at once: a child must be in the cluster of an owner that exists"
                )
            )
        self._seen_at.add(server)

    async def check_adoption(
        self, children: Collection[Any], type: ResourceType, child: ObjectMeta, *, adopt: bool
    ) -> None:
        """Raise `NotOwned`, unless `child`, which is not ours, may become so."""
        if adopt and controller_of(child) is None and child.deletion_timestamp is None:
            # Asked afresh, since an owner that was deleted with its children orphaned looks alive
            # in a cache, and the garbage collector would then delete what was meant to stay.
            current = await self._read(children)
            if current and current.metadata.deletion_timestamp is None:
                return
        raise self._not_owned(type, child, hint=not adopt)

    async def _read(self, beside: Collection[Any]) -> Resource | None:
        owners = client_of(beside).resource(
            api_version=self.object.api_version, kind=self.object.kind
        )
        with suppress(UnknownResource):
            found = await fetch(owners.metadata_only(), key_of(self.object))
            return found if found and found.metadata.uid == self.uid else None
        return None

    def _not_owned(self, type: ResourceType, child: ObjectMeta, *, hint: bool = False) -> NotOwned:
        owner, other = self.object, controller_of(child)
        if other is None:
            whose = "nothing controls it" + "; adopt=True would take it over" * hint
        elif (other.kind, other.name) == (owner.kind, owner.metadata.name):
            whose = f"it belongs to another {other.kind} of that name, with the uid {other.uid}"
        else:
            whose = f"it belongs to {other.kind} {other.name}"
        key = ObjectKey(child.namespace or None, child.name)
        what = f"{type.kind} {key} is no child of {owner.kind} {owner.metadata.name}"
        return NotOwned(printable(f"{what}: {whose}"))


def controller_of(child: ObjectMeta) -> OwnerReference | None:
    return next((r for r in child.owner_references if r.controller), None)
