"""How far a watch has come. Each supervisor writes its own, and `Watch.statistics` reads it."""

import msgspec
import trio

from ktrio._watch._events import EventType, WatchStatistics
from ktrio._watch._machine import Machine


class Progress(msgspec.Struct):
    machine: Machine
    events: dict[EventType, int] = msgspec.field(
        default_factory=lambda: dict.fromkeys(EventType, 0)
    )
    #: A request has been answered.
    started: bool = False
    #: `None` unless a list has been told of, and has not ended.
    events_before_list: int | None = None
    connections: int = 0
    lists: int = 0
    failures: int = 0
    connected: bool = False
    last_contact: float | None = None
    #: Round the request under way.
    request_scope: trio.CancelScope | None = None
    wants_list: bool = False

    def ask_for_list(self) -> None:
        if self.machine.can_list and not self.machine.listing:
            self.wants_list = True
            if self.request_scope is not None:
                self.request_scope.cancel()


def statistics(parts: list[Progress], buffered: int) -> WatchStatistics:
    """A watch of several namespaces is as fresh as the stalest of them."""
    contacts = [part.last_contact for part in parts if part.last_contact is not None]
    return WatchStatistics(
        added=sum(part.events[EventType.ADDED] for part in parts),
        modified=sum(part.events[EventType.MODIFIED] for part in parts),
        deleted=sum(part.events[EventType.DELETED] for part in parts),
        buffered=buffered,
        objects=sum(len(part.machine.position.objects or ()) for part in parts),
        connections=sum(part.connections for part in parts),
        lists=sum(part.lists for part in parts),
        failures=sum(part.failures for part in parts),
        connected=all(part.connected for part in parts),
        last_contact=min(contacts) if len(contacts) == len(parts) else None,
    )
