"""Do one thing for many objects, several at a time."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from ktrio._core import KtrioError, first_error, open_hidden_nursery

T = TypeVar("T")

_AT_ONCE = 16
_MAX_NOTED = 20


async def for_each(
    items: Sequence[T], act: Callable[[T], Awaitable[object]], *, keep_going: bool = False
) -> None:
    """Raise the error of the first item that has one, with the others as its notes.

    After an error no further item is begun, unless `keep_going`. Those begun are finished, since
    a write that is cancelled has an unknown outcome.
    """
    queue = iter(enumerate(items))
    errors: dict[int, KtrioError] = {}

    async def work() -> None:
        for index, item in queue:
            if errors and not keep_going:
                return
            try:
                await act(item)
            except KtrioError as error:
                errors[index] = error

    with first_error():
        async with open_hidden_nursery() as nursery:
            for _ in range(min(len(items), _AT_ONCE)):
                nursery.start_soon(work)
    if errors:
        first, *others = (errors[index] for index in sorted(errors))
        for other in others[:_MAX_NOTED]:
            first.add_note(f"also: {other}")
        if len(others) > _MAX_NOTED:
            first.add_note(f"and {len(others) - _MAX_NOTED} more")
        raise first
