"""Each `data/models-*.pickle` was written by the release that it names. It must load for ever."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import ktrio
from ktrio.models.core_v1 import ConfigMap, Pod
from ktrio.models.meta_v1 import ObjectMeta

DATA = Path(__file__).parent / "data"


@pytest.fixture(params=["61ee95f", "e977008"])
def stored(request):
    return (DATA / f"models-{request.param}.pickle").read_bytes()


def check(values):
    assert type(values["pod"]) is Pod
    assert ktrio.to_dict(values["pod"]) == json.loads((DATA / "pod.json").read_text())
    assert values["metadata"] == ObjectMeta(name="web", labels={"a": "b"})
    assert values["secret"].data == values["secret data"] == {"k": b"v"}
    assert "b'v'" not in repr(values["secret data"])
    assert values["object"]["spec"] == {"size": 3}
    assert str(values["quantity"]) == "1500m"
    assert values["list"] == [ConfigMap(metadata=ObjectMeta(name="c"))]
    assert values["list"].resource_version == "7"
    assert values["bases"] == [ktrio.Model, ktrio.Resource]


def test_a_released_pickle_loads_whole_and_pickles_again(stored):
    values = pickle.loads(stored)
    check(values)
    check(pickle.loads(pickle.dumps(values)))


def test_it_loads_in_a_program_that_has_not_imported_ktrio(stored):
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)['object'].metadata.name)"
    assert subprocess.check_output([sys.executable, "-c", code], input=stored) == b"w\n"


@pytest.mark.parametrize("release", ["61ee95f", "e977008"])
def test_models_that_were_read_and_changed_load_with_their_changes(release):
    values = pickle.loads((DATA / f"models-changed-{release}.pickle").read_bytes())
    pod = json.loads((DATA / "pod.json").read_text())
    pod["metadata"]["labels"]["changed"] = "yes"
    pod["spec"]["containers"][0]["image"] = "changed:1"
    del pod["spec"]["nodeName"]
    assert ktrio.to_dict(values["pod"]) == pod
    assert ktrio.to_dict(values["container"]) == pod["spec"]["containers"][0]
    assert (values["object"]["spec"], values["object"].metadata.labels) == ({"size": 4}, {"a": "b"})
    assert values["secret"].data == {"a": b"a", "b": b"b"}
