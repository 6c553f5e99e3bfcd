"""What `Collection`'s patches send. Given an object, they never change a newer one of its name."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from ktrio._client._apply import ABSENT_VERSION
from ktrio._client._bodies import Reference
from ktrio._client._refusals import is_stale
from ktrio._client._scope import Target
from ktrio._client._writes import PatchStyle, Writer
from ktrio._core import ApiError, Conflict, Forbidden, Invalid, LostRace, retry_on_conflict
from ktrio._model import parse, to_json, to_json_without_defaults
from ktrio.models import Resource


async def patch_object(writer: Writer, style: PatchStyle, ref: Reference, patch: object) -> Any:
    if not isinstance(patch, list | tuple if style == "json" else Mapping | Resource):
        needed = "a list of operations" if style == "json" else "a dict"
        raise ValueError(f"a {style} patch is {needed}, not {type(patch).__name__}")
    # A model that is merged into the object must not reset the fields that nobody set in it.
    body, unset = (to_json(patch), {}) if style == "json" else to_json_without_defaults(patch)
    if style == "merge" and unset:
        body = to_json(_with_whole_lists(parse(body), parse(to_json(patch))))

    async def send(target: Target) -> Any:
        ref.check_type(target, writer.subresource)
        meant = await writer.selected("patch", ref, target, may_patch=True)
        if meant.uid is None:
            return await writer.send_patch(style, meant, body, target)
        return await _patch_by_uid(writer, style, meant, msgspec.json.decode(body), target)

    try:
        return await writer.query.on_target(send)
    except ApiError as error:
        if style != "strategic-merge" or error.code != 415:
            raise
        raise ApiError(
            f"patch {writer.query.label} {ref.name!r}: a custom resource takes no strategic patch; "
            "use patch_merge or apply",
            error.status,
        ) from None


def _with_whole_lists(patch: Any, whole: Any) -> Any:
    """A merge patch replaces a list, so a default that is left out of an item would be erased."""
    if isinstance(patch, dict):
        return {key: _with_whole_lists(value, whole[key]) for key, value in patch.items()}
    return whole


async def _patch_by_uid(
    writer: Writer, style: PatchStyle, ref: Reference, patch: Any, target: Target
) -> Any:
    assert ref.body is not None
    metadata: dict[str, Any] = {}
    if style == "json":
        patch = [{"op": "test", "path": "/metadata/uid", "value": ref.uid}, *patch]
    elif isinstance(given := patch.get("metadata", {}), dict):
        patch["metadata"] = metadata = {"uid": ref.uid, **given}
    else:
        raise ValueError("the patch's metadata must be a mapping")
    # A custom resource's status ignores the uid in a patch. It heeds the version, and a
    # namesake never has the same one.
    pinned = style != "json" and bool(writer.subresource) and "resourceVersion" not in metadata
    if pinned:
        metadata["resourceVersion"] = ref.body.metadata.get("resourceVersion") or ABSENT_VERSION

    async def attempt() -> Any:
        try:
            return await writer.send_patch(style, ref, to_json(patch), target)
        except (Conflict, Invalid) as error:
            refusal = error
        current = None
        with suppress(Forbidden, Invalid):  # whatever refused the patch may refuse a look too
            current = await writer.look(ref, target, may_patch=True)
        if current is None:
            raise refusal
        ref.refuse_namesake("patch", target, current)
        if not (pinned and is_stale(refusal)):
            raise refusal
        metadata["resourceVersion"] = current.metadata.resource_version
        raise LostRace(refusal)

    return await retry_on_conflict(attempt)
