"""Calls that are given an object in place of a name, and calls on several namespaces."""

import warnings
from contextlib import AsyncExitStack

import pytest
import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap, Node, Secret
from ktrio.models.meta_v1 import LabelSelector
from tests.real import configmap, crd, define, new_group

CHANGES = {
    "merge": lambda c, o, key, **k: c.patch_merge(o, {key: {"a": "new"}}, **k),
    "json": lambda c, o, key, **k: c.patch_json(
        o, [{"op": "add", "path": f"/{key}", "value": {"a": "new"}}], **k
    ),
    "update": lambda c, o, key, **k: c.update(
        o, lambda now: {**ktrio.to_dict(now), key: {"a": "new"}}, **k
    ),
}


async def two_namespaces(client):
    other = f"{client.namespace}-other"
    await client.resource("namespaces").create({"metadata": {"name": other}})
    return client.namespace, other


async def test_a_patch_goes_to_the_objects_own_namespace(client):
    here, there = await two_namespaces(client)
    configmaps = client.resource(ConfigMap)
    await configmaps.create(configmap("a", a="old"))
    strategic = lambda c, o, key: c.patch_strategic(o, {key: {"a": "new"}})  # noqa: E731
    for spanning in (
        configmaps,
        configmaps.all_namespaces(),
        configmaps.in_namespaces(here, there),
    ):
        for change in (*CHANGES.values(), strategic):
            made = await configmaps.in_namespace(there).create(configmap("a", a="old"))
            changed = await change(spanning, made, "data")
            assert (changed.metadata.namespace, changed.data) == (there, {"a": "new"})
            await spanning.delete(changed)
    assert (await configmaps.get("a")).data == {"a": "old"}
    assert await configmaps.patch_merge(name="a", patch={})


async def test_a_patch_takes_a_changed_object_but_never_a_namesake(client):
    definition = crd(group := new_group())
    definition["spec"]["versions"][0]["subresources"] = {"status": {}}
    await ktrio.apply_all(client, [definition])
    widgets = client.resource(f"widgets.{group}")
    for change in CHANGES.values():
        for key, subresource in [("spec", None), ("status", "status")]:
            old = await widgets.create({"metadata": {"name": "a"}})
            await widgets.patch_merge("a", {"metadata": {"labels": {"since": "changed"}}})
            assert (await change(widgets, old, key, subresource=subresource))[key] == {"a": "new"}
            await widgets.delete(old)
            namesake = await widgets.create({"metadata": {"name": "a"}})
            with pytest.raises(ktrio.Conflict, match="a newer object has its name"):
                await change(widgets, old, key, subresource=subresource)
            assert await widgets.get("a") == namesake
            await widgets.delete("a")
    with pytest.raises(ktrio.NotFound, match="not found") as caught:
        await widgets.patch_merge(old, {"status": {}}, subresource="status")
    assert type(caught.value) is ktrio.NotFound


async def test_get_gives_that_very_object(client):
    _, there = await two_namespaces(client)
    configmaps = client.resource(ConfigMap)
    old = await configmaps.in_namespace(there).create(configmap("a"))
    changed = await configmaps.patch_merge(old, {"data": {"a": "1"}})
    assert await configmaps.get(old) == await configmaps.all_namespaces().get(old) == changed
    await configmaps.delete(old)
    await configmaps.create(old)
    with pytest.raises(ktrio.NotFound, match="a newer object has its name"):
        await configmaps.get(old)
    assert await configmaps.get_or_none(old) is None
    with pytest.raises(ValueError, match="is a ConfigMap, but a Secret is needed"):
        await client.resource(Secret).get(old)


async def test_a_patchs_own_refusals_stay(client):
    configmaps = client.resource(ConfigMap)
    old = await configmaps.create(configmap("a"))
    await configmaps.patch_merge(old, {"data": {"a": "1"}})
    with pytest.raises(ktrio.Conflict, match="has been modified"):
        await configmaps.patch_merge(old, {"metadata": ktrio.to_dict(old.metadata)})
    with pytest.raises(ktrio.Invalid, match="valid config key"):
        await configmaps.patch_merge(old, {"data": {"no spaces": "1"}})
    with pytest.raises(ValueError, match="is a ConfigMap, but a Secret is needed"):
        await client.resource(Secret).patch_merge(old, {})


