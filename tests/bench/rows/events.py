"""Replayed events through each client's watch."""

from tests.bench.report import Table, Target, ratio

#: The slow peers get fewer events, to keep the run short.
_EVENTS = {
    "ktrio": 10_000,
    "lightkube": 10_000,
    "kubernetes": 500,
    "kubernetes_asyncio": 500,
    "kr8s": 150,
}
_WARM_UP = 50


def _measure(bench, work, title, note, *, speed, memory=None):
    def once(client):
        warm_up, count = bench.size(_WARM_UP), bench.size(_EVENTS[client])
        figures = bench.run(
            "events.consume",
            bench.replay,
            client=client,
            work=work,
            warm_up=[bench.replayed(add_when_watched=warm_up), warm_up],
            measured=[bench.replayed(add_when_watched=count), count],
        )
        return {"cpu": figures["cpu"] / count * 1e6, "memory": figures["memory"] / count / 1e3}

    results = bench.medians(bench.clients(*list(_EVENTS)[1:]), once)
    note += " Slower peers get fewer events, so every figure is per event."
    table = Table(title, note, ["Client", "Events"], [[c, bench.size(_EVENTS[c])] for c in results])
    columns = {"cpu": "CPU µs per event"} | ({"memory": "kB per pod"} if memory else {})
    for key, caption in columns.items():
        values = {client: figures[key] for client, figures in results.items()}
        table.header += [caption, "Times ktrio's"]
        for row, value in zip(table.rows, values.values(), strict=True):
            row += [value, ratio(value, values["ktrio"])]
        table.bars[f"{title}: {caption}"] = values
    if theirs := results.get("lightkube"):
        ours = results["ktrio"]
        faster = theirs["cpu"] / ours["cpu"]
        table.targets.append(Target("Speed against lightkube", faster, at_least=speed))
        if memory:
            share = ratio(ours["memory"], theirs["memory"])
            table.targets.append(Target("Memory against lightkube", share, at_most=memory))
    return table


def read(bench):
    note = "A loop over typed Pod events that reads `metadata.name` and `status.phase`."
    return _measure(bench, "read", "Reading name and phase", note, speed=3)


def keep(bench):
    note = "The same loop, appending each pod to a list."
    return _measure(bench, "keep", "Keeping every pod", note, speed=5, memory=1 / 3)


def fields(bench):
    note = "The loop reads every field that the pod has, at every depth, and keeps nothing."
    return _measure(bench, "fields", "Reading every field", note, speed=1)
