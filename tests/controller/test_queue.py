"""The work queue, in virtual time."""

import math
import random
import tracemalloc

import pytest
import trio
from trio.testing import assert_checkpoints, wait_all_tasks_blocked

from ktrio import Retry, WorkQueue


async def drain(queue, seconds=10_000):
    """Each key that comes in so many seconds, with its time."""
    taken = []
    with trio.move_on_after(seconds):
        while True:
            async with queue.take() as key:
                taken.append((key, trio.current_time()))
    return taken


async def test_keys_come_in_order_and_a_waiting_key_is_merged(autojump_clock):
    queue = WorkQueue()
    for key in "abacb":
        queue.add(key)
    assert len(queue) == 3
    assert await drain(queue) == [("a", 0), ("b", 0), ("c", 0)]


async def test_a_key_added_while_held_comes_once_more_and_only_afterwards(autojump_clock):
    queue = WorkQueue()
    queue.add("a")
    async with queue.take():
        queue.add("a")
        queue.add("a")
        queue.add("a", after=1)
        assert await drain(queue, 5) == []
    assert await drain(queue) == [("a", 5)]


async def test_no_key_is_with_two_workers_and_no_add_is_lost(autojump_clock):
    queue, rng = WorkQueue(), random.Random(1)
    held, wanted, started, busiest = set(), {}, {}, 0

    async def work():
        nonlocal busiest
        while True:
            async with queue.take() as key:
                assert key not in held
                held.add(key)
                started[key], busiest = trio.current_time(), max(busiest, len(held))
                await trio.sleep(rng.random())
                held.remove(key)

    async with trio.open_nursery() as nursery:
        for _ in range(4):
            nursery.start_soon(work)
        for _ in range(1000):
            key = rng.randrange(8)
            queue.add(key, after=rng.choice([0, rng.random()]))
            wanted[key] = trio.current_time()
            await trio.sleep(rng.random() / 5)
        await trio.sleep(60)
        nursery.cancel_scope.cancel()
    assert busiest == 4
    assert all(started[key] >= time for key, time in wanted.items())


@pytest.mark.parametrize("delays", [(3, 7), (7, 3), (7, 3, 5, 3)])
async def test_the_earliest_delay_wins(autojump_clock, delays):
    queue = WorkQueue()
    for delay in delays:
        queue.add("a", after=delay)
    assert await drain(queue) == [("a", 3)]


async def test_an_immediate_add_leaves_a_delayed_one_standing(autojump_clock):
    queue = WorkQueue()
    queue.add("a", after=5)
    queue.add("a")
    assert await drain(queue) == [("a", 0), ("a", 5)]


async def test_a_sleeping_worker_wakes_for_an_earlier_key(autojump_clock, nursery):
    queue = WorkQueue()
    queue.add("late", after=100)

    async def add():
        await trio.sleep(1)
        queue.add("soon", after=1)

    nursery.start_soon(add)
    assert await drain(queue) == [("soon", 2), ("late", 100)]


async def test_a_key_that_came_due_goes_before_one_added_later(autojump_clock):
    queue = WorkQueue()
    queue.add(1, after=1)
    queue.add("not comparable with 1", after=1)
    await trio.sleep(2)
    queue.add("new")
    assert [key for key, _ in await drain(queue)] == [1, "not comparable with 1", "new"]


async def test_superseded_delays_do_not_pile_up(autojump_clock):
    queue = WorkQueue()
    queue.add("other", after=1)
    tracemalloc.start()
    try:
        for seconds in range(20_000, 1, -1):
            queue.add("a", after=seconds)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 200_000  # all of them would take 2 MB
    assert await drain(queue, 30_000) == [("other", 1), ("a", 2)]


async def test_backoff_doubles_to_its_cap_per_key_until_forgotten(autojump_clock, no_jitter):
    queue = WorkQueue()
    delays = [queue.retry("a") for _ in range(20)]
    assert delays == [min(0.005 * 2**n, 1000) for n in range(20)]
    assert queue.retry("b") == 0.005
    queue.forget("a")
    assert queue.retry("a") == 0.005
    assert await drain(queue) == [("a", 0.005), ("b", 0.005)]


async def test_a_key_is_dropped_after_max_attempts(autojump_clock, no_jitter):
    queue = WorkQueue(retry=Retry(max_attempts=3, initial_delay=1))
    assert [queue.retry("a") for _ in range(4)] == [1, 2, None, 1]


async def test_retries_of_all_keys_share_a_bucket_that_refills(autojump_clock, no_jitter):
    queue = WorkQueue()
    for _ in range(2):
        delays = [queue.retry(object()) for _ in range(120)]
        assert delays == pytest.approx([0.005] * 100 + [n / 10 for n in range(1, 21)])
        assert len(await drain(queue, 1.05)) == 110
        await drain(queue, 60)


