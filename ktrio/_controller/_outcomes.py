"""The ends of a call that are neither done nor a failure."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta

from ktrio._core import check_type, describe_type

_REASON = re.compile(r"[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?")


def check_reason(reason: str) -> None:
    if not (isinstance(reason, str) and _REASON.fullmatch(reason)):
        raise ValueError(f"a reason is one CamelCase word, not {reason!r}")


def is_delay(value: object) -> bool:
    return isinstance(value, int | float | timedelta) and not isinstance(value, bool)


def as_seconds(delay: object, giver: str) -> float | None:
    """`giver` begins the message for a bad value."""
    if delay is None:
        return None
    if isinstance(delay, timedelta):
        delay = delay.total_seconds()
    if isinstance(delay, bool) or not isinstance(delay, int | float):
        raise TypeError(f"{giver} seconds or None, or a timedelta, not {describe_type(delay)}")
    if not math.isfinite(delay):
        raise ValueError(f"{giver} seconds or None, not {delay}")
    return max(delay, 0.0)  # a time that has passed means now


class Later(Exception):
    """Raise it when the work is not done yet, and nothing is wrong.

    It is no failure: nothing is logged as one, and the object's backoff is reset. Raised from
    `cleanup`, it keeps the finalizer.

    Args:
        seconds: When to be called again at the latest, as seconds or a `timedelta`. Without it,
            the next call comes at the next change.
        reason: One CamelCase word that says what is awaited.
        message: A sentence for people.
    """

    def __init__(
        self,
        seconds: float | timedelta | None = None,
        *,
        reason: str = "Progressing",
        message: str = "",
    ) -> None:
        check_reason(reason)
        check_type("message", message, str)
        super().__init__(seconds)
        self.seconds = as_seconds(seconds, "Later takes")
        """Seconds until the next call, or `None` to wait for a change."""
        self.reason = reason
        """One CamelCase word."""
        self.message = message
        """A sentence for people, or `""`."""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.reason, self.message]))


class Stalled(Exception):
    """Raise it when trying again is useless until something changes, as for a bad spec.

    It is logged as a warning, and the object is not retried. Raised from `cleanup`, it keeps the
    finalizer.

    Args:
        reason: One CamelCase word that says what is wrong.
        message: A sentence for people.
    """

    def __init__(self, reason: str, message: str = "") -> None:
        check_reason(reason)
        check_type("message", message, str)
        super().__init__(reason, message)
        self.reason = reason
        """One CamelCase word."""
        self.message = message
        """A sentence for people, or `""`."""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.reason, self.message]))


def outcome_of(raised: Sequence[BaseException]) -> Later | Stalled | None:
    """What a call's tasks raised, as one: the soonest call wins. `None` if any is a failure."""
    outcomes = [error for error in raised if isinstance(error, Later | Stalled)]
    if len(outcomes) < len(raised):
        return None

    def urgency(outcome: Later | Stalled) -> tuple[float, bool]:
        seconds = outcome.seconds if isinstance(outcome, Later) else None
        return math.inf if seconds is None else seconds, isinstance(outcome, Later)

    return min(outcomes, key=urgency)
