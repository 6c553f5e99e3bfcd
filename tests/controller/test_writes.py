"""What is learnt of a write from its request and its reply."""

from contextlib import suppress

import pytest
import trio

import ktrio
from ktrio._controller._writes import observe as observe_write
from ktrio._transport import Hook
from ktrio._transport._hooks import _hooks
from ktrio.models.apps_v1 import Deployment
from ktrio.models.core_v1 import ConfigMap, Pod, ServiceAccount
from tests.scripted import CUT, HANG, Script, obj, refusal, reply

POD_SPEC = {"containers": [{"name": "c", "image": "i"}]}


def observe():
    class Observer(Hook):
        async def attempt(self, server, call, send):
            return await (observe_write(call, send, writes.append) if call.is_write else send(call))

    writes = []
    _hooks.set((Observer(),))
    return writes


def named(name, **metadata):
    return {"metadata": {"name": name, **metadata}}


async def test_every_write_is_reported_with_its_version(client):
    configmaps, writes = client.resource(ConfigMap), observe()
    made = await configmaps.create({"metadata": {"generateName": "a-"}})
    name = made.metadata.name
    replies = [
        made,
        await configmaps.replace({**named(name), "data": {"a": "1"}}),
        await configmaps.apply({**named(name), "data": {"b": "1"}}),
        await configmaps.patch_merge(name, {"data": {"c": "1"}}),
        await configmaps.update(name, lambda current: current.data.clear()),
    ]
    await configmaps.patch_merge(name, {"data": {"d": "1"}}, dry_run=True)
    await configmaps.delete(name, dry_run=True)
    with pytest.raises(ktrio.AlreadyExists):
        await configmaps.create(named(name))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(configmaps.delete, name)
    assert [
        (w.outcome, w.resource_version, w.object and ktrio.to_dict(w.object)) for w in writes
    ] == [
        *[("stored", reply.metadata.resource_version, ktrio.to_dict(reply)) for reply in replies],
        ("gone", None, None),
    ]
    assert {(w.key, w.uid) for w in writes} == {((client.namespace, name), made.metadata.uid)}


async def test_a_deletion_is_told_from_its_beginning_and_its_end(client):
    configmaps, pods = client.resource(ConfigMap), client.resource(Pod)
    await configmaps.create(named("held", finalizers=["example.com/x"]))
    listed = await configmaps.create(named("listed", labels={"a": "b"}))
    await pods.create({**named("unbound"), "spec": POD_SPEC})
    await pods.create({**named("bound"), "spec": {**POD_SPEC, "nodeName": "n"}})
    await pods.create({**named("evicted"), "spec": POD_SPEC})
    writes = observe()
    await configmaps.delete("held")
    await configmaps.patch_merge("held", {"metadata": {"finalizers": None}})
    await configmaps.with_label("a").delete_all()
    await configmaps.delete(listed, missing_ok=True)
    await pods.delete("unbound")
    await pods.delete("bound")
    await pods.create(named("evicted"), subresource="eviction")
    assert [(w.key.name, w.outcome) for w in writes] == [
        ("held", "deleting"),
        ("held", "gone"),
        ("listed", "deleting"),
        ("listed", "gone"),
        ("unbound", "gone"),
        ("bound", "deleting"),
        ("evicted", "deleting"),
    ]


async def test_a_subresource_is_reported_as_the_object_that_it_changes(client):
    deployments, accounts = client.resource(Deployment), client.resource(ServiceAccount)
    template = {"metadata": {"labels": {"a": "b"}}, "spec": POD_SPEC}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    await deployments.create({**named("d"), "spec": spec})
    await accounts.create(named("s"))
    writes = observe()
    await accounts.create({**named("s"), "spec": {}}, subresource="token")
    await deployments.patch_merge("d", {"spec": {"replicas": 3}}, subresource="scale")
    stored = (await deployments.get("d")).metadata
    assert [(w.uid, w.resource_version, w.object) for w in writes] == [
        (stored.uid, stored.resource_version, None)
    ]


@pytest.mark.parametrize("answer", [CUT, HANG, refusal(504), reply(200, b"<html>")])
async def test_an_unknown_outcome_is_reported_as_such(answer, autojump_clock):
    async with Script(lists=[answer]).configmaps() as configmaps:
        writes = observe()
        for write in (configmaps.create, configmaps.delete):
            with trio.move_on_after(1), suppress(ktrio.KtrioError):
                await write(obj("a", 1))
    assert [(w.outcome, w.key) for w in writes] == [("unknown", ("ns", "a"))] * 2
