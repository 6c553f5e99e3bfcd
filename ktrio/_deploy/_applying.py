"""Check and write the members of a set.

Each request is conditional on the version that was seen, or on there being no object. So nobody
else's object is ever written, even one that appears during the deploy.
"""

from contextlib import suppress
from functools import partial
from typing import Any

import attrs

from ktrio._client import ABSENT_VERSION, Client
from ktrio._core import (
    ApiError,
    Forbidden,
    Invalid,
    LostRace,
    NotFound,
    NotOwned,
    UnknownResource,
    is_transient,
    printable,
    retry_on_conflict,
)
from ktrio._deploy._changes import Action, Change, diff_of
from ktrio._deploy._crds import wait_until_served
from ktrio._deploy._entries import STORED_METADATA, Entry, prefix_errors
from ktrio._deploy._kinds import CRD, NAMESPACE, in_stages
from ktrio._deploy._members import other_controller, was_deployed
from ktrio._deploy._prerequisites import Prerequisites
from ktrio._deploy._record import PART_OF
from ktrio._deploy._together import for_each
from ktrio._deploy._turn import Turn
from ktrio._deploy._waiting import wait_for_name
from ktrio.models import Resource, to_dict


@attrs.define(eq=False, repr=False)
class Step:
    entry: Entry
    #: The object as it was before this deploy wrote it.
    live: Resource | None
    #: The server's answer to the dry run, and then to the write.
    result: Resource | None = None
    #: A CRD, as it was once it was in force.
    served: Resource | None = None
    needs_write: bool = True
    #: Why the dry run could not check it.
    unchecked: str = ""
    is_adopted: bool = False

    @property
    def is_new(self) -> bool:
        return self.live is None or self.live.metadata.deletion_timestamp is not None

    def change(self) -> Change:
        action: Action = "unchanged"
        diff = ""
        if self.needs_write:
            before = None if self.is_new else to_dict(self.live)
            after = to_dict(self.result) if self.result else before
            if self.unchecked:
                after = _overlaid(after, self.entry.body)
            diff = diff_of(before, after)
            action = "create" if self.is_new else "update" if diff else "unchanged"
        notes = ["adopted" * self.is_adopted, self.unchecked and f"not checked: {self.unchecked}"]
        return Change(
            action=action,
            api_version=self.entry.api_version,
            kind=self.entry.kind.kind,
            key=self.entry.key,
            diff=diff,
            note="; ".join(filter(None, notes)),
        )


