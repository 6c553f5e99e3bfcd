"""Lets shielded work inside a `lead` block end when the Lease is lost."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import trio


class Term:
    """One spell of leadership."""

    def __init__(self) -> None:
        self.ended = False
        self.scopes: set[trio.CancelScope] = set()

    def end(self) -> None:
        self.ended = True
        for scope in self.scopes:
            scope.cancel()

    @contextmanager
    def as_current(self) -> Iterator[None]:
        outer = _terms.get()
        _terms.set((*outer, self))
        try:
            yield
        finally:
            _terms.set(outer)


_terms: ContextVar[tuple[Term, ...]] = ContextVar("ktrio.terms", default=())


@contextmanager
def while_leading() -> Iterator[None]:
    """A cancel scope that ends with the Lease of any `lead` block around it, through any shield."""
    terms = _terms.get()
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
