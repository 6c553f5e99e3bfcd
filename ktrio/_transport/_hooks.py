"""The one seam round each attempt at a request, and round each reconcile.

A hook holds for the task that installs it and for the tasks that it starts, whatever client they
use. A leader's term and a controller's care for its own writes are hooks.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial

from ktrio._core import ObjectKey
from ktrio._transport._call import Call, Reply

#: Makes one attempt. It gives a success, or it raises.
Send = Callable[[Call], Awaitable[Reply]]


class Hook:
    """Override what you need. Of several hooks, the first installed is the outermost."""

    async def attempt(self, server: str, call: Call, send: Send) -> Reply:
        return await send(call)

    def before_send(self, call: Call) -> None:
        """The last word: no other task runs between this and the request's first byte."""

    async def reconcile(
        self, controller: str, key: ObjectKey, run: Callable[[], Awaitable[object]]
    ) -> object:
        return await run()

    def running(self, runner: object) -> AbstractContextManager[object]:
        """Entered for as long as a controller runs."""
        return nullcontext()


_hooks: ContextVar[tuple[Hook, ...]] = ContextVar("ktrio.hooks", default=())
current_hooks = _hooks.get


@contextmanager
def using_hooks(hooks: Iterable[Hook]) -> Iterator[None]:
    """Use just these. To add one, start from `current_hooks()`."""
    outer = _hooks.get()
    _hooks.set(tuple(hooks))
    try:
        yield
    finally:
        _hooks.set(outer)  # not by a token: a fixture may leave a block in another context


def hooked_attempt(server: str, call: Call, send: Send) -> Awaitable[Reply]:
    for hook in reversed(_hooks.get()):
        send = partial(hook.attempt, server, send=send)
    return send(call)


def before_send(call: Call) -> None:
    for hook in _hooks.get():
        hook.before_send(call)


def hooked_reconcile(
    controller: str, key: ObjectKey, run: Callable[[], Awaitable[object]]
) -> Awaitable[object]:
    for hook in reversed(_hooks.get()):
        run = partial(hook.reconcile, controller, key, run)
    return run()
