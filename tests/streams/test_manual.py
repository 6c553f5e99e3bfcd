"""The code of docs/pods.md and the examples about pods, as a user runs them."""

import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import trio
import yaml

from ktrio.models.core_v1 import Service
from tests.streams.support import read_until

ROOT = Path(__file__).parents[2]
PYTHON = [sys.executable, "-W", "error"]


async def serve_page(stream):
    await read_until(stream, b"\r\n\r\n")
    await stream.send_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi")


async def output_of(*arguments):
    pipes = {"capture_stdout": True, "capture_stderr": True}
    done = await trio.run_process([*PYTHON, *arguments], check=False, **pipes)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout.decode()


async def test_they_run(node, node_cluster, node_client, nursery, tmp_path, monkeypatch):
    settings = yaml.safe_load(node_cluster.kubeconfig.read_text())
    settings["contexts"][0]["context"]["namespace"] = node.pods.namespace
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(settings))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.chdir(tmp_path)
    [listener] = await nursery.start(partial(trio.serve_tcp, serve_page, 0, host="127.0.0.1"))
    port = {"name": "http", "port": 80, "targetPort": listener.socket.getsockname()[1]}
    spec = {"selector": {"app": "web"}, "ports": [port]}
    await node_client.resource(Service).create({"metadata": {"name": "web"}, "spec": spec})
    await node.start(node.container("echo ready; exec sleep 600"), labels={"app": "web"})

    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "docs/pods.md").read_text())
    outputs = [
        r"0 b' *5\\n'\nb'a\\nb\\n'\n0\n",
        r"hello\n",
        r"b'HTTP.*\n",
    ]
    for code, expected in zip(blocks, outputs, strict=True):
        assert re.fullmatch(expected, await output_of("-c", code))

    assert await output_of(ROOT / "examples/pod_ports.py") == "200 2 bytes\n"
    assert await output_of(ROOT / "examples/pod_exec.py") == "saved dump.txt\n"
    assert Path("dump.txt").read_text().split() == [str(n) for n in range(1, 100_001)]

    start = partial(trio.run_process, [*PYTHON, ROOT / "examples/pod_logs.py"], check=False)
    process = await nursery.start(partial(start, stdout=subprocess.PIPE))
    async with process.stdout:
        assert (await read_until(process.stdout, b"\n")).endswith(b" web 'ready'\n")
        process.send_signal(signal.SIGTERM)
        assert await process.wait() == 0
