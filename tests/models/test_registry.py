import importlib
import subprocess
import sys

import attrs
import pytest

from ktrio._model import ResourceType, resource_type
from ktrio._model._bulk import _plan
from ktrio.models import (
    Model,
    Object,
    Resource,
    builtin_model,
    core_v1,
    events_v1,
    from_dict,
    to_dict,
)
from ktrio.models._groups import MODULES
from ktrio.models.autoscaling_v1 import Scale
from ktrio.models.meta_v1 import PartialObjectMetadata
from ktrio.models.networking_v1 import NetworkPolicy
from tests.models.helpers import read_everything


def test_a_class_knows_its_place():
    assert resource_type(core_v1.Node) == ResourceType("", "v1", "Node", "nodes", False)
    assert resource_type(core_v1.Endpoints).plural == "endpoints"
    place = resource_type(NetworkPolicy)
    assert (place.api_version, place.plural) == ("networking.k8s.io/v1", "networkpolicies")


@pytest.mark.parametrize(
    "cls", [Resource, Object, Scale, PartialObjectMetadata, core_v1.PodSpec, dict, core_v1.Pod()]
)
def test_what_is_no_addressable_kind_is_refused(cls):
    with pytest.raises(ValueError, match="kind"):
        resource_type(cls)


@pytest.mark.parametrize(
    ("group", "kind", "plural", "spec"),
    [
        ("admissionregistration", "MutatingAdmissionPolicy", "mutatingadmissionpolicies",
         {"mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": "[]"}}]}),
        ("admissionregistration", "MutatingAdmissionPolicyBinding",
         "mutatingadmissionpolicybindings", {"policyName": "a"}),
        ("certificates", "ClusterTrustBundle", "clustertrustbundles", {"trustBundle": "a"}),
        ("certificates", "PodCertificateRequest", "podcertificaterequests",
         {"podUID": "a", "stubPKCS10Request": "YQ=="}),
        ("resource", "DeviceTaintRule", "devicetaintrules",
         {"taint": {"key": "a", "effect": "None", "timeAdded": "2026-01-02T00:00:00Z"}}),
        ("storagemigration", "StorageVersionMigration", "storageversionmigrations",
         {"resource": {"group": "a", "resource": "b"}}),
    ],
)  # fmt: skip
def test_the_kinds_that_no_test_server_has_round_trip(group, kind, plural, spec):
    def rebuilt(value):
        """From its attributes alone, so that a field which the class lacks would be lost."""
        if isinstance(value, list):
            return [rebuilt(item) for item in value]
        if not isinstance(value, Model):
            return value
        values = {
            name: getattr(value, name)
            for name, field in value._fields.items()
            if field.wire in to_dict(value)
        }
        return type(value)(**{name: rebuilt(item) for name, item in values.items()})

    cls = getattr(importlib.import_module(f"ktrio.models.{group}_v1"), kind)
    place = ResourceType(f"{group}.k8s.io", "v1", kind, plural, kind == "PodCertificateRequest")
    assert resource_type(builtin_model(place.api_version, kind)) == resource_type(cls) == place
    data = {"apiVersion": place.api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}
    assert to_dict(rebuilt(from_dict(cls, data))) == data


def test_a_kind_finds_its_class():
    assert builtin_model("v1", "Event") is core_v1.Event
    assert builtin_model("events.k8s.io/v1", "Event") is events_v1.Event
    for kind in ("PodSpec", "Resource", "Nothing", "meta_v1"):
        assert builtin_model("v1", kind) is None
    assert builtin_model("example.com/v1", "Pod") is None


@pytest.mark.parametrize("name", MODULES.values())
def test_every_generated_class_works(name):
    module = importlib.import_module(f"ktrio.models.{name}")
    classes = [c for c in vars(module).values() if getattr(c, "__module__", "") == module.__name__]
    assert classes
    for cls in classes:
        assert issubclass(cls, Model)
        assert _plan(cls, ())
        empty = cls()
        read_everything(empty)
        assert to_dict(attrs.evolve(empty)).keys() <= {"apiVersion", "kind"}


def test_importing_ktrio_loads_neither_the_large_groups_nor_cattrs():
    code = "import sys, ktrio; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "ktrio.models.meta_v1" in loaded
    assert not {"ktrio.models.core_v1", "ktrio.models.apps_v1", "cattrs"}.intersection(loaded)
