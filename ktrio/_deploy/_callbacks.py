"""A caller's function, which may be plain, async or absent."""

import inspect
from collections.abc import Callable
from typing import Generic, TypeVar

import trio

from ktrio._core import check_callable

T = TypeVar("T")


class Callback(Generic[T]):
    """One call at a time, in order, whichever tasks have the news."""

    def __init__(self, name: str, function: Callable[[T], object] | None) -> None:
        check_callable(name, function, optional=True)
        self._function = function
        self._lock = trio.StrictFIFOLock()

    async def __call__(self, news: T) -> None:
        if self._function is None:
            return
        if self._lock.locked():
            await self._lock.acquire()
        else:
            self._lock.acquire_nowait()  # a plain function should cost a line no trip to Trio
        try:
            if inspect.isawaitable(result := self._function(news)):
                await result
        finally:
            self._lock.release()
