"""`Bench`: the servers and worker processes that the rows share."""

import itertools
import json
import os
import ssl
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import httpx
import trustme

from ktrio.testing import Cluster
from tests.bench.figure import Figure

ROOT = Path(__file__).parent.parent.parent
WORKER_TIMEOUT = 1800


class Bench(ExitStack):
    def __init__(self, *, rounds, shrink=1, peers=True):
        super().__init__()
        self.rounds = rounds
        self.shrink = shrink
        self._peers = peers
        self._names = itertools.count()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))

    def size(self, full):
        return max(2, full // self.shrink)

    def clients(self, *peers):
        return ["ktrio", *peers] if self._peers else ["ktrio"]

    def new_name(self):
        return f"b{next(self._names):06d}"  # as long as "default", so a pod keeps its size

    @cached_property
    def cluster(self):
        return self.enter_context(Cluster())

    @cached_property
    def replay(self):
        return self.enter_context(_open_replay(self.folder))

    def replayed(self, **actions):
        """A new namespace of the replay server."""
        namespace = self.new_name()
        self.replay.control(namespace, **actions)
        return namespace

    def medians(self, variants, measure, *, at_most=None):
        """Each figure of `measure(variant)`, by variant. Rounds are interleaved."""
        samples = {variant: [] for variant in variants}
        for round in range(min(self.rounds, at_most or self.rounds)):
            # Alternating, so that a drift in the machine's speed favours nobody.
            for variant in reversed(variants) if round % 2 else variants:
                samples[variant].append(measure(variant))
        return {
            variant: {key: Figure(run[key] for run in runs) for key in runs[0]}
            for variant, runs in samples.items()
        }

    def run(self, job, server, **arguments):
        """Run `module.function` of `workers` in a new process, and return its figures."""
        with self.start(job, server, **arguments) as worker:
            return worker.result()

    def start(self, job, server, **arguments):
        return self.python(["-m", "tests.bench.workers", job, json.dumps(arguments)], server)

    @contextmanager
    def python(self, arguments, server=None):
        kubeconfig = server.kubeconfig if server else os.devnull
        with (
            tempfile.TemporaryFile("w+") as errors,
            subprocess.Popen(
                [sys.executable, *arguments],
                cwd=ROOT,
                env=_environment(kubeconfig),
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            ) as process,
        ):
            try:
                yield Worker(process, errors)
            finally:
                process.kill()


class Worker:
    def __init__(self, process, errors):
        self._process = process
        self._errors = errors

    def wait_until_ready(self):
        if not self._process.stdout.readline():
            self.result()

    def terminate(self):
        self._process.terminate()

    def result(self):
        output, _ = self._process.communicate(timeout=WORKER_TIMEOUT)
        if self._process.returncode:
            self._errors.seek(0)
            raise RuntimeError(f"{self._process.args[1:]} failed:\n{self._errors.read()}")
        return json.loads(output)


def _environment(kubeconfig):
    """No client may find another cluster or a proxy, or pay for compiling its source."""
    unwanted = ("KUBERNETES_", "PYTHONDONTWRITEBYTECODE", "PYTHONOPTIMIZE")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().endswith("_PROXY") and not name.startswith(unwanted)
    }
    return kept | {"KUBECONFIG": str(kubeconfig)}


class Replay:
    def __init__(self, kubeconfig, http):
        self.kubeconfig = kubeconfig
        self._http = http

    def control(self, namespace, **actions):
        return self._http.post(f"/replay/{namespace}", params=actions).raise_for_status().json()


@contextmanager
def _open_replay(folder):
    authority = trustme.CA()
    ca, certificate, kubeconfig = (folder / name for name in ("ca.pem", "server.pem", "config"))
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    command = [sys.executable, "-m", "tests.bench.replay", certificate]
    with subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        url = f"https://127.0.0.1:{int(server.stdout.readline())}"
        context = {"cluster": "replay", "user": "replay", "namespace": "default"}
        cluster = {"server": url, "certificate-authority": str(ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "replay",
            "contexts": [{"name": "replay", "context": context}],
            "clusters": [{"name": "replay", "cluster": cluster}],
            "users": [{"name": "replay", "user": {"token": "unchecked"}}],
        }
        kubeconfig.write_text(json.dumps(config))
        verify = ssl.create_default_context(cafile=ca)
        with httpx.Client(base_url=url, verify=verify, trust_env=False, timeout=60) as http:
            yield Replay(kubeconfig, http)
