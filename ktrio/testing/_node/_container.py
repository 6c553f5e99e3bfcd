"""A container through its runs: its restarts, back-off and status."""

import os
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

import attrs
import trio

from ktrio.testing._node._environment import Json, MissingConfig, expand
from ktrio.testing._node._requests import now
from ktrio.testing._node._run import Launch, Run

LOCAL_PROCESS = "ktrio.invalid/local-process:1"
"""The one image whose command a stand-in node really runs, as a local process.

No registry has it.
"""

_MAX_BACK_OFF = 300
_HEALTHY_AFTER = 600  # a run this long resets the back-off
_JOB_SECONDS = 0.5
_PULL_SECONDS = 0.2


@attrs.frozen(kw_only=True)
class Timing:
    """In seconds. Our tests set them by annotations such as `testing.ktrio.invalid/back_off`."""

    #: Before a container's first run.
    start_delay: float = 0
    #: From the end of a run until the status says so. A real node takes 0.6 s or more.
    status_lag: float = 0.2
    #: Before the second restart; the first is at once. A real node takes 10 s.
    back_off: float = 1
    #: How much of a back-off passes before the status says so. The default is a quarter.
    terminated_for: float | None = None

    @classmethod
    def of(cls, pod: Json) -> "Timing":
        annotations = pod["metadata"].get("annotations", {})
        given = {n: annotations.get(f"testing.ktrio.invalid/{n}") for n in attrs.fields_dict(cls)}
        return cls(**{name: float(value) for name, value in given.items() if value})


@attrs.frozen(kw_only=True)
class Surroundings:
    """What a container needs of its pod."""

    description: str
    folder: Path
    timing: Timing
    publish: Callable[[], Awaitable[None]]
    resolve_env: Callable[[Json], Awaitable[dict[str, str]]]
    can_pull: Callable[[str], bool]


