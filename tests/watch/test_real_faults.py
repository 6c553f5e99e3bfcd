"""The promises on a real server, with a writer at work and a fault proxy in between."""

import random
from contextlib import asynccontextmanager

import pytest
import trio

import ktrio
from ktrio import notices
from ktrio.models.core_v1 import ConfigMap
from tests.real import READER, configmap, is_watch, until


class Scene:
    """A watcher behind the proxy, and the record of what a writer beside it did."""

    def __init__(self, configmaps):
        self.configmaps = configmaps
        self.events, self.told, self.written = [], [], []
        self._stop, self._stopped = False, trio.Event()

    def notices(self, kind):
        return [notice for notice in self.told if isinstance(notice, kind)]

    async def write(self):
        chance, existing = random.Random(1), set()
        while not self._stop and len(self.written) < 5000:
            name = f"w{chance.randrange(6)}"
            if name in existing and chance.random() < 0.3:
                await self.configmaps.delete(name)
                existing.remove(name)
                self.written.append(("DELETED", name, None))
            else:
                stored = await self.configmaps.apply(configmap(name, n=str(len(self.written))))
                type = "MODIFIED" if name in existing else "ADDED"
                existing.add(name)
                self.written.append((type, name, stored.metadata.resource_version))
            await trio.sleep(0.02)
        self._stopped.set()

    async def sees_more(self, count=5):
        """Until the watcher has caught up with the writer, and gone on."""
        goal = len(self.written) + count
        await until(lambda: len(self.streamed) >= goal)

    @property
    def streamed(self):
        return [
            (e.type, e.object.metadata.name, None if e.type == "DELETED" else e.resource_version)
            for e in self.events
            if e.object.metadata.name.startswith("w")
        ]

    async def assert_exactly_once(self):
        await self.sees_more()
        self._stop = True
        await self._stopped.wait()
        await until(lambda: len(self.streamed) >= len(self.written))
        assert self.streamed == self.written
        assert len(self.notices(notices.Listing)) == 1

    @property
    def folded(self):
        state = {}
        for event in self.events:
            metadata = event.object.metadata
            assert (metadata.name in state) == (event.type != "ADDED")
            state[metadata.name] = metadata.uid, metadata.resource_version
            if event.type == "DELETED":
                del state[metadata.name]
        return state

    async def assert_converges(self):
        listed = [c.metadata for c in await self.configmaps.list()]
        await until(lambda: self.folded == {m.name: (m.uid, m.resource_version) for m in listed})


@pytest.fixture
def open_scene(client, namespace):
    @asynccontextmanager
    async def open_scene(proxy, *, writing=True, **options):
        scene = Scene(client.resource(ConfigMap))

        async def consume(events):
            async for event in events:
                scene.events.append(event)

        async with (
            ktrio.connect(proxy.kubeconfig, namespace=namespace) as watcher,
            ktrio.watch(
                watcher.resource(ConfigMap), on_notice=scene.told.append, **options
            ) as events,
            trio.open_nursery() as nursery,
        ):
            scene.watcher = watcher
            nursery.start_soon(consume, events)
            if writing:
                await until(lambda: scene.notices(notices.Synced))
                nursery.start_soon(scene.write)
                await scene.sees_more()
            yield scene
            nursery.cancel_scope.cancel()

    return open_scene


async def test_clean_closes(open_scene, proxy):
    async with open_scene(proxy) as scene:
        for _ in range(5):
            proxy.close_watches()
            await scene.sees_more()
        await scene.assert_exactly_once()
        assert len(scene.notices(notices.Connected)) == 6


async def test_the_servers_own_timeouts(open_scene, proxy):
    async with open_scene(proxy, idle_timeout=2) as scene:
        await until(lambda: len(scene.notices(notices.Connected)) >= 3)
        await scene.assert_exactly_once()


async def test_cuts_in_mid_event(open_scene, proxy):
    async with open_scene(proxy) as scene:
        for nbytes in (1, 50, 200, 700):
            proxy.cut_after(nbytes, match=is_watch)
            await scene.sees_more()
        await scene.assert_exactly_once()
        assert len(scene.notices(notices.Retrying)) == 4


async def test_a_cut_during_the_first_list(open_scene, proxy, client):
    configmaps, names = client.resource(ConfigMap), [f"old{n:03}" for n in range(520)]
    async with trio.open_nursery() as nursery:
        for name in names:
            nursery.start_soon(configmaps.create, configmap(name))
    proxy.cut_after(1000, match=lambda request: "continue" in request.query)
    proxy.cut_after(1000, match=lambda request: "continue" not in request.query)
    async with open_scene(proxy, writing=False) as scene, trio.open_nursery() as nursery:
        await until(lambda: scene.events)
        nursery.start_soon(scene.write)  # between the first page and the second
        await scene.assert_exactly_once()
        assert [e.object.metadata.name for e in scene.events if e.synthetic] == names
        assert len(scene.notices(notices.Retrying)) == 2


async def test_a_five_second_outage(open_scene, proxy):
    async with open_scene(proxy) as scene:
        proxy.refuse()
        await trio.sleep(5)
        proxy.heal()
        await scene.assert_exactly_once()
        assert len(scene.notices(notices.Retrying)) >= 3


