"""Controllers on the real server: nothing made twice, and nothing left behind."""

import collections
from functools import partial

import pytest
import trio

import ktrio
from ktrio import notices
from ktrio._controller._own_writes import OwnWrites
from ktrio.models.core_v1 import ConfigMap, Namespace, Secret
from ktrio.models.meta_v1 import ObjectMeta
from tests.controller.support import PATIENCE, eventually
from tests.real import until


async def provision(client, proxy, count):
    """Each owner wants one child and one outside resource. Returns how many of each were made."""
    outside, settled, told = [], set(), []

    async def create(numbers):
        for number in numbers:
            metadata = {"name": f"o{number}", "labels": {"owner": "yes"}}
            await client.resource(ConfigMap).create({"metadata": metadata})

    def owner_uids(secret):
        return [reference.uid for reference in secret.metadata.owner_references]

    async with (
        ktrio.connect(
            proxy.kubeconfig, namespace=client.namespace, field_manager="tests"
        ) as operator,
        ktrio.open_informer(operator.resource(Secret), indexes={"owner": owner_uids}) as cache,
        trio.open_nursery() as nursery,
    ):
        owners = operator.resource(ConfigMap).with_label("owner")

        async def have_settled(number):
            return len(settled) == number

        async def reconcile(owner):
            if not cache.by_index("owner", owner.metadata.uid):
                child = Secret(metadata=ObjectMeta(generate_name="child-"))
                await cache.collection.create(ktrio.set_owner(child, owner))
            elif "id" not in owner.data:
                outside.append(owner.metadata.name)
                await owners.patch_merge(owner, {"data": {"id": str(len(outside))}})
            else:
                settled.add(owner.metadata.name)
                return None
            return 0

        run = partial(ktrio.run_controller, owns=[cache], workers=8, on_notice=told.append)
        await nursery.start(run, owners, reconcile)
        # A few go first: behind a long queue, the caches catch up whether or not a key waits.
        await create(range(8))
        await eventually(partial(have_settled, 8))
        for first in range(8, 12):
            nursery.start_soon(create, range(first, count, 4))
        await eventually(partial(have_settled, count))
        nursery.cancel_scope.cancel()
    assert not any(isinstance(notice, notices.CacheLagging) for notice in told)
    return len(await client.resource(Secret).metadata_only().list()), len(outside)


async def test_each_owner_makes_one_child_and_one_outside_resource(node_client, node_proxy, sized):
    count = sized(100, 500)  # the next test shows that 8 are enough to meet the race
    node_proxy.delay_watches(0.2)
    assert await provision(node_client, node_proxy, count) == (count, count)
    # Children first, to spare the garbage collector, which is held to a few requests a second.
    await node_client.resource(Secret).delete_all(everything=True)


async def test_without_the_wait_for_own_writes_they_make_more(node_client, node_proxy, monkeypatch):
    monkeypatch.setattr(OwnWrites, "record", lambda *_: None)
    node_proxy.delay_watches(0.2)
    children, outside = await provision(node_client, node_proxy, 8)
    assert children > 8
    assert outside > 8


async def test_40_objects_with_a_finalizer_make_40_and_leave_none(client):
    configmaps, made, dropped = client.resource(ConfigMap), [], []
    ours = configmaps.with_label("ours")

    async def reconcile(obj):
        if "id" not in obj.data:
            made.append(str(len(made)))
            await configmaps.patch_merge(obj, {"data": {"id": made[-1]}})

    async def cleanup(obj):
        dropped.append(obj.data["id"])

    async def run_until(check):
        async with trio.open_nursery() as nursery:
            options = {"finalizer": "example.com/drop", "cleanup": cleanup, "workers": 8}
            nursery.start_soon(partial(ktrio.run_controller, ours, reconcile, **options))
            await eventually(check)
            nursery.cancel_scope.cancel()

    async def all_have_ids():
        return all("id" in obj.data for obj in await ours.list())

    async def all_are_gone():
        return not await configmaps.list()

    for number in range(40):
        await configmaps.create({"metadata": {"name": f"o{number}", "labels": {"ours": "yes"}}})
    await run_until(all_have_ids)
    for number in range(10):  # while the operator is down
        await configmaps.patch_merge(f"o{number}", {"metadata": {"labels": None}})
    await configmaps.delete_all(everything=True)
    await run_until(all_are_gone)
    assert (len(made), sorted(dropped)) == (40, sorted(made))


