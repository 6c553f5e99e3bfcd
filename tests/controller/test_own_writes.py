"""A reconcile sees its own writes. In virtual time, with events that come late."""

import math
import random
from functools import partial

import pytest
import trio

import ktrio
from ktrio import notices
from tests.controller.memory import now, run_for

OWNER = {"owner": "yes"}


def child_of(owner, **metadata):
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": owner, "uid": "any"}
    return {"metadata": {"ownerReferences": [reference], **metadata}}


async def times_of_calls(configmaps, write, *, seconds=100, **options):
    """When `a` is reconciled, if its first call does `write` and asks for another at once."""
    times = []

    async def reconcile(obj):
        times.append(now())
        if len(times) == 1:
            await write(obj)
            return 0

    owners = configmaps.with_label("owner")
    await run_for(seconds, ktrio.run_controller, owners, reconcile, **options)
    return sorted(set(times))


async def in_a_task(write):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(write)


async def create_and_delete(configmaps):
    await configmaps.create({"metadata": {"name": "brief"}})
    await trio.sleep(2)
    await configmaps.delete("brief")


WRITES = {
    "its object": (lambda c: c.patch_merge("a", {"data": {"k": "v"}}), 5),
    "create": (lambda c: c.create({"metadata": {"generateName": "b-"}}), 5),
    "patch": (lambda c: c.patch_merge("old", {"data": {"k": "v"}}), 5),
    "delete": (lambda c: c.delete("old"), 5),
    "held delete": (lambda c: c.delete("held"), 5),
    "create and delete": (create_and_delete, 7),
    "from a task": (lambda c: in_a_task(partial(c.delete, "old")), 5),
}


@pytest.mark.parametrize("role", ["owns", "watches"])
@pytest.mark.parametrize(("write", "shown_at"), WRITES.values(), ids=WRITES)
async def test_the_next_call_waits_for_the_caches(
    autojump_clock, server, configmaps, role, write, shown_at
):
    server.put("a", labels=OWNER)
    server.put("old")
    server.put("held", finalizers=["x/y"])
    server.lag[None] = 5
    options = {role: [configmaps if role == "owns" else (configmaps, lambda _: [])]}
    times = await times_of_calls(configmaps, lambda _: write(configmaps), **options)
    assert times == [0, shown_at]


UNSEEN = {
    "filtered out": lambda c: c.create({"metadata": {"name": "b"}}),
    "elsewhere": lambda c: c.in_namespace("far").create(
        {"metadata": {"name": "b", "labels": OWNER}}
    ),
    "dry run": lambda c: c.create({"metadata": {"name": "b", "labels": OWNER}}, dry_run=True),
    "no change": lambda c: c.patch_merge("a", {}),
    "delete of the filtered out": lambda c: c.delete("old"),
}


@pytest.mark.parametrize("write", UNSEEN.values(), ids=UNSEEN)
async def test_a_write_that_no_cache_will_show_delays_nothing(
    autojump_clock, server, configmaps, write
):
    server.put("a", labels=OWNER)
    server.put("old")
    server.lag[None] = math.inf
    told = []
    times = await times_of_calls(configmaps, lambda _: write(configmaps), on_notice=told.append)
    assert times == [0]
    assert sum(isinstance(notice, notices.Reconciled) for notice in told) == 2


async def test_a_write_that_takes_a_child_out_of_the_filter_waits_until_it_has_left(
    autojump_clock, server, configmaps
):
    server.put("a", labels=OWNER)
    server.put("b", labels={"child": "yes"})
    server.lag["child"] = 5

    async def unlabel(_):
        await configmaps.patch_merge("b", {"metadata": {"labels": {"child": None}}})

    owns = [configmaps.with_label("child")]
    assert await times_of_calls(configmaps, unlabel, owns=owns) == [0, 5]


async def test_a_cache_that_lags_for_30_seconds_is_listed_again_and_holds_no_worker(
    autojump_clock, server, configmaps, caplog
):
    server.put("a")
    server.put("b")
    server.lag[None] = math.inf
    calls = []

    async def reconcile(obj):
        calls.append((now(), obj.metadata.name, obj.data))
        if len(calls) == 1:
            await configmaps.patch_merge("a", {"data": {"k": "v"}})
            return 0

    await run_for(60, ktrio.run_controller, configmaps, reconcile)
    assert calls == [(0, "a", {}), (0, "b", {}), (30, "a", {"k": "v"})]
    [record] = caplog.records
    assert (record.levelname, record.key) == ("WARNING", "ns/a")
    assert "after 30 s the cache of configmaps does not show" in record.message


async def test_a_relist_that_never_saw_the_object_ends_the_wait(
    autojump_clock, server, configmaps, caplog
):
    server.put("a", labels=OWNER)
    server.lag[None] = math.inf

    async def write(_):
        await configmaps.create({"metadata": {"name": "brief"}})
        server.remove("brief")
        server.expire()

    _, second = await times_of_calls(configmaps, write, owns=[configmaps], seconds=60)
    assert second < 10
    assert "does not show" not in caplog.text


