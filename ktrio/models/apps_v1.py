"""Models of apps/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime
from typing import Any

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field
from ktrio.models import core_v1, meta_v1


class ControllerRevision(Resource, api_version="apps/v1"):
    data: Any = field()
    revision: int = field()


class DaemonSet(Resource, api_version="apps/v1"):
    spec: DaemonSetSpec = field()
    status: DaemonSetStatus = field()


class DaemonSetCondition(Model):
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class DaemonSetSpec(Model):
    min_ready_seconds: int | None = None
    revision_history_limit: int | None = None
    selector: meta_v1.LabelSelector = field()
    template: core_v1.PodTemplateSpec = field()
    update_strategy: DaemonSetUpdateStrategy = field()


class DaemonSetStatus(Model):
    collision_count: int | None = None
    conditions: list[DaemonSetCondition] = field()
    current_number_scheduled: int = field()
    desired_number_scheduled: int = field()
    number_available: int | None = None
    number_misscheduled: int = field()
    number_ready: int = field()
    number_unavailable: int | None = None
    observed_generation: int | None = None
    updated_number_scheduled: int | None = None


class DaemonSetUpdateStrategy(Model):
    rolling_update: RollingUpdateDaemonSet | None = None
    type: str | None = None


class Deployment(Resource, api_version="apps/v1"):
    spec: DeploymentSpec = field()
    status: DeploymentStatus = field()


class DeploymentCondition(Model):
    last_transition_time: datetime | None = None
    last_update_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class DeploymentSpec(Model):
    min_ready_seconds: int | None = None
    paused: bool | None = None
    progress_deadline_seconds: int | None = None
    replicas: int | None = None
    revision_history_limit: int | None = None
    selector: meta_v1.LabelSelector = field()
    strategy: DeploymentStrategy = field()
    template: core_v1.PodTemplateSpec = field()


class DeploymentStatus(Model):
    available_replicas: int | None = None
    collision_count: int | None = None
    conditions: list[DeploymentCondition] = field()
    observed_generation: int | None = None
    ready_replicas: int | None = None
    replicas: int | None = None
    terminating_replicas: int | None = None
    unavailable_replicas: int | None = None
    updated_replicas: int | None = None


class DeploymentStrategy(Model):
    rolling_update: RollingUpdateDeployment | None = None
    type: str | None = None


class ReplicaSet(Resource, api_version="apps/v1"):
    spec: ReplicaSetSpec = field()
    status: ReplicaSetStatus = field()


class ReplicaSetCondition(Model):
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class ReplicaSetSpec(Model):
    min_ready_seconds: int | None = None
    replicas: int | None = None
    selector: meta_v1.LabelSelector = field()
    template: core_v1.PodTemplateSpec = field()


class ReplicaSetStatus(Model):
    available_replicas: int | None = None
    conditions: list[ReplicaSetCondition] = field()
    fully_labeled_replicas: int | None = None
    observed_generation: int | None = None
    ready_replicas: int | None = None
    replicas: int = field()
    terminating_replicas: int | None = None


class RollingUpdateDaemonSet(Model):
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None


class RollingUpdateDeployment(Model):
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None


class RollingUpdateStatefulSetStrategy(Model):
    max_unavailable: int | str | None = None
    partition: int | None = None


class StatefulSet(Resource, api_version="apps/v1"):
    spec: StatefulSetSpec = field()
    status: StatefulSetStatus = field()


class StatefulSetCondition(Model):
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class StatefulSetOrdinals(Model):
    start: int | None = None


class StatefulSetPersistentVolumeClaimRetentionPolicy(Model):
    when_deleted: str | None = None
    when_scaled: str | None = None


class StatefulSetSpec(Model):
    min_ready_seconds: int | None = None
    ordinals: StatefulSetOrdinals | None = None
    persistent_volume_claim_retention_policy: StatefulSetPersistentVolumeClaimRetentionPolicy | None = None  # fmt: skip  # noqa: E501
    pod_management_policy: str | None = None
    replicas: int | None = None
    revision_history_limit: int | None = None
    selector: meta_v1.LabelSelector = field()
    service_name: str | None = None
    template: core_v1.PodTemplateSpec = field()
    update_strategy: StatefulSetUpdateStrategy = field()
    volume_claim_templates: list[core_v1.PersistentVolumeClaim] = field()


class StatefulSetStatus(Model):
    available_replicas: int | None = None
    collision_count: int | None = None
    conditions: list[StatefulSetCondition] = field()
    current_replicas: int | None = None
    current_revision: str | None = None
    observed_generation: int | None = None
    ready_replicas: int | None = None
    replicas: int = field()
    update_revision: str | None = None
    updated_replicas: int | None = None


class StatefulSetUpdateStrategy(Model):
    rolling_update: RollingUpdateStatefulSetStrategy | None = None
    type: str | None = None
