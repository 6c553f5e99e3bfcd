"""Remove the keys of a Secret that were last applied as `stringData`, and are left out now.

The server records such a key under `stringData` but stores it in `data`, where nobody owns it and
so no apply removes it. The apply that leaves it out also erases the record, so only the version
before tells it from a key that a webhook has added.
"""

from contextlib import suppress

from ktrio._client._bodies import Reference
from ktrio._client._managed_fields import applied_fields, entries_of, fields_of
from ktrio._client._pages import list_params
from ktrio._client._scope import Scope, Target
from ktrio._client._writes import Writer
from ktrio._core import (
    BadRequest,
    Conflict,
    Expired,
    Forbidden,
    LostRace,
    field_term,
    retry_on_conflict,
)
from ktrio._model import Resource, from_dict, to_dict, to_json
from ktrio.models.meta_v1 import PartialObjectMetadata


async def drop_string_data(
    writer: Writer, ref: Reference, target: Target, stored: Resource
) -> Resource:
    """The applied Secret as it is afterwards. If each of its keys has an owner, nothing is sent."""
    settled, key = writer.query.backend.settled_secrets, (stored.metadata.uid, writer.manager)
    if key in settled or not (unowned := _unowned_keys(stored)):
        return stored
    if writer.dry_run:
        before = await writer.look(ref, target, may_patch=True)
    else:
        before = await _version_before(writer, target, stored)
    applied = applied_fields(entries_of(before), writer.manager, None) if before else {}
    dropped = unowned & {step[2:] for step in applied.get("f:stringData", {})}
    if writer.dry_run:
        return _without(stored, dropped)
    current: Resource | None = stored

    async def attempt() -> Resource:
        nonlocal current
        if current is None or current.metadata.uid != stored.metadata.uid:
            return stored
        if not (keys := dropped & _unowned_keys(current)):
            return current
        metadata = {"resourceVersion": current.metadata.resource_version}
        patch = to_json({"metadata": metadata, "data": dict.fromkeys(keys)})
        try:
            patched: Resource = await writer.send_patch("merge", ref, patch, target)
        except Conflict as conflict:
            current = await writer.look(ref, target, may_patch=True)
            raise LostRace(conflict) from None
        return patched

    result = await retry_on_conflict(attempt)
    settled.keep(key, None)
    return result


def _unowned_keys(secret: Resource) -> set[str]:
    parts = [
        fields_of(e).get(p, {}) for e in entries_of(secret) for p in ("f:data", "f:stringData")
    ]
    return set(to_dict(secret).get("data") or ()) - {step[2:] for part in parts for step in part}


def _without(secret: Resource, keys: set[str]) -> Resource:
    plain = to_dict(secret)
    plain["data"] = {key: value for key, value in plain["data"].items() if key not in keys}
    return from_dict(type(secret), plain)


async def _version_before(writer: Writer, target: Target, stored: Resource) -> Resource | None:
    """Its metadata, unless the user may not list or the server's history does not reach."""
    metadata = stored.metadata
    if not (version := metadata.resource_version or "").isdecimal():
        return None
    name = frozenset({field_term("metadata.name", metadata.name)})
    scope = Scope(namespace=metadata.namespace, fields=name, metadata_only=True)
    past = Target(target.type, PartialObjectMetadata, scope)
    call = past.on_all("list", "GET", list_params(None, None, str(int(version) - 1)))
    with suppress(Forbidden, Expired, BadRequest):
        found: list[Resource] = (await writer.query.request_page(past, call)).objects()
        return next((obj for obj in found if obj.metadata.uid == metadata.uid), None)
    return None
