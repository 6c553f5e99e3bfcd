"""How the failure of a call is told."""

import logging
import traceback

import trio

from ktrio._core import Conflict, KtrioError, leaves, printable


def unwrap(error: Exception) -> Exception:
    """What went wrong in a call's nursery, as if it had none. A mixed group stays whole."""
    first, *others = leaves(error)
    alike = isinstance(first, KtrioError) and all(type(e) is type(first) for e in others)
    return first if alike or not others else error


def severity(error: Exception | None, delay: float | None) -> tuple[int, str]:
    """The log level, and what to add to the line."""
    if error is None:
        return logging.DEBUG, ""
    if isinstance(error, Conflict) and delay is not None and delay < 1:
        return logging.INFO, ""  # a cache is often a moment behind the writes of others
    if isinstance(error, KtrioError | trio.TooSlowError):
        return logging.WARNING, ""  # the message says it all
    # Not `exc_info`: a message may quote the cluster, so it is escaped and indented.
    lines = "".join(traceback.format_exception(error)).rstrip("\n").split("\n")
    return logging.ERROR, "".join(f"\n  {printable(line)}" for line in lines)
