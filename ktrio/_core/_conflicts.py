"""The one loop for a read, a change and a write that another writer may get between."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from ktrio._core._errors import ApiError
from ktrio._core._retry import Retry

R = TypeVar("R")

_ON_CONFLICT = Retry(max_attempts=20, initial_delay=0.01, max_delay=1.0)


class LostRace(Exception):
    """Someone else wrote between our read and our write, which the server met with `refusal`."""

    def __init__(self, refusal: ApiError) -> None:
        self.refusal = refusal


async def retry_on_conflict(attempt: Callable[[], Awaitable[R]]) -> R:
    """Repeat `attempt` while it raises `LostRace`. In the end, raise the server's refusal."""
    failures = 0
    while True:
        try:
            return await attempt()
        except LostRace as race:
            failures += 1
            if failures == _ON_CONFLICT.max_attempts:
                raise race.refusal from None
        await trio.sleep(_ON_CONFLICT.delay(failures))
