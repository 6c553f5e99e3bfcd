"""What a watch delivers from a real server, and what it leaves behind."""

import base64
import gc

import pytest
import trio

import ktrio
from ktrio import notices
from ktrio.models.core_v1 import ConfigMap, Event, Namespace, Secret
from tests.real import all_tasks, configmap, define, open_sockets, until
from tests.scripted import brief


async def take(events, count):
    with trio.fail_after(60):
        return [await anext(events) for _ in range(count)]


def names(events):
    return [f"{event.type} {event.object.metadata.name}" for event in events]


async def test_an_object_enters_and_leaves_a_selection(client):
    configmaps = client.resource(ConfigMap)
    await configmaps.create(configmap("a", {"app": "web"}))
    await configmaps.create(configmap("b"))
    async with ktrio.watch(configmaps.with_label("app", "web")) as events:
        await configmaps.patch_merge("b", {"metadata": {"labels": {"app": "web"}}})
        await configmaps.patch_merge("a", {"metadata": {"labels": {"app": "db"}}})
        received = await take(events, 3)
    assert names(received) == ["ADDED a", "ADDED b", "DELETED a"]
    assert [event.synthetic for event in received] == [True, False, False]
    assert {(type(e.object), e.object.kind) for e in received} == {(ConfigMap, "ConfigMap")}


async def test_a_cluster_wide_kind_by_short_name(client, namespace):
    async with ktrio.watch(client.resource("ns").with_name(namespace)) as events:
        (event,) = await take(events, 1)
    assert isinstance(event.object, Namespace)
    assert event.object.status.phase == "Active"


async def test_metadata_only(client):
    configmaps = client.resource(ConfigMap)
    async with ktrio.watch(configmaps.metadata_only()) as events:  # an empty list: `items: null`
        await configmaps.create(configmap("a", k="v"))
        streamed = await anext(events)
    listed = await anext(aiter(ktrio.watch(configmaps.metadata_only())))
    for event in (streamed, listed):
        assert ktrio.to_dict(event.object).keys() == {"apiVersion", "kind", "metadata"}
        assert (event.object.kind, event.object.metadata.name) == ("PartialObjectMetadata", "a")


async def test_a_large_secret_and_awkward_text_arrive_whole(client):
    blob, text = bytes(range(256)) * 4000, "a\x85b\u2028c😀\n" * 20_000
    secrets, configmaps = client.resource(Secret), client.resource(ConfigMap)
    async with ktrio.watch(secrets) as first, ktrio.watch(configmaps) as second:
        data = {"k": base64.b64encode(blob).decode()}
        await secrets.create({"metadata": {"name": "big"}, "data": data})
        await configmaps.create(configmap("text", k=text))
        assert ktrio.to_dict((await anext(first)).object)["data"] == data
        assert (await anext(second)).object.data["k"] == text


async def test_a_custom_resource_that_does_not_fit_the_model_is_delivered(client):
    widgets = await define(client)

    class Spec(ktrio.Model):
        size: int

    class Widget(ktrio.Resource, api_version=(await widgets.resolve()).api_version):
        spec: Spec

    await widgets.create({"metadata": {"name": "bad"}, "spec": {"size": "huge"}})
    async with ktrio.watch(client.resource(Widget)) as events:
        await widgets.create({"metadata": {"name": "good"}, "spec": {"size": 3}})
        bad, good = [event.object for event in await take(events, 2)]
    assert (bad.metadata.name, good.spec.size) == ("bad", 3)
    with pytest.raises(ktrio.DecodeError, match=r"spec\.size of Widget .*/bad"):
        _ = bad.spec.size


async def test_a_deleted_crd_deletes_its_objects_and_then_raises(client):
    widgets = await define(client)
    await widgets.create({"metadata": {"name": "a"}})
    async with ktrio.watch(widgets, retry=ktrio.Retry(grace_period=1)) as events:
        await until(lambda: events.statistics().connected)
        await client.resource("crd").delete(f"widgets.{(await widgets.resolve()).group}")
        assert names(await take(events, 2)) == ["ADDED a", "DELETED a"]
        with pytest.raises(ktrio.UnknownResource):
            await take(events, 1)


@pytest.mark.parametrize(
    ("choose", "error"),
    [
        (lambda client: client.resource("nonesuch"), ktrio.UnknownResource),
        (lambda client: client.resource(api_version="a.b/v1", kind="C"), ktrio.UnknownResource),
        (lambda client: client.resource(ConfigMap).with_field("data.k", "v"), ktrio.BadRequest),
        (lambda client: client.resource("tokenreviews"), ktrio.ApiError),
    ],
)
async def test_what_cannot_be_watched_raises_without_a_retry(client, choose, error):
    told = []
    with pytest.raises(error):
        await anext(aiter(ktrio.watch(choose(client), on_notice=told.append)))
    assert not any(isinstance(notice, notices.Retrying) for notice in told)


