"""Whether a container will run again, and why it has no log. No I/O."""

from typing import TYPE_CHECKING

from ktrio._streams._containers import Run, runs_of, status_of
from ktrio._streams.log._notices import LogUnavailable

if TYPE_CHECKING:
    from ktrio.models.core_v1 import Container, Pod

_RESTART_ALL = "RestartAllContainers"


def first_run(pod: "Pod", container: str, *, previous: bool) -> Run | None:
    """The run with which the reading of a log begins."""
    before, current = runs_of(pod, container)
    # After a crash the status names the run before it as the previous one for many seconds, though
    # the node has dropped that log. The one that crashed is what is wanted, and soon so named.
    crashed = current is not None and current.over and _runs_by_itself(pod, container)
    return before if previous and not crashed else current


def may_run_again(pod: "Pod", container: str) -> bool:
    """Whether a run may follow those that the pod tells of."""
    if _runs_by_itself(pod, container):
        return True
    if _has_finished(pod) or container not in _restartable(pod):
        return False
    return any(
        c.type == "AllContainersRestarting" and c.status == "True" for c in pod.status.conditions
    ) or any(
        _runs_by_itself(pod, name)
        for name, other in _restartable(pod).items()
        if any(rule.action == _RESTART_ALL for rule in other.restart_policy_rules)
    )


def _runs_by_itself(pod: "Pod", container: str) -> bool:
    """Whether it has yet to exit, or its own rules or policy will restart it."""
    if _has_finished(pod):
        return False
    status = status_of(pod, container)
    if status is None or (ended := status.state.terminated) is None:
        return True
    if (spec := _restartable(pod).get(container)) is None:
        return False
    action = _action_for(spec, ended.exit_code)
    if action == _RESTART_ALL or spec.restart_policy == "Always":
        return True
    if ended.exit_code == 0 and any(c.name == container for c in pod.spec.init_containers):
        return False
    policy = spec.restart_policy or pod.spec.restart_policy or "Always"
    return action is not None or policy == "Always" or (policy != "Never" and ended.exit_code != 0)


def _action_for(container: "Container", exit_code: int) -> str | None:
    """That of the first rule that matches."""
    for rule in container.restart_policy_rules:
        if (codes := rule.exit_codes) and (exit_code in codes.values) == (codes.operator == "In"):
            return rule.action
    return None


def is_waiting(pod: "Pod", container: str) -> bool:
    status = status_of(pod, container)
    return status is not None and status.state.waiting is not None


def why_unavailable(pod: "Pod", container: str, *, previous: bool = False) -> LogUnavailable:
    """For a container that has no run to read."""
    where = pod.metadata.namespace or "", pod.metadata.name, container
    if previous:
        return LogUnavailable(*where, "NoPreviousRun", "the container has no previous run")
    if _has_finished(pod):
        message = pod.status.message or "the pod ended before the container ran"
        return LogUnavailable(*where, pod.status.reason or pod.status.phase or "", message)
    status = status_of(pod, container)
    if status and (state := status.state.waiting or status.state.terminated):
        if state.reason == "PodInitializing" and (blocker := _stuck_init_container(pod)):
            return LogUnavailable(*where, *blocker)
        return LogUnavailable(*where, state.reason or "Pending", state.message or "")
    for condition in pod.status.conditions:
        if condition.type == "PodScheduled" and condition.status == "False":
            return LogUnavailable(*where, condition.reason or "Pending", condition.message or "")
    return LogUnavailable(*where, "Pending", "" if pod.spec.node_name else "the pod has no node")


def _stuck_init_container(pod: "Pod") -> tuple[str, str] | None:
    for status in pod.status.init_container_statuses:
        if (waiting := status.state.waiting) and waiting.reason not in (None, "PodInitializing"):
            return f"Init:{waiting.reason}", waiting.message or ""  # as `kubectl get` has it
    return None


def _has_finished(pod: "Pod") -> bool:
    return pod.status.phase in ("Succeeded", "Failed")


def _restartable(pod: "Pod") -> "dict[str, Container]":
    """All but the ephemeral ones."""
    return {c.name: c for c in [*pod.spec.init_containers, *pod.spec.containers]}
