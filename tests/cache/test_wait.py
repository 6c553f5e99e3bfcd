"""`wait_for`: which object it is about, and when it ends."""

import traceback

import pytest
import trio

import ktrio
from ktrio import conditions
from ktrio.models.apps_v1 import Deployment, StatefulSet
from ktrio.models.batch_v1 import Job
from ktrio.models.core_v1 import ConfigMap, Namespace, Pod
from tests.real import crd, new_group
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
    connected, to_do = trio.Event(), list(writes)

    def on_notice(notice):
        if isinstance(notice, ktrio.notices.Connected):
            connected.set()

    async def write():
        await connected.wait()
        while to_do:
            await to_do.pop(0)()

    async with trio.open_nursery() as nursery:
        if writes:
            nursery.start_soon(write)
        try:
            with trio.fail_after(60):
                outcome = await ktrio.wait_for(collection, name, condition, on_notice=on_notice)
        except ktrio.WaitFailed as error:
            outcome = error
        assert not to_do, f"the wait ended too soon, with {outcome!r}"
    return outcome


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


SELECTED = {"selector": {"matchLabels": {"a": "b"}}, "template": template()}
JOB = {"metadata": {"name": "x"}, "spec": {"template": template(restartPolicy="Never")}}
DEPLOYMENT = {"metadata": {"name": "x"}, "spec": SELECTED}
POD = {"metadata": {"name": "x"}, "spec": template()["spec"]}
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
RUNNING = {"phase": "Running", **READY}
RELEASE = {"metadata": {"finalizers": None}}
STARTED = {"startTime": "2024-01-01T00:00:00Z"}


def report(collection, status):
    return collection.patch_merge("x", {"status": status}, subresource="status")


def hold(collection):
    return collection.patch_merge("x", {"metadata": {"finalizers": ["example.com/hold"]}})


@pytest.mark.parametrize(
    ("model", "body", "condition"),
    [
        (Job, JOB, conditions.job_complete()),
        (Job, JOB, conditions.has_condition("Complete")),
        (Deployment, DEPLOYMENT, conditions.rollout_complete()),
        (Deployment, DEPLOYMENT, conditions.ready()),
    ],
)
async def test_a_wait_for_a_status_fails_when_its_object_is_deleted(client, model, body, condition):
    things, label = client.resource(model), f"{model.__name__} {client.namespace}/x"
    await things.create(body)
    error = await wait_during(things, "x", condition, lambda: things.delete("x"))
    assert str(error) == f"{label} was deleted"
    await things.create(body)
    await hold(things)
    error = await wait_during(things, "x", condition, lambda: things.delete("x"))
    assert str(error) == f"{label} is being deleted"


async def test_a_job_that_replaced_ours_during_lost_history_does_not_satisfy(autojump_clock):
    done = obj("x", 7, uid="new", status={"conditions": [{"type": "Complete", "status": "True"}]})
    script = Script(
        lists=[page(1, obj("x", 1)), page(8, done)],
        watches=[stream(2, error_event(410)), stream(HANG)],
    )
    async with script.connect() as client:
        with pytest.raises(ktrio.WaitFailed, match=r"Job ns/x .* a newer object has its name"):
            await ktrio.wait_for(client.resource(Job), "x", conditions.job_complete())


async def test_a_job_is_ready_only_once_it_is_complete(client):
    jobs = client.resource(Job)
    met = [{"type": type, "status": "True"} for type in ("SuccessCriteriaMet", "Complete")]
    done = {"conditions": met, "completionTime": "2024-01-01T00:00:01Z", "active": 0}
    job = await wait_during(
        jobs,
        "x",
        conditions.ready(),
        lambda: jobs.create(JOB),
        lambda: report(jobs, {**STARTED, "active": 1}),
        lambda: report(jobs, done),
    )
    assert job.status.completion_time
    with pytest.raises(ktrio.WaitFailed, match=r"x is complete$"):
        await ktrio.wait_for(jobs, job, conditions.has_condition("Failed"))


