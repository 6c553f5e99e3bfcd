"""`watch`: its options, checked before anything is sent."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar, overload

from ktrio._client import Collection, Source
from ktrio._core import Notice, Retry, check_count
from ktrio._watch._events import Event, Marker
from ktrio._watch._handle import Watch
from ktrio._watch._parts import Parts
from ktrio._watch._position import Position
from ktrio._watch._supervisor import Settings
from ktrio._watch._task import run_watch
from ktrio._watch._token import Token, decode_tokens, fingerprint
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)

WATCH_RETRY = Retry()
_BUFFER_SIZE = 128


@overload
def watch(
    collection: Collection[T],
    *,
    resource_version: str | None = None,
    resume: bytes | None = None,
    markers: Literal[False] = False,
    max_buffer_size: int = 128,
    idle_timeout: float = 90.0,
    relist_interval: float | None = None,
    streaming_list: bool = False,
    retry: Retry = WATCH_RETRY,
    on_notice: Callable[[Notice], object] | None = None,
) -> Watch[T, Event[T]]: ...
@overload
def watch(
    collection: Collection[T],
    *,
    resource_version: str | None = None,
    resume: bytes | None = None,
    markers: bool,
    max_buffer_size: int = 128,
    idle_timeout: float = 90.0,
    relist_interval: float | None = None,
    streaming_list: bool = False,
    retry: Retry = WATCH_RETRY,
    on_notice: Callable[[Notice], object] | None = None,
) -> Watch[T, Event[T] | Marker]: ...
def watch(
    collection: Collection[T],
    *,
    resource_version: str | None = None,
    resume: bytes | None = None,
    markers: bool = False,
    max_buffer_size: int = 128,
    idle_timeout: float = 90.0,
    relist_interval: float | None = None,
    streaming_list: bool = False,
    retry: Retry = WATCH_RETRY,
    on_notice: Callable[[Notice], object] | None = None,
) -> Watch[T, Any]:
    """Yield what exists as ADDED, then every change, through any break, until cancelled.

    Three ways to use the result::

        async for event in ktrio.watch(pods): ...
        async with ktrio.watch(pods) as events: ...
        await nursery.start(ktrio.watch(pods).send_to, send_channel)

    Errors that waiting cannot mend are raised in the loop, after the events before them.

    Args:
        collection: What to watch, such as `client.resource(Pod).with_label("app", "web")`.
        resource_version: Yield only the changes after this version, with no list first. Such a
            watch raises `Expired` if the server no longer has that history.
        resume: A token from `Watch.resume_token`. Yield what changed since it was taken, even if
            the server no longer has that history.
        markers: Also yield a `Marker` at the start and end of each list, and at each bookmark.
        max_buffer_size: How many events may wait for you before the watch stops reading.
        idle_timeout: Seconds of silence after which the connection counts as dead.
        relist_interval: Compare with a fresh list after this many seconds, again and again.
        streaming_list: Ask for the existing objects as a stream, where the server can, and not
            in pages.
        retry: How long to wait after a failure, and when to give up.
        on_notice: A plain function that is told of connections, lists and failures.
    """
    check_count("max_buffer_size", max_buffer_size, zero=True)
    settings = Settings(
        idle_timeout=idle_timeout, relist_interval=relist_interval, retry=retry, on_notice=on_notice
    )
    source = _source_of(collection)
    start = _start(fingerprint(source.server), resource_version, resume)
    if relist_interval is not None and any(token.position.objects is None for token in start):
        raise ValueError("relist_interval needs the known objects, which a bare version lacks")
    parts = Parts(source, start, markers=markers, streaming=streaming_list)
    return Watch(source, parts, partial(run_watch, source, parts, settings), max_buffer_size)


def watch_each_namespace(
    collection: Collection[T],
    *,
    idle_timeout: float = 90.0,
    relist_interval: float | None = None,
    streaming_list: bool = False,
    retry: Retry = WATCH_RETRY,
    on_notice: Callable[[Notice], object] | None = None,
) -> Watch[T, Event[T] | Marker]:
    """A watch with markers. Of several namespaces, each yields `NamespaceMarker`s of its own."""
    settings = Settings(
        idle_timeout=idle_timeout, relist_interval=relist_interval, retry=retry, on_notice=on_notice
    )
    source = _source_of(collection)
    start = _start(fingerprint(source.server), None, None)
    parts = Parts(source, start, markers=True, streaming=streaming_list, mark_each_namespace=True)
    return Watch(source, parts, partial(run_watch, source, parts, settings), _BUFFER_SIZE)


def _source_of(collection: Collection[Any]) -> Source:
    if not isinstance(collection, Collection):
        raise ValueError(f"watch takes client.resource(...), not {collection!r}")
    return Source(collection)


def _start(server: str, version: str | None, resume: bytes | None) -> list[Token]:
    if resume is not None:
        if version is not None:
            raise ValueError("give resource_version or resume, not both")
        return decode_tokens(resume)
    if version is None:
        return [Token(None, server, Position())]
    # "0" and "" replay existing objects in an order that gives no point to resume from.
    # Other APIs' versions need not be numbers, but a word such as "latest" is none.
    if not isinstance(version, str) or not re.fullmatch(r"(?=.*[1-9])[^\s+-]\S*", version):
        raise ValueError(
            f"{version!r} is not a resource version from a list or an event; "
            "leave it out to start with the objects that exist"
        )
    return [Token(None, server, Position(version, None))]
