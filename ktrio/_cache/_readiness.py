"""Whether an object of any kind is ready, by kstatus's rules without their traps. No I/O."""

from collections.abc import Callable

from ktrio._cache._status import READY, Part, Report, State, Verdict, failed, in_progress
from ktrio.models import Resource, builtin_model

TERMINATING = in_progress("is being deleted")

# What kinds that have no Ready condition say in its place, such as an APIService or a Gateway.
# Crossplane says only `Synced` of an object that it cannot even begin to make.
_IN_PLACE_OF_READY = ("Available", "Accepted", "Programmed", "Synced")


def readiness(obj: Resource, *, has_conditions: bool) -> Verdict:
    """`has_conditions` is whether its CRD has `status.conditions`: see `needs_schema`."""
    report = Report(obj)
    if report.terminating:
        return TERMINATING
    if report.is_a("", "Pod") and (ended := _end_of_pod(report)):
        return ended  # no kubelet looks at it again, so its status may lag for good
    if verdict := report.lag() or _announced(report):
        return verdict
    for (group, kind), rule in _RULES.items():
        if report.is_a(group, kind):
            return rule(report)
    if has_conditions and _is_blank(report):
        return in_progress("has no status yet")
    return _by_conditions(report)


def needs_schema(obj: Resource) -> bool:
    """Whether `has_conditions` matters: it is a custom object with no status.

    `Source.has_conditions` asks the server.
    """
    return _is_blank(Report(obj))


def _is_blank(report: Report) -> bool:
    return not report.has_status and builtin_model(report.api_version, report.kind) is None


def _announced(report: Report) -> Verdict | None:
    for entry in report.conditions:
        if entry.says("status", "True"):
            if entry.says("type", "Reconciling"):
                return in_progress("is being reconciled", entry.why)
            if entry.says("type", "Stalled"):
                return report.lag(entry) or failed("is stalled", entry.why)
    return None


def _by_conditions(report: Report) -> Verdict:
    if report.condition("Ready"):
        return condition_state(report, "Ready")
    if report.is_true("NotReady"):  # Strimzi's word
        return in_progress("is not ready", report.condition("NotReady").why)
    verdicts = (condition_state(report, t) for t in _IN_PLACE_OF_READY if report.condition(t))
    return next((verdict for verdict in verdicts if verdict.state is not State.READY), READY)


def condition_state(report: Report, type: str, status: str = "True") -> Verdict:
    """Ready if the condition has that status, for the current generation. Never failed."""
    if not (entry := report.condition(type)):
        return in_progress(f"has no condition {type}")
    if not entry.says("status", status):
        return in_progress(f"has {type}={entry.text('status')}", entry.why)
    return report.lag(entry) or READY


def dead_end(report: Report, type: str, status: str) -> Verdict | None:
    """A verdict if this condition, which does not hold, will not come to hold either."""
    if report.is_a("", "Pod") and (ended := _end_of_pod(report)):
        return failed(ended.reason)
    if report.is_a("batch", "Job") and (job := job_state(report)).state is not State.IN_PROGRESS:
        return failed(job.reason)
    match type.lower(), status.lower():
        case "ready", "true" if not report.lag():
            verdict = _announced(report)
        case "established", "true" if report.is_a(*_CRD):
            verdict = _crd(report)
        case _:
            return None
    return verdict if verdict and verdict.state is State.FAILED else None


def job_state(report: Report) -> Verdict:
    if report.is_true("Failed"):
        return failed("failed", report.condition("Failed").why)
    if report.is_true("Complete"):
        return Verdict(State.READY, "is complete")
    if report.spec.says("suspend", "True"):
        return in_progress("is suspended")
    counts = (f"{report.status.number(key)} {key}" for key in ("active", "succeeded", "failed"))
    return in_progress("is not complete", f"{', '.join(counts)} pods")


def _end_of_pod(report: Report) -> Verdict | None:
    status = report.status
    if status.says("phase", "Succeeded"):
        return Verdict(State.READY, "has succeeded, and so has ended")
    if not status.says("phase", "Failed"):
        return None
    exits = [
        f"container {name} exited with code {end.number('exitCode')} ({end.why or 'no reason'})"
        for name, end in _containers(report, "terminated")
        if end.number("exitCode")
    ]
    return failed("failed", status.why, *exits[:1])


def _containers(report: Report, state: str) -> list[tuple[str, Part]]:
    """The name and the details of each container that is in this state."""
    return [
        (container.text("name"), details)
        for key in ("initContainerStatuses", "containerStatuses")
        for container in report.status.parts(key)
        if (details := container.part("state").part(state))
    ]


def _pod(report: Report) -> Verdict:
    running = report.status.says("phase", "Running")
    if running and report.is_true("Ready"):
        return condition_state(report, "Ready")
    waiting = _containers(report, "waiting")
    for name, details in waiting:
        if running and details.says("reason", "CrashLoopBackOff"):
            return failed(f"has a container, {name}, that keeps crashing", details.why)
    # kstatus gives up on a pod that fits no node after 15 s, but an autoscaler takes minutes.
    if (scheduled := report.condition("PodScheduled")).says("status", "False"):
        return in_progress("is not scheduled", scheduled.why)
    if waiting:
        return in_progress(f"has a container, {waiting[0][0]}, that waits", waiting[0][1].why)
    phase = report.status.text("phase") or "Pending"
    return in_progress(f"is {phase} and not ready", report.condition("Ready").why)


