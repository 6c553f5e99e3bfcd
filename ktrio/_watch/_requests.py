"""What the state machine can ask of the server."""

from msgspec import Struct


class ListPage(Struct, frozen=True):
    """Fetch a page: the next one if there is a `token`, else the first, as of `at` or of now."""

    token: str | None = None
    at: str | None = None
    paged: bool = True


class StreamList(Struct, frozen=True):
    """Open a stream that starts with the existing objects."""


class Probe(Struct, frozen=True):
    """Ask for the server's current version."""


class Census(Struct, frozen=True):
    """Ask for the key, uid and version of every object, as of now."""


class Follow(Struct, frozen=True):
    """Open a stream of the changes after `version`."""

    version: str


class FollowFromNow(Struct, frozen=True):
    """Open a stream with no version, as the list gave none."""


Request = ListPage | StreamList | Probe | Census | Follow | FollowFromNow
