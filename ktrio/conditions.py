"""Ready-made conditions for `ktrio.wait_for`.

They read the object's JSON, so they work alike on built-in models, your own and `ktrio.Object`.
Those that are never true of a missing object return a `TypeGuard`, which tells a type checker that
`wait_for` returns an object.

A wait for `ready`, `has_condition`, `rollout_complete` or `job_complete` is about one object. It
waits for that to exist, and raises `WaitFailed` if it is then deleted or replaced.
"""

from collections.abc import Callable
from typing import TypeGuard

from ktrio._cache import Deleted, HasCondition, JobComplete, Ready, RolloutComplete
from ktrio._core import describe_type
from ktrio.models import Resource

__all__ = ["deleted", "exists", "has_condition", "job_complete", "ready", "rollout_complete"]


def exists() -> Callable[[Resource | None], TypeGuard[Resource]]:
    """The object exists."""

    def check(obj: Resource | None) -> TypeGuard[Resource]:
        return obj is not None

    return check


def deleted(*, uid: str | None = None) -> Callable[[Resource | None], bool]:
    """The object is gone. With `uid`, it also counts as gone once another has taken its name.

    An object that has merely left the collection's filters is not gone.
    """
    if not isinstance(uid, str | None):  # it would differ from every uid, so be true at once
        raise ValueError(f"uid must be a string, not {describe_type(uid)}")
    return Deleted(uid)


def ready() -> Callable[[Resource | None], TypeGuard[Resource]]:
    """The object, of any kind, has become what its spec asks for.

    A workload has rolled out, a Pod is ready or has succeeded, a Job is complete, and a custom
    object says `Ready`. A kind that reports nothing, such as a ConfigMap, is ready once it exists.

    Raises `WaitFailed` for a failed or crashing Pod, a failed Job, a Deployment past its progress
    deadline, a CRD whose names are refused, and any object that says `Stalled`.
    """
    return Ready()


def has_condition(
    type: str, status: str = "True"
) -> Callable[[Resource | None], TypeGuard[Resource]]:
    """`status.conditions` has an entry of this `type` with this `status`.

    An entry that describes another generation of the object does not count, nor does `Ready` or
    `Available` on an object that is being deleted. Letter case is ignored, as by `kubectl wait`.

    Raises `WaitFailed` for a Pod or a Job that has ended without the entry, and in a wait for
    `Ready`, for an object that says `Stalled`.
    """
    if not isinstance(type, str) or not isinstance(status, str):
        raise TypeError('has_condition takes strings, as in has_condition("Ready", "True")')
    return HasCondition(type, status)


def rollout_complete() -> Callable[[Resource | None], TypeGuard[Resource]]:
    """Every replica of a Deployment, StatefulSet or DaemonSet is of the latest spec, and available.

    Raises `WaitFailed` for a Deployment past its progress deadline.
    """
    return RolloutComplete()


def job_complete() -> Callable[[Resource | None], TypeGuard[Resource]]:
    """The Job has succeeded. Raises `WaitFailed` if it has failed."""
    return JobComplete()
