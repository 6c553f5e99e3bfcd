"""One bad object, one slow namespace or another thread does not upset an informer."""

import sys

import httpx
import pytest
import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap
from tests.scripted import HANG, Script, added, error_event, line, obj, page, stream


async def test_on_error_keeps_an_object_out_of_the_index_that_failed(autojump_clock):
    script = Script(
        lists=[page(1, obj("good", 1, data={"size": "1"}), obj("bad", 1, data={"size": "one"}))],
        watches=[stream(1, line("MODIFIED", obj("bad", 2, data={"size": "1"})), HANG)],
    )
    errors = []
    indexes = {"size": lambda c: [int(c.data["size"])], "all": lambda c: [True]}

    def on_error(error, configmap):
        errors.append((type(error), error.__notes__, configmap.data))

    async with (
        script.configmaps() as configmaps,
        ktrio.open_informer(configmaps, indexes=indexes, on_error=on_error) as cache,
    ):
        assert [len(cache), len(cache.by_index("size", 1))] == [2, 1]
        assert len(cache.by_index("all", True)) == 2
        await trio.sleep(2)
        assert len(cache.by_index("size", 1)) == 2
    assert errors == [
        (ValueError, ["in the indexer 'size' of an informer, on ns/bad"], {"size": "one"})
    ]


async def test_on_error_keeps_an_object_as_it_came_if_the_transform_fails():
    def transform(configmap):
        configmap.data.clear()
        raise KeyError

    errors = []
    options = {"transform": transform, "on_error": lambda error, _: errors.append(type(error))}
    async with (
        Script(lists=[page(1, obj("a", 1, data={"k": "v"}))]).configmaps() as configmaps,
        ktrio.open_informer(configmaps, **options) as cache,
    ):
        assert (cache.get("a").data, errors) == ({"k": "v"}, [KeyError])


async def test_another_thread_reads_snapshots():
    existing = [obj(f"old-{number}", 1) for number in range(200)]
    arrivals = [added(f"new-{number}", number + 2) for number in range(300)]
    script = Script(lists=[page(1, *existing)], watches=[stream(*arrivals, HANG)])

    def read_until_complete(cache):
        for _ in range(100_000):
            for objects in (cache.list(), cache.list(namespace="ns"), cache.by_index("all", True)):
                new = {o.metadata.name for o in objects if o.metadata.name.startswith("new")}
                assert new == {f"new-{number}" for number in range(len(objects) - 200)}
            if len(new) == 300:
                return
        pytest.fail("the cache never filled")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        async with (
            script.configmaps() as configmaps,
            ktrio.open_informer(configmaps, indexes={"all": lambda _: [True]}) as cache,
        ):
            await trio.to_thread.run_sync(read_until_complete, cache)
    finally:
        sys.setswitchinterval(interval)


class ByNamespace(httpx.AsyncBaseTransport):
    def __init__(self, **scripts):
        self._scripts = scripts

    async def handle_async_request(self, request):
        return await self._scripts[request.url.path.split("/")[4]].handle_async_request(request)


async def test_one_namespace_relists_in_one_step_while_another_goes_on(autojump_clock):
    def slow_page(seconds, version):
        return stream(seconds, b'{"metadata": {"resourceVersion": "%d"}, "items": []}' % version)

    first_half = page(7, obj("listed", 7, namespace="a"), token="more")
    transport = ByNamespace(
        a=Script(
            lists=[page(1, obj("old", 1, namespace="a")), first_half, slow_page(10, 7)],
            watches=[stream(10, error_event(410)), stream(HANG)],
        ),
        b=Script(
            lists=[slow_page(3, 2)], watches=[stream(10, added("live", 9, namespace="b"), HANG)]
        ),
    )
    seen = []
    async with (
        ktrio.connect(ktrio.Config(server="http://127.0.0.1:1"), transport=transport) as client,
        ktrio.open_informer(client.resource(ConfigMap).in_namespaces("a", "b")) as cache,
    ):
        for time in (0, 15, 30):
            await trio.sleep_until(time)
            names = sorted(o.metadata.name for o in cache.list())
            seen.append((trio.current_time(), names, cache.resource_version))
        with pytest.raises(ValueError, match="spans several namespaces"):
            cache.get("live")
    assert seen == [(3, ["old"], "1"), (15, ["live", "old"], "1"), (30, ["listed", "live"], "7")]
