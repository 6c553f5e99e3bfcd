"""What a watch tells `on_notice`."""

from typing import Any

from ktrio._core import Notice
from ktrio._watch._handle import Watch


# A class of its own, so that the field takes no place among the positional ones.
class _OfNamespace(Notice, frozen=True, kw_only=True):
    namespace: str | None = None


class WatchNotice(_OfNamespace, frozen=True):
    """The base of a watch's notices.

    In a watch of several namespaces, `namespace` says which one the notice is about. It is `None`
    in a notice about the whole watch.
    """

    #: For its `id`, `resource` and `statistics()`.
    watch: Watch[Any]


class Started(WatchNotice, frozen=True):
    """Always the first notice."""


class Listing(WatchNotice, frozen=True):
    """A list began. It is a relist unless this is the first list of a watch that knew nothing."""

    relist: bool

    def _describe(self) -> str:
        return "listing again" if self.relist else "listing"


class Synced(WatchNotice, frozen=True):
    """A list is complete, and its differences from what was known have been sent."""

    resource_version: str
    objects: int
    differences: int

    def _describe(self) -> str:
        counts = f"{self.objects} objects, {self.differences} differences"
        return f"synced at version {self.resource_version}: {counts}"


class Connected(WatchNotice, frozen=True):
    """A stream is open, from `resource_version`, or `None` for one that starts with what exists."""

    resource_version: str | None

    def _describe(self) -> str:
        return f"connected from version {self.resource_version or 'none'}"


class Advanced(WatchNotice, frozen=True):
    """Events or a bookmark moved the version. One notice may cover many events."""

    resource_version: str

    def _describe(self) -> str:
        return f"advanced to version {self.resource_version}"


class Disconnected(WatchNotice, frozen=True):
    """A stream ended. With no `error` it ended cleanly, as it does every minute or so."""

    error: Exception | None

    def _describe(self) -> str:
        return f"disconnected: {self.error}" if self.error else "disconnected cleanly"


class Retrying(WatchNotice, frozen=True):
    """A request failed for the `attempt`th time in a row; the next comes in `delay` seconds."""

    error: Exception
    attempt: int
    delay: float

    def _describe(self) -> str:
        return f"retrying in {self.delay:.1f} s after failure {self.attempt}: {self.error}"


class Expired(WatchNotice, frozen=True):
    """The server no longer has the history after our version, or cannot read it."""

    error: Exception

    def _describe(self) -> str:
        return f"history lost: {self.error}"


class Undecodable(WatchNotice, frozen=True):
    """The server sent data that cannot be read. It is asked for again, never skipped."""

    error: Exception

    def _describe(self) -> str:
        return f"undecodable data: {self.error}"


class GaveUp(WatchNotice, frozen=True):
    """`error` ends the watch, and is raised to the consumer."""

    error: Exception

    def _describe(self) -> str:
        return f"gave up: {self.error}"


class Stopped(WatchNotice, frozen=True):
    """Always the last notice, however the watch ends."""
