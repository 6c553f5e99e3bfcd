"""A set of manifests, deployed by the command, against kubectl."""

import itertools
import os
import resource
import subprocess
import sys
import time

import yaml

from tests.bench.harness import _environment as environment
from tests.bench.report import Table
from tests.bench.seeding import seeded

#: Each run's name, and the value that its manifests have.
_RUNS = {"All new": "1", "Nothing changed": "1", "All changed": "2"}


def _application(name, value):
    metadata = {"name": name, "labels": {"app": name, "release": value}}
    container = {"name": "app", "image": f"app:{value}", "envFrom": [{"secretRef": {"name": name}}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    service = {"clusterIP": "None", "selector": {"app": name}, "ports": [{"port": 80}]}
    deployment = {"selector": {"matchLabels": {"app": name}}, "template": template}
    for api_version, kind, fields in [
        ("v1", "ServiceAccount", {}),
        ("v1", "ConfigMap", {"data": {"settings": f"level = {value}\n" * 20}}),
        ("v1", "Secret", {"stringData": {"password": value * 16}}),
        ("v1", "Service", {"spec": service}),
        ("apps/v1", "Deployment", {"spec": deployment}),
    ]:
        yield {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _timed(command):
    def children_cpu():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, began = children_cpu(), time.perf_counter()
    done = subprocess.run(command, env=environment(os.devnull), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - began, children_cpu() - before


def deploy(bench):
    count, cluster = bench.size(100), bench.cluster
    for value in set(_RUNS.values()):
        objects = (_application(f"app-{index}", value) for index in range(count))
        text = yaml.safe_dump_all(itertools.chain.from_iterable(objects))
        (bench.folder / f"set-{value}.yaml").write_text(text)
    kubectl = [cluster.binary("kubectl"), f"--cache-dir={bench.folder / 'kubectl'}"]
    commands = {
        "ktrio": [sys.executable, "-m", "ktrio", "apply", "--set=bench", "--no-wait"],
        "kubectl": [*kubectl, "apply", "--server-side"],
    }

    def once(client):
        place, figures = [f"--kubeconfig={cluster.kubeconfig}", "-n", seeded(bench, 0)], {}
        for run, value in _RUNS.items():
            command = [*commands[client], *place, "-f", bench.folder / f"set-{value}.yaml"]
            figures[run, "wall"], figures[run, "cpu"] = _timed(command)
        return figures

    clients = bench.clients("kubectl")
    for client in clients:  # fills kubectl's cache, and the server's
        once(client)
    results = bench.medians(clients, once)
    rows = []
    for run, client in itertools.product(_RUNS, clients):
        wall, theirs = results[client][run, "wall"], results.get("kubectl")
        against = wall / theirs[run, "wall"] if theirs else ""
        rows.append([run, client, wall, against, results[client][run, "cpu"]])
    return Table(
        f"Deploying {5 * count} objects",
        "Equally many ServiceAccounts, ConfigMaps, Secrets, Services and Deployments, on the real "
        "server. `ktrio apply --no-wait` dry-runs every object first, and looks for what to prune. "
        "`kubectl apply --server-side` does neither. Each figure is for the whole process.",
        ["Objects", "Client", "Elapsed s", "Against kubectl's", "CPU s"],
        rows,
    )
