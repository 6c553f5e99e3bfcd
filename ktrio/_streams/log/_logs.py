"""`logs`: its options, checked before anything is sent, and what the consumer holds."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import trio

from ktrio._client import (
    Collection,
    PodSource,
    without_filters,
)
from ktrio._core import (
    Batches,
    Notice,
    Notifier,
    Produced,
    Producer,
    Retry,
    Sink,
    check_count,
    check_plain_function,
    check_seconds,
    check_type,
    first_error,
)
from ktrio._model import Resource, to_dict
from ktrio._streams._containers import check_container
from ktrio._streams.log._jobs import follow_job
from ktrio._streams.log._lines import LogBlock, LogLine, stamp_of
from ktrio._streams.log._pods import read_logs
from ktrio._streams.log._session import LogSession, Options, Output, emit
from ktrio._watch import WATCH_RETRY


class Logs(Produced[LogLine]):
    """A single-use stream of `LogLine`s. `logs` makes it; see there for the ways to use it."""

    def __init__(
        self,
        source: PodSource,
        options: Options,
        on_notice: Callable[[Notice], object] | None,
        max_buffer_size: int,
    ) -> None:
        self._read: Callable[[LogSession], Awaitable[None]] = read_logs
        self._in_blocks = False
        self._source = source
        self._options = options
        self._id = "/".join(filter(None, [source.namespace or "*", source.name]))
        self._notifier = Notifier("logs", None, on_notice)
        self._producer: Producer[Output, Any] = Producer(
            source.tasks,
            self._produce,
            self._accept,
            noun="log",
            id=self._id,
            max_buffer_size=max_buffer_size,
        )

    def __repr__(self) -> str:
        return f"<Logs {self._id}>"

    async def _produce(self, sink: Sink[Output]) -> None:
        session = LogSession(
            self._source, self._options, self._notifier, sink, in_blocks=self._in_blocks
        )
        with first_error():  # a refusal hits every container at once
            await self._read(session)

    def _accept(self, item: Output) -> LogLine | LogBlock | None:
        if isinstance(item, (LogLine, LogBlock)):
            return item
        emit(self._notifier, item)
        return None

    async def send_to(
        self,
        channel: trio.abc.SendChannel[LogLine],
        *,
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        """Read in this task, sending to `channel`, which is closed when the logs end.

        With `nursery.start`, it reports started once the pods have been found.
        """
        await self._producer.send_to(channel, task_status)


def logs_in_batches(logs: Logs) -> Batches[LogLine]:
    """Its lines, for a consumer in another thread. Call it before `logs` is entered."""
    # A notice is emitted when it is confirmed, so that it keeps its place among the lines.
    return logs._producer.in_batches(lambda x: x if isinstance(x, LogLine) else None, logs._accept)


def logs_in_blocks(logs: Logs) -> AsyncIterator[LogBlock]:
    """Its lines as they arrive together, for one loop. `max_buffer_size` then counts blocks."""
    logs._in_blocks = True
    return logs._producer.loop()


def logs(
    pods: Collection[Any],
    name: str | Resource | Mapping[str, Any] | None = None,
    *,
    container: str | Sequence[str] | None = None,
    all_containers: bool = False,
    follow: bool = False,
    since: datetime | timedelta | float | None = None,
    tail: int | None = None,
    previous: bool = False,
    max_streams: int | None = None,
    max_line_size: int = 4 << 20,
    max_buffer_size: int = 128,
    idle_timeout: float = 300.0,
    retry: Retry = WATCH_RETRY,
    on_notice: Callable[[Notice], object] | None = None,
) -> Logs:
    """Yield each line of a log once, through any break.

    Three ways to use the result::

        async for line in ktrio.logs(pods, "web"): ...
        async with ktrio.logs(pods, "web", follow=True) as lines: ...
        await nursery.start(ktrio.logs(pods, "web").send_to, send_channel)

    Where lines may be missing, `on_notice` gets a `LogGap` and a warning is logged. Errors that
    waiting cannot mend are raised in the loop, after the lines before them. For a container that
    has no log, `on_notice` gets a `LogUnavailable` with the reason. Without `follow`, a named pod
    with no log at all raises `BadRequest`.

    Args:
        pods: A collection of pods, such as `client.resource(Pod)`.
        name: The pod's name, or the pod itself and never another of its name. Without it, every
            pod that the collection's filters match.
        container: The name of a container, or a list of names. By default the one that kubectl
            would choose.
        all_containers: Read every container, init and ephemeral ones too.
        follow: Wait for containers to start, and go on as they write and restart. It ends when
            the named pod has finished or is gone. Without a name, new pods join and it never ends.
        since: Only lines from this time on, or from so long ago: a `timedelta` or seconds.
        tail: Start so many lines before the end of each log that exists now.
        previous: Read the run before the container's last restart, or the one that awaits it.
        max_streams: How many logs may be open at once, by default all. Beyond that they take
            turns, with a `LogQueued` notice.
        max_line_size: A line of more bytes than this comes in pieces, marked `partial`.
        max_buffer_size: How many lines may wait for you before the reading stops.
        idle_timeout: Seconds of silence after which a log is opened again, in case its
            connection is dead.
        retry: How long to wait after a failure, and when to give up. By default a followed log
            never does, and another after six attempts.
        on_notice: A plain function that is told of gaps, failures, and logs that start and end.
    """
    source = PodSource("logs", pods, name)
    containers = _container_names(container)
    for flag, value in [
        ("all_containers", all_containers),
        ("follow", follow),
        ("previous", previous),
    ]:
        check_type(flag, value, bool)
    if container is not None and all_containers:
        raise ValueError("give container or all_containers, not both")
    if previous and follow:
        raise ValueError("a previous run is over, so it cannot be followed")
    if tail is not None:
        check_count("tail", tail, zero=True)
    if max_streams is not None:
        check_count("max_streams", max_streams)
    check_count("max_line_size", max_line_size)
    check_count("max_buffer_size", max_buffer_size, zero=True)
    check_seconds("idle_timeout", idle_timeout)
    check_type("retry", retry, Retry)
    check_plain_function("on_notice", on_notice, optional=True)
    options = Options(
        containers=containers,
        all_containers=all_containers,
        follow=follow,
        since_stamp=_stamp(since) if isinstance(since, datetime) else None,
        since_seconds=None if since is None or isinstance(since, datetime) else _seconds(since),
        tail=tail,
        previous=previous,
        max_streams=max_streams,
        max_line_size=max_line_size,
        idle_timeout=idle_timeout,
        retry=retry,
    )
    return Logs(source, options, on_notice, max_buffer_size)


def job_logs(pods: Collection[Any], jobs: Collection[Any], job: Resource, **options: Any) -> Logs:
    """Follow every run of every pod of `job`, and end once it is over and all have been read.

    `job` is as the server returned it, and `options` are those of `logs`. The namespaces and
    filters of `pods` and `jobs` are ignored. It does not say whether the Job succeeded.
    """
    namespace, selector = job.metadata.namespace, to_dict(job).get("spec", {}).get("selector")
    if not (namespace and selector and job.metadata.uid):
        raise ValueError(f"the Job {job.metadata.name} must be as the server returned it")
    pods, jobs = (without_filters(c).in_namespace(namespace) for c in (pods, jobs))
    lines = logs(pods.with_selector(selector), follow=True, **options)
    lines._read = partial(follow_job, jobs, job)
    return lines


def _container_names(container: str | Sequence[str] | None) -> tuple[str, ...]:
    if container is None:
        return ()
    several = isinstance(container, Sequence) and not isinstance(container, str) and container
    names: tuple[Any, ...] = tuple(container) if several else (container,)
    for name in names:
        check_container("" if name is None else name)
    return names


def _stamp(since: datetime) -> int:
    if since.utcoffset() is None:
        raise ValueError(f"since={since} has no time zone; use one such as datetime.now(UTC)")
    return stamp_of(since)


def _seconds(since: timedelta | float) -> float:
    seconds = since.total_seconds() if isinstance(since, timedelta) else since
    check_seconds("since", seconds)
    return min(seconds, time.time())  # the kubelet's arithmetic overflows at 292 years
