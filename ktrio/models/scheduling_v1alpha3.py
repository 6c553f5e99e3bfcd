"""The parts of this version that stable kinds hold, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from typing import Any

from ktrio._model import Model
from ktrio._model import builtin_field as field


class TopologyConstraint(Model):
    key: str = field()


class WorkloadPodGroupDisruptionMode(Model):
    all: dict[str, Any] = field()
    single: dict[str, Any] = field()


class WorkloadPodGroupGangSchedulingPolicy(Model):
    min_count: int | None = None


class WorkloadPodGroupResourceClaim(Model):
    name: str = field()
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class WorkloadPodGroupSchedulingConstraints(Model):
    topology: list[TopologyConstraint] = field()


class WorkloadPodGroupSchedulingPolicy(Model):
    basic: dict[str, Any] = field()
    gang: WorkloadPodGroupGangSchedulingPolicy | None = None
