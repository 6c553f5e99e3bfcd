"""Models of discovery.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field
from ktrio.models import core_v1


class Endpoint(Model):
    addresses: list[str] = field()
    conditions: EndpointConditions = field()
    deprecated_topology: dict[str, str] = field()
    hints: EndpointHints | None = None
    hostname: str | None = None
    node_name: str | None = None
    target_ref: core_v1.ObjectReference | None = None
    zone: str | None = None


class EndpointConditions(Model):
    ready: bool | None = None
    serving: bool | None = None
    terminating: bool | None = None


class EndpointHints(Model):
    for_nodes: list[ForNode] = field()
    for_zones: list[ForZone] = field()


class EndpointPort(Model):
    app_protocol: str | None = None
    name: str | None = None
    port: int | None = None
    protocol: str | None = None


class EndpointSlice(Resource, api_version="discovery.k8s.io/v1"):
    address_type: str = field()
    endpoints: list[Endpoint] = field()
    ports: list[EndpointPort] = field()


class ForNode(Model):
    name: str = field()


class ForZone(Model):
    name: str = field()
