"""Whether a request can have made a change. No I/O.

A write that changes nothing is answered with the version of someone else's change, so a version
alone must not pass a user's edit off as our own.
"""

from typing import Any

import msgspec

from ktrio._controller._merge import ANYTHING, touched_by
from ktrio._transport import Call
from ktrio.models import Resource, to_dict

_KEPT_BY_THE_SERVER = ("resourceVersion", "generation", "managedFields")


def can_have_made(call: Call, old: Resource, new: Resource) -> bool:
    """`new` is at the version that `call` was answered with, and follows `old`."""
    body = msgspec.json.decode(call.body or b"{}")
    if isinstance(body, list):
        body = touched_by(body)
    condition = (body.get("metadata") or {}).get("resourceVersion")
    if condition and isinstance(condition, str):
        return condition != new.metadata.resource_version
    before, after = to_dict(old), to_dict(new)
    entries = before["metadata"].get("managedFields") or ()
    times = {(entry.get("manager"), entry.get("time")) for entry in entries}
    for entry in after["metadata"].get("managedFields") or ():  # all that a metadata cache shows
        is_news = (entry.get("manager"), entry.get("time")) not in times
        if is_news and entry.get("manager") != dict(call.params).get("fieldManager"):
            return False
    for obj in (before, after):
        obj["apiVersion"] = obj["kind"] = None  # which a list and a watch may spell differently
        obj["metadata"] = {k: v for k, v in obj["metadata"].items() if k not in _KEPT_BY_THE_SERVER}
    return _asked_for(body, before, after)


def content_of(call: Call) -> bytes:
    """What a write asks for, without what differs each time that it is sent."""
    body = msgspec.json.decode(call.body or b"{}")
    if isinstance(body, dict):
        metadata = body.get("metadata") or {}
        body["metadata"] = {k: v for k, v in metadata.items() if k not in _KEPT_BY_THE_SERVER}
    else:
        body = [step for step in body if step.get("path") != "/metadata/resourceVersion"]
    return msgspec.json.encode([call.path, body])


def _asked_for(sent: Any, old: Any, new: Any) -> bool:
    """When in doubt it says no, which costs one call too many."""
    if old == new or sent is ANYTHING:
        return True
    if isinstance(sent, dict) and isinstance(old, dict | None) and isinstance(new, dict | None):
        old, new = old or {}, new or {}
        changed = (key for key in old | new if old.get(key) != new.get(key))
        return all(
            key in sent and _asked_for(sent[key], old.get(key), new.get(key)) for key in changed
        )
    if isinstance(new, list) and isinstance(sent, dict):
        return True  # a JSON patch of an item
    if isinstance(new, list) and isinstance(sent, list) and len(new) >= len(old or ()):
        return all(item in sent or item in (old or ()) for item in new)  # merged by key
    return bool(sent == new)
