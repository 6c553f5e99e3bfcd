"""Ending a controller's work, or a part of it, so that a successor needs nothing from it."""

import contextvars
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import attrs
import trio

from ktrio._cache import CacheView
from ktrio._controller._call import CurrentCall
from ktrio._controller._catch_up import catch_up
from ktrio._controller._cleanup import Cleanup
from ktrio._controller._steps import Step, Steps
from ktrio._core import ObjectKey, open_hidden_nursery, printable
from ktrio._election import while_leading

logger = logging.getLogger("ktrio")

#: Ten seconds less than a pod gets by default.
DEFAULT_GRACE = 20.0
# After the calls: the time to look for raced deletes, and for all that is overdue.
_LOOK_SECONDS, _OVERDUE_SECONDS = 3.0, 6.0
_ATTEMPTS, _PAUSE = 10, 0.5

Selects = Callable[[ObjectKey], bool]


class Calls(dict[ObjectKey, CurrentCall]):
    """The steps in progress."""

    def __init__(self) -> None:
        self._ended = trio.lowlevel.ParkingLot()
        #: The scope of each that has one.
        self.scopes: dict[ObjectKey, trio.CancelScope] = {}

    def end(self, key: ObjectKey) -> None:
        del self[key]
        if self._ended:
            self._ended.unpark_all()

    async def wait(self, selects: Selects) -> None:
        while any(map(selects, self)):
            await self._ended.park()


@attrs.define(kw_only=True)
class Stopper:
    _name: str
    _cache: CacheView[Any]
    _cleanup: Cleanup[Any] | None
    _steps: Steps[Any]
    _calls: Calls
    _grace_period: float | None
    _flush: Callable[[], None]
    #: Takes one step outside the queue, and says whether it succeeded.
    _take: Callable[[ObjectKey, Step], Awaitable[bool]]
    _drained: trio.Event | None = None
    _context: contextvars.Context = attrs.Factory(contextvars.copy_context)

    @property
    def is_draining(self) -> bool:
        return self._drained is not None

    async def drain(self, sigterm_at: float | None, selects: Selects) -> None:
        """At SIGTERM, or else at a cancellation. No call begins any more."""
        shield = bool(self._grace_period)
        if self._drained is not None:
            with trio.CancelScope(shield=shield):
                return await self._drained.wait()
        self._drained, grace = trio.Event(), self._grace_period
        if grace is None:
            grace = 0.0 if sigterm_at is None else DEFAULT_GRACE
        deadline = (trio.current_time() if sigterm_at is None else sigterm_at) + grace
        task = trio.lowlevel.current_task()
        outer, task.context = task.context, self._context.copy()  # for the term of our `lead`
        try:
            await trio.lowlevel.cancel_shielded_checkpoint()
            with trio.CancelScope(shield=shield), while_leading():
                if grace:
                    await self._finish(selects, deadline)
        finally:
            task.context = outer
            for scope in self._calls.scopes.values():
                scope.cancel()
            self._drained.set()
            self._tell_of_undone(lambda _: True)

    async def hand_over(self, selects: Selects) -> None:
        """For the keys that another replica is to take. No call begins for them any more."""
        if self._drained is not None:
            return await self._drained.wait()
        grace = DEFAULT_GRACE if self._grace_period is None else self._grace_period
        await self._finish(selects, trio.current_time() + grace)
        self._tell_of_undone(selects)

    async def _finish(self, selects: Selects, deadline: float) -> None:
        with trio.move_on_at(deadline):
            await self._calls.wait(selects)
        # While the Lease is still ours, so that the status of a call that is cut short can land.
        cut_short = {key for key in self._calls.scopes if selects(key)}
        for key in cut_short:
            self._calls.scopes[key].cancel()
        # The controller may be ending because its client or a cache has.
        with (
            trio.move_on_at(max(deadline, trio.current_time() + _OVERDUE_SECONDS)),
            suppress(trio.ClosedResourceError, trio.BrokenResourceError),
        ):
            await self._calls.wait(cut_short.__contains__)
            if self._cleanup and self._cleanup.may_be_raced():
                with trio.move_on_after(_LOOK_SECONDS):
                    await catch_up(self._cache)
            self._flush()
            async with open_hidden_nursery() as nursery:
                for key in filter(selects, self._steps.overdue_keys()):
                    nursery.start_soon(self._finish_one, key)

    async def _finish_one(self, key: ObjectKey) -> None:
        for _ in range(_ATTEMPTS):
            await self._calls.wait(key.__eq__)  # a drain and a handover may meet
            if (step := self._steps.overdue(key)) is None:
                return
            if not await self._take(key, step):
                await trio.sleep(_PAUSE)

    def _tell_of_undone(self, selects: Selects) -> None:
        for key in sorted(map(str, filter(selects, self._steps.overdue_keys()))):
            message = "controller %s: leaves a status or a cleanup of %s undone"
            logger.warning(message, printable(self._name), printable(key))
