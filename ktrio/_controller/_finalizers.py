"""Add and remove one finalizer, leaving those of other controllers as they are."""

from collections.abc import Callable
from typing import TypeVar

import trio

from ktrio._client import Collection
from ktrio._core import (
    Conflict,
    LostRace,
    NotFound,
    retry_on_conflict,
    suppress_missing,
)
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)


async def add_finalizer(collection: Collection[T], obj: T, finalizer: str) -> T:
    """Hold up the deletion of `obj`. Returns it as stored; sends nothing if it has the finalizer.

    Raises `NotFound` if the object is gone, and `Invalid` if its deletion has begun: either way
    nothing would clean up, so do not go on.
    """
    return await _edit(
        collection, obj, lambda names: names if finalizer in names else [*names, finalizer]
    )


async def remove_finalizer(collection: Collection[T], obj: T, finalizer: str) -> None:
    """Let the deletion of `obj` go ahead. It is no error if the finalizer or the object is gone."""
    with suppress_missing():
        await _edit(collection, obj, lambda names: [name for name in names if name != finalizer])


async def _edit(collection: Collection[T], obj: T, change: Callable[[list[str]], list[str]]) -> T:
    await trio.lowlevel.checkpoint()
    name, uid = obj.metadata.name, obj.metadata.uid
    if not (uid and obj.metadata.resource_version):
        raise ValueError(f"{name!r} has no uid or version: use an object read from the server")
    if obj.metadata.namespace:
        collection = collection.in_namespace(obj.metadata.namespace)
    stale = False

    async def attempt() -> T:
        nonlocal obj, stale
        if stale:
            obj = await collection.get(name)
            if obj.metadata.uid != uid:
                message = f"change the finalizers of {name!r}: it was deleted and created again"
                status = {"code": 404, "reason": "NotFound", "details": {"name": name}}
                raise NotFound(message, status)
        if (wanted := change(obj.metadata.finalizers)) == obj.metadata.finalizers:
            return obj
        # A merge patch replaces the whole list, so it must rest on the version that we read.
        metadata = {"finalizers": wanted, "resourceVersion": obj.metadata.resource_version}
        try:
            return await collection.patch_merge(name, {"metadata": metadata})
        except Conflict as conflict:
            stale = True
            raise LostRace(conflict) from None

    return await retry_on_conflict(attempt)
