"""Models of storagemigration.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field
from ktrio.models import meta_v1


class StorageVersionMigration(Resource, api_version="storagemigration.k8s.io/v1", namespaced=False):
    spec: StorageVersionMigrationSpec = field()
    status: StorageVersionMigrationStatus = field()


class StorageVersionMigrationSpec(Model):
    resource: meta_v1.GroupResource = field()


class StorageVersionMigrationStatus(Model):
    conditions: list[meta_v1.Condition] = field()
    resource_version: str | None = None
