"""What an `Operator` declares, checked and in one form, for the parts that install it. No I/O."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from ktrio._core import describe_type
from ktrio._crd import CONVERSION_PATH, WebhookAddress, client_config, crd_manifest
from ktrio._model import resource_type
from ktrio._operator._declaration import Controller, check_kind
from ktrio.models import Model, Resource, to_dict

if TYPE_CHECKING:
    from ktrio.webhooks import Webhooks

Rule = dict[str, list[str]]

_RULE_FIELDS = ("apiGroups", "resources", "resourceNames", "nonResourceURLs", "verbs")
#: For a look at objects whose address does not matter.
_ANYWHERE = WebhookAddress(service="any/any")


@attrs.frozen(kw_only=True)
class Blueprint:
    name: str
    controllers: Sequence[Controller[Any]]
    crds: Sequence[Any]
    webhooks: "Webhooks | None"
    rules: Sequence[Rule]
    namespaces: Sequence[str] | None

    @property
    def certificate_secret(self) -> str:
        return f"{self.name}-certificates"

    @property
    def converted(self) -> list[str]:
        """The names of the CRDs whose conversion it serves."""
        return self.webhooks.converted_crds if self.webhooks else []

    def definitions(self, address: WebhookAddress = _ANYWHERE) -> list[dict[str, Any]]:
        """The CRDs. Those that the webhooks convert point at `address`."""
        return [self._definition(entry, address) for entry in self.crds]

    def configurations(self, address: WebhookAddress = _ANYWHERE) -> list[dict[str, Any]]:
        found = self.webhooks.configurations(self.name, address) if self.webhooks else []
        return [to_dict(configuration) for configuration in found]

    def kinds(self) -> Iterator[type[Resource]]:
        for controller in self.controllers:
            yield from (controller.kind, *controller.owns, *controller.reads)
            yield from (kind for kind, _ in controller.watches)

    def check(self) -> None:
        if self.webhooks is not None:
            from ktrio.webhooks import Webhooks

            if not isinstance(self.webhooks, Webhooks):
                raise ValueError(f"webhooks takes a Webhooks, not {describe_type(self.webhooks)}")
        names = [definition["metadata"]["name"] for definition in self.definitions()]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"crds has {name} twice: give a kind's versions as one tuple")
        for name in self.converted:
            if name not in names:
                raise ValueError(f"the webhooks convert {name}, so its versions must be in crds")

    def _definition(self, entry: Any, address: WebhookAddress) -> dict[str, Any]:
        if isinstance(entry, Resource):
            return self._finished(to_dict(entry), address)
        classes = entry if isinstance(entry, tuple) and entry else (entry,)
        for cls in classes:
            check_kind("crds", cls)
        type = resource_type(classes[0])
        is_converted = f"{type.plural}.{type.group}" in self.converted
        try:
            return crd_manifest(classes, (), (), address if is_converted else None)
        except ValueError as error:
            if "conversion=" in str(error):
                error.add_note("for an Operator, give its webhooks= a convert() in each direction")
            raise

    def _finished(self, crd: dict[str, Any], address: WebhookAddress) -> dict[str, Any]:
        if crd.get("kind") != "CustomResourceDefinition" or not crd.get("metadata", {}).get("name"):
            raise ValueError("an object in crds must be a CustomResourceDefinition with a name")
        if crd["metadata"]["name"] in self.converted:
            config = client_config(address, CONVERSION_PATH)
            webhook = {"conversionReviewVersions": ["v1"], "clientConfig": config}
            crd.setdefault("spec", {})["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        return crd


def plain_rule(given: object) -> Rule:
    """One of `rules=`. The server would store most mistakes in one, and grant nothing."""
    rule = to_dict(given) if isinstance(given, Model) else given
    if not isinstance(rule, Mapping):
        raise ValueError(f"each of rules is a PolicyRule or a dict, not {describe_type(given)}")
    for field, values in rule.items():
        if field not in _RULE_FIELDS:
            raise ValueError(f"a rule has no {field!r}; its fields are {', '.join(_RULE_FIELDS)}")
        if not (isinstance(values, list | tuple) and all(isinstance(v, str) for v in values)):
            raise ValueError(f"the {field} of a rule must be a list of strings, not {values!r}")
    plain = {field: list(rule[field]) for field in _RULE_FIELDS if rule.get(field)}
    shapes = {"apiGroups", "resources", "verbs"}, {"nonResourceURLs", "verbs"}
    if plain.keys() - {"resourceNames"} != shapes[0] and plain.keys() != shapes[1]:
        raise ValueError(
            "a rule needs verbs, with apiGroups and resources or else with nonResourceURLs "
            f'(the core group is [""]), unlike {dict(rule)!r}'
        )
    for resource in plain.get("resources", ()):
        if resource != resource.lower():
            raise ValueError(f"a rule's resource is a plural in lower case, not {resource!r}")
    for group in plain.get("apiGroups", ()):
        if re.fullmatch(r"v1|core|.*/.*", group):
            raise ValueError(f'{group!r} is no API group: leave out the version, and core is ""')
    return plain