@pytest.mark.parametrize("model", [ConfigMap, Event])  # this etcd streams only uncached kinds
async def test_a_streaming_list_or_its_fallback(model, cluster, client, proxy, namespace):
    def make(name):
        involved = {"involvedObject": {"namespace": namespace}} if model is Event else {}
        return client.resource(model).create({"metadata": {"name": name}, **involved})

    await make("a")
    async with (
        ktrio.connect(proxy.kubeconfig, namespace=namespace) as watcher,
        ktrio.watch(watcher.resource(model), streaming_list=True) as events,
    ):
        received = await take(events, 1)
        await make("b")
        received += await take(events, 1)
    assert names(received) == ["ADDED a", "ADDED b"]
    assert received[0].synthetic
    if model is Event and cluster.version[:2] == (1, 34):
        assert [request.is_watch for request in proxy.requests] == [True]


async def test_two_hundred_watches_leave_requests_their_connection(proxy, namespace):
    async with (
        ktrio.connect(proxy.kubeconfig, namespace=namespace) as client,
        trio.open_nursery() as nursery,
    ):
        configmaps = client.resource(ConfigMap)
        send, receive = trio.open_memory_channel(0)
        watches = [ktrio.watch(configmaps) for _ in range(200)]
        for watch in watches:
            await nursery.start(watch.send_to, send.clone())
        await configmaps.create(configmap("a"))
        assert names(await take(receive, 200)) == ["ADDED a"] * 200
        for _ in range(20):
            await configmaps.get("a")
        assert proxy.open_connections == 201
        nursery.cancel_scope.cancel()


class CancelAtStep(trio.abc.Instrument):
    """Cancels a scope once the tasks of this process have taken so many steps."""

    def __init__(self, scope, steps):
        self._scope, self._steps = scope, steps

    def before_task_step(self, task):
        self._steps -= 1
        if self._steps == 0:
            self._scope.cancel()


@pytest.mark.parametrize("form", ["loop", "block", "send_to"])
async def test_cancelling_at_every_await_leaves_nothing_behind(
    form, cluster, client, proxy, namespace
):
    configmaps = client.resource(ConfigMap)
    await configmaps.create(configmap("a"))
    quick = ktrio.Retry(initial_delay=0.001)

    async def life(collection):
        """A list, a stream, a cut, a probe, a 410, a relist and a second stream."""

        def on_notice(notice):
            if isinstance(notice, notices.Connected) and watch.statistics().connections == 1:
                proxy.cut()
                proxy.respond(410, match=lambda request: request.is_watch)
            elif isinstance(notice, notices.Connected):
                finished.append(True)
                scope.cancel()

        watch = ktrio.watch(collection, retry=quick, max_buffer_size=0, on_notice=on_notice)
        if form == "send_to":
            await watch.send_to(trio.open_memory_channel(9)[0])
        elif form == "block":
            async with watch as events:
                async for _ in events:
                    pass
        else:
            async for _ in watch:
                pass

    finished = []
    async with ktrio.connect(proxy.kubeconfig, namespace=namespace) as watcher:
        tasks, sockets = len(all_tasks()), open_sockets()
        for step in range(1, 2000):
            proxy.heal()
            with trio.CancelScope() as scope:
                instrument = CancelAtStep(scope, step)
                trio.lowlevel.add_instrument(instrument)
                try:
                    await life(watcher.resource(ConfigMap))
                finally:
                    trio.lowlevel.remove_instrument(instrument)
            if form != "loop":
                assert not [task for task in all_tasks() if task.name.startswith("ktrio.watch")]
            await until(lambda: (len(all_tasks()), open_sockets()) == (tasks, sockets), 20)
            if finished:
                break
    gc.collect()  # a socket or generator left to the collector warns now
    assert finished
    assert step > 40


async def test_a_bare_version_follows_on_from_a_list_and_expires_aloud(cluster, client):
    configmaps = client.resource(ConfigMap)
    await configmaps.create(configmap("before"))
    version = (await configmaps.list()).resource_version
    after = await configmaps.create(configmap("after"))
    async with ktrio.watch(configmaps, resource_version=version) as events:
        assert brief(await anext(events)) == f"ADDED after {after.metadata.resource_version}"
    await cluster.expire_history()
    with pytest.raises(ktrio.Expired):
        await anext(aiter(ktrio.watch(configmaps, resource_version=version)))
