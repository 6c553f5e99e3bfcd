"""What a controller tells `on_notice`."""

from typing import Any

from ktrio._controller._queue import WorkQueue
from ktrio._core import Notice


class ControllerNotice(Notice, frozen=True):
    """The base of a controller's notices."""

    #: The controller's `name`; by default its resource, such as `widgets.example.com`.
    controller: str


class ControllerStarted(ControllerNotice, frozen=True):
    """The caches have synced. Always a controller's first notice."""

    #: `len(queue)` is its depth. That and `queue.statistics()` may be read from any thread.
    queue: WorkQueue[Any]

    def _describe(self) -> str:
        return "started"


class Reconciled(ControllerNotice, frozen=True):
    """A call of `reconcile` or `cleanup` returned, or raised `error`, after `duration` seconds."""

    #: `namespace/name`, or the name alone.
    key: str
    duration: float
    error: Exception | None
    #: Seconds until the retry or the requeue, if there is one.
    delay: float | None

    def _describe(self) -> str:
        again = "" if self.delay is None else f", again in {self.delay:.3g} s"
        if self.error is None:
            return f"reconciled {self.key} in {self.duration:.3f} s{again}"
        return f"failed to reconcile {self.key}{again}: {type(self.error).__name__}: {self.error}"


class TaskStarted(ControllerNotice, frozen=True):
    """`run_per_object` starts the task of one object."""

    key: str

    def _describe(self) -> str:
        return f"started the task of {self.key}"


class TaskStopped(ControllerNotice, frozen=True):
    """Follows every `TaskStarted`. There is no `error` if the task returned or was cancelled."""

    key: str
    duration: float
    error: Exception | None
    #: Seconds until a task that failed starts again, if it does.
    delay: float | None

    def _describe(self) -> str:
        if self.error is None:
            return f"the task of {self.key} ended after {self.duration:.3f} s"
        again = "" if self.delay is None else f", again in {self.delay:.3g} s"
        return f"the task of {self.key} failed{again}: {type(self.error).__name__}: {self.error}"


class CacheLagging(ControllerNotice, frozen=True):
    """A cache has not shown a call's write in time, and the object waits for it no longer."""

    key: str
    #: What is cached, such as `deployments.apps`.
    resource: str
    seconds: float

    def _describe(self) -> str:
        return (
            f"after {self.seconds:g} s the cache of {self.resource} does not show what was "
            f"written for {self.key}, so the next call may act on older objects"
        )


class Spinning(ControllerNotice, frozen=True):
    """An object is called again and again because each call's own write wakes it."""

    key: str

    def _describe(self) -> str:
        return (
            f"{self.key} keeps being woken by its own writes. Either each call writes something "
            "new, such as the time, or another program undoes it. Two programs that apply under "
            "one field manager erase each other's fields: give each its own field_manager"
        )


class ControllerStopped(ControllerNotice, frozen=True):
    """Always the last notice of a controller that started, however it ends."""

    queue: WorkQueue[Any]

    def _describe(self) -> str:
        return "stopped"
