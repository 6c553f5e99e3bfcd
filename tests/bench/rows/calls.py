"""Single requests to the real server."""

from tests.bench.report import Table
from tests.bench.seeding import seeded

_VERBS = {
    "create": "create",
    "get": "get",
    "apply": "apply",
    "first": "The first apply after a create",
}


def calls(bench):
    count = bench.size(150)

    def once(client):
        job = {"namespace": seeded(bench, 0), "count": count}
        return bench.run(f"calls.{client}", bench.cluster, **job)

    results = bench.medians(bench.clients("lightkube"), once)
    table = Table(
        "Creating, getting and applying a pod",
        f"{count} of each on the real server, one at a time, from and to typed objects.",
        ["Call"],
        [[name] for name in _VERBS.values()],
    )
    for client, figures in results.items():
        table.header.append(f"{client}, CPU µs")
        for verb, row in zip(_VERBS, table.rows, strict=True):
            row.append(figures[verb] * 1e6 / count)
    if "lightkube" in results:
        table.header.append("Times ktrio's")
        for row in table.rows:
            row.append(row[2] / row[1])
    return table
