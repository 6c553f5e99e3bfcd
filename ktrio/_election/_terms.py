"""What ends with a Lease, whatever shields it: writes, and work that has a grace period."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import trio

from ktrio._core import LeadershipLost, printable
from ktrio._transport import Call, Hook, current_hooks, using_hooks


class Term(Hook):
    """One spell of leadership. `scope` is that of the `lead` block, with the renewal's deadline."""

    def __init__(self, lease: str, scope: trio.CancelScope) -> None:
        self.ended = False
        self.scopes: set[trio.CancelScope] = set()
        self._lease = lease
        self._scope = scope

    def end(self) -> None:
        self.ended = True
        for scope in self.scopes:
            scope.cancel()

    def before_send(self, call: Call) -> None:
        acts = call.is_write or call.subresource in ("exec", "attach")
        # By the clock too: after a blocked event loop, no task may have noticed yet.
        if acts and (
            self.ended or self._scope.cancel_called or trio.current_time() >= self._scope.deadline
        ):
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
    terms = [hook for hook in current_hooks() if isinstance(hook, Term)]
    with trio.CancelScope() as scope:
        for term in terms:
            term.scopes.add(scope)
            if term.ended:
                scope.cancel()
        try:
            yield
        finally:
            for term in terms:
                term.scopes.remove(scope)
