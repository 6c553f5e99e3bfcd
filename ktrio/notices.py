"""What watches, controllers and elections tell `on_notice`. `str(notice)` is one printable line."""

from ktrio._controller import (
    CacheLagging,
    ControllerNotice,
    ControllerStarted,
    ControllerStopped,
    Reconciled,
    Spinning,
    TaskStarted,
    TaskStopped,
)
from ktrio._core import Notice, publish
from ktrio._election import (
    Deposed,
    Elected,
    ElectionNotice,
    ElectionStarted,
    ElectionStopped,
    Following,
    LeaseFailed,
)
from ktrio._streams import LogEnded, LogGap, LogNotice, LogQueued, LogRetrying, LogStarted
from ktrio._watch import (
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

__all__ = [
    "Advanced",
    "CacheLagging",
    "Connected",
    "ControllerNotice",
    "ControllerStarted",
    "ControllerStopped",
    "Deposed",
    "Disconnected",
    "Elected",
    "ElectionNotice",
    "ElectionStarted",
    "ElectionStopped",
    "Expired",
    "Following",
    "GaveUp",
    "LeaseFailed",
    "Listing",
    "LogEnded",
    "LogGap",
    "LogNotice",
    "LogQueued",
    "LogRetrying",
    "LogStarted",
    "Notice",
    "Reconciled",
    "Retrying",
    "Spinning",
    "Started",
    "Stopped",
    "Synced",
    "TaskStarted",
    "TaskStopped",
    "Undecodable",
    "WatchNotice",
]

publish(__name__, [globals()[name] for name in __all__])