async def test_what_has_ended_fails_a_wait_with_its_reason(client):
    pods, jobs = client.resource(Pod), client.resource(Job)
    evicted = {"phase": "Failed", "reason": "Evicted", "message": "no\nmemory"}
    for status, reason in [({"phase": "Succeeded"}, "has succeeded"), (evicted, "Evicted: no mem")]:
        await pods.delete("x", missing_ok=True)
        await pods.create(POD)
        await report(pods, status)
        with pytest.raises(ktrio.WaitFailed, match=reason):
            await ktrio.wait_for(pods, "x", conditions.has_condition("Ready"))
    with pytest.raises(ktrio.WaitFailed, match="Evicted"):
        await ktrio.wait_for(pods, "x", conditions.ready())
    await jobs.create(JOB)
    why = {"status": "True", "reason": "DeadlineExceeded"}
    ended = [{"type": "FailureTarget", **why}, {"type": "Failed", **why}]
    await report(jobs, {**STARTED, "conditions": ended})
    with pytest.raises(ktrio.WaitFailed, match="x failed: DeadlineExceeded"):
        await ktrio.wait_for(jobs, "x", conditions.has_condition("Complete"))


@pytest.mark.parametrize("condition", [conditions.has_condition("Ready"), conditions.ready()])
async def test_a_pod_that_is_being_deleted_is_not_ready_but_its_successor_is(client, condition):
    pods = client.resource(Pod)
    old = await pods.create(POD)
    await hold(pods)
    await report(pods, RUNNING)
    await pods.delete("x")
    with pytest.raises(ktrio.WaitFailed, match="is being deleted"):
        await ktrio.wait_for(pods, old, condition)
    new = await wait_during(
        pods,
        "x",
        condition,
        lambda: pods.patch_merge("x", RELEASE),
        lambda: pods.create(POD),
        lambda: report(pods, RUNNING),
    )
    assert new.metadata.uid != old.metadata.uid


async def test_a_wait_by_name_follows_the_pod_of_a_stateful_set(client):
    pods = client.resource(Pod)
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "s", "uid": "1"}
    body = {**POD, "metadata": {"name": "x", "ownerReferences": [{**owner, "controller": True}]}}
    await pods.create(body)
    again = lambda: pods.delete("x"), lambda: pods.create(body), lambda: report(pods, RUNNING)
    assert isinstance(await wait_during(pods, "x", conditions.ready(), *again), Pod)


async def test_a_stateful_set_has_not_rolled_out_until_its_pods_are_available(client):
    sets = client.resource(StatefulSet)
    spec = {**SELECTED, "serviceName": "x", "replicas": 2, "minReadySeconds": 300}
    await sets.create({"metadata": {"name": "x"}, "spec": spec})
    counts = dict.fromkeys(["replicas", "updatedReplicas", "readyReplicas", "currentReplicas"], 2)
    await report(sets, {"observedGeneration": 1, **counts})
    done = await wait_during(
        sets, "x", conditions.rollout_complete(), lambda: report(sets, {"availableReplicas": 2})
    )
    assert done.status.available_replicas == 2


async def test_an_object_that_leaves_the_filters_is_not_deleted(client):
    pods = client.resource(Pod)
    await pods.create(POD)
    await report(pods, RUNNING)
    pending = pods.with_field("status.phase", "Pending")
    steps = lambda: hold(pods), lambda: pods.patch_merge("x", RELEASE), lambda: pods.delete("x")
    assert await wait_during(pending, "x", conditions.deleted(), *steps) is None


async def test_a_wait_for_an_object_is_about_that_very_object(client):
    cms = client.resource(ConfigMap)
    made = await cms.create({"metadata": {"name": "x"}})
    for anywhere in (cms.all_namespaces(), cms.with_label("other")):
        assert await ktrio.wait_for(anywhere, made, conditions.exists()) == made
    assert await ktrio.wait_for(cms, ktrio.to_dict(made), conditions.ready()) == made
    with pytest.raises(ValueError, match="is a ConfigMap, but a Pod is needed"):
        await ktrio.wait_for(client.resource(Pod), made, conditions.exists())
    with pytest.raises(ValueError, match="but the collection is in 'default'"):
        await ktrio.wait_for(cms.in_namespace("default"), made, conditions.exists())
    error = await wait_during(cms, made, lambda c: c.data, lambda: cms.delete(made))
    assert str(error) == f"ConfigMap {client.namespace}/x was deleted"
    await cms.create({"metadata": {"name": "x"}})
    with pytest.raises(ktrio.WaitFailed, match="a newer object has its name"):
        await ktrio.wait_for(cms, made, conditions.exists())
    assert await ktrio.wait_for(cms, made, conditions.deleted()) is None