async def test_a_missing_subresource_is_named(client):
    widgets = await define(client)
    made = await widgets.create({"metadata": {"name": "a"}})
    for call in [
        lambda: widgets.replace(made, subresource="status"),
        lambda: widgets.apply({"metadata": {"name": "a"}, "status": {}}, subresource="status"),
        lambda: widgets.patch_merge(made, {"status": {}}, subresource="status"),
        lambda: widgets.update("a", lambda _: None, subresource="status"),
    ]:
        with pytest.raises(ktrio.UnknownResource, match=r"add `subresources\.status` to its CRD"):
            await call()
    with pytest.raises(ktrio.NotFound, match="no scale subresource"):
        await widgets.get("a", subresource="scale")


async def test_a_filtered_collection_deletes_what_it_listed(client):
    await client.resource(ConfigMap).create(configmap("a", {"app": "web"}))
    filtered = client.resource(ConfigMap).all_namespaces().with_label("app", "web")
    filtered = filtered.with_field("metadata.namespace", client.namespace)
    with pytest.raises(ValueError, match="would ignore the collection's filters"):
        await filtered.delete({"metadata": {"name": "a", "namespace": client.namespace}})
    (listed,) = await filtered.list()
    await filtered.delete(listed)
    assert await filtered.list() == []


@pytest.mark.parametrize("bulk", [True, False])
async def test_delete_all_keeps_to_its_namespaces(bulk, client, proxy):
    here, there = await two_namespaces(client)
    outside = client.resource(ConfigMap).in_namespace("default")
    for namespace in (here, there, "default"):
        await outside.in_namespace(namespace).create(configmap(here, {"test": here}))
    await client.resource(ConfigMap).create(configmap("unlabelled"))
    if not bulk:
        proxy.respond(
            405, times=2, match=lambda r: r.method == "DELETE" and r.path.endswith("/configmaps")
        )
    async with ktrio.connect(proxy.kubeconfig) as ours:
        both = ours.resource(ConfigMap).in_namespaces(here, there)
        deleted = await both.with_label("test", here).delete_all()
        assert [obj.metadata.namespace for obj in deleted] == [here, there]
        assert [obj.metadata.name for obj in await both.list()] == ["unlabelled"]
        for refused, message in [
            (lambda: both.delete("unlabelled"), "needs a namespace"),
            (lambda: both.patch_merge("unlabelled", {}), "needs a namespace"),
            (lambda: both.create(configmap("b")), "needs a namespace"),
            (lambda: both.delete({"metadata": {"name": here, "namespace": "default"}}), "is in"),
            (lambda: both.with_selector(LabelSelector()).delete_all(), "everything=True"),
            (
                lambda: ours.resource(Node).in_namespaces("a", "b").delete_all(everything=True),
                "have no namespace",
            ),
        ]:
            with pytest.raises(ValueError, match=message):
                await refused()
    await outside.delete(here)


async def test_calls_by_name_follow_a_change_of_the_served_version(cluster, client):
    definition = crd(group := new_group())
    await ktrio.apply_all(client, [definition])
    calls = [
        lambda c: c.create({"metadata": {"name": "a"}}),
        lambda c: c.apply({"metadata": {"name": "a"}}, take_over=True, field_manager="m"),
        lambda c: c.patch_merge("a", {}),
        lambda c: c.update("a", lambda _: None),
        lambda c: c.get("a"),
        lambda c: c.list(),
        fill_informer,
        lambda c: c.delete("a"),
        lambda c: c.delete_all(everything=True),
    ]
    async with AsyncExitStack() as stack:
        stale = []
        for _ in calls:
            other = ktrio.connect(cluster.kubeconfig, namespace=client.namespace)
            stale.append((await stack.enter_async_context(other)).resource(f"widgets.{group}"))
            await until_version(client, group, "v1")
            await stale[-1].resolve()
        (v1,) = definition["spec"]["versions"]
        definition["spec"]["versions"] = [
            {**v1, "served": False},
            {**v1, "name": "v2", "storage": False},
        ]
        await ktrio.apply_all(client, [definition])
        await until_version(client, group, "v2")
        for call, widgets in zip(calls, stale, strict=True):
            await call(widgets)
            assert (await widgets.resolve()).version == "v2"


async def fill_informer(collection):
    with trio.fail_after(20):
        async with ktrio.open_informer(collection) as informer:
            assert len(informer.list()) == 1


async def until_version(client, group, version):
    with trio.fail_after(30), warnings.catch_warnings(action="ignore", category=ktrio.ApiWarning):
        while True:
            types = [resource.type for resource in await client.api_resources()]
            if f"{group}/{version}" in [type.api_version for type in types]:
                return
            await trio.sleep(0.05)
