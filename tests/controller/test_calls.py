"""What surrounds a call: timers, context, errors, triggers and draining. In virtual time."""

import logging
import math
from contextlib import nullcontext
from contextvars import ContextVar
from datetime import timedelta
from functools import partial

import pytest
import trio

import ktrio
from ktrio import notices
from tests.controller.memory import now, run_for
from tests.controller.test_controller import taking
from tests.typecheck import mypy


class Told(list):
    __call__ = list.append

    def of(self, kind):
        return [notice for notice in self if isinstance(notice, kind)]

    def statistics(self):
        return self.of(notices.ControllerStarted)[0].queue.statistics()


async def fail(_):
    raise ktrio.ServerError("down")


@pytest.mark.parametrize("deleted", [True, False])
async def test_a_key_that_fails_at_every_change_runs_up_no_debt_for_others(
    autojump_clock, server, configmaps, deleted
):
    told = Told()

    async def script():
        for number in range(200):
            server.put("noisy", data={"n": str(number)})
            await trio.sleep(0.02)
        if deleted:
            server.remove("noisy")
        server.put("other")

    await run_for(5, ktrio.run_controller, configmaps, fail, on_notice=told, script=script)
    assert next(n.delay for n in told.of(notices.Reconciled) if n.key == "ns/other") <= 0.005


@pytest.mark.parametrize("seconds_per_call", [0, 5])
async def test_timers_and_backoff_end_with_their_objects(
    autojump_clock, server, configmaps, seconds_per_call
):
    told, names = Told(), [f"n{number}" for number in range(50)]

    async def reconcile(obj):
        await trio.sleep(seconds_per_call)
        return await fail(obj) if obj.metadata.name < "n3" else timedelta(days=1)

    async def script():
        for change in (server.put, server.remove):
            for name in names:
                change(name)
            await trio.sleep(1)

    options = {"retry": ktrio.Retry(initial_delay=1000, max_delay=1000), "workers": 50}
    await run_for(
        10, ktrio.run_controller, configmaps, reconcile, on_notice=told, script=script, **options
    )
    assert len(told.of(notices.Reconciled)) == 50
    assert told.statistics() == ktrio.QueueStatistics(ready=0, delayed=0, in_progress=0, failing=0)


async def test_a_successor_does_not_inherit_the_backoff(
    autojump_clock, server, configmaps, no_jitter
):
    told = Told()

    async def script():
        server.put("a")
        await trio.sleep(10)
        server.remove("a")
        server.put("a")

    retry = ktrio.Retry(initial_delay=1)
    await run_for(
        10.5, ktrio.run_controller, configmaps, fail, retry=retry, on_notice=told, script=script
    )
    assert [notice.delay for notice in told.of(notices.Reconciled)][:5] == [1, 2, 4, 8, 1]


@pytest.mark.parametrize(
    ("later", "expected"), [(None, [0, 1]), (timedelta(seconds=9), [0, 1, 10])]
)
async def test_what_a_call_returns_replaces_the_timer_of_the_last(
    autojump_clock, server, configmaps, later, expected
):
    times, results = [], iter([5, later, None])

    async def reconcile(_):
        times.append(now())
        return next(results)

    async def script():
        await trio.sleep(1)
        server.put("a", data={"k": "v"})

    server.put("a")
    await run_for(20, ktrio.run_controller, configmaps, reconcile, script=script)
    assert times == expected


async def test_each_call_has_a_fresh_context_and_its_records_name_it(
    autojump_clock, server, configmaps, caplog
):
    tenant, seen = ContextVar("tenant"), []
    tenant.set("the caller's")

    async def reconcile(obj):
        seen.append(tenant.get())
        tenant.set(obj.metadata.name)
        raise RuntimeError

    server.put("a")
    server.put("b")
    retry = ktrio.Retry(max_attempts=1)
    await run_for(1, ktrio.run_controller, configmaps, reconcile, retry=retry, name="mine")
    assert seen == ["the caller's"] * 2
    assert [(r.controller, r.key) for r in caplog.records] == [("mine", "ns/a"), ("mine", "ns/b")]


