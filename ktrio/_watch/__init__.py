"""Watches: framing, the resume state machine, the reconnect supervisor and the channel."""

from ktrio._watch._events import Event, EventType, Marker, MarkerType, WatchStatistics
from ktrio._watch._options import watch
from ktrio._watch._watch import Watch

__all__ = ["Event", "EventType", "Marker", "MarkerType", "Watch", "WatchStatistics", "watch"]
