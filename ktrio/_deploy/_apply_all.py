"""Apply a mixed set of objects in an order that works."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import attrs
import trio

from ktrio._client import Client
from ktrio._core import ApiError, Conflict, check_trio, check_type
from ktrio._deploy._crds import wait_until_served
from ktrio._deploy._entries import Entry, prefix_errors, read_entries
from ktrio._deploy._kinds import CRD, in_stages
from ktrio._deploy._manifests import Manifest
from ktrio._deploy._prerequisites import Prerequisites
from ktrio._deploy._waiting import wait_for_name
from ktrio._transport import warn
from ktrio.models import Object, Resource, builtin_model, from_dict

#: For an object that is being deleted, and for a webhook's pods.
_PATIENCE = 30.0


async def apply_all(
    client: Client,
    objects: Iterable[Manifest | Resource | Mapping[str, Any]],
    *,
    force: bool = False,
    take_over: bool = False,
    dry_run: bool = False,
    field_manager: str | None = None,
) -> list[Resource]:
    """Server-side apply `objects`, one by one. Returns them as stored, in the order given.

    Names and kinds are checked before anything is written. An object goes after what it may
    depend on, and a CRD is in force before the next stage begins. The first error is raised, and
    names the object's source; what was applied until then stays. An object that is being deleted
    is made again once it has gone, and raises `WaitFailed` if that takes over 30 s.

    To check all first, wait until it is ready and delete what was dropped, use `deploy`.

    Args:
        client: The cluster. An object that names no namespace goes into the client's.
        objects: `Manifest`s, models or dicts. None at all is a `ManifestError`.
        force: Take over fields that another manager owns, in place of raising `Conflict`.
        take_over: For objects that a plain `kubectl apply` made: all that kubectl applied
            becomes this manager's, so whatever of it a manifest leaves out is removed.
        dry_run: Have the server check each object and store none. One that needs an earlier one
            to be stored is returned as it was given, and an `ApiWarning` names it.
        field_manager: The owner of the fields, in place of the client's.
    """
    check_trio()
    check_type("client", client, Client)
    entries = await read_entries(client, objects, client.namespace)
    batch = _Batch(force, take_over, dry_run, field_manager)
    stored: dict[Entry, Resource] = {}
    for stage in in_stages(entries, lambda entry: entry.stage):
        for entry in stage:
            with prefix_errors(entry.source):
                stored[entry] = await batch.apply(entry)
        for entry in stage:
            if entry.kind == CRD and not dry_run:
                with prefix_errors(entry.source):
                    await wait_until_served(client, entry)
    if batch.unchecked:
        warn(f"the dry run could not check {'; '.join(batch.unchecked)}")
    return [stored[entry] for entry in entries]


@attrs.frozen
class _Batch:
    force: bool
    take_over: bool
    dry_run: bool
    field_manager: str | None
    prerequisites: Prerequisites = attrs.Factory(Prerequisites)
    unchecked: list[str] = attrs.Factory(list)

    async def apply(self, entry: Entry) -> Resource:
        before = await entry.collection.get_or_none(entry.key.name) if entry.kind == CRD else None
        stored = await (self._check(entry) if self.dry_run else self._write(entry))
        # A CRD that stays as it is must not excuse its objects' mistakes.
        if before is None or before.metadata.generation != stored.metadata.generation:
            self.prerequisites.add(entry)
        return stored

    async def _check(self, entry: Entry) -> Resource:
        missing: str | None = f"the {entry.crd}"  # whose old schema is no judge
        if entry.crd not in self.prerequisites:
            try:
                return await self._send(entry)
            except ApiError as error:
                if not (missing := self.prerequisites.behind(entry, error)):
                    raise
        self.unchecked.append(f"{entry}, which needs {missing}")
        model = builtin_model(entry.api_version, entry.kind.kind) or Object
        place = {"namespace": entry.key.namespace} if entry.key.namespace else {}
        return from_dict(model, entry.fresh_body(**place))

    async def _write(self, entry: Entry) -> Resource:
        deadline = trio.current_time() + _PATIENCE
        while True:
            stored = await self.prerequisites.patiently(entry, partial(self._send, entry), deadline)
            if stored.metadata.deletion_timestamp is None:
                return stored
            await wait_for_name(entry.collection, stored, deadline)

    async def _send(self, entry: Entry) -> Resource:
        apply = partial(
            entry.collection.apply,
            force=self.force,
            take_over=self.take_over,
            dry_run=self.dry_run,
            field_manager=self.field_manager,
        )
        try:
            stored: Resource = await apply(entry.body)
        except Conflict:
            # The uid in a saved copy guards a namesake. With none there, the copy is restored.
            is_copy = entry.body["metadata"].get("uid")
            if not is_copy or await entry.collection.get_or_none(entry.key.name) is not None:
                raise
            stored = await apply(entry.fresh_body())
        return stored
