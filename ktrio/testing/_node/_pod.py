"""A pod on a node: the order of its containers, its status, and its graceful deletion."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

import trio

from ktrio._client import Client
from ktrio._core import KtrioError
from ktrio.testing._node._container import LOCAL_PROCESS, Container, Surroundings, Timing
from ktrio.testing._node._environment import Json, resolve_env
from ktrio.testing._node._requests import STRATEGIC, now, request
from ktrio.testing._ports import HOST

_logger = logging.getLogger(__name__)


class Pod:
    """The containers of one that `completes` exit with 0, if they are only said to run."""

    def __init__(
        self,
        client: Client,
        pod: Json,
        folder: Path,
        address: str,
        *,
        completes: bool,
        can_pull: Callable[[str], bool],
    ) -> None:
        metadata, spec = pod["metadata"], pod["spec"]
        self.uid: str = metadata["uid"]
        self.name: str = metadata["name"]
        #: As the node knows it, which may be ahead of the API server.
        self.status: Json = pod.get("status", {})
        self._client = client
        self._object = pod
        self._path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{self.name}"
        self._folder = folder / self.uid
        self._start_time = now()
        self._published: Json = {}
        self._publishing = trio.Lock()
        self._changed = trio.Event()
        self._deleting = trio.Event()
        self._grace = trio.CancelScope()
        self._gone = False
        self._outcome: str | None = None

        surroundings = Surroundings(
            description=f"{self.name}_{metadata['namespace']}({self.uid})",
            folder=self._folder,
            timing=Timing.of(pod),
            publish=self.publish,
            resolve_env=lambda c: resolve_env(client, self._object | {"status": self.status}, c),
            can_pull=can_pull,
        )
        reason = "PodInitializing" if spec.get("initContainers") else "ContainerCreating"

        def make(container: Json, policy: str, completes: bool) -> Container:
            return Container(
                container, surroundings, restart_policy=policy, completes=completes, reason=reason
            )

        policy = spec["restartPolicy"]
        self._init = [
            make(c, "Always", False)
            if c.get("restartPolicy") == "Always"
            else make(c, "Never" if policy == "Never" else "OnFailure", True)
            for c in spec.get("initContainers", ())
        ]
        self._sidecars = [c for c in self._init if c.spec.get("restartPolicy") == "Always"]
        self.main = [make(c, policy, completes) for c in spec["containers"]]
        self.containers = {c.name: c for c in [*self._init, *self.main]}
        self.is_local = any(c.spec["image"] == LOCAL_PROCESS for c in self.containers.values())
        self._address = HOST if self.is_local or spec.get("hostNetwork") else address
        self.update(pod)

    def update(self, pod: Json) -> None:
        self._object = pod
        for spec in [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]:
            self.containers[spec["name"]].spec = spec
        if "deletionTimestamp" in pod["metadata"]:
            self._end_within(pod["metadata"].get("deletionGracePeriodSeconds", 0))
            self._deleting.set()
        self._changed.set()

    def remove(self) -> None:
        """The API server no longer has it."""
        self._gone = True
        self._end_within(0)
        self._deleting.set()

    def republish(self) -> None:
        self._published = {}
        self._changed.set()

    async def run(self) -> None:
        """Run the pod, and return once it is deleted."""
        if self.status.get("phase") not in ("Succeeded", "Failed"):
            await self.publish()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._publish_changes)
                await self._run_containers()
                nursery.cancel_scope.cancel()
            succeeded = all(container.succeeded for container in self.main)
            self._outcome = "Succeeded" if succeeded else "Failed"
            await self.publish()
        await self._deleting.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
        await self._write(
            "DELETE", "", {"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid}}
        )

    async def publish(self) -> None:
        """Write the status, if it has changed."""
        async with self._publishing:
            self.status = status = self._status()
            if status != self._published:
                patch = {"metadata": {"uid": self.uid}, "status": status}
                await self._write("PATCH", "/status", patch, STRATEGIC)
                self._published = status

    async def _publish_changes(self) -> None:
        while True:
            await self._changed.wait()
            self._changed = trio.Event()
            await self.publish()  # a readiness gate may have moved

    async def _write(
        self, method: str, suffix: str, body: Json, media: str = "application/json"
    ) -> None:
        if not self._gone:
            try:
                await request(self._client, method, self._path + suffix, body, media)
            except KtrioError as error:  # the pod has just gone, or a webhook objects
                _logger.warning("%s", error)

    async def _run_containers(self) -> None:
        begun: list[Container] = []
        async with trio.open_nursery() as running:

            def begin(container: Container) -> None:
                begun.append(container)
                running.start_soon(container.keep_running)

            async def in_order() -> None:
                for container in self._init:
                    begin(container)
                    if container in self._sidecars:
                        await container.started.wait()
                        continue
                    await container.finished.wait()
                    if not container.succeeded:
                        return
                for container in self.main:
                    begin(container)
                for container in self.main:
                    await container.finished.wait()

            async def until_deleted() -> None:
                await self._deleting.wait()
                working.cancel_scope.cancel()

            async with trio.open_nursery() as working:
                working.start_soon(until_deleted)
                if not self._deleting.is_set():
                    await in_order()
                working.cancel_scope.cancel()
            await self._stop(begun)

    async def _stop(self, containers: list[Container]) -> None:
        """SIGTERM, to the sidecars last, and SIGKILL when the grace period is over."""
        if not self._deleting.is_set():
            self._end_within(self._object["spec"]["terminationGracePeriodSeconds"])
        others = [c for c in containers if c not in self._sidecars]
        with self._grace:
            for group in [others, *([c] for c in reversed(containers) if c in self._sidecars)]:
                for container in group:
                    container.stop()
                for container in group:
                    await container.finished.wait()
        for container in containers:
            if run := container.live_run:
                run.exit(137)
            container.stop()

    def _end_within(self, seconds: float) -> None:
        self._grace.deadline = min(self._grace.deadline, trio.current_time() + seconds)

    def _status(self) -> Json:
        init = [c.status() for c in self._init]
        for container, status in zip(self._init, init, strict=True):
            if container not in self._sidecars:
                status["ready"] = container.succeeded
        initialized = all(
            c.started.is_set() if c in self._sidecars else c.succeeded for c in self._init
        )
        unready = [c.name for c in [*self._sidecars, *self.main] if not c.status()["ready"]]
        theirs = {c["type"]: c["status"] for c in self._object["status"].get("conditions", ())}
        gates = [gate["conditionType"] for gate in self._object["spec"].get("readinessGates", ())]
        not_ready: Json = {}
        if self._outcome is not None:
            not_ready = {"reason": "PodCompleted" if self._outcome == "Succeeded" else "PodFailed"}
        elif unready:
            message = f"containers with unready status: [{' '.join(unready)}]"
            not_ready = {"reason": "ContainersNotReady", "message": message}
        closed = any(theirs.get(gate) != "True" for gate in gates)
        problems = {
            "PodScheduled": {},
            "Initialized": {} if initialized else {"reason": "ContainersNotInitialized"},
            "ContainersReady": not_ready,
            "Ready": not_ready or ({"reason": "ReadinessGatesNotReady"} if closed else {}),
        }
        by_name = sorted(self.main, key=lambda c: c.name)  # as a kubelet does, unlike the spec
        return {
            "phase": self._outcome or ("Running" if all(c.run for c in self.main) else "Pending"),
            "conditions": [self._condition(kind, problems[kind]) for kind in problems],
            "hostIP": HOST,
            "hostIPs": [{"ip": HOST}],
            "podIP": self._address,
            "podIPs": [{"ip": self._address}],
            "startTime": self._start_time,
            "initContainerStatuses": init,
            "containerStatuses": [c.status() for c in by_name],
        }

    def _condition(self, kind: str, problem: Json) -> Json:
        status = "False" if problem else "True"
        earlier = {(c["type"], c["status"]): c for c in self.status.get("conditions", ())}
        since = earlier.get((kind, status), {}).get("lastTransitionTime") or now()
        # The nulls take an earlier reason out of the stored condition.
        condition = {"type": kind, "status": status, "reason": None, "message": None}
        return condition | {"lastTransitionTime": since} | problem
