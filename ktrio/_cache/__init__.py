"""Informers and their subscribers, callbacks, and waiting for a condition."""

from ktrio._cache._conditions import Deleted, HasCondition, JobComplete, Ready, RolloutComplete
from ktrio._cache._dispatch import dispatch
from ktrio._cache._informer import Informer, open_informer
from ktrio._cache._readiness import needs_schema, readiness
from ktrio._cache._status import State, Verdict
from ktrio._cache._subscription import Subscription, SubscriptionStatistics
from ktrio._cache._versions import at_least, is_ordered
from ktrio._cache._view import CacheView
from ktrio._cache._wait import wait_for

__all__ = [
    "CacheView",
    "Deleted",
    "HasCondition",
    "Informer",
    "JobComplete",
    "Ready",
    "RolloutComplete",
    "State",
    "Subscription",
    "SubscriptionStatistics",
    "Verdict",
    "at_least",
    "dispatch",
    "is_ordered",
    "needs_schema",
    "open_informer",
    "readiness",
    "wait_for",
]
