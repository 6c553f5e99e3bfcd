"""After an apply, make its fields the applier's alone, so that they go when it drops them.

The server keeps a field while anyone owns it, and whoever set it first by `create` or by kubectl
stays an owner for good. Only the applied fields are taken from them: the rest is not ours to drop.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import attrs

from ktrio._client._bodies import Reference
from ktrio._client._managed_fields import (
    Entry,
    FieldSet,
    applied_fields,
    beside,
    entries_of,
    fields_of,
    is_client_side_apply,
    locate,
    union,
    updaters_of,
    without,
)
from ktrio._client._merge import pointer
from ktrio._client._scope import Target
from ktrio._client._writes import Writer
from ktrio._core import (
    ApiError,
    Conflict,
    LostRace,
    TooLarge,
    is_missing,
    is_transient,
    retry_on_conflict,
)
from ktrio._model import Resource, to_dict, to_json
from ktrio._transport import ignoring_warnings, warn

_MAX_TRIALS = 12

Steps = tuple[str, ...]


async def release(
    writer: Writer, ref: Reference, target: Target, stored: Resource, *, forced: bool
) -> Resource:
    """The object as it is afterwards. Nearly always there is nothing to do, and nothing is sent."""
    if not any(_gives_way(manager, writer) for manager in updaters_of(stored)):
        return stored
    current: Resource | None = stored

    async def attempt() -> Resource:
        nonlocal current
        if current is None or current.metadata.uid != stored.metadata.uid:
            return stored
        entries = entries_of(current)
        ours = applied_fields(entries, writer.manager, writer.subresource)
        first: FieldSet = reduce(
            union, (fields_of(e) for e in entries if _was_first(e, writer)), {}
        )
        left = {s: below for s, below in beside(first, ours) if len(s) > 2 and s[0] != "f:metadata"}
        known = writer.query.backend.not_defaults
        # Force has taken its fields already, so that no overlap shows what it has left behind.
        may_have_left = forced and not left.keys() <= known.get(stored.metadata.uid, set())
        released = _released(entries, ours, writer)
        if released == entries and not may_have_left:
            return current
        defaults = await _defaults(writer, ref, target, to_dict(current), list(left))
        known.keep(stored.metadata.uid, left.keys() - defaults)
        if defaults:
            taken = reduce(union, (_nested(steps, left[steps]) for steps in defaults), ours)
            released = _released(entries, taken, writer)
        if released == entries:
            return current
        try:
            return await writer.set_owners(ref, target, released, current)
        except Conflict as conflict:
            current = await writer.look(ref, target, may_patch=True)
            raise LostRace(conflict) from None

    try:
        return await retry_on_conflict(attempt)
    except TooLarge:
        return stored
    except ApiError as error:
        if is_transient(error):
            raise
        # The owners of a status are changed on the object, which its writer may have no right to.
        if not (is_missing(error) or writer.subresource):
            warn(f"the apply is stored, but a field that the next one drops may stay: {error}")
        return stored


def _gives_way(manager: str | None, writer: Writer) -> bool:
    # Not `before-first-apply`, the owner of all that was written untracked: that may be anyone's.
    name = manager or ""
    return name in (writer.manager, "kubectl") or name.startswith("kubectl-")


def _was_first(entry: Entry, writer: Writer) -> bool:
    is_update = entry.get("operation") == "Update"
    is_same_part = (entry.get("subresource") == "status") == (writer.subresource == "status")
    gives_way = _gives_way(entry.get("manager"), writer) or is_client_side_apply(entry)
    return is_update and is_same_part and gives_way


def _released(entries: list[Entry], taken: FieldSet, writer: Writer) -> list[Entry]:
    changed = [
        entry | {"fieldsV1": without(fields_of(entry), taken)}
        if _was_first(entry, writer)
        else entry
        for entry in entries
    ]
    return [entry for entry in changed if fields_of(entry) or entry in entries]


async def _defaults(
    writer: Writer, ref: Reference, target: Target, stored: dict[str, Any], fields: list[Steps]
) -> list[Steps]:
    """Those of `fields` that are just the server's defaults.

    A `create` owns those too, and they would keep the husk of a container or a probe that we drop.
    They are found by a dry run: removed, they come back.
    """
    fields = [steps for steps in fields if _follow(stored, steps)]
    trial = attrs.evolve(writer, dry_run=True)
    pending, found = [fields] if fields else [], []
    for _ in range(_MAX_TRIALS):
        if not pending:
            break
        batch = pending.pop(0)
        removals = [{"op": "remove", "path": pointer(_follow(stored, s)[0])} for s in batch]
        try:
            with ignoring_warnings():
                result = to_dict(await trial.send_patch("json", ref, to_json(removals), target))
        except ApiError as error:
            if is_transient(error):
                raise
            if half := len(batch) // 2:  # one of them is required
                pending += [batch[:half], batch[half:]]
            continue
        found += [s for s in batch if _follow(result, s)[1:] == _follow(stored, s)[1:]]
    return found


def _nested(steps: Steps, below: FieldSet) -> FieldSet:
    return {steps[0]: _nested(steps[1:], below)} if steps else below


def _follow(value: Any, steps: Steps) -> Sequence[Any]:
    """The path and the value to which `steps` lead, or nothing."""
    path = []
    for step in steps:
        if (key := locate(value, step)) is None:
            return ()
        path.append(key)
        value = value[key]
    return path, value
