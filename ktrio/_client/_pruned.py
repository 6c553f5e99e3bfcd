"""Catch the unknown fields that a strict apply lets through.

Below a CRD's `type: object` that has no properties, an apply takes any field and stores none. Every
other write refuses those, so a dry run of one tells them from what a webhook has removed.
"""

from collections.abc import Iterator
from typing import Any

import attrs

from ktrio._client._bodies import Reference
from ktrio._client._scope import Target
from ktrio._client._writes import Writer
from ktrio._core import ApiError, NotFound, TooLarge, is_transient
from ktrio._model import Resource, to_dict, to_json
from ktrio._transport import add_remark


async def refuse_pruned(
    writer: Writer, ref: Reference, target: Target, manifest: dict[str, Any], stored: Resource
) -> None:
    """Nothing is sent unless a map that was applied with content is stored empty."""
    is_status = writer.subresource == "status"
    given = {k: v for k, v in manifest.items() if k != "metadata" and (k == "status") == is_status}
    try:
        result = to_dict(stored)
    except TooLarge:
        return
    kept = set(_maps({key: result.get(key) for key in given}))
    emptied = {path for path, is_full in kept if not is_full and (path, True) not in kept}
    if not emptied or not any(is_full and path in emptied for path, is_full in _maps(given)):
        return
    trial = attrs.evolve(writer, dry_run=True)
    try:
        try:
            await trial.send_patch("merge", ref, to_json(given), target)
        except NotFound:
            if writer.dry_run and not writer.subresource:
                await trial.create(manifest)
    except ApiError as error:
        if "strict decoding error" in str(error):
            add_remark(error, "" if writer.dry_run else "the apply is stored without it")
            raise
        if is_transient(error):
            raise


def _maps(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Each map's path, without indexes, and whether it has content."""
    if isinstance(value, dict):
        yield path, any(item is not None for item in value.values())
        for key, item in value.items():
            yield from _maps(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from _maps(item, path)
