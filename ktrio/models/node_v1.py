"""Models of node.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from ktrio._model import Model, Quantity, Resource
from ktrio._model import builtin_field as field
from ktrio.models import core_v1


class Overhead(Model):
    pod_fixed: dict[str, Quantity] = field()


class RuntimeClass(Resource, api_version="node.k8s.io/v1", namespaced=False):
    handler: str = field()
    overhead: Overhead | None = None
    scheduling: Scheduling | None = None


class Scheduling(Model):
    node_selector: dict[str, str] = field()
    tolerations: list[core_v1.Toleration] = field()
