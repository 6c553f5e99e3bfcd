"""Decide what becomes of the members that have left a set, and delete those that go."""

from collections.abc import Awaitable, Callable
from functools import partial

import attrs

from ktrio._client import Client
from ktrio._core import Conflict, LostRace, UnknownResource, key_of, retry_on_conflict
from ktrio._deploy._changes import Action, Change, diff_of
from ktrio._deploy._kinds import (
    CRD,
    HOLDS_DATA,
    NAMESPACE,
    GroupKind,
    deletion_stage_of,
    in_stages,
    needs_controller,
)
from ktrio._deploy._members import collection_of, other_controller, was_deployed
from ktrio._deploy._together import for_each
from ktrio._deploy._turn import Turn
from ktrio._deploy._waiting import Waiter
from ktrio.models import Resource, to_dict


@attrs.define(eq=False, repr=False)
class Leaver:
    obj: Resource
    #: Why it stays; empty if it goes.
    kept: str

    @property
    def place(self) -> tuple[GroupKind, str | None]:
        return GroupKind.of(self.obj), self.obj.metadata.namespace or None

    def change(self) -> Change:
        action: Action = "keep" if self.kept else "delete"
        return Change(
            action=action,
            api_version=self.obj.api_version,
            kind=self.obj.kind,
            key=key_of(self.obj),
            diff="" if self.kept else diff_of(to_dict(self.obj), None),
            note=self.kept,
        )


@attrs.frozen(kw_only=True)
class Pruner:
    client: Client
    turn: Turn
    manager: str
    prune_data: bool

    def leavers(
        self, dropped: list[Resource], staying: set[tuple[GroupKind, str | None]]
    ) -> list[Leaver]:
        """In the order of their deletion. `staying` has the places of the rest of the set."""
        ours = [obj for obj in dropped if was_deployed(obj, self.turn.id, self.manager)]
        ours.sort(key=lambda obj: (self._stage(obj), obj.kind, str(key_of(obj))))
        leavers, staying = [], set(staying)
        for obj in ours:
            leaver = Leaver(obj, "")
            if obj.metadata.deletion_timestamp is None:
                leaver.kept = self._reason_to_keep(obj, staying)
            elif not needs_controller(obj):
                continue
            if leaver.kept:
                staying.add(leaver.place)
            leavers.append(leaver)
        return leavers

    def _reason_to_keep(self, obj: Resource, staying: set[tuple[GroupKind, str | None]]) -> str:
        kind = GroupKind.of(obj)
        if controller := other_controller(obj, self.manager):
            return f"it is controlled by the {controller}"
        if kind == NAMESPACE and any(obj.metadata.name == namespace for _, namespace in staying):
            return "the set still has objects in it"
        if self._is_home(obj) and staying:
            return "the set's record is in it"
        if kind == CRD:
            spec = to_dict(obj)["spec"]
            if GroupKind(spec["names"]["kind"], spec["group"]) in {kind for kind, _ in staying}:
                return "the set still has objects of its kind"
        if kind in HOLDS_DATA and not self.prune_data:
            return "it may hold data"
        return ""

    async def prune(
        self, leavers: list[Leaver], waiter: Waiter, tell: Callable[[Change], Awaitable[None]]
    ) -> None:
        if doomed := [leaver.obj for leaver in leavers if not leaver.kept]:
            await self.turn.announce(doomed)
        for stage in in_stages(leavers, lambda leaver: self._stage(leaver.obj)):
            held: list[Resource] = []

            async def delete(leaver: Leaver, held: list[Resource] = held) -> None:
                if not leaver.kept:
                    left = await retry_on_conflict(partial(self._delete, leaver))
                    if left is not None and needs_controller(left):
                        held.append(left)
                await tell(leaver.change())

            await for_each(stage, delete)
            await waiter.until_gone(held)

    def _stage(self, obj: Resource) -> int:
        """The record goes with its namespace, which so must be the very last."""
        return deletion_stage_of(obj) + self._is_home(obj)

    def _is_home(self, obj: Resource) -> bool:
        return (GroupKind.of(obj), obj.metadata.name) == (NAMESPACE, self.turn.key.namespace)

    async def _delete(self, leaver: Leaver) -> Resource | None:
        """The object, if finalizers hold it."""
        obj, collection = leaver.obj, collection_of(self.client, leaver.obj)
        if obj.metadata.deletion_timestamp is not None:
            return obj
        await self.turn.confirm()
        try:
            version = obj.metadata.resource_version
            left: Resource | None = await collection.delete(
                obj, resource_version=version, missing_ok=True
            )
            return left
        except UnknownResource:
            return None
        except Conflict as conflict:
            if (current := await collection.get_or_none(obj)) is None:
                return None
            # After the read: the change may be that of a newer deploy, which wants the object.
            await self.turn.confirm(now=True)
            leaver.obj = current
            if not was_deployed(current, self.turn.id, self.manager):
                leaver.kept = "it has left the set"
            elif controller := other_controller(current, self.manager):
                leaver.kept = f"it is controlled by the {controller}"
            else:
                raise LostRace(conflict) from None
            return None
