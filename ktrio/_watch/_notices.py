"""What a watch tells `on_notice`."""

from typing import Any

from ktrio._core import Notice
from ktrio._watch._handle import Watch


# A class of its own, so that the field takes no place among the positional ones.
class _OfNamespace(Notice, frozen=True, kw_only=True):
    namespace: str | None = None
    """In a watch of several namespaces, the one that it is about; `None` for the whole watch."""


class WatchNotice(_OfNamespace, frozen=True):
    """The base of a watch's notices."""

    watch: Watch[Any]
    """The watch, for its `id`, `resource` and `statistics()`."""


class Started(WatchNotice, frozen=True):
    """Always the first notice."""


class Listing(WatchNotice, frozen=True):
    """A list began."""

    relist: bool
    """False only for the first list of a watch that knew nothing."""

    def _describe(self) -> str:
        return "listing again" if self.relist else "listing"


class Synced(WatchNotice, frozen=True):
    """A list is complete, and its differences from what was known have been sent."""

    resource_version: str
    """The list's version, which is empty if the API has none."""
    objects: int
    """How many objects exist."""
    differences: int
    """How many events the list gave."""

    def _describe(self) -> str:
        counts = f"{self.objects} objects, {self.differences} differences"
        return f"synced at version {self.resource_version}: {counts}"


class Connected(WatchNotice, frozen=True):
    """A stream is open."""

    resource_version: str | None
    """The version that it follows from; `None` for one that starts with what exists."""

    def _describe(self) -> str:
        return f"connected from version {self.resource_version or 'none'}"


class Advanced(WatchNotice, frozen=True):
    """Events or a bookmark moved the version. One notice may cover many events."""

    resource_version: str
    """The new version."""

    def _describe(self) -> str:
        return f"advanced to version {self.resource_version}"


class Disconnected(WatchNotice, frozen=True):
    """A stream ended."""

    error: Exception | None
    """Why; `None` if it ended cleanly, as it does every minute or so."""

    def _describe(self) -> str:
        return f"disconnected: {self.error}" if self.error else "disconnected cleanly"


class Retrying(WatchNotice, frozen=True):
    """A request failed, and will be made again."""

    error: Exception
    """How it failed."""
    attempt: int
    """How many have failed in a row."""
    delay: float
    """Seconds until the next."""

    def _describe(self) -> str:
        return f"retrying in {self.delay:.1f} s after failure {self.attempt}: {self.error}"


class Expired(WatchNotice, frozen=True):
    """The server no longer has the history after our version, or cannot read it."""

    error: Exception
    """The failure that showed it."""

    def _describe(self) -> str:
        return f"history lost: {self.error}"


class Undecodable(WatchNotice, frozen=True):
    """The server sent data that cannot be read. It is asked for again, never skipped."""

    error: Exception
    """What is wrong with the data."""

    def _describe(self) -> str:
        return f"undecodable data: {self.error}"


class GaveUp(WatchNotice, frozen=True):
    """An error ends the watch."""

    error: Exception
    """The error, which is raised to the consumer."""

    def _describe(self) -> str:
        return f"gave up: {self.error}"


class Stopped(WatchNotice, frozen=True):
    """Always the last notice, however the watch ends."""
