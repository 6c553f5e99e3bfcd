"""Mend the entries of `managedFields` that outlive a CRD's version or its conversion. No I/O."""

import copy
import re
from collections.abc import Container
from typing import Any

from ktrio._client._managed_fields import Entry, fields_of, union
from ktrio._core import ApiError

_RETIRED = re.compile(r"request to convert CR to an invalid group/version: ([^\s\"]+)")
_CA_BUNDLE: dict[str, Any] = {"f:webhook": {"f:clientConfig": {"f:caBundle": {}}}}


def blames_stale_owner(error: ApiError) -> bool:
    """Whether an apply that failed with `error` may pass once its object's owners are mended."""
    return bool(_RETIRED.search(str(error))) or _keeps_webhook(error)


def mended_owners(error: ApiError, entries: list[Entry], api_version: str) -> list[Entry]:
    """`entries` without the fault that `error` shows. They are equal if they did not have it."""
    if retired := _RETIRED.search(str(error)):
        return moved_owners(entries, {retired[1]}, api_version)
    entries = copy.deepcopy(entries)
    if _keeps_webhook(error):
        # With no other owner, it goes in the same write as the rest of the conversion. Removing
        # the conversion first would leave two versions without one if that write were refused.
        for entry in entries:
            spec = entry.get("fieldsV1", {}).get("f:spec", {})
            if spec.get("f:conversion") == _CA_BUNDLE:
                del spec["f:conversion"]
                if not spec:
                    del entry["fieldsV1"]["f:spec"]
    return entries


def moved_owners(entries: list[Entry], old: Container[str], new: str) -> list[Entry]:
    """`entries`, with those of the API versions `old` in the version `new`.

    The server fails every apply to an object with an entry in a version that it does not have, and
    at any other write forgets all of that object's owners. A field that both versions spell alike
    keeps its owner; a renamed one has none until it is next written.
    """
    moved: dict[tuple[Any, ...], Entry] = {}
    for entry in entries:
        if entry.get("apiVersion") in old:
            entry = entry | {"apiVersion": new}
        key = tuple(entry.get(k) for k in ("manager", "operation", "subresource", "apiVersion"))
        if twin := moved.get(key):  # the server would keep only the last
            entry = entry | {"fieldsV1": union(fields_of(twin), fields_of(entry))}
        moved[key] = entry
    return list(moved.values())


def _keeps_webhook(error: ApiError) -> bool:
    """An injected `caBundle` has kept a CRD's `conversion.webhook` in being."""
    return any(
        (cause.get("field"), cause.get("reason"))
        == ("spec.conversion.webhookClientConfig", "FieldValueForbidden")
        for cause in error.causes
    )
