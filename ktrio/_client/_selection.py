"""The half of a collection that says which objects, and reads them."""

from collections.abc import AsyncIterator, Mapping
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar, overload

import attrs
import trio

from ktrio._client._listing import PageIterator, list_all
from ktrio._client._pages import PAGE_SIZE, ObjectList
from ktrio._client._query import Query
from ktrio._client._scope import check_segment
from ktrio._core import (
    NotFound,
    UnknownResource,
    check_count,
    field_term,
    label_term,
    label_terms,
)
from ktrio._model import ResourceType, to_dict
from ktrio.models import Resource
from ktrio.models.meta_v1 import LabelSelector

if TYPE_CHECKING:
    from ktrio.models.autoscaling_v1 import Scale

T = TypeVar("T", bound=Resource)


@attrs.frozen(repr=False)
class Selection(Generic[T]):
    """The base of `Collection`, and of no other class."""

    _query: Query

    def __repr__(self) -> str:
        scope = self._query.scope
        facts = [self._query.label, f"in {', '.join(self._query.namespaces) or 'all namespaces'}"]
        facts += scope.selectors.values()
        return f"<Collection {' '.join(facts)}{' (metadata only)' * scope.metadata_only}>"

    @property
    def namespace(self) -> str | None:
        """The namespace; `None` for several, for all of them and for a model that has none."""
        return self._query.namespace

    def _narrow(self, **changes: Any) -> Self:
        scope = attrs.evolve(self._query.scope, **changes)
        return attrs.evolve(self, query=attrs.evolve(self._query, scope=scope))

    def in_namespace(self, namespace: str) -> Self:
        """Only objects in `namespace`, in place of the client's default one.

        An object that you write must then name this namespace or none.
        """
        check_segment("namespace", namespace)
        return self._narrow(namespace=namespace, namespaces=(), namespace_chosen=True)

    def in_namespaces(self, *namespaces: str) -> Self:
        """Only objects in these `namespaces`, for a user who has no rights across the cluster.

        Lists and watches ask for each namespace by itself, and a refusal in any is raised. An
        object that you write must name one of them. A call that takes only a name needs
        `in_namespace`.
        """
        names = tuple(sorted({check_segment("namespace", name) for name in namespaces}))
        if not names:
            raise ValueError("in_namespaces needs a namespace; for all, use all_namespaces()")
        if len(names) == 1:
            return self.in_namespace(names[0])
        return self._narrow(namespace=None, namespaces=names, namespace_chosen=True)

    def all_namespaces(self) -> Self:
        """Objects in every namespace. A call that takes only a name then needs `in_namespace`."""
        return self._narrow(namespace=None, namespaces=(), namespace_chosen=False)

    def with_name(self, name: str) -> Self:
        """Only the object called `name`, for a list or a watch."""
        return self.with_field("metadata.name", check_segment("name", name))

    def with_label(self, key: str, value: str | EllipsisType = ...) -> Self:
        """Only objects whose label `key` has `value`, or has any value if you give none."""
        # Not `None` for "any": a lookup that found nothing must not widen the selection.
        return self._narrow(labels=self._query.scope.labels | {label_term(key, value)})

    def with_selector(self, selector: str | Mapping[str, Any] | LabelSelector) -> Self:
        """Only objects whose labels match `selector`.

        That is text in kubectl's syntax (`env in (a,b),!canary`), a dict of labels such as a
        Service has, or a `LabelSelector` such as a Deployment has, as a model or a dict. An empty
        dict or `LabelSelector` is no filter. Empty text is refused.
        """
        plain = to_dict(selector) if isinstance(selector, LabelSelector) else selector
        return self._narrow(labels=self._query.scope.labels.union(label_terms(plain)))

    def with_field(self, field: str, value: str, *, negate: bool = False) -> Self:
        """Only objects whose `field` has `value`, or with `negate` any other value.

        `field` is a path that the server can select by, such as `spec.nodeName`.
        """
        return self._narrow(
            fields=self._query.scope.fields | {field_term(field, value, negate=negate)}
        )

    async def resolve(self) -> ResourceType:
        """The group, version, kind, plural and scope. Asks the server if they are not known."""
        await trio.lowlevel.checkpoint()
        return (await self._query.target()).type

    @overload
    async def get(self, name: str, *, subresource: Literal["scale"]) -> "Scale": ...
    @overload
    async def get(self, name: str, *, subresource: str | None = None) -> T: ...
    async def get(self, name: str, *, subresource: str | None = None) -> Any:
        """The object called `name`, whatever the filters. Raises `NotFound` if there is none.

        `subresource`, such as "status" or "scale", reads that part of the object.
        """
        return await self._query.get(name, subresource)

    async def get_or_none(self, name: str) -> T | None:
        """The object called `name`, or `None` if there is none.

        If the server does not have the kind at all, this still raises `UnknownResource`.
        """
        try:
            return await self.get(name)
        except UnknownResource:
            raise
        except NotFound:
            return None

    async def list(self) -> ObjectList[T]:
        """Every object that matches the filters, as of one moment."""
        return await list_all(self._query)

    def pages(self, *, size: int = PAGE_SIZE) -> AsyncIterator[ObjectList[T]]:
        """The objects that match the filters, in pages of at most `size` objects.

        Each page is fetched when you ask for it, and all are as of the same moment. Raises
        `Expired` if you take longer than the server keeps history, which is usually five minutes.
        """
        check_count("size", size)
        return PageIterator(self._query, size)
