"""The values that a watch hands to its consumer."""

import enum
from typing import Generic, TypeVar

import attrs

from ktrio.models import Resource

T_co = TypeVar("T_co", bound=Resource, covariant=True)


class EventType(enum.StrEnum):
    """What happened to an object."""

    ADDED = "ADDED"
    """It exists, was created, or entered the selection."""
    MODIFIED = "MODIFIED"
    """It changed."""
    DELETED = "DELETED"
    """It was deleted, or left the selection."""


class MarkerType(enum.StrEnum):
    """A list begins, a list is complete, or the version moved with no event."""

    SYNCING = "SYNCING"
    """A list begins."""
    SYNCED = "SYNCED"
    """The list is complete, and all its differences have been yielded."""
    BOOKMARK = "BOOKMARK"
    """The server has a newer version, with no change to these objects."""


@attrs.frozen
class Event(Generic[T_co]):
    """One change to one object."""

    type: EventType
    """What happened."""
    object: T_co
    """The object. Of a synthetic DELETED, a watch knows only the name, namespace, uid and
    version."""
    resource_version: str
    """The object's version."""
    synthetic: bool = False
    """It came from comparing a list, not from the stream, so its version is no resume point."""
    previous: T_co | None = None
    """The object before the change. Only an informer knows it."""


@attrs.frozen
class Marker:
    """The start or end of a list, or a bookmark."""

    type: MarkerType
    """Which of the three it is."""
    resource_version: str | None = None
    """The version up to which every change has been yielded, if there is one."""


@attrs.frozen
class NamespaceMarker(Marker):
    """A marker that speaks for one of a watch's several namespaces."""

    namespace: str | None = None


@attrs.frozen(kw_only=True)
class WatchStatistics:
    """A snapshot from `Watch.statistics` or `Informer.statistics`."""

    added: int
    """ADDED events read from the server, whether or not the consumer has them yet."""
    modified: int
    """MODIFIED events read from the server."""
    deleted: int
    """DELETED events read from the server."""
    buffered: int
    """Events and markers that wait in the channel."""
    objects: int
    """Objects known to exist; 0 for a watch from a bare `resource_version`."""
    connections: int
    """Streams opened."""
    lists: int
    """Lists completed."""
    failures: int
    """Requests that failed."""
    connected: bool
    """Whether a stream is open just now."""
    last_contact: float | None
    """`trio.current_time()` when a page came, or a stream opened, spoke or ended cleanly."""
