"""Filling a cache: against lightkube, and by pages against a stream."""

from tests.bench.report import Table, Target
from tests.bench.seeding import seeded

_HEADER = ["CPU ms", "Elapsed ms", "Memory MB", "Peak MB"]


def _cells(figures):
    times = [figures[key] * 1e3 for key in ("cpu", "wall")]
    return times + [figures[key] / 1e6 for key in ("memory", "peak")]


def informer(bench):
    count = bench.size(5_000)
    job = {"warm_up": seeded(bench, 2), "namespace": seeded(bench, count), "count": count}
    results = bench.medians(
        bench.clients("lightkube"),
        lambda client: bench.run(f"caches.sync_{client}", bench.cluster, **job),
    )
    version = ".".join(map(str, bench.cluster.version))
    table = Table(
        f"Syncing {count:,} pods from the real server",
        f"`open_informer` against lightkube's `list` into a dict, on Kubernetes {version}. "
        "The server drops the status of a new pod, so these are smaller than the replayed ones.",
        ["Client", *_HEADER],
        [[client, *_cells(figures)] for client, figures in results.items()],
    )
    if "lightkube" in results:
        less = results["lightkube"]["cpu"] / results["ktrio"]["cpu"]
        table.targets.append(Target("lightkube's CPU against ktrio's", less, at_least=3))
    return table


def lists(bench):
    count = bench.size(10_000)

    def once(streaming):
        namespace = bench.replayed(add=count)
        job = {"warm_up": bench.replayed(add=2), "namespace": namespace, "count": count}
        figures = bench.run("caches.sync_ktrio", bench.replay, streaming_list=streaming, **job)
        # A refused stream falls back to pages without a word.
        served = bench.replay.control(namespace)
        assert (served["streamed_lists"], bool(served["pages"])) == (int(streaming), not streaming)
        return figures

    results = bench.medians([False, True], once)
    paged, streamed = _cells(results[False]), _cells(results[True])
    return Table(
        "Paged and streaming lists",
        f"An informer syncs {count:,} pods from the replay server, which confirms the way they "
        "were asked for. Unlike a real server, it does not compress pages. There is no target.",
        ["List", *_HEADER],
        [["Paged", *paged], ["`streaming_list=True`", *streamed]],
    )
