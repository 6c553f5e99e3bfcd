"""A server that was restored from a backup, and has written past the watch's version again."""

import shutil

import pytest
import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap
from ktrio.testing import Cluster
from tests.real import configmap, until
from tests.scripted import (
    CUT,
    HANG,
    Script,
    added,
    bookmark,
    brief,
    collect,
    line,
    obj,
    page,
    refusal,
    stream,
)

A, B, C = obj("a", 1), obj("b", 2), obj("c", 3)


async def resumed(script, **options):
    """What a watch yields from a token of version 5 that knows a and b."""
    async with Script(lists=[page(5, A, B)]).configmaps() as configmaps:
        watch = ktrio.watch(configmaps, markers=True)
        async with watch as events:
            while (await anext(events)).type != "SYNCED":
                pass
    async with script.configmaps() as configmaps:
        return await collect(configmaps, resume=watch.resume_token(), **options)


async def test_differences_that_the_history_explains_cost_no_list(autojump_clock):
    history = added("c", 6), line("DELETED", obj("b", 7)), line("MODIFIED", obj("c", 8))
    census = [page(20, A, token="more"), page(20, obj("c", 8))]
    script = Script(censuses=census, watches=[stream(*history, HANG)])
    assert await resumed(script) == ["ADDED c 6", "DELETED b 7", "MODIFIED c 8"]
    assert [r.kind for r in script.requests] == ["probe", "census", "census", "watch"]


@pytest.mark.parametrize(("rest", "at"), [((), "6"), ((bookmark(20),), "20")])
async def test_the_history_is_replayed_and_then_the_rest_is_put_right(rest, at, autojump_clock):
    now = A, C, obj("d", 6)
    script = Script(
        censuses=[page(20, *now)],
        lists=[page(at, *now)],
        watches=[stream(added("d", 6), *rest, HANG), stream(HANG)],
    )
    seconds = 0.5 if rest else 2
    assert await resumed(script, seconds=seconds) == ["ADDED d 6", "ADDED c 3*", "DELETED b 2*"]
    assert [r.params["resourceVersion"] for r in script.seen("list")] == [at]


async def test_events_of_the_other_history_fit_what_the_consumer_knows(autojump_clock):
    reborn, changed = obj("b", 6, uid="new"), obj("c", 7)
    history = line("ADDED", reborn), line("MODIFIED", changed)
    script = Script(censuses=[page(20, A, reborn, changed)], watches=[stream(*history, HANG)])
    assert await resumed(script) == ["DELETED b 2*", "ADDED b 6", "ADDED c 7"]


async def test_a_census_that_fails_holds_up_no_event_and_is_taken_later(autojump_clock):
    script = Script(
        censuses=[refusal(503), page(6, A, obj("d", 6))],
        lists=[page(6, A, obj("d", 6))],
        watches=[stream(added("d", 6), 10), stream(HANG)],
    )
    assert await resumed(script) == ["ADDED d 6", "DELETED b 2*"]


@pytest.mark.parametrize(("failed_probes", "censuses"), [(0, 0), (2, 1)])
async def test_only_an_outage_makes_a_running_watch_look(failed_probes, censuses, autojump_clock):
    script = Script(
        lists=[page(5, A)],
        censuses=[page(9, A)],
        probes=[*[refusal(503, retry_after=2)] * failed_probes, page(9)],
        watches=[stream(20, CUT), stream(HANG)],
    )
    async with script.configmaps() as configmaps:
        assert await collect(configmaps) == ["ADDED a 1*"]
    assert len(script.seen("census")) == censuses


