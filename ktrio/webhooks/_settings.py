"""Check the options of a hook, and turn them into webhook configurations."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ktrio._core import check_callable, check_type, describe_type, is_dns_label, is_dns_name
from ktrio._crd import WebhookAddress, ca_annotations, client_config
from ktrio._model import ResourceType, resource_type
from ktrio.models import Resource, from_dict, to_dict
from ktrio.models.admissionregistration_v1 import (
    MutatingWebhookConfiguration,
    ValidatingWebhookConfiguration,
)
from ktrio.models.meta_v1 import LabelSelector
from ktrio.webhooks._admission import Hook
from ktrio.webhooks._lockout import sparing
from ktrio.webhooks._review import OPERATIONS

# The server never asks about any other operation on these.
_CONNECTED = {"attach", "exec", "portforward", "proxy"}
# The one operation that there is on each of these.
_ONLY = {"binding": "CREATE", "eviction": "CREATE", "token": "CREATE"}
_ONLY |= dict.fromkeys(["ephemeralcontainers", "resize", "scale", "status"], "UPDATE")
# So that no webhook can lock a cluster out, the server asks none about these groups' kinds.
_EXEMPT = {
    "admissionregistration.k8s.io": "the API server asks",
    "authentication.k8s.io": "from Kubernetes 1.37 on, the API server asks",
    "authorization.k8s.io": "from Kubernetes 1.37 on, the API server asks",
}


def make_hook(
    cls: type[Resource],
    handler: Callable[..., object],
    *,
    operations: Sequence[str] | None,
    subresource: str | None,
    name: str | None,
    namespace_selector: Mapping[str, str] | LabelSelector | None,
    object_selector: Mapping[str, str] | LabelSelector | None,
    match_conditions: Sequence[str],
    failure_policy: str,
    timeout: int,
    reinvocation_policy: str | None,
) -> Hook:
    """A mutating hook if it has a `reinvocation_policy`."""
    kind = resource_type(cls)
    check_callable("handler", handler)
    if subresource is not None:
        _check_label("subresource", subresource)
    if kind.group in _EXEMPT:
        raise ValueError(f"{_EXEMPT[kind.group]} no webhook about a {kind.kind}: use RBAC")
    if (kind.group, subresource) == ("", "log"):
        raise ValueError("the API server asks no webhook about reading a log: use RBAC")
    name = _name_of(handler) if name is None else name
    _check_label("name", name)
    check_choice("failure_policy", failure_policy, ("Fail", "Ignore"))
    if type(timeout) is not int or not 1 <= timeout <= 30:
        raise ValueError(f"timeout must be a whole number of seconds, 1 to 30, not {timeout!r}")
    expressions = _strings("match_conditions", match_conditions)
    rule = {
        "apiGroups": [kind.group],
        "apiVersions": [kind.version],
        "resources": ["/".join(filter(None, [kind.plural, subresource]))],
        "operations": _operations(operations, kind, subresource),
    }
    name = ".".join(filter(None, [name, subresource, kind.plural, kind.version, kind.group]))
    settings = {
        "name": name,
        "rules": [rule],
        "matchPolicy": "Equivalent",  # or another version of the kind would be a way round
        "namespaceSelector": _selector("namespace_selector", namespace_selector),
        "objectSelector": _selector("object_selector", object_selector),
        "matchConditions": [
            {"name": f"condition-{number}", "expression": expression}
            for number, expression in enumerate(expressions, 1)
        ],
        "failurePolicy": failure_policy,
        "timeoutSeconds": timeout,
        "reinvocationPolicy": reinvocation_policy,
        "sideEffects": "NoneOnDryRun",
        "admissionReviewVersions": ["v1"],
    }
    settings = {key: value for key, value in settings.items() if value}
    return Hook(name, cls, subresource, handler, reinvocation_policy is not None, settings)


def configurations(
    hooks: Iterable[Hook], name: str, address: WebhookAddress
) -> list[MutatingWebhookConfiguration | ValidatingWebhookConfiguration]:
    if not (is_dns_name(name) and all(map(is_dns_label, name.split(".")))):
        raise ValueError(f"name must be a DNS name, such as 'crons.example.com', not {name!r}")
    check_type("address", address, WebhookAddress)
    metadata = {"name": name} | ({"annotations": a} if (a := ca_annotations(address)) else {})
    mutating: list[dict[str, Any]] = []
    validating: list[dict[str, Any]] = []
    for hook in hooks:
        entry = hook.settings | {"clientConfig": client_config(address, hook.path)}
        if address.service is not None:
            entry = sparing(entry, address.service.partition("/")[0])
        (mutating if hook.mutating else validating).append(entry)
    # An empty one too: applying it withdraws the hooks of an earlier release.
    return [
        _configuration(MutatingWebhookConfiguration, metadata, mutating),
        _configuration(ValidatingWebhookConfiguration, metadata, validating),
    ]


def _configuration(cls: type[Resource], metadata: object, webhooks: object) -> Any:
    kind = resource_type(cls)
    head = {"apiVersion": kind.api_version, "kind": kind.kind}
    return from_dict(cls, head | {"metadata": metadata, "webhooks": webhooks})


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")


def _check_label(name: str, value: object) -> None:
    if not is_dns_label(value):
        raise ValueError(f"{name} must be lower-case letters, digits and '-', not {value!r}")


def _name_of(handler: Callable[..., object]) -> str:
    while isinstance(handler, functools.partial):
        handler = handler.func
    name = getattr(handler, "__name__", type(handler).__name__)
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:63].strip("-") or "handler"


def _strings(name: str, values: Iterable[str]) -> list[str]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        strings = list(values)
        if all(isinstance(value, str) for value in strings):
            return strings
    raise ValueError(f"{name} must be a list of strings, not {values!r}")


def _operations(
    operations: Sequence[str] | None, kind: ResourceType, subresource: str | None
) -> list[str]:
    connects = not kind.group and subresource in _CONNECTED
    if operations is None:
        return ["CONNECT"] if connects else ["CREATE", "UPDATE"]
    chosen = _strings("operations", operations)
    if not chosen:
        raise ValueError("operations must not be empty")
    # A hook that is never called would admit everything.
    possible = [operation for operation in OPERATIONS if (operation == "CONNECT") == connects]
    for operation in chosen:
        check_choice("each of operations", operation, possible)
    if (only := _ONLY.get(subresource or "")) and only not in chosen:
        raise ValueError(f"operations must hold {only!r}, the only one on {subresource}")
    return list(dict.fromkeys(chosen))


def _selector(name: str, selector: Mapping[str, str] | LabelSelector | None) -> dict[str, Any]:
    if isinstance(selector, LabelSelector):
        return to_dict(selector)
    if not (selector is None or isinstance(selector, Mapping)):
        raise ValueError(f"{name} must be a dict or a LabelSelector, not {describe_type(selector)}")
    if not all(isinstance(value, str) for value in (selector or {}).values()):
        raise ValueError(f"{name} must hold labels and their values, or be a LabelSelector")
    return {"matchLabels": dict(selector)} if selector else {}