def _counted(report: Report, wanted: int, **keys: str) -> Verdict | None:
    """A verdict for the first of the status's counts that falls short. Keywords word them."""
    for word, key in keys.items():
        if (count := report.status.number(key)) < wanted:
            return in_progress(f"has {count} of {wanted} pods {word}")
    if (extra := report.status.number("replicas") - report.spec.number("replicas", 1)) > 0:
        return in_progress(f"has more pods than it wants: {extra} must still go")
    return None


def _deployment(report: Report) -> Verdict:
    progress = report.condition("Progressing")
    if progress.says("reason", "ProgressDeadlineExceeded"):
        return failed("is not rolling out", progress.why, report.condition("ReplicaFailure").why)
    wanted = report.spec.number("replicas", 1)
    paused = report.spec.says("paused", "True")
    if short := _counted(report, wanted, updated="updatedReplicas", available="availableReplicas"):
        cause = "it is paused" if paused else report.condition("ReplicaFailure").why
        return in_progress(short.reason, cause)
    if progress and not paused and not progress.says("reason", "NewReplicaSetAvailable"):
        return in_progress("is rolling out", progress.why)
    return condition_state(report, "Available") if report.condition("Available") else READY


def _stateful_set_pods(report: Report) -> Verdict | None:
    counts = {"ready": "readyReplicas"}
    if report.spec.number("minReadySeconds"):
        counts["available"] = "availableReplicas"
    return _counted(report, report.spec.number("replicas", 1), **counts)


def _stateful_set(report: Report) -> Verdict:
    strategy = report.spec.part("updateStrategy")
    held_back = strategy.part("rollingUpdate").number("partition")
    wanted = report.spec.number("replicas", 1) - held_back
    if short := _counted(report, wanted, updated="updatedReplicas") or _stateful_set_pods(report):
        return short
    # With a partition or OnDelete, the controller leaves the current revision behind for good.
    moves_on = not held_back and not strategy.says("type", "OnDelete")
    if moves_on and report.status.text("currentRevision") != report.status.text("updateRevision"):
        return in_progress("is not at its new revision yet")
    return READY


def _ready_stateful_set(report: Report) -> Verdict:
    if report.spec.part("updateStrategy").says("type", "OnDelete"):  # nothing will update them
        return report.lag(required=True) or _stateful_set_pods(report) or READY
    return rollout_state(report)


def _daemon_set(report: Report) -> Verdict:
    wanted = report.status.number("desiredNumberScheduled")
    short = _counted(report, wanted, updated="updatedNumberScheduled", available="numberAvailable")
    return short or READY


ROLLOUTS = {"Deployment": _deployment, "StatefulSet": _stateful_set, "DaemonSet": _daemon_set}


def rollout_state(report: Report) -> Verdict:
    """Of a kind in `ROLLOUTS`."""
    # The lag first, since the counts and any failure may be those of the rollout before.
    return report.lag(required=True) or ROLLOUTS[report.kind](report)


def _replica_set(report: Report) -> Verdict:
    if report.is_true("ReplicaFailure"):
        return in_progress("cannot make its pods", report.condition("ReplicaFailure").why)
    wanted = report.spec.number("replicas", 1)
    short = _counted(report, wanted, labelled="fullyLabeledReplicas", available="availableReplicas")
    return short or READY


def _claim(report: Report) -> Verdict:
    return READY if report.status.says("phase", "Bound") else in_progress("is not bound")


def _service(report: Report) -> Verdict:
    lacks_address = report.spec.says("type", "LoadBalancer") and not report.spec.text("clusterIP")
    return in_progress("has no cluster IP yet") if lacks_address else READY


def _crd(report: Report) -> Verdict:
    names, established = report.condition("NamesAccepted"), report.condition("Established")
    if names.says("status", "False"):
        return failed("has names that are refused", names.why)
    # NotAccepted is left over for a moment once the names are accepted.
    passing = established.text("reason") in ("Installing", "NotAccepted")
    if established.says("status", "False") and not passing:
        return failed("is not established", established.why)
    return condition_state(report, "Established")


_CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
_RULES: dict[tuple[str, str], Callable[[Report], Verdict]] = {
    ("", "Pod"): _pod,
    ("", "Node"): lambda report: condition_state(report, "Ready"),
    ("", "PersistentVolumeClaim"): _claim,
    ("", "ReplicationController"): _replica_set,
    ("", "Service"): _service,
    ("apps", "Deployment"): rollout_state,
    ("apps", "StatefulSet"): _ready_stateful_set,
    ("apps", "DaemonSet"): rollout_state,
    ("apps", "ReplicaSet"): _replica_set,
    ("batch", "Job"): job_state,
    ("apiregistration.k8s.io", "APIService"): lambda report: condition_state(report, "Available"),
    _CRD: _crd,
}
