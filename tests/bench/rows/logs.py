"""`ktrio logs` into a pipe, against kubectl: its start, and each line after that."""

import os
import subprocess
import sys
import time

import trio

from ktrio import ObjectKey
from ktrio.testing import Cluster
from tests.bench.harness import ROOT
from tests.bench.harness import _environment as environment
from tests.bench.report import Table
from tests.bench.workers.commands import _children_cpu as children_cpu

_LINE = (
    b'{"level":"info","request":%d,"method":"GET","path":"/api/orders/%x","status":200,"ms":%d}\n'
)
# The libraries that the command needs, imported with the settings of `_ktrio_command`.
_FLOOR = (
    "import gc, sys; gc.disable(); sys.modules['httpx._main'] = None; "
    "import attrs, httptools, httpx, msgspec, trio, yaml; gc.freeze()"
)


def _timed(command, expected):
    before, began = children_cpu(), time.perf_counter()
    done = subprocess.run(command, cwd=ROOT, env=environment(os.devnull), capture_output=True)
    wall, cpu = time.perf_counter() - began, children_cpu() - before
    assert (done.returncode, done.stderr) == (0, b""), done.stderr
    assert done.stdout == expected, "the output is not the log"
    return wall, cpu


def _pod_with(bench, cluster, log):
    pod = bench.new_name()
    bench.run("commands.start_pod", cluster, name=pod, image="app")
    trio.run(cluster.nodes.write_log, ObjectKey("default", pod), log)
    return pod, log


def logs(bench, cluster=None):
    if cluster is None:
        with Cluster(controllers=True, nodes=1) as cluster:
            return logs(bench, cluster)
    count = bench.size(200_000)
    lines = [_LINE % (n, n**3 % 2**40, n % 977) for n in range(count + 1)]
    short, long = (_pod_with(bench, cluster, log) for log in (lines[0], b"".join(lines)))
    commands = {
        "ktrio": [sys.executable, "-m", "_ktrio_command"],  # what the installed `ktrio` runs
        "kubectl": [cluster.binary("kubectl"), f"--cache-dir={bench.folder / 'kubectl'}"],
    }

    def read(client, pod, log):
        place = [f"--kubeconfig={cluster.kubeconfig}", "-n=default"]
        return _timed([*commands[client], "logs", *place, pod], log)

    def once(client):
        if client == "floor":
            return {"start": _timed([sys.executable, "-c", _FLOOR], b"")[0]}
        (start, idle_cpu), (_, cpu) = read(client, *short), read(client, *long)
        return {"start": start, "line": (cpu - idle_cpu) / count}

    clients = bench.clients("kubectl")
    for client in clients:  # fills kubectl's cache, and writes any missing bytecode
        read(client, *short)
    results = bench.medians([*clients, "floor"], once)
    rows = []
    for client, figures in results.items():
        row = ["Only Python and ktrio's libraries" if client == "floor" else client]
        for key, unit in ("start", 1e3), ("line", 1e6):
            ours, theirs = figures.get(key), results.get("kubectl", {}).get(key)
            row += [ours * unit if ours else "", ours / theirs if ours and theirs else ""]
        rows.append(row)
    return Table(
        f"{count:,} lines of a log into a pipe",
        "`ktrio logs` and `kubectl logs`, through the real API server from a stand-in node. The "
        "start is the whole process for a log of one line, and its CPU time is left out of a "
        "line's. A line has about 100 bytes.",
        ["Client", "Start, elapsed ms", "Times kubectl's", "CPU µs per line", "Times kubectl's"],
        rows,
    )
