"""Reads become watches, and caches are shared."""

import gc
from collections import Counter

import pytest
import trio

import ktrio
from ktrio._operator import _caches
from ktrio.models import crd_for
from ktrio.models.core_v1 import ConfigMap, Namespace, Secret, ServiceAccount
from ktrio.models.meta_v1 import ObjectMeta
from tests.controller.databases import as_another
from tests.operator.support import App, operating
from tests.real import new_group, until


def named(name, **labels):
    return {"metadata": {"name": name, "labels": labels}}


@pytest.mark.parametrize("kind", [ConfigMap, ServiceAccount], ids=["as metadata", "whole"])
async def test_what_a_call_read_wakes_its_object_until_it_reads_something_else(client, apps, kind):
    async def reconcile(app, context):
        found = await context.get(kind, f"site-{app.spec.size}")
        seen.append(found and found.metadata.labels["v"])

    sites, seen = client.resource(kind), []
    controller = ktrio.Controller(App, reconcile, reads=[kind], conditions=False)
    async with operating(client, controller) as calls:
        for count, change in enumerate(
            [
                lambda: sites.create(named("site-1", v="1")),
                lambda: sites.patch_merge("site-1", named("site-1", v="2")),
                lambda: sites.delete("site-1"),
                lambda: apps.patch_merge("a", {"spec": {"size": 2}}),
            ],
            1,
        ):
            await calls.until(count)
            await change()
        await calls.until(5)
        await sites.create(named("site-1", v="unread"))
        await sites.create(named("site-2", v="3"))
        await until(lambda: "3" in seen)
    assert seen == [None, "1", "2", None, None, "3"]


@pytest.mark.parametrize("kind", [Secret, ServiceAccount], ids=["as metadata", "whole"])
@pytest.mark.parametrize("selector", [{"app": "a"}, "app in (a,b)"])
async def test_a_list_wakes_for_what_enters_or_leaves_its_selector(client, apps, kind, selector):
    async def reconcile(app, context):
        seen.append("".join(obj.metadata.name for obj in await context.list(kind, selector)))

    peers, seen = client.resource(kind), []
    async with operating(
        client, ktrio.Controller(App, reconcile, reads=[kind], conditions=False)
    ) as calls:
        await calls.until(1)
        await peers.create(named("y", app="a"))
        await calls.until(2)
        await peers.create(named("x", app="another"))
        await peers.patch_merge("x", named("x", app="a"))
        await calls.until(3)
        await peers.patch_merge("y", named("y", app="another"))
        await calls.until(4)
    assert seen == ["", "y", "xy", "x"]


async def test_a_change_between_the_read_and_the_end_of_the_call_is_not_missed(client, apps):
    async def reconcile(app, context):
        seen.append((await context.get(ConfigMap, "site")).data["v"])
        if len(seen) == 1:
            await as_another(lambda: sites.patch_merge("site", {"data": {"v": "2"}}))
            await trio.sleep(0.1)

    sites, seen = client.resource(ConfigMap), []
    await sites.create(named("site") | {"data": {"v": "1"}})
    async with operating(
        client, ktrio.Controller(App, reconcile, reads=[ConfigMap], conditions=False)
    ):
        await until(lambda: seen == ["1", "2"])


