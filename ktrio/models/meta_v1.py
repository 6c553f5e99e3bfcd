"""Models of meta.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime
from typing import Any

from ktrio._model import ManagedFieldsEntry as ManagedFieldsEntry
from ktrio._model import Model, Resource
from ktrio._model import ObjectMeta as ObjectMeta
from ktrio._model import OwnerReference as OwnerReference
from ktrio._model import builtin_field as _field


class APIResource(Model):
    categories: list[str] = _field()
    group: str | None = None
    kind: str = _field()
    name: str = _field()
    namespaced: bool = _field()
    short_names: list[str] = _field()
    singular_name: str = _field()
    storage_version_hash: str | None = None
    verbs: list[str] = _field()
    version: str | None = None


class APIResourceList(Model):
    api_version: str | None = None
    group_version: str = _field()
    kind: str | None = None
    resources: list[APIResource] = _field()


class Condition(Model):
    last_transition_time: datetime | None = None
    message: str = _field()
    observed_generation: int | None = None
    reason: str = _field()
    status: str = _field()
    type: str = _field()


class DeleteOptions(Model):
    api_version: str | None = None
    dry_run: list[str] = _field()
    grace_period_seconds: int | None = None
    ignore_store_read_error_with_cluster_breaking_potential: bool | None = None
    kind: str | None = None
    orphan_dependents: bool | None = None
    preconditions: Preconditions | None = None
    propagation_policy: str | None = None


class FieldSelectorRequirement(Model):
    key: str = _field()
    operator: str = _field()
    values: list[str] = _field()


class GroupResource(Model):
    group: str = _field()
    resource: str = _field()


class LabelSelector(Model):
    match_expressions: list[LabelSelectorRequirement] = _field()
    match_labels: dict[str, str] = _field()


class LabelSelectorRequirement(Model):
    key: str = _field()
    operator: str = _field()
    values: list[str] = _field()


class ListMeta(Model):
    continue_: str | None = None
    remaining_item_count: int | None = None
    resource_version: str | None = None
    self_link: str | None = None
    shard_info: ShardInfo | None = None


class Preconditions(Model):
    resource_version: str | None = None
    uid: str | None = None


class ShardInfo(Model):
    selector: str = _field()


class Status(Model):
    api_version: str | None = None
    code: int | None = None
    details: StatusDetails | None = None
    kind: str | None = None
    message: str | None = None
    metadata: ListMeta = _field()
    reason: str | None = None
    status: str | None = None


class StatusCause(Model):
    field: str | None = None
    message: str | None = None
    reason: str | None = None


class StatusDetails(Model):
    causes: list[StatusCause] = _field()
    group: str | None = None
    kind: str | None = None
    name: str | None = None
    retry_after_seconds: int | None = None
    uid: str | None = None


class WatchEvent(Model):
    object: Any = _field()
    type: str = _field()


class PartialObjectMetadata(Resource, api_version="meta.k8s.io/v1", addressable=False):
    pass
