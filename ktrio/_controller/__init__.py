"""Controllers, their work queue, and what a reconcile does to objects."""

from ktrio._controller._children import Children, children
from ktrio._controller._controller import run_controller
from ktrio._controller._finalizers import add_finalizer, remove_finalizer
from ktrio._controller._notices import (
    CacheLagging,
    ControllerNotice,
    ControllerStarted,
    ControllerStopped,
    Reconciled,
    Spinning,
    TaskStarted,
    TaskStopped,
)
from ktrio._controller._objects import HasConditions, set_condition, set_owner
from ktrio._controller._outcomes import Later, Stalled
from ktrio._controller._per_object import run_per_object
from ktrio._controller._queue import QueueStatistics, WorkQueue
from ktrio._controller._recorder import record_event
from ktrio._controller._run import run
from ktrio._controller._triggers import generation_changed, related

__all__ = [
    "CacheLagging",
    "Children",
    "ControllerNotice",
    "ControllerStarted",
    "ControllerStopped",
    "HasConditions",
    "Later",
    "QueueStatistics",
    "Reconciled",
    "Spinning",
    "Stalled",
    "TaskStarted",
    "TaskStopped",
    "WorkQueue",
    "add_finalizer",
    "children",
    "generation_changed",
    "record_event",
    "related",
    "remove_finalizer",
    "run",
    "run_controller",
    "run_per_object",
    "set_condition",
    "set_owner",
]
