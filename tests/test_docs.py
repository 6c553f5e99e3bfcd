"""The Python blocks of the README and the docs, and the examples, run against a real server.

Every page under docs/ and every program in examples/ is found here. A line in it can say how to
run it, as `<!-- needs a node -->` in a page or `# needs a node` in a program:

- `needs a node`: use `node_cluster`, where pods run.
- `run by tests/streams/test_manual.py`: leave it to that test, which knows what it needs.
"""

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
from tests.typecheck import mypy

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").rglob("*.md"))
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
NEEDS_REVIEWS = pytest.mark.needs_server(1, 28)
ENDLESS = ["fan_in.py", "watch.py"]
PYTHON = [sys.executable, "-W", "error"]


def says(path, pattern):
    return re.search(rf"(?m)^(?:<!--|#) {pattern}(?: -->)?$", path.read_text())


def run_by(path):
    return says(path, r"run by (tests/\S+)")


def blocks_of(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text())


def is_a_test(code):
    return "def test_" in code


def blocks(*, node):
    return [
        pytest.param(
            code,
            id=f"{page.name}-{number}",
            marks=[NEEDS_REVIEWS] if "SelfSubjectReview" in code else [],
        )
        for page in PAGES
        if not run_by(page) and bool(says(page, "needs a node")) == node
        for number, code in enumerate(blocks_of(page), 1)
        if not is_a_test(code)
    ]


def examples(*, node):
    return [
        path.name
        for path in EXAMPLES
        if path.name not in ENDLESS and not run_by(path)
        if bool(says(path, "needs a node")) == node
    ]


@pytest.fixture(autouse=True)
def _as_a_user(request, tmp_path, monkeypatch):
    """In an empty folder, with a kubeconfig whose context has a namespace of its own."""
    monkeypatch.chdir(tmp_path)
    for prefix in ("", "node_"):
        if f"{prefix}namespace" in request.fixturenames:
            cluster = request.getfixturevalue(f"{prefix}cluster")
            namespace = request.getfixturevalue(f"{prefix}namespace")
            settings = yaml.safe_load(cluster.kubeconfig.read_text())
            settings["contexts"][0]["context"]["namespace"] = namespace
            (tmp_path / "kubeconfig").write_text(yaml.safe_dump(settings))
            monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))


def output_of(*arguments):
    done = subprocess.run([*PYTHON, *arguments], capture_output=True, text=True, timeout=200)
    # A block that stops its controller on seeing a status may do so before the write's reply is in.
    errors = re.sub(r"(?m)^controller \S+: leaves a status or .* undone\n", "", done.stderr)
    assert (done.returncode, errors) == (0, ""), done.stdout + done.stderr
    return done.stdout


async def first_line_then_ctrl_c(script):
    start = partial(trio.run_process, [*PYTHON, "-u", script], check=False)
    async with trio.open_nursery() as nursery:
        process = await nursery.start(partial(start, stdout=subprocess.PIPE))
        async with process.stdout:
            line = await Lines(process.stdout).next()
            process.send_signal(signal.SIGINT)
            return line, await process.wait()


def run_block(code):
    Path("block.py").write_text(code)
    output_of("block.py")


@pytest.mark.own_cluster
def test_the_blocks_that_are_tests_pass():
    """In one run of pytest, so that they share its clusters."""
    count = 0
    for page in PAGES:
        for number, code in enumerate(blocks_of(page), 1):
            if is_a_test(code) and not run_by(page):
                Path(f"test_{page.stem}_{number}.py").write_text(code)
                count += code.count("def test_")
    assert f"\n{count} passed in " in output_of("-m", "pytest", "-q")


@pytest.mark.parametrize("code", blocks(node=False))
def test_a_block_of_the_docs_runs(code, namespace):
    run_block(code)


@pytest.mark.parametrize("code", blocks(node=True))
def test_a_block_about_pods_runs(code, node_namespace):
    run_block(code)


@pytest.mark.parametrize("name", examples(node=True))
def test_an_example_about_pods_runs(name, node_namespace):
    assert output_of(ROOT / "examples" / name)


def test_what_is_left_to_another_test_is_named_by_it():
    for path in [*PAGES, *EXAMPLES]:
        if found := run_by(path):
            assert path.name in (ROOT / found[1]).read_text(), found[1]


def test_the_readmes_other_block_is_part_of_one_that_runs():
    _, excerpt = blocks_of(ROOT / "README.md")
    assert excerpt in blocks_of(ROOT / "docs" / "explorer.md")[0]


async def test_the_readmes_program_runs_and_passes_mypy(client, namespace, tmp_path_factory):
    code, _ = blocks_of(ROOT / "README.md")
    Path("program.py").write_text(code)
    assert mypy("program.py", tmp_path_factory).startswith("Success")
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


@pytest.mark.parametrize("name", examples(node=False))
async def test_an_example_runs(name, client, namespace):
    await client.resource(ConfigMap).create(configmap("hello"))
    assert output_of(ROOT / "examples" / name)
    if name == "resuming.py":
        await client.resource(ConfigMap).delete("hello")
        assert output_of(ROOT / "examples" / name) == "DELETED hello\n"
