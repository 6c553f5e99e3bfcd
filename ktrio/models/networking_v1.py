"""Models of networking.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field
from ktrio.models import core_v1, meta_v1


class HTTPIngressPath(Model):
    backend: IngressBackend = field()
    path: str | None = None
    path_type: str = field()


class HTTPIngressRuleValue(Model):
    paths: list[HTTPIngressPath] = field()


class IPAddress(Resource, api_version="networking.k8s.io/v1", namespaced=False):
    spec: IPAddressSpec = field()


class IPAddressSpec(Model):
    parent_ref: ParentReference = field()


class IPBlock(Model):
    cidr: str = field()
    except_: list[str] = field()


class Ingress(Resource, api_version="networking.k8s.io/v1"):
    spec: IngressSpec = field()
    status: IngressStatus = field()


class IngressBackend(Model):
    resource: core_v1.TypedLocalObjectReference | None = None
    service: IngressServiceBackend | None = None


class IngressClass(Resource, api_version="networking.k8s.io/v1", namespaced=False):
    spec: IngressClassSpec = field()


class IngressClassParametersReference(Model):
    api_group: str | None = None
    kind: str = field()
    name: str = field()
    namespace: str | None = None
    scope: str | None = None


class IngressClassSpec(Model):
    controller: str | None = None
    parameters: IngressClassParametersReference | None = None


class IngressLoadBalancerIngress(Model):
    hostname: str | None = None
    ip: str | None = None
    ports: list[IngressPortStatus] = field()


class IngressLoadBalancerStatus(Model):
    ingress: list[IngressLoadBalancerIngress] = field()


class IngressPortStatus(Model):
    error: str | None = None
    port: int = field()
    protocol: str = field()


class IngressRule(Model):
    host: str | None = None
    http: HTTPIngressRuleValue | None = None


class IngressServiceBackend(Model):
    name: str = field()
    port: ServiceBackendPort = field()


class IngressSpec(Model):
    default_backend: IngressBackend | None = None
    ingress_class_name: str | None = None
    rules: list[IngressRule] = field()
    tls: list[IngressTLS] = field()


class IngressStatus(Model):
    load_balancer: IngressLoadBalancerStatus = field()


class IngressTLS(Model):
    hosts: list[str] = field()
    secret_name: str | None = None


class NetworkPolicy(Resource, api_version="networking.k8s.io/v1"):
    spec: NetworkPolicySpec = field()


class NetworkPolicyEgressRule(Model):
    ports: list[NetworkPolicyPort] = field()
    to: list[NetworkPolicyPeer] = field()


class NetworkPolicyIngressRule(Model):
    from_: list[NetworkPolicyPeer] = field()
    ports: list[NetworkPolicyPort] = field()


class NetworkPolicyPeer(Model):
    ip_block: IPBlock | None = None
    namespace_selector: meta_v1.LabelSelector | None = None
    pod_selector: meta_v1.LabelSelector | None = None


class NetworkPolicyPort(Model):
    end_port: int | None = None
    port: int | str | None = None
    protocol: str | None = None


class NetworkPolicySpec(Model):
    egress: list[NetworkPolicyEgressRule] = field()
    ingress: list[NetworkPolicyIngressRule] = field()
    pod_selector: meta_v1.LabelSelector = field()
    policy_types: list[str] = field()


class ParentReference(Model):
    group: str | None = None
    name: str = field()
    namespace: str | None = None
    resource: str = field()


class ServiceBackendPort(Model):
    name: str | None = None
    number: int | None = None


class ServiceCIDR(Resource, api_version="networking.k8s.io/v1", namespaced=False):
    spec: ServiceCIDRSpec = field()
    status: ServiceCIDRStatus = field()


class ServiceCIDRSpec(Model):
    cidrs: list[str] = field()


class ServiceCIDRStatus(Model):
    conditions: list[meta_v1.Condition] = field()