async def test_two_programs_with_one_field_manager_are_told_why_they_spin(client, caplog, nursery):
    configmaps = client.resource(ConfigMap)
    await configmaps.create({"metadata": {"name": "a"}})

    async def annotate(key, obj=None):
        await configmaps.apply({"metadata": {"name": "a", "annotations": {key: "yes"}}})

    async def other_program():
        async for event in ktrio.watch(configmaps):
            if "two" not in event.object.metadata.annotations:
                await annotate("two")

    async def warned():
        return "give each its own field_manager" in caplog.text

    await nursery.start(ktrio.run_controller, configmaps, partial(annotate, "one"))
    nursery.start_soon(other_program)
    await eventually(warned)


@pytest.mark.parametrize("down", [False, True])
async def test_a_tenants_controller_cleans_up_when_its_namespace_is_deleted(node_client, down):
    namespaces, name = node_client.resource(Namespace), f"{node_client.namespace}-tenant"
    tenant = await namespaces.create({"metadata": {"name": name}})
    configmaps, steps = node_client.resource(ConfigMap).in_namespace(name).with_label("ours"), []
    await configmaps.create({"metadata": {"name": "a", "labels": {"ours": "yes"}}})

    async def note(step, _):
        steps.append(step)

    async def operate_in(_):
        options = {"finalizer": "example.com/inner", "cleanup": partial(note, "inner cleanup")}
        await ktrio.run_controller(configmaps, partial(note, "reconcile"), **options)

    def is_waiting(namespace):
        waits = {"type": "NamespaceFinalizersRemaining", "status": "True"}.items()
        return any(waits <= ktrio.to_dict(c).items() for c in namespace.status.conditions)

    options = {"finalizer": "example.com/outer", "cleanup": partial(note, "outer cleanup")}
    run = partial(ktrio.run_per_object, namespaces.with_name(name), operate_in, **options)
    with trio.fail_after(PATIENCE):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(run)
            await until(lambda: steps)
            if down:
                nursery.cancel_scope.cancel()
            else:
                await namespaces.delete(tenant)
                await until(lambda: "outer cleanup" in steps, PATIENCE)
                nursery.cancel_scope.cancel()
        if down:
            await namespaces.delete(tenant)
            await ktrio.wait_for(namespaces, name, is_waiting)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(run)
                await until(lambda: "outer cleanup" in steps, PATIENCE)
                nursery.cancel_scope.cancel()
    assert [*dict.fromkeys(steps)] == ["reconcile", "inner cleanup", "outer cleanup"]
    assert await configmaps.list() == []


async def test_a_user_with_roles_in_three_namespaces_runs_one_controller_through_a_restart(
    cluster, client
):
    names = [f"{client.namespace}-{letter}" for letter in "abc"]
    for name in names:
        await client.resource(Namespace).create({"metadata": {"name": name}})
    verbs = ["get", "list", "watch", "create", "patch", "delete"]
    rules = [{"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": verbs}]
    kubeconfig = await cluster.add_user(client.namespace, rules=rules, namespace=names)
    cleaned, tasks = [], collections.Counter()

    async def want(child):
        for name in names:
            owner = {"metadata": {"name": "app", "namespace": name}, "data": {"child": child}}
            await client.resource(ConfigMap).apply(owner)

        async def converged():
            found = await client.resource(Secret).in_namespaces(*names).list()
            keys = sorted((s.metadata.namespace, s.metadata.name) for s in found)
            return keys == [(name, child) for name in names] and +tasks == dict.fromkeys(keys, 1)

        await eventually(converged)

    async with (
        ktrio.connect(kubeconfig, field_manager="tests") as user,
        trio.open_nursery() as nursery,
    ):
        apps, secrets = (user.resource(kind).in_namespaces(*names) for kind in (ConfigMap, Secret))
        with pytest.raises(ktrio.Forbidden):
            await apps.all_namespaces().list()
        with pytest.raises(ValueError, match="needs a namespace"):
            await ktrio.wait_for(apps, "app", bool)

        async def reconcile(app):
            async with ktrio.children(app, secrets) as children:
                await children.apply(Secret(metadata=ObjectMeta(name=app.data["child"])))
                children.prune()

        async def cleanup(app):
            cleaned.append(app.metadata.namespace)

        async def tend(app):
            tasks[app.metadata.namespace, app.data["child"]] += 1
            try:
                await trio.sleep_forever()
            finally:
                tasks[app.metadata.namespace, app.data["child"]] -= 1

        options = {"owns": [secrets], "finalizer": "example.com/drop", "cleanup": cleanup}
        await nursery.start(partial(ktrio.run_controller, apps, reconcile, **options))
        await nursery.start(ktrio.run_per_object, apps, tend)
        await want("before")
        await cluster.expire_history()
        await want("after")
        for name in names:
            here = client.resource(ConfigMap).in_namespace(name)
            await here.delete("app")
            await ktrio.wait_for(here, "app", ktrio.conditions.deleted())
        nursery.cancel_scope.cancel()
    assert cleaned == names
