"""`CurrentCall`: the call in progress, as its requests and its `children` blocks know it."""

import weakref
from collections.abc import Sequence
from typing import Any

import attrs
import msgspec

from ktrio._cache import CacheView
from ktrio._client import whole_objects
from ktrio._controller._merge import paths_in
from ktrio._controller._status import StatusKeeper, with_metadata
from ktrio._core import ObjectKey
from ktrio._model import to_json
from ktrio._transport import Call, Hook, Reply, Send, current_hooks
from ktrio.models import Resource

_MAX_SETS = 64


@attrs.define(eq=False)
class _Applied:
    """The fields that one controller last applied to one of its objects."""

    controller: str
    paths: set[str]


#: By uid, subresource and field manager. An entry lasts as long as the `Memory` that holds it.
_applied: weakref.WeakValueDictionary[tuple[str, str | None, str], _Applied] = (
    weakref.WeakValueDictionary()
)


@attrs.define
class Memory:
    """What the calls for one object leave for the next."""

    #: For `children`: the children of each set as we left them, and the sets used since `trim`.
    _children: dict[object, dict[ObjectKey, Any]] = attrs.Factory(dict)
    _used: set[object] = attrs.Factory(set)
    applied: dict[tuple[str, str | None, str], _Applied] = attrs.Factory(dict)
    #: For an operator: what the last call read, which has a `close`.
    reads: Any = None

    def children_of(self, child_set: object) -> dict[ObjectKey, Any]:
        if len(self._used) >= _MAX_SETS:  # a task has no end of a call at which to do it
            self.trim()
        self._used.add(child_set)
        return self._children.setdefault(child_set, {})

    def trim(self) -> None:
        """A set's filter may hold a revision, and then each call has new ones."""
        self._children = {key: self._children[key] for key in self._used}
        self._used = set()

    def close(self) -> None:
        self.applied.clear()
        if self.reads is not None:
            self.reads.close()


@attrs.define(eq=False)
class CurrentCall(Hook):
    """As a hook, it keeps the call's writes to its own object safe."""

    controller: str
    cache: CacheView[Any]
    #: The caches of `owns`.
    owned: Sequence[CacheView[Any]]
    key: ObjectKey
    uid: str
    #: A copy of the object as the call was given it, which nobody else has.
    given: Resource | None
    #: Whether it is a task of `run_per_object`, which may never return.
    lasts: bool
    memory: Memory | None = None
    status: StatusKeeper | None = None
    #: For `children`: the blocks whose pruning waits for the call's end.
    blocks: list[Any] = attrs.Factory(list)
    #: For a task: the controllers with a finalizer that run inside it.
    inner: list[Any] = attrs.Factory(list)
    #: The types of the conditions that `set_condition` was asked to set on the object.
    conditions_set: tuple[str, ...] = ()
    ended: bool = False
    _deleted_it: bool = False

    def remember(self) -> Memory:
        self.memory = self.memory or Memory()
        return self.memory

    async def attempt(self, server: str, call: Call, send: Send) -> Reply:
        if (
            self.ended
            or (call.namespace, call.name) != self.key
            or call.resource is None
            or call.subresource not in (None, "status")
            or call.dry_run
            or not self.cache.could_hold(server, call.resource, None)
        ):
            return await send(call)
        self._deleted_it |= call.verb == "delete"
        if self._deleted_it:
            return await send(call)  # so it means whatever has that name next
        sent = self._check_apply(call) if call.verb == "apply" else call
        if self.given is None or call.resource.version != self.cache.type.version:
            return await send(sent)
        if self.status is None:
            self.status = StatusKeeper(whole_objects(self.cache.informer.collection), self.given)
        if call.is_write and call.subresource:
            if self.lasts and (cached := self.cache.read(self.key)):
                self.status.saw(to_json(cached[0]))  # a task is not called again for a status
            return await self.status.write(call, send)
        reply = await send(sent)
        self.status.saw(reply.content, read=True)
        return reply

    def _check_apply(self, call: Call) -> Call:
        """Gives the apply with our uid, without which it would make a deleted object again."""
        body = msgspec.json.decode(call.body or b"{}")
        metadata = body.get("metadata") or {}
        fields = {key: metadata.get(key) for key in ("labels", "annotations", "finalizers")}
        paths = paths_in({**body, "apiVersion": None, "kind": None, "metadata": fields})
        manager = str(dict(call.params).get("fieldManager"))
        slot, mine = (self.uid, call.subresource, manager), self.remember().applied
        last = _applied.get(slot)
        if last is not None and last is mine.get(slot):
            last.paths = paths
        elif last is None or last.paths <= paths:
            _applied[slot] = last = _Applied(self.controller, paths)
            mine[slot] = last
        else:
            raise ValueError(
                f"{call.action}: this would erase {min(last.paths - paths)[1:]!r}, which another "
                f"controller ({last.controller}) applies under the same field manager, "
                f"{manager!r}; give each controller's applies their own field_manager="
            )
        return call if metadata.get("uid") else with_metadata(call, body, uid=self.uid)


def current_call() -> CurrentCall | None:
    """The innermost call that this task works for, unless it has outlived that."""
    for hook in reversed(current_hooks()):
        if isinstance(hook, CurrentCall):
            return None if hook.ended else hook
    return None
