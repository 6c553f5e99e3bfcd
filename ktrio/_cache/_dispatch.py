"""`dispatch`: callbacks over a stream of events."""

import inspect
from collections.abc import AsyncIterable, Callable
from typing import TypeVar

import trio

from ktrio._watch import Event, EventType, Marker
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)


async def dispatch(
    events: AsyncIterable[Event[T] | Marker],
    *,
    on_add: Callable[[Event[T]], object] | None = None,
    on_update: Callable[[Event[T]], object] | None = None,
    on_delete: Callable[[Event[T]], object] | None = None,
    on_error: Callable[[Exception, Event[T]], object] | None = None,
) -> None:
    """Pass each event of a watch, a subscription or a channel to its callback, one at a time.

    Callbacks may be sync or async. An exception from one is raised from here, unless `on_error`
    is given to take it. An error of the stream itself is always raised.

    Args:
        events: The stream. Markers in it are skipped.
        on_add: Called with each ADDED event.
        on_update: Called with each MODIFIED event.
        on_delete: Called with each DELETED event.
        on_error: Called with what one of the others raised, and the event.
    """
    callbacks = {
        EventType.ADDED: on_add,
        EventType.MODIFIED: on_update,
        EventType.DELETED: on_delete,
    }
    for given in (*callbacks.values(), on_error):
        if given is not None and not callable(given):
            raise TypeError(f"a callback must be callable, which a {type(given).__name__} is not")
    await trio.lowlevel.checkpoint()
    async for event in events:
        if isinstance(event, Marker) or (callback := callbacks[event.type]) is None:
            continue
        try:
            if inspect.isawaitable(result := callback(event)):
                await result
        except Exception as error:
            if on_error is None:
                raise
            if inspect.isawaitable(result := on_error(error, event)):
                await result
