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

    peers = bench.medians(bench.clients("lightkube", "kubex", "kubesdk"), once)
    ours = peers.pop("ktrio")
    return Table(
        "Creating, getting and applying a pod",
        f"{count} of each on the real server, one at a time, from and to typed objects. "
        "The peers' CPU is in times ktrio's. kubesdk has no apply.",
        ["Call", "ktrio, CPU µs", *peers],
        [
            [
                caption,
                ours[verb] * 1e6 / count,
                *(peer[verb] / ours[verb] if verb in peer else "" for peer in peers.values()),
            ]
            for verb, caption in _VERBS.items()
        ],
    )
