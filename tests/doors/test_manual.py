"""The programs of docs/without-trio.md, and how a process with a client ends, on a real server."""

import asyncio
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml
from jupyter_client.manager import start_new_kernel

import ktrio
from ktrio.models.core_v1 import ConfigMap
from tests.doors.common import PATIENCE

PAGE = (Path(__file__).parents[2] / "docs" / "without-trio.md").read_text()
SCRIPT, NOTEBOOK, ASYNCIO, SERVICE, COMMANDS = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)
PYTHON = [sys.executable, "-W", "error"]


def use_namespace(cluster, namespace, tmp_path, monkeypatch):
    settings = yaml.safe_load(cluster.kubeconfig.read_text())
    settings["contexts"][0]["context"]["namespace"] = namespace
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(settings))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))


@pytest.fixture
def configmaps(cluster, namespace, tmp_path, monkeypatch):
    use_namespace(cluster, namespace, tmp_path, monkeypatch)
    with ktrio.blocking.connect() as client:
        yield client.resource(ConfigMap)


def output_of(code):
    done = subprocess.run([*PYTHON, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_script_and_the_asyncio_program(configmaps):
    assert output_of(SCRIPT) == "ADDED settings\n"
    assert output_of(ASYNCIO) == "ADDED greeting\n"


def test_the_service_returns_a_model(configmaps):
    stored = configmaps.create({"metadata": {"name": "web"}, "data": {"colour": "blue"}})
    names = {}
    exec(SERVICE, names)
    app = names["app"]

    async def main():
        async with app.router.lifespan_context(app) as state:

            async def with_state(scope, receive, send):  # as an ASGI server passes it
                await app({**scope, "state": state}, receive, send)

            transport = httpx.ASGITransport(with_state)
            async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
                paths = ["web"] * 20 + ["missing"]
                return await asyncio.gather(*(http.get(f"/configmaps/{p}") for p in paths))

    *found, missing = asyncio.run(main())
    assert [reply.json() for reply in found] == [ktrio.to_dict(stored)] * 20
    assert missing.status_code == 404


def test_a_notebook_cell_is_interrupted_and_run_again(configmaps, tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    first, second = NOTEBOOK.split("# %% the next cell")
    manager, kernel = start_new_kernel()

    def interrupt_after(code, lines):
        request, text = kernel.execute(code, stop_on_error=False), ""
        while text.count("\n") < lines:
            message = kernel.get_iopub_msg(timeout=PATIENCE)
            assert message["msg_type"] != "error", message["content"]
            if message["parent_header"].get("msg_id") == request:
                text += message["content"].get("text", "")
        manager.interrupt_kernel()
        assert kernel.get_shell_msg(timeout=PATIENCE)["content"]["ename"] == "KeyboardInterrupt"
        while kernel.get_iopub_msg(timeout=PATIENCE)["content"].get("execution_state") != "idle":
            pass
        return text

    try:
        assert kernel.execute_interactive(first, timeout=120)["content"]["status"] == "ok"
        configmaps.create({"metadata": {"name": "first"}})
        assert interrupt_after(second, 1) == "ADDED first\n"
        for name in "abc":
            configmaps.create({"metadata": {"name": name}})
        assert interrupt_after(second, 3) == "ADDED a\nADDED b\nADDED c\n"
        process = manager.provisioner.process
        kernel.shutdown()
        assert process.wait(PATIENCE) == 0  # by itself, with the watch still open
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)


LEAVES_ALL_OPEN = """
import asyncio, atexit, threading
atexit.register(lambda: print(len(configmaps.list())))
import ktrio

configmaps = ktrio.blocking.connect().resource("configmaps")
configmaps.create({"metadata": {"name": "a"}})
events = ktrio.blocking.watch(configmaps, on_notice=lambda notice: None)
informer = ktrio.blocking.open_informer(configmaps, transform=lambda each: each)
next(events)
threading.Thread(target=next, args=[events], daemon=True).start()

def generator():
    with ktrio.blocking.watch(configmaps) as events:
        yield from events

suspended = generator()
next(suspended)

async def follow(ready):
    async with ktrio.aio.connect() as client:
        async for event in ktrio.aio.watch(client.resource("configmaps")):
            ready.set()

async def main():
    task = asyncio.create_task(follow(ready := asyncio.Event()))
    await ready.wait()

asyncio.run(main())
"""


def test_python_exits_in_silence_with_everything_open(configmaps):
    assert output_of(LEAVES_ALL_OPEN) == "1\n"


def test_ctrl_c_ends_a_script_with_one_traceback(configmaps):
    configmaps.create({"metadata": {"name": "a"}})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PYTHON, "-c", NOTEBOOK], **pipes) as process:
        assert process.stdout.readline() == "ADDED a\n"
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=PATIENCE)[1]
    assert (process.returncode, errors.count("Traceback")) == (-signal.SIGINT, 1)
    assert errors.endswith("KeyboardInterrupt\n")


FORKS = """
import gc, os, sys, warnings
import ktrio

warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
with ktrio.blocking.connect() as client:
    configmaps = client.resource("configmaps")
    informer = ktrio.blocking.open_informer(configmaps, transform=lambda each: each)
    with ktrio.blocking.watch(configmaps) as events:
        if (child := os.fork()) == 0:
            for use in (configmaps.list, informer.list, events.__next__):
                try:
                    use()
                except RuntimeError as error:
                    print("connect() again in the child" in str(error))
            own = ktrio.blocking.connect().resource("configmaps")
            own.create({"metadata": {"name": "child"}})
            print(len(ktrio.blocking.open_informer(own, transform=lambda each: each)))
            del informer
            gc.collect()
            sys.exit()
        print(os.waitpid(child, 0)[1], next(events).object.metadata.name)
        configmaps.create({"metadata": {"name": "parent"}})
        print(next(events).object.metadata.name)
"""


def test_a_forked_child_is_told_to_connect_and_harms_nothing(configmaps):
    assert output_of(FORKS).split() == ["True"] * 3 + ["1", "0", "child", "parent"]
