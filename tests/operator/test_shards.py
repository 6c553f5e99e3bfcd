"""Replicas share the work."""

import itertools
import signal
import sys
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from functools import partial

import pytest
import trio

import ktrio
from ktrio._election import Timings
from ktrio._operator import _shards
from ktrio._operator._buckets import Bucket
from ktrio._operator._shards import Shards
from ktrio.models.coordination_v1 import Lease
from tests.controller.databases import Calls, as_another
from tests.controller.support import PATIENCE, ROOT, eventually, running
from tests.operator.support import App, define_apps, operating, until_app
from tests.real import until


@pytest.fixture
def no_expiry(monkeypatch):
    """So that whatever changes hands was handed over."""
    monkeypatch.setattr(_shards, "TIMINGS", Timings(2 * PATIENCE, PATIENCE, 0.3))


async def holdings(client):
    """How many buckets each replica holds, and the counts that those are of."""
    leases = await client.resource(Lease).list()
    held = [
        lease
        for lease in leases
        if lease.spec.holder_identity and "replica" not in lease.metadata.name
    ]
    counts = {lease.metadata.name.partition("-of-")[2] or "1" for lease in held}
    return sorted(Counter(lease.spec.holder_identity for lease in held).values()), counts


async def until_held(client, shares, count):
    async def check():
        return await holdings(client) == (shares, {str(count)})

    await eventually(check)


async def nothing(app, context):
    pass


def test_the_bucket_of_a_key_never_changes_and_buckets_are_even():
    keys = [ktrio.ObjectKey("shop", f"db-{number}") for number in range(12_000)]
    assert [Bucket.of(key, 12).index for key in keys[:6]] == [1, 5, 2, 8, 0, 4]
    sizes = Counter(Bucket.of(key, 12) for key in keys).values()
    assert (len(sizes), min(sizes) > 900, max(sizes) < 1100) == (12, True, True)


async def test_replicas_divide_the_buckets_and_hand_them_over_without_a_wait(
    client, apps, no_expiry
):
    controller = ktrio.Controller(App, nothing)
    async with operating(client, controller, shards=7):
        await until_held(client, [7], 7)
        async with operating(client, controller, shards=7):
            await until_held(client, [3, 4], 7)
            async with operating(client, controller, shards=7):
                await until_held(client, [2, 2, 3], 7)
        await until_held(client, [7], 7)
    assert await holdings(client) == ([], set())
    assert not any(
        "replica" in lease.metadata.name for lease in await client.resource(Lease).list()
    )


async def test_a_newcomer_leaves_a_lone_leader_be_and_a_program_with_lead_excludes_both(
    client, apps, no_expiry, nursery
):
    controller, leases = ktrio.Controller(App, nothing), client.resource(Lease)
    async with AsyncExitStack() as stack:
        async with ktrio.lead(client, "apps", lease_duration=PATIENCE):
            operator = ktrio.Operator(
                "apps", controllers=[controller], namespaces=[client.namespace]
            )
            for _ in range(3):
                await as_another(lambda: nursery.start(operator.run, client))  # not under our term
            await trio.sleep(0.7)
            assert (await apps.get("a")).status.conditions == []
        await until_app(apps, lambda app: app.status.conditions)
        leader = (await leases.get("apps")).spec
        calls = await stack.enter_async_context(operating(client, controller))
        await trio.sleep(0.7)
        assert ((await leases.get("apps")).spec.acquire_time, calls) == (leader.acquire_time, [])


async def test_whoever_gains_a_bucket_sees_the_last_holders_writes(
    client, apps, proxy, no_expiry, nursery
):
    async def reconcile(app, context):
        if app.spec.size == 2 and not app.status.bucket:
            made.append(app.metadata.name)
            app.status.bucket = "made"

    made, controller = [], ktrio.Controller(App, reconcile)
    operator = ktrio.Operator("apps", controllers=[controller], namespaces=[client.namespace])
    async with (
        ktrio.connect(proxy.kubeconfig, namespace=client.namespace) as lagging,
        trio.open_nursery() as standby,
    ):
        async with operating(client, controller) as calls:
            await calls.until(1)
            await apps.patch_merge("a", {"spec": {"size": 2}, "metadata": {"labels": {"x": "y"}}})
            await until_app(apps, lambda app: app.status.bucket)
            # The standby's cache gets a state in which the bucket has yet to be made.
            await apps.create({"metadata": {"name": "b"}, "spec": {"size": 1}})
            await standby.start(partial(operator.run, lagging, on_notice=(told := []).append))
            proxy.delay_watches(float("inf"), match=lambda r: r.path.endswith("/apps"))
            await apps.patch_merge("b", {"spec": {"size": 2}})
            await until_app(apps, lambda app: app.status.bucket, "b")
            await apps.delete("a")
        await until(lambda: any(isinstance(n, ktrio.notices.Reconciled) for n in told))
        standby.cancel_scope.cancel()
    reconciled = {n.key.partition("/")[2] for n in told if isinstance(n, ktrio.notices.Reconciled)}
    assert (made, reconciled) == (["a", "b"], {"b"})


async def test_a_lost_lease_cancels_its_calls_and_their_status_lands_when_it_is_back(
    client, apps, no_expiry
):
    async def reconcile(app, context):
        if not app.status.bucket:
            made.append(app.metadata.name)
            app.status.bucket = "made"
            await as_another(partial(set_holder, "a rival"))
            try:
                await trio.sleep_forever()
            finally:
                cancelled.set()

    def set_holder(holder):
        return client.resource(Lease).patch_merge("apps", {"spec": {"holderIdentity": holder}})

    made, cancelled = [], trio.Event()
    async with operating(client, ktrio.Controller(App, reconcile, grace_period=PATIENCE)):
        await cancelled.wait()
        await trio.sleep(0.2)
        assert (await apps.get("a")).status.bucket is None
        await set_holder("")
        app = await until_app(apps, lambda app: app.status.conditions)
    assert (app.status.bucket, made) == ("made", ["a"])


