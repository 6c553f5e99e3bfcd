"""Whether a failure is worth waiting out, and for how long. No I/O; the caller gives the time."""

from ktrio._core import (
    ApiError,
    CertificateError,
    KtrioError,
    Retry,
    is_foreign,
    is_refusal,
    is_transient,
)
from ktrio._watch._position import is_before

# A server that has never answered is more likely a wrong address than an outage.
_ATTEMPTS_IF_NEVER_REACHED = 3
# So many streams in a row may bring news and close at once, before they are held to one a second.
_EARLY_ENDS = 10


class Backoff:
    def __init__(self, retry: Retry) -> None:
        self._retry = retry
        self._first_request = True
        self._failures = 0
        self._failing_since = 0.0
        # Lists that led to no healthy stream. A list's own success must not reset the backoff,
        # or a server that expires every version at once would be listed in a tight loop.
        self._futile_lists = 0
        self._early_ends = 0
        self._furthest: str | None = None
        self._refused: tuple[object, float] | None = None

    @property
    def attempt(self) -> int:
        return self._failures + max(0, self._futile_lists - 1)

    def failing_for(self, now: float) -> float:
        """Seconds since the first of the failures in a row."""
        return now - self._failing_since if self._failures else 0.0

    def answered(self, kind: object = None) -> None:
        """A request was accepted. With its `kind`, it also ended well."""
        self._first_request = False
        if self._refused and self._refused[0] == kind:
            self._refused = None

    def progressed(self) -> None:
        """A page came, or a stream moved the version."""
        self._failures = 0
        self._refused = None

    def reached_version(self, start: str | None, end: str | None) -> bool:
        """A stream is over. Whether it made progress, which going back and forth is not."""
        if end in (None, start, self._furthest) or is_before(end, self._furthest or start):
            return False
        self._furthest = end
        self.progressed()
        return True

    def listed(self) -> None:
        self._furthest = None  # after a restore, versions begin lower

    def recovered(self) -> None:
        """A stream proved healthy."""
        self._failures = self._futile_lists = self._early_ends = 0
        self._refused = None

    def ended_early(self, lived: float) -> float:
        """A stream moved the version and closed at once. Seconds to wait."""
        self._early_ends += 1
        return 1.0 - lived if self._early_ends > _EARLY_ENDS else 0.0

    def must_list_again(self) -> float | None:
        """Seconds to wait, which is none the first time; `None` to give up."""
        self._first_request = False
        self._refused = None
        self._futile_lists += 1
        return 0.0 if self._futile_lists == 1 else self._delay(None, self._retry.max_attempts)

    def failed(
        self, error: KtrioError, kind: object, now: float, *, reached: bool, briefly: bool = False
    ) -> float | None:
        """Seconds to wait; `None` to give up. With `briefly`, any error counts as a refusal."""
        first, self._first_request = self._first_request, False
        if not self._failures:
            self._failing_since = now
        self._failures += 1
        # As the very first reply, a gateway's more likely means a wrong address or login.
        foreign = is_foreign(error) and not first
        # A gateway that is starting may show a stand-in certificate.
        if briefly or isinstance(error, CertificateError) or (is_refusal(error) and not foreign):
            if self._refused is None:
                self._refused = kind, now
            since = self._refused[1]
            self._refused = kind, since
            left = since + self._retry.grace_period - now
            if first or left <= 0:
                return None
            delay = self._delay(None, self._retry.max_attempts)
            return delay and min(delay, max(left, self._retry.initial_delay))
        self._refused = None
        if not (foreign or is_transient(error, reached=reached)):
            return None
        limit = self._retry.max_attempts or (None if reached else _ATTEMPTS_IF_NEVER_REACHED)
        return self._delay(error.retry_after if isinstance(error, ApiError) else None, limit)

    def _delay(self, retry_after: float | None, limit: int | None) -> float | None:
        if limit is not None and self.attempt >= limit:
            return None
        return self._retry.delay(self.attempt, retry_after=retry_after)
