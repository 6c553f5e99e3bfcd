"""What the layers above may ask of a collection, beyond its public methods. No I/O."""

from typing import Any, TypeVar

import attrs

from ktrio._client._client import Client
from ktrio._client._collection import Collection
from ktrio._client._filters import FIXED_FIELDS, matches
from ktrio._client._tables import TableRow
from ktrio._client._writes import DEFAULT_MANAGER
from ktrio._core import parse_field_selector
from ktrio._model import Resource, ResourceType

T = TypeVar("T", bound=Resource)


def as_table(collection: Collection[Any], *, whole_objects: bool = False) -> Collection[TableRow]:
    """The same objects as the rows that kubectl prints, for lists and watches only."""
    return collection._narrow(table="Object" if whole_objects else "Metadata", metadata_only=False)


def client_of(collection: Collection[Any]) -> Client:
    return Client(collection._query.backend)


def with_field_manager(client: Client, name: str) -> Client:
    """The same connection, whose writes go by another name."""
    return Client(attrs.evolve(client._backend, field_manager=name))


def server_of(collection: Collection[Any]) -> str:
    return collection._query.backend.session.server


def manager_of(collection: Collection[Any]) -> str:
    """The field manager of its writes."""
    return collection._query.backend.field_manager or DEFAULT_MANAGER


def chosen_manager_of(client: Client) -> str | None:
    """`None` if the program chose no field manager."""
    return client._backend.field_manager


def has_default_namespace(collection: Collection[Any]) -> bool:
    """Whether it is in its client's namespace only because it was given no other."""
    scope = collection._query.scope
    return scope.namespace is not None and not scope.namespace_chosen


def selectors_of(collection: Collection[Any]) -> dict[str, str]:
    """Its filters, as `labelSelector` and `fieldSelector` if it has them."""
    return collection._query.scope.selectors


def includes(whole: Collection[Any], part: Collection[Any]) -> bool:
    """Whether every object of `part` is in `whole`, and its metadata tells which those are.

    Both must be of one kind.
    """
    ours, theirs = whole._query.scope, part._query.scope
    here, there = set(namespaces_of(whole)), set(namespaces_of(part))
    target = whole._query.known_target()
    has_namespaces = here and (target is None or target.type.namespaced)
    everywhere = not has_namespaces or (bool(there) and there <= here)
    alike = server_of(whole) == server_of(part) and ours.fields == theirs.fields
    return alike and everywhere and ours.labels <= theirs.labels


def namespaces_of(collection: Collection[Any]) -> tuple[str, ...]:
    """Empty for all of them and for a model that has none."""
    return collection._query.namespaces


def without_filters(collection: Collection[T]) -> Collection[T]:
    """Only the filters that an object can never leave stay: its name and its namespace."""
    terms = collection._query.scope.fields
    fixed = frozenset(t for t in terms if parse_field_selector(t)[0][0] in FIXED_FIELDS)
    return collection._narrow(labels=frozenset(), fields=fixed)


def whole_objects(collection: Collection[T]) -> Collection[Any]:
    """Undoes `metadata_only`."""
    return collection._narrow(metadata_only=False)


def matches_filters(collection: Collection[Any], obj: Resource) -> bool | None:
    """`None` if only the server can tell, since `obj` lacks a field that is selected by."""
    return matches(collection._query.scope, obj)


def known_type(collection: Collection[Any]) -> ResourceType | None:
    """What `resolve` gives, if that needs no request."""
    target = collection._query.known_target()
    return target.type if target else None
