"""docs/tutorial.md, followed to the letter."""

import os
import re
import signal
import subprocess
import sys

import pytest
import trio

import ktrio
from ktrio.models.coordination_v1 import Lease
from tests.controller.support import PATIENCE, ROOT, running

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)


@pytest.fixture
def project(tmp_path):
    for language, text in BLOCKS:
        if language != "sh":
            with (tmp_path / re.match(r"# (\S+)\n", text)[1]).open("a") as file:
                file.write(text)
    return tmp_path


@pytest.mark.own_cluster
def test_its_tests_pass(project):
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error"]
    result = subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "3 passed" in result.stdout


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
async def test_its_program_serves_kubectl_and_steps_down(cluster, client, project, stop):
    kubectl = await trio.to_thread.run_sync(cluster.binary, "kubectl")
    path = f"{kubectl.parent}{os.pathsep}{os.environ['PATH']}"
    kubeconfig = await cluster.add_user(
        client.namespace, rules=[{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    )
    env = {"PATH": path, "HOME": str(project), "KUBECONFIG": str(kubeconfig)}
    leases = client.resource(Lease).in_namespace("default")
    _, session = BLOCKS[-1]

    async with running(sys.executable, project / "greeter.py", kubeconfig=kubeconfig) as greeter:
        await ktrio.wait_for(leases, "greeter", lambda lease: lease and lease.spec.holder_identity)
        result = await trio.run_process(["sh", "-ec", session], env=env, capture_stdout=True)
        assert result.stdout.endswith(b"Hello, Ada!")
        greeter.send_signal(stop)
        with trio.fail_after(PATIENCE):
            await greeter.wait()
    assert (await leases.get("greeter")).spec.holder_identity == ""
