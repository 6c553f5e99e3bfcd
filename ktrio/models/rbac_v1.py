"""Models of rbac.authorization.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field
from ktrio.models import meta_v1


class AggregationRule(Model):
    cluster_role_selectors: list[meta_v1.LabelSelector] = field()


class ClusterRole(Resource, api_version="rbac.authorization.k8s.io/v1", namespaced=False):
    aggregation_rule: AggregationRule | None = None
    rules: list[PolicyRule] = field()


class ClusterRoleBinding(Resource, api_version="rbac.authorization.k8s.io/v1", namespaced=False):
    role_ref: RoleRef = field()
    subjects: list[Subject] = field()


class PolicyRule(Model):
    api_groups: list[str] = field()
    non_resource_urls: list[str] = field("nonResourceURLs")
    resource_names: list[str] = field()
    resources: list[str] = field()
    verbs: list[str] = field()


class Role(Resource, api_version="rbac.authorization.k8s.io/v1"):
    rules: list[PolicyRule] = field()


class RoleBinding(Resource, api_version="rbac.authorization.k8s.io/v1"):
    role_ref: RoleRef = field()
    subjects: list[Subject] = field()


class RoleRef(Model):
    api_group: str = field()
    kind: str = field()
    name: str = field()


class Subject(Model):
    api_group: str | None = None
    kind: str = field()
    name: str = field()
    namespace: str | None = None