async def test_a_silent_stall_that_takes_the_pooled_connections_too(open_scene, proxy):
    async with open_scene(proxy, idle_timeout=4) as scene:
        mine = scene.watcher.resource(ConfigMap)
        async with trio.open_nursery() as nursery:
            for _ in range(5):
                nursery.start_soon(mine.list)
        proxy.stall()
        await scene.assert_exactly_once()
        (retry,) = scene.notices(notices.Retrying)  # the probe met no dead connection
        assert "no answer" in str(retry.error)
        with trio.fail_after(30):  # nor does this, whose own deadline is 60 s
            await mine.list()


@pytest.mark.parametrize(
    ("status", "reply"),
    [
        (429, {"headers": {"Retry-After": "1"}, "body": "Too many requests"}),
        (500, {}),
        (502, {"body": "<html>Bad Gateway</html>"}),
        (503, {}),
    ],
)
async def test_overload_and_server_errors(open_scene, proxy, status, reply):
    async with open_scene(proxy) as scene:
        proxy.respond(status, times=2, match=is_watch, **reply)
        proxy.close_watches()
        await scene.assert_exactly_once()
        assert [n.error.code for n in scene.notices(notices.Retrying)] == [status] * 2


async def test_a_resume_from_a_bookmark(open_scene, proxy, client, namespace):
    elsewhere = client.resource(ConfigMap).in_namespace("default")
    async with open_scene(proxy, writing=False, idle_timeout=5) as scene:
        with trio.fail_after(60):
            while not scene.notices(notices.Advanced):
                await elsewhere.apply(configmap(namespace, at=str(trio.current_time())))
                await trio.sleep(0.2)
        assert scene.events == []  # so it was a bookmark
        proxy.cut()
        version = scene.notices(notices.Advanced)[-1].resource_version
        async with trio.open_nursery() as nursery:
            nursery.start_soon(scene.write)
            await scene.assert_exactly_once()
        watched = [r.query["resourceVersion"] for r in proxy.requests if r.is_watch]
        assert int(watched[0]) < int(version) == int(watched[1])


async def test_periodic_relists_merge_no_change(open_scene, proxy):
    async with open_scene(proxy, relist_interval=0.3) as scene:
        await until(lambda: len(scene.notices(notices.Synced)) >= 5)
        scene.told[:] = scene.told[:2]
        await scene.sees_more()
        assert scene.streamed == scene.written[: len(scene.streamed)] != []
        assert not any(event.synthetic for event in scene.events)


@pytest.mark.parametrize("user", ["admin", "ordinary"])
async def test_a_restart_and_a_real_410_converge(open_scene, cluster, client, namespace, user):
    configmaps = client.resource(ConfigMap)
    for name in ("same", "changed", "gone", "reborn"):
        await configmaps.create(configmap(name))
    kubeconfig = None
    if user == "ordinary":
        kubeconfig = await cluster.add_user("survivor", rules=READER, namespace=namespace)
    async with cluster.proxy(kubeconfig) as proxy, open_scene(proxy, writing=False) as scene:
        await scene.assert_converges()
        proxy.refuse()
        await configmaps.patch_merge("changed", {"data": {"k": "v"}})
        await configmaps.delete("gone")
        await configmaps.delete("reborn")
        await configmaps.create(configmap("reborn"))
        await configmaps.create(configmap("new"))
        await cluster.expire_history()
        proxy.heal()
        await scene.assert_converges()
        assert [(e.type, e.object.metadata.name, e.synthetic) for e in scene.events[4:]] == [
            ("MODIFIED", "changed", True),
            ("ADDED", "new", True),
            ("DELETED", "reborn", True),
            ("ADDED", "reborn", True),
            ("DELETED", "gone", True),
        ]
        assert [notice.error.code for notice in scene.notices(notices.Expired)] == [410]


async def test_an_ordinary_user_who_knocks_all_through_a_restart_goes_on(
    open_scene, cluster, namespace
):
    kubeconfig = await cluster.add_user("eager", rules=READER, namespace=namespace)
    eager = ktrio.Retry(initial_delay=0.01, max_delay=0.02)  # to meet the starting server's 403
    async with (
        cluster.proxy(kubeconfig) as proxy,
        open_scene(proxy, writing=False, retry=eager) as scene,
        trio.open_nursery() as nursery,
    ):
        await until(lambda: scene.notices(notices.Connected))
        await scene.configmaps.create(configmap("before"))
        await cluster.restart()
        nursery.start_soon(scene.write)
        await until(lambda: len(scene.written) > 10)
        scene._stop = True
        await scene._stopped.wait()
        await scene.assert_converges()


async def test_a_revoked_right_raises_forbidden_after_the_grace_period(cluster, namespace):
    kubeconfig = await cluster.add_user("revoked", rules=READER, namespace=namespace)
    told = []
    async with (
        ktrio.connect(kubeconfig, namespace=namespace) as client,
        ktrio.watch(
            client.resource(ConfigMap),
            idle_timeout=2,
            retry=ktrio.Retry(grace_period=1),
            on_notice=told.append,
        ) as events,
    ):
        await cluster.add_user("revoked", namespace=namespace)
        with pytest.raises(ktrio.Forbidden):
            await anext(events)
    assert any(isinstance(getattr(notice, "error", None), ktrio.Forbidden) for notice in told[:-2])


async def test_a_403_on_the_first_request_raises_at_once_even_outside_connect(cluster):
    async with cluster.proxy(await cluster.add_user("nobody")) as proxy:
        with pytest.raises(ktrio.Forbidden, match=r"list configmaps in default: .*cannot list"):  # noqa: PT012
            async with ktrio.connect(proxy.kubeconfig, namespace="default") as client:
                async for _ in ktrio.watch(client.resource(ConfigMap)):
                    pass
        assert len(proxy.requests) == 1
