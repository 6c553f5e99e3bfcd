"""`run_per_object`, in virtual time."""

import random
from functools import partial

import pytest
import trio

import ktrio
from ktrio import notices
from tests.controller.memory import now, run_for

FINALIZER = "example.com/drop"


def recording(spans, *, slow_exit=0):
    async def task(obj):
        began = now()
        try:
            await trio.sleep_forever()
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(slow_exit)
            spans.append((obj.data.get("v"), began, now()))

    return task


def every_ten_seconds(*changes):
    async def script():
        for change in changes:
            await trio.sleep(10)
            change()

    return script


ENDINGS = {
    "deleted": lambda server: server.remove("a"),
    "left the filter": lambda server: server.put("a", labels={"ours": None}),
}


@pytest.mark.parametrize("finalizers", [[], ["x/y"]])
@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
async def test_a_task_follows_its_object(autojump_clock, server, configmaps, end, finalizers):
    server.put("a", data={"v": "1"}, labels={"ours": "yes"}, finalizers=finalizers)
    script = every_ten_seconds(
        partial(server.put, "a", annotations={"no": "matter"}),
        partial(server.put, "a", data={"v": "2"}),
        partial(end, server),
    )
    spans, ours = [], configmaps.with_label("ours")
    await run_for(60, ktrio.run_per_object, ours, recording(spans, slow_exit=2), script=script)
    assert spans == [("1", 0, 22), ("2", 22, 32)]


async def test_neither_a_resync_a_relist_nor_an_event_that_it_knows_restarts_it(
    autojump_clock, server, configmaps
):
    def burst():
        for number in range(2, 20):
            server.put("a", data={"v": str(number)})
        server.expire()

    server.put("a", data={"v": "1"})
    spans, script = [], every_ten_seconds(server.expire, burst)
    async with ktrio.open_informer(configmaps, resync_interval=3) as cache:
        await run_for(60, ktrio.run_per_object, cache, recording(spans), script=script)
    assert [value for value, _, _ in spans] == ["1", "19"]


async def test_one_that_returns_waits_for_a_change(autojump_clock, server, configmaps):
    starts = []

    async def task(obj):
        starts.append(now())
        return 1  # no delay, as it would be from a reconcile

    server.put("a")
    script = every_ten_seconds(
        partial(server.put, "a", labels={"no": "matter"}), partial(server.put, "a", data={"v": "2"})
    )
    await run_for(60, ktrio.run_per_object, configmaps, task, script=script)
    assert starts == [0, 20]


async def test_one_that_raises_backs_off_alone_and_anew_after_a_healthy_spell(
    autojump_clock, server, configmaps, no_jitter
):
    told, lives = [], iter([0, 0, 0, 70, 0, 1000])

    async def task(obj):
        await trio.sleep(next(lives) if obj.metadata.name == "bad" else 1000)
        raise RuntimeError

    server.put("bad")
    server.put("good")
    options = {"retry": ktrio.Retry(initial_delay=1), "on_notice": told.append}
    await run_for(85, ktrio.run_per_object, configmaps, task, **options)
    stopped = [notice for notice in told if isinstance(notice, notices.TaskStopped)]
    assert [n.delay for n in stopped if n.key == "ns/bad"] == [1, 2, 4, 1, 2, None]
    assert [(n.duration, n.error) for n in stopped if n.key == "ns/good"] == [(85, None)]
    assert sum(isinstance(notice, notices.TaskStarted) for notice in told) == len(stopped)


async def test_a_restarted_task_sees_what_the_last_one_wrote(autojump_clock, server, configmaps):
    made = []

    async def task(obj):
        if "id" not in obj.metadata.annotations:
            made.append(now())
            await configmaps.patch_merge("a", {"metadata": {"annotations": {"id": "1"}}})
            raise RuntimeError

    server.put("a")
    server.lag[None] = 5
    await run_for(60, ktrio.run_per_object, configmaps, task)
    assert made == [0]


async def test_cleanup_runs_after_the_task_has_ended(autojump_clock, server, configmaps):
    spans, cleaned = [], []

    async def cleanup(obj):
        cleaned.append(now())

    server.put("a")
    server.lag[None] = 1
    options = {"finalizer": FINALIZER, "cleanup": cleanup}
    script = every_ten_seconds(partial(server.remove, "a"))
    task = recording(spans, slow_exit=5)
    await run_for(60, ktrio.run_per_object, configmaps, task, script=script, **options)
    assert (spans, cleaned, server.objects) == ([(None, 1, 16)], [16], {})


