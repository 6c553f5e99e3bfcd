"""Models of policy/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field
from ktrio.models import meta_v1


class Eviction(Resource, api_version="policy/v1", addressable=False):
    delete_options: meta_v1.DeleteOptions | None = None


class PodDisruptionBudget(Resource, api_version="policy/v1"):
    spec: PodDisruptionBudgetSpec = field()
    status: PodDisruptionBudgetStatus = field()


class PodDisruptionBudgetSpec(Model):
    max_unavailable: int | str | None = None
    min_available: int | str | None = None
    selector: meta_v1.LabelSelector | None = None
    unhealthy_pod_eviction_policy: str | None = None


class PodDisruptionBudgetStatus(Model):
    conditions: list[meta_v1.Condition] = field()
    current_healthy: int = field()
    desired_healthy: int = field()
    disrupted_pods: dict[str, datetime] = field()
    disruptions_allowed: int = field()
    expected_pods: int = field()
    observed_generation: int | None = None