@attrs.frozen(kw_only=True)
class Applier:
    client: Client
    turn: Turn
    manager: str
    adopt: bool
    force: bool
    deadline: float
    _prerequisites: Prerequisites = attrs.field(init=False, factory=Prerequisites)
    #: The Namespaces that do not exist yet, or only until their deletion is complete.
    _new_namespaces: set[str] = attrs.field(init=False, factory=set)
    _new_crds: set[Entry] = attrs.field(init=False, factory=set)

    async def check(self, steps: list[Step]) -> None:
        """Dry-run every step. Raises what is wrong with the first stage that has a fault."""
        for stage in in_stages(steps, lambda step: step.entry.stage):
            await for_each(stage, self._check, keep_going=True)

    async def _check(self, step: Step) -> None:
        entry = step.entry
        with prefix_errors(entry.source):
            if entry.crd in self._new_crds:
                step.live, step.unchecked = None, f"it needs the {entry.crd}"
            elif entry.key.namespace in self._new_namespaces:
                step.live, step.unchecked = None, f"it needs the Namespace {entry.key.namespace}"
                await self._check_elsewhere(entry)
            else:
                await self._dry_run(step)
        if step.is_new and entry.kind == NAMESPACE:
            self._new_namespaces.add(entry.key.name)
        if step.is_new and entry.kind == CRD:
            self._new_crds.add(entry)
        if step.needs_write and (entry.kind != CRD or _changes_spec(step)):
            self._prerequisites.add(entry)

    async def _dry_run(self, step: Step) -> None:
        try:
            step.result = await retry_on_conflict(partial(self._attempt, step, dry_run=True))
        except ApiError as error:
            if not (missing := self._prerequisites.behind(step.entry, error)):
                raise
            step.unchecked = f"it needs {missing}"
            return
        if step.result is None:
            step.unchecked = "the object of its name is still being deleted"
        elif step.entry.crd in self._prerequisites:  # the old schema has judged it
            step.unchecked = f"it needs the {step.entry.crd}"
        elif step.live is not None:
            step.needs_write = _essence(step.live) != _essence(step.result)

    async def _check_elsewhere(self, entry: Entry) -> None:
        """Its namespace cannot judge it yet, but a mistyped field is one in any namespace."""
        home = str(self.turn.key.namespace)
        place = "default" if home in self._new_namespaces else home
        body = self._body(entry, ABSENT_VERSION)
        try:
            collection = entry.collection.in_namespace(place)
            await collection.apply(body, dry_run=True, force=True, field_manager=self.manager)
        except ApiError as error:
            by_policy = "denied" in str(error.status.get("message"))
            is_excused = by_policy or entry.crd in self._prerequisites
            if isinstance(error, Invalid) and not is_excused:
                error.args = (str(error).replace(f"{place}/{entry.key.name}", str(entry.key)),)
                raise

    async def write(self, step: Step) -> None:
        entry = step.entry
        attempt = partial(retry_on_conflict, partial(self._attempt, step, dry_run=False))
        with prefix_errors(entry.source):
            while step.needs_write:
                if result := await self._prerequisites.patiently(entry, attempt, self.deadline):
                    step.result, step.unchecked = result, ""
                    if step.live and step.live.metadata.uid != result.metadata.uid:
                        step.live = None
                    break
                assert step.live is not None
                await wait_for_name(entry.collection, step.live, self.deadline)
                step.live = None
            # Also if it is unchanged, since the deploy that wrote it may have been killed.
            if entry.kind == CRD:
                step.served = await wait_until_served(self.client, entry)

    async def _attempt(self, step: Step, *, dry_run: bool) -> Resource | None:
        """`None` if an object that is being deleted has the name."""
        entry = step.entry
        if step.live is not None and step.live.api_version != entry.api_version:
            step.live = await entry.collection.get_or_none(entry.key.name)
        if (live := step.live) is not None and step.is_new:
            return None
        step.is_adopted = live is not None and self._must_adopt(entry, live)
        if not dry_run:
            await self.turn.confirm()
        try:
            result: Resource = await entry.collection.apply(
                self._body(entry, _version(live)),
                force=self.force or step.is_adopted,
                dry_run=dry_run,
                field_manager=self.manager,
            )
            return result
        except ApiError as error:
            # The server may find another fault before it compares the versions.
            if not (is_transient(error) or isinstance(error, NotFound)):
                with suppress(Forbidden, UnknownResource):
                    step.live = await entry.collection.get_or_none(entry.key.name)
                if _version(step.live) != _version(live):
                    await self.turn.confirm(now=True)  # the change may be a newer deploy's
                    raise LostRace(error) from None
            raise

    def _must_adopt(self, entry: Entry, live: Resource) -> bool:
        """Raises `NotOwned` if it is not the set's, and may not become so."""
        label = live.metadata.labels.get(PART_OF)
        controller = other_controller(live, self.manager)
        if controller and not was_deployed(live, self.turn.id, self.manager):
            named = entry.body["metadata"].get("ownerReferences") or []
            if not any(
                o.controller and o.uid in str(named) for o in live.metadata.owner_references
            ):
                raise NotOwned(printable(f"{entry} exists, and is controlled by the {controller}"))
        if label != self.turn.id and not self.adopt:
            whose = "belongs to another set than" if label else "is not in the set"
            raise NotOwned(
                printable(f"{entry} exists, and {whose} {self.turn.key}; adopt it to take it over")
            )
        return label != self.turn.id

    def _body(self, entry: Entry, version: str | None) -> dict[str, Any]:
        labels = (entry.body["metadata"].get("labels") or {}) | {PART_OF: self.turn.id}
        return entry.fresh_body(labels=labels, resourceVersion=version)


def _version(obj: Resource | None) -> str | None:
    return ABSENT_VERSION if obj is None else obj.metadata.resource_version


def _essence(obj: Resource) -> dict[str, Any]:
    """All that an apply can change. Who owns a field counts, since it decides what goes later."""
    state = to_dict(obj)
    owners = [owner | {"time": None} for owner in state["metadata"].get("managedFields", ())]
    metadata = {k: v for k, v in state["metadata"].items() if k not in STORED_METADATA}
    return state | {"metadata": metadata | {"managedFields": sorted(owners, key=_owner_key)}}


def _owner_key(owner: dict[str, Any]) -> str:
    return str([owner.get(key) for key in ("manager", "operation", "apiVersion", "subresource")])


def _changes_spec(step: Step) -> bool:
    if step.live is None or step.result is None:
        return True
    return step.live.metadata.generation != step.result.metadata.generation


def _overlaid(live: Any, manifest: Any) -> Any:
    """A guess at what an apply gives, for an object that the server could not be asked about."""
    if not isinstance(manifest, dict):
        return manifest
    below = live if isinstance(live, dict) else {}
    return below | {k: _overlaid(below.get(k), v) for k, v in manifest.items() if v is not None}
