"""docs/tutorial.md, followed to the letter. Only its image is not built."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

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


async def test_its_program_serves_kubectl_and_is_installed(node_cluster, node_client, project):
    kubectl = await trio.to_thread.run_sync(node_cluster.binary, "kubectl")
    path = os.pathsep.join(
        map(str, [Path(sys.executable).parent, kubectl.parent, os.environ["PATH"]])
    )
    kubeconfig = node_cluster.kubeconfig
    env = {"PATH": path, "HOME": str(project), "KUBECONFIG": str(kubeconfig)}
    _pip, locally, session, _docker, install = (text for kind, text in BLOCKS if kind == "sh")
    crds_only, run = locally.splitlines()
    leases = node_client.resource(Lease).in_namespace("greeter")

    async def shell(script, status=0):
        options = {"capture_stdout": True, "stderr": subprocess.STDOUT, "check": False}
        done = await trio.run_process(["sh", "-ec", script], env=env, cwd=project, **options)
        assert done.returncode == status, done.stdout.decode()
        return done.stdout.decode()

    assert "first: install --crds-only" in await shell("python greeter.py run", 1)
    await shell(crds_only)
    for stop, status in [(signal.SIGINT, 130), (signal.SIGTERM, 0)]:
        command = sys.executable, *shlex.split(run)[1:]
        async with running(*command, kubeconfig=kubeconfig, cwd=project) as greeter:
            with trio.fail_after(PATIENCE):
                await ktrio.wait_for(leases, "greeter", lambda x: x and x.spec.holder_identity)
                assert (await shell(session)).endswith("Hello, Ada!")
                greeter.send_signal(stop)
                assert await greeter.wait() == status
        assert (await leases.get("greeter")).spec.holder_identity == ""

    assert "2/2" in await shell(install)
    assert "--crds-only would delete" in await shell(crds_only, 1)
    assert "pass -n greeter to join it" in await shell("python greeter.py run", 1)
    await ktrio.undeploy(node_client, "greeter", namespace="greeter", prune_data=True)
