import pytest

from ktrio.testing import Cluster
from tests.models.helpers import ROOT, run_module


@pytest.mark.needs_server(1, 34)
def test_the_committed_models_are_what_the_generator_writes(cluster, tmp_path):
    if cluster.version[:2] != (1, 34):
        pytest.skip("the models are generated from Kubernetes 1.34")
    with Cluster() as fresh:  # other tests add API groups to the shared one
        result = run_module(
            "ktrio._codegen", "--kubeconfig", fresh.kubeconfig, "--output", tmp_path
        )
    assert result.returncode == 0, result.stderr
    models = ROOT / "ktrio" / "models"
    committed = [*models.glob("*_v[0-9]*.py"), models / "_groups.py"]
    committed += [ROOT / "ktrio" / name for name in ("_model/_metadata.py", "_crd/_facts.py")]
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in committed}
    for path in committed:
        assert (tmp_path / path.name).read_text() == path.read_text(), path.name


def test_a_failure_is_one_line_and_writes_nothing(tmp_path):
    result = run_module("ktrio._codegen", "--kubeconfig", tmp_path / "none", "--output", tmp_path)
    assert result.returncode == 1
    assert result.stderr.startswith("error: ")
    assert not list(tmp_path.iterdir())
