"""One run of the workload, under one plan."""

import math
from collections.abc import Awaitable, Callable, Collection
from typing import Any, NoReturn

import attrs
import msgspec
import trio

from ktrio._client import Client
from ktrio._config import Config
from ktrio._core import ApiError, open_hidden_nursery
from ktrio.testing._explorer._comparison import Difference, changes
from ktrio.testing._explorer._faults import Disturbance
from ktrio.testing._explorer._journal import Journal
from ktrio.testing._explorer._plans import Fault, Plan, edits_in, kinds_written
from ktrio.testing._explorer._process import Process
from ktrio.testing._explorer._rights import Rights
from ktrio.testing._explorer._settling import Settler, Unsettled
from ktrio.testing._explorer._site import Objects, Site
from ktrio.testing._explorer._state import Ignored, State, state_of_result
from ktrio.testing._explorer._subject import Subject
from ktrio.testing._explorer._where import callers, describe, raised_at
from ktrio.testing._explorer._wire import Wire

Workload = Callable[[Client, Callable[[], Awaitable[None]]], Awaitable[object]]

#: How often an operator that ends by itself after a fault is started again, as a pod would be.
_MAX_RESTARTS = 3
_CLEAR_SECONDS = 30.0
_BAD_CONDITIONS = {("Ready", "False"), ("Available", "False"), ("PodScheduled", "False")}


@attrs.define(kw_only=True)
class Setup:
    """What all trials share."""

    site: Site
    subject: Subject
    workload: Workload
    ignored: Ignored
    #: The names that acts have in every undisturbed run.
    names: Collection[str] = ()
    #: The most that the workload took between two calls of `settle`, undisturbed.
    step_seconds: float = math.inf


@attrs.define(kw_only=True)
class Outcome:
    plan: Plan
    journal: Journal
    rights: Rights = attrs.Factory(Rights)
    #: At the end, with the workload's result. `None` if the trial did not come so far.
    state: State | None = None
    lives: dict[tuple[str, ...], int] = attrs.Factory(dict)
    #: What is wrong whatever other runs did.
    faults: list[Difference] = attrs.Factory(list)
    where: str = ""
    #: Why the plan could not be carried out.
    skipped: str = ""
    #: The line of the `settle` that ended each step.
    lines: dict[int, str] = attrs.Factory(dict)
    #: Of an undisturbed run, after each step: the state, and what was unwell.
    states: dict[int, State] = attrs.Factory(dict)
    troubles: dict[int, set[object]] = attrs.Factory(dict)
    step_seconds: float = 0.0


async def run_trial(setup: Setup, plan: Plan, config: Config, patience: float) -> Outcome:
    journal = Journal(await setup.site.make_namespace(), setup.ignored)
    trial = _Trial(setup, Outcome(plan=plan, journal=journal), config, patience)
    try:
        with trio.CancelScope() as setup.site.until_widened:
            await trial.run()
    finally:
        with trio.move_on_after(_CLEAR_SECONDS, shield=True):
            await setup.site.clear(journal)
    if setup.site.until_widened.cancel_called:
        return await run_trial(setup, plan, config, patience)
    return trial.outcome