async def test_take_is_a_checkpoint_and_a_cancelled_one_takes_nothing(autojump_clock):
    queue = WorkQueue()
    queue.add("a")
    with trio.CancelScope() as scope:
        scope.cancel()
        async with queue.take():
            pytest.fail("entered")
    with assert_checkpoints():
        async with queue.take() as key:
            assert key == "a"


async def test_cancelling_the_worker_that_was_woken_strands_no_key(autojump_clock, nursery):
    queue, taken = WorkQueue(), []

    async def work(scope):
        with scope:
            async with queue.take() as key:
                taken.append(key)

    first = trio.CancelScope()
    for scope in (first, trio.CancelScope()):
        nursery.start_soon(work, scope)
        await wait_all_tasks_blocked()
    queue.add("a")
    first.cancel()
    await wait_all_tasks_blocked()
    assert taken == ["a"]


async def test_a_block_that_raises_gives_the_key_back(autojump_clock):
    queue = WorkQueue()
    queue.add("a")
    with pytest.raises(ZeroDivisionError):
        async with queue.take():
            _ = 1 / 0
    queue.add("a")
    assert await drain(queue) == [("a", 0)]


async def test_statistics_can_be_read_from_another_thread(autojump_clock):
    queue = WorkQueue()
    for key in "abcd":
        queue.add(key)
    queue.add("e", after=1)
    queue.retry("f")
    async with queue.take():
        counts = await trio.to_thread.run_sync(queue.statistics)
    assert (counts.ready, counts.delayed, counts.in_progress, counts.failing) == (3, 2, 1, 1)


@pytest.mark.parametrize("after", [-1, math.nan, math.inf])
async def test_a_bad_delay_is_refused(autojump_clock, after):
    with pytest.raises(ValueError, match="delay"):
        WorkQueue().add("a", after=after)


@pytest.mark.parametrize("option", ["retry_rate", "retry_burst"])
async def test_a_bad_limit_is_refused(autojump_clock, option):
    with pytest.raises(ValueError, match=option):
        WorkQueue(**{option: 0})


async def test_a_key_that_is_due_counts_though_every_worker_is_busy(autojump_clock):
    queue = WorkQueue()
    queue.add("busy")
    queue.add("ready")
    for key, after in {"busy": 1, "ready": 1, "due": 1, "later": 9}.items():
        queue.add(key, after=after)
    async with queue.take():
        await trio.sleep(2)
        seen = await trio.to_thread.run_sync(lambda: (len(queue), queue.statistics()))
        assert (seen[0], seen[1].ready, seen[1].delayed) == (2, 2, 1)
        queue.add("ready")
        assert (len(queue), queue.statistics()) == seen


async def test_a_retry_comes_within_max_delay_however_many_fail_and_they_are_spread(autojump_clock):
    queue = WorkQueue(retry=Retry.for_reconciles(max_delay=2))
    delays = [queue.retry(key) for key in range(1500)]
    assert max(delays) <= 2
    assert sum(delay < 1 for delay in delays) <= 110
    assert max(sum(step <= 10 * d < step + 1 for d in delays) for step in range(10, 20)) < 250


async def test_keys_that_keep_failing_do_not_hold_up_anothers_first_retry(autojump_clock):
    queue = WorkQueue()
    for key in range(150):
        queue.add(key)
    with trio.move_on_after(30):
        while True:
            async with queue.take() as key:
                queue.retry(key)
    assert queue.retry("another") <= 0.005


async def test_a_timer_wakes_one_of_many_idle_workers(autojump_clock, nursery):
    class Steps(trio.abc.Instrument):
        count = 0

        def before_task_step(self, task):
            self.count += 1

    async def work():
        while True:
            async with queue.take() as key:
                taken.append((key, trio.current_time()))

    queue, taken = WorkQueue(), []
    for _ in range(200):
        nursery.start_soon(work)
    await wait_all_tasks_blocked()
    trio.lowlevel.add_instrument(steps := Steps())
    for key in range(10, 0, -1):
        queue.add(key, after=key)
    await trio.sleep(20)
    assert taken == [(key, key) for key in range(1, 11)]
    assert steps.count < 30  # two for each key: to take it, and to ask for the next


async def test_cancelling_the_worker_that_waits_for_a_delay_strands_no_key(autojump_clock, nursery):
    queue = WorkQueue()
    queue.add("a", after=5)
    nursery.start_soon(drain, queue, 1)
    await wait_all_tasks_blocked()
    assert await drain(queue, 10) == [("a", 5)]
