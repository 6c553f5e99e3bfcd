"""Add and remove one finalizer, leaving those of other controllers as they are."""

from collections.abc import Callable
from typing import TypeVar

import trio

from ktrio._client import Collection, without_filters
from ktrio._controller._lookup import at
from ktrio._core import (
    Conflict,
    LostRace,
    NotFound,
    key_of,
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
    return await protect(collection, obj, finalizer, None)


async def protect(
    collection: Collection[T],
    obj: T,
    finalizer: str,
    annotate: Callable[[T], dict[str, str]] | None,
) -> T:
    """Add the finalizer, and in the same write the annotations that `annotate` gives."""

    def add(names: list[str]) -> list[str]:
        return names if finalizer in names else [*names, finalizer]

    return await _edit(collection, obj, add, annotate)


async def remove_finalizer(collection: Collection[T], obj: T, finalizer: str) -> None:
    """Let the deletion of `obj` go ahead. It is no error if the finalizer or the object is gone."""
    with suppress_missing():
        await _edit(collection, obj, lambda names: [name for name in names if name != finalizer])


async def _edit(
    collection: Collection[T],
    obj: T,
    change: Callable[[list[str]], list[str]],
    annotate: Callable[[T], dict[str, str]] | None = None,
) -> T:
    await trio.lowlevel.checkpoint()
    name, uid = obj.metadata.name, obj.metadata.uid
    if not (uid and obj.metadata.resource_version):
        raise ValueError(f"{name!r} has no uid or version: use an object read from the server")
    collection = at(without_filters(collection), key_of(obj))
    stale = False

    async def attempt() -> T:
        nonlocal obj, stale
        if stale:
            obj = await collection.get(name)
            if obj.metadata.uid != uid:
                message = f"change the finalizers of {name!r}: it was deleted and created again"
                status = {"code": 404, "reason": "NotFound", "details": {"name": name}}
                raise NotFound(message, status)
        wanted = change(obj.metadata.finalizers)
        if wanted == obj.metadata.finalizers and annotate is None:
            return obj
        # A merge patch replaces the whole list, so it must rest on the version that we read.
        metadata: dict[str, object] = {"resourceVersion": obj.metadata.resource_version}
        metadata |= {"finalizers": wanted} | ({"annotations": annotate(obj)} if annotate else {})
        try:
            return await collection.patch_merge(name, {"metadata": metadata})
        except Conflict as conflict:
            stale = True
            raise LostRace(conflict) from None

    return await retry_on_conflict(attempt)
