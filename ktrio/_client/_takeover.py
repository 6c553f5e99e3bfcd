"""Apply with `take_over`: what a client-side `kubectl apply` owns becomes the manager's first."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ktrio._client._bodies import Body, Reference
from ktrio._client._scope import Target
from ktrio._client._writes import Writer
from ktrio._core import (
    ApiError,
    Conflict,
    KtrioError,
    LostRace,
    retry_on_conflict,
    suppress_missing,
)
from ktrio._model import to_json
from ktrio.models import Resource, to_dict

#: An entry of `metadata.managedFields`.
Entry = dict[str, Any]

_CLIENT_SIDE = "kubectl-client-side-apply"
_PRECONDITIONS = ("uid", "resourceVersion")
_LAST_APPLIED = "f:kubectl.kubernetes.io/last-applied-configuration"


async def apply_over_kubectl(writer: Writer, obj: Resource | Mapping[str, Any], force: bool) -> Any:
    writer.check_apply()
    if writer.subresource is not None:
        raise ValueError("take_over is for a whole manifest, not for a subresource")
    ref = Reference.to(obj)
    return await writer.query.on_target(
        lambda target: retry_on_conflict(partial(_attempt, writer, ref, force, target))
    )


async def _attempt(writer: Writer, ref: Reference, force: bool, target: Target) -> Any:
    body = ref.body
    assert isinstance(body, Body)
    body.check_type(target.type.api_version, target.type.kind)
    stored = {}
    with suppress_missing():
        stored = to_dict(await writer.read(ref, target))["metadata"]
    entries = stored.get("managedFields") or []
    handed = _handed_over(entries, writer.manager)
    is_stale = any(body.metadata.get(k) not in (None, "", stored.get(k)) for k in _PRECONDITIONS)
    if handed is None or is_stale:
        return await writer.send_apply(body, force, target)
    if writer.dry_run:
        try:
            return await writer.send_apply(body, force, target)
        except Conflict as conflict:
            if not _only_with_kubectl(conflict, entries):
                raise
        return await writer.send_apply(body, True, target)

    async def set_owners(owners: list[Entry], version: str) -> str:
        patch = to_json({"metadata": {"managedFields": owners, "resourceVersion": version}})
        return str((await writer.send_patch("merge", ref, patch, target)).metadata.resource_version)

    # Owners first, so that the content changes in one step and a Deployment rolls out once.
    try:
        version = await set_owners(handed, stored["resourceVersion"])
    except Conflict as conflict:
        raise LostRace(conflict) from None
    if body.metadata.get("resourceVersion"):
        body.metadata["resourceVersion"] = version
    try:
        return await writer.send_apply(body, force, target)
    except ApiError:
        # Or the manager's next apply, which may be a partial one, would erase the rest.
        with suppress(KtrioError):
            await set_owners(entries, version)
        raise


def _is_client_side(entry: Entry) -> bool:
    # An older kubectl, and `create --save-config`, go by other names but leave the annotation.
    annotations = entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:annotations", {})
    return (entry.get("operation"), entry.get("subresource", "")) == ("Update", "") and (
        entry.get("manager") == _CLIENT_SIDE or _LAST_APPLIED in annotations
    )


def _handed_over(entries: list[Entry], manager: str) -> list[Entry] | None:
    """`entries` with kubectl's fields as applied by `manager`, or `None` if kubectl has none."""
    kubectls = [entry for entry in entries if _is_client_side(entry)]
    if not kubectls:
        return None
    own = [
        entry
        for entry in entries
        if (entry.get("manager"), entry.get("operation")) == (manager, "Apply")
        and not entry.get("subresource")
    ]
    first, *others = merged = own + kubectls
    fields = first.get("fieldsV1", {})
    for entry in others:
        fields = _union(fields, entry.get("fieldsV1", {}))
    ours = {**first, "manager": manager, "operation": "Apply", "fieldsV1": fields}
    return [ours, *(entry for entry in entries if entry not in merged)]


def _union(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    union = one | other
    for key in one.keys() & other.keys():
        if one[key] != other[key]:
            # A field without children is in the set by being there; one with them, by a ".".
            union[key] = _union(one[key] or {".": {}}, other[key] or {".": {}})
    return union


def _only_with_kubectl(conflict: Conflict, entries: list[Entry]) -> bool:
    """Whether an apply would have met no conflict after the handover."""
    kubectls = {entry.get("manager") for entry in entries if _is_client_side(entry)}
    named = [re.search(r'"(.*?)"', str(cause.get("message"))) for cause in conflict.causes]
    return bool(named) and all(match and match[1] in kubectls for match in named)
