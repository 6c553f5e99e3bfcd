"""Tell whoever asked, such as a controller, what the writes of its tasks did."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Literal

import attrs

from ktrio._client._scope import ObjectCall, Target
from ktrio._core import ApiError, ConfigError, ObjectKey, key_of
from ktrio._model import ResourceType
from ktrio._transport import Call
from ktrio.models import Resource, to_dict


@attrs.frozen(kw_only=True)
class Write:
    """What one request did to one object. `outcome` is one of:

    - "stored": the object exists at `resource_version`, which a write that changed nothing keeps.
    - "deleting": its deletion has begun, and may have ended.
    - "gone": it no longer exists.
    - "unknown": the request may or may not have changed it.
    """

    server: str
    type: ResourceType
    #: The name is empty if the outcome is unknown and the request named no object.
    key: ObjectKey
    outcome: Literal["stored", "deleting", "gone", "unknown"]
    subresource: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    #: The reply, if it is the object as this write left it. The writer gets the same instance.
    object: Resource | None = attrs.field(default=None, repr=False)


#: Called in the writing task before the write returns or raises. It must not raise.
write_observer: ContextVar[Callable[[Write], None] | None] = ContextVar(
    "ktrio.write_observer", default=None
)


@attrs.frozen
class Report:
    """What to tell the observer of one request. As a context manager it surrounds the request."""

    observer: Callable[[Write], None]
    #: All that is known before the reply.
    unknown: Write

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        refused = isinstance(error, ApiError) and error.code < 500 and error.code != 408
        if not (error is None or refused or isinstance(error, ConfigError)):
            self.observer(self.unknown)

    def written(self, reply: Resource) -> None:
        """After a create, replace, apply or patch."""
        if self.unknown.subresource == "eviction":
            self._tell("deleting")
        elif reply.kind == "Status":  # as from a binding, which changes the pod
            self._tell("unknown")
        elif self.unknown.subresource != "token" and reply.metadata.resource_version:
            # Taking off the last finalizer deletes, and the reply then has the old version.
            self._tell_of("gone" if _is_released(reply) else "stored", reply)

    def deleted(self, reply: Resource) -> None:
        """After a delete of one object."""
        if reply.kind == "Status":
            self._tell("gone", uid=(to_dict(reply).get("details") or {}).get("uid"))
        elif reply.metadata.deletion_timestamp is None or _is_released(reply):
            self._tell_of("gone", reply)
        else:
            self._tell_of("deleting", reply)

    def deleted_among(self, listed: Resource) -> None:
        """After a delete of a collection, which answers with the objects as they were before."""
        self._tell("deleting", key=key_of(listed), uid=listed.metadata.uid)

    def missing(self) -> None:
        """After a delete that found its object gone."""
        if self.unknown.uid:
            self._tell("gone")

    def _tell_of(self, outcome: str, reply: Resource) -> None:
        exists = outcome != "gone"
        self._tell(
            outcome,
            key=key_of(reply),
            uid=reply.metadata.uid,
            resource_version=reply.metadata.resource_version if exists else None,
            object=reply if exists and self.unknown.subresource != "scale" else None,
        )

    def _tell(self, outcome: Any, *, uid: str | None = None, **facts: Any) -> None:
        uid = uid or self.unknown.uid
        self.observer(attrs.evolve(self.unknown, outcome=outcome, uid=uid, **facts))


def report_for(server: str, target: Target, call: Call, uid: str | None = None) -> Report | None:
    """The report of a request, if anyone observes. `uid` is that of the object meant, if known."""
    if (observer := write_observer.get()) is None:
        return None
    key, subresource = ObjectKey(target.namespace, ""), None
    if isinstance(call, ObjectCall):
        key, subresource = ObjectKey(call.namespace, call.name or ""), call.subresource
    unknown = Write(
        server=server,
        type=target.type,
        key=key,
        outcome="unknown",
        subresource=subresource,
        uid=uid,
    )
    return Report(observer, unknown)


def _is_released(obj: Resource) -> bool:
    """Whether it is being deleted and nothing holds it, so that the server has removed it."""
    metadata = obj.metadata
    if metadata.deletion_timestamp is None:
        return False
    # A Namespace has finalizers in its spec too, which a metadata_only() reply does not show.
    if obj.kind == "Namespace" or (obj.kind == "PartialObjectMetadata" and not metadata.namespace):
        return False
    return not (metadata.finalizers or metadata.deletion_grace_period_seconds)
