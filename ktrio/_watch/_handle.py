"""`Watch`: what the consumer holds."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Generic

import trio
from typing_extensions import TypeVar

from ktrio._client import Source
from ktrio._core import Batches, Produced, Producer, Sink
from ktrio._watch._events import Event, WatchStatistics
from ktrio._watch._parts import Parts
from ktrio._watch._progress import statistics
from ktrio._watch._token import encode_tokens, fingerprint
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)
#: What the loop yields: with `markers=True`, markers too.
E = TypeVar("E", default=Event[T])


class Watch(Produced[E], Generic[T, E]):
    """A single-use stream of events. `watch` makes it; see there for the three ways to use it."""

    def __init__(
        self,
        source: Source,
        parts: Parts,
        run: Callable[[Any, Sink[Any]], Awaitable[None]],
        max_buffer_size: int,
    ) -> None:
        self._source = source
        self._parts = parts
        self._producer: Producer[Any, Any] = Producer(
            source.tasks,
            partial(run, self),
            parts.accept,
            noun="watch",
            id=self.id,
            max_buffer_size=max_buffer_size,
        )

    def __repr__(self) -> str:
        return f"<Watch {self.id}>"

    @property
    def resource(self) -> str:
        """`pods`, `deployments.apps`; until discovery has answered, the name as it was given."""
        return self._source.resource

    @property
    def id(self) -> str:
        """A stable name for the collection, safe in a file name or a metric label."""
        parts = self._source.name_parts
        readable = (re.sub(r"[^a-z0-9.-]+", "-", part.lower()).strip(".-")[:63] for part in parts)
        return "_".join(filter(None, [*readable, fingerprint(self._source.identity)[:10]]))

    @property
    def resource_version(self) -> str | None:
        """A safe point to resume from after the events received so far; `None` during a list.

        Of several namespaces it is the oldest, so resuming from it may repeat events.
        """
        self._check_received_is_known()
        with self._producer.settled():
            return self._parts.version

    def resume_token(self) -> bytes:
        """For `resume=`, even after the history has expired. Take it after handling an event."""
        self._check_received_is_known()
        with self._producer.settled():
            return encode_tokens([part.cursor.token() for part in self._parts.active])

    def _check_received_is_known(self) -> None:
        if self._producer.feeds_channel:
            raise RuntimeError("a watch that feeds your channel cannot see what you have received")

    def statistics(self) -> WatchStatistics:
        """A snapshot of the watch's counts, and of how fresh it is."""
        return statistics([part.progress for part in self._parts.active], self._producer.buffered)

    async def send_to(
        self,
        channel: trio.abc.SendChannel[E],
        *,
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        """Run the watch in this task, sending to `channel`, which is closed when the watch ends.

        With `nursery.start`, it reports started once the first request is answered.
        """
        if self._producer.unused:
            self._parts.forget_objects()
        await self._producer.send_to(channel, task_status)


def watch_in_batches(watch: Watch[Any, Any]) -> Batches[Any]:
    """Its events, for a consumer in another thread. Call it before the watch is entered."""
    return watch._producer.in_batches(watch._parts.accept, watch._parts.work_ahead())


def list_again(watch: Watch[Any, Any]) -> None:
    """Have each namespace give up its stream and compare with a list as of now, as after a 410.

    One that is listing goes on with that, and one that waits after a failure finishes the wait.
    """
    for part in watch._parts.active:
        part.progress.ask_for_list()
