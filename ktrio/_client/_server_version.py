"""Ask for the server's current version, once for all of a client's watches of a resource."""

import copy
import math
from collections.abc import Awaitable, Callable

import attrs
import trio

from ktrio._core import KtrioError, is_transient


@attrs.define
class _Attempt:
    done: trio.Event = attrs.Factory(trio.Event)
    #: Still `None` when it is done, if it was cancelled or its failure may be the asker's alone.
    outcome: str | KtrioError | None = None


class ServerVersion:
    def __init__(self) -> None:
        self._asked, self._version = -math.inf, ""
        self._under_way: _Attempt | None = None

    def answer_since(self, time: float) -> str | None:
        """The answer to a probe that was sent after `time`."""
        return self._version if self._asked > time else None

    async def borrow(self, since: float) -> str | None:
        """Another watch's answer or passing failure. With `None`, go and ask."""
        while (version := self.answer_since(since)) is None and (attempt := self._under_way):
            await attempt.done.wait()
            if isinstance(attempt.outcome, KtrioError):
                raise copy.copy(attempt.outcome)  # a traceback belongs to one task
            if attempt.outcome is not None:
                return attempt.outcome
        return version

    async def ask(self, fetch: Callable[[], Awaitable[str]]) -> str:
        asked, attempt = trio.current_time(), _Attempt()
        self._under_way = self._under_way or attempt
        try:
            attempt.outcome = version = await fetch()
        except KtrioError as error:
            if is_transient(error):
                attempt.outcome = error
            raise
        finally:
            if self._under_way is attempt:
                self._under_way = None
            attempt.done.set()
        if asked >= self._asked:
            self._asked, self._version = asked, version
        return version
