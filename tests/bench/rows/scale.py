"""How cost and memory grow with the number of objects."""

from contextlib import ExitStack

from tests.bench import pods
from tests.bench.report import Table

_SIZES = (10_000, 100_000)
_ROUNDS = 3  # each takes long


def _tracking(bench, count):
    job = {"warm_up": [bench.replayed(add=2), 2], "namespace": bench.replayed(add=count)}
    return bench.run("watches.tracking", bench.replay, count=count, **job)


def scale(bench):
    small, large = sizes = [bench.size(size) for size in _SIZES]

    def once(count):
        job = {"warm_up": bench.replayed(add=2), "namespace": bench.replayed(add=count)}
        figures = bench.run("caches.life", bench.replay, count=count, updates=small, **job)
        return figures | {"token": _tracking(bench, count)["token"]}

    results = bench.medians(sizes, once, at_most=_ROUNDS)
    rows = []
    costs = {
        "sync": "Sync",
        "relist": "Relist with 1% changed",
        "relist_all": "Relist with all changed",
        "update": "Update",
        "token": "Resume token",
    }
    for key, name in costs.items():
        rows.append([f"{name}, CPU µs per object", *(results[n][key] * 1e6 for n in sizes)])
    rows.append(["Memory once synced, MB", *(results[n]["steady"] / 1e6 for n in sizes)])
    for key, changed in {"peak_few": "1%", "peak_all": "all"}.items():
        name = f"Peak in a relist with {changed} changed"
        rows.append([f"{name}, MB", *(results[n][key] / 1e6 for n in sizes)])
    rows.append(
        [
            "That peak, times the memory once synced",
            *(results[n]["peak_all"] / results[n]["steady"] for n in sizes),
        ]
    )
    return Table(
        f"{small:,} against {large:,} objects",
        f"An informer syncs in pages, relists after a 410 with 1% of the pods changed, takes "
        f"{small:,} updates, and relists with all changed. The token is a plain watch's. "
        f"Rounds: {min(bench.rounds, _ROUNDS)}.",
        ["", *(f"{size:,} pods" for size in sizes)],
        rows,
    )


def cacheless(bench):
    small, large = sizes = [bench.size(size) for size in _SIZES]
    waiting, seconds = bench.size(20_000), 4 / bench.shrink

    def stall():
        namespace = bench.replayed(add_when_watched=waiting)
        job = {"warm_up": [bench.replayed(add=2), 2], "namespace": namespace, "count": waiting}
        return bench.run("watches.stalled", bench.replay, seconds=seconds, **job)

    # One round, since memory hardly varies.
    results = {count: _tracking(bench, count) for count in sizes}
    stalled = stall()
    each = (results[large]["memory"] - results[small]["memory"]) / (large - small)
    backlog = waiting * len(pods.encode("default", 0, 0))
    return Table(
        "A watch without a cache",
        "The cost of further pods is the difference between the two sizes, which leaves out fixed "
        f"buffers. The stalled consumer takes one event and then none for {seconds:g} s, while "
        f"{waiting:,} ({backlog / 1e6:.0f} MB) wait. Rounds: 1.",
        ["", "Memory MB"],
        [
            *([f"Knowing {n:,} pods", results[n]["memory"] / 1e6] for n in sizes),
            ["For each further 1,000 pods", each * 1e3 / 1e6],
            ["Halfway through the stall", stalled["halfway"] / 1e6],
            ["At the end of the stall", stalled["end"] / 1e6],
        ],
    )


def soak(bench):
    count, events, steps = bench.size(5_000), bench.size(1_000_000) // 200 * 200, 10
    variants = {"Default": {}, "`compress=True`": {"compress": True}}
    with ExitStack() as stack:  # side by side, since only memory is measured
        job = {"count": count, "steps": steps, "events": events}
        workers = {
            name: stack.enter_context(
                bench.start(
                    "caches.churn",
                    bench.replay,
                    namespace=bench.replayed(add=count),
                    **job,
                    **options,
                )
            )
            for name, options in variants.items()
        }
        results = {name: worker.result() for name, worker in workers.items()}
    shown = (1, 2, 4, 6, 8, 10)
    return Table(
        f"Resident memory over {events:,} events",
        f"An informer of {count:,} pods, in MB for the whole process. Half of the events are "
        "changes. The rest delete old pods and add new ones, whose owners come and go. Rounds: 1.",
        ["After", *(f"{events * step // steps:,}" for step in shown)],
        [[name, *(memory[step - 1] / 1e6 for step in shown)] for name, memory in results.items()],
    )
