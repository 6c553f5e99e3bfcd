"""Informers and their subscribers, callbacks, and waiting for a condition."""

from ktrio._cache._dispatch import dispatch
from ktrio._cache._informer import Informer, open_informer
from ktrio._cache._subscription import Subscription, SubscriptionStatistics
from ktrio._cache._versions import at_least, is_ordered
from ktrio._cache._view import CacheView
from ktrio._cache._wait import wait_for

__all__ = [
    "CacheView",
    "Informer",
    "Subscription",
    "SubscriptionStatistics",
    "at_least",
    "dispatch",
    "is_ordered",
    "open_informer",
    "wait_for",
]
