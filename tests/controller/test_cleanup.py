"""`finalizer=` and `cleanup=`, in virtual time."""

import math
from datetime import timedelta
from functools import partial

import pytest
import trio

import ktrio
from tests.controller.memory import now, run_for

FINALIZER = "example.com/drop"
OURS = {"ours": "yes"}


class Operator:
    """Keeps one outside resource for each object."""

    def __init__(self, *, failures=0, seconds=0):
        self.outside, self.calls = set(), []
        self._failures, self._seconds = failures, seconds

    async def reconcile(self, obj):
        self.calls.append(("reconcile", now(), obj.metadata.finalizers))
        await trio.sleep(self._seconds)
        self.outside.add(obj.metadata.name)

    async def cleanup(self, obj):
        self.calls.append(("cleanup", now(), obj.data))
        if self._failures:
            self._failures -= 1
            raise RuntimeError
        self.outside.discard(obj.metadata.name)

    async def run(self, collection, finalizer=FINALIZER, **options):
        await ktrio.run_controller(
            collection, self.reconcile, finalizer=finalizer, cleanup=self.cleanup, **options
        )


@pytest.mark.parametrize("changed", [None, lambda old, new: False])
async def test_the_finalizer_comes_first_and_stays_until_cleanup_succeeds(
    autojump_clock, server, configmaps, no_jitter, changed
):
    async def script():
        await trio.sleep(10)
        server.remove("a")
        await trio.sleep(3.5)
        assert server.objects["ns", "a"]["metadata"]["finalizers"] == ["x/y", FINALIZER]

    server.put("a", finalizers=["x/y"])
    server.lag[None] = 1
    operator, retry = Operator(failures=2), ktrio.Retry(initial_delay=1)
    await run_for(60, operator.run, configmaps, changed=changed, retry=retry, script=script)
    cleanups = [("cleanup", time, {}) for time in (11, 12, 14)]
    assert operator.calls == [("reconcile", 1, ["x/y", FINALIZER]), *cleanups]
    assert server.objects["ns", "a"]["metadata"]["finalizers"] == ["x/y"]


async def test_an_object_that_was_never_ours_gets_no_call(autojump_clock, server, configmaps):
    for name, labels in {"inside": OURS, "outside": {}}.items():
        server.put(name, finalizers=["x/y"], labels=labels)
        server.remove(name)
    operator = Operator()
    await run_for(60, operator.run, configmaps.with_label("ours"))
    assert operator.calls == []
    assert {request.method for request in server.requests} == {"GET"}


@pytest.mark.parametrize("down", [False, True])
async def test_an_object_that_left_the_filter_is_cleaned_up_when_it_is_deleted(
    autojump_clock, server, configmaps, down
):
    async def script():
        await trio.sleep(10)
        server.put("a", labels={"ours": None})
        await trio.sleep(10)
        assert operator.outside == {"a"}
        server.remove("a")

    server.put("a", labels=OURS, data={"id": "7"})
    operator, ours = Operator(), configmaps.with_label("ours")
    await run_for(1, operator.run, ours)
    if down:
        await script()
    await run_for(60, operator.run, ours, script=None if down else script)
    assert operator.calls[-1] == ("cleanup", 21, {"id": "7"})
    assert (operator.outside, server.objects) == (set(), {})


async def test_no_reconcile_follows_the_cleanup_though_the_filtered_cache_lags(
    autojump_clock, server, configmaps
):
    async def script():
        await trio.sleep(1)
        server.put("a", labels=OURS)
        await trio.sleep(1)
        server.remove("a")

    server.put("a", finalizers=[FINALIZER])
    server.lag["ours"] = 5
    operator = Operator()
    await run_for(60, operator.run, configmaps.with_label("ours"), script=script)
    assert [call[:2] for call in operator.calls] == [("cleanup", 2)]


async def test_shards_with_a_finalizer_each_leave_nothing_behind(
    autojump_clock, server, configmaps
):
    server.put("a", labels={"left": "yes"})
    operator = Operator(seconds=5)
    async with trio.open_nursery() as nursery:
        for shard in ("left", "right"):
            run = partial(operator.run, finalizer=f"example.com/{shard}")
            nursery.start_soon(run, configmaps.with_label(shard))
        await trio.sleep(10)
        server.put("a", labels={"left": None, "right": "yes"})
        await trio.sleep(1)
        server.remove("a")  # the old shard cleans up while the new one is still at work
        await trio.sleep(60)
        nursery.cancel_scope.cancel()
    assert [time for what, time, _ in operator.calls if what == "cleanup"] == [11, 15]
    assert (operator.outside, server.objects) == (set(), {})


async def test_a_filter_that_nothing_can_leave_needs_no_second_watch(
    autojump_clock, server, configmaps
):
    await run_for(1, Operator().run, configmaps.with_name("a"))
    assert sum("watch" in request.url.params for request in server.requests) == 1