async def test_a_call_that_a_handover_cuts_short_still_stores_its_status(client, apps, no_expiry):
    async def reconcile(app, context):
        if not app.status.bucket:
            made.append(app.metadata.name)
            app.status.bucket = "made"
            await trio.sleep_forever()

    for name in "bcdef":
        await apps.create({"metadata": {"name": name}})
    made, controller = [], ktrio.Controller(App, reconcile, grace_period=0.1)
    async with operating(client, controller, shards=2):
        await until(lambda: len(made) == 6)
        async with operating(client, controller, shards=2) as calls:
            await calls.until(1)
    assert sorted(made) == list("abcdef")


async def test_a_standby_that_lagged_does_not_clean_up_after_a_live_objects_predecessor(
    client, apps, proxy, no_expiry
):
    async def reconcile(app, context):
        if not app.status.bucket:
            buckets.add(app.metadata.name)
            app.status.bucket = app.metadata.name

    async def drop(app, context):
        buckets.discard(app.status.bucket)

    buckets, calls = set(), Calls()
    controller = ktrio.Controller(App, reconcile, finalizer="example.com/b", cleanup=drop)
    operator = ktrio.Operator("apps", controllers=[controller], namespaces=[client.namespace])
    async with (
        ktrio.connect(proxy.kubeconfig, namespace=client.namespace) as lagging,
        trio.open_nursery() as standby,
    ):
        async with operating(client, controller):
            await until_app(apps, lambda app: app.status.bucket)
            await standby.start(partial(operator.run, lagging, on_notice=calls))
            proxy.delay_watches(float("inf"), match=lambda r: r.path.endswith("/apps"))
            await apps.delete("a")
            await ktrio.wait_for(apps, "a", ktrio.conditions.deleted())
            await apps.create({"metadata": {"name": "a"}})
            await until_app(apps, lambda app: app.status.bucket)
        await calls.until(1)
        standby.cancel_scope.cancel()
    assert buckets == {"a"}


async def test_a_rivals_claim_that_is_seen_just_after_the_choice_is_not_overwritten(client):
    leases, shards = client.resource(Lease), Shards(client, "apps", 1, None)
    spec = {"holderIdentity": "rival", "leaseDurationSeconds": 600}
    theirs = await leases.create({"metadata": {"name": "apps"}, "spec": spec})
    async with trio.open_nursery() as nursery:
        shards._balance(nursery)
        [holding] = shards._holdings.values()
        shards._observed.saw(theirs, trio.current_time())
        holding.unwanted.set()
    assert holding.term is None
    assert await leases.get("apps") == theirs


async def test_three_replicas_come_through_joins_stops_kills_pauses_and_a_new_count(
    cluster, client, tmp_path, sized
):
    total = sized(300, 1000)
    apps, names, files = await define_apps(client), iter(range(total)), []

    async def create(count):
        async def some():
            for number in numbers:
                # Every fifth is reconciled each second, so that any overlap would show.
                spec = {"size": 2 if number % 5 == 0 else 1}
                await apps.create({"metadata": {"name": f"a{number}"}, "spec": spec})

        numbers = itertools.islice(names, count)
        async with trio.open_nursery() as nursery:
            for _ in range(4):
                nursery.start_soon(some)

    async def start(shards):
        files.append(tmp_path / f"{len(files)}.log")
        files[-1].touch()
        command = (
            sys.executable,
            "-m",
            "tests.operator.replica",
            client.namespace,
            shards,
            files[-1],
        )
        return await stack.enter_async_context(
            running(*command, kubeconfig=cluster.kubeconfig, cwd=ROOT)
        )

    async def stop(process):
        process.terminate()
        assert await process.wait() == 0

    def records():
        for replica, file in enumerate(files):
            for line in file.read_text().splitlines():
                what, name, term, time = line.split()
                yield what, name, (replica, term), float(time)

    async def all_have(step, count):
        return len({name for what, name, _, _ in records() if what == step}) == count

    async with AsyncExitStack() as stack:
        first = await start(12)
        await create(2 * total // 5)
        second, third = await start(12), await start(12)
        await create(total // 5)
        await until_held(client, [4, 4, 4], 12)

        await stop(first)
        await until_held(client, [6, 6], 12)
        fourth = await start(12)
        await until_held(client, [4, 4, 4], 12)

        second.kill()
        await create(total // 5)
        await until_held(client, [6, 6], 12)
        third.send_signal(signal.SIGSTOP)
        await create(total // 5)
        await until_held(client, [12], 12)
        third.send_signal(signal.SIGCONT)
        await until_held(client, [6, 6], 12)
        await eventually(partial(all_have, "ended", total))

        await start(9), await start(9)
        await until_held(client, [3, 3, 3, 3], 12)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(partial(apps.delete_all, everything=True))
            await stop(third)
            await stop(fourth)
        await until_held(client, [4, 5], 9)

        async def all_are_gone():
            return not await apps.metadata_only().list()

        await eventually(all_are_gone)
    assert await all_have("cleaned", total)

    times, objects = defaultdict(list), defaultdict(set)
    for _, name, term, time in records():
        times[term].append(time)
        objects[term].add(name)
    sharing = [(a, b) for a, b in itertools.combinations(times, 2) if objects[a] & objects[b]]
    overlaps = [
        (a, b)
        for a, b in sharing
        if min(times[a]) < max(times[b]) and min(times[b]) < max(times[a])
    ]
    assert (overlaps, len(sharing) > 50) == ([], True)
