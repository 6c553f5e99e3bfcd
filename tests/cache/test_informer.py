"""The cache: reads, indexes, the transform, relists and failure."""

import copy
import gc
import pickle
import random
import tracemalloc

import pytest
import trio
import trio.testing

import ktrio
from ktrio import notices
from ktrio.models.core_v1 import ConfigMap, Namespace
from tests.scripted import (
    HANG,
    Script,
    added,
    bookmark,
    error_event,
    line,
    obj,
    page,
    refusal,
    stream,
)

BY_COLOR = {"color": lambda c: [c.data.get("color")]}
FATAL = error_event(400, "no more")


def names(objects):
    return sorted(o.metadata.name for o in objects)


def colored(name, version, color, **fields):
    return obj(name, version, data={"color": color}, **fields)


async def test_the_block_is_entered_with_every_page_in_the_cache(autojump_clock):
    script = Script(lists=[page(9, obj("a", 1), token="t"), refusal(503), page(9, obj("b", 2))])
    async with script.configmaps() as configmaps, ktrio.open_informer(configmaps) as cache:
        assert names(cache.list()) == ["a", "b"]
        assert (len(cache), cache.resource_version) == (2, "9")
        assert cache.get("a").metadata.uid == "uid-a"
        assert cache.get("c") is None
        assert cache.get("a", namespace="other") is None
        assert cache.collection is configmaps
        assert "2 objects" in repr(cache)


async def test_the_cache_and_its_indexes_follow_the_stream(autojump_clock):
    script = Script(
        lists=[page(3, colored("a", 1, "red"), colored("b", 2, "red"), obj("plain", 3))],
        watches=[
            stream(
                1,
                line("MODIFIED", colored("a", 4, "blue")),
                line("DELETED", colored("b", 5, "red")),
                line("ADDED", colored("c", 6, "blue")),
                bookmark(8),
                HANG,
            )
        ],
    )
    indexes = {**BY_COLOR, "letters": lambda c: iter(c.data.get("color", "") * 2)}
    async with script.configmaps() as cms, ktrio.open_informer(cms, indexes=indexes) as cache:
        assert names(cache.by_index("color", "red")) == ["a", "b"]
        assert cache.by_index("color", None) == []
        await trio.sleep(2)
        assert cache.by_index("color", "red") == []
        assert names(cache.by_index("color", "blue")) == ["a", "c"]
        assert names(cache.by_index("letters", "e")) == ["a", "c"]
        assert (len(cache), cache.resource_version) == (3, "8")
        assert cache.statistics().connected
        with pytest.raises(ValueError, match=r"no index is named 'colour'.*color"):
            cache.by_index("colour", "red")


async def test_nothing_that_a_user_is_given_can_change_the_cache(autojump_clock):
    def vandal(configmap):
        return [configmap.data.pop("color")]

    script = Script(lists=[page(1, colored("a", 1, "red"))])
    async with (
        script.configmaps() as configmaps,
        ktrio.open_informer(configmaps, indexes={"color": vandal}) as cache,
        cache.subscribe() as events,
    ):
        event = await anext(events)
        for given in (cache.get("a"), *cache.list(), *cache.by_index("color", "red"), event.object):
            assert given.data == {"color": "red"}
            given.data["color"] = "blue"
            given.metadata.name = "z"
        assert cache.get("a").data == {"color": "red"}
        assert cache.get("a").metadata.name == "a"


async def test_a_relist_becomes_visible_whole(autojump_clock):
    before = [colored("kept", 1, "red"), colored("changed", 2, "red"), colored("gone", 3, "red")]
    script = Script(
        lists=[
            page(4, *before, colored("reborn", 4, "red")),
            page(20, colored("changed", 11, "blue"), colored("brief", 12, "blue"), token="t"),
            refusal(503, retry_after=10),
            refusal(410),  # the list starts over, and `brief` is gone by then
            page(
                30,
                before[0],
                colored("changed", 21, "blue"),
                colored("reborn", 22, "blue", uid="new"),
            ),
        ],
        watches=[stream(1, error_event(410)), stream(HANG)],
    )
    states = []
    async with script.configmaps() as cms, ktrio.open_informer(cms, indexes=BY_COLOR) as cache:
        for _ in range(600):
            state = names(cache.list()), names(cache.by_index("color", "blue"))
            if state not in states:
                states.append(state)
            await trio.sleep(0.1)
        assert cache.get("reborn").metadata.uid == "new"
    assert states == [
        (["changed", "gone", "kept", "reborn"], []),
        (["changed", "kept", "reborn"], ["changed", "reborn"]),
    ]


def drop_in_place(configmap):
    configmap.metadata.managed_fields = None


def drop_from_a_copy(configmap):
    result = copy.deepcopy(configmap)
    result.metadata.managed_fields.clear()
    return result


