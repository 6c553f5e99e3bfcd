"""What ends with a Lease, whatever shields it: writes, and work that has a grace period."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import trio

from ktrio._core import LeadershipLost, printable
from ktrio._transport import Call, Hook, current_hooks, using_hooks


class Term(Hook):
    """One spell of leadership, which lasts until `deadline` unless it is extended."""

    def __init__(self, lease: str, deadline: float) -> None:
        self._lease = lease
        self._deadline = deadline
        self._ended = False
        self._scopes: set[trio.CancelScope] = set()

    @property
    def ended(self) -> bool:
        # By the clock too: after a blocked event loop, no task may have noticed yet.
        return self._ended or trio.current_time() >= self._deadline

    def extend(self, deadline: float) -> None:
        self._deadline = deadline
        for scope in self._scopes:
            scope.deadline = deadline

    def end(self) -> None:
        self._ended = True
        for scope in self._scopes:
            scope.cancel()

    @contextmanager
    def scope(self) -> Iterator[None]:
        """A cancel scope that ends with the term."""
        with trio.CancelScope(deadline=self._deadline) as scope:
            self._scopes.add(scope)
            if self._ended:
                scope.cancel()
            try:
                yield
            finally:
                self._scopes.remove(scope)

    def before_send(self, call: Call) -> None:
        if self.ended and (call.is_write or call.subresource in ("exec", "attach")):
            why = printable(f"the Lease {self._lease} is no longer ours")
            raise LeadershipLost(f"{call.action}: not sent, since {why}")

    def as_current(self) -> AbstractContextManager[None]:
        return using_hooks([*current_hooks(), self])


def outside_terms() -> AbstractContextManager[None]:
    """For a Lease's own writes, which are conditional: it is released whatever else is lost."""
    return using_hooks(hook for hook in current_hooks() if not isinstance(hook, Term))


@contextmanager
def while_leading() -> Iterator[None]:
    """A cancel scope that ends with the Lease of any `lead` block around it, through any shield."""
    with ExitStack() as stack:
        for hook in current_hooks():
            if isinstance(hook, Term):
                stack.enter_context(hook.scope())
        yield
