"""`explore`: which trials are run, and how each is judged."""

import logging
import secrets
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import attrs

from ktrio._client import Client
from ktrio._config import load_config
from ktrio._core import check_callable, check_type, printable
from ktrio._operator import Operator
from ktrio.testing._cluster import Cluster
from ktrio.testing._explorer._comparison import Difference, Norm, spelled
from ktrio.testing._explorer._plans import Fault, Plan, plans_for, usual_names
from ktrio.testing._explorer._report import Diverged, Failure, Report, show_progress
from ktrio.testing._explorer._rights import Need, rules_for
from ktrio.testing._explorer._site import Site
from ktrio.testing._explorer._state import RESULT, Ignored, Path
from ktrio.testing._explorer._subject import Subject
from ktrio.testing._explorer._trial import Outcome, Setup, run_trial

logger = logging.getLogger("ktrio")

_UNDISTURBED_RUNS = 3
#: How much longer the cluster's own controllers get in a run that is to confirm a failure.
_PATIENCE = 3.0
_MAX_LINES = 8

_muted = ContextVar("ktrio.muted", default=False)


async def explore(
    cluster: Cluster,
    operator: Operator | Callable[[Client], Awaitable[object]],
    workload: Callable[[Client, Callable[[], Awaitable[None]]], Awaitable[object]],
    *,
    ignore: Sequence[str] = (),
    replay: str | None = None,
) -> Report:
    """Run `workload` undisturbed, and then once for each way in which things could go wrong.

    It raises `Diverged` if a trial ends differently. Each trial has a new namespace, which is the
    default of both clients. What an undisturbed workload or operator raises is passed on.

    Args:
        cluster: Where the trials run.
        operator: An `Operator`, or an async function that takes a client and runs controllers.
            It is started for each trial, and again after each crash.
        workload: An async function that takes a client and `settle`. It makes and changes objects,
            and after each step awaits `settle()`, which returns when the operator has nothing left
            to do. It may return plain data about the world outside, which is compared too.
        ignore: What may depend on history: a field such as `"status.restarts"`, one kind's such as
            `"Database.status.restarts"`, or a whole kind such as `"PersistentVolumeClaim"`.
        replay: The `plan` of a failure. Only that one is tried, and ktrio's log of it is kept.
    """
    __tracebackhide__ = True  # for pytest
    check_type("cluster", cluster, Cluster)
    check_callable("workload", workload)
    check_type("replay", replay, str, optional=True)
    subject, ignored = Subject(operator), Ignored(ignore)
    plan = None if replay is None else Plan.parse(replay)
    async with Site.open(cluster) as site, subject.installed(site):
        search = _Search(
            Setup(site=site, subject=subject, workload=workload, ignored=ignored), plan
        )
        try:
            await search.run()
        finally:
            show_progress("")
    report = Report(
        trials=search.trials, rules=search.rules, skipped=search.skipped, masked=search.masked
    )
    if search.failures:
        raise Diverged(list(search.failures.values()), report)
    if why := report.skipped.get(str(plan)):
        raise ValueError(f"{replay!r} proves nothing: {why}")
    for line in str(report).splitlines()[1:]:
        logger.warning("explore: %s", line)
    return report


