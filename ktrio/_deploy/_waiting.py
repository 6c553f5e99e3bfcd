"""Wait for many objects to be ready or gone, with one watch for each kind and namespace."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import attrs
import trio

from ktrio._cache import Deleted, State, Verdict, needs_schema, readiness, wait_for
from ktrio._client import Client, Collection, Source
from ktrio._core import (
    Conflict,
    Forbidden,
    KtrioError,
    NotFound,
    Retry,
    WaitFailed,
    first_error,
    key_of,
    open_hidden_nursery,
    printable,
)
from ktrio._deploy._callbacks import Callback
from ktrio._deploy._changes import Progress
from ktrio._deploy._kinds import CLAIM, GroupKind
from ktrio._deploy._members import collection_of
from ktrio._deploy._record import PART_OF
from ktrio._deploy._together import for_each
from ktrio._deploy._turn import Turn
from ktrio._watch import EventType, Marker, MarkerType, watch
from ktrio.models import Resource, to_dict

#: Of an object, or of `None` once it has gone.
Judge = Callable[[Resource | None], Awaitable[Verdict]]

_WITH_PODS = {
    GroupKind("Job", "batch"),
    GroupKind("ReplicationController"),
    *(GroupKind(kind, "apps") for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")),
}
_LOOKS = Retry(initial_delay=0.5, max_delay=5.0)
#: How many workloads' pods are listed at each look, while the wait goes on.
_EXPLAINED = 20
_LAST_LOOK = 10.0


async def wait_for_name(collection: Collection[Any], obj: Resource, deadline: float) -> None:
    """Until `obj`, which is being deleted, has gone. What is applied to it would go with it."""
    with trio.move_on_at(deadline):
        await wait_for(collection, obj.metadata.name, Deleted(obj.metadata.uid))
        return
    raise WaitFailed(printable(f"{obj.kind} {key_of(obj)} {_held(obj)}, so it cannot be applied"))


def _held(obj: Resource) -> str:
    finalizers = ", ".join(obj.metadata.finalizers)
    return "is being deleted" + (f", and waits for the finalizers {finalizers}" * bool(finalizers))


@attrs.define(eq=False)
class _Awaited:
    obj: Resource
    verdict: Verdict
    #: Why one of its pods is not ready.
    cause: str = ""
    told: Progress | None = None

    @property
    def progress(self) -> Progress:
        done = self.verdict.state is State.READY
        return Progress(
            api_version=self.obj.api_version,
            kind=self.obj.kind,
            key=key_of(self.obj),
            done=done,
            reason=self.verdict.reason + (f"; {self.cause}" if self.cause and not done else ""),
        )


@attrs.define
class Waiter:
    _client: Client
    _turn: Turn
    _deadline: float
    _on_progress: Callback[Progress]
    _has_conditions: dict[tuple[str, str], bool] = attrs.field(init=False, factory=dict)
    _pending: dict[str | None, _Awaited] = attrs.field(init=False, factory=dict)

    async def until_ready(self, objects: Sequence[Resource]) -> None:
        await self._wait(objects, self._readiness, "is not ready, so nothing was pruned")

    async def until_gone(self, objects: Sequence[Resource]) -> None:
        async def judge(obj: Resource | None) -> Verdict:
            if obj is None:
                return Verdict(State.READY, "has gone")
            return Verdict(State.IN_PROGRESS, _held(obj))

        await self._wait(objects, judge, "has objects that do not go, so the rest was not deleted")

    async def _readiness(self, obj: Resource | None) -> Verdict:
        if obj is None:
            return Verdict(State.FAILED, "was deleted")
        type = obj.api_version, obj.kind
        if type not in self._has_conditions and needs_schema(obj):
            source = Source(collection_of(self._client, obj))
            self._has_conditions[type] = await source.has_conditions()
        verdict = readiness(obj, has_conditions=self._has_conditions.get(type, False))
        if verdict.state is State.IN_PROGRESS and await self._binds_late(obj):
            return Verdict(State.READY, "is bound once a pod uses it")
        return verdict

    async def _binds_late(self, obj: Resource) -> bool:
        """Such a claim may be for a CronJob. A pod that needs it now is waited for by itself."""
        if GroupKind.of(obj) != CLAIM or obj.metadata.deletion_timestamp:
            return False
        classes = self._client.resource(api_version="storage.k8s.io/v1", kind="StorageClass")
        with suppress(Forbidden, NotFound):
            if name := to_dict(obj)["spec"].get("storageClassName"):
                return bool((await classes.get(name)).volume_binding_mode == "WaitForFirstConsumer")
        return False

    async def _wait(self, objects: Sequence[Resource], judge: Judge, outcome: str) -> None:
        pending = self._pending = {}
        groups = defaultdict[object, list[Resource]](list)
        for obj in objects:
            if (verdict := await judge(obj)).state is not State.READY:
                awaited = pending[obj.metadata.uid] = _Awaited(obj, verdict)
                groups[obj.api_version, obj.kind, obj.metadata.namespace].append(obj)
                await self._tell(awaited)
        if not pending:
            return
        try:
            with first_error():
                is_late = await self._follow_all(list(groups.values()), judge)
            if pending:
                with trio.move_on_after(_LAST_LOOK):
                    await self._look(list(pending.values()))
        except trio.Cancelled as cancelled:
            cancelled.add_note(f"ktrio was still waiting:{self._report()}")
            raise
        if pending:
            late = "the time is up, and " * is_late
            raise WaitFailed(f"{late}the set {self._turn.key} {outcome}:{self._report()}")

    async def _follow_all(self, groups: list[list[Resource]], judge: Judge) -> bool:
        """Until all are done or one has failed. True if the time was up before that."""
        is_over, listed = trio.Event(), [trio.Event() for _ in groups]
        async with open_hidden_nursery() as nursery:
            nursery.start_soon(self._keep_looking)
            for group, is_listed in zip(groups, listed, strict=True):
                nursery.start_soon(self._follow, group, judge, is_listed, is_over)
            with trio.move_on_at(self._deadline):
                await is_over.wait()
            # What the apply returned is old by now, and must not be given as a reason.
            with trio.move_on_after(_LAST_LOOK):
                for is_listed in listed:
                    await is_listed.wait()
            nursery.cancel_scope.cancel()
        return not is_over.is_set()

    async def _follow(
        self, group: list[Resource], judge: Judge, is_listed: trio.Event, is_over: trio.Event
    ) -> None:
        collection = collection_of(self._client, group[0]).with_label(PART_OF, self._turn.id)
        unseen = {obj.metadata.uid for obj in group}
        async with watch(collection, markers=True) as events:
            async for event in events:
                news: dict[str | None, Resource | None] = {}
                if not isinstance(event, Marker):
                    unseen.discard(uid := event.object.metadata.uid)
                    news[uid] = None if event.type is EventType.DELETED else event.object
                elif event.type is MarkerType.SYNCED:
                    news = dict.fromkeys(unseen)
                for uid, obj in news.items():
                    if awaited := self._pending.get(uid):
                        awaited.obj, awaited.verdict = obj or awaited.obj, await judge(obj)
                        await self._tell(awaited)
                        if awaited.verdict.state is State.READY:
                            del self._pending[uid]
                        if awaited.verdict.state is State.FAILED or not self._pending:
                            is_over.set()
                if isinstance(event, Marker) and event.type is MarkerType.SYNCED:
                    is_listed.set()

    async def _keep_looking(self) -> None:
        looks = 0
        while True:
            looks += 1
            await trio.sleep(_LOOKS.delay(looks))
            workloads = [a for a in self._pending.values() if GroupKind.of(a.obj) in _WITH_PODS]
            await self._look(workloads[:_EXPLAINED])

    async def _look(self, awaited: list[_Awaited]) -> None:
        """At what the watches do not show: a newer deploy, and the pods."""
        try:
            await self._turn.confirm()
        except Conflict:
            raise
        except KtrioError:
            return  # the watches wait out an outage, and so do we
        await for_each(awaited, self._explain)

    async def _explain(self, awaited: _Awaited) -> None:
        if GroupKind.of(awaited.obj) in _WITH_PODS:
            awaited.cause = await pod_trouble(self._client, awaited.obj)
            await self._tell(awaited)

    async def _tell(self, awaited: _Awaited) -> None:
        if (progress := awaited.progress) != awaited.told:
            awaited.told = progress
            await self._on_progress(progress)

    def _report(self) -> str:
        worst_first = sorted(
            self._pending.values(), key=lambda awaited: awaited.verdict.state is not State.FAILED
        )
        return "".join(f"\n  {awaited.progress}" for awaited in worst_first)


async def pod_trouble(client: Client, workload: Resource) -> str:
    """Why one of its pods is not ready, if that can be learnt. The newest says most."""
    selector = to_dict(workload).get("spec", {}).get("selector")
    if not (selector and workload.metadata.namespace):
        return ""
    pods = client.resource(api_version="v1", kind="Pod").in_namespace(workload.metadata.namespace)
    try:
        found = await pods.with_selector(selector).list()
    except KtrioError:
        return ""
    troubles = [
        (not pod.metadata.deletion_timestamp, pod.metadata.creation_timestamp, text)
        for pod in found
        if (verdict := readiness(pod, has_conditions=False)).state is not State.READY
        for text in [printable(f"its pod {pod.metadata.name} {verdict.reason}")]
    ]
    return max(troubles)[2] if troubles else ""