async def test_only_a_task_that_will_not_end_counts_as_in_progress(
    autojump_clock, server, configmaps
):
    told, seen = [], []

    def look():
        [started] = [notice for notice in told if isinstance(notice, notices.ControllerStarted)]
        statistics = started.queue.statistics()
        seen.append((statistics.in_progress, statistics.longest_in_progress))

    server.put("a")
    script = every_ten_seconds(look, partial(server.remove, "a"), look)
    task = recording([], slow_exit=15)
    await run_for(60, ktrio.run_per_object, configmaps, task, on_notice=told.append, script=script)
    assert seen == [(0, 0), (1, 10)]


@pytest.mark.parametrize("seed", range(16))
async def test_whatever_happens_each_living_object_has_one_task_and_no_other_has_any(
    autojump_clock, server, configmaps, seed
):
    chance, names, with_cleanup = random.Random(seed), "abcd", seed % 2
    running, cleaned, started, faults = {}, set(), set(), []
    calm = False

    async def task(obj):
        name, uid = obj.metadata.name, obj.metadata.uid
        if name in running or uid in cleaned:
            faults.append(f"a task for {name} beside {running}, or after its cleanup")
        running[name] = uid, obj.metadata.generation
        started.add(uid)
        try:
            if not calm and chance.random() < 0.3:
                await trio.sleep(chance.random())
                raise ktrio.ServerError("failed")
            await trio.sleep_forever()
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(chance.choice([0, 0, 0.5]))
            running.pop(name, None)

    async def cleanup(obj):
        if obj.metadata.name in running:
            faults.append(f"cleanup of {obj.metadata.name} beside its task")
        await trio.sleep(chance.random())
        if not calm and chance.random() < 0.3:
            raise ktrio.ServerError("failed")
        cleaned.add(obj.metadata.uid)

    def disturb():
        name, roll = chance.choice(names), chance.random()
        if roll < 0.05:
            server.expire()
        elif roll < 0.2:
            server.lag[chance.choice(["ours", None])] = chance.choice([0, 0, 0.3, 2])
        elif roll < 0.4 and ("ns", name) in server.objects:
            server.remove(name)
        else:
            label = "yes" if chance.random() < 0.8 else None
            server.put(name, data={"v": str(chance.randrange(3))}, labels={"ours": label})

    options = {"finalizer": FINALIZER, "cleanup": cleanup} if with_cleanup else {}
    run = partial(ktrio.run_per_object, retry=ktrio.Retry(max_delay=2), **options)
    async with trio.open_nursery() as nursery:
        await nursery.start(run, configmaps.with_label("ours"), task)
        for _ in range(3):
            calm = False
            for _ in range(50):
                disturb()
                if pause := chance.choice([0, 0, 0.01, 0.4, 1]):
                    await trio.sleep(pause)
            calm = True
            await trio.sleep(80)
            stored = [obj["metadata"] for obj in server.objects.values()]
            living = [m for m in stored if "ours" in m["labels"]]
            assert running == {m["name"]: (m["uid"], m["generation"]) for m in living}
            assert not any("deletionTimestamp" in metadata for metadata in stored)
            assert not with_cleanup or started - {m["uid"] for m in stored} <= cleaned
        nursery.cancel_scope.cancel()
    assert (faults, running) == ([], {})
    assert len(started) > 3


@pytest.mark.parametrize("returns", [False, True])
@pytest.mark.parametrize(("lag", "reply_delay"), [(0.25, 0), (0, 0.25)])
async def test_its_own_annotation_does_not_restart_it_but_anothers_does(
    autojump_clock, server, configmaps, lag, reply_delay, returns
):
    starts = []

    async def task(obj):
        starts.append(round(now()))
        await configmaps.patch_merge("a", {"metadata": {"annotations": {"n": str(len(starts))}}})
        await trio.sleep(0 if returns else 1000)

    server.lag[None], server.reply_delay, server.has_generation = lag, reply_delay, False
    server.put("a")
    script = every_ten_seconds(partial(server.put, "a", labels={"by": "another"}))
    await run_for(60, ktrio.run_per_object, configmaps, task, script=script)
    assert starts == [0, 10]


@pytest.mark.parametrize(
    ("outcome", "expected"), [(ktrio.Later(7), [0, 7, 10, 17]), (ktrio.Stalled("Bad"), [0, 10])]
)
async def test_later_and_stalled_say_when_it_starts_again(
    autojump_clock, server, configmaps, outcome, expected
):
    starts, told = [], []

    async def task(obj):
        starts.append(now())
        raise outcome

    server.put("a")
    script = every_ten_seconds(partial(server.put, "a", data={"v": "2"}))
    await run_for(20, ktrio.run_per_object, configmaps, task, script=script, on_notice=told.append)
    stopped = {(n.error, n.outcome) for n in told if isinstance(n, notices.TaskStopped)}
    assert (starts, stopped) == (expected, {(None, outcome)})
