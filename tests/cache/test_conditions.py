"""What the ready-made conditions make of each status."""

import pytest

import ktrio
from ktrio import conditions
from ktrio._cache import State, readiness
from ktrio.models.core_v1 import ConfigMap


def thing(kind, status, **spec):
    metadata = {"name": "x", "namespace": "ns", "generation": 2}
    data = {"kind": kind, "metadata": metadata, "spec": spec, "status": status}
    return ktrio.from_dict(ktrio.Object, data)


def ready(**fields):
    return [{"type": "Other", "status": "False"}, {"type": "Ready", "status": "True", **fields}]


@pytest.mark.parametrize(
    ("status", "holds"),
    [
        (None, False),
        ("fine", False),
        ({"conditions": None}, False),
        ({"conditions": [None, {"type": "Ready"}]}, False),
        ({"conditions": ready()}, True),
        ({"conditions": ready(type="ready", status="true")}, True),
        ({"conditions": ready(status="Unknown")}, False),
        ({"conditions": ready(observedGeneration=1)}, False),
        ({"conditions": ready(observedGeneration=2)}, True),
        ({"conditions": ready(), "observedGeneration": 1}, False),
        ({"conditions": ready(observedGeneration=1), "observedGeneration": 2}, False),
        ({"conditions": ready(observedGeneration=2), "observedGeneration": 1}, True),
        ({"conditions": ready(observedGeneration=0), "observedGeneration": 2}, True),
        ({"conditions": ready(observedGeneration=7)}, False),
        ({"conditions": ready(), "observedGeneration": "1"}, False),
        ({"conditions": ready(), "observedGeneration": "2"}, True),
        ({"conditions": ready(), "observedGeneration": "5d4f7c"}, True),
        ({"conditions": ready(status=True)}, True),
    ],
)
def test_has_condition(status, holds):
    assert conditions.has_condition("Ready")(thing("Widget", status)) is holds


def test_an_absent_condition_is_not_false():
    widget = thing("Widget", {"conditions": ready()})
    assert conditions.has_condition("Other", "False")(widget)
    assert not conditions.has_condition("Absent", "False")(widget)


DEPLOYED = {"replicas": 3, "updatedReplicas": 3, "availableReplicas": 3}
SCHEDULED = {"desiredNumberScheduled": 3, "updatedNumberScheduled": 3, "numberAvailable": 3}
STUCK = {"conditions": [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]}
UP = {"replicas": 3, "readyReplicas": 3, "updatedReplicas": 3}
REVISIONS = {"currentRevision": "a", "updateRevision": "b"}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
PARTITION = {"updateStrategy": {"rollingUpdate": {"partition": 2}}}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "holds"),
    [
        ("Deployment", {}, DEPLOYED, True),
        ("Deployment", {}, {**DEPLOYED, "observedGeneration": 1}, False),
        ("Deployment", {}, {**DEPLOYED, "replicas": 4}, False),
        ("Deployment", {}, {**DEPLOYED, "availableReplicas": 2}, False),
        ("Deployment", {"replicas": 4}, DEPLOYED, False),
        ("Deployment", {"replicas": 0}, {}, True),
        ("Deployment", {"replicas": 0}, {"observedGeneration": None}, False),
        ("Deployment", {}, {**STUCK, "observedGeneration": 1}, False),
        ("StatefulSet", {}, {"readyReplicas": 3, "updatedReplicas": 3}, True),
        ("StatefulSet", {}, {"readyReplicas": 3, "updatedReplicas": 1}, False),
        ("StatefulSet", {}, {"readyReplicas": 2, "updatedReplicas": 3}, False),
        ("StatefulSet", PARTITION, {"readyReplicas": 3, "updatedReplicas": 1}, True),
        ("Deployment", {"replicas": 2}, DEPLOYED, False),
        ("StatefulSet", {}, {**UP, "replicas": 4}, False),
        ("StatefulSet", {"minReadySeconds": 5}, {**UP, "availableReplicas": 2}, False),
        ("StatefulSet", {}, {**UP, **REVISIONS}, False),
        ("StatefulSet", ON_DELETE, {**UP, **REVISIONS}, True),
        ("StatefulSet", ON_DELETE, {**UP, "updatedReplicas": 0}, False),
        ("DaemonSet", {}, SCHEDULED, True),
        ("DaemonSet", {}, {**SCHEDULED, "updatedNumberScheduled": 2}, False),
        ("DaemonSet", {}, {**SCHEDULED, "numberAvailable": 2}, False),
    ],
)
def test_rollout_complete(kind, spec, status, holds):
    workload = thing(kind, {"observedGeneration": 2, **status}, **{"replicas": 3, **spec})
    assert conditions.rollout_complete()(workload) is holds


