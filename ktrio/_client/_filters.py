"""Whether an object is among those that a collection's filters select."""

from typing import Any

import attrs

from ktrio._client._bodies import Reference
from ktrio._client._listing import list_all
from ktrio._client._names import full_name
from ktrio._client._query import Query
from ktrio._client._scope import Scope, Target
from ktrio._core import (
    NotOwned,
    field_term,
    key_of,
    labels_match,
    parse_field_selector,
    printable,
)
from ktrio._model import Object, Resource, from_dict, to_dict

#: An object can never leave a filter on one of these.
FIXED_FIELDS = ("metadata.name", "metadata.namespace")


def matches(scope: Scope, obj: Resource) -> bool | None:
    """`None` if only the server can tell, since `obj` lacks a field that is selected by."""
    if not (scope.labels or scope.fields):
        return True
    if not labels_match(scope.labels, obj.metadata.labels):
        return False
    verdict: bool | None = True
    for field, wanted, negate in parse_field_selector(",".join(scope.fields)):
        if (value := _field_text(obj, field)) is None:
            verdict = None
        elif (value == wanted) == negate:
            return False
    return verdict


def _field_text(obj: Resource, field: str) -> str | None:
    if field in FIXED_FIELDS:
        return getattr(obj.metadata, field.removeprefix("metadata.")) or ""
    value: Any = to_dict(obj)
    for key in field.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, int):
        return str(value).lower()  # also true and false
    return value if isinstance(value, str) else None


def is_selected(target: Target, ref: Reference) -> bool:
    """Whether a write to `ref` is known to stay within the filters, with no look at the server.

    An object that was read speaks for itself. One that is being deleted may be finished with by
    whoever held it while it matched.
    """
    scope = target.scope
    if not scope.selectors:
        return True
    if ref.body and (ref.uid or ref.body.version):
        given = ref.body.as_object()
        if given.metadata.deletion_timestamp is not None:
            return True
        return matches(scope, given) is not False and not _lacks_wanted_field(scope, given)
    place = {"name": ref.name, "namespace": ref.namespace or target.namespace}
    return not scope.labels and bool(matches(scope, from_dict(Object, {"metadata": place})))


def _lacks_wanted_field(scope: Scope, obj: Resource) -> bool:
    """As a pod without a node does. The server reads an absent field as its type's zero."""
    return obj.kind != "PartialObjectMetadata" and any(
        wanted not in ("", "0", "false") and not negate and _field_text(obj, field) is None
        for field, wanted, negate in parse_field_selector(",".join(scope.fields))
    )


async def refuse_unselected(query: Query, verb: str, target: Target, stored: Resource) -> None:
    scope = target.scope
    if matches(scope, stored):
        return
    # A Scale has no labels, and the server's name for a field need not be its path.
    is_unsure = scope.fields or stored.kind == "Scale"
    if not (is_unsure and await find(query, scope, stored.metadata.name, key_of(stored).namespace)):
        raise NotOwned(
            printable(
                f"{verb} {full_name(target.type)} {key_of(stored)}: it does not match "
                f"{' '.join(scope.selectors.values())}, so it was left as it is; to change an "
                "object whatever it holds, use a collection without filters"
            )
        )


async def find(query: Query, scope: Scope, name: str, namespace: str | None) -> Resource | None:
    """By a list, so that the server applies the filters of `scope`."""
    fields = scope.fields | {field_term("metadata.name", name)}
    scope = attrs.evolve(scope, namespace=namespace, namespaces=(), fields=fields)
    return next(iter(await list_all(attrs.evolve(query, scope=scope))), None)
