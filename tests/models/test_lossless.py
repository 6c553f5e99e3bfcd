"""Decoding and then encoding gives the same JSON value, whatever was read in between."""

import copy
import pickle
from datetime import UTC, datetime

import attrs
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ktrio._model import Identity, _model, read_identity, to_json, view
from ktrio._model._json import split_object
from ktrio._model._model import from_json
from ktrio._model._reads import ReadSampler
from ktrio.models import Object, Quantity, from_dict, to_dict
from ktrio.models.core_v1 import Container, EmptyDirVolumeSource, Pod, Volume
from tests.models.helpers import POD_JSON, exact, pod_data, read_everything


@pytest.fixture(autouse=True)
def _no_samples_from_other_tests():
    type.__setattr__(Pod, "_sampler", ReadSampler())


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**30), 10**30)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=5,
)


def places(value):
    """Every (container, key) in a JSON value."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        if key != "fieldsV1":  # large, and one untyped value to the model
            yield value, key
            yield from places(value[key])


@st.composite
def altered_pods(draw):
    data = pod_data()
    for _ in range(draw(st.integers(1, 8))):
        candidates = list(places(data))
        parent, key = candidates[draw(st.integers(0, len(candidates) - 1))]
        action = draw(st.sampled_from(["unknown", "null", "empty", "remove", "other type"]))
        if action == "unknown" and isinstance(parent, dict):
            parent["x" + draw(st.text(max_size=5))] = draw(json_values)
        elif action == "remove" and len(parent) > 1:
            del parent[key]
        elif action == "empty":
            parent[key] = type(parent[key])()
        else:
            parent[key] = None if action == "null" else draw(json_values)
    return data


@settings(max_examples=150)
@given(altered_pods())
def test_unknown_fields_nulls_and_wrong_types_survive_at_any_depth(data):
    pod = from_dict(Pod, data)
    assert exact(to_dict(pod)) == exact(data)
    assert repr(pod) != "Pod(...)"
    read_everything(pod, tolerant=True)
    for same in (pod, copy.deepcopy(pod), attrs.evolve(pod), pickle.loads(pickle.dumps(pod))):
        assert exact(to_dict(same)) == exact(data)
        assert same == from_dict(Pod, data)


@settings(max_examples=150)
@given(altered_pods())
def test_structuring_a_part_whole_reads_the_same_as_field_by_field(data):
    seen = []
    for limit in (-1, 10**9):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_model, "_THOROUGH", limit)
            seen.append(read_everything(from_dict(Pod, data), tolerant=True))
    assert seen[0] == seen[1]


_USUAL = {
    "name": "web-0",
    "generateName": "web-",
    "namespace": "shop",
    "uid": "0a-1b",
    "resourceVersion": "7",
    "labels": {"name": "other", "uid": "other"},
}


@given(
    st.just(list(_USUAL)) | st.permutations(list(_USUAL)),
    st.sets(st.sampled_from(["generateName", "namespace", "uid", "labels"])),
    st.dictionaries(st.sampled_from(list(_USUAL)[:5]), st.text(max_size=3), max_size=1),
)
def test_the_start_of_the_metadata_gives_the_identity_that_the_whole_does(order, absent, unusual):
    metadata = to_json({key: (_USUAL | unusual)[key] for key in order if key not in absent})
    assert read_identity(metadata) == msgspec.json.decode(metadata, type=Identity)


@pytest.mark.usefixtures("either_way")
class TestPresence:
    def test_spellings_are_kept_beside_a_change(self):
        text = (
            b'{"metadata":{"creationTimestamp":"2026-01-02T05:04:05.123456789+02:00",'
            b'"managedFields":[{"fieldsV1":{"a":[0.10000000000000000000001,1E2]}}]},'
            b'"spec":{"overhead":{"cpu":0.50,"memory":"1024Mi","x":%s}},'
            b'"big":123456789012345678901234567890,"huge":1e999}'
        )
        pod = from_json(Pod, text % b'"1"')
        read_everything(pod)
        assert to_json(pod) == text % b'"1"'
        pod.spec.overhead["x"] = Quantity("2k")
        assert to_json(pod) == text % b'"2k"'

    @pytest.mark.parametrize(
        "data",
        [
            {},
            {"spec": None, "metadata": {"labels": None, "name": None}},
            {"spec": {}, "metadata": {"labels": {}, "finalizers": []}},
            {"spec": {"containers": [None, {}, {"resources": None}]}},
        ],
    )
    def test_reading_adds_nothing(self, data):
        pod = from_dict(Pod, data)
        read_everything(pod)
        assert (pod.metadata.name, pod.metadata.labels, pod.spec.volumes) == ("", {}, [])
        assert to_dict(pod) == data

    def test_an_absent_list_is_each_parts_own_and_can_be_emptied_again(self):
        pod = from_dict(Pod, {"spec": {"containers": [{"name": "a", "args": ["x"]}, {}, {}]}})
        first, second, third = pod.spec.containers
        second.args.append("y")
        first.args = None
        assert (first.args, third.args, attrs.evolve(second, args=None).args) == ([], [], [])
        assert to_dict(pod) == {"spec": {"containers": [{"name": "a"}, {"args": ["y"]}, {}]}}

    @pytest.mark.parametrize("data", [{}, {"metadata": None}, {"metadata": {"labels": None}}])
    def test_a_change_to_what_was_absent_sticks(self, data):
        pod = from_dict(Pod, data)
        pod.metadata.labels["a"] = "b"
        pod.spec.containers.append(Container(name="web"))
        pod.spec.containers[0].resources.limits["cpu"] = Quantity("1")
        assert to_dict(pod) == {
            "metadata": {"labels": {"a": "b"}},
            "spec": {"containers": [{"name": "web", "resources": {"limits": {"cpu": "1"}}}]},
        }

    def test_assigning_none_removes_a_field(self):
        pod = from_dict(Pod, {"spec": {"nodeName": "n", "hostname": None}, "status": {"a": 1}})
        pod.spec.node_name = None
        pod.spec.hostname = None
        del pod.status
        assert pod.spec.node_name is None
        assert pod.status.phase is None
        assert to_dict(pod) == {"spec": {}}

    def test_an_assigned_empty_value_is_written(self):
        pod = from_dict(Pod, {"metadata": {"finalizers": ["a"]}})
        pod.metadata.finalizers.clear()
        pod.metadata.labels = {}
        pod.spec.volumes = [Volume(name="", empty_dir=EmptyDirVolumeSource())]
        assert to_dict(pod) == {
            "metadata": {"finalizers": [], "labels": {}},
            "spec": {"volumes": [{"name": "", "emptyDir": {}}]},
        }

    def test_unknown_fields_move_with_their_item(self):
        items = [{"name": "a", "x": 1}, {"name": "b", "ports": [{"y": 2}]}]
        pod = from_dict(Pod, {"spec": {"containers": items}})
        pod.spec.containers.reverse()
        pod.spec.containers[1].image = "new"
        assert to_dict(pod.spec.containers[0].ports[0]) == {"y": 2}
        assert to_dict(pod)["spec"]["containers"] == [items[1], {**items[0], "image": "new"}]


def test_views_share_fields_and_never_change_them():
    fields = split_object(POD_JSON)
    before = dict(fields)
    first, second, third = view(Pod, fields), view(Pod, fields), view(Object, fields)
    first.metadata.labels["a"] = "b"
    first.spec = None
    third["status"] = None
    assert fields == before
    assert to_dict(second) == pod_data()


def test_reading_the_name_structures_nothing_else():
    pod = from_dict(Pod, pod_data())
    assert pod.metadata.name
    assert repr(pod)
    assert vars(pod).keys() & Pod._fields.keys() == {"metadata"}
    assert vars(pod.metadata).keys() & pod.metadata._fields.keys() == {"name"}


def test_reading_everything_is_learnt_and_forgotten():
    def structured_whole():
        return "labels" in vars(from_json(Pod, POD_JSON).metadata)

    first = read_everything(from_json(Pod, POD_JSON))
    for _ in range(200):
        pod = from_json(Pod, POD_JSON)
        assert read_everything(pod) == first
    assert exact(to_dict(pod)) == exact(pod_data())
    glances = [structured_whole() for _ in range(100)]
    assert any(glances)
    assert not any(glances[64:])


def test_dicts_are_never_aliased():
    data = {"metadata": {"labels": {"a": "b"}}}
    pod = from_dict(Pod, data)
    data["metadata"]["labels"]["a"] = "changed"
    assert pod.metadata.labels == {"a": "b"}
    to_dict(pod)["metadata"]["labels"]["a"] = "changed"
    assert pod.metadata.labels == {"a": "b"}


def test_a_plain_dict_may_hold_models_times_and_quantities():
    value = {"a": [{"b": (Container(name="c"), datetime(2026, 1, 2, tzinfo=UTC), Quantity("1Gi"))}]}
    assert to_json({**value, "z": None}) == (
        b'{"a":[{"b":[{"name":"c"},"2026-01-02T00:00:00.000000Z","1Gi"]}],"z":null}'
    )


@pytest.mark.parametrize("value", [float("nan"), {1}, object(), datetime(2026, 1, 1), {(1,): 1}])
def test_what_json_cannot_hold_is_a_value_error(value):
    with pytest.raises(ValueError, match=r"JSON|time zone"):
        to_json({"a": [value]})