@pytest.mark.parametrize("cause", ["cut", "timeout"])
async def test_a_create_whose_reply_never_came_is_not_made_twice(
    autojump_clock, server, configmaps, cause
):
    server.put("a", labels=OWNER)
    server.lag[None] = 5
    server.lost_replies, server.reply_delay = (1, 0) if cause == "cut" else (0, 2)
    async with ktrio.open_informer(configmaps) as cache:

        async def reconcile(_):
            if len(cache) == 1:
                await configmaps.create(child_of("a", generateName="child-"))

        owners = configmaps.with_label("owner")
        await run_for(60, ktrio.run_controller, owners, reconcile, owns=[cache], timeout=1)
    assert len(server.objects) == 2


async def test_a_later_version_in_another_namespace_proves_nothing(
    autojump_clock, server, configmaps
):
    server.put("a", labels=OWNER)
    server.lag["ns"] = 5

    async def write(_):
        await configmaps.create({"metadata": {"name": "child"}})
        server.put("later", namespace="other")

    owns = [configmaps.in_namespaces("ns", "other")]
    assert await times_of_calls(configmaps, write, owns=owns) == [0, 5]


def failing_with_a_new_message(configmaps, times):
    async def reconcile(obj):
        times.append(now())
        await configmaps.patch_merge("a", {"metadata": {"annotations": {"try": str(len(times))}}})
        raise RuntimeError

    return reconcile


@pytest.mark.parametrize(("lag", "reply_delay"), [(0.25, 0), (0, 0.25)])
async def test_its_own_write_does_not_cut_its_backoff_short(
    autojump_clock, server, configmaps, no_jitter, lag, reply_delay
):
    server.put("a")
    server.lag[None], server.reply_delay, times = lag, reply_delay, []
    reconcile, retry = failing_with_a_new_message(configmaps, times), ktrio.Retry(initial_delay=1)
    await run_for(10, ktrio.run_controller, configmaps, reconcile, retry=retry)
    assert times == [time + n * reply_delay for n, time in enumerate([0, 1, 3, 7])]


async def test_its_own_write_does_not_undo_max_attempts_but_anothers_does(
    autojump_clock, server, configmaps
):
    server.put("a")
    times, retry = [], ktrio.Retry(max_attempts=1)

    async def script():
        await trio.sleep(5)
        server.put("a", labels={"touched": "yes"})

    reconcile = failing_with_a_new_message(configmaps, times)
    await run_for(10, ktrio.run_controller, configmaps, reconcile, retry=retry, script=script)
    assert times == [0, 5]


async def test_an_edit_is_not_taken_for_the_echo_of_a_write_that_changed_nothing(
    autojump_clock, server, configmaps
):
    server.put("a", data={"size": "wrong"})
    seen = []

    async def reconcile(obj):
        seen.append(obj.data["size"])
        server.put("a", data={"size": "right"})
        await configmaps.patch_merge("a", {})  # answered with the version of that edit
        raise RuntimeError

    retry = ktrio.Retry(max_attempts=1)
    await run_for(10, ktrio.run_controller, configmaps, reconcile, retry=retry)
    assert seen == ["wrong", "right"]


MENDS = {
    "a label": lambda server: server.put("a", labels={"size": "right"}),
    "a label taken off": lambda server: server.put("a", labels={"size": None}),
}
NO_CHANGES = {
    "merge": lambda c: c.patch_merge("a", {"metadata": {"labels": {"seen": "yes"}}}),
    "empty": lambda c: c.patch_merge("a", {}),
}


@pytest.mark.parametrize("mend", MENDS.values(), ids=MENDS)
@pytest.mark.parametrize("write", NO_CHANGES.values(), ids=NO_CHANGES)
async def test_nor_is_one_that_leaves_the_generation_as_it_is(
    autojump_clock, server, configmaps, mend, write
):
    server.put("a", labels={"size": "wrong", "seen": "yes"})
    times = []

    async def reconcile(obj):
        times.append(now())
        if obj.metadata.labels.get("size") == "wrong":
            mend(server)
            await write(configmaps)
            raise RuntimeError

    retry = ktrio.Retry(initial_delay=1000, max_delay=1000)
    await run_for(10, ktrio.run_controller, configmaps, reconcile, retry=retry)
    assert times == [0, 0]


@pytest.mark.parametrize("lag", [1, math.inf])
@pytest.mark.parametrize("role", ["collection", "owns"])
async def test_an_informer_that_lags_is_brought_up_to_date_before_the_first_call(
    autojump_clock, server, configmaps, role, lag
):
    server.put("a", labels=OWNER)
    server.put("deleted")
    server.lag[None], seen = lag, []

    async def reconcile(_):
        seen.append({obj.metadata.name: obj.data for obj in cache.list()})

    async with ktrio.open_informer(configmaps) as cache:
        server.put("a", data={"id": "the last leader's"})
        server.remove("deleted")
        arguments = (cache, []) if role == "collection" else (configmaps.with_name("a"), [cache])
        await run_for(10, ktrio.run_controller, arguments[0], reconcile, owns=arguments[1])
    assert seen == [{"a": {"id": "the last leader's"}}]