@pytest.mark.parametrize(
    ("errors", "level", "told_as"),
    [
        ([ktrio.Conflict], "INFO", ktrio.Conflict),
        ([ktrio.Conflict, ktrio.Conflict], "INFO", ktrio.Conflict),
        ([ktrio.Conflict, KeyError], "ERROR", ExceptionGroup),
    ],
)
async def test_a_conflict_in_a_nursery_is_as_a_bare_one(
    autojump_clock, server, configmaps, caplog, errors, level, told_as
):
    async def throw(error):
        raise error("stale")

    async def reconcile(_):
        async with trio.open_nursery() as nursery:
            for error in errors:
                nursery.start_soon(throw, error)

    caplog.set_level(logging.INFO, "ktrio")
    server.put("a")
    told = Told()
    await run_for(0.001, ktrio.run_controller, configmaps, reconcile, on_notice=told)
    [record] = [record for record in caplog.records if "stale" in record.message]
    assert (record.levelname, "\n" in record.message) == (level, level == "ERROR")
    assert type(told.of(notices.Reconciled)[0].error) is told_as


@pytest.mark.parametrize("grace_period", [0, 20])
async def test_calls_that_never_wait_starve_nobody_and_none_follows_a_cancellation(
    autojump_clock, server, configmaps, grace_period
):
    calls = []

    async def reconcile(obj):
        calls.append(obj.metadata.name)
        return 0

    server.put("a")
    async with trio.open_nursery() as nursery:
        run = partial(ktrio.run_controller, grace_period=grace_period)
        await nursery.start(run, configmaps, reconcile)
        server.put("b")
        while "b" not in calls[-2:]:
            assert len(calls) < 1000
            await trio.lowlevel.checkpoint()
        nursery.cancel_scope.cancel()
        before = len(calls)
    assert len(calls) == before


async def test_a_hung_call_shows_in_the_statistics(autojump_clock, server, configmaps):
    told, seen = Told(), []

    async def script():
        await trio.sleep(7)
        seen.append(told.statistics())

    server.put("a")
    hang = taking(math.inf)
    await run_for(8, ktrio.run_controller, configmaps, hang, on_notice=told, script=script)
    assert [(s.in_progress, s.longest_in_progress) for s in seen] == [(1, 7)]


async def test_triggers_wake_objects_and_may_end(autojump_clock, server, configmaps):
    send, receive = trio.open_memory_channel(0)
    calls = []

    async def reconcile(obj):
        calls.append(now())

    async def script():
        async with send:
            for target in (
                ktrio.ObjectKey("ns", "a"),
                ktrio.ObjectKey("ns", "missing"),
                await configmaps.get("a"),
            ):
                await trio.sleep(1)
                await send.send(target)
        await trio.sleep(1)
        server.put("a", data={"k": "v"})

    server.put("a")
    await run_for(9, ktrio.run_controller, configmaps, reconcile, triggers=receive, script=script)
    assert calls == [0, 1, 3, 4]


async def test_a_trigger_that_names_nothing_is_raised(autojump_clock, configmaps):
    send, receive = trio.open_memory_channel(1)
    send.send_nowait(7)
    with pytest.raises(TypeError, match="`triggers` must give objects"):
        await ktrio.run_controller(configmaps, fail, triggers=receive)


