"""Models of autoscaling/v2, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime

from ktrio._model import Model, Quantity, Resource
from ktrio._model import builtin_field as field
from ktrio.models import meta_v1


class ContainerResourceMetricSource(Model):
    container: str = field()
    name: str = field()
    target: MetricTarget = field()


class ContainerResourceMetricStatus(Model):
    container: str = field()
    current: MetricValueStatus = field()
    name: str = field()


class CrossVersionObjectReference(Model):
    api_version: str | None = None
    kind: str = field()
    name: str = field()


class ExternalMetricSource(Model):
    metric: MetricIdentifier = field()
    target: MetricTarget = field()


class ExternalMetricStatus(Model):
    current: MetricValueStatus = field()
    metric: MetricIdentifier = field()


class HPAScalingPolicy(Model):
    period_seconds: int = field()
    type: str = field()
    value: int = field()


class HPAScalingRules(Model):
    policies: list[HPAScalingPolicy] = field()
    select_policy: str | None = None
    stabilization_window_seconds: int | None = None
    tolerance: Quantity | None = None


class HorizontalPodAutoscaler(Resource, api_version="autoscaling/v2"):
    spec: HorizontalPodAutoscalerSpec = field()
    status: HorizontalPodAutoscalerStatus = field()


class HorizontalPodAutoscalerBehavior(Model):
    scale_down: HPAScalingRules | None = None
    scale_up: HPAScalingRules | None = None


class HorizontalPodAutoscalerCondition(Model):
    last_transition_time: datetime | None = None
    message: str | None = None
    observed_generation: int | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class HorizontalPodAutoscalerSpec(Model):
    behavior: HorizontalPodAutoscalerBehavior | None = None
    max_replicas: int = field()
    metrics: list[MetricSpec] = field()
    min_replicas: int | None = None
    scale_target_ref: CrossVersionObjectReference = field()


class HorizontalPodAutoscalerStatus(Model):
    conditions: list[HorizontalPodAutoscalerCondition] = field()
    current_metrics: list[MetricStatus] = field()
    current_replicas: int | None = None
    desired_replicas: int = field()
    last_scale_time: datetime | None = None
    observed_generation: int | None = None


class MetricIdentifier(Model):
    name: str = field()
    selector: meta_v1.LabelSelector | None = None


class MetricSpec(Model):
    container_resource: ContainerResourceMetricSource | None = None
    external: ExternalMetricSource | None = None
    object: ObjectMetricSource | None = None
    pods: PodsMetricSource | None = None
    resource: ResourceMetricSource | None = None
    type: str = field()


class MetricStatus(Model):
    container_resource: ContainerResourceMetricStatus | None = None
    external: ExternalMetricStatus | None = None
    object: ObjectMetricStatus | None = None
    pods: PodsMetricStatus | None = None
    resource: ResourceMetricStatus | None = None
    type: str = field()


class MetricTarget(Model):
    average_utilization: int | None = None
    average_value: Quantity | None = None
    type: str = field()
    value: Quantity | None = None


class MetricValueStatus(Model):
    average_utilization: int | None = None
    average_value: Quantity | None = None
    value: Quantity | None = None


class ObjectMetricSource(Model):
    described_object: CrossVersionObjectReference = field()
    metric: MetricIdentifier = field()
    target: MetricTarget = field()


class ObjectMetricStatus(Model):
    current: MetricValueStatus = field()
    described_object: CrossVersionObjectReference = field()
    metric: MetricIdentifier = field()


class PodsMetricSource(Model):
    metric: MetricIdentifier = field()
    target: MetricTarget = field()


class PodsMetricStatus(Model):
    current: MetricValueStatus = field()
    metric: MetricIdentifier = field()


class ResourceMetricSource(Model):
    name: str = field()
    target: MetricTarget = field()


class ResourceMetricStatus(Model):
    current: MetricValueStatus = field()
    name: str = field()
