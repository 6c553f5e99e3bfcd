"""Places in the user's code, as `file:line`."""

import functools
import inspect
import os
import sys
import traceback
from collections.abc import Iterable
from types import FrameType

from ktrio._core import KtrioError, leaves

_LIBRARIES = {"ktrio", "trio", "httpx", "outcome", *sys.stdlib_module_names}
_MAX_PLACES = 3


def _place(file: str, line: int) -> str:
    return f"{file.removeprefix(os.getcwd() + os.sep)}:{line}"


def _chain(frames: Iterable[tuple[FrameType, int]]) -> str:
    places = [
        _place(frame.f_code.co_filename, line)
        for frame, line in frames
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES
    ]
    return ", from ".join(places[:_MAX_PLACES])


def callers() -> str:
    """The user's last few lines that led the current task here. The first may be a mere helper."""
    frames = []
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__") == "trio._core._run":
            break  # beyond it is whoever called `trio.run`
        frames.append((frame, line))
    return _chain(frames)


def definition(function: object) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    return _place(code.co_filename, code.co_firstlineno) if code else ""


def raised_at(error: BaseException) -> str:
    return _chain(reversed([*traceback.walk_tb(leaves(error)[0].__traceback__)]))


def describe(error: BaseException) -> str:
    """The text of an error that is not ktrio's may hold a secret."""
    error = leaves(error)[0]
    text = f" ({error})" if isinstance(error, KtrioError) else ""
    place = raised_at(error).partition(", from ")[0]
    return f"{type(error).__name__}{text}{place and f' at {place}'}"
