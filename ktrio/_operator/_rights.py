"""The least RBAC that an operator's declarations need. No I/O."""

import importlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from ktrio._model import resource_type
from ktrio._operator._blueprint import Blueprint, Rule
from ktrio._operator._reporting import has_status
from ktrio.models import Resource

# One object of a cached kind is read by a list too, so these need no `get`.
_CACHE = "list watch"
# An apply that creates needs `create`, and one that must look first tries `get`.
_CHILDREN = "get list watch create patch delete"


class Right(NamedTuple):
    """One verb on one resource. No `namespace` is the whole cluster, and no `name` any object."""

    namespace: str | None
    #: `None` if `resource` is a URL.
    group: str | None
    resource: str
    name: str | None
    verb: str

    def __str__(self) -> str:
        if self.group is None:
            return f"{self.verb} {self.resource}"
        plural, slash, subresource = self.resource.partition("/")
        what = ".".join(filter(None, [plural, self.group])) + slash + subresource
        where = f"in {self.namespace}" if self.namespace else "in the whole cluster"
        return " ".join(filter(None, [self.verb, what, self.name, where]))


def needed_rights(blueprint: Blueprint, namespace: str, *, certificates: bool) -> list[Right]:
    """For replicas in `namespace`. `certificates` says that they make their own."""
    leases = "get list watch create update delete"
    rights = {
        *_of_controllers(blueprint),
        *_of_rules(blueprint),
        *_each([namespace], "coordination.k8s.io", "leases", leases),
        *(_of_certificates(blueprint, namespace) if certificates and blueprint.webhooks else ()),
    }

    def is_implied(right: Right) -> bool:
        wider = product((None, right.namespace), (None, right.name))
        others = (right._replace(namespace=place, name=name) for place, name in wider)
        return any(other != right and other in rights for other in others)

    kept = (right for right in rights if not is_implied(right))
    return sorted(kept, key=lambda right: [part or "" for part in right])


def as_rules(rights: Iterable[Right]) -> dict[str | None, list[Rule]]:
    """The rules of each namespace's Role, and under `None` those of the ClusterRole."""
    verbs = defaultdict(list)
    for right in rights:
        verbs[right.namespace, right.group, right.resource, right.name].append(right.verb)
    rules: dict[str | None, list[Rule]] = {}
    for (namespace, group, resource, name), allowed in verbs.items():
        rule = {"nonResourceURLs": [resource]}
        if group is not None:
            rule = {"apiGroups": [group], "resources": [resource]}
        rule |= {"resourceNames": [name]} if name else {}
        rules.setdefault(namespace, []).append(rule | {"verbs": allowed})
    return rules


def _each(
    places: Iterable[str | None], group: str, resource: str, verbs: str, name: str | None = None
) -> list[Right]:
    return [Right(place, group, resource, name, verb) for place in places for verb in verbs.split()]


def _of_controllers(blueprint: Blueprint) -> Iterator[Right]:
    watched: Sequence[str | None] = blueprint.namespaces or (None,)

    def on(kind: type[Resource], verbs: str, subresource: str = "") -> list[Right]:
        type = resource_type(kind)
        places = watched if type.namespaced else [None]
        return _each(places, type.group, type.plural + subresource, verbs)

    for kind in blueprint.kinds():
        yield from on(kind, _CACHE)
    for controller in blueprint.controllers:
        kind = controller.kind
        if controller.finalizer:
            yield from on(kind, "get patch")
        if has_status(kind):
            yield from on(kind, "update", "/status")
        if controller.owns:  # OwnerReferencesPermissionEnforcement asks it for blockOwnerDeletion
            yield from on(kind, "update", "/finalizers")
        for child in controller.owns:
            yield from on(child, _CHILDREN)
        places = watched if resource_type(kind).namespaced else ["default"]
        yield from _each(places, "", "events", "create patch")


def _of_rules(blueprint: Blueprint) -> Iterator[Right]:
    for rule in blueprint.rules:
        for url, verb in product(rule.get("nonResourceURLs", ()), rule["verbs"]):
            yield Right(None, None, url, None, verb)
        for group, resource in product(rule.get("apiGroups", ()), rule.get("resources", ())):
            places: Iterable[str | None] = [None]
            if blueprint.namespaces and not _is_cluster_wide(blueprint, group, resource):
                places = blueprint.namespaces
            for name in rule.get("resourceNames") or [""]:
                yield from _each(places, group, resource, " ".join(rule["verbs"]), name or None)


def _is_cluster_wide(blueprint: Blueprint, group: str, resource: str) -> bool:
    """Whether it is known to have no namespace, so that a Role could not grant it."""
    plural = resource.partition("/")[0]
    for crd in blueprint.definitions():
        if crd["metadata"]["name"] == f"{plural}.{group}":
            return bool(crd["spec"].get("scope") == "Cluster")
    for kind in [*blueprint.kinds(), *_builtin_classes(group)]:
        with suppress(ValueError):  # it is no kind, or has no collection
            type = resource_type(kind)
            if (type.group, type.plural) == (group, plural):
                return not type.namespaced
    return False


def _builtin_classes(group: str) -> list[type[Resource]]:
    try:
        module = importlib.import_module(f"ktrio.models.{group.partition('.')[0] or 'core'}_v1")
    except ModuleNotFoundError:
        return []
    return [c for c in vars(module).values() if isinstance(c, type) and issubclass(c, Resource)]


def _of_certificates(blueprint: Blueprint, namespace: str) -> Iterator[Right]:
    # A list and a watch that select one name count as being about that object, and so does an
    # apply that creates.
    secret = blueprint.certificate_secret
    yield from _each([namespace], "", "secrets", f"{_CACHE} create patch", secret)
    for group, kind, name in bundle_holders(blueprint):
        yield from _each([None], group, f"{kind.lower()}s", f"{_CACHE} patch", name)


def bundle_holders(blueprint: Blueprint) -> list[tuple[str, str, str]]:
    """The group, kind and name of each object that has a `caBundle` for its webhooks."""
    holders = [
        ("admissionregistration.k8s.io", configuration["kind"], blueprint.name)
        for configuration in blueprint.configurations()
        if configuration.get("webhooks")
    ]
    crds = "apiextensions.k8s.io", "CustomResourceDefinition"
    return holders + [(*crds, name) for name in blueprint.converted]
