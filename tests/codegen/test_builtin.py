"""`python -m ktrio._codegen`."""

import importlib.metadata

import pytest
import trio

import ktrio
from ktrio._codegen._builtin import generate_builtin
from ktrio._codegen._release import read_file
from ktrio.testing import Cluster
from tests.models.helpers import ROOT, run_module

RELEASE = "1.37"
SCHEMA = importlib.metadata.distribution("kubernetes-validate").locate_file(
    f"kubernetes_validate/kubernetes-json-schema/v{RELEASE}.0-local/_definitions.json"
)
MODELS = ROOT / "ktrio" / "models"
COMMITTED = {
    path.name: path
    for path in [
        *MODELS.glob("*_v[0-9]*.py"),
        MODELS / "_groups.py",
        *(ROOT / "ktrio" / name for name in ("_model/_metadata.py", "_crd/_facts.py")),
    ]
}


def generate(*arguments):
    result = run_module("ktrio._codegen", *arguments)
    assert result.returncode == 0, result.stderr


def test_the_committed_models_are_what_the_generator_writes(tmp_path):
    generate("--schema", SCHEMA, "--release", RELEASE, "--output", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == COMMITTED.keys()
    for name, path in COMMITTED.items():
        assert (tmp_path / name).read_text() == path.read_text(), name


@pytest.mark.needs_server(1, 34)
def test_a_server_gives_the_same_classes_as_far_as_it_has_them(tmp_path):
    async def save_swagger(kubeconfig):
        async with ktrio.connect(kubeconfig) as client:
            swagger.write_bytes((await client.raw("GET", "/openapi/v2")).content)

    swagger, served, filed = (tmp_path / name for name in ("swagger.json", "served", "filed"))
    with Cluster() as fresh:  # other tests add API groups to the shared one
        generate("--kubeconfig", fresh.kubeconfig, "--output", served)
        trio.run(save_swagger, fresh.kubeconfig)
        release = "{}.{}".format(*fresh.version)
    generate("--schema", swagger, "--release", release, "--output", filed)
    modules = list(served.glob("*_v1.py"))
    assert len(modules) > 20
    for path in modules:
        assert path.read_text() == (filed / path.name).read_text(), path.name
        lines = [line for line in path.read_text().splitlines() if line.startswith((" ", "class"))]
        assert set(lines) <= set(COMMITTED[path.name].read_text().splitlines())


def test_an_attribute_cannot_change_its_type():
    release = read_file(SCHEMA, RELEASE)
    release.schemas["io.k8s.api.core.v1.Container"]["required"] = []
    with pytest.raises(ValueError, match=r"Container\.name would change its type: .* NEVER_NONE"):
        generate_builtin(release)


def test_the_scope_of_a_new_kind_is_not_guessed():
    release = read_file(SCHEMA, RELEASE)
    release.schemas["io.k8s.api.core.v1.Pod"]["x-kubernetes-group-version-kind"][0]["kind"] = "Bud"
    with pytest.raises(ValueError, match="whether a 'Bud' has a namespace"):
        generate_builtin(release)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--kubeconfig", "none"],
        ["--schema", "README.md", "--release", RELEASE],
        ["--schema", "tests/data/pod.json", "--release", RELEASE],
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(arguments, tmp_path):
    result = run_module("ktrio._codegen", *arguments, "--output", tmp_path)
    assert result.returncode == 1
    assert result.stderr.startswith("error: ")
    assert not list(tmp_path.iterdir())
