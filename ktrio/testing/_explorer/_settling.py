"""Waiting until an operator has nothing left to do."""

from collections.abc import Callable
from typing import Any

import trio

from ktrio.testing._explorer._comparison import Difference
from ktrio.testing._explorer._journal import Journal
from ktrio.testing._explorer._process import Process
from ktrio.testing._explorer._site import Objects, Site

#: For one `settle`.
_MAX_SECONDS = 60.0
_MAX_REPEATS = _MAX_ROUNDS = 50
#: For how many rounds of timers nothing must change: if all calls finished their work, or if not.
_IDLE_ROUNDS, _WAITING_ROUNDS = 3, 10
_POLL_SECONDS = 0.002
# The cluster's own controllers cannot be asked, so they get a quiet period, and a longer one while
# an object shows that they are at work.
_QUIET_SECONDS, _BUSY_SECONDS, _LOOK_SECONDS = 0.3, 5.0, 0.05


class Unsettled(Exception):
    def __init__(self, differences: list[Difference], where: str = "") -> None:
        self.differences = differences
        self.where = where


class Settler:
    """`patience` stretches the quiet period."""

    def __init__(
        self, site: Site, journal: Journal, process: Callable[[], Process], patience: float
    ) -> None:
        self._site = site
        self._journal = journal
        self._process = process
        self._patience = patience
        self._business = ""
        #: The count of writes when the last quiet period began.
        self._rested = 0
        #: The process whose caches were last found current, and the count of writes then.
        self._current: tuple[Process, int] | None = None

    async def settle(self, *, timers: bool = True) -> None:
        self._journal.count_anew()
        if self._journal.step >= 0:  # else the workload is over, and nothing has passed us by
            self._current = None
        with trio.move_on_after(_MAX_SECONDS):
            await self._until_quiet()
            return await self._fire_timers() if timers else None
        text = f"the operator has not settled in {_MAX_SECONDS:g} s: {self._business}"
        raise Unsettled([Difference(("unsettled",), text)])

    async def _fire_timers(self) -> None:
        idle = 0
        for _ in range(_MAX_ROUNDS):
            process, writes = self._process(), self._journal.writes
            limit = _WAITING_ROUNDS if process.is_waiting else _IDLE_ROUNDS
            if idle >= limit or not any(each.has_timers for each in process.controllers):
                return
            for controller in process.controllers:
                controller.fire_timers()
            await self._until_quiet()
            idle = 0 if self._journal.has_progressed(writes) else idle + 1
        raise self._restless()

    async def _until_quiet(self) -> None:
        while await self._until_idle():
            if await self._site.collect_garbage(self._journal) or await self._cluster_moved():
                self._current = None

    async def _until_idle(self) -> bool:
        """Whether anything has happened since the last time."""
        from trio.testing import wait_all_tasks_blocked  # slow, since it imports pytest

        journal, last = self._journal, self._current
        while True:
            await wait_all_tasks_blocked()
            if journal.repeats > _MAX_REPEATS:
                raise self._restless()
            process = self._process()
            moment = process, journal.writes
            if business := process.business():
                self._business = business
                await process.wait_a_moment()
            elif self._current == moment:
                return moment != last
            elif await process.is_current():
                self._current = moment
            else:
                self._business = "its caches are behind the server"
                await trio.sleep(_POLL_SECONDS)

    async def _cluster_moved(self) -> bool:
        """Waits out a quiet period, at whose end the operator has seen all that happened."""
        journal = self._journal
        # A step of the workload may also have steered the nodes.
        if not self._site.is_alive or (journal.step <= 0 and journal.writes == self._rested):
            return False
        self._rested = journal.writes
        await self.let_the_cluster_rest()
        moment, self._current = self._current, None
        await self._until_idle()
        return self._current != moment

    async def let_the_cluster_rest(self) -> None:
        self._business = "the cluster's own controllers keep changing objects"
        seen, since = None, trio.current_time()
        deadline = since + _MAX_SECONDS
        while self._site.is_alive and trio.current_time() < deadline:
            objects = await self._site.objects(self._journal)
            now, versions = trio.current_time(), _versions(objects)
            if versions != seen:
                seen, since = versions, now
            is_busy = self._site.has_controllers and any(map(_awaits_cluster, objects.values()))
            if now - since >= (_BUSY_SECONDS if is_busy else _QUIET_SECONDS * self._patience):
                break
            await trio.sleep(_LOOK_SECONDS)

    def _restless(self) -> Unsettled:
        count, (act, changes) = self._journal.repeats, self._journal.most_written()
        text = f"the operator never settles: it did {act.action} {act.name} {count} times"
        first = Difference(("unsettled", act.action), text)
        if not changes and not act.action.startswith(("create", "delete")):
            changes = [Difference(("unsettled",), "only a time or an ignored field changes")]
        return Unsettled([first, *changes], act.where)


def _versions(objects: Objects) -> set[tuple[str, str]]:
    return {(o["metadata"]["uid"], o["metadata"]["resourceVersion"]) for o in objects.values()}


def _awaits_cluster(obj: dict[str, Any]) -> bool:
    metadata, status = obj["metadata"], obj.get("status") or {}
    if obj["apiVersion"] == "apps/v1" and obj["kind"] != "ControllerRevision":
        return bool(status.get("observedGeneration") != metadata["generation"])
    if (obj["apiVersion"], obj["kind"]) == ("batch/v1", "Job"):
        return not status.get("conditions")
    if (obj["apiVersion"], obj["kind"]) != ("v1", "Pod"):
        return False
    if "deletionTimestamp" in metadata:
        return not metadata.get("finalizers")
    if not obj["spec"].get("nodeName"):
        return not status.get("conditions")
    states = [each.get("state") or {} for each in status.get("containerStatuses") or ()]
    is_stuck = any("Pull" in state.get("waiting", {}).get("reason", "") for state in states)
    return status.get("phase") == "Pending" and not is_stuck
