"""What a delayed key costs in a `WorkQueue`, by the number of idle workers."""

from tests.bench.report import Table


def timers(bench):
    count = bench.size(10_000)
    results = bench.medians(
        [1, 200], lambda n: bench.run("timers.run", None, workers=n, count=count)
    )
    return Table(
        "A timer in the queue",
        f"100 keys come due one at a time, {count:,} times in all, and the worker that takes one "
        "delays it again. Trio's virtual clock skips the waits.",
        ["Workers", "CPU µs per timer", "Times one worker's"],
        [[n, r["cpu"] / count * 1e6, r["cpu"] / results[1]["cpu"]] for n, r in results.items()],
    )
