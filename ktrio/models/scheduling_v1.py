"""Models of scheduling.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from ktrio._model import Resource
from ktrio._model import builtin_field as field


class PriorityClass(Resource, api_version="scheduling.k8s.io/v1", namespaced=False):
    description: str | None = None
    global_default: bool | None = None
    preemption_policy: str | None = None
    value: int = field()
