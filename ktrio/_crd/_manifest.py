"""Make the CustomResourceDefinition of a kind's classes."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import attrs

from ktrio._core import check_type
from ktrio._crd._differences import differences
from ktrio._crd._version import version_manifest
from ktrio._crd._webhook_address import WebhookAddress, ca_annotations, client_config
from ktrio._model import Resource, as_tuple, resource_type

#: Where a program serves the conversion webhook, for all its kinds.
CONVERSION_PATH = "/convert"


def crd_manifest(
    classes: Sequence[type[Resource]],
    short_names: Iterable[str],
    categories: Iterable[str],
    conversion: WebhookAddress | None,
) -> dict[str, Any]:
    """What `crd_for` gives, as plain JSON values."""
    check_type("conversion", conversion, WebhookAddress, optional=True)
    _check_versions(classes)
    place = resource_type(classes[0])
    names = {
        "kind": place.kind,
        "plural": place.plural,
        "singular": place.kind.lower(),
        "shortNames": _names("short_names", short_names),
        "categories": _names("categories", categories),
    }
    metadata: dict[str, Any] = {"name": f"{place.plural}.{place.group}"}
    versions = [version_manifest(cls, stored=cls is classes[0]) for cls in classes]
    spec = {
        "group": place.group,
        "names": _filled(names),
        "scope": "Namespaced" if place.namespaced else "Cluster",
        "versions": versions,
    }
    if conversion is None:
        _check_same_fields(place.kind, versions)
    else:
        metadata["annotations"] = ca_annotations(conversion)
        spec["conversion"] = {
            "strategy": "Webhook",
            "webhook": {
                "conversionReviewVersions": ["v1"],
                "clientConfig": client_config(conversion, CONVERSION_PATH),
            },
        }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": _filled(metadata),
        "spec": spec,
    }


def _check_versions(classes: Sequence[type[Resource]]) -> None:
    stored = resource_type(classes[0])
    if "." not in stored.group:
        raise ValueError(f"the group of a custom resource is a domain, and {stored.group!r} is not")
    seen = set()
    for cls in classes:
        place = resource_type(cls)
        for part, value in attrs.asdict(place).items():
            if part != "version" and value != getattr(stored, part):
                raise ValueError(
                    f"{cls.__name__} is no version of {classes[0].__name__}: its {part} is "
                    f"{value!r}, not {getattr(stored, part)!r}. State it in the class statement"
                )
        if place.version in seen:
            raise ValueError(f"{place.kind} is given twice in the version {place.version}")
        seen.add(place.version)


def _check_same_fields(kind: str, versions: list[dict[str, Any]]) -> None:
    """With no conversion, the server relabels an object and drops what the new version lacks.

    A version that is not served counts too, since objects may still be stored in it.
    """
    for one, other in combinations(versions, 2):
        if paths := list(differences(*(v["schema"]["openAPIV3Schema"] for v in (one, other)))):
            raise ValueError(
                f"{one['name']} and {other['name']} of {kind} differ at {', '.join(paths[:5])}, so "
                "the server would lose data between them: give crd_for a conversion=, or give "
                "both versions the same fields"
            )


def _names(option: str, names: Iterable[str]) -> list[str]:
    names = list(as_tuple(option, names, str, "names"))
    for name in names:
        if not re.fullmatch(r"[a-z]([-a-z0-9]*[a-z0-9])?", name):
            raise ValueError(f"{option} holds names in lower case, and {name!r} is not one")
    return names


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
