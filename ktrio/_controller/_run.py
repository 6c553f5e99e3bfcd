"""`run`: a program that Kubernetes can stop cleanly."""

import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar, TypeVarTuple

import trio

from ktrio._core import check_callable, open_hidden_nursery

R = TypeVar("R")
Args = TypeVarTuple("Args")


def run(main: Callable[[*Args], Awaitable[R]], *args: *Args) -> R | None:
    """Like `trio.run(main, *args)`, but SIGTERM cancels `main`, and `None` is then returned.

    So every block unwinds when Kubernetes stops the pod: controllers drain, and a Lease is
    released. Call it in the main thread.
    """
    check_callable("main", main)

    async def run_until_sigterm() -> R | None:
        result, scope = None, trio.CancelScope()
        with trio.open_signal_receiver(signal.SIGTERM) as signals:
            async with open_hidden_nursery() as nursery:
                nursery.start_soon(_cancel_on, signals, scope)
                with scope:
                    result = await main(*args)
                nursery.cancel_scope.cancel()
        return result

    return trio.run(run_until_sigterm)


async def _cancel_on(signals: AsyncIterator[int], scope: trio.CancelScope) -> None:
    async for _ in signals:  # all of them: Trio would deliver an unread one again, fatally
        scope.cancel()
