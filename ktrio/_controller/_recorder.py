"""`record_event`: the Events that `kubectl describe` shows."""

import hashlib
import logging
import re
from datetime import UTC, datetime
from typing import Any

import trio

from ktrio._client import Client, Collection
from ktrio._controller._objects import check_referable
from ktrio._core import (
    AlreadyExists,
    Conflict,
    Forbidden,
    KtrioError,
    LostRace,
    printable,
    retry_on_conflict,
)
from ktrio.models import Resource
from ktrio.models.meta_v1 import ObjectMeta

logger = logging.getLogger("ktrio")

_MAX_MESSAGE = 1024
# An Event is a courtesy, and must not keep a worker for as long as the client would wait.
_SECONDS = 10.0
# As in client-go: for each object, source and type, a burst and then one Event in five minutes.
_BURST, _INTERVAL, _MAX_BUCKETS = 25, 300.0, 4096
#: When each bucket will be full again, with the least recently used first.
_buckets = trio.lowlevel.RunVar[dict[tuple[str, str, str], float]]("ktrio.event_buckets")


async def record_event(
    client: Client,
    obj: Resource,
    reason: str,
    message: str,
    *,
    warning: bool = False,
    component: str = "ktrio",
) -> None:
    """Record an Event about `obj`, or raise the count of the same one recorded before.

    `reason` is one CamelCase word and `message` a sentence. With `warning` its type is Warning
    and not Normal. `component` says who reports it, and `client` sends it.

    A failure is logged and not raised: a terminating namespace takes no Events, and that must
    not keep a finalizer from being removed. An object gets 25 Events of each type at once, and
    then one in five minutes. The rest are dropped.
    """
    # Not at the top, since `import ktrio` should not pay for the largest group of models.
    from ktrio.models.core_v1 import Event, EventSource, ObjectReference

    check_referable(obj)
    about, now = obj.metadata, datetime.now(UTC)
    # A file's name that is not UTF-8 has surrogates, which JSON cannot carry.
    reason, message = (
        text.encode(errors="backslashreplace").decode() for text in (reason, message)
    )
    message, type = message[:_MAX_MESSAGE], "Warning" if warning else "Normal"
    if not _take_token((about.uid, component, type)):
        logger.debug("event %s was not recorded: its object has had too many", printable(reason))
        return await trio.lowlevel.checkpoint()
    # The name follows from the content, so repeats merge across workers, replicas and restarts.
    digest = hashlib.sha256(ascii([about.uid, reason, message, type, component]).encode())
    readable = re.sub(r"[^a-z0-9]+", "-", about.name.lower())[:200].strip("-") or "event"
    name = f"{readable}.{digest.hexdigest()[:16]}"
    event = Event(
        metadata=ObjectMeta(name=name),
        involved_object=ObjectReference(
            api_version=obj.api_version,
            kind=obj.kind,
            namespace=about.namespace,
            name=about.name,
            uid=about.uid,
            resource_version=about.resource_version,
        ),
        reason=reason,
        message=message,
        type=type,
        source=EventSource(component=component),
        reporting_component=component,
        first_timestamp=now,
        last_timestamp=now,
        count=1,
    )

    events = client.resource(Event).in_namespace(about.namespace or "default")
    try:
        with trio.move_on_after(_SECONDS) as scope:
            try:
                await events.create(event)
            except AlreadyExists:
                await _count_repeat(events, name, now)
    except KtrioError as error:
        logger.warning("event %s was not recorded: %s", name, error)
    if scope.cancelled_caught:
        logger.warning("event %s was not recorded: no answer in %g s", name, _SECONDS)


def _take_token(source: tuple[str, str, str]) -> bool:
    try:
        buckets = _buckets.get()
    except LookupError:
        _buckets.set(buckets := {})
    now = trio.current_time()
    refilled = max(buckets.pop(source, now), now)
    has_token = refilled - now <= (_BURST - 1) * _INTERVAL
    buckets[source] = refilled + _INTERVAL * has_token
    if len(buckets) > _MAX_BUCKETS:
        del buckets[next(iter(buckets))]
    return has_token


async def _count_repeat(events: Collection[Any], name: str, now: datetime) -> None:
    """The usual Role has only `create` and `patch`, so a patch also has to do the reading."""

    def repeat(stored: Any) -> None:
        stored.count, stored.last_timestamp = (stored.count or 1) + 1, now

    async def attempt() -> None:
        try:
            stored = await events.patch_merge(name, {})
        except Forbidden:
            await events.update(name, repeat)  # for a Role with `get` and `update` instead
            return
        patch = {
            "metadata": {"resourceVersion": stored.metadata.resource_version},
            "count": (stored.count or 1) + 1,
            "lastTimestamp": f"{now:%Y-%m-%dT%H:%M:%SZ}",
        }
        try:
            await events.patch_merge(name, patch)
        except Conflict as conflict:
            raise LostRace(conflict) from None

    await retry_on_conflict(attempt)
