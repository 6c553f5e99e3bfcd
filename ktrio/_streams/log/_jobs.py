"""The logs of a Job: every pod that it has had or will have, until it is over."""

from typing import TYPE_CHECKING, Any

import trio

from ktrio._client import Collection
from ktrio._core import Forbidden, KtrioError, is_transient, open_hidden_nursery
from ktrio._model import Resource, to_dict
from ktrio._streams.log._notices import LogGap
from ktrio._streams.log._pods import PodFollowers
from ktrio._streams.log._session import LogSession
from ktrio._watch import EventType, Marker, MarkerType, watch

if TYPE_CHECKING:
    from ktrio.models.core_v1 import Pod

_POLL_SECONDS = 1.0


async def follow_job(jobs: Collection[Any], job: Resource, session: LogSession) -> None:
    seen: set[str | None] = set()

    def admit(pod: "Pod") -> bool:
        # A selector that was set by hand can match the pods of another Job.
        owners = {owner.uid for owner in pod.metadata.owner_references if owner.controller}
        if pod.metadata.uid in seen or owners - {job.metadata.uid}:
            return False
        seen.add(pod.metadata.uid)
        return True

    everything = session.options.tail is None
    async with open_hidden_nursery() as watching:
        async with open_hidden_nursery() as reading:
            followers = PodFollowers(session, reading, admit=admit, every_run=everything)
            await watching.start(followers.keep_up)
            status = await _final_status(session, jobs, job)
            # The pods' watch may trail the Job's. A list that begins now has every pod.
            for pod in await _list_patiently(session):
                followers.add(pod)
            followers.stop_adding()
        watching.cancel_scope.cancel()
    missed = status.get("succeeded", 0) + status.get("failed", 0) - len(seen)
    if missed > 0 and everything:
        reason = f"{missed} of the pods of the Job {job.metadata.name} had been deleted"
        await session.send([LogGap(job.metadata.namespace or "", "", "", reason)])


async def _final_status(
    session: LogSession, jobs: Collection[Any], job: Resource
) -> dict[str, Any]:
    """Wait until the Job will make no more pods: it has finished, or it is gone."""
    status: dict[str, Any] = {}

    def is_over(latest: Resource | None) -> bool:
        if latest is None or latest.metadata.uid != job.metadata.uid:
            return True
        status.update(to_dict(latest).get("status", {}))
        return any(
            condition["type"] in ("Complete", "Failed") and condition["status"] == "True"
            for condition in status.get("conditions", ())
        )

    if is_over(job):
        return status
    name, exists = job.metadata.name, False
    try:
        async with watch(jobs.with_name(name), markers=True, retry=session.options.retry) as events:
            async for event in events:
                if not isinstance(event, Marker):
                    exists = True
                    if is_over(event.object) or event.type is EventType.DELETED:
                        break
                elif event.type is MarkerType.SYNCED and not exists:
                    break
    except Forbidden:  # `get` is all that kubectl needs
        while True:
            try:
                if is_over(await jobs.get_or_none(name)):
                    break
            except KtrioError as error:
                if not is_transient(error, reached=True):
                    raise
            await trio.sleep(_POLL_SECONDS)
    return status


async def _list_patiently(session: LogSession) -> "list[Pod]":
    """A plain list would give up in an outage that the logs wait out."""
    pods = []
    selected = session.source.selected_pods()
    async with watch(selected, markers=True, retry=session.options.retry) as events:
        async for event in events:
            if not isinstance(event, Marker):
                pods.append(event.object)
            elif event.type is MarkerType.SYNCED:
                break
    return pods