async def bytes_per_object(items, **options):
    script = Script(lists=[page(1, *items)])
    async with script.configmaps() as configmaps:
        async with ktrio.open_informer(configmaps, **options):
            pass  # so that what is set up on first use is not counted
        gc.collect()
        tracemalloc.start()
        try:
            async with ktrio.open_informer(configmaps, **options) as cache:
                await trio.testing.wait_all_tasks_blocked()
                assert all(c.data for c in cache.list())
                gc.collect()
                return tracemalloc.get_traced_memory()[0] / len(items), cache.get("0")
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize("transform", [drop_in_place, drop_from_a_copy])
async def test_what_a_transform_drops_is_freed(autojump_clock, transform):
    items = [colored(str(n), 1, "red", future={"kept": None}) for n in range(200)]
    for item in items:
        item["metadata"]["managedFields"] = [{"manager": "m" * 10_000}]
    whole, _ = await bytes_per_object(items)
    small, cached = await bytes_per_object(items, transform=transform)
    assert small < whole - 9_000
    assert not cached.metadata.managed_fields
    assert ktrio.to_dict(cached)["future"] == {"kept": None}


async def test_what_indexers_and_readers_decode_is_not_kept(autojump_clock):
    items = [obj(str(n), 1, data={"text": "x" * 10_000}) for n in range(200)]
    size, _ = await bytes_per_object(items, indexes={"size": lambda c: [len(c.data["text"])]})
    assert 10_000 < size < 14_000


async def test_a_relist_in_which_everything_changed_takes_little_more_memory(autojump_clock):
    def pages(version):
        for start in range(0, 500, 10):
            colors = {n: random.Random(n).randbytes(3000).hex() for n in range(start, start + 10)}
            items = [colored(str(n), version, f"{color} {version}") for n, color in colors.items()]
            yield page(version, *items, token="more" * (start < 490))

    script = Script(lists=[*pages(1), *pages(2)], watches=[stream(1, error_event(410)), HANG])
    async with script.configmaps() as configmaps:
        tracemalloc.start()
        try:
            async with ktrio.open_informer(configmaps) as cache, cache.subscribe() as events:
                for _ in range(500):
                    await anext(events)
                gc.collect()
                steady = tracemalloc.get_traced_memory()[0]
                tracemalloc.reset_peak()
                for _ in range(500):
                    assert (await anext(events)).previous.data["color"].endswith(" 1")
                assert (len(cache), cache.resource_version) == (500, "2")
                gc.collect()
                after, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak <= 1.3 * steady
    assert after <= 1.2 * steady


@pytest.mark.parametrize("size", [10, 200_000])
@pytest.mark.parametrize("transform", [None, lambda c: c.data.update(seen="yes")])
async def test_old_objects_stay_whole_through_a_relist_that_fails(autojump_clock, size, transform):
    def version(number, **fields):
        return colored("a", number, f"é{number}" * size, kept={"x": [1.0, None]}, **fields)

    script = Script(
        lists=[
            page(1, version(1, dropped=True, empty=None)),
            page(2, version(2, new=1), token="t"),
            refusal(503, retry_after=10),
            refusal(410),
            page(3, version(3), token="t"),
            refusal(503, retry_after=10),
            page(3),
        ],
        watches=[stream(1, error_event(410)), stream(HANG)],
    )
    async with (
        script.configmaps() as configmaps,
        ktrio.open_informer(configmaps, transform=transform) as cache,
        cache.subscribe() as events,
    ):
        # A pickle has the exact bytes, and the mark of a transform.
        first, lists = pickle.dumps((await anext(events)).object), set()
        while cache.resource_version == "1":
            assert pickle.dumps(cache.get("a")) == first
            lists.add(len(script.seen("list")))
            cache.get("a").data.clear()
            await trio.sleep(2)
        assert lists >= {3, 6}
        event = await anext(events)
    assert pickle.dumps(event.previous) == first
    assert event.object.data["color"] == "é3" * size


async def test_indexers_see_the_transformed_object(autojump_clock):
    script = Script(lists=[page(1, colored("a", 1, "red"))])
    options = {"indexes": BY_COLOR, "transform": lambda c: c.data.update(color="blue")}
    async with script.configmaps() as cms, ktrio.open_informer(cms, **options) as cache:
        assert names(cache.by_index("color", "blue")) == ["a"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"indexes": {"i": lambda c: c.metadata.name}}, TypeError, "list of values, not a str"),
        ({"indexes": {"i": lambda c: None}}, TypeError, "list of values, not a NoneType"),
        ({"indexes": {"i": lambda c: [[]]}}, TypeError, "(?s)unhashable.*indexer 'i'.* ns/a"),
        ({"transform": ktrio.to_dict}, TypeError, "returns a ConfigMap.*not a dict"),
        ({"resync_interval": 0}, ValueError, "resync_interval"),
        ({"resource_version": "5"}, TypeError, "unexpected keyword argument 'resource_version'"),
    ],
)
async def test_mistakes_are_raised_on_entry(autojump_clock, options, error, message):
    async with Script(lists=[page(1, obj("a", 1))]).configmaps() as configmaps:
        with pytest.raises(error, match=message):
            async with ktrio.open_informer(configmaps, **options):
                pytest.fail("entered")


