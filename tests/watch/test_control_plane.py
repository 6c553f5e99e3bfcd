"""Watches on two real API servers behind a balancer, and on an API that changes."""

import base64
from contextlib import suppress

import pytest
import trio

import ktrio
from ktrio import notices
from ktrio.models.apiextensions_v1 import CustomResourceDefinition
from ktrio.models.core_v1 import ConfigMap, Event
from ktrio.testing import Cluster
from tests.real import READER, configmap, crd, new_group, until


@pytest.fixture(scope="module")
def pair():
    with Cluster(api_servers=2) as cluster:
        yield cluster


class Counter:
    """One object whose every change adds 1, so that a lost, merged or repeated one shows."""

    def __init__(self, configmaps, name):
        self.configmaps, self.name, self.count = configmaps, name, 0

    async def add(self):
        self.count += 1
        with trio.fail_after(60):
            while True:
                # Applying it again changes nothing, if only the reply was lost.
                with suppress(ktrio.TransportError):
                    return await self.configmaps.apply(configmap(self.name, n=str(self.count)))
                await trio.sleep(0.05)


async def test_rolling_restarts_lose_and_merge_no_change(pair, sized):
    restarts, seen, told = sized(4, 10), [[] for _ in range(5)], []

    async def read(configmaps, counts, task_status):
        async with ktrio.watch(configmaps, on_notice=told.append) as events:
            task_status.started()
            async for event in events:
                counts.append(int(event.object.data["n"]))

    async def write(counter):
        while True:
            await counter.add()
            await trio.sleep(0.05)

    async def all_catch_up(count):
        await until(lambda: all(counts and counts[-1] >= count for counts in seen))

    user = await pair.add_user("reader", rules=READER, namespace="default")
    async with (
        ktrio.connect(pair.kubeconfig, namespace="default", field_manager="test") as admin,
        ktrio.connect(user, namespace="default") as reader,
        trio.open_nursery() as nursery,
    ):
        counter = Counter(admin.resource(ConfigMap), "rolling")
        for counts in seen:
            await nursery.start(read, reader.resource(ConfigMap).with_name("rolling"), counts)
        nursery.start_soon(write, counter)
        for turn in range(restarts):
            await all_catch_up(counter.count + 2)
            await pair.restart(server=turn % 2)
        await all_catch_up(counter.count + 2)
        nursery.cancel_scope.cancel()
    for counts in seen:
        assert counts == list(range(1, len(counts) + 1))
    assert sum(isinstance(notice, notices.Listing) for notice in told) == 5
    assert sum(isinstance(notice, notices.Connected) for notice in told) >= 5 * (restarts - 1)


async def test_a_server_that_has_just_started_costs_no_history(pair):
    async with ktrio.connect(pair.kubeconfig, namespace="default", field_manager="test") as client:
        counter = Counter(client.resource(ConfigMap), "young")
        mine = counter.configmaps.with_name("young")
        async with ktrio.watch(mine, markers=True) as events:
            while (await anext(events)).type != "SYNCED":
                pass
            token = events.resume_token()
        for _ in range(20):
            await counter.add()
        await pair.restart(server=0)
        told = []
        for _ in range(3):  # the balancer takes turns, so one of them begins with the wrong server
            async with ktrio.watch(mine, resume=token, on_notice=told.append) as events:
                for count in range(1, 21):
                    assert (await anext(events)).object.data["n"] == str(count)
    errors = [notice.error for notice in told if isinstance(notice, notices.Disconnected)]
    assert any(isinstance(error, ktrio.Expired) for error in errors)


async def test_a_probe_reads_no_object_from_etcd(client, namespace):
    async def fetched():
        lines = (await client.raw("GET", "/metrics")).text.splitlines()
        prefix = "apiserver_storage_list_fetched_objects_total"
        return sum(float(x.split()[-1]) for x in lines if x.startswith(prefix) and "events" in x)

    events = client.resource(Event)
    for name in "abc":
        await events.create(
            {"metadata": {"name": name}, "involvedObject": {"namespace": namespace}}
        )
    quiet = events.with_field("reason", "Never")
    start = await fetched()
    version = (await quiet.list()).resource_version
    before = await fetched()
    assert before >= start + 3
    for collection in (quiet, quiet.all_namespaces()):
        async with ktrio.watch(collection, resource_version=version):
            pass
    assert await fetched() == before


async def test_a_new_informer_finds_a_crd_whose_served_version_changed(client):
    manifest = crd(group := new_group())
    await ktrio.apply_all(client, [manifest])
    widgets = client.resource(f"widgets.{group}")
    await widgets.create({"metadata": {"name": "w"}})
    (old,) = manifest["spec"]["versions"]
    versions = [{**old, "served": False}, {**old, "name": "v2", "storage": False}]
    definitions = client.resource(CustomResourceDefinition)
    await definitions.patch_merge(f"widgets.{group}", {"spec": {"versions": versions}})
    with trio.fail_after(30):
        while f'"{group}/v1"' in (await client.raw("GET", "/apis")).text:  # noqa: ASYNC110
            await trio.sleep(0.1)
    async with ktrio.open_informer(widgets) as cache:
        assert cache.get("w").api_version == f"{group}/v2"


async def test_an_undecodable_object_in_the_history_is_got_past(cluster, client, namespace):
    events, etcd = client.resource(Event), cluster._plane._etcd_api
    key = base64.b64encode(f"/registry/events/{namespace}/bad".encode()).decode()
    told, quick = [], ktrio.Retry(initial_delay=0.05)
    async with ktrio.watch(events, markers=True) as watch:
        while (await anext(watch)).type != "SYNCED":
            pass
        token = watch.resume_token()
    await etcd.call("POST", "/v3/kv/put", {"key": key, "value": base64.b64encode(b"?").decode()})
    await etcd.call("POST", "/v3/kv/deleterange", {"key": key})
    await events.create({"metadata": {"name": "good"}, "involvedObject": {"namespace": namespace}})
    with trio.fail_after(60):
        async with ktrio.watch(events, resume=token, retry=quick, on_notice=told.append) as watch:
            assert (await anext(watch)).object.metadata.name == "good"
    if cluster.version >= (1, 34):  # 1.25 gets past it by itself
        assert [n.error.code for n in told if isinstance(n, notices.Expired)] == [500]


async def test_a_version_that_the_server_cannot_parse_is_raised(client):
    with trio.fail_after(30), pytest.raises(ktrio.ApiError, match="12/35"):
        await anext(aiter(ktrio.watch(client.resource(ConfigMap), resource_version="12/35")))


async def test_a_running_watch_raises_when_its_version_is_withdrawn(client):
    manifest = crd(group := new_group())
    await ktrio.apply_all(client, [manifest])
    widgets = client.resource(f"widgets.{group}")
    (old,) = manifest["spec"]["versions"]
    versions = [{**old, "served": False}, {**old, "name": "v2", "storage": False}]
    definitions = client.resource(CustomResourceDefinition)
    async with ktrio.watch(widgets, retry=ktrio.Retry(grace_period=0)) as events:
        await definitions.patch_merge(f"widgets.{group}", {"spec": {"versions": versions}})
        with trio.fail_after(120), pytest.raises(ktrio.UnknownResource):
            await anext(events)
