"""Watches: framing, the resume state machine, the reconnect supervisor and the channel."""

from ktrio._watch._backoff import Backoff
from ktrio._watch._events import (
    Event,
    EventType,
    Marker,
    MarkerType,
    NamespaceMarker,
    WatchStatistics,
)
from ktrio._watch._handle import Watch, list_again, watch_in_batches
from ktrio._watch._notices import (
    Advanced,
    Connected,
    Disconnected,
    Expired,
    GaveUp,
    Listing,
    Retrying,
    Started,
    Stopped,
    Synced,
    Undecodable,
    WatchNotice,
)
from ktrio._watch._token import Token
from ktrio._watch._watch import WATCH_RETRY, watch, watch_each_namespace

__all__ = [
    "WATCH_RETRY",
    "Advanced",
    "Backoff",
    "Connected",
    "Disconnected",
    "Event",
    "EventType",
    "Expired",
    "GaveUp",
    "Listing",
    "Marker",
    "MarkerType",
    "NamespaceMarker",
    "Retrying",
    "Started",
    "Stopped",
    "Synced",
    "Token",
    "Undecodable",
    "Watch",
    "WatchNotice",
    "WatchStatistics",
    "list_again",
    "watch",
    "watch_each_namespace",
    "watch_in_batches",
]