class _Trial:
    def __init__(self, setup: Setup, outcome: Outcome, config: Config, patience: float) -> None:
        self.outcome = outcome
        self._setup = setup
        self._site = setup.site
        self._plan = outcome.plan
        self._journal = outcome.journal
        self._config = config
        self._faults = Disturbance(outcome.plan, setup.names)
        self._process = self._new_process()
        self._settler = Settler(self._site, self._journal, lambda: self._process, patience)
        #: Ends the trial early. The workload could catch an exception.
        self._scope = trio.CancelScope()
        #: Ends a workload that is stuck between two calls of `settle`.
        self._watchdog = trio.CancelScope()
        self._step_began = 0.0
        self._may_start = trio.Event()
        #: Whether the operator is kept from working, so that the workload cannot count on it.
        self._is_held = self._plan.fault is Fault.AFRESH
        self._is_over = False
        self._before: Objects = {}

    def _new_process(self) -> Process:
        subject, rights = self._setup.subject, self.outcome.rights
        return Process(self._site, self._journal, subject, self._faults, rights)

    async def run(self) -> None:
        async with open_hidden_nursery() as nursery:
            nursery.start_soon(self._supervise)
            try:
                with self._scope:
                    await self._work()
                self._is_over = True
                if self._plan.fault in (Fault.NONE, Fault.RIGHTS):  # a stop needs rights too
                    self._process.stop()
                    await self._process.ended.wait()
            finally:
                self._is_over = True
                self._process.kill()
                self._may_start.set()
        self.outcome.where = self._faults.where or self.outcome.where

    async def _supervise(self) -> None:
        if self._is_held:
            await self._may_start.wait()
        errors = 0
        while not self._is_over:
            await self._process.run(self._config)
            if self._is_over:
                return
            if error := self._process.error:
                if self._plan.fault is Fault.NONE:
                    raise error
                if (errors := errors + 1) > _MAX_RESTARTS:
                    text = f"the operator keeps ending with {describe(error)}"
                    return self._fail([Difference(("ends",), text)], raised_at(error))
            for lease in self._process.leases:  # as if they had run out
                await self._site.delete(lease)
            self._process = self._new_process()

    def _fail(self, faults: list[Difference], where: str) -> None:
        self.outcome.faults += faults
        self.outcome.where = where
        self._scope.cancel()

    async def _end(self, *, skipped: str = "") -> NoReturn:
        self.outcome.skipped = skipped
        self._scope.cancel()
        await trio.sleep_forever()

    async def _work(self) -> None:
        await self._end_step()
        result, journal = await self._run_workload(), self._journal
        if edits_in(journal, journal.step) or not self.outcome.lines:
            if result is not None:
                raise ValueError("the workload must `await settle()` before it returns a result")
            await self._end_step()
        if not self._faults.fired and self._plan.fault not in (Fault.NONE, Fault.RIGHTS):
            await self._end(skipped="the trial never came to that point")
        await self._judge(result)

    async def _run_workload(self) -> object:
        wire, site = Wire(self._site, self._journal), self._site
        try:
            async with site.connect(wire, self._journal.home, "workload", site.config) as client:
                with self._watchdog:
                    result = await self._setup.workload(client, self._end_step)
        except Exception as error:
            if self._plan.fault is Fault.NONE:
                raise
            text, where = f"the workload raised {describe(error)}", raised_at(error)
        else:
            if not self._watchdog.cancelled_caught:
                return _plain(result)
            text, where = f"the workload is stuck in step {self._journal.step}", ""
        if self._is_held:
            await self._end(skipped=f"{text}, as it counts on the operator's work")
        self._fail([Difference(("workload", where), text)], where)
        await self._end()

    async def _end_step(self) -> None:
        """This is the workload's `settle`."""
        step, fault, outcome = self._journal.step, self._plan.fault, self.outcome
        self._watchdog.deadline = math.inf
        if step:
            outcome.lines[step] = callers().partition(", from ")[0]
            took = trio.current_time() - self._step_began
            outcome.step_seconds = max(outcome.step_seconds, took)
        if self._is_held and step == (self._plan.step or 0) + (fault is Fault.MERGE):
            await self._let_go()
        if self._is_held:
            await self._site.collect_garbage(self._journal)
        else:
            await self._settle()
        if fault is Fault.NONE:
            await self._look(step)
        if fault is Fault.UNDO and step == self._plan.step:
            await self._undo()
        self._journal.step += 1
        if self._journal.step == self._plan.step:
            await self._prepare()
        self._step_began, usual = trio.current_time(), self._setup.step_seconds
        if fault is not Fault.NONE:
            seconds = 5 + 3 * usual if self._is_held else 20 + 10 * usual
            self._watchdog.deadline = self._step_began + seconds

    async def _settle(self, *, timers: bool = True) -> None:
        try:
            await self._settler.settle(timers=timers)
        except Unsettled as unsettled:
            self._fail(unsettled.differences, unsettled.where)
            await self._end()

    async def _prepare(self) -> None:
        """The step that the plan names begins."""
        if self._plan.fault is Fault.MERGE:
            while self._process.business():  # noqa: ASYNC110 (a short timer has just run out)
                await trio.sleep(0.001)
            self._is_held = True
            for controller in self._process.controllers:
                controller.pause()
        elif self._plan.fault is Fault.LAG:
            self._is_held, self._faults.lagging = True, self._plan.target
        elif self._plan.fault is Fault.UNDO:
            self._before = await self._site.objects(self._journal)

    async def _let_go(self) -> None:
        self._is_held = False
        if self._plan.fault is Fault.LAG:
            await self._settle(timers=False)
            kinds = {str(kind) for kind, _ in kinds_written(self._journal, self._journal.step)}
            self._faults.fired = self._plan.target in kinds
            return self._faults.release()
        self._faults.fired = True
        await self._settler.let_the_cluster_rest()
        while not await self._process.is_current():  # noqa: ASYNC110
            await trio.sleep(0.001)
        for controller in self._process.controllers:
            controller.resume()
        self._may_start.set()

    async def _look(self, step: int) -> None:
        objects, process = await self._site.objects(self._journal), self._process
        self.outcome.states[step] = self._state(objects)
        unwell = {address for address, obj in objects.items() if _is_unwell(obj)}
        self.outcome.troubles[step] = {*unwell, *process.raised}

    async def _undo(self) -> NoReturn:
        edits = edits_in(self._journal, self._journal.step)
        before = {address[1:]: (address, obj) for address, obj in self._before.items()}
        try:
            for address in {act.request.address for act in edits if act.request}:
                assert address is not None
                if address[1:] not in before:
                    await self._end(skipped=f"the step made {address.name}")
                await self._site.restore(*before[address[1:]])
        except ApiError as error:
            await self._end(skipped=f"the server refuses that: {error}")
        await self._settle()
        await self._judge(None)
        await self._end()

    def _state(self, objects: Objects) -> State:
        return self._journal.state(self._site.compared(objects, self._journal))

    async def _judge(self, result: object) -> None:
        outcome, journal, process = self.outcome, self._journal, self._process
        if self._plan.fault is Fault.NONE and not process.calls:
            raise ValueError(
                "the workload led to no reconcile: it must make the operator's objects "
                "with the client that it is given"
            )
        objects = await self._site.objects(journal)
        state, writes = self._state(objects), journal.writes
        outcome.state = state | state_of_result(result, journal.aliases)
        outcome.lives = journal.lives
        for key, error in process.failures():
            cause = f" with {describe(error)}" if error else ""
            text = f"the calls for {journal.aliases(key.name)} keep failing{cause}"
            outcome.where = raised_at(error) if error else ""
            outcome.faults.append(Difference(("failing", outcome.where), text))
        if outcome.faults:
            return
        journal.step = -1
        for controller in process.controllers:
            controller.wake_all()
        await self._settle(timers=False)
        if journal.writes > writes:
            after = self._state(await self._site.objects(journal))
            found = changes(state, after) or [
                Difference(path, f"{' '.join(path)} was made again")
                for path, count in journal.lives.items()
                if count > outcome.lives.get(path, 0)
            ]
            outcome.faults += [
                Difference(path, f"after one more reconcile, {text}") for path, text in found
            ]


def _plain(result: object) -> object:
    """A copy too, since the operator goes on."""
    try:
        return msgspec.to_builtins(result, order="deterministic")
    except TypeError as error:
        raise ValueError(f"the workload must return plain data, to be compared: {error}") from None


def _is_unwell(obj: dict[str, Any]) -> bool:
    status = obj.get("status")
    conditions = status.get("conditions") if isinstance(status, dict) else None
    return any(
        isinstance(each, dict) and (each.get("type"), each.get("status")) in _BAD_CONDITIONS
        for each in conditions or ()
    )
