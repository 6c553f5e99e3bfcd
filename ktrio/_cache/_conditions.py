"""The ready-made conditions. Each is a plain function too, but `wait_for` can ask it more."""

from abc import ABC, abstractmethod
from typing import TypeGuard

import attrs

from ktrio._cache._readiness import (
    ROLLOUTS,
    TERMINATING,
    condition_state,
    dead_end,
    job_state,
    readiness,
    rollout_state,
)
from ktrio._cache._status import Report, State, Verdict, describe
from ktrio._core import WaitFailed
from ktrio.models import Object, Resource

# These say "you may use it", which an object keeps saying for a while as it is being deleted.
_OF_USE = ("ready", "containersready", "available", "established")


class StatusCondition(ABC):
    """A condition on the status, and so on one object: a wait does not go on with another."""

    @abstractmethod
    def judge(self, obj: Resource) -> Verdict:
        """`TERMINATING` if the object's deletion stands in the way."""

    def __call__(self, obj: Resource | None) -> TypeGuard[Resource]:
        return obj is not None and is_met(obj, self.judge(obj))


def is_met(obj: Resource, verdict: Verdict) -> bool:
    if verdict.state is State.FAILED:
        raise WaitFailed(f"{describe(obj)} {verdict.reason}")
    return verdict.state is State.READY


@attrs.frozen
class Ready(StatusCondition):
    #: Whether the kind's CRD has `status.conditions`. `wait_for` finds out if it matters.
    has_conditions: bool | None = None

    def judge(self, obj: Resource) -> Verdict:
        if self.has_conditions is not None:
            return readiness(obj, has_conditions=self.has_conditions)
        return readiness(obj, has_conditions=isinstance(obj, Object) or hasattr(obj, "status"))


@attrs.frozen
class HasCondition(StatusCondition):
    type: str
    status: str

    def judge(self, obj: Resource) -> Verdict:
        report = Report(obj)
        wanted = self.type.lower() if self.status.lower() == "true" else None
        if wanted == "complete" and report.is_a("batch", "Job"):
            return JobComplete().judge(obj)
        of_use = wanted in _OF_USE
        if of_use and report.terminating:
            return TERMINATING
        verdict = condition_state(report, self.type, self.status)
        if verdict.state is State.READY and not of_use:
            return verdict
        # A pod that has ended is of no use, whatever condition was left on it.
        if verdict.state is not State.READY or report.is_a("", "Pod"):
            return dead_end(report, self.type, self.status) or verdict
        return verdict


@attrs.frozen
class RolloutComplete(StatusCondition):
    def judge(self, obj: Resource) -> Verdict:
        report = Report(obj)
        if report.kind not in ROLLOUTS:
            raise ValueError(f"{describe(obj)} has no rollout: only a {', '.join(ROLLOUTS)} has")
        return TERMINATING if report.terminating else rollout_state(report)


@attrs.frozen
class JobComplete(StatusCondition):
    def judge(self, obj: Resource) -> Verdict:
        report = Report(obj)
        if not report.is_a("batch", "Job"):
            raise ValueError(f"{describe(obj)} is not a Job of the group batch")
        verdict = job_state(report)  # an outcome stands, even once a TTL deletes the Job
        undecided = verdict.state is State.IN_PROGRESS
        return TERMINATING if undecided and report.terminating else verdict


@attrs.frozen
class Deleted:
    uid: str | None

    def __call__(self, obj: Resource | None) -> bool:
        return obj is None or self.uid not in (None, obj.metadata.uid)
