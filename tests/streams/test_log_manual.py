"""The code of docs/logs.md, as a user runs it."""

import re
import sys
from pathlib import Path

import trio
import yaml

PAGE = Path(__file__).parents[2] / "docs/logs.md"


async def run(code):
    command = [sys.executable, "-W", "error", "-c", code]
    done = await trio.run_process(command, check=False, capture_stdout=True, capture_stderr=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


async def test_it_runs(node, node_cluster, tmp_path, monkeypatch):
    settings = yaml.safe_load(node_cluster.kubeconfig.read_text())
    settings["contexts"][0]["context"]["namespace"] = node.pods.namespace
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(settings))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    reading, giving_up = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE.read_text())

    await node.faults.set_pullable(node.pods.namespace, node.image, False)
    pod = await node.create(labels={"app": "web"})
    status, _, errors = await run(giving_up)
    assert status == 1
    assert re.search("\nRuntimeError: .*ImagePullBackOff", errors)

    await node.faults.set_pullable(node.pods.namespace, node.image, True)
    await node.faults.write_log(pod, "ready\n")
    assert await run(giving_up) == (0, "the first line is ready\n", "")
    status, output, errors = await run(reading)
    assert (status, errors) == (0, "")
    assert re.fullmatch(r".* ready\nweb is up\n", output)
