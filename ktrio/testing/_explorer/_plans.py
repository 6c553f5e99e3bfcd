"""The ways in which a run could have gone wrong. No I/O."""

import enum
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Self

import attrs

from ktrio._core import printable
from ktrio.testing._explorer._journal import Act, Journal
from ktrio.testing._explorer._requests import Kind

#: A call that acts each time would else give a plan for each timer that is fired.
_MAX_SIDE_EFFECTS = 3


class Fault(enum.StrEnum):
    NONE = "undisturbed"
    CRASH = "crash after"
    LOST_REPLY = "lose the reply to"
    ERROR = "500 for"
    CONFLICT = "409 for"
    MERGE = "merge with the next"
    LAG = "lag the watch of"
    AFRESH = "install afresh"
    UNDO = "undo"
    RIGHTS = "least rights"


_TEXT = re.compile(rf"(?:step (\d+): )?({'|'.join(Fault)})(?: (.+))?")
_WITH_TARGET = (Fault.CRASH, Fault.LOST_REPLY, Fault.ERROR, Fault.CONFLICT, Fault.LAG)
_WITHOUT_STEP = (Fault.NONE, Fault.RIGHTS)


@attrs.frozen
class Plan:
    fault: Fault
    #: Each `settle` ends a step. Step 0 is the operator's start.
    step: int | None = None
    #: An act, or a kind.
    target: str = ""

    def __str__(self) -> str:
        step = "" if self.step is None else f"step {self.step}: "
        return f"{step}{self.fault} {self.target}".rstrip()

    @classmethod
    def parse(cls, text: str) -> Self:
        if match := _TEXT.fullmatch(text.strip()):
            step, fault, target = match[1], Fault(match[2]), match[3] or ""
            if (bool(target), not step) == (fault in _WITH_TARGET, fault in _WITHOUT_STEP):
                return cls(fault, int(step) if step else None, target)
        raise ValueError(
            "replay takes the plan of a failure, such as "
            f"'step 1: crash after create secrets db', not {text!r}"
        )


def usual_names(journals: Sequence[Journal]) -> set[str]:
    return set.intersection(*({act.name for act in journal.acts} for journal in journals))


def target_of(act: Act, earlier: Sequence[Act], names: Collection[str]) -> tuple[str, int]:
    """Its text and its occurrence in the step, which other objects' acts do not shift."""

    def text(act: Act) -> str:
        return printable(f"{act.action} {act.name if act.name in names else '*'}".rstrip())

    same = [a for a in earlier if a.by_operator and a.step == act.step and text(a) == text(act)]
    return text(act) + (f" #{len(same) + 1}" if same else ""), len(same) + 1


def plans_for(journals: Sequence[Journal], steps: int, harmful: Collection[int]) -> list[Plan]:
    """From the undisturbed runs, with the likeliest to find a bug first."""
    names = usual_names(journals)
    plans = [plan for journal in journals for plan in _at_acts(journal, names)]
    plans += [Plan(Fault.MERGE, step) for step in range(1, steps)]
    plans += [plan for step in range(1, steps + 1) for plan in _lags(journals[0], step)]
    plans += [Plan(Fault.AFRESH, steps)] if steps > 1 else []
    plans += [Plan(Fault.UNDO, step) for step in harmful if _only_edits(journals[0], step)]
    return sorted(dict.fromkeys(plans), key=lambda plan: list(Fault).index(plan.fault))


def _at_acts(journal: Journal, names: Collection[str]) -> Iterator[Plan]:
    for index, act in enumerate(journal.acts):
        if not act.by_operator or act.step < 0:
            continue
        target, occurrence = target_of(act, journal.acts[:index], names)
        if act.request is None:
            faults = [Fault.CRASH] if occurrence <= _MAX_SIDE_EFFECTS else []
        else:
            faults = [Fault.CRASH, Fault.LOST_REPLY, Fault.ERROR]
            faults += [Fault.CONFLICT] if act.request.is_conditional else []
        yield from (Plan(fault, act.step, target) for fault in faults)


def kinds_written(journal: Journal, step: int) -> set[tuple[Kind, bool]]:
    """Each with whether it was the operator that wrote it."""
    return {
        (act.request.address.kind, act.by_operator)
        for act in journal.acts
        if act.step == step and act.request and act.request.address
    }


def _lags(journal: Journal, step: int) -> Iterator[Plan]:
    writes = kinds_written(journal, step)
    causes = {kind for kind, by_operator in writes if not by_operator}
    for kind in sorted(journal.watched & {kind for kind, _ in writes}):
        if causes != {kind}:  # or the whole step would merely come later
            yield Plan(Fault.LAG, step, str(kind))


def edits_in(journal: Journal, step: int) -> list[Act]:
    return [act for act in journal.acts if act.step == step and not act.by_operator]


def _only_edits(journal: Journal, step: int) -> bool:
    requests = [act.request for act in edits_in(journal, step) if act.request]
    return bool(requests) and all(
        request.verb in ("patch", "replace", "apply") and request.subresource in ("", "scale")
        for request in requests
    )
