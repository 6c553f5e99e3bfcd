"""Every line of a Job, under the real Job controller."""

from contextlib import asynccontextmanager

import pytest
import trio

import ktrio
from ktrio._streams import job_logs
from ktrio.conditions import job_complete
from ktrio.models.batch_v1 import Job
from ktrio.models.core_v1 import Pod
from ktrio.notices import LogGap
from tests.streams.support import Following


@pytest.fixture
def jobs(node_client):
    return node_client.resource(Job)


@pytest.fixture
def create(node, jobs):
    async def create(script, policy="Never", **spec):
        pod = {"containers": [node.container(script)], "restartPolicy": policy}
        spec["template"] = {"spec": pod | {"terminationGracePeriodSeconds": 1}}
        return await jobs.create({"metadata": {"name": "x"}, "spec": spec})

    return create


@asynccontextmanager
async def following(client, job, **options):
    log, collections = Following(), (client.resource(Pod), client.resource(Job))
    async with job_logs(*collections, job, on_notice=log.on_notice, **options) as log.lines:
        yield log


async def texts(client, job, **options):
    async with following(client, job, **options) as log:
        return await log.rest()


async def test_every_line_of_every_pod_during_the_job_and_after_it(node, node_client, create):
    await node.finish("echo stranger")
    job = await create("seq 10000", completions=2)
    expected = sorted([str(n) for n in range(1, 10_001)] * 2)
    assert sorted(await texts(node_client, job)) == expected
    assert sorted(await texts(node_client, job)) == expected
    assert await texts(node_client, job, tail=1) == ["10000"] * 2

    one, _ = await node.pods.with_label("job-name", "x").list()
    await node.pods.delete(one.metadata.name, grace_period=0)
    async with following(node_client, job) as log:
        assert len(await log.rest()) == 10_001
    [gap] = [notice for notice in log.notices if isinstance(notice, LogGap)]
    assert str(gap).endswith("missing: 1 of the pods of the Job x had been deleted")


async def test_an_attempt_from_before_the_call_is_read_too(node, node_client, create, tmp_path):
    once, go = tmp_path / "once", tmp_path / "go"
    again = f"echo second; until [ -e {go} ]; do sleep 0.1; done"
    job = await create(f"mkdir {once} 2>&- && echo first && exit 1; {again}", "OnFailure")
    with trio.fail_after(60):
        async for event in ktrio.watch(node.pods):
            if any(status.restart_count for status in event.object.status.container_statuses):
                break
    async with following(node_client, job) as log:
        await log.until("second")
        go.touch()
        assert await log.rest() == ["first", "second"]
    with trio.fail_after(15):  # the node has dropped that log, and is not asked for long
        assert await texts(node_client, job) == ["GAP", "second"]


async def test_a_failed_jobs_pod_is_found_though_the_watch_lags(jobs, create, node_proxy):
    job = await create("echo why; exit 1", backoffLimit=0, suspend=True)
    node_proxy.delay_watches(600, match=lambda request: request.path.endswith("/pods"))
    async with ktrio.connect(node_proxy.kubeconfig) as client, following(client, job) as log:
        await jobs.patch_merge("x", {"spec": {"suspend": False}})
        assert await log.rest() == ["why"]
    with pytest.raises(ktrio.WaitFailed), trio.fail_after(60):
        await ktrio.wait_for(jobs, "x", job_complete())


@pytest.mark.parametrize("verbs", [["get"], ["list", "watch"]])
async def test_it_ends_when_the_job_is_deleted(verbs, jobs, create, node_cluster):
    rules = [
        {"apiGroups": [""], "resources": ["pods", "pods/log"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": verbs},
    ]
    user = await node_cluster.add_user(jobs.namespace, rules=rules, namespace=jobs.namespace)
    job = await create("echo up; exec sleep 600")
    async with ktrio.connect(user) as client:
        async with following(client, job) as log:
            await log.until("up")
            await jobs.delete("x", propagation="Background")
            assert (await log.rest())[0] == "up"
        assert await texts(client, job) == []
