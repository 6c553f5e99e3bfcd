"""A nursery that is an implementation detail, so the caller's plain `except` must keep working."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeVar

import trio

E = TypeVar("E", bound=BaseException)


def leaves(error: E) -> list[E]:
    """The error itself, or those in it if it comes from a nursery."""
    if isinstance(error, BaseExceptionGroup):
        inside: tuple[Any, ...] = error.exceptions
        return [leaf for inner in inside for leaf in leaves(inner)]
    return [error]


@contextmanager
def first_error() -> Iterator[None]:
    """Raise a group's first error alone: one cause, such as a closed client, fails many tasks."""
    try:
        yield
    except ExceptionGroup as group:
        raise leaves(group)[0]  # noqa: B904 (the others stay in the traceback, as its context)


@asynccontextmanager
async def open_hidden_nursery() -> AsyncIterator[trio.Nursery]:
    """Like `trio.open_nursery`, but a lone exception leaves it as itself, not in a group."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
        return
    except BaseExceptionGroup as group:
        # Dropping a Cancelled is safe: it is raised again at the caller's next checkpoint.
        _, errors = group.split(trio.Cancelled)
        if errors is not None and len(errors.exceptions) > 1:
            raise
        error = (errors or group).exceptions[0]
    context = error.__context__
    try:
        raise error
    finally:
        error.__context__ = context  # raising made it the group
        del error, context  # no cycle through this frame
