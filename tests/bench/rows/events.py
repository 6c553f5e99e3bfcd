"""Events through each client's watch."""

from tests.bench.report import Table
from tests.bench.seeding import started

#: The slow peers get fewer events, to keep the run short.
_EVENTS = {
    "ktrio": 10_000,
    "lightkube": 10_000,
    "kubernetes": 500,
    "kubernetes_asyncio": 500,
    "kr8s": 150,
}
_WARM_UP = 50
_FEWER = " Slower peers get fewer events, so every figure is per event."


def _compare(bench, title, note, counts, run, *, memory=False):
    """`run(client, count)` gives a worker's figures."""
    counts = {client: bench.size(counts[client]) for client in bench.clients(*list(counts)[1:])}
    results = bench.medians(list(counts), lambda client: run(client, counts[client]))
    table = Table(title, note, ["Client", "Events"], [list(row) for row in counts.items()])
    columns = {"cpu": ("CPU µs per event", 1e6)}
    if memory:
        columns["memory"] = "kB per pod", 1e-3
    for key, (caption, unit) in columns.items():
        values = {client: results[client][key] * unit / counts[client] for client in counts}
        table.header += [caption, "Times ktrio's"]
        for row, value in zip(table.rows, values.values(), strict=True):
            row += [value, value / values["ktrio"]]
        table.bars[f"{title}: {caption}"] = values
    return table


def _replay(bench, work, **actions):
    def run(client, count):
        warm_up, measured = (
            {"namespace": bench.replayed(add_when_watched=size, **actions), "indexes": size}
            for size in (bench.size(_WARM_UP), count)
        )
        job = {"client": client, "work": work, "warm_up": warm_up, "measured": measured}
        return bench.run("events.consume", bench.replay, **job)

    return run


def real(bench):
    events = 2_500
    history = started(bench, bench.size(events))

    def run(client, count):
        warm_up = history | {"indexes": history["indexes"][: bench.size(_WARM_UP)]}
        job = {"client": client, "work": "read", "warm_up": warm_up, "measured": history}
        return bench.run("events.consume", bench.cluster, **job)

    version = ".".join(map(str, bench.cluster.version))
    note = (
        f"Kubernetes {version} sends the status changes in its history as fast as it can. "
        "The loop reads `metadata.name` and `status.phase` of each typed Pod. ktrio starts from a "
        "resume token, and so first lists the metadata of all pods once, to notice a restored "
        "backup. Only its second row counts that."
    )
    counts = dict.fromkeys(["ktrio", "ktrio, with its resume", "lightkube"], events)
    return _compare(bench, "Events from the real server", note, counts, run)


def paced(bench):
    note = "The same loop, on the replay server, which sends an event every 2 ms."
    counts = dict.fromkeys(["ktrio", "lightkube"], 1_500)
    return _compare(bench, "Events 2 ms apart", note, counts, _replay(bench, "read", pace=2))


def read(bench):
    note = "The same loop, with all events waiting on the replay server." + _FEWER
    return _compare(bench, "A backlog", note, _EVENTS, _replay(bench, "read"))


def keep(bench):
    note = "The same backlog, appending each pod to a list."
    return _compare(bench, "Keeping every pod", note, _EVENTS, _replay(bench, "keep"), memory=True)


def fields(bench):
    note = "The same backlog, reading every field that a pod has, at every depth."
    return _compare(bench, "Reading every field", note, _EVENTS, _replay(bench, "fields"))


def reconcile(bench):
    count = bench.size(10_000)
    plain = _replay(bench, "read")

    def once(variant):
        if variant == "A plain watch":
            return plain("ktrio", count)
        warm_up, namespace = (bench.replayed(add_when_watched=n) for n in (2, count))
        return bench.run(
            "caches.reconcile", bench.replay, warm_up=warm_up, namespace=namespace, count=count
        )

    results = bench.medians(["A plain watch", "`run_controller`"], once)
    watch = results["A plain watch"]["cpu"]
    return Table(
        "A reconcile that does nothing",
        f"A backlog of {count:,} new pods, each of which is cached, queued and reconciled once.",
        ["", "CPU µs per event", "Times the watch's"],
        [[name, r["cpu"] * 1e6 / count, r["cpu"] / watch] for name, r in results.items()],
    )
