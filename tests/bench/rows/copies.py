"""A folder of small files into a pod, against kubectl."""

import random

from ktrio.testing import LOCAL_PROCESS, Cluster
from tests.bench.report import Table


def _fill(folder, count):
    rng = random.Random(0)
    for number in range(count):
        path = folder / f"part-{number // 100}" / f"file-{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(rng.randbytes(rng.randint(100, 2000)))
    return str(folder)


def copy(bench, cluster=None):
    if cluster is None:
        with Cluster(controllers=True, nodes=1) as cluster:
            return copy(bench, cluster)
    count, pod = bench.size(3000), bench.new_name()
    bench.run("commands.start_pod", cluster, name=pod, image=LOCAL_PROCESS)
    job = {"pod": pod, "one": _fill(bench.folder / f"{pod}-one", 1)}
    job["many"] = _fill(bench.folder / f"{pod}-many", count)

    def once(client):
        if client == "kubectl":
            kubectl = [str(cluster.binary("kubectl")), f"--cache-dir={bench.folder / 'kubectl'}"]
            return bench.run("copies.with_kubectl", cluster, kubectl=kubectl, **job)
        return bench.run("copies.with_ktrio", cluster, **job)

    results = bench.medians(bench.clients("kubectl"), once)
    rows, theirs = [], results.get("kubectl")
    for client, figures in results.items():
        against = figures["wall"] / theirs["wall"] if theirs else ""
        rows.append([client, figures["wall"] * 1e3, against, figures["cpu"] * 1e3])
    return Table(
        f"Copying {count:,} small files to a pod",
        "`copy_to` and `kubectl cp`, through the real API server to a stand-in node. A file has "
        "about 1 kB. kubectl's figures are less those of a run that copies one file, so that no "
        "client pays for its start.",
        ["Client", "Elapsed ms", "Times kubectl's", "CPU ms"],
        rows,
    )
