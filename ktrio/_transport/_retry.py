"""How long to wait after a failure, and when to stop."""

import math
import random

import attrs

# A mistaken or hostile Retry-After must not park a watch for a day.
_MAX_RETRY_AFTER = 600.0


@attrs.frozen(kw_only=True)
class Retry:
    """Jittered exponential backoff.

    `max_attempts` counts consecutive failures. Left out, a request gets six, and a watch or a
    work queue has no bound. The delay doubles from `initial_delay` up to `max_delay`.
    `grace_period` is how long a watch that has worked puts up with 401, 403 or 404, which a
    starting server gives to valid users.
    """

    max_attempts: int | None = None
    initial_delay: float = 0.5
    max_delay: float = 30.0
    grace_period: float = 30.0

    def __attrs_post_init__(self) -> None:
        if self.max_attempts is not None and self.max_attempts < 1:
            raise ValueError(f"max_attempts must be at least 1, or None, not {self.max_attempts}")
        check_seconds("initial_delay", self.initial_delay)
        check_seconds("max_delay", self.max_delay)
        if not self.grace_period >= 0:
            raise ValueError(f"grace_period must not be negative, but is {self.grace_period}")

    def delay(self, failures: int, *, retry_after: float | None = None) -> float:
        """Seconds to wait after this many consecutive failures; never less than the server asks."""
        ceiling = min(self.max_delay, self.initial_delay * 2.0 ** min(failures - 1, 64))
        # Jitter on both, or every client that the server turned away comes back together.
        asked = min(retry_after or 0.0, _MAX_RETRY_AFTER) * random.uniform(1.0, 1.2)
        return max(asked, ceiling * random.uniform(0.5, 1.0))


def check_retry(retry: object) -> None:
    if not isinstance(retry, Retry):
        raise ValueError(f"retry must be a ktrio.Retry, not {retry!r}")


def check_seconds(name: str, seconds: object) -> None:
    if not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
        raise ValueError(f"{name} must be a finite number of seconds above 0, not {seconds!r}")
