"""`finalizer=` and `cleanup=`, in virtual time."""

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