async def test_on_error_keeps_one_bad_object_from_ending_the_controller(
    autojump_clock, server, configmaps
):
    calls, errors = [], []

    async def reconcile(obj):
        calls.append((now(), obj.metadata.name))

    async def script():
        await trio.sleep(1)
        server.put("a", data={"k": "v"})

    server.put("a", labels={"owner": "yes"})
    server.put("bad")
    await run_for(
        2,
        ktrio.run_controller,
        configmaps.with_label("owner"),
        reconcile,
        changed=lambda old, new: 1 / 0,
        watches=[ktrio.related(configmaps.with_name("bad"), lambda obj: [obj.data["missing"]])],
        on_error=lambda error, obj: errors.append((type(error), obj.metadata.name)),
        script=script,
    )
    assert calls == [(0, "a"), (1, "a")]
    assert errors == [(KeyError, "bad"), (ZeroDivisionError, "a")]


async def test_once_cancelled_calls_get_the_grace_period_and_none_begins(
    autojump_clock, server, configmaps, caplog
):
    ended, told = {}, Told()

    async def reconcile(obj):
        try:
            await trio.sleep(int(obj.data["seconds"]))
            await configmaps.patch_merge(obj.metadata.name, {"data": {"done": "yes"}})
        finally:
            ended[obj.metadata.name] = now()

    for name, seconds in {"quick": 5, "slow": 100, "queued": 0}.items():
        server.put(name, data={"seconds": str(seconds)})
    options = {"workers": 2, "grace_period": 20, "on_notice": told}
    await run_for(1, ktrio.run_controller, configmaps, reconcile, **options)
    assert (ended, now(), caplog.records) == ({"quick": 5, "slow": 21}, 21, [])
    assert server.objects["ns", "quick"]["data"]["done"] == "yes"
    assert [notice.key for notice in told.of(notices.Reconciled)] == ["ns/quick"]


async def test_draining_takes_no_longer_than_the_calls(autojump_clock, server, configmaps):
    server.put("a")
    await run_for(1, ktrio.run_controller, configmaps, taking(3), grace_period=20)
    assert now() == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"finalizer": "example.com/x"}, "give both"),
        ({"cleanup": fail}, "give both"),
        ({"finalizer": "two words", "cleanup": fail}, "finalizer must be a name"),
        ({"finalizer": "example.com/x", "cleanup": 3}, "cleanup must be a function"),
        ({"grace_period": -1}, "grace_period"),
        ({"triggers": ["a"]}, "triggers must be an async iterable"),
        ({"on_error": fail}, "on_error must be a plain function"),
    ],
)
async def test_bad_options_are_refused_before_any_request(
    autojump_clock, server, configmaps, options, message
):
    with pytest.raises(ValueError, match=message):
        await ktrio.run_controller(configmaps, fail, **options)
    assert server.requests == []


@pytest.mark.parametrize("option", ["owns", "watches"])
async def test_a_collection_in_place_of_a_list_is_refused(configmaps, option):
    with pytest.raises(ValueError, match=f"{option} takes a list"):
        await ktrio.run_controller(configmaps, fail, **{option: configmaps})


TYPED = """
import ktrio
from ktrio.models.core_v1 import Pod, Secret

def of_a_pod(pod: Pod) -> list[str]: return []
async def reconcile(pod: Pod) -> None: ...

async def main(pods: ktrio.Collection[Pod], secrets: ktrio.Collection[Secret]) -> None:
    fitting = ktrio.related(pods, of_a_pod), ktrio.related(secrets, lambda s: [s.type])
    await ktrio.run_controller(pods, reconcile, watches=fitting)
    await ktrio.run_controller(pods, reconcile, watches=[ktrio.related(secrets, of_a_pod)])
"""


def test_mypy_catches_a_function_of_the_wrong_kind_in_watches(tmp_path, tmp_path_factory):
    program = tmp_path / "typed.py"
    program.write_text(TYPED)
    output = mypy(program, tmp_path_factory)
    assert [line.split(":")[1] for line in output.splitlines() if "error:" in line] == ["11"]