@pytest.mark.parametrize(
    ("ask", "again_at"),
    [
        (30, 40),
        (timedelta(seconds=30), 40),
        (ktrio.Later(30), 40),
        (ktrio.Later(), 50),
        (ktrio.Stalled("Locked"), 50),
    ],
)
async def test_a_cleanup_that_is_not_done_keeps_the_finalizer(
    autojump_clock, server, configmaps, ask, again_at
):
    times = []

    async def cleanup(_):
        times.append(now())
        if len(times) == 1 and isinstance(ask, Exception):
            raise ask
        return ask if len(times) == 1 else "what a call of the cloud gave"

    async def script():
        await trio.sleep(10)
        server.remove("a")
        await trio.sleep(29)
        assert server.objects["ns", "a"]["metadata"]["finalizers"] == [FINALIZER]
        await trio.sleep(11)
        if server.objects:
            server.put("a", labels={"unlocked": "yes"})

    server.put("a")
    options = {"finalizer": FINALIZER, "cleanup": cleanup, "script": script}
    await run_for(100, ktrio.run_controller, configmaps, Operator().reconcile, **options)
    assert (times, server.objects) == ([10, again_at], {})


@pytest.mark.parametrize("filtered", [False, True])
async def test_an_object_that_goes_with_the_finalizer_on_is_cleaned_up_before_its_successor(
    autojump_clock, server, configmaps, no_jitter, filtered
):
    async def script():
        await trio.sleep(10)
        server.vanish("a")
        server.put("a", labels=OURS)

    server.put("a", labels=OURS, data={"id": "7"})
    operator, retry = Operator(failures=2), ktrio.Retry(initial_delay=1)
    collection = configmaps.with_label("ours") if filtered else configmaps
    await run_for(60, operator.run, collection, retry=retry, script=script)
    assert [call[0] for call in operator.calls] == ["reconcile", *["cleanup"] * 3, "reconcile"]
    assert (operator.calls[3][2], operator.outside) == ({"id": "7"}, {"a"})


async def test_a_controller_that_stops_looks_for_such_objects_first(
    autojump_clock, server, configmaps
):
    async def script():
        await trio.sleep(5)
        server.lag[None] = math.inf
        server.vanish("a")

    server.put("a")
    operator = Operator()
    await run_for(10, operator.run, configmaps, grace_period=20, script=script)
    assert ([call[0] for call in operator.calls], operator.outside) == (
        ["reconcile", "cleanup"],
        set(),
    )


async def test_an_object_whose_finalizer_someone_took_off_is_let_go(
    autojump_clock, server, configmaps
):
    async def script():
        await trio.sleep(10)
        server.remove("a")
        await trio.sleep(10)
        server.put("a", finalizers=None)

    server.put("a")
    operator = Operator(failures=1000)
    await run_for(600, operator.run, configmaps, script=script)
    assert max(time for _, time, _ in operator.calls) < 20


@pytest.mark.parametrize("moved", [False, True])
async def test_controllers_that_share_a_finalizer_leave_each_others_objects_alone(
    autojump_clock, server, configmaps, moved
):
    blue, green = Operator(), Operator()
    if moved:
        server.put("a", labels={"green": "yes"})
        await run_for(10, green.run, configmaps.with_label("green"))
    server.put("a", labels={"blue": "yes", "green": None})
    await run_for(10, blue.run, configmaps.with_label("blue"))
    server.put("a", labels={"blue": None})
    server.remove("a")
    await run_for(10, green.run, configmaps.with_label("green"))
    assert ("cleanup" in [call[0] for call in green.calls], len(server.objects)) == (False, 1)
    await run_for(10, blue.run, configmaps.with_label("blue"))
    assert (blue.outside, server.objects) == (set(), {})


async def test_filters_that_overlap_do_not_fight_over_an_object(autojump_clock, server, configmaps):
    server.put("a", labels={"blue": "yes", "green": "yes"})
    async with trio.open_nursery() as nursery:
        for colour in ("blue", "green"):
            nursery.start_soon(run_for, 60, Operator().run, configmaps.with_label(colour))
    assert sum(request.method == "PATCH" for request in server.requests) < 6


@pytest.mark.parametrize("leaves", [False, True])
async def test_an_object_with_only_the_finalizer_of_an_earlier_release_is_served(
    autojump_clock, server, configmaps, leaves
):
    def without_annotations(obj):
        obj.metadata.annotations.clear()

    server.put("a", labels={} if leaves else OURS, finalizers=[FINALIZER])
    operator, ours = Operator(), configmaps.with_label("ours")
    async with ktrio.open_informer(ours, transform=without_annotations) as cache:
        await run_for(10, operator.run, cache, changed=lambda old, new: False)
        assert operator.outside == (set() if leaves else {"a"})
        server.remove("a")
        await run_for(10, operator.run, cache)
    assert (operator.calls[-1][0], server.objects) == ("cleanup", {})


@pytest.mark.parametrize("name", ["cleanup", "orphan"])
async def test_a_finalizer_that_the_kind_refuses_is_an_error_at_the_start(configmaps, name):
    with pytest.raises(ValueError, match="finalizer must be a name"):
        await Operator().run(configmaps, finalizer=name)


async def test_an_old_object_that_a_list_lacks_is_not_taken_for_a_raced_delete(
    autojump_clock, server, configmaps
):
    """As after a restored backup, when the outside resource may be all that is left of it."""

    async def script():
        await trio.sleep(600)
        server.lag[None] = math.inf
        server.vanish("a")
        server.expire()

    server.put("a")
    operator = Operator()
    await run_for(1200, operator.run, configmaps, script=script)
    assert operator.outside == {"a"}
