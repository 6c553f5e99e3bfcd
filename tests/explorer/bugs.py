"""Bugs of well-known operators, each cut down to its mechanism.

Each function gives an operator and a workload: the faulty operator, or its `mended` twin.
ConfigMaps stand in for most kinds, so that the cluster needs no controllers.
"""

import ktrio
from ktrio.models.core_v1 import ConfigMap, Pod
from tests.explorer.support import Thing, controller, read, remove, specs, store, write


def pod(name, image="app", **metadata):
    containers = [{"name": "app", "image": image}]
    return {"metadata": {"name": name, **metadata}, "spec": {"containers": containers}}


def resize(mended):
    """rabbitmq/cluster-operator 782: the first write turns off the test for the second."""

    async def reconcile(thing, client):
        if await read(client, "claim" if mended else "set") != str(thing.spec.size):
            await write(client, "set", thing.spec.size)  # resize
            await write(client, "claim", thing.spec.size)

    return controller(reconcile), specs({"size": 15}, set=10, claim=10)


def decommission(mended):
    """Orange-OpenSource/casskop 370: a phase that cannot be gone through twice."""

    async def reconcile(thing, client):
        if thing.status.phase is None:
            await client.resource(ConfigMap).delete("pod", missing_ok=mended)  # decommission
            await store(client, thing, phase="Finalizing")
        else:
            await remove(client, "claim")

    return controller(reconcile), specs({"size": 0}, pod="", claim="")


def restart_for_config(mended):
    """konpyutaika/nifikop 49: only the call that changes the config knows of the restart."""

    async def reconcile(thing, client):
        config = thing.spec.config
        if await read(client, "config") != config:
            await write(client, "config", config)  # restart_for_config
            if not mended:
                await store(client, thing, phase="OutOfSync")
        elif await read(client, "pod") != config if mended else thing.status.phase == "OutOfSync":
            await write(client, "pod", config)
            if not mended:
                await store(client, thing, phase=None)
        else:
            return None
        return 0

    return controller(reconcile), specs({"config": "new"}, config="old", pod="old")


def scale_down(mended):
    """konpyutaika/nifikop 79: a pod is marked only by the call that made it."""

    async def reconcile(thing, client):
        if thing.spec.size:
            is_missing = await read(client, "pod") is None
            if is_missing:
                await write(client, "pod", "up")  # scale_down
            if is_missing or mended:
                await store(client, thing, phase="UpscaleSucceeded")
        elif thing.status.phase == "UpscaleSucceeded":
            await remove(client, "pod")
            await store(client, thing, phase=None)

    return controller(reconcile), specs({"size": 1}, {"size": 0})


def claim_of_a_pod(mended):
    """instaclustr/cassandra-operator 398: it must see the pod while that is terminating."""

    async def reconcile(thing, client):
        found = await client.resource(Pod).get_or_none("a")
        if found and not found.metadata.deletion_timestamp:
            await write(client, "claim", "data")  # claim_of_a_pod
        elif found or mended:
            await remove(client, "claim")

    async def workload(client, settle):
        pods, thing = client.resource(Pod), {"metadata": {"name": "a"}}
        owner = await client.resource(Thing).create(thing)
        made = ktrio.models.from_dict(Pod, pod("a", finalizers=["example.com/node"]))
        await pods.create(ktrio.set_owner(made, owner))
        await settle()
        await pods.delete("a")
        await settle()
        await pods.patch_merge("a", {"metadata": {"finalizers": None}})
        await settle()

    return controller(reconcile, owns=[Pod]), workload


def never_lower(mended):
    """rabbitmq/cluster-operator 758: the result depends on which steps were seen."""

    async def reconcile(thing, client):
        if mended or thing.spec.size > int(await read(client, "set") or 0):
            await write(client, "set", thing.spec.size)  # never_lower

    return controller(reconcile), specs({"size": 1}, {"size": 3}, {"size": 2})


def wait_for_health(mended):
    """k8ssandra/cass-operator 334: it waits for the pods before it applies their repair."""

    async def reconcile(thing, client):
        if mended or await read(client, "set") != "bad":
            await write(client, "set", thing.spec.config)  # wait_for_health
        if await read(client, "set") == "bad":
            raise ktrio.Later(30, reason="PodsNotReady")

    return controller(reconcile), specs({"config": "good"}, {"config": "bad"})


def generated_name(mended):
    """A child with a generated name, of which only the owner's status knows."""

    async def reconcile(thing, client):
        if thing.status.note is None:
            children = client.resource(ConfigMap).with_label("thing", "a")
            found = list(await children.list()) if mended else []
            child = {"metadata": {"generateName": "a-", "labels": {"thing": "a"}}}
            made = found[0] if found else await children.create(child)  # generated_name
            await store(client, thing, note=made.metadata.name)

    return controller(reconcile), specs({})
