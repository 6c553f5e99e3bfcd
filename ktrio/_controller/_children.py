"""`children`: make what an object should own, and delete what it no longer should."""

import copy
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar, overload

import trio

from ktrio._client import Collection, known_type, server_of
from ktrio._controller._call import CurrentCall, current_call
from ktrio._controller._child_set import ChildSet
from ktrio._controller._objects import check_referable
from ktrio._controller._outcomes import outcome_of
from ktrio._controller._owner import Owner
from ktrio._core import ObjectKey, check_type, describe_type, leaves, printable
from ktrio.models import Object, Resource, from_dict, to_dict

T = TypeVar("T", bound=Resource)

logger = logging.getLogger("ktrio")

#: The kinds of owner and child that have been pruned or warned of, and so need no warning.
_heard_of = trio.lowlevel.RunVar[set[tuple[str, str]]]("ktrio.pruned_kinds")


@asynccontextmanager
async def children(owner: Resource, *collections: Collection[Any]) -> AsyncIterator["Children"]:
    """Open a block in which to make the children of `owner` in `collections`.

    Kubernetes deletes them with their owner. Before that, nothing is deleted unless the block
    calls `prune()`. A namespaced owner's children are in its namespace, whatever the collection's
    is.

    In a reconcile, the children are looked up in the cache of `owns`. Where there is none, they
    are listed: in the owner's namespace, or for a cluster-scoped owner by a label.
    """
    check_type("owner", owner, Resource)
    check_referable(owner)
    if not collections:
        raise ValueError("children needs a collection for each kind of child")
    for collection in collections:
        check_type("each collection", collection, Collection)
    call = current_call()
    is_reconciled = call is not None and call.uid == owner.metadata.uid
    server = server_of(call.cache.informer.collection) if call and is_reconciled else None
    parent = Owner(copy.deepcopy(owner), server)
    await trio.lowlevel.checkpoint()
    kinds = [ChildSet(parent, c, known_type(c) or await c.resolve(), call) for c in collections]
    if len({(kind.type.group, kind.type.plural) for kind in kinds}) < len(kinds):
        raise ValueError("children takes one collection for each kind")
    block = Children(parent, kinds)
    waits = call is not None and not call.lasts
    if call and waits:
        call.blocks.append(block)
    try:
        yield block
    except BaseException as error:
        block._unfinished += outcome_of(leaves(error)) is None
        if not (waits or block._unfinished):
            await _finish([block])
        raise
    finally:
        block._open = False
    if not waits:
        await _finish([block])


async def prune_now(call: CurrentCall) -> None:
    """The user's function has ended, and has not failed."""
    blocks, call.blocks = call.blocks, []
    if blocks:
        call.remember().trim()
    await _finish(blocks)


async def _finish(blocks: Sequence["Children"]) -> None:
    """Prune for the blocks of one call. After any failure, what is wanted is not all known."""
    if any(block._unfinished for block in blocks):
        return
    wanted: defaultdict[tuple[str, str], set[ObjectKey]] = defaultdict(set)
    for kind in (kind for block in blocks for kind in block._kinds):
        wanted[kind.type.group, kind.type.plural] |= kind.wanted
    try:
        heard_of = _heard_of.get()
    except LookupError:
        _heard_of.set(heard_of := set())
    for block in sorted(blocks, key=lambda block: not block._prunes):
        for kind in block._kinds:
            pair, spared = (
                (block._owner.object.kind, kind.type.kind),
                wanted[kind.type.group, kind.type.plural],
            )
            if block._prunes:
                heard_of.add(pair)
                await kind.prune(spared)
            elif pair not in heard_of and (left := await kind.unwanted(spared)):
                heard_of.add(pair)
                message = (
                    f"{block._owner} keeps its {kind.type.kind} {min(map(str, left))}, which "
                    "was not applied this time. To delete such children, call children.prune() "
                    "in the block"
                )
                logger.warning("%s", printable(message))


class Children:
    """The children of one owner. `ktrio.children` makes it."""

    def __init__(self, owner: Any, kinds: Sequence[Any]) -> None:
        self._owner: Owner = owner
        self._kinds: Sequence[ChildSet] = kinds
        self._open = True
        self._prunes = False
        #: Writes that failed or still run. What the owner wants is then not all there.
        self._unfinished = 0

    def __repr__(self) -> str:
        return printable(f"<Children of {self._owner}>")

    @overload
    async def apply(self, child: T, *, adopt: bool = False, recreate: bool = False) -> T: ...
    @overload
    async def apply(
        self, child: Mapping[str, Any], *, adopt: bool = False, recreate: bool = False
    ) -> Any: ...
    async def apply(
        self, child: Resource | Mapping[str, Any], *, adopt: bool = False, recreate: bool = False
    ) -> Any:
        """Create or update `child`, and return it as stored.

        It is a forced server-side apply that also sets the namespace and the owner. In a
        reconcile, nothing is sent if the child is as the last call left it. Raises `NotOwned`, and
        changes nothing, if an object of that name exists that the owner does not control.

        Args:
            child: A model, or a dict.
            adopt: Take over an object of that name, if nothing controls it.
            recreate: If the change is to a field that cannot change, such as a Job's template,
                delete the child and make it again. The new manifest is checked first.
        """
        return await self._make(
            child, lambda kind, body: kind.apply(body, adopt=adopt, recreate=recreate)
        )

    @overload
    async def ensure(self, child: T, *, adopt: bool = False) -> T: ...
    @overload
    async def ensure(self, child: Mapping[str, Any], *, adopt: bool = False) -> Any: ...
    async def ensure(self, child: Resource | Mapping[str, Any], *, adopt: bool = False) -> Any:
        """Create `child` if it is missing, and return what is stored. It is never overwritten.

        Use it for what is made once, such as a random password. Raises `NotOwned` as `apply` does.

        Args:
            child: A model, or a dict.
            adopt: Take over an object of that name as it is, if nothing controls it.
        """
        return await self._make(child, lambda kind, body: kind.ensure(body, adopt=adopt))

    def prune(self) -> None:
        """Say that these are all of the children, so that the others are deleted.

        That happens when the reconcile returns or raises `Later` or `Stalled`, and outside a
        reconcile when the block ends. It spares whatever any block of the call applied or ensured,
        and whatever this field manager never did. After an error, even a caught one, nothing is
        deleted.
        """
        self._check_open()
        self._prunes = True

    def _check_open(self) -> None:
        if not self._open:
            raise trio.ClosedResourceError("the children block has ended")
        self._owner.check_not_collected()

    async def _make(
        self,
        child: Resource | Mapping[str, Any],
        write: Callable[[ChildSet, Resource], Awaitable[Resource]],
    ) -> Resource:
        self._unfinished += self._open
        self._check_open()
        await trio.lowlevel.checkpoint()
        if not isinstance(child, Resource | Mapping):
            raise ValueError(f"expected a model or a dict, not {describe_type(child)}")
        body = child if isinstance(child, Resource) else from_dict(Object, child)
        stored = await write(self._kind_of(body), body)
        if isinstance(child, Resource) and not isinstance(stored, type(child)):
            stored = from_dict(type(child), to_dict(stored))
        self._unfinished -= 1
        return stored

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