@pytest.mark.own_cluster
async def test_a_real_restore_under_a_token_and_under_a_running_watch(tmp_path):
    async def with_etcd_stopped(act):
        await cluster.kill()
        await cluster._plane._etcd.kill()
        await trio.to_thread.run_sync(act, cluster._plane._folder / "etcd")
        await cluster.start()

    def restore(data):
        shutil.rmtree(data)
        shutil.copytree(tmp_path / "backup", data)

    async def follow(watch, seen):
        async for event in watch:
            seen.append([event.type, event.object.metadata.name, event.synthetic])

    async with (
        Cluster() as cluster,
        cluster.proxy() as proxy,
        ktrio.connect(cluster.kubeconfig) as admin,
        ktrio.connect(proxy.kubeconfig) as client,
        trio.open_nursery() as nursery,
    ):
        theirs, ours = admin.resource(ConfigMap), client.resource(ConfigMap)
        await with_etcd_stopped(lambda data: shutil.copytree(data, tmp_path / "backup"))
        for n in range(30):  # more than a server writes as it starts, so that our version is ahead
            await theirs.apply(configmap("lost", n=str(n)), field_manager="tests")
        running, again = [], []
        watch = ktrio.watch(ours, retry=ktrio.Retry(max_delay=0.5))
        nursery.start_soon(follow, watch, running)
        await until(lambda: running and watch.resource_version)
        token, version = watch.resume_token(), int(watch.resource_version)

        proxy.refuse()
        await trio.sleep(3)
        await with_etcd_stopped(restore)
        assert int((await theirs.create(configmap("missed"))).metadata.resource_version) < version
        filler = {"metadata": {"generateName": "filler-"}}
        while int((await admin.resource("secrets").create(filler)).metadata.resource_version) < (
            version + 5
        ):
            pass
        await theirs.create(configmap("later"))
        proxy.heal()

        nursery.start_soon(follow, ktrio.watch(ours, resume=token), again)
        await until(lambda: len(again) == 3 and len(running) == 4)
        expected = [["ADDED", "later", False], ["ADDED", "missed", True], ["DELETED", "lost", True]]
        assert again == running[1:] == expected
        nursery.cancel_scope.cancel()


async def slowly(script, pauses):
    """What a consumer gets that pauses for so many seconds after each of its first events."""
    events, pauses = [], iter(pauses)
    async with script.configmaps() as configmaps:
        with trio.move_on_after(45):  # before silence would count as an outage
            async for event in ktrio.watch(configmaps, max_buffer_size=0):
                events.append(brief(event))
                await trio.sleep(next(pauses, 0))
    return events


@pytest.mark.parametrize("end", [(), (CUT,)], ids=["clean", "cut"])
@pytest.mark.parametrize("pauses", [[0, 30], [0, 1, 1, 1, 1]], ids=["one wait", "many"])
async def test_a_restore_while_the_consumer_holds_up_a_stream(end, pauses, autojump_clock):
    lost = [added("b", 6), *(line("MODIFIED", obj("b", n)) for n in range(7, 11))]
    script = Script(
        lists=[page(5, A), page(10, A, C)],
        censuses=[page(20, A, C)],
        watches=[stream(*lost, *end), stream(HANG), stream(HANG)],
    )
    assert (await slowly(script, pauses))[6:] == ["ADDED c 3*", "DELETED b 10*"]


async def test_a_restore_while_the_consumer_holds_up_a_list(autojump_clock):
    script = Script(
        lists=[page(5, A, B), page(5, A, C)],
        censuses=[page(20, A, C)],
        watches=[stream(HANG), stream(HANG)],
    )
    assert (await slowly(script, [30]))[2:] == ["ADDED c 3*", "DELETED b 2*"]


async def test_a_slow_consumer_finds_a_server_that_is_still_behind(autojump_clock):
    script = Script(
        lists=[page(5, A), page(3, A, C)],
        probes=[page(3)],
        watches=[stream(added("b", 6), line("MODIFIED", obj("b", 7))), stream(HANG)],
    )
    assert (await slowly(script, [0, 30]))[3:] == ["ADDED c 3*", "DELETED b 7*"]


async def test_a_consumer_that_has_caught_up_costs_no_census(autojump_clock):
    history = added("b", 6), added("c", 7), 20, added("d", 8)
    script = Script(lists=[page(5, A)], watches=[stream(*history), stream(HANG)])
    assert len(await slowly(script, [0, 10])) == 4
    assert [r.kind for r in script.requests] == ["list", "watch", "watch"]
