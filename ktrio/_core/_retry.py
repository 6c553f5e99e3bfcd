"""How long to wait after a failure, and when to stop."""

import random
from typing import Self

import attrs

from ktrio._core._checks import check_seconds

# A mistaken or hostile Retry-After must not park a watch for a day.
_MAX_RETRY_AFTER = 600.0


@attrs.frozen(kw_only=True)
class Retry:
    """Jittered exponential backoff.

    `Retry()` is the default of a watch. To change one value of another default, start from
    `Retry.for_requests()` or `Retry.for_reconciles()`.
    """

    max_attempts: int | None = None
    """It counts failures in a row. With `None`, a request gets six, and others have no bound."""
    initial_delay: float = 0.5
    """The seconds after the first failure. The delay doubles with each further one."""
    max_delay: float = 30.0
    """The seconds at which the delay stops growing."""
    grace_period: float = 30.0
    """How long a watch that has worked puts up with the 401, 403 or 404 of a starting server."""

    def __attrs_post_init__(self) -> None:
        if self.max_attempts is not None and self.max_attempts < 1:
            raise ValueError(f"max_attempts must be at least 1, or None, not {self.max_attempts}")
        check_seconds("initial_delay", self.initial_delay)
        check_seconds("max_delay", self.max_delay)
        check_seconds("grace_period", self.grace_period, zero=True, infinite=True)

    @classmethod
    def for_requests(
        cls, *, max_attempts: int | None = None, initial_delay: float = 0.2, max_delay: float = 5.0
    ) -> Self:
        """The default of `connect`, with any of `max_attempts`, `initial_delay` and `max_delay`."""
        return cls(max_attempts=max_attempts, initial_delay=initial_delay, max_delay=max_delay)

    @classmethod
    def for_reconciles(
        cls,
        *,
        max_attempts: int | None = None,
        initial_delay: float = 0.005,
        max_delay: float = 1000.0,
    ) -> Self:
        """The default of controllers and work queues, with any of its values changed.

        As in client-go, `initial_delay` is all but immediate and `max_delay` is a quarter of an
        hour. With `max_attempts`, a key that has failed so often waits for its next change.
        """
        return cls(max_attempts=max_attempts, initial_delay=initial_delay, max_delay=max_delay)

    def delay(self, failures: int, *, retry_after: float | None = None) -> float:
        """Seconds to wait after so many `failures` in a row; no less than `retry_after`."""
        ceiling = min(self.max_delay, self.initial_delay * 2.0 ** min(failures - 1, 64))
        # Jitter on both, or every client that the server turned away comes back together.
        asked = min(retry_after or 0.0, _MAX_RETRY_AFTER) * random.uniform(1.0, 1.2)
        return max(asked, ceiling * random.uniform(0.5, 1.0))
