"""Keep a hook from refusing what its own pods need in order to come back."""

from typing import Any

_NAME = "kubernetes.io/metadata.name"
# What the control plane writes to start a pod and to put it behind a Service. It elects its own
# leaders by Leases in kube-system.
_NEEDED = {
    ("", "pods"),
    ("", "pods/binding"),
    ("", "pods/status"),
    ("", "serviceaccounts/token"),
    ("", "endpoints"),
    ("apps", "replicasets"),
    ("coordination.k8s.io", "leases"),
    ("discovery.k8s.io", "endpointslices"),
}


def sparing(settings: dict[str, Any], namespace: str) -> dict[str, Any]:
    """A webhook's entry, with `namespace` and `kube-system` left out if it could block them."""
    (rule,) = settings["rules"]
    selector = settings.get("namespaceSelector", {})
    terms = selector.get("matchExpressions", [])
    left_out = [
        name
        for term in terms
        if (term.get("key"), term.get("operator")) == (_NAME, "NotIn")
        for name in term.get("values", ())
    ]
    if (
        (*rule["apiGroups"], *rule["resources"]) not in _NEEDED
        or rule["operations"] == ["DELETE"]
        or settings["failurePolicy"] == "Ignore"
        or namespace in left_out
        or _demands_label(selector)
        or _demands_label(settings.get("objectSelector", {}))
    ):
        return settings
    spared = {"key": _NAME, "operator": "NotIn", "values": sorted({namespace, "kube-system"})}
    return settings | {"namespaceSelector": selector | {"matchExpressions": [*terms, spared]}}


def _demands_label(selector: dict[str, Any]) -> bool:
    """Then its author has chosen what it covers. Any other selector covers whatever is new."""
    operators = {term.get("operator") for term in selector.get("matchExpressions", ())}
    return bool(selector.get("matchLabels") or operators & {"In", "Exists"})
