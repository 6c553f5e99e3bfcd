"""Controllers, their work queue, and what a reconcile does to objects."""

from ktrio._controller._call import CurrentCall, current_call
from ktrio._controller._catch_up import catch_up
from ktrio._controller._children import Children, children, prune_now
from ktrio._controller._cleanup import check_cleanup, check_finalizer_for
from ktrio._controller._controller import run_controller
from ktrio._controller._failures import unwrap
from ktrio._controller._finalizers import add_finalizer, remove_finalizer
from ktrio._controller._inspection import Inspection
from ktrio._controller._lookup import fetch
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
from ktrio._controller._objects import HasConditions, plain_condition, set_condition, set_owner
from ktrio._controller._outcomes import Later, Stalled, outcome_of
from ktrio._controller._per_object import run_per_object
from ktrio._controller._queue import KEY_RETRY, QueueStatistics, WorkQueue
from ktrio._controller._recorder import record_event
from ktrio._controller._run import run
from ktrio._controller._runner import Runner
from ktrio._controller._sources import Running, Sources
from ktrio._controller._stopping import DEFAULT_GRACE
from ktrio._controller._triggers import Mapper, generation_changed, related

__all__ = [
    "DEFAULT_GRACE",
    "KEY_RETRY",
    "CacheLagging",
    "Children",
    "ControllerNotice",
    "ControllerStarted",
    "ControllerStopped",
    "CurrentCall",
    "HasConditions",
    "Inspection",
    "Later",
    "Mapper",
    "QueueStatistics",
    "Reconciled",
    "Runner",
    "Running",
    "Sources",
    "Spinning",
    "Stalled",
    "TaskStarted",
    "TaskStopped",
    "WorkQueue",
    "add_finalizer",
    "catch_up",
    "check_cleanup",
    "check_finalizer_for",
    "children",
    "current_call",
    "fetch",
    "generation_changed",
    "outcome_of",
    "plain_condition",
    "prune_now",
    "record_event",
    "related",
    "remove_finalizer",
    "run",
    "run_controller",
    "run_per_object",
    "set_condition",
    "set_owner",
    "unwrap",
]