@pytest.mark.needs_server(1, 27)
@pytest.mark.parametrize("may_read_crds", [True, False])
async def test_a_new_custom_object_is_ready_at_once_only_if_its_crd_has_no_conditions(
    cluster, client, may_read_crds
):
    group = new_group()
    plain, reporting = crd(group, "Plain"), crd(group, "Widget")
    entries = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    status = {"type": "object", "properties": {"conditions": {"type": "array", "items": entries}}}
    version = reporting["spec"]["versions"][0]
    version["schema"]["openAPIV3Schema"]["properties"] = {"status": status}
    version["subresources"] = {"status": {}}
    await ktrio.apply_all(client, [plain, reporting])
    rules = [{"apiGroups": [group], "resources": ["*"], "verbs": ["*"]}]
    kubeconfig = cluster.kubeconfig if may_read_crds else await cluster.add_user("u", rules=rules)
    async with ktrio.connect(kubeconfig, namespace=client.namespace) as user:
        plains, widgets = (
            user.resource(api_version=f"{group}/v1", kind=kind) for kind in ("Plain", "Widget")
        )
        made = await plains.create({"metadata": {"name": "x"}})
        assert await wait_during(plains, made, conditions.ready()) == made
        made = await widgets.create({"metadata": {"name": "x"}})
        done = await wait_during(widgets, made, conditions.ready(), lambda: report(widgets, READY))
        assert done["status"] == READY


@pytest.mark.parametrize("default", [{"replicas": 0}, {"conditions": []}])
async def test_a_status_of_defaults_does_not_make_a_new_object_ready(client, default):
    definition = crd(group := new_group(), "Widget")
    entries = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    fields = {"conditions": {"type": "array", "items": entries}, "replicas": {"type": "integer"}}
    status = {"type": "object", "default": default, "properties": fields}
    version = definition["spec"]["versions"][0]
    version["schema"]["openAPIV3Schema"]["properties"] = {"status": status}
    version["subresources"] = {"status": {}}
    await ktrio.apply_all(client, [definition])
    widgets = client.resource(api_version=f"{group}/v1", kind="Widget")
    made = await widgets.create({"metadata": {"name": "x"}, "spec": {"size": 1}})
    assert made["status"] == default
    reported = {"replicas": 1}
    done = await wait_during(widgets, made, conditions.ready(), lambda: report(widgets, reported))
    assert done["status"]["replicas"] == 1


WAITING = {"name": "web", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
PULLING = page(1, obj("x", 1, status={"phase": "Pending", "containerStatuses": [WAITING]}))


@pytest.mark.parametrize(
    ("answer", "condition", "said"),
    [
        (
            PULLING,
            conditions.ready(),
            "Pod ns/x has a container, web, that waits: ImagePullBackOff",
        ),
        (PULLING, conditions.has_condition("Ready"), "Pod ns/x has no condition Ready"),
        (PULLING, lambda pod: False, "Pod ns/x exists, at version 1, and has a container"),
        (page(1), conditions.exists(), "Pod ns/x does not exist"),
        (refusal(503, "closed"), bool, "nothing is known of Pod ns/x; the watch was failing: list"),
    ],
)
async def test_a_timeout_says_what_was_last_seen(answer, condition, said, autojump_clock):
    async with Script(lists=[answer]).connect() as client:
        with pytest.raises(trio.TooSlowError) as caught, trio.fail_after(30):
            await ktrio.wait_for(client.resource(Pod), "x", condition)
    assert f"was still waiting: {said}" in "".join(traceback.format_exception(caught.value))


async def test_a_wait_by_name_outlasts_an_outage_of_discovery(autojump_clock):
    async with Script(lists=[refusal(503)]).connect() as client:
        with pytest.raises(trio.TooSlowError) as caught, trio.fail_after(3600):
            await ktrio.wait_for(client.resource("widgets"), "x", conditions.exists())
    assert "nothing is known of widgets x" in "".join(traceback.format_exception(caught.value))
