"""Models of coordination.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from ktrio._model import MicroTime, Model, Resource
from ktrio._model import builtin_field as field


class Lease(Resource, api_version="coordination.k8s.io/v1"):
    spec: LeaseSpec = field()


class LeaseSpec(Model):
    acquire_time: MicroTime | None = None
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    lease_transitions: int | None = None
    preferred_holder: str | None = None
    renew_time: MicroTime | None = None
    strategy: str | None = None
