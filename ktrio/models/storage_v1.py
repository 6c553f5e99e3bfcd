"""Models of storage.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime

from ktrio._model import Model, Quantity, Resource
from ktrio._model import builtin_field as field
from ktrio.models import core_v1, meta_v1


class CSIDriver(Resource, api_version="storage.k8s.io/v1", namespaced=False):
    spec: CSIDriverSpec = field()


class CSIDriverSpec(Model):
    attach_required: bool | None = None
    fs_group_policy: str | None = None
    node_allocatable_update_period_seconds: int | None = None
    pod_info_on_mount: bool | None = None
    prevent_pod_scheduling_if_missing: bool | None = None
    requires_republish: bool | None = None
    se_linux_mount: bool | None = None
    service_account_token_in_secrets: bool | None = None
    storage_capacity: bool | None = None
    token_requests: list[TokenRequest] = field()
    volume_lifecycle_modes: list[str] = field()


class CSINode(Resource, api_version="storage.k8s.io/v1", namespaced=False):
    spec: CSINodeSpec = field()
    status: CSINodeStatus = field()


class CSINodeDriver(Model):
    allocatable: VolumeNodeResources | None = None
    name: str = field()
    node_id: str = field("nodeID")
    topology_keys: list[str] = field()


class CSINodeSpec(Model):
    drivers: list[CSINodeDriver] = field()


class CSINodeStatus(Model):
    storage_health: list[StorageHealth] = field()


class CSIStorageCapacity(Resource, api_version="storage.k8s.io/v1"):
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None
    node_topology: meta_v1.LabelSelector | None = None
    storage_class_name: str = field()


class StorageClass(Resource, api_version="storage.k8s.io/v1", namespaced=False):
    allow_volume_expansion: bool | None = None
    allowed_topologies: list[core_v1.TopologySelectorTerm] = field()
    mount_options: list[str] = field()
    parameters: dict[str, str] = field()
    provisioner: str = field()
    reclaim_policy: str | None = None
    volume_binding_mode: str | None = None


class StorageHealth(Model):
    health_conditions: list[StorageHealthCondition] = field()
    name: str = field()


class StorageHealthCondition(Model):
    access_mode: str | None = None
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str = field()
    status: str = field()
    volume_mode: str | None = None


class TokenRequest(Model):
    audience: str = field()
    expiration_seconds: int | None = None


class VolumeAttachment(Resource, api_version="storage.k8s.io/v1", namespaced=False):
    spec: VolumeAttachmentSpec = field()
    status: VolumeAttachmentStatus = field()


class VolumeAttachmentSource(Model):
    inline_volume_spec: core_v1.PersistentVolumeSpec | None = None
    persistent_volume_name: str | None = None


class VolumeAttachmentSpec(Model):
    attacher: str = field()
    node_name: str = field()
    source: VolumeAttachmentSource = field()


class VolumeAttachmentStatus(Model):
    attach_error: VolumeError | None = None
    attached: bool = field()
    attachment_metadata: dict[str, str] = field()
    detach_error: VolumeError | None = None


class VolumeAttributesClass(Resource, api_version="storage.k8s.io/v1", namespaced=False):
    driver_name: str = field()
    parameters: dict[str, str] = field()


class VolumeError(Model):
    error_code: int | None = None
    message: str | None = None
    time: datetime | None = None


class VolumeNodeResources(Model):
    count: int | None = None
