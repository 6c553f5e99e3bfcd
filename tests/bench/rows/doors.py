"""What `ktrio.blocking` and `ktrio.aio` cost."""

from tests.bench.report import Table
from tests.bench.seeding import seeded

_WAYS = ["ktrio", "ktrio.blocking", "ktrio.aio"]
_WARM_UP = 50
#: How many events, and the replay server's actions.
_LOADS = {"A backlog": (10_000, {}), "2 ms apart": (1_500, {"pace": 2})}


def watch(bench):
    table = Table(
        "A watch without Trio",
        "On the replay server. The loop reads `metadata.name` and `status.phase` of each typed "
        "Pod, and the CPU time is that of all threads.",
        ["Events", "Through", "CPU µs per event", "Times Trio's"],
        [],
    )
    for load, (full, actions) in _LOADS.items():
        count = bench.size(full)

        def once(way, count=count, actions=actions):
            warm_up, measured = (
                {"namespace": bench.replayed(add_when_watched=size, **actions), "indexes": size}
                for size in (bench.size(_WARM_UP), count)
            )
            job = {"client": way, "work": "read", "warm_up": warm_up, "measured": measured}
            return bench.run("doors.consume", bench.replay, **job)

        cpu = {way: figures["cpu"] for way, figures in bench.medians(_WAYS, once).items()}
        table.rows += [
            [load, f"`{way}`", cpu[way] * 1e6 / count, cpu[way] / cpu["ktrio"]] for way in _WAYS
        ]
    return table


def get(bench):
    count, namespace = bench.size(300), seeded(bench, 1)

    def once(client):
        return bench.run(
            "doors.get", bench.cluster, client=client, namespace=namespace, count=count
        )

    results = bench.medians(bench.clients("kubernetes"), once)
    ours = results["ktrio"]["time"]
    names = {"ktrio": "`ktrio.blocking`"}
    return Table(
        "Getting a pod from synchronous code",
        f"{count} times on the real server, one at a time, reading its name and phase.",
        ["Client", "CPU µs", "Median µs from call to result", "Times ktrio's"],
        [
            [names.get(client, client), r["cpu"] * 1e6, r["time"] * 1e6, r["time"] / ours]
            for client, r in results.items()
        ],
    )
