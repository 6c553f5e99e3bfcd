"""The RBAC that an operator's requests need. No I/O."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import httpx

from ktrio.testing._explorer._requests import Request

_RBAC = "rbac.authorization.k8s.io"
_OPEN_TO_ALL = re.compile(r"/(apis?|openapi|version|healthz|livez|readyz)(/.*)?")
_VERBS = {"replace": "update", "apply": "patch"}


class Need(NamedTuple):
    verb: str
    #: `None` if `resource` is a path.
    group: str | None
    resource: str
    name: str = ""
    #: Empty for the whole cluster.
    namespace: str = ""
    #: Whether it is only one of several ways to be allowed what was done.
    is_one_way: bool = False

    def __str__(self) -> str:
        plural, slash, subresource = self.resource.partition("/")
        group = f".{self.group}" if self.group else ""
        return f"{self.verb} {plural}{group}{slash}{subresource}"

    def is_met_by(self, rule: Mapping[str, Any]) -> bool:
        def has(field: str, *values: str) -> bool:
            return not {"*", *values}.isdisjoint(rule.get(field) or ())

        if self.group is None:
            prefixes = (f"{self.resource[:end]}*" for end in range(len(self.resource) + 1))
            return has("verbs", self.verb) and has("nonResourceURLs", self.resource, *prefixes)
        names = rule.get("resourceNames")
        return (
            has("verbs", self.verb)
            and has("apiGroups", self.group)
            and has("resources", self.resource, f"*/{self.resource.partition('/')[2]}")
            and (not names or self.name in names)
        )


#: Stand for the trial's namespace: as that of the operator's Leases, and as that of its objects.
HOME, WATCHED = "home", "watched"


class Rights:
    def __init__(self) -> None:
        #: Each with the line that first had it.
        self.needs: dict[Need, str] = {}
        self.refused: dict[Need, str] = {}
        #: Those that it wrote, and so has the rights of.
        self._roles: set[tuple[str, str]] = set()

    def note(self, request: Request, status: int, where: str, home: str, is_election: bool) -> None:
        needs = _needs(request, created=status == httpx.codes.CREATED)
        for need in [*needs, *self._to_grant(request)]:
            if need.namespace == home:
                need = need._replace(namespace=HOME if is_election else WATCHED)
            self.needs.setdefault(need, where)
            if status == httpx.codes.FORBIDDEN and not need.is_one_way:
                self.refused.setdefault(need, where)

    def _to_grant(self, request: Request) -> Iterator[Need]:
        """Nobody may grant a right that they lack, unless they may `bind` or `escalate`."""
        address, obj = request.address, request.body
        if not (address and address.kind.group == _RBAC and isinstance(obj, dict)):
            return
        need = partial(Need, namespace=address.namespace, is_one_way=True)
        self._roles.add((address.kind.plural, address.name or request.metadata.get("name", "")))
        if role := obj.get("roleRef"):
            plural, name = f"{role.get('kind', '').lower()}s", role.get("name", "")
            if (plural, name) not in self._roles:
                yield need("bind", _RBAC, plural, name)
        for rule in obj.get("rules") or ():
            places = product(rule.get("apiGroups") or (), rule.get("resources") or ())
            urls = ((None, url) for url in rule.get("nonResourceURLs") or ())
            for place, verb in product([*places, *urls], rule.get("verbs") or ()):
                yield need(verb, *place)


def _needs(request: Request, *, created: bool) -> Iterator[Need]:
    verb, address = _VERBS.get(request.verb, request.verb), request.address
    if address is None:
        if not _OPEN_TO_ALL.fullmatch(request.path):
            yield Need({"create": "post", "update": "put"}.get(verb, verb), None, request.path)
        return
    group, plural = address.kind
    resource = "/".join(filter(None, [plural, request.subresource]))
    verb = "deletecollection" if verb == "delete" and not address.name else verb
    yield (need := Need(verb, group, resource, address.name or request.selected, address.namespace))
    # An apply or a replace may create. From Kubernetes 1.35 on, so does an upgrade.
    if created:
        yield need._replace(verb="create")
    elif request.is_stream and request.subresource in ("exec", "attach", "portforward"):
        yield need._replace(verb="create", is_one_way=True)


def rules_for(needs: Sequence[Need]) -> list[dict[str, list[str]]]:
    """As in a ClusterRole, with one rule for the resources of a group that need the same verbs."""
    verbs = defaultdict[tuple[str | None, str], set[str]](set)
    bound = defaultdict[str, set[str]](set)
    for need in needs:
        if need.verb == "bind" and need.name:  # without the name, it could bind any right at all
            bound[need.resource].add(need.name)
        else:
            verbs[need.group, need.resource].add(need.verb)
    rules: dict[object, dict[str, list[str]]] = {}
    for (group, resource), each in sorted(verbs.items(), key=lambda item: str(item[0])):
        field = "nonResourceURLs" if group is None else "resources"
        rule = {} if group is None else {"apiGroups": [group]}
        rule |= {field: [], "verbs": sorted(each)}
        rules.setdefault((group, *sorted(each)), rule)[field].append(resource)
    for resource, names in sorted(bound.items()):
        rule = {"apiGroups": [_RBAC], "resources": [resource], "verbs": ["bind"]}
        rules[resource] = rule | {"resourceNames": sorted(names)}
    return list(rules.values())
