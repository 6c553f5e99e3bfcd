"""What attrs, cattrs, copy and pickle do with models."""

import copy
import gc
import json
import pickle
import weakref

import attrs
import pytest

from ktrio.models import Model, Object, Quantity, from_dict, to_dict
from ktrio.models.core_v1 import ConfigMap, Container, Pod, PodSpec, ResourceRequirements, Secret
from ktrio.models.meta_v1 import ObjectMeta
from tests.models.helpers import pod_data, read_everything


def test_a_constructed_object_writes_its_kind_and_only_what_it_was_given():
    pod = Pod(metadata=ObjectMeta(name="web", namespace=None), spec=PodSpec(host_pid=False))
    assert to_dict(pod) == {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web"},
        "spec": {"hostPID": False},
    }


def test_attrs_knows_the_fields():
    assert attrs.has(Pod)
    assert {"api_version", "kind", "metadata", "spec", "status"} <= attrs.fields_dict(Pod).keys()
    assert attrs.asdict(Container(name="web"))["name"] == "web"


def test_evolve_keeps_unknown_null_and_unreadable_fields():
    data = {"name": "a", "image": "i", "new": 1, "args": None, "tty": "yes"}
    before = from_dict(Container, data)
    after = attrs.evolve(before, name="b", image=None)
    assert to_dict(after) == {"name": "b", "new": 1, "args": None, "tty": "yes"}
    assert to_dict(before) == data


def test_equality_is_by_value():
    def limits(text):
        return ResourceRequirements(limits={"memory": Quantity(text)})

    assert limits("1Gi") == limits("1024Mi") != limits("1G")
    assert from_dict(Container, {"name": "a", "args": None}) == Container(name="a")
    assert from_dict(Container, {"name": "a", "new": 1}) != Container(name="a")
    assert from_dict(Container, {"new": [1]}) != from_dict(Container, {"new": [2]})
    assert from_dict(Container, {"tty": "a"}) != from_dict(Container, {"tty": "b"})
    assert from_dict(ConfigMap, {}) != from_dict(Secret, {})
    with pytest.raises(TypeError, match="unhashable"):
        hash(Pod())


def test_repr_shows_what_is_present():
    container = from_dict(Container, {"name": "a", "new": 1})
    assert container.env == []
    container.args.append("-v")
    assert repr(container) == "Container(args=['-v'], name='a', **{'new': 1})"


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda pod: pickle.loads(pickle.dumps(pod))])
@pytest.mark.parametrize("read", [False, True])
def test_a_deep_copy_is_independent(clone, read):
    pod = from_dict(Pod, pod_data())
    if read:
        read_everything(pod)
    other = clone(pod)
    assert other == pod
    other.metadata.labels.clear()
    other.spec.containers[0].image = "changed"
    assert other != pod
    assert to_dict(pod) == pod_data()


def test_a_deep_copy_shares_the_bytes():
    pod = from_dict(Pod, pod_data())
    assert copy.deepcopy(pod)._source is pod._source


def test_assigning_to_a_shallow_copy_leaves_the_original():
    container = Container(name="a")
    copy.copy(container).name = None
    assert to_dict(container) == {"name": "a"}


def test_a_read_object_is_freed_without_the_cycle_collector():
    pod = from_dict(Pod, pod_data())
    read_everything(pod)
    alive = [weakref.ref(pod), weakref.ref(pod.spec.containers[0])]
    gc.disable()
    try:
        del pod
        assert [ref() for ref in alive] == [None, None]
    finally:
        gc.enable()


def test_a_misspelt_field_fails():
    with pytest.raises(TypeError, match="did you mean 'node_name'"):
        PodSpec(nodeName="n")
    with pytest.raises(AttributeError, match="did you mean 'node_name'"):
        PodSpec().node_nam = "n"
    with pytest.raises(AttributeError, match="node_nam"):
        _ = PodSpec().node_nam


@pytest.mark.parametrize("clone", [attrs.evolve, copy.copy, lambda obj: obj.__replace__()])
@pytest.mark.parametrize("read", [False, True])
def test_every_copy_is_independent_whatever_was_read(clone, read):
    data = {"metadata": {"labels": {"a": "b"}}, "data": {"a": "b"}}
    typed, plain = from_dict(ConfigMap, data), from_dict(Object, data)
    if read:
        assert typed.data == typed.metadata.labels == plain["data"] == plain["metadata"]["labels"]
    other, other_plain = clone(typed), clone(plain)
    other.data["x"] = other.metadata.labels["x"] = "1"
    other_plain["data"]["x"] = other_plain["metadata"]["labels"]["x"] = "1"
    assert to_dict(typed) == to_dict(plain) == data
    assert to_dict(other) == to_dict(other_plain) != data


def test_attrs_shows_no_private_field():
    obj = from_dict(ConfigMap, {"metadata": {"name": "web"}})
    assert attrs.fields_dict(ConfigMap).keys() == ConfigMap._fields.keys()
    assert len(attrs.astuple(obj)) == len(ConfigMap._fields)
    assert json.loads(json.dumps(attrs.asdict(obj)))["metadata"]["name"] == "web"


@pytest.mark.parametrize("hook", ["__attrs_pre_init__", "__attrs_post_init__", "__post_init__"])
def test_a_hook_that_would_never_run_is_refused(hook):
    body = {hook: lambda self: None}
    with pytest.raises(TypeError, match=f"Spec.{hook} would never run"):
        type("Spec", (Model,), body)
    with pytest.raises(TypeError, match=hook):
        type("Spec", (type("Mixin", (), body), Model), {})


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_names_only_the_public_class(protocol):
    stored = pickle.dumps(ObjectMeta(name="web"), protocol)
    assert (stored.count(b"ktrio"), stored.count(b"ktrio.models.meta_v1")) == (1, 1)
    assert pickle.loads(stored) == ObjectMeta(name="web")


@pytest.mark.parametrize("ask", ["attrs.fields_dict(cls)", "list(cls.__attrs_attrs__)"])
def test_cattrs_is_refused_however_it_asks_for_the_fields(ask):
    with pytest.raises(TypeError, match="configure_converter"):
        eval(ask, {"__name__": "cattrs.future", "attrs": attrs, "cls": Container})


@pytest.mark.parametrize("clone", [attrs.evolve, copy.copy])
def test_a_shallow_copy_shares_what_was_assigned(clone):
    pod, plain = Pod(spec=PodSpec()), from_dict(Object, {"status": {}})
    plain["spec"] = {}
    assert clone(pod).spec is pod.spec
    assert clone(plain)["spec"] is plain["spec"]
    assert plain["status"] is not clone(plain)["status"]
    assert copy.deepcopy(pod).spec is not pod.spec


class Handmade(Model):
    size: int = 0

    def __init__(self, **values):
        super().__init__(**values)
        self.__attrs_post_init__()

    def __attrs_post_init__(self):
        self.size = abs(self.size)


def test_a_constructor_of_the_users_own_may_call_a_hook():
    assert Handmade(size=-2).size == 2
