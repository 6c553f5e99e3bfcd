"""The metadata of every object, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from datetime import datetime
from typing import Any

from ktrio._model._field import builtin_field as field
from ktrio._model._model import Model


class ManagedFieldsEntry(Model):
    api_version: str | None = None
    fields_type: str | None = None
    fields_v1: dict[str, Any] = field()
    manager: str | None = None
    operation: str | None = None
    subresource: str | None = None
    time: datetime | None = None


class OwnerReference(Model):
    api_version: str = field()
    block_owner_deletion: bool | None = None
    controller: bool | None = None
    kind: str = field()
    name: str = field()
    uid: str = field()


class ObjectMeta(Model):
    annotations: dict[str, str] = field()
    creation_timestamp: datetime | None = None
    deletion_grace_period_seconds: int | None = None
    deletion_timestamp: datetime | None = None
    finalizers: list[str] = field()
    generate_name: str | None = None
    generation: int | None = None
    labels: dict[str, str] = field()
    managed_fields: list[ManagedFieldsEntry] = field()
    name: str = field()
    namespace: str | None = None
    owner_references: list[OwnerReference] = field()
    resource_version: str | None = None
    self_link: str | None = None
    uid: str = field()


ManagedFieldsEntry.__module__ = "ktrio.models.meta_v1"
OwnerReference.__module__ = "ktrio.models.meta_v1"
ObjectMeta.__module__ = "ktrio.models.meta_v1"