@pytest.mark.parametrize("in_a_nursery", [False, True])
@pytest.mark.parametrize(
    ("outcome", "times", "level"),
    [
        (ktrio.Later(30, reason="Seeding"), [0, 30, 50, 80], None),
        (ktrio.Later(timedelta(seconds=30)), [0, 30, 50, 80], None),
        (ktrio.Later(), [0, 50], None),
        (ktrio.Stalled("BadVersion", "why"), [0, 50], "WARNING"),
    ],
)
async def test_later_and_stalled_are_no_failures(
    autojump_clock, server, configmaps, caplog, outcome, times, level, in_a_nursery
):
    told, seen = Told(), []

    async def reconcile(_):
        seen.append(now())
        async with trio.open_nursery() if in_a_nursery else nullcontext():
            raise outcome

    async def script():
        await trio.sleep(50)
        server.put("a", data={"k": "v"})

    server.put("a")
    await run_for(100, ktrio.run_controller, configmaps, reconcile, on_notice=told, script=script)
    assert seen == times
    assert {(n.error, n.outcome) for n in told.of(notices.Reconciled)} == {(None, outcome)}
    assert outcome.reason in str(told.of(notices.Reconciled)[0])
    assert ({r.levelname for r in caplog.records}, told.statistics().failing) == (
        {level} - {None},
        0,
    )


async def test_a_stalled_object_is_not_woken_by_its_own_write(autojump_clock, server, configmaps):
    times = []

    async def reconcile(_):
        times.append(now())
        await configmaps.patch_merge("a", {"metadata": {"annotations": {"n": str(len(times))}}})
        raise ktrio.Stalled("Bad")

    server.put("a")
    await run_for(100, ktrio.run_controller, configmaps, reconcile)
    assert times == [0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: ktrio.Later("soon"),
        lambda: ktrio.Later(math.nan),
        lambda: ktrio.Stalled("two words"),
    ],
)
def test_a_bad_outcome_is_refused_where_it_is_made(make):
    with pytest.raises((TypeError, ValueError), match=r"seconds|CamelCase"):
        make()


async def test_changes_go_before_the_first_list_and_starve_none_of_it(
    autojump_clock, server, configmaps
):
    names = []

    async def reconcile(obj):
        names.append(obj.metadata.name)
        await trio.sleep(0.1)
        return 0.05 if obj.metadata.name.startswith("new") else None

    async def script():
        await trio.sleep(0.25)
        for number in range(3):
            server.put(f"new{number}")

    for number in range(200):
        server.put(f"old{number}")
    await run_for(81, ktrio.run_controller, configmaps, reconcile, script=script)
    assert names.index("new0") == 3
    assert len(set(names)) == 203


async def test_and_before_a_resync(autojump_clock, server, configmaps):
    names = []

    async def reconcile(obj):
        names.append(obj.metadata.name)
        await trio.sleep(0.1)

    async def script():
        await trio.sleep(60.05)
        server.put("old199", data={"k": "v"})

    for number in range(200):
        server.put(f"old{number}")
    async with ktrio.open_informer(configmaps, resync_interval=60) as cache:
        await run_for(100, ktrio.run_controller, cache, reconcile, script=script)
    assert (names[200:].index("old199"), len(names)) == (1, 400)


async def test_owns_follows_the_controllers_namespaces_unless_it_names_its_own(
    autojump_clock, server, configmaps
):
    owners = configmaps.all_namespaces().with_label("owner")
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": "any"}

    async def reconcile(_):
        times.append(now())

    async def script():
        await trio.sleep(5)
        server.remove("child", namespace="far")

    times = []
    server.put("a", namespace="far", labels={"owner": "yes"})
    server.put("child", namespace="far", ownerReferences=[reference])
    await run_for(10, ktrio.run_controller, owners, reconcile, owns=[configmaps], script=script)
    assert times == [0, 5]
    async with ktrio.open_informer(configmaps) as cache:
        with pytest.raises(ValueError, match="would miss the children"):
            await ktrio.run_controller(owners, reconcile, owns=[cache])
