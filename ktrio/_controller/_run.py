"""`run`: a program that Kubernetes can stop cleanly."""

import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeVar, TypeVarTuple

import trio

from ktrio._core import check_callable, open_hidden_nursery

R = TypeVar("R")
Args = TypeVarTuple("Args")


class _Drainable(Protocol):
    #: Whether its calls are tasks that last, and so may hold other controllers or a server.
    lasting: bool
    stopping: bool

    async def drain(self, sigterm_at: float) -> None: ...


class _Shutdown:
    """Calls finish before `main` is cancelled, so its Leases and servers outlive them."""

    def __init__(self) -> None:
        self.begun = False
        self.controllers: list[_Drainable] = []

    async def drain(self) -> None:
        self.begun, now = True, trio.current_time()
        for controller in self.controllers:
            controller.stopping = True
        for lasting in (False, True):
            async with open_hidden_nursery() as nursery:
                for controller in self.controllers:
                    if controller.lasting is lasting:
                        nursery.start_soon(controller.drain, now)


_shutdown: ContextVar[_Shutdown | None] = ContextVar("ktrio.shutdown", default=None)


@contextmanager
def drained_at_sigterm(controller: _Drainable) -> Iterator[None]:
    shutdown = _shutdown.get() or _Shutdown()
    controller.stopping = shutdown.begun
    shutdown.controllers.append(controller)
    try:
        yield
    finally:
        shutdown.controllers.remove(controller)


def run(main: Callable[[*Args], Awaitable[R]], *args: *Args) -> R | None:
    """Like `trio.run(main, *args)`, but SIGTERM stops `main` cleanly, and `None` is then returned.

    Controllers begin no new call, and those in progress get 20 seconds or their controller's
    `grace_period`. Then `main` is cancelled, so every block unwinds and a Lease is released. Call
    it in the main thread.
    """
    check_callable("main", main)

    async def run_until_sigterm() -> R | None:
        result, scope, shutdown = None, trio.CancelScope(), _Shutdown()
        _shutdown.set(shutdown)
        with trio.open_signal_receiver(signal.SIGTERM) as signals:
            async with open_hidden_nursery() as nursery:
                nursery.start_soon(_stop_on, signals, shutdown, scope)
                with scope:
                    result = await main(*args)
                nursery.cancel_scope.cancel()
        return result

    return trio.run(run_until_sigterm)


async def _stop_on(
    signals: AsyncIterator[int], shutdown: _Shutdown, scope: trio.CancelScope
) -> None:
    async def stop() -> None:
        await shutdown.drain()
        scope.cancel()

    async with open_hidden_nursery() as nursery:
        await anext(signals)
        nursery.start_soon(stop)
        async for _ in signals:  # all of them: Trio would deliver an unread one again, fatally
            pass
