"""A folder into a pod. The pod is a local process, so its copy can be read from here."""

import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import ktrio
from ktrio.models.core_v1 import Pod
from tests.bench.workers.commands import _children_cpu as children_cpu
from tests.bench.workers.meter import Meter


def _contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@contextmanager
def _place_for(source):
    with tempfile.TemporaryDirectory() as parent:
        yield f"{parent}/copy"
        assert _contents(f"{parent}/copy") == _contents(source), "the copy differs"


async def with_ktrio(pod, one, many):
    async with ktrio.connect(namespace="default") as client:
        for source in one, many:  # the first is to warm up
            with _place_for(source) as target:
                meter = Meter()
                await ktrio.copy_to(client.resource(Pod), pod, source, target)
                figures = meter.read()
    return figures


def with_kubectl(pod, one, many, kubectl):
    def measure(source):
        with _place_for(source) as target:
            before, began = children_cpu(), time.perf_counter()
            command = [*kubectl, "-n=default", "cp", source, f"{pod}:{target}"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            return children_cpu() - before, time.perf_counter() - began

    measure(one)  # fills its cache
    (idle_cpu, idle_wall), (cpu, wall) = measure(one), measure(many)
    return {"cpu": cpu - idle_cpu, "wall": wall - idle_wall}