class _Search:
    def __init__(self, setup: Setup, replay: Plan | None) -> None:
        self.trials = 0
        self.skipped: dict[str, str] = {}
        #: By plan, and by what differs.
        self.failures: dict[tuple[Plan, frozenset[Path]], Failure] = {}
        self._setup = setup
        self._replay = replay
        self._usual: list[Outcome] = []
        self._needs: dict[Need, str] = {}
        self._config = setup.site.config
        self._progress = ""

    @property
    def rules(self) -> list[dict[str, list[str]]]:
        return rules_for(list(self._needs))

    async def run(self) -> None:
        while len(self._usual) < _UNDISTURBED_RUNS and not self.failures:
            if self.trials > 3 * _UNDISTURBED_RUNS:
                raise RuntimeError(f"undisturbed runs fail by chance: {self.skipped[Fault.NONE]}")
            await self._try(Plan(Fault.NONE))
        if self.failures:
            return
        self._check_result()
        plans = [self._replay] if self._replay else self._plans()
        for number, plan in enumerate(plans, 1):
            self._progress = f" {number}/{len(plans)}"
            if plan.fault not in (Fault.NONE, Fault.RIGHTS):
                await self._try(plan)
        self._progress = ""
        if not self.failures and self._replay in (None, Plan(Fault.RIGHTS)):
            await self._prove_rules()

    @property
    def masked(self) -> list[str]:
        return [printable(spelled(path)) for path in self._norm().masked()]

    def _norm(self) -> Norm:
        return Norm([run.state or {} for run in self._usual])

    def _check_result(self) -> None:
        """A name may differ by chance. A count that does would be masked, and hide every leak."""
        for path, runs in self._norm().masked().items():
            is_count = all(value.isdecimal() for values in runs for value in values)
            if path[:2] == RESULT and (is_count or len(set(map(len, runs))) > 1):
                raise ValueError(
                    f"{printable(spelled(path))} differs between undisturbed runs: the workload "
                    "must first reset its fakes, and the operator must not act anew on every call"
                )

    def _plans(self) -> list[Plan]:
        first = self._usual[0]
        harmful = [
            step
            for step in first.lines
            if step > 1 and all(run.troubles[step] - run.troubles[step - 1] for run in self._usual)
        ]
        return plans_for([run.journal for run in self._usual], len(first.lines), harmful)

    async def _prove_rules(self) -> None:
        cluster, user = self._setup.site.cluster, f"explored-{secrets.token_hex(4)}"
        self._config = load_config(await cluster.add_user(user, rules=self.rules))
        await self._try(Plan(Fault.RIGHTS))

    async def _run(self, plan: Plan, patience: float = 1.0) -> Outcome:
        setup = self._setup
        found = f", {len(self.failures)} failed" if self.failures else ""
        show_progress(f"exploring{self._progress}{found}: {plan}")
        self.trials += 1
        config = self._config if plan.fault is Fault.RIGHTS else setup.site.config
        is_of_interest = plan == self._replay or (self._replay is None and self.trials == 1)
        with _logging(is_of_interest):
            outcome = await run_trial(setup, plan, config, patience)
        for need, where in outcome.rights.needs.items():
            if not setup.subject.is_granted(need):
                text = f"its manifests do not let it {need}: add that to the Operator's rules="
                outcome.faults.append(Difference(("not granted", str(need)), text))
                outcome.where = where
        self._needs = outcome.rights.needs | self._needs
        if plan.fault is Fault.NONE and not outcome.faults:
            self._learn(outcome)
        return outcome

    def _learn(self, outcome: Outcome) -> None:
        setup = self._setup
        self._usual.append(outcome)
        if len(outcome.lines) != len(self._usual[0].lines):
            raise ValueError("the workload must call settle() equally often in every run")
        setup.site.kinds = self._usual[0].journal.kinds
        setup.step_seconds = max(run.step_seconds for run in self._usual)
        if len(self._usual) <= _UNDISTURBED_RUNS:  # plans are spelled by these
            setup.names = usual_names([run.journal for run in self._usual])

    async def _try(self, plan: Plan) -> None:
        outcome = await self._run(plan)
        if outcome.skipped:
            self.skipped[str(plan)] = outcome.skipped
        elif (found := self._differences(outcome)) and not self._is_known(plan, found):
            if plan.fault is not Fault.NONE:
                # The undisturbed runs may have agreed by chance, or by the clock.
                await self._run(Plan(Fault.NONE), _PATIENCE)
            if found := self._differences(outcome):
                await self._confirm(plan, found)

    async def _confirm(self, plan: Plan, first: list[Difference]) -> None:
        outcome = await self._run(plan, _PATIENCE)
        found = [] if outcome.skipped else self._differences(outcome)
        if not {each.path for each in found} & {each.path for each in first}:
            self.skipped[str(plan)] = f"it passed when run again, but at first {first[0].text}"
        elif not self._is_known(plan, found):
            lines = list(dict.fromkeys(printable(each.text) for each in found))
            if len(lines) > _MAX_LINES:
                lines[_MAX_LINES - 1 :] = [f"and {len(lines) - _MAX_LINES + 1} more"]
            where = printable(self._where(outcome, found))
            failure = Failure(plan=str(plan), where=where, difference="\n".join(lines))
            self.failures[plan, frozenset(each.path for each in found)] = failure

    def _is_known(self, plan: Plan, found: list[Difference]) -> bool:
        """Whether a failure that is told already shows all this, or struck at the same act."""
        for (first, paths), known in self.failures.items():
            is_same_act = plan.target and (plan.step, plan.target) == (first.step, first.target)
            if is_same_act or paths >= {each.path for each in found}:
                self.failures[first, paths] = attrs.evolve(known, also=(*known.also, str(plan)))
                return True
        return False

    def _differences(self, outcome: Outcome) -> list[Difference]:
        plan, state, found = outcome.plan, outcome.state, list(outcome.faults)
        if plan.fault is Fault.RIGHTS:
            refused = outcome.rights.refused.keys() - self._usual[0].rights.refused.keys()
            found[:0] = [Difference(("refused", str(n)), f"it may not {n}") for n in refused]
        if state is None or plan.fault is Fault.NONE:
            return found
        if plan.fault is Fault.UNDO:
            norm = Norm([run.states[(plan.step or 1) - 1] for run in self._usual])
            differences = list(norm.differences(state))
        else:
            norm = self._norm()
            differences = list(norm.differences(state))
            differences += norm.remade(outcome.lives, [run.lives for run in self._usual], state)
        # That one more reconcile mends a difference is no second fault.
        paths = {each.path for each in differences}
        return differences + [each for each in found if norm.general(each.path) not in paths]

    def _where(self, outcome: Outcome, found: list[Difference]) -> str:
        runs = [outcome, *self._usual]
        authors = (run.journal.authors.get(each.path[:2]) for each in found for run in runs)
        step = outcome.lines.get(outcome.plan.step or 0)
        return outcome.where or next(filter(None, authors), step) or self._setup.subject.home()


@contextmanager
def _logging(is_wanted: bool) -> Iterator[None]:
    """The errors of a hundred disturbed runs would bury the report."""

    def passes(_: logging.LogRecord) -> bool:
        return not _muted.get()

    token = _muted.set(not is_wanted)
    logger.addFilter(passes)
    try:
        yield
    finally:
        logger.removeFilter(passes)
        _muted.reset(token)
