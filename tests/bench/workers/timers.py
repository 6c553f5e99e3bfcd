"""Keys that come due in a `WorkQueue`, one at a time."""

import trio
import trio.testing

import ktrio
from tests.bench.workers.meter import Meter

_KEYS = 100


async def _measure(workers, count):
    queue, taken, done = ktrio.WorkQueue(), [], trio.Event()

    async def work():
        while True:
            async with queue.take() as key:
                taken.append((trio.current_time(), key))
                queue.add(key, after=_KEYS)
            if len(taken) == count:
                done.set()

    async with trio.open_nursery() as nursery:
        for _ in range(workers):
            nursery.start_soon(work)
        await trio.testing.wait_all_tasks_blocked()
        meter = Meter()
        for key in range(_KEYS):
            queue.add(key, after=key + 1)
        await done.wait()
        figures = meter.read()
        nursery.cancel_scope.cancel()
    assert taken == [(n + 1, n % _KEYS) for n in range(count)], "a key was not taken on time"
    return figures


def run(workers, count):
    return trio.run(_measure, workers, count, clock=trio.testing.MockClock(autojump_threshold=0))