def test_a_rollout_past_its_deadline_raises():
    with pytest.raises(ktrio.WaitFailed, match=r"Deployment ns/x .*ProgressDeadlineExceeded"):
        conditions.rollout_complete()(thing("Deployment", {**STUCK, "observedGeneration": 2}))


def test_job_complete():
    check = conditions.job_complete()
    assert check(thing("Job", {"conditions": ready(type="Complete")}))
    assert not check(thing("Job", {"conditions": ready(type="Failed", status="False")}))
    assert not check(None)


@pytest.mark.parametrize(
    ("condition", "kind", "message"),
    [
        (conditions.rollout_complete(), "Pod", "Pod ns/x has no rollout"),
        (conditions.job_complete(), "Pod", "not a Job"),
        (conditions.has_condition("Ready"), "PartialObjectMetadata", "metadata_only"),
    ],
)
def test_a_condition_that_could_never_hold_is_refused(condition, kind, message):
    with pytest.raises(ValueError, match=message):
        condition(thing(kind, {}))


def says(*entries, **status):
    """Each entry is `Type=Status`, or `Type=Status:Reason`."""
    words = (entry.replace("=", ":").split(":") for entry in entries)
    keys = "type", "status", "reason"
    return {"conditions": [dict(zip(keys, w, strict=False)) for w in words], **status}


def containers(phase, **state):
    return {"phase": phase, "containerStatuses": [{"name": "c", "state": state}]}


YES, NOT_YET, NEVER = State.READY, State.IN_PROGRESS, State.FAILED
SEEN = {"observedGeneration": 2}
CRASHING = containers("Running", waiting={"reason": "CrashLoopBackOff"})
KILLED = containers("Failed", terminated={"exitCode": 137, "reason": "OOMKilled"})
ROLLED = says("Available=True", "Progressing=True:NewReplicaSetAvailable", **SEEN, **DEPLOYED)
CRD = "apiextensions.k8s.io/v1 CustomResourceDefinition"
THREE = {"replicas": 3}
BALANCER = {"type": "LoadBalancer"}