class Container:
    """One that `completes` exits with 0 by itself when it is only said to run."""

    def __init__(
        self, spec: Json, pod: Surroundings, *, restart_policy: str, completes: bool, reason: str
    ) -> None:
        self.spec = spec
        self.name: str = spec["name"]
        self.run: Run | None = None
        #: What a readiness probe would say.
        self.healthy = True
        #: Set when it first runs, and when it will never run again.
        self.started = trio.Event()
        self.finished = trio.Event()
        self._pod = pod
        self._restart_policy = restart_policy
        self._completes = completes
        self._previous_run: Run | None = None
        self._restarts = -1
        self._state: Json = {"waiting": {"reason": reason}}
        self._last_state: Json = {}
        self._stopping = False
        self._between_runs = trio.CancelScope()

    @property
    def is_local(self) -> bool:
        return bool(self.spec.get("image") == LOCAL_PROCESS)

    @property
    def live_run(self) -> Run | None:
        return self.run if self.run is not None and self.run.exit_code is None else None

    @property
    def succeeded(self) -> bool:
        return bool(self._state.get("terminated", {}).get("exitCode") == 0)

    def find_run(self, container_id: str) -> Run | None:
        runs = (self.run, self._previous_run)
        return next((run for run in runs if run and run.id == container_id), None)

    def has_reported_end_of(self, run: Run) -> bool:
        return run is not self.run or "running" not in self._state

    def status(self) -> Json:
        running = "running" in self._state
        status = {
            "name": self.name,
            "image": self.spec["image"],
            "imageID": self.spec["image"] if self.run else "",
            "ready": running and self.healthy,
            "started": running,
            "restartCount": max(self._restarts, 0),
            "state": self._state,
            "lastState": self._last_state,
        }
        return status | ({"containerID": self.run.id} if self.run else {})

    def stop(self) -> None:
        """Ask it to exit, and do not start it again."""
        self._stopping = True
        self._between_runs.cancel()
        if run := self.live_run:
            run.terminate()

    async def keep_running(self) -> None:
        back_off = None
        timing = self._pod.timing
        while not self._stopping:
            with trio.CancelScope() as self._between_runs:
                await self._wait(timing.start_delay if back_off is None else back_off)
                await self._pull()
                launch = await self._prepare()
            if self._stopping:
                break
            began = trio.current_time()
            if not await self._run_once(launch):
                break
            if back_off is None or trio.current_time() - began > _HEALTHY_AFTER:
                back_off = 0.0
            else:
                back_off = min(2 * back_off or timing.back_off, _MAX_BACK_OFF)
        if "waiting" in self._state and self._last_state:
            self._state, self._last_state = self._last_state, {}
        self.finished.set()

    async def _wait(self, seconds: float) -> None:
        if self.run is None or not seconds:
            await trio.sleep(seconds)
            return
        unannounced = self._pod.timing.terminated_for
        unannounced = seconds / 4 if unannounced is None else min(unannounced, seconds)
        await trio.sleep(unannounced)
        what = f"container={self.name} pod={self._pod.description}"
        await self._say_waiting(
            "CrashLoopBackOff", f"back-off {seconds:g}s restarting failed {what}"
        )
        await trio.sleep(seconds - unannounced)

    async def _pull(self) -> None:
        """The spec is read each time, since a pod can be given another image."""
        failed = None
        while not self._pod.can_pull(image := self.spec["image"]):
            error = f'failed to pull and unpack image "{image}": not found'
            if image == failed:
                message = f'Back-off pulling image "{image}": ErrImagePull: {error}'
                await self._say_waiting("ImagePullBackOff", message)
            else:
                await self._say_waiting("ErrImagePull", error)
            failed = image
            await trio.sleep(_PULL_SECONDS)

    async def _prepare(self) -> Launch | None:
        if not self.is_local:
            return None
        while True:
            try:
                env = await self._pod.resolve_env(self.spec)
                break
            except MissingConfig as error:
                await self._say_waiting("CreateContainerConfigError", str(error))
                await trio.sleep(1)
        home = self._pod.folder / self.name
        shutil.rmtree(home, ignore_errors=True)  # each run begins with a fresh filesystem
        home.mkdir(parents=True, exist_ok=True)
        words = [*self.spec.get("command", ()), *self.spec.get("args", ())]
        basics = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(home)}
        return Launch(
            command=[expand(word, env) for word in words],
            env=basics | {"HOSTNAME": self._pod.description.partition("_")[0]} | env,
            folder=home / self.spec.get("workingDir", ""),
            stdin=self.spec.get("stdin", False),
            tty=self.spec.get("tty", False),
        )

    async def _run_once(self, launch: Launch | None) -> bool:
        """Returns whether the restart policy asks for another run."""
        run = Run(launch)
        async with trio.open_nursery() as nursery:
            await nursery.start(run.run)
            self._previous_run, self.run = self.run, run
            self._restarts += 1
            self.healthy = True
            if self._stopping:
                run.terminate()
            if run.start_error is None:
                self._set_state({"running": {"startedAt": run.started_at}})
                self.started.set()
                await self._pod.publish()
            if launch is None and self._completes:
                with trio.move_on_after(_JOB_SECONDS):
                    await run.ended.wait()
                run.exit(0)
        terminated = {
            "containerID": run.id,
            "exitCode": run.exit_code,
            "reason": "Error" if run.exit_code else "Completed",
            "startedAt": run.started_at,
            "finishedAt": now(),
        }
        if run.start_error is not None:
            terminated |= {"reason": "StartError", "message": run.start_error}
        if not self._stopping:
            await trio.sleep(self._pod.timing.status_lag)
        self._set_state({"terminated": terminated})
        self._previous_run = None  # only one dead run is kept, even while `lastState` names another
        policy = "Never" if self._stopping else self._restart_policy
        again = policy == "Always" or (policy == "OnFailure" and run.exit_code != 0)
        if not again:
            self.finished.set()
        await self._pod.publish()
        return again

    async def _say_waiting(self, reason: str, message: str) -> None:
        self._set_state({"waiting": {"reason": reason, "message": message}})
        await self._pod.publish()

    def _set_state(self, state: Json) -> None:
        if "terminated" in self._state:
            self._last_state = self._state
        self._state = state