async def test_one_watch_serves_all_and_only_the_secret_that_was_read_is_kept(client, apps, proxy):
    async def reconcile(obj, context):
        secret = await context.get(Secret, "ours")
        seen.add(secret.data.pop("key"))  # a copy
        return 0.02

    def wholes():
        gc.collect()
        return [o.object.metadata.name for o in gc.get_objects() if type(o) is _caches.Whole]

    annotations, seen = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}, set()
    for name in ("ours", "strangers"):
        metadata = {"name": name, "annotations": annotations}
        await client.resource(Secret).create({"metadata": metadata, "stringData": {"key": name}})
    await client.resource(ServiceAccount).create(named("account"))
    options = {"owns": [Secret], "reads": [Secret], "conditions": False}
    controllers = [ktrio.Controller(kind, reconcile, **options) for kind in (App, ServiceAccount)]
    async with (
        ktrio.connect(proxy.kubeconfig, namespace=client.namespace) as theirs,
        operating(theirs, *controllers) as calls,
    ):
        await calls.until(20)
        assert (seen, wholes()) == ({b"ours"}, ["ours"])
        [cache] = (
            o
            for o in gc.get_objects()
            if type(o) is _caches.KindCache
            and o.kind is Secret
            and o.collection.namespace == client.namespace
        )
        assert "hunter2" not in str([ktrio.to_dict(obj) for obj in cache.informer.list()])
        await apps.delete("a")
        await client.resource(ServiceAccount).delete("account")
        await until(lambda: not wholes())
    watched = Counter(r.path.rpartition("/")[2] for r in proxy.requests if r.is_watch)
    assert watched == {"apps": 1, "serviceaccounts": 1, "secrets": 1, "leases": 1}
    assert sum(r.query.get("fieldSelector") == "metadata.name=ours" for r in proxy.requests) <= 2


async def test_a_kind_whose_crd_is_missing_is_taken_up_when_it_appears(client, apps, monkeypatch):
    class Monitor(ktrio.Resource, api_version=f"{new_group()}/v1"):
        note: str | None = None

    async def reconcile(app, context):
        seen.append(await context.get(Monitor, "theirs") is not None)
        context.children.prune()
        if seen[-1]:
            await context.children.apply(Monitor(metadata=ObjectMeta(name="ours")))

    monkeypatch.setattr(_caches, "_MISSING_SECONDS", 0.1)
    monitors, seen = client.resource(Monitor), []
    async with operating(
        client, ktrio.Controller(App, reconcile, owns=[Monitor], reads=[Monitor])
    ) as calls:
        await calls.until(1)
        await ktrio.apply_all(client, [crd_for(Monitor)])
        await monitors.create(named("theirs"))
        first = await ktrio.wait_for(monitors, "ours", ktrio.conditions.exists())
        await monitors.delete(first)
        await ktrio.wait_for(monitors, "ours", lambda m: m and m.metadata.uid != first.metadata.uid)
    assert (seen[0], calls.errors) == (False, [])


async def test_a_selector_watches_and_triggers_work_as_in_run_controller(client, apps):
    async def reconcile(app, context):
        seen.append(app.metadata.name)

    send, triggers = trio.open_memory_channel(0)
    watches, seen = [(ConfigMap, lambda configmap: [configmap.data["app"]])], []
    await apps.create(named("b", tier="gold"))
    controller = ktrio.Controller(
        App,
        reconcile,
        selector={"tier": "gold"},
        watches=watches,
        triggers=triggers,
        conditions=False,
    )
    async with operating(client, controller) as calls:
        await calls.until(1)
        await client.resource(ConfigMap).create(named("c") | {"data": {"app": "b"}})
        await calls.until(2)
        await send.send(ktrio.ObjectKey(client.namespace, "b"))
        await calls.until(3)
    assert seen == ["b"] * 3


async def test_what_was_not_declared_is_refused_by_name(client, apps):
    async def reconcile(app, context):
        for read, message in [
            (lambda: context.get(Secret, "a"), "Secret is not in the controller's reads"),
            (lambda: context.list(ConfigMap, namespace="far"), "not in the operator's namespaces"),
            (lambda: context.list(ConfigMap, {}), "would match everything"),
            (lambda: context.children.prune(), "owns no kind"),
        ]:
            with pytest.raises(ValueError, match=message):
                await read()
        assert (await context.get(Namespace, client.namespace)).metadata.name == client.namespace
        contexts.append(context)

    contexts = []
    async with operating(
        client, ktrio.Controller(App, reconcile, reads=[ConfigMap, Namespace])
    ) as calls:
        await calls.until(1)
    assert calls.errors == []
    with pytest.raises(trio.ClosedResourceError):
        await contexts[0].get(ConfigMap, "late")
