"""What the writes of a task did, as their requests and replies show it."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import attrs

from ktrio._client import MALFORMED
from ktrio._core import (
    ApiError,
    ConfigError,
    Conflict,
    DecodeError,
    LeadershipLost,
    ObjectKey,
    is_missing,
    key_of,
)
from ktrio._model import from_json
from ktrio._transport import Call, Reply, Send
from ktrio.models import Object, Resource, from_dict


@attrs.frozen(kw_only=True)
class Write:
    """What one request did to one object. `outcome` is one of:

    - "stored": the object exists at `resource_version`, which a write that changed nothing keeps.
    - "deleting": its deletion has begun, and may have ended.
    - "gone": it no longer exists.
    - "unknown": the request may or may not have changed it.
    """

    #: The name is empty if the outcome is unknown and the request named no object.
    key: ObjectKey
    outcome: Literal["stored", "deleting", "gone", "unknown"]
    uid: str | None = None
    resource_version: str | None = None
    #: The reply, if it is the object as this write left it.
    object: Resource | None = attrs.field(default=None, repr=False)


async def observe(call: Call, send: Send, report: Callable[[Write], None]) -> Reply:
    """Make one attempt at a write, and `report` what it did before returning or raising."""
    if call.subresource == "token":
        return await send(call)
    unknown = Write(key=ObjectKey(call.namespace, call.name or ""), outcome="unknown", uid=call.uid)
    try:
        reply = await send(call)
    except BaseException as error:
        if not _was_refused(error):
            report(unknown)
        elif call.verb == "delete" and call.uid and _is_gone(call.uid, error):
            report(attrs.evolve(unknown, outcome="gone"))
        raise
    try:
        writes = list(_read(call, unknown, from_json(Object, reply.content)))
    except (DecodeError, RecursionError, *MALFORMED):
        writes = [unknown]
    for write in writes:
        report(write)
    return reply


def _was_refused(error: BaseException) -> bool:
    """Whether the write that raised this was surely not carried out."""
    if isinstance(error, ApiError):
        return error.code < 500 and error.code != 408
    return isinstance(error, ConfigError | LeadershipLost)


def _is_gone(uid: str, error: BaseException) -> bool:
    # A refusal names the uid only if that check failed.
    return is_missing(error) or (isinstance(error, Conflict) and uid in str(error))


def _read(call: Call, unknown: Write, reply: Object) -> Iterator[Write]:
    def known(outcome: Any, obj: Resource) -> Write:
        exists = outcome != "gone"
        return attrs.evolve(
            unknown,
            outcome=outcome,
            key=key_of(obj),
            uid=obj.metadata.uid or unknown.uid,
            resource_version=obj.metadata.resource_version if exists else None,
            object=obj if exists and call.subresource != "scale" else None,
        )

    if call.on_all:
        for item in reply.get("items") or ():  # as they were before
            listed = from_dict(Object, item)
            yield attrs.evolve(
                unknown, outcome="deleting", key=key_of(listed), uid=listed.metadata.uid
            )
    elif call.subresource == "eviction":
        yield attrs.evolve(unknown, outcome="deleting")
    elif reply.kind == "Status" and call.verb == "delete":
        uid = (reply.get("details") or {}).get("uid")
        yield attrs.evolve(unknown, outcome="gone", uid=uid or unknown.uid)
    elif reply.kind == "Status" or not (reply.kind or reply.metadata.name):
        yield unknown  # as from a binding, which changes the pod, or from a gateway
    elif call.verb == "delete":
        begun = reply.metadata.deletion_timestamp is not None and not _is_released(reply)
        yield known("deleting" if begun else "gone", reply)
    elif reply.metadata.resource_version:
        # Taking off the last finalizer deletes, and the reply then has the old version.
        yield known("gone" if _is_released(reply) else "stored", reply)


def _is_released(obj: Resource) -> bool:
    """Whether it is being deleted and nothing holds it, so that the server has removed it."""
    metadata = obj.metadata
    if metadata.deletion_timestamp is None:
        return False
    # A Namespace has finalizers in its spec too, which a metadata_only() reply does not show.
    if obj.kind == "Namespace" or (obj.kind == "PartialObjectMetadata" and not metadata.namespace):
        return False
    return not (metadata.finalizers or metadata.deletion_grace_period_seconds)
