"""Informers, waiting, work queues, controllers and leader election, on the public API."""

from ktrio._runtime._controller import run_controller
from ktrio._runtime._dispatch import dispatch
from ktrio._runtime._election import lead
from ktrio._runtime._finalizers import add_finalizer, remove_finalizer
from ktrio._runtime._informer import Informer, open_informer
from ktrio._runtime._objects import set_condition, set_owner
from ktrio._runtime._queue import WorkQueue
from ktrio._runtime._recorder import record_event
from ktrio._runtime._subscription import Subscription, SubscriptionStatistics
from ktrio._runtime._triggers import generation_changed
from ktrio._runtime._wait import wait_for

__all__ = [
    "Informer",
    "Subscription",
    "SubscriptionStatistics",
    "WorkQueue",
    "add_finalizer",
    "dispatch",
    "generation_changed",
    "lead",
    "open_informer",
    "record_event",
    "remove_finalizer",
    "run_controller",
    "set_condition",
    "set_owner",
    "wait_for",
]
