"""`wait_for`, and the ready-made conditions."""

import pytest
import trio

import ktrio
from ktrio import conditions
from ktrio.models.apps_v1 import Deployment
from ktrio.models.batch_v1 import Job
from ktrio.models.core_v1 import ConfigMap, Namespace
from tests.scripted import (
    HANG,
    Script,
    added,
    bookmark,
    error_event,
    line,
    obj,
    page,
    refusal,
    stream,
)


async def asked_about(script):
    """The versions that a condition that never holds is called with."""
    asked = []
    async with script.configmaps() as configmaps:
        with trio.move_on_after(60):
            await ktrio.wait_for(
                configmaps, "a", lambda c: asked.append(c and c.metadata.resource_version)
            )
    return asked


async def test_the_condition_sees_each_state_once_on_one_narrow_watch(autojump_clock):
    steps = added("a", 2), bookmark(3), line("MODIFIED", obj("a", 4)), line("DELETED", obj("a", 5))
    script = Script(watches=[stream(*steps, HANG)])
    assert await asked_about(script) == [None, "2", "4", None]
    assert [r.params["fieldSelector"] for r in script.requests] == ["metadata.name=a"] * 2


async def test_none_is_never_passed_for_an_object_that_was_not_seen_absent(autojump_clock):
    reborn = obj("a", 7, uid="new")
    script = Script(
        lists=[refusal(503), page(1, obj("a", 1)), page(8, reborn), page(9, reborn), page(10)],
        watches=[*[stream(2, error_event(410))] * 3, stream(HANG)],
    )
    assert await asked_about(script) == ["1", "7", None]


async def test_errors_of_the_watch_and_of_the_condition_leave_as_themselves(autojump_clock):
    async def asynchronous(configmap):
        return False

    async with Script(lists=[refusal(403), page(1)]).configmaps() as configmaps:
        with pytest.raises(ktrio.Forbidden):
            await ktrio.wait_for(configmaps, "a", conditions.deleted())
        with pytest.raises(AttributeError):
            await ktrio.wait_for(configmaps, "a", lambda c: c.data)
        with pytest.raises(TypeError, match="not an async one"):
            await ktrio.wait_for(configmaps, "a", asynchronous)


async def test_bad_arguments_are_refused_before_anything_is_sent(autojump_clock):
    script = Script()
    async with script.configmaps() as configmaps:
        with pytest.raises(ValueError, match="not a valid name"):
            await ktrio.wait_for(configmaps, "", conditions.deleted())
        with pytest.raises(ValueError, match="needs a namespace"):
            await ktrio.wait_for(configmaps.all_namespaces(), "a", conditions.exists())
        with pytest.raises(TypeError, match="resource_version"):
            await ktrio.wait_for(configmaps, "a", conditions.exists(), resource_version="1")
    assert script.requests == []


async def wait_during(collection, name, condition, *writes):
    """Wait while the writes are made, the first only once the watch is open."""
    connected = trio.Event()

    def on_notice(notice):
        if isinstance(notice, ktrio.notices.Connected):
            connected.set()

    async def write():
        await connected.wait()
        for step in writes:
            await step()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(write)
        try:
            return await ktrio.wait_for(collection, name, condition, on_notice=on_notice)
        except ktrio.WaitFailed as error:
            return error


def template(**spec):
    containers = [{"name": "c", "image": "c"}]
    return {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": containers, **spec}}


async def test_creation_and_deletion_on_the_real_server(client, namespace):
    cms, body = client.resource(ConfigMap), {"metadata": {"name": "a"}}
    made = await wait_during(cms, "a", conditions.exists(), lambda: cms.create(body))
    assert made == await cms.get("a")
    assert await wait_during(cms, "a", conditions.deleted(), lambda: cms.delete("a")) is None
    again = await cms.create(body)
    assert await ktrio.wait_for(cms, "a", conditions.deleted(uid=made.metadata.uid)) == again
    found = await ktrio.wait_for(client.resource(Namespace), namespace, conditions.exists())
    assert found.metadata.name == namespace


async def test_a_rollout_on_the_real_server_ignores_the_status_of_an_older_spec(client):
    deployments = client.resource(Deployment)

    def report(generation, count):
        counts = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"]
        status = {"observedGeneration": generation, **dict.fromkeys(counts, count)}
        return deployments.patch_merge("web", {"status": status}, subresource="status")

    spec = {"replicas": 2, "selector": {"matchLabels": {"a": "b"}}, "template": template()}
    await deployments.create({"metadata": {"name": "web"}, "spec": spec})
    await report(1, 2)
    await deployments.patch_merge("web", {"spec": {"minReadySeconds": 1}})
    done = await wait_during(
        deployments,
        "web",
        conditions.rollout_complete(),
        lambda: report(2, 1),
        lambda: report(2, 2),
    )
    assert (done.status.observed_generation, done.status.available_replicas) == (2, 2)


async def test_a_job_that_fails_on_the_real_server_raises(client, namespace):
    jobs = client.resource(Job)
    why = {"status": "True", "reason": "BackoffLimitExceeded", "message": "too many tries"}
    status = {
        "startTime": "2024-01-01T00:00:00Z",
        "conditions": [{"type": "FailureTarget", **why}, {"type": "Failed", **why}],
    }
    body = {"metadata": {"name": "j"}, "spec": {"template": template(restartPolicy="Never")}}
    error = await wait_during(
        jobs,
        "j",
        conditions.job_complete(),
        lambda: jobs.create(body),
        lambda: jobs.patch_merge("j", {"status": status}, subresource="status"),
    )
    assert isinstance(error, ktrio.WaitFailed)
    assert str(error) == f"Job {namespace}/j failed: BackoffLimitExceeded: too many tries"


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
