import traceback

import pytest
import trio

import ktrio
from tests.deploy.sets import (
    actions,
    claim,
    cm,
    deployment,
    manifest,
    names,
    recording,
    widget,
)
from tests.real import crd, new_group

pytestmark = pytest.mark.usefixtures("no_handover")


def crd_with_conditions(group):
    definition = crd(group)
    (version,) = definition["spec"]["versions"]
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    status = {"type": "object", "properties": {"conditions": {"type": "array", "items": anything}}}
    version["schema"]["openAPIV3Schema"]["properties"] = {"status": status}
    version["subresources"] = {"status": {}}
    return definition


async def report(client, group, name, type):
    condition = {"type": type, "status": "True", "reason": "Because", "message": "of\x1b[2J this"}
    patch = {"status": {"conditions": [condition]}}
    await client.resource(f"widgets.{group}").patch_merge(name, patch, subresource="status")


async def test_the_prune_waits_for_all_and_one_watch_serves_a_kind(client, deploy):
    group = new_group()
    await deploy([cm("old")])

    async def operate(progress):
        assert await names(client) == ["old"]
        if progress.reason == "has no status yet":
            await report(client, group, progress.key.name, "Ready")

    objects = [crd_with_conditions(group), *(widget(group, f"w{index}") for index in range(10))]
    with recording() as calls:
        changes = await deploy(objects, on_progress=operate)
    assert actions(changes)[-1] == ("delete", "old")
    assert sum(c.verb == "watch" and c.resource.kind == "Widget" for c in calls) <= 1


async def test_a_failure_names_each_object_that_is_not_ready_and_prunes_nothing(client, deploy):
    group = new_group()
    await deploy([cm("old")])

    async def stall(progress):
        if progress.key.name == "bad" and progress.reason == "has no status yet":
            await report(client, group, "bad", "Stalled")

    objects = [crd_with_conditions(group), claim("disk"), widget(group, "bad"), cm("new")]
    with pytest.raises(ktrio.WaitFailed) as caught:
        await deploy(objects, on_progress=stall)
    lines = str(caught.value).replace(client.namespace, "NS").splitlines()
    assert lines == [
        "the set NS/shop is not ready, so nothing was pruned:",
        "  Widget NS/bad is stalled: Because: of\\x1b[2J this",
        "  PersistentVolumeClaim NS/disk is not bound",
    ]
    assert await names(client) == ["new", "old"]
    with pytest.raises(ktrio.WaitFailed, match="is stalled"):
        await deploy(objects)
    await deploy(objects, wait=False)
    assert await names(client) == ["new"]


async def test_an_object_that_is_deleted_during_the_wait_fails_it(client, deploy):
    async def delete(progress):
        await client.resource("deploy").delete("web", missing_ok=True)

    with pytest.raises(ktrio.WaitFailed, match="web was deleted"):
        await deploy([deployment("web")], on_progress=delete)


async def test_a_claim_that_binds_for_its_first_pod_is_not_waited_for(client, deploy):
    late = {"provisioner": "example.com/none", "volumeBindingMode": "WaitForFirstConsumer"}
    storage = manifest("StorageClass", client.namespace, "storage.k8s.io/v1", **late)
    changes = await deploy([claim("disk", storageClassName=client.namespace), storage], timeout=60)
    assert len(changes) == 2


async def test_a_timeout_and_a_cancellation_tell_the_pods_reason(node_cluster, node_client):
    client = node_client
    await node_cluster.nodes.set_pullable(client.namespace, "app:typo", False)
    await ktrio.deploy(client, [deployment("web"), cm("old")], name="shop")
    assert (await client.resource("deploy").get("web")).status.available_replicas == 1

    def give_up(progress):
        if "ImagePull" in progress.reason:
            scope.deadline = trio.current_time()

    broken = [deployment("web", "app:typo")]
    with pytest.raises(trio.TooSlowError) as caught, trio.fail_after(100) as scope:
        await ktrio.deploy(client, broken, name="shop", on_progress=give_up)
    assert "ImagePull" in "".join(traceback.format_exception(caught.value))
    reason = r"(?s)the time is up.*Deployment \S+/web .*its pod web-\S+ .*ImagePull"
    with pytest.raises(ktrio.WaitFailed, match=reason):
        await ktrio.deploy(client, broken, name="shop", timeout=0.1)
    assert "old" in await names(client)