async def test_a_refused_list_is_raised_on_entry(autojump_clock):
    async with Script(lists=[refusal(403)]).configmaps() as configmaps:
        with pytest.raises(ktrio.Forbidden):
            async with ktrio.open_informer(configmaps):
                pytest.fail("entered")


async def idle(cache):
    await trio.sleep_forever()


async def subscribed(cache):
    async with cache.subscribe() as events:
        async for _ in events:
            pass


async def reading_on_the_way_out(cache):
    try:
        await trio.sleep_forever()
    finally:
        cache.list()


async def in_tasks(cache):
    async with trio.open_nursery() as nursery:
        for body in (idle, subscribed, reading_on_the_way_out):
            nursery.start_soon(body, cache)


@pytest.mark.parametrize("body", [idle, subscribed, reading_on_the_way_out, in_tasks])
@pytest.mark.parametrize(("step", "error"), [(FATAL, ktrio.BadRequest), (added("b", 2), KeyError)])
async def test_a_failure_reaches_the_owner_as_itself(autojump_clock, body, step, error):
    script = Script(lists=[page(1, colored("a", 1, "red"))], watches=[stream(1, step, HANG)])
    indexes = {"color": lambda c: [c.data["color"]]}
    async with script.configmaps() as configmaps:
        with pytest.raises(error) as raised:
            async with ktrio.open_informer(configmaps, indexes=indexes) as cache:
                await body(cache)
    with pytest.raises(trio.BrokenResourceError) as broken:
        cache.get("a")
    assert broken.value.__cause__ is raised.value


async def test_the_blocks_own_error_leaves_as_itself(autojump_clock):
    async with Script().configmaps() as configmaps:
        with pytest.raises(ZeroDivisionError):
            async with ktrio.open_informer(configmaps, resync_interval=1):
                raise ZeroDivisionError


async def test_a_closed_informer_refuses_every_read(autojump_clock):
    seen = []
    async with Script().configmaps() as configmaps:
        async with ktrio.open_informer(configmaps, on_notice=seen.append) as cache:
            pass
        assert isinstance(seen[-1], notices.Stopped)
    reads = [cache.list, cache.subscribe, cache.__len__, lambda: cache.resource_version]
    for read in [*reads, lambda: cache.get("a"), lambda: cache.by_index("i", 1)]:
        with pytest.raises(trio.ClosedResourceError, match="the informer is closed"):
            read()


async def test_closing_the_client_fails_the_informer(autojump_clock):
    async def own(configmaps, task_status):
        with pytest.raises(trio.ClosedResourceError, match="client is closed"):  # noqa: PT012
            async with ktrio.open_informer(configmaps):
                task_status.started()
                await trio.sleep(100)

    async with trio.open_nursery() as nursery, Script().configmaps() as configmaps:
        await nursery.start(own, configmaps)


async def test_shielded_cleanup_in_a_cancelled_block_reads_a_live_cache(autojump_clock):
    async with Script(watches=[stream(5, added("a", 2), HANG)]).configmaps() as configmaps:
        with trio.move_on_after(1) as scope:
            async with ktrio.open_informer(configmaps) as cache:
                try:
                    await trio.sleep_forever()
                finally:
                    with trio.CancelScope(shield=True):
                        await trio.sleep(10)
                        found = names(cache.list())
    assert scope.cancelled_caught
    assert found == ["a"]


async def test_namespaces_on_the_real_server(client, namespace):
    namespaces, other = client.resource(Namespace), f"{namespace}-other"
    await namespaces.create({"metadata": {"name": other}})
    for place in (namespace, other):
        body = {"metadata": {"name": "same", "labels": {namespace: ""}}, "data": {"in": place}}
        await client.resource(ConfigMap).in_namespace(place).create(body)

    everywhere = client.resource("cm").all_namespaces().with_label(namespace)
    async with ktrio.open_informer(everywhere) as cache:
        assert len(cache) == 2
        assert cache.get("same", namespace=other).data == {"in": other}
        assert [c.data for c in cache.list(namespace=namespace)] == [{"in": namespace}]
        with pytest.raises(ValueError, match="needs namespace="):
            cache.get("same")

    async with ktrio.open_informer(client.resource("ns").metadata_only()) as cache:
        assert cache.get(other).metadata.name == other
        assert cache.get(other, namespace="ignored") == cache.get(other)
