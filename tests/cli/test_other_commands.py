import importlib
import json

import pytest

import ktrio
from tests.cli.running import completed
from tests.real import crd, new_group


@pytest.mark.own_cluster
async def test_the_demo_recovers_and_matches_a_fresh_list():
    status, out, err = await completed("demo")
    assert (status, err) == (0, "")
    assert "20 lines from 4 pods\n   They match: no line was lost or repeated.\n" in out
    assert "history lost" in out
    assert [line.split()[:2] for line in out.splitlines() if "found by the relist" in line] == [
        ["DELETED", "cherry"],
        ["ADDED", "cherry"],
        ["ADDED", "elder"],
        ["DELETED", "banana"],
    ]
    assert out.endswith("They match: no change was lost.\n")


async def test_codegen_from_a_file_and_from_the_cluster_agree(watch, client, tmp_path, monkeypatch):
    definition = crd(new_group())
    spec = {"type": "object", "properties": {"maxSize": {"type": "integer"}}}
    schema = {"type": "object", "properties": {"spec": spec}}
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema
    await ktrio.apply_all(client, [definition])
    (tmp_path / "crd.json").write_text(json.dumps(definition))
    module = tmp_path / "generated_widgets.py"

    assert await completed("codegen", tmp_path, "-o", module) == (0, "", "")
    name = definition["metadata"]["name"]
    assert await completed("codegen", "--crd", name) == (0, module.read_text(), "")
    monkeypatch.syspath_prepend(tmp_path)
    widgets = client.resource(importlib.import_module(module.stem).Widget)
    made = await widgets.create({"metadata": {"name": "a"}, "spec": {"maxSize": 3}})
    assert made.spec.max_size == 3


async def test_version_and_help():
    assert await completed("--version") == (0, f"ktrio {ktrio.__version__}\n", "")
    assert "codegen" in (await completed())[1]
