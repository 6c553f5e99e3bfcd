"""Models of apiregistration.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field


class APIService(Resource, api_version="apiregistration.k8s.io/v1", namespaced=False):
    spec: APIServiceSpec = field()
    status: APIServiceStatus = field()


class APIServiceCondition(Model):
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class APIServiceSpec(Model):
    ca_bundle: bytes | None = None
    group: str | None = None
    group_priority_minimum: int = field()
    insecure_skip_tls_verify: bool | None = field("insecureSkipTLSVerify")
    service: ServiceReference | None = None
    version: str | None = None
    version_priority: int = field()


class APIServiceStatus(Model):
    conditions: list[APIServiceCondition] = field()


class ServiceReference(Model):
    name: str | None = None
    namespace: str | None = None
    port: int | None = None
