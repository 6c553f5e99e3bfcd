"""Models of authorization.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field
from ktrio.models import meta_v1


class FieldSelectorAttributes(Model):
    raw_selector: str | None = None
    requirements: list[meta_v1.FieldSelectorRequirement] = field()


class LabelSelectorAttributes(Model):
    raw_selector: str | None = None
    requirements: list[meta_v1.LabelSelectorRequirement] = field()


class LocalSubjectAccessReview(Resource, api_version="authorization.k8s.io/v1"):
    spec: SubjectAccessReviewSpec = field()
    status: SubjectAccessReviewStatus = field()


class NonResourceAttributes(Model):
    path: str | None = None
    verb: str | None = None


class NonResourceRule(Model):
    non_resource_urls: list[str] = field("nonResourceURLs")
    verbs: list[str] = field()


class ResourceAttributes(Model):
    field_selector: FieldSelectorAttributes | None = None
    group: str | None = None
    label_selector: LabelSelectorAttributes | None = None
    name: str | None = None
    namespace: str | None = None
    resource: str | None = None
    subresource: str | None = None
    verb: str | None = None
    version: str | None = None


class ResourceRule(Model):
    api_groups: list[str] = field()
    resource_names: list[str] = field()
    resources: list[str] = field()
    verbs: list[str] = field()


class SelfSubjectAccessReview(Resource, api_version="authorization.k8s.io/v1", namespaced=False):
    spec: SelfSubjectAccessReviewSpec = field()
    status: SubjectAccessReviewStatus = field()


class SelfSubjectAccessReviewSpec(Model):
    non_resource_attributes: NonResourceAttributes | None = None
    resource_attributes: ResourceAttributes | None = None


class SelfSubjectRulesReview(Resource, api_version="authorization.k8s.io/v1", namespaced=False):
    spec: SelfSubjectRulesReviewSpec = field()
    status: SubjectRulesReviewStatus = field()


class SelfSubjectRulesReviewSpec(Model):
    namespace: str | None = None


class SubjectAccessReview(Resource, api_version="authorization.k8s.io/v1", namespaced=False):
    spec: SubjectAccessReviewSpec = field()
    status: SubjectAccessReviewStatus = field()


class SubjectAccessReviewSpec(Model):
    extra: dict[str, list[str]] = field()
    groups: list[str] = field()
    non_resource_attributes: NonResourceAttributes | None = None
    resource_attributes: ResourceAttributes | None = None
    uid: str | None = None
    user: str | None = None


class SubjectAccessReviewStatus(Model):
    allowed: bool = field()
    denied: bool | None = None
    evaluation_error: str | None = None
    reason: str | None = None


class SubjectRulesReviewStatus(Model):
    evaluation_error: str | None = None
    incomplete: bool = field()
    non_resource_rules: list[NonResourceRule] = field()
    resource_rules: list[ResourceRule] = field()
