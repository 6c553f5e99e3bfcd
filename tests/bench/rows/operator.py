"""A whole operator, against the same one in kopf."""

import json
import os
import re
import signal
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import ktrio
import ktrio.blocking
from ktrio.models import to_dict
from tests.bench import sites
from tests.bench.report import Table
from tests.bench.seeding import seeded
from tests.bench.workers.ktrio_operator import Site

_ROUNDS = 2  # each takes minutes
_PATIENCE = 900
_CHILDREN = ("configmaps", "services", "deployments")
_WRITTEN = {sites.PLURAL, *_CHILDREN, "events"}


class _Process:
    """A running operator, as `/proc` and its own notes show it."""

    def __init__(self, worker, file):
        self._worker, self._file = worker, file
        worker.wait_until_ready()
        self._began = time.monotonic()
        self._start = json.loads(file.read_text().partition("\n")[0])
        self.pid = self._start["pid"]

    def _stat(self):
        return Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()

    def _has_ended(self):
        return self._stat()[0] == "Z"

    def _cpu(self):
        return sum(map(int, self._stat()[11:13])) / os.sysconf("SC_CLK_TCK")

    def _until(self, is_so):
        deadline = time.monotonic() + _PATIENCE
        while not is_so():
            if self._has_ended():
                self._worker.result()  # which raises with what it printed
            assert time.monotonic() < deadline, "the operator did not finish"
            time.sleep(0.1)

    def stop(self):
        """Cleanly, or its successor would wait for the Lease."""
        self._worker.terminate()
        self._until(self._has_ended)

    def calls(self):
        return Counter(self._file.read_text().split("\n")[1:-1])

    def finish(self, count, *, since=None, is_done=lambda: True):
        """Wait for a call of each object, and then until all that follows from those is over."""
        self._until(lambda: len(self.calls() - (since or Counter())) == count)
        self._until(is_done)
        wall, readings = time.monotonic() - self._began, []

        def is_idle():
            readings.append(self._cpu())
            return len(readings) > 3 and readings[-4] == readings[-1]

        self._until(is_idle)
        status = Path(f"/proc/{self.pid}/status").read_text()
        peak = 1024 * int(re.search(r"VmHWM:\s*(\d+) kB", status)[1])
        return {"cpu": self._cpu() - self._start["cpu"], "wall": wall, "peak": peak}


def _writes(client):
    """How many requests to write the server has had for these kinds, by its own metrics."""
    total, text = 0, client.raw("GET", "/metrics").text
    for labels, value in re.findall(r"^apiserver_request_total\{(.*)\} (\S+)$", text, re.MULTILINE):
        label = dict(re.findall(r'(\w+)="([^"]*)"', labels))
        if label["resource"] in _WRITTEN and label["verb"] not in ("GET", "LIST", "WATCH"):
            total += int(float(value))
    return total


def _includes(stored, wanted):
    """The server adds defaults."""
    if isinstance(wanted, dict):
        return all(key in stored and _includes(stored[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return len(stored) == len(wanted) and all(map(_includes, stored, wanted))
    return stored == wanted


def _check(client, namespace, count):
    """Every status and child is right. Returns the children's versions."""
    owners, *kinds = (
        {obj.metadata.name: to_dict(obj) for obj in client.resource(kind).list()}
        for kind in (Site, *_CHILDREN)
    )
    assert [len(each) for each in (owners, *kinds)] == [count] * 4
    for index in range(count):
        name = sites.name_of(index)
        status = {"host": f"{name}.{namespace}.svc", "observedGeneration": 1}
        status["conditions"] = [{"type": "Ready", "status": "True", "observedGeneration": 1}]
        assert _includes(owners[name]["status"], status), owners[name]
        reference = {"uid": owners[name]["metadata"]["uid"], "controller": True}
        for kind, wanted in zip(kinds, sites.children_of(name, sites.spec_of(index)), strict=True):
            wanted["metadata"]["ownerReferences"] = [reference]
            assert _includes(kind[name], wanted), kind[name]
    return [child["metadata"]["resourceVersion"] for kind in kinds for child in kind.values()]


def _once(bench, framework, count, *, restart):
    namespace = seeded(bench, 0)

    @contextmanager
    def running():
        file = bench.folder / bench.new_name()
        job = {"namespace": namespace, "count": count, "file": str(file)}
        with bench.start(f"{framework}_operator.run", bench.cluster, **job) as worker:
            yield _Process(worker, file)

    def is_done():
        events = client.resource("events").metadata_only()
        return len(events.list()) >= count and all(
            site.status.conditions for site in client.resource(Site).list()
        )

    with ktrio.blocking.connect(bench.cluster.kubeconfig, namespace=namespace) as client:
        for index in range(count):
            site = {"metadata": {"name": sites.name_of(index)}, "spec": sites.spec_of(index)}
            client.resource(Site).create(site)
        before = _writes(client)
        with running() as process:
            figures = process.finish(count, is_done=is_done)
            figures["writes"] = (ready := _writes(client)) - before
            versions = _check(client, namespace, count)
            if framework == "ktrio":
                calls = process.calls()
                os.kill(process.pid, signal.SIGUSR1)
                process.finish(count, since=calls)
                figures["resync"] = _writes(client) - ready
            if restart:
                process.stop()
        if restart:
            before = _writes(client)
            with running() as process:
                process.finish(count)
            figures["restart"] = _writes(client) - before
            assert _check(client, namespace, count) == versions
    return figures


def operator(bench):
    count, restarts = bench.size(2_000), {}

    def once(framework):
        figures = _once(bench, framework, count, restart=framework not in restarts)
        restarts.setdefault(framework, figures.pop("restart", None))
        return figures

    with ktrio.blocking.connect(bench.cluster.kubeconfig, field_manager="bench") as client:
        ktrio.blocking.apply_all(client, [ktrio.crd_for(Site)])
    results = bench.medians(bench.clients("kopf"), once, at_most=_ROUNDS)
    ours = results["ktrio"]
    return Table(
        f"An operator of {count:,} objects",
        "On the real server, from the operator's start until every object is ready. Each gets a "
        "ConfigMap, a Service and a Deployment by server-side apply, a status and an Event. Both "
        "have their default settings, so ktrio's takes 8 objects at a time and kopf's all at once. "
        "ktrio's is written as in the tutorial: it also watches the children, checks whose they "
        "are, prunes, holds a Lease and serves metrics. kopf's does none of that. It is "
        "standalone, with one async handler for create, update and resume, which uses "
        "kubernetes_asyncio. Memory is the whole process's. The server counts the writes, which "
        "are given per object. A resync reconciles each object again, and kopf has none. The "
        "restart is done once, and its applies change nothing. "
        f"Rounds: {min(bench.rounds, _ROUNDS)}.",
        [
            *("Operator", "CPU s", "Times ktrio's", "Peak MB", "Times ktrio's", "Elapsed s"),
            *("Writes", "In a resync", "After a restart"),
        ],
        [
            [
                *(name, each["cpu"], each["cpu"] / ours["cpu"]),
                *(each["peak"] / 1e6, each["peak"] / ours["peak"], each["wall"]),
                each["writes"] / count,
                each["resync"] / count if "resync" in each else "",
                restarts[name] / count,
            ]
            for name, each in results.items()
        ],
    )
