"""Tell a refusal of an object from one that an earlier object of the same input will end.

A dry run stores nothing, so it meets such refusals. So does a real write for a moment, since the
server judges by caches.
"""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from ktrio._core import (
    ApiError,
    BadRequest,
    Forbidden,
    Invalid,
    NotFound,
    Retry,
    ServerError,
    UnknownResource,
)
from ktrio._deploy._entries import Entry
from ktrio._deploy._kinds import CLAIM, NAMESPACE, GroupKind

R = TypeVar("R")

_CACHE_LAG = 5.0
_POLL = Retry(initial_delay=0.05, max_delay=2.0)
_LIMITED = (GroupKind("Pod"), CLAIM)


class Prerequisites:
    """The objects that the input creates or changes."""

    def __init__(self) -> None:
        self._changed: dict[Entry, None] = {}

    def add(self, entry: Entry) -> None:
        self._changed[entry] = None

    def __contains__(self, entry: Entry | None) -> bool:
        return entry in self._changed

    def behind(self, entry: Entry, error: ApiError) -> str | None:
        """What `entry` may only be waiting for, if anything."""
        by_schema = isinstance(error, UnknownResource | Invalid | BadRequest)
        if by_schema and entry.crd in self:
            return f"the {entry.crd}"
        earlier = [other for other in self._changed if other.stage < entry.stage]
        if _is_webhook_down(error):
            return "a webhook that does not answer yet" if earlier else None
        if not isinstance(error, Forbidden | NotFound) or _lacks_right(error):
            return None
        return next((f"the {other}" for other in earlier if _bears_on(other, entry, error)), None)

    async def patiently(
        self, entry: Entry, write: Callable[[], Awaitable[R]], deadline: float
    ) -> R:
        """Repeat `write` while it waits for something: for a webhook's pods, until `deadline`."""
        attempt, began = 0, trio.current_time()
        while True:
            try:
                return await write()
            except ApiError as error:
                limit = deadline if _is_webhook_down(error) else began + _CACHE_LAG
                if trio.current_time() >= limit or not self.behind(entry, error):
                    raise
            attempt += 1
            await trio.sleep(_POLL.delay(attempt))


def _message(error: ApiError) -> str:
    return str(error.status.get("message"))


def _is_webhook_down(error: ApiError) -> bool:
    return isinstance(error, ServerError) and "failed calling webhook" in _message(error)


def _lacks_right(error: ApiError) -> bool:
    return 'User "' in _message(error) and " cannot " in _message(error)


def _bears_on(other: Entry, entry: Entry, error: ApiError) -> bool:
    message = _message(error)
    if other.kind == NAMESPACE:
        # A new one has no default ServiceAccount at first, and an old one's labels may change.
        signs = ('namespaces "', "being terminated", 'serviceaccount "default"', "PodSecurity")
        return other.key.name == entry.key.namespace and any(sign in message for sign in signs)
    if other.key.namespace not in (None, entry.key.namespace):
        return False
    if other.kind == GroupKind("LimitRange"):  # which a refusal does not name
        return entry.kind in _LIMITED and " per " in message
    # As in "no PriorityClass with name high was found", and "exceeded quota: pods".
    word = other.kind.kind.lower().removeprefix("resource")
    return word in message.lower() and other.key.name in message