@pytest.mark.parametrize(
    ("type", "spec", "status", "state", "reason"),
    [
        ("v1 ConfigMap", {}, None, YES, "is ready"),
        ("v1 Pod", {}, says("Ready=True", phase="Running"), YES, ""),
        ("v1 Pod", {}, says("Ready=True", phase="Running", observedGeneration=1), NOT_YET, "2"),
        ("v1 Pod", {}, says("Ready=False:Probe", phase="Running"), NOT_YET, "Probe"),
        ("v1 Pod", {}, says("PodScheduled=False:Unschedulable"), NOT_YET, "Unschedulable"),
        ("v1 Pod", {}, {"phase": "Succeeded", "observedGeneration": 1}, YES, ""),
        ("v1 Pod", {}, KILLED, NEVER, "container c exited with code 137 (OOMKilled)"),
        ("v1 Pod", {}, CRASHING, NEVER, "CrashLoopBackOff"),
        ("v1 Node", {}, {}, NOT_YET, "has no condition Ready"),
        ("v1 PersistentVolumeClaim", {}, {"phase": "Pending"}, NOT_YET, "is not bound"),
        ("v1 PersistentVolumeClaim", {}, {"phase": "Bound"}, YES, ""),
        ("v1 Service", BALANCER, {}, NOT_YET, "cluster IP"),
        ("v1 Service", {**BALANCER, "clusterIP": "10.0.0.1"}, {}, YES, ""),
        ("batch/v1 Job", {}, {"active": 1}, NOT_YET, "1 active"),
        ("batch/v1 Job", {"suspend": True}, says("Suspended=True"), NOT_YET, "is suspended"),
        ("batch/v1 Job", {}, says("Failed=True:Late"), NEVER, "failed: Late"),
        ("apps/v1 Deployment", THREE, ROLLED, YES, ""),
        ("apps/v1 Deployment", THREE, {}, NOT_YET, "generation 2"),
        ("apps/v1 Deployment", THREE, ROLLED | says("Progressing=True:Busy"), NOT_YET, "Busy"),
        ("apps/v1 Deployment", THREE, ROLLED | says("Available=False"), NOT_YET, "Available"),
        ("apps/v1 Deployment", {"paused": True}, SEEN, NOT_YET, "0 of 1 pods updated: it is pau"),
        ("apps/v1 Deployment", {}, STUCK | SEEN, NEVER, "ProgressDeadlineExceeded"),
        ("apps/v1 StatefulSet", ON_DELETE, SEEN, NOT_YET, "0 of 1 pods ready"),
        ("apps/v1 StatefulSet", ON_DELETE, {**SEEN, "readyReplicas": 1}, YES, ""),
        ("apps/v1 DaemonSet", {}, {"desiredNumberScheduled": 0}, NOT_YET, "generation"),
        ("apps/v1 DaemonSet", {}, SCHEDULED | SEEN, YES, ""),
        ("apps/v1 ReplicaSet", THREE, {**DEPLOYED, "fullyLabeledReplicas": 3}, YES, ""),
        ("apps/v1 ReplicaSet", {}, says("ReplicaFailure=True:Quota"), NOT_YET, "Quota"),
        ("policy/v1 PodDisruptionBudget", {}, says("DisruptionAllowed=False"), YES, ""),
        ("apiregistration.k8s.io/v1 APIService", {}, says("Available=False"), NOT_YET, "Avail"),
        (CRD, {}, says("Established=True"), YES, ""),
        (CRD, {}, says("Established=False:Installing"), NOT_YET, "Installing"),
        (CRD, {}, says("NamesAccepted=False:Taken"), NEVER, "Taken"),
        ("a.io/v1 Widget", {}, None, NOT_YET, "has no status yet"),
        ("a.io/v1 Widget", {}, {}, NOT_YET, "has no status yet"),
        ("a.io/v1 Widget", {}, {"size": 1}, YES, ""),
        ("a.io/v1 Widget", {}, {"observedGeneration": -1}, NOT_YET, "generation"),
        ("a.io/v1 Widget", {}, says("Ready=Unknown"), NOT_YET, "Ready=Unknown"),
        ("a.io/v1 Widget", {}, {"conditions": ready(observedGeneration=1)}, NOT_YET, "generation"),
        ("a.io/v1 Widget", {}, says("Ready=True", "Reconciling=True"), NOT_YET, "reconciled"),
        ("a.io/v1 Widget", {}, says("Reconciling=True", "Stalled=True"), NOT_YET, "reconciled"),
        ("a.io/v1 Widget", {}, says("Stalled=True:Bad", "Reconciling=True"), NEVER, "stalled: Bad"),
        ("a.io/v1 Widget", {}, says("Stalled=True", observedGeneration=1), NOT_YET, "generation"),
        ("a.io/v1 Widget", {}, says("NotReady=True:Creating", **SEEN), NOT_YET, "Creating"),
        ("a.io/v1 Gateway", {}, says("Accepted=True", "Programmed=Unknown"), NOT_YET, "Programmed"),
        ("a.io/v1 Bucket", {}, says("Synced=False:ReconcileError"), NOT_YET, "ReconcileError"),
        ("a.io/v1 Service", {}, says("Ready=False"), NOT_YET, "Ready=False"),
        ("a.io/v1 Job", {}, says("Ready=True"), YES, ""),
    ],
)
def test_readiness(type, spec, status, state, reason):
    api_version, kind = type.split()
    obj = thing(kind, status, **spec)
    obj.api_version = api_version
    verdict = readiness(obj, has_conditions=True)
    assert verdict.state is state
    assert reason in verdict.reason


def test_a_reason_is_one_harmless_line():
    status = {"conditions": ready(status="False", message="a\n\x1b[2Jb" + "c" * 5000)}
    reason = readiness(thing("Widget", status), has_conditions=True).reason
    assert reason.startswith("has Ready=False: a \\x1b[2Jb")
    assert len(reason) < 1100


def test_ready_called_by_itself_doubts_a_custom_object_with_no_status():
    assert not conditions.ready()(thing("Widget", None))
    assert not conditions.ready()(None)
    assert conditions.ready()(ConfigMap())


def test_stalled_fails_only_a_wait_for_ready():
    widget = thing("Widget", says("Ready=False", "Stalled=True:Bad"))
    assert conditions.has_condition("Stalled")(widget)
    assert not conditions.has_condition("Other")(widget)
    with pytest.raises(ktrio.WaitFailed, match="Widget ns/x is stalled: Bad"):
        conditions.has_condition("Ready")(widget)


def test_an_object_that_is_being_deleted_still_has_its_other_conditions():
    job = thing("Job", says("Ready=True", "Complete=True"))
    job["metadata"]["deletionTimestamp"] = "2024-01-01T00:00:00Z"
    assert conditions.has_condition("Complete")(job)
    assert conditions.job_complete()(job)
    assert not conditions.has_condition("Ready")(job)
