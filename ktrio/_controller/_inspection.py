"""`Inspection`: what a test may know of a running controller, and do to it."""

import math
from collections.abc import Callable
from typing import Any

import trio

from ktrio._cache import CacheView
from ktrio._controller._catch_up import _as_on_the_server
from ktrio._controller._runner import Runner
from ktrio._core import ObjectKey

_POLL_SECONDS, _POLLS = 0.002, 25


class Inspection:
    def __init__(self, runner: object) -> None:
        assert isinstance(runner, Runner)
        self._runner: Runner[Any] = runner
        self._queue = runner.parts.queue
        self._paused = trio.lowlevel.ParkingLot()
        self.name = runner.parts.name
        #: Whether its calls are the tasks of `run_per_object`.
        self.lasting = runner.lasting

    @property
    def caches(self) -> list[CacheView[Any]]:
        """The first is that of its own objects."""
        return self._runner.parts.caches

    @property
    def function(self) -> Callable[..., object]:
        """What it was given to call."""
        return getattr(self._runner, "_function", self._runner._steps._function)

    @property
    def failing(self) -> list[ObjectKey]:
        return list(self._queue._failures)

    @property
    def has_timers(self) -> bool:
        return bool(self._queue._delayed)

    def business(self, *, own_writes: bool = True) -> str | None:
        """What it is busy with. A task that has started is not business, nor is a timer."""
        runner, queue = self._runner, self._queue
        if runner.parts.share and not runner.parts.share.is_settled:
            return "it waits for a Lease"
        runner._flush()
        for key in queue._began:
            return f"its call for {key.name} has not ended"
        for key in (*queue._ready, *queue._routine):
            return f"{key.name} is in its queue"
        for key in queue._taken.keys() - runner._calls.keys() if own_writes else ():
            return f"its caches do not show the writes for {key.name}"
        return None

    def fire_timers(self) -> None:
        """Whatever waits for a delay, a backoff or the end of a spin is due now."""
        for key in list(self._queue._delayed):
            if state := self._runner._states.get(key):
                state.spin = None
            self._queue.cancel_delay(key)
            self._queue.add(key)

    def wake_all(self) -> None:
        if not self.lasting:
            for state in self._runner._states.values():
                state.spin = None
            self._runner.wake_all()

    def pause(self) -> None:
        """Until `resume`, its idle workers hear of nothing. Its caches and its queue go on."""
        self._queue._idle.repark_all(self._paused)
        if self._queue._timer is not None:
            self._queue._timer.deadline = math.inf

    def resume(self) -> None:
        self._paused.unpark_all()

    def end_grace(self) -> None:
        """Cancel the calls that a grace period shields."""
        for scope in self._runner._calls.scopes.values():
            scope.cancel()

    @staticmethod
    async def is_current(cache: CacheView[Any]) -> bool:
        """Whether `cache` shows all that the server has now, at once or in a moment."""
        expected = await _as_on_the_server(cache, ObjectKey(None, ""))
        for _ in range(_POLLS):
            if all(each.is_shown() for each in expected):
                return True
            await trio.sleep(_POLL_SECONDS)
        return False
