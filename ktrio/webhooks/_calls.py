"""Call a user's function within a deadline, and log its failure without any secret."""

import functools
import inspect
import logging
import traceback
from collections.abc import Callable
from typing import Any, get_args

import trio

from ktrio._core import leaves, printable
from ktrio.models import Model

logger = logging.getLogger("ktrio")


class OutOfTime(Exception):
    """Not `trio.TooSlowError`, which a handler may raise for a deadline of its own."""


async def call(function: Callable[[Any], object], argument: object, deadline: float) -> object:
    """The result of a plain or an async function."""
    with trio.move_on_at(deadline):
        await trio.lowlevel.checkpoint()
        result = function(argument)
        if inspect.isawaitable(result):
            result = await result
        # One that blocked, or swallowed its cancellation, may have skipped half of its work.
        if trio.current_time() < deadline:
            return result
    raise OutOfTime("it did not finish in time")


def report_failure(subject: str, error: Exception, *classes: type) -> str:
    """Log a failure over objects of `classes`. Returns what the API server may be told."""
    if isinstance(error, OutOfTime):
        logger.error("%s: %s", printable(subject), error)
        return str(error)
    if any(map(holds_secret, classes)):
        lines = ["Messages are left out, as they may quote a secret.\n"]
        for leaf in leaves(error):
            lines += [*traceback.format_tb(leaf.__traceback__), f"{type(leaf).__name__}\n"]
    else:
        lines = traceback.format_exception(error)
    # Not `exc_info`: a message may quote the object, so it is escaped and indented.
    detail = "".join(f"\n  {printable(line)}" for line in "".join(lines).rstrip().split("\n"))
    kind = type(leaves(error)[0]).__name__
    logger.error("%s: it raised %s%s", printable(subject), kind, detail)
    return f"it raised {kind}; see the webhook's log"


@functools.cache
def holds_secret(cls: type) -> bool:
    """Whether it has a `secret` field at any depth, as a Secret has."""
    seen: set[type] = set()
    hints: list[object] = [cls]
    while hints:
        hint = hints.pop()
        hints += get_args(hint)
        if isinstance(hint, type) and issubclass(hint, Model) and hint not in seen:
            seen.add(hint)
            if any(field.secret for field in hint._fields.values()):
                return True
            try:
                hints += [field.hint for field in hint._fields.values()]
            except TypeError:  # a type that cannot be found may hold anything
                return True
    return False
