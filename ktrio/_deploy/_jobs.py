"""`run_job`: create a Job, read all that it writes, and say how it ended."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from ktrio._cache import JobComplete, wait_for
from ktrio._client import Collection, client_of
from ktrio._core import (
    KtrioError,
    Notice,
    WaitFailed,
    check_plain_function,
    check_trio,
    check_type,
    first_error,
    key_of,
    open_hidden_nursery,
    printable,
)
from ktrio._deploy._callbacks import Callback
from ktrio._deploy._members import collection_of
from ktrio._deploy._waiting import pod_trouble
from ktrio.models import Resource

if TYPE_CHECKING:
    from ktrio._streams import LogLine

T = TypeVar("T", bound=Resource)

_UNPULLABLE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")


class _NoImage(Exception):
    pass


async def run_job(
    jobs: Collection[T],
    job: T | Mapping[str, Any],
    *,
    on_line: "Callable[[LogLine], object] | None" = None,
    on_notice: Callable[[Notice], object] | None = None,
) -> T:
    """Create `job`, and return it once it is complete and its logs have been read to their ends.

    Raises `WaitFailed` with the reason if it fails or is deleted. If an image cannot be pulled,
    that is raised at once, and the Job is suspended so that it does not start later by itself.

    The Job is never deleted: set `ttlSecondsAfterFinished` for that. After a cancellation, or an
    error from a callback, it goes on running.

    Args:
        jobs: A collection of Jobs, such as `client.resource(Job)`.
        job: A model or a dict. A name that is taken raises `AlreadyExists`, so for a Job that
            runs more than once, give `generateName`.
        on_line: A function, plain or async, that gets each `LogLine` of every container of every
            attempt.
        on_notice: A plain function that gets the notices of `logs`, such as a `LogGap`.
    """
    # Imported here, so that a program that only applies does not load the streams.
    from ktrio._streams import LogUnavailable, job_logs

    check_trio()
    check_type("jobs", jobs, Collection)
    tell = Callback("on_line", on_line)
    check_plain_function("on_notice", on_notice, optional=True)
    type = await jobs.resolve()
    if (type.group, type.kind) != ("batch", "Job"):
        raise ValueError(f"run_job takes a collection of Jobs, not of {type.plural}")
    client = client_of(jobs)
    created = await jobs.create(job)
    outcome: list[T | WaitFailed] = []

    def notice(notice: Notice) -> None:
        if on_notice:
            on_notice(notice)
        if isinstance(notice, LogUnavailable) and notice.reason in _UNPULLABLE:
            where = f"the container {notice.container} of its pod {notice.pod}"
            raise _NoImage(f"{where} has no image: {notice.reason}: {notice.message}")

    async def judge() -> None:
        # Beside the logs, since a TTL may delete the Job before they are read.
        try:
            outcome.append(await wait_for(jobs, created, JobComplete()))
        except WaitFailed as failure:
            cause = await pod_trouble(client, created)
            outcome.append(WaitFailed(f"{failure}; {cause}") if cause else failure)

    pods = client.resource(api_version="v1", kind="Pod")
    try:
        with first_error():
            async with open_hidden_nursery() as nursery:
                nursery.start_soon(judge)
                reading = job_logs(pods, jobs, created, all_containers=True, on_notice=notice)
                async with reading as lines:
                    async for line in lines:
                        await tell(line)
    except _NoImage as trouble:
        fate = "and starts by itself if the image appears"
        with suppress(KtrioError):
            await collection_of(client, created).patch_merge(created, {"spec": {"suspend": True}})
            fate = "and was suspended"
        message = f"Job {key_of(created)} cannot start, {fate}: {trouble}"
        raise WaitFailed(printable(message)) from None
    if isinstance(outcome[0], WaitFailed):
        raise outcome[0]
    return outcome[0]
