"""A caller that is not on Trio: one that came through `ktrio.blocking` or `ktrio.aio`."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol

import trio


class Caller(Protocol):
    """All its calls share Trio's thread, so none of its code may run there."""

    async def ask(self, function: Callable[..., Any], /, *args: Any) -> Any:
        """Run `function` elsewhere, and give its result."""

    def tell(self, function: Callable[..., Any], /, *args: Any) -> None:
        """Have `function` run on the stack of the call, without waiting for it."""


#: `None` in a Trio program.
foreign_caller: ContextVar[Caller | None] = ContextVar("ktrio.foreign_caller", default=None)


def check_trio() -> None:
    if not trio.lowlevel.in_trio_task():
        raise RuntimeError(
            "ktrio.connect() and its clients need Trio: start the program with trio.run(). "
            "Under asyncio use ktrio.aio, and in synchronous code ktrio.blocking"
        )