@pytest.mark.parametrize("result", [0, -5, "write"])
async def test_an_object_that_spins_is_slowed_down(autojump_clock, server, configmaps, result):
    server.put("a")
    times = []

    async def reconcile(obj):
        times.append(now())
        if result != "write":
            return result
        await configmaps.patch_merge("a", {"data": {"n": str(len(times))}})

    await run_for(10.5, ktrio.run_controller, configmaps, reconcile)
    assert times == [0] * 21 + list(range(1, 11))


async def test_a_busy_object_whose_calls_settle_is_not(autojump_clock, server, configmaps, caplog):
    async def reconcile(obj):
        if obj.data.get("done") != obj.data["n"]:
            await configmaps.patch_merge("a", {"data": {"done": obj.data["n"]}})

    async def script():
        for number in range(200):
            server.put("a", data={"n": str(number)})
            await trio.sleep(0.01)
            assert server.objects["ns", "a"]["data"]["done"] == str(number)

    await run_for(10, ktrio.run_controller, configmaps, reconcile, script=script)
    assert caplog.records == []


@pytest.mark.parametrize(("lag", "warnings"), [(0.1, 1), (1, 0)])
async def test_an_object_that_spins_on_its_own_writes_gets_one_warning(
    autojump_clock, server, configmaps, caplog, lag, warnings
):
    server.put("a")
    server.lag[None] = lag

    async def reconcile(obj):
        await configmaps.patch_merge("a", {"data": {"time": str(now())}})

    await run_for(60 * lag, ktrio.run_controller, configmaps, reconcile)
    assert ["field_manager" in record.message for record in caplog.records] == [True] * warnings


@pytest.mark.parametrize("seed", range(6))
async def test_whatever_happens_each_owner_gets_one_child_and_one_id(
    autojump_clock, server, configmaps, seed
):
    chance, busy, ids, faults = random.Random(seed), set(), [], []

    def owner_uids(child):
        return [reference.uid for reference in child.metadata.owner_references]

    async def reconcile(owner):
        name, uid = owner.metadata.name, owner.metadata.uid
        if name in busy:
            faults.append(f"two calls for {name}")
        busy.add(name)
        try:
            if not cache.by_index("owner", uid):
                child = child_of(name, generateName="child-")
                child["metadata"]["ownerReferences"][0]["uid"] = uid
                await configmaps.create(child)
            if "id" not in owner.data:
                ids.append(uid)
                with trio.CancelScope(shield=True):  # a timeout must not lose the id
                    await configmaps.patch_merge(name, {"data": {"id": "1"}})
            if chance.random() < 0.3:
                raise ktrio.ServerError("failed")
            return chance.choice([None, None, 0, 1])
        finally:
            busy.discard(name)

    async def script():
        for number in range(60):
            roll = chance.random()
            if roll < 0.05:
                server.expire()
            elif roll < 0.25:
                server.lag[chance.choice(["owner", None])] = chance.choice([0, 0.3, 4])
            elif roll < 0.35:
                server.lost_replies += 1
            elif roll < 0.45:
                server.reply_delay = chance.choice([0, 0.2, 2])
            else:
                server.put(f"o{chance.randrange(15)}", labels=OWNER, data={"n": str(number)})
            await trio.sleep(chance.choice([0, 0.01, 0.5]))

    owners = configmaps.with_label("owner")
    async with ktrio.open_informer(configmaps, indexes={"owner": owner_uids}) as cache:
        options = {"owns": [cache], "workers": 3, "timeout": 1, "script": script}
        await run_for(200, ktrio.run_controller, owners, reconcile, **options)
    stored = [obj["metadata"] for obj in server.objects.values()]
    uids = sorted(metadata["uid"] for metadata in stored if "labels" in metadata)
    owned = sorted(r["uid"] for metadata in stored for r in metadata.get("ownerReferences", []))
    assert (owned, sorted(ids), faults) == (uids, uids, [])
    assert len(uids) > 5


async def test_a_fight_with_another_program_is_slowed_down_and_told(
    autojump_clock, server, configmaps, caplog
):
    async def reconcile(obj):
        if obj.data["colour"] != "ours":
            await configmaps.patch_merge("a", {"data": {"colour": "ours"}})

    async def script():
        while True:
            server.put("a", data={"colour": "theirs"})
            await trio.sleep(0.02)

    await run_for(10, ktrio.run_controller, configmaps, reconcile, script=script)
    assert sum(request.method == "PATCH" for request in server.requests) <= 32
    assert "keeps waking itself" in caplog.text
