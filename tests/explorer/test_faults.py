"""Each plan does to the operator what it says."""

from contextlib import suppress

import pytest
import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap
from ktrio.testing import explore, side_effect
from tests.explorer.support import (
    Thing,
    code_at,
    controller,
    diverged,
    idle,
    read,
    specs,
    store,
    write,
)


@pytest.mark.parametrize("grace_period", [None, 600])
async def test_a_crash_lets_nothing_more_happen_and_waits_for_no_lease(site, grace_period):
    after = []

    async def reconcile(thing, client):
        if await read(client, "first") is None:
            done = False
            try:
                await write(client, "first", 1)
                done = True
            except Exception:
                after.append("except")
            finally:
                if not done:
                    after.append("finally")
                    with trio.CancelScope(shield=True):
                        await write(client, "last-words", 1)

    async def operate(client):
        async with ktrio.lead(client, "things", lease_duration=3600):
            await controller(reconcile, grace_period=grace_period)(client)

    await explore(site, operate, specs({}), replay="step 1: crash after apply configmaps first")
    assert after == ["finally"]


async def test_a_crash_after_a_side_effect_stores_no_status(site):
    buckets = []

    async def make_bucket():
        buckets.append("bucket")
        await side_effect("make bucket")

    async def reconcile(thing, context):
        if thing.status.phase is None:
            thing.status.phase = "Made"  # stored however the call ends, but for a crash
            await make_bucket()  # here

    async def workload(client, settle):
        buckets.clear()
        await specs({})(client, settle)
        return len(buckets)

    operator = ktrio.Operator("things", controllers=[ktrio.Controller(Thing, reconcile)])
    # A status that fails or meets a conflict is finished, so only the crash shows.
    (failure,) = (await diverged(site, operator, workload)).failures
    assert (failure.plan, failure.also) == ("step 1: crash after 'make bucket' for a", ())
    assert failure.difference == "the workload's result is 2, not 1"
    assert "# here" in code_at(failure.where)


async def test_a_side_effect_does_nothing_outside_the_explorer():
    with trio.testing.assert_checkpoints():
        await side_effect("make bucket")
        await trio.lowlevel.checkpoint_if_cancelled()


@pytest.mark.parametrize(
    ("fault", "error", "stored"),
    [
        ("lose the reply to", ktrio.TransportError, "2"),
        ("500 for", ktrio.ServerError, "1"),
        ("409 for", ktrio.Conflict, "1"),
    ],
)
async def test_a_write_fails_as_planned(site, fault, error, stored):
    seen = []

    async def reconcile(thing, client):
        child = await client.resource(ConfigMap).get("child")
        child.data["value"] = "2"
        try:
            await client.resource(ConfigMap).replace(child)
        except error:
            seen.append(await read(client, "child"))
            raise

    plan = f"step 1: {fault} replace configmaps child"
    await explore(site, controller(reconcile), specs({}, child=1), replay=plan)
    assert seen == [stored]


async def test_a_lagging_watch_shows_a_call_that_trusts_another_cache(site):
    async def operate(client):
        async def reconcile(thing):
            if thing.status.phase is None:
                await store(client, thing, phase="Ready" if sites.get("site") else "Failed")

        async with ktrio.open_informer(client.resource(ConfigMap)) as sites:
            await ktrio.run_controller(client.resource(Thing), reconcile, watches=[(sites, nobody)])

    def nobody(_):
        return []

    async def workload(client, settle):
        await write(client, "site", 1)
        for _ in range(10):  # so that the cache has it first, if nothing lags
            await client.resource(ConfigMap).list()
        await specs({})(client, settle)

    plan = "step 1: lag the watch of configmaps"
    (failure,) = (await diverged(site, operate, workload, replay=plan)).failures
    assert failure.difference == 'Thing a: status.phase is "Failed", not "Ready"'


async def test_a_fresh_install_shows_history_unless_that_is_ignored(site):
    async def reconcile(thing, client):
        await store(client, thing, members=sorted({*thing.status.members, thing.spec.config}))

    arguments = site, controller(reconcile), specs({"config": "a"}, {"config": "b"})
    plan = "step 2: install afresh"
    (failure,) = (await diverged(*arguments, replay=plan)).failures
    assert 'Thing a: status.members.0 is "b", not "a"' in failure.difference
    await explore(*arguments, replay=plan, ignore=["Thing.status.members"])


async def test_a_plan_that_the_workload_cannot_follow_is_told(site, caplog):
    async def reconcile(thing, client):
        await write(client, "child", 1)

    async def workload(client, settle):
        await specs({})(client, settle)
        assert await read(client, "child") == "1"
        await settle()

    report = await explore(site, controller(reconcile), workload)
    assert list(report.skipped) == ["step 1: merge with the next", "step 2: install afresh"]
    assert all("the workload raised AssertionError" in why for why in report.skipped.values())
    assert "skipped 'step 2: install afresh'" in caplog.text
    assert "the explorer made this request fail" not in caplog.text


async def test_an_operator_that_a_fault_ends_is_started_again(site):
    starts = []

    async def operate(client):
        starts.append(client.namespace)
        await write(client, "at-start", 1)
        await controller(idle)(client)

    await explore(site, operate, specs({}), replay="step 0: 500 for apply configmaps at-start")
    assert starts.count(starts[-1]) == 2


async def test_tasks_are_explored_too(site):
    async def operate(client):
        async def task(thing):
            with suppress(ktrio.AlreadyExists):
                await client.resource(ConfigMap).create({"metadata": {"name": "first"}})
                await write(client, "second", 1)
            await trio.sleep_forever()

        await ktrio.run_per_object(client.resource(Thing), task)

    plan = "step 1: crash after create configmaps first"
    (failure,) = (await diverged(site, operate, specs({}), replay=plan)).failures
    assert failure.difference == "ConfigMap second is missing"
