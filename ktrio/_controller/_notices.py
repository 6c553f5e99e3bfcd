"""What a controller tells `on_notice`."""

from typing import Any

from ktrio._controller._outcomes import Later, Stalled
from ktrio._controller._queue import WorkQueue
from ktrio._core import Notice


class ControllerNotice(Notice, frozen=True):
    """The base of a controller's notices."""

    controller: str
    """The controller's `name`; by default its resource, such as `widgets.example.com`."""


class ControllerStarted(ControllerNotice, frozen=True):
    """The caches have synced. Always a controller's first notice."""

    queue: WorkQueue[Any]
    """`len(queue)` is its depth. That and `queue.statistics()` may be read from any thread."""

    def _describe(self) -> str:
        return "started"


class Reconciled(ControllerNotice, frozen=True):
    """A call of `reconcile` or `cleanup` has ended, or a write that ktrio makes for one failed."""

    key: str
    """`namespace/name`, or the name alone."""
    duration: float
    """How many seconds it took."""
    error: Exception | None
    """What it raised, if it failed."""
    delay: float | None
    """Seconds until the retry or the next call, if there is one."""
    outcome: Later | Stalled | None = None
    """What it raised, if that was no failure."""

    def _describe(self) -> str:
        if self.error is not None:
            return f"failed to reconcile {self.key}{_again(self.delay)}: {_named(self.error)}"
        if self.outcome is not None:
            return f"{self.key} {_waits(self.outcome)}{_again(self.delay)}: {self.outcome}"
        return f"reconciled {self.key} in {self.duration:.3f} s{_again(self.delay)}"


class TaskStarted(ControllerNotice, frozen=True):
    """`run_per_object` starts the task of one object."""

    key: str
    """`namespace/name`, or the name alone."""

    def _describe(self) -> str:
        return f"started the task of {self.key}"


class TaskStopped(ControllerNotice, frozen=True):
    """Follows every `TaskStarted`."""

    key: str
    """`namespace/name`, or the name alone."""
    duration: float
    """For how many seconds it ran."""
    error: Exception | None
    """What it raised, if it failed."""
    delay: float | None
    """Seconds until it starts again, if it has a timer."""
    outcome: Later | Stalled | None = None
    """What it raised, if that was no failure."""

    def _describe(self) -> str:
        task = f"the task of {self.key}"
        if self.error is not None:
            return f"{task} failed{_again(self.delay)}: {_named(self.error)}"
        if self.outcome is not None:
            return f"{task} {_waits(self.outcome)}{_again(self.delay)}: {self.outcome}"
        return f"{task} ended after {self.duration:.3f} s"


class CacheLagging(ControllerNotice, frozen=True):
    """A cache has not shown a call's write in time, so it is filled from a new list."""

    key: str
    """The object whose next call waits for that."""
    resource: str
    """What is cached, such as `deployments.apps`."""
    seconds: float
    """For how long the watch was waited for."""

    def _describe(self) -> str:
        return (
            f"after {self.seconds:g} s the cache of {self.resource} does not show what was "
            f"written for {self.key}, so it is listed again"
        )


class Spinning(ControllerNotice, frozen=True):
    """Each call of an object causes the next at once, so it is slowed down to one a second."""

    key: str
    """`namespace/name`, or the name alone."""

    def _describe(self) -> str:
        return (
            f"{self.key} keeps waking itself, and is slowed down. Either each call asks for no "
            "delay or writes something new, such as the time, or another program undoes what it "
            "writes. Two programs that apply under one field manager erase each other's fields: "
            "give each its own field_manager"
        )


class ControllerStopped(ControllerNotice, frozen=True):
    """Always the last notice of a controller that started, however it ends."""

    queue: WorkQueue[Any]
    """The same as that of its `ControllerStarted`."""

    def _describe(self) -> str:
        return "stopped"


def _again(delay: float | None) -> str:
    return "" if delay is None else f", again in {delay:.3g} s"


def _named(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _waits(outcome: Later | Stalled) -> str:
    return "is stalled" if isinstance(outcome, Stalled) else "is not done yet"
