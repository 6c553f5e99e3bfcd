"""`children`: apply what an object should own, and delete what it no longer should."""

import copy
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar, overload

import trio

from ktrio._client import Collection
from ktrio._controller._child_set import ChildSet
from ktrio._controller._objects import check_referable
from ktrio._core import (
    check_type,
    describe_type,
    key_of,
    printable,
)
from ktrio.models import Object, Resource, from_dict, to_dict

T = TypeVar("T", bound=Resource)


@asynccontextmanager
async def children(owner: Resource, *collections: Collection[Any]) -> AsyncIterator["Children"]:
    """Make the children of `owner` in `collections` exactly those that the block applies.

    When the block ends, the others that `owner` controls are deleted. Nothing is deleted if the
    block raised or an apply failed. For an owner that is being deleted, nothing is applied or
    deleted. A namespaced owner's children are in its namespace, whatever the collection's is.

    In a reconcile, the children are looked up in the cache of `owns`. Where there is none, they
    are listed: in the owner's namespace, or for a cluster-scoped owner by a label.
    """
    check_type("owner", owner, Resource)
    check_referable(owner)
    if not collections:
        raise ValueError("children needs a collection for each kind of child")
    for collection in collections:
        check_type("each collection", collection, Collection)
    owner = copy.deepcopy(owner)
    kinds = [ChildSet(owner, c, await c.resolve()) for c in collections]
    if len({(kind.type.group, kind.type.plural) for kind in kinds}) < len(kinds):
        raise ValueError("children takes one collection for each kind")
    block = Children(owner, kinds)
    try:
        yield block
    finally:
        block._open = False
    if not block._unfinished and owner.metadata.deletion_timestamp is None:
        for kind in kinds:
            await kind.prune()


class Children:
    """The children of one owner. `ktrio.children` makes it."""

    def __init__(self, owner: Resource, kinds: Sequence[Any]) -> None:
        self._owner = owner
        self._kinds: Sequence[ChildSet] = kinds
        self._open = True
        #: Applies that failed or still run. What the owner wants is then not all there.
        self._unfinished = 0

    def __repr__(self) -> str:
        return printable(f"<Children of {self._owner.kind} {key_of(self._owner)}>")

    @overload
    async def apply(self, child: T) -> T: ...
    @overload
    async def apply(self, child: Mapping[str, Any]) -> Any: ...
    async def apply(self, child: Resource | Mapping[str, Any]) -> Any:
        """Create or update `child`, a model or a dict, and return it as stored.

        It is a forced server-side apply that also sets the namespace and the owner. Raises
        `NotOwned`, and changes nothing, if an object of that name exists that the owner does not
        control. For an owner that is being deleted, `child` is returned unsent.
        """
        if not self._open:
            raise trio.ClosedResourceError("the children block has ended")
        self._unfinished += 1
        await trio.lowlevel.checkpoint()
        if not isinstance(child, Resource | Mapping):
            raise ValueError(f"expected a model or a dict, not {describe_type(child)}")
        body = copy.deepcopy(child) if isinstance(child, Resource) else from_dict(Object, child)
        kind = self._kind_of(body)
        kind.prepare(body)
        if self._owner.metadata.deletion_timestamp is None:
            stored = await kind.apply(body)
            if isinstance(child, Resource) and not isinstance(stored, type(child)):
                stored = from_dict(type(child), to_dict(stored))
            body = stored
        self._unfinished -= 1
        return body

    def _kind_of(self, child: Resource) -> ChildSet:
        group = child.api_version.rpartition("/")[0]
        fitting = [
            kind
            for kind in self._kinds
            if child.kind in ("", kind.type.kind)
            and (not child.api_version or group == kind.type.group)
        ]
        if len(fitting) != 1:
            given = ", ".join(kind.type.kind for kind in self._kinds)
            problem = "does not say its kind" if fitting else f"is a {child.kind}"
            raise ValueError(f"{child.metadata.name!r} {problem}, and the children are: {given}")
        return fitting[0]
