"""The objects that install an operator. No I/O, no key, and the same on every run."""

import math
import re
from collections.abc import Iterator
from typing import Any

import attrs

from ktrio._controller import DEFAULT_GRACE
from ktrio._core import check_count, check_type, is_dns_label
from ktrio._crd import WebhookAddress, ca_annotations
from ktrio._operator._blueprint import Blueprint
from ktrio._operator._rights import as_rules, needed_rights
from ktrio.models import Resource, builtin_model, from_dict

PROBES_PORT, WEBHOOKS_PORT = 8080, 9443
#: Passes once the webhooks can be called, whatever the controllers are doing.
WEBHOOKS_READY = "/readyz/webhooks"
#: Marks the objects whose `caBundle` the replicas keep, with the Secret that it comes from.
INJECT_FROM = "ktrio/inject-ca-from"

_RBAC = "rbac.authorization.k8s.io"
_CERT_DIR = "/certs"
# After the calls: releasing the Leases, leaving the Service, and the last reviews.
_UNWIND_SECONDS = 25


def labels_of(operator: str) -> dict[str, str]:
    # With the name alone, its Service could also select the pods that it manages.
    return {"app.kubernetes.io/name": operator, "app.kubernetes.io/component": "operator"}


@attrs.frozen(kw_only=True)
class Installation:
    blueprint: Blueprint
    image: str
    namespace: str
    replicas: int
    tls_secret: str | None
    ca_bundle: bytes | None
    cert_manager: str | None

    def __attrs_post_init__(self) -> None:
        if not (isinstance(self.image, str) and re.fullmatch(r"\S+", self.image)):
            raise ValueError(f"image must be a name like 'example.com/app:1', not {self.image!r}")
        if not is_dns_label(self.namespace):
            raise ValueError(f"{self.namespace!r} is not a valid name for a namespace")
        check_count("replicas", self.replicas)
        check_type("tls_secret", self.tls_secret, str, optional=True)
        is_trusted = self.ca_bundle is not None or self.cert_manager is not None
        if is_trusted != bool(self.tls_secret):
            raise ValueError("tls_secret goes with ca_bundle or cert_manager, which say who signed")
        if self.tls_secret and self.blueprint.webhooks is None:
            raise ValueError("tls_secret is for webhooks, and this operator has none")

    def objects(self) -> list[Resource]:
        """In an order in which `kubectl apply` can take them."""
        blueprint = self.blueprint
        address = WebhookAddress(
            service=f"{self.namespace}/{blueprint.name}",
            ca_bundle=self.ca_bundle,
            cert_manager=self.cert_manager,
        )
        definitions = blueprint.definitions(address)
        configurations = blueprint.configurations(address)
        trust = ca_annotations(address)
        if not self.tls_secret:
            trust = {INJECT_FROM: f"{self.namespace}/{blueprint.certificate_secret}"}
            for webhook in (each for c in configurations for each in c.get("webhooks", ())):
                self._spare_certificates(webhook)
        converted = [crd for crd in definitions if crd["metadata"]["name"] in blueprint.converted]
        for holder in [*converted, *configurations] if trust else ():
            holder["metadata"].setdefault("annotations", {}).update(trust)
        return as_models([*definitions, *self._access(), *self._workload(), *configurations])

    def _spare_certificates(self, webhook: dict[str, Any]) -> None:
        """A hook on Secrets must not be asked about the one without which it cannot answer."""
        [rule] = webhook["rules"]
        if (rule["apiGroups"], rule["resources"]) == ([""], ["secrets"]):
            is_ours = (
                f"request.namespace == '{self.namespace}' && has(request.name) && "
                f"request.name == '{self.blueprint.certificate_secret}'"
            )
            condition = {"name": "not-its-certificates", "expression": f"!({is_ours})"}
            webhook.setdefault("matchConditions", []).append(condition)

    def _object(self, api_version: str, kind: str, place: str | None, **body: Any) -> Any:
        name = self.blueprint.name
        metadata: dict[str, Any] = {"name": name} | ({"namespace": place} if place else {})
        metadata["labels"] = labels_of(name)
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}

    def _access(self) -> Iterator[dict[str, Any]]:
        name = self.blueprint.name
        yield self._object("v1", "ServiceAccount", self.namespace)
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": self.namespace}]
        rights = needed_rights(self.blueprint, self.namespace, certificates=not self.tls_secret)
        for place, rules in as_rules(rights).items():
            kind = "Role" if place else "ClusterRole"
            role = {"apiGroup": _RBAC, "kind": kind, "name": name}
            yield self._object(f"{_RBAC}/v1", kind, place, rules=rules)
            yield self._object(
                f"{_RBAC}/v1", f"{kind}Binding", place, roleRef=role, subjects=subjects
            )

    def _workload(self) -> Iterator[dict[str, Any]]:
        labels = labels_of(self.blueprint.name)
        selector = {"matchLabels": labels}
        ports = [{"name": "metrics", "port": PROBES_PORT, "targetPort": PROBES_PORT}]
        if self.blueprint.webhooks:
            ports.insert(0, {"name": "webhooks", "port": 443, "targetPort": WEBHOOKS_PORT})
        service = {"selector": labels, "ports": ports}
        yield self._object("v1", "Service", self.namespace, spec=service)
        deployment = {
            "replicas": self.replicas,
            "selector": selector,
            "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "template": {"metadata": {"labels": labels}, "spec": self._pod(selector)},
        }
        yield self._object("apps/v1", "Deployment", self.namespace, spec=deployment)
        budget = {"selector": selector, "maxUnavailable": 1}
        yield self._object("policy/v1", "PodDisruptionBudget", self.namespace, spec=budget)

    def _pod(self, selector: dict[str, Any]) -> dict[str, Any]:
        graces = [controller.grace_period for controller in self.blueprint.controllers]
        grace = max((DEFAULT_GRACE if each is None else each for each in graces), default=0)
        volumes: list[dict[str, Any]] = [{"name": "tmp", "emptyDir": {}}]
        if self.tls_secret:
            volumes.append({"name": "certs", "secret": {"secretName": self.tls_secret}})
        spread = {"topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
        return {
            "serviceAccountName": self.blueprint.name,
            "terminationGracePeriodSeconds": math.ceil(min(grace, 86400)) + _UNWIND_SECONDS,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": 65532,  # so that an image which names no user starts too
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "topologySpreadConstraints": [spread | {"maxSkew": 1, "labelSelector": selector}],
            "containers": [self._container()],
            "volumes": volumes,
        }

    def _container(self) -> dict[str, Any]:
        def probe(path: str, **settings: int) -> dict[str, Any]:
            return {"httpGet": {"path": path, "port": PROBES_PORT}, "timeoutSeconds": 5, **settings}

        args, ports = ["run"], [{"name": "metrics", "containerPort": PROBES_PORT}]
        mounts: list[dict[str, Any]] = [{"name": "tmp", "mountPath": "/tmp"}]
        if self.blueprint.webhooks:
            ports.append({"name": "webhooks", "containerPort": WEBHOOKS_PORT})
        if self.tls_secret:
            args.append(f"--cert-dir={_CERT_DIR}")
            mounts.append({"name": "certs", "mountPath": _CERT_DIR, "readOnly": True})
        # Its caches may wait for a conversion, which the Service sends only to a ready pod.
        ready = WEBHOOKS_READY if self.blueprint.converted else "/readyz"
        return {
            "name": "operator",
            "image": self.image,
            "args": args,
            "ports": ports,
            "startupProbe": probe("/livez", periodSeconds=2, failureThreshold=60),
            "livenessProbe": probe("/livez"),
            "readinessProbe": probe(ready, periodSeconds=5),
            # No limit, since its caches grow with the cluster.
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": True,
            },
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": mounts,
        }


def as_models(objects: list[dict[str, Any]]) -> list[Resource]:
    return [from_dict(builtin_model(o["apiVersion"], o["kind"]) or Resource, o) for o in objects]
