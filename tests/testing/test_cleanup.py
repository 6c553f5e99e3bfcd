"""However a cluster's owner ends, no process and no file is left."""

import os
import signal
import subprocess
import sys
import time

import pytest
import trio

from ktrio.testing import Cluster, ClusterError

pytestmark = pytest.mark.usefixtures("cluster")  # so that the binaries are already fetched

pytestmark = pytest.mark.own_cluster

OWNER = """
import time
from ktrio.testing import Cluster
with Cluster():
    print("ready", flush=True)
    time.sleep(120)
"""


def processes_using(folder) -> list[str]:
    commands = subprocess.check_output(["ps", "-A", "-ww", "-o", "args="], text=True)
    return [command for command in commands.splitlines() if f"{folder}/ktrio-cluster" in command]


def leftovers(folder) -> list[object]:
    return [*processes_using(folder), *folder.iterdir()]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGKILL], ids=["SIGINT", "SIGKILL"])
def test_a_signalled_owner_leaves_nothing(tmp_path, signum):
    with subprocess.Popen(
        [sys.executable, "-c", OWNER],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as owner:
        try:
            assert owner.stdout.readline() == b"ready\n"
            assert len(processes_using(tmp_path)) == 4  # two servers and their watchdogs
        finally:
            os.killpg(owner.pid, signum)  # the whole group, as a terminal or a CI runner does
    deadline = time.monotonic() + 30
    while leftovers(tmp_path) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert leftovers(tmp_path) == []


NODE_OWNER = """
import sys, time, trio, ktrio
from ktrio.testing import LOCAL_PROCESS, Cluster

IDLE = "import os, time; os.fork() or os.setsid(); print('up', flush=True); time.sleep(120)"

async def start_pod():
    async with ktrio.connect(cluster.kubeconfig) as client:
        command = [sys.executable, "-c", IDLE, str(cluster.kubeconfig), "in a pod"]
        spec = {"containers": [{"name": "c", "image": LOCAL_PROCESS, "command": command}]}
        return await client.resource("pods").create({"metadata": {"name": "p"}, "spec": spec})

with Cluster(controllers=True, nodes=1) as cluster:
    trio.run(cluster.nodes.set_ready, trio.run(start_pod), False)
    print("ready", flush=True)
    time.sleep(120)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can adopt a daemon")
def test_a_killed_owner_leaves_no_pod_and_no_daemon_of_one(tmp_path):
    def wait_until(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, leftovers(tmp_path)
            time.sleep(0.05)

    with subprocess.Popen(
        [sys.executable, "-c", NODE_OWNER],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
    ) as owner:
        try:
            assert owner.stdout.readline() == b"ready\n"
            wait_until(lambda: sum("in a pod" in p for p in processes_using(tmp_path)) == 2)
        finally:
            owner.kill()
    wait_until(lambda: not leftovers(tmp_path))


@pytest.mark.parametrize("delay", [0, 0.02, 0.1, 0.7])
async def test_a_cancelled_start_leaves_nothing(folder, delay):
    with trio.move_on_after(delay):
        async with Cluster():
            await trio.sleep_forever()
    assert leftovers(folder) == []


async def test_a_failed_start_quotes_the_log_and_leaves_nothing(folder):
    with pytest.raises(ClusterError, match=r"(?s)exited while starting.*unknown flag: --nonsense"):
        async with Cluster(apiserver_args=["--nonsense"]):
            pass
    assert leftovers(folder) == []
