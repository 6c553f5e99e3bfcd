"""Kinds without their versions, and the order in which they come and go. No I/O."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import NamedTuple, Self, TypeVar

from ktrio.models import Resource, builtin_model

T = TypeVar("T")


class GroupKind(NamedTuple):
    kind: str
    group: str = ""

    def __str__(self) -> str:
        """As an ApplySet spells it: `ConfigMap`, `Deployment.apps`."""
        return f"{self.kind}.{self.group}" if self.group else self.kind

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, group = text.partition(".")
        return cls(kind, group)

    @classmethod
    def of(cls, obj: Resource) -> Self:
        return cls(obj.kind, obj.api_version.rpartition("/")[0])


def _kinds(group: str, *kinds: str) -> set[GroupKind]:
    return {GroupKind(kind, group) for kind in kinds}


NAMESPACE = GroupKind("Namespace")
CRD = GroupKind("CustomResourceDefinition", "apiextensions.k8s.io")
CLAIM = GroupKind("PersistentVolumeClaim")
#: Deleting one of these destroys what no manifest can bring back.
HOLDS_DATA = {NAMESPACE, CRD, CLAIM, GroupKind("PersistentVolume")}

_RBAC = "rbac.authorization.k8s.io"
_ADMISSION = "admissionregistration.k8s.io"
_NAMESPACES, _CRDS, _RULES, _SETTINGS, _WORKLOADS, _CUSTOM, _INTERCEPTORS = range(7)
_STAGES = {
    _NAMESPACES: {NAMESPACE},
    _CRDS: {CRD},
    _RULES: _kinds("", "ServiceAccount", "ResourceQuota", "LimitRange", "PersistentVolume")
    | _kinds(_RBAC, "ClusterRole", "Role")
    | _kinds("networking.k8s.io", "NetworkPolicy"),
    _SETTINGS: _kinds("", "ConfigMap", "Secret", "Service", "PersistentVolumeClaim")
    | _kinds(_RBAC, "ClusterRoleBinding", "RoleBinding"),
    _INTERCEPTORS: _kinds("apiregistration.k8s.io", "APIService"),
}
_STAGE_OF = {kind: stage for stage, kinds in _STAGES.items() for kind in kinds}
# Backwards, but that deleting a CRD deletes its objects, whose finalizers need their controller.
_DELETION = [_INTERCEPTORS, _CUSTOM, _CRDS, _WORKLOADS, _SETTINGS, _RULES, _NAMESPACES]


def stage_of(api_version: str, kind: str) -> int:
    group = api_version.rpartition("/")[0]
    if (stage := _STAGE_OF.get(GroupKind(kind, group))) is not None:
        return stage
    if group == _ADMISSION:
        return _INTERCEPTORS
    if builtin_model(api_version, kind) is None:
        return _CUSTOM
    return _RULES if kind.endswith("Class") else _WORKLOADS


def deletion_stage_of(obj: Resource) -> int:
    return _DELETION.index(stage_of(obj.api_version, obj.kind))


def needs_controller(obj: Resource) -> bool:
    """Whether its deletion may be left to a controller that is itself in the set."""
    return stage_of(obj.api_version, obj.kind) in (_CUSTOM, _CRDS)


def in_stages(items: Iterable[T], stage: Callable[[T], int]) -> list[list[T]]:
    """Within a stage they keep their order."""
    return [list(members) for _, members in groupby(sorted(items, key=stage), stage)]
