"""The Python blocks of the README and the docs, and the examples, run against a real server."""

import os
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import trio
import yaml

from ktrio.models.core_v1 import ConfigMap, Pod
from tests.cli.running import Lines
from tests.real import configmap

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_REVIEWS = pytest.mark.needs_server(1, 28)
BLOCKS = [
    pytest.param(
        code,
        id=f"{page.name}-{number}",
        marks=[NEEDS_REVIEWS] if "SelfSubjectReview" in code else [],
    )
    for page in PAGES
    # Those are run below, in tests/controller and in tests/streams.
    if page.name not in ("README.md", "tutorial.md", "pods.md")
    for number, code in enumerate(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text()), 1)
]
ENDLESS = ["fan_in.py", "watch.py"]
EXAMPLES = {path.name for path in (ROOT / "examples").glob("*.py")}
IN_PODS = {name for name in EXAMPLES if name.startswith("pod_")}  # run in tests/streams
PYTHON = [sys.executable, "-W", "error"]


@pytest.fixture(autouse=True)
def _as_a_user(request, tmp_path, monkeypatch):
    """In an empty folder, with a kubeconfig whose context has a namespace of its own."""
    monkeypatch.chdir(tmp_path)
    if "namespace" in request.fixturenames:
        settings = yaml.safe_load(request.getfixturevalue("cluster").kubeconfig.read_text())
        settings["contexts"][0]["context"]["namespace"] = request.getfixturevalue("namespace")
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(settings))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))


def output_of(*arguments):
    done = subprocess.run([*PYTHON, *arguments], capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


async def first_line_then_ctrl_c(script):
    start = partial(trio.run_process, [*PYTHON, "-u", script], check=False)
    async with trio.open_nursery() as nursery:
        process = await nursery.start(partial(start, stdout=subprocess.PIPE))
        async with process.stdout:
            line = await Lines(process.stdout).next()
            process.send_signal(signal.SIGINT)
            return line, await process.wait()


@pytest.mark.parametrize("code", BLOCKS)
def test_a_block_of_the_docs_runs(code, namespace):
    Path("test_block.py").write_text(code)
    output_of(*(["-m", "pytest", "-q"] if "def test_" in code else []), "test_block.py")


async def test_the_readmes_program_runs_and_passes_mypy(client, namespace):
    (code,) = re.findall(r"(?ms)^```python\n(.*?)^```", PAGES[0].read_text())
    Path("program.py").write_text(code)
    output_of("-m", "mypy", "--strict", "--cache-dir", ROOT / ".mypy_cache", "program.py")
    await client.resource("namespaces").apply({"metadata": {"name": "shop"}})
    metadata = {"name": "web", "namespace": "shop", "labels": {"app": "checkout"}}
    spec = {"containers": [{"name": "app", "image": "app"}]}
    await client.resource(Pod).apply({"metadata": metadata, "spec": spec})
    assert await first_line_then_ctrl_c("program.py") == ("ADDED web Pending", -signal.SIGINT)


@pytest.mark.parametrize("name", ENDLESS)
async def test_an_endless_example_prints_and_stops_quietly(name, client, namespace):
    await client.resource(ConfigMap).create(configmap("hello"))
    line, status = await first_line_then_ctrl_c(ROOT / "examples" / name)
    assert re.fullmatch(r"ADDED (ConfigMap )?hello( \[\])?", line)
    assert status == 0


@pytest.mark.parametrize("name", sorted(EXAMPLES - IN_PODS - set(ENDLESS)))
async def test_an_example_runs(name, client, namespace):
    await client.resource(ConfigMap).create(configmap("hello"))
    assert output_of(ROOT / "examples" / name)
    if name == "resuming.py":
        await client.resource(ConfigMap).delete("hello")
        assert output_of(ROOT / "examples" / name) == "DELETED hello\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert os.path.exists(target), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
