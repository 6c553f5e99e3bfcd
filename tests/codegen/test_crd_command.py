"""`ktrio crd`."""

import argparse
import sys
from pathlib import Path
from unittest import mock

import pytest
import yaml

from ktrio._cli import _crd
from tests.models.helpers import run_module

KINDS = """
import ktrio
from ktrio.models.core_v1 import Pod
print("noise")
class CronV2(ktrio.Resource, api_version="a.b/v2", kind="Cron"):
    on: str = "n"
class Cron(ktrio.Resource, api_version="a.b/v1"):
    "Größe"
    on: str = "y"
class Special(Cron): pass
"""


@pytest.fixture
def crd(tmp_path, monkeypatch):
    async def run(name, files):
        for path, source in files.items():
            Path(path).parent.mkdir(exist_ok=True)
            Path(path).write_text(source, encoding="utf-8")
        await _crd.run(argparse.Namespace(modules=[name], output=Path("out.yaml")))
        return list(yaml.safe_load_all(Path("out.yaml").read_bytes()))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with mock.patch.dict(sys.modules):
        yield run


def test_it_prints_only_the_yaml_of_a_files_own_kinds(tmp_path):
    (tmp_path / "operator.py").write_text(KINDS, encoding="utf-8")
    result = run_module("ktrio", "crd", tmp_path / "operator.py")
    assert result.returncode == 0
    assert result.stderr == "noise\n"
    assert 'default: "y"' in result.stdout  # or kubectl would read a boolean
    stored, other = yaml.safe_load(result.stdout)["spec"]["versions"]
    assert (stored["name"], stored["storage"], other["name"]) == ("v1", True, "v2")
    assert stored["schema"]["openAPIV3Schema"]["description"] == "Größe"


async def test_a_definition_that_the_module_made_is_printed_as_it_is(crd):
    files = {
        "shop/__init__.py": "from shop.api import CRD, Cron\nfrom shop.more import Job",
        "shop/api.py": KINDS + "CRD = ktrio.crd_for(CronV2, Cron, short_names=['cr'])",
        "shop/more.py": "import ktrio\nclass Job(ktrio.Resource, api_version='a.b/v1'): pass",
    }
    cron, job = await crd("shop", files)
    assert cron["spec"]["names"]["shortNames"] == ["cr"]
    assert cron["spec"]["versions"][0]["name"] == "v2"
    assert job["metadata"]["name"] == "jobs.a.b"


@pytest.mark.parametrize("name", ["shop/api/v1.py", "shop/api/__init__.py"])
async def test_a_file_in_a_package_can_import_from_it(crd, name):
    files = {
        "shop/__init__.py": "import ktrio\nclass Spec(ktrio.Model): size: int",
        "shop/api/__init__.py": "from .v1 import Job",
        "shop/api/v1.py": "import ktrio, shop\nfrom .. import Spec\n"
        "class Job(ktrio.Resource, api_version='a.b/v1'): spec: Spec",
    }
    (job,) = await crd(name, files)
    assert "size" in str(job)


@pytest.mark.parametrize(
    ("name", "source", "problem"),
    [
        ("other.py", "", "neither a Python file nor"),
        ("other", "", "No module named 'other'"),
        ("api.py", "from ktrio.models.core_v1 import Pod", "no kind is declared"),
        ("api.py", "\nraise SystemExit(0)", r"SystemExit: 0 \(.*api\.py, line 2\)"),
        ("api", KINDS.replace("on: str", "off: str", 1), r"differ at \.on, \.off"),
        ("api", KINDS.replace("on: str", "on: complex"), "has no schema"),
        ("api", KINDS.replace('a.b/v1"', 'a.b/v1", kind="Job", plural="crons"'), "which version"),
    ],
)
async def test_a_failure_names_its_cause_and_writes_nothing(crd, name, source, problem):
    with pytest.raises(ValueError, match=problem):
        await crd(name, {"api.py": source})
    assert not Path("out.yaml").exists()
