"""Models of autoscaling/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field


class CrossVersionObjectReference(Model):
    api_version: str | None = None
    kind: str = field()
    name: str = field()


class HorizontalPodAutoscaler(Resource, api_version="autoscaling/v1"):
    spec: HorizontalPodAutoscalerSpec = field()
    status: HorizontalPodAutoscalerStatus = field()


class HorizontalPodAutoscalerSpec(Model):
    max_replicas: int = field()
    min_replicas: int | None = None
    scale_target_ref: CrossVersionObjectReference = field()
    target_cpu_utilization_percentage: int | None = field("targetCPUUtilizationPercentage")


class HorizontalPodAutoscalerStatus(Model):
    current_cpu_utilization_percentage: int | None = field("currentCPUUtilizationPercentage")
    current_replicas: int = field()
    desired_replicas: int = field()
    last_scale_time: datetime | None = None
    observed_generation: int | None = None


class Scale(Resource, api_version="autoscaling/v1", addressable=False):
    spec: ScaleSpec = field()
    status: ScaleStatus = field()


class ScaleSpec(Model):
    replicas: int | None = None


class ScaleStatus(Model):
    replicas: int = field()
    selector: str | None = None
