"""The background tasks that must end with a client."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import trio


class ClientTasks:
    def __init__(self, nursery: trio.Nursery) -> None:
        self.closed = False
        self._nursery = nursery
        self._scopes: dict[trio.CancelScope, trio.Event] = {}

    def start(self, task: Callable[[], Awaitable[None]], *, name: str) -> None:
        self.check_open()
        self._nursery.start_soon(task, name=name)

    def check_open(self) -> None:
        if self.closed:
            raise trio.ClosedResourceError("the client is closed")

    @contextmanager
    def owning(self, scope: trio.CancelScope) -> Iterator[None]:
        """Enter `scope`, which is cancelled when the client closes, even if it is shielded."""
        if self.closed:
            scope.cancel()
        self._scopes[scope] = trio.Event()
        try:
            with scope:
                yield
        finally:
            self._scopes.pop(scope).set()

    async def aclose(self) -> None:
        self.closed = True
        for scope in self._scopes:
            scope.cancel()
        with trio.CancelScope(shield=True):  # some run in the user's nurseries, not in ours
            for left in list(self._scopes.values()):
                await left.wait()
