"""`Collection`: the signatures of all that it does. Other modules do the work."""

import builtins
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar, cast, overload

import attrs
import trio

from ktrio._client._apply import apply_object
from ktrio._client._bodies import Propagation, Reference
from ktrio._client._deletes import Deleter
from ktrio._client._listing import PageIterator, list_all
from ktrio._client._pages import PAGE_SIZE, ObjectList
from ktrio._client._patches import patch_object
from ktrio._client._query import Query
from ktrio._client._scope import check_segment
from ktrio._client._writes import Writer
from ktrio._core import (
    check_count,
    check_trio,
    field_term,
    label_term,
    label_terms,
    suppress_missing,
)
from ktrio._model import ResourceType, to_dict
from ktrio.models import Resource
from ktrio.models.meta_v1 import LabelSelector, PartialObjectMetadata

if TYPE_CHECKING:
    from ktrio.models.authentication_v1 import TokenRequest
    from ktrio.models.autoscaling_v1 import Scale
    from ktrio.models.policy_v1 import Eviction

T = TypeVar("T", bound=Resource)


@attrs.frozen(repr=False)
class Collection(Generic[T]):
    """The objects of one kind, narrowed by a namespace and filters. `Client.resource` makes one.

    A collection is immutable: narrowing it returns a new one, and does no I/O. Filters select what
    `list`, `pages`, watches and `delete_all` act on, and a write to an existing object outside them
    raises `NotOwned`. `get` and `create` use only the namespace.
    """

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
        `LabelSelector` selects everything. Empty text and an empty dict are refused.
        """
        if isinstance(selector, Mapping) and not selector:
            raise ValueError(
                "the selector is an empty dict, which in a Service means no pod at all; to select "
                "every object, give LabelSelector() or leave out with_selector"
            )
        plain = to_dict(selector) if isinstance(selector, LabelSelector) else selector
        return self._narrow(labels=self._query.scope.labels.union(label_terms(plain)))

    def with_field(self, field: str, value: str, *, negate: bool = False) -> Self:
        """Only objects whose `field` has `value`, or with `negate` any other value.

        `field` is a path that the server can select by, such as `spec.nodeName`.
        """
        return self._narrow(
            fields=self._query.scope.fields | {field_term(field, value, negate=negate)}
        )

    def metadata_only(self) -> "Collection[PartialObjectMetadata]":
        """The same objects, of which the server sends only the metadata.

        Such a collection refuses `replace`, `apply` and `update`, which would erase the rest.
        """
        return cast("Collection[PartialObjectMetadata]", self._narrow(metadata_only=True))

    async def resolve(self) -> ResourceType:
        """The group, version, kind, plural and scope. Asks the server if they are not known."""
        check_trio()
        await trio.lowlevel.checkpoint()
        return (await self._query.target()).type

    @overload
    async def get(
        self, name: str | T | Mapping[str, Any], *, subresource: Literal["scale"]
    ) -> "Scale": ...
    @overload
    async def get(
        self, name: str | T | Mapping[str, Any], *, subresource: str | None = None
    ) -> T: ...
    async def get(
        self, name: str | T | Mapping[str, Any], *, subresource: str | None = None
    ) -> Any:
        """The object called `name`, whatever the filters. Raises `NotFound` if there is none.

        `name` may also be the object itself, a model or a dict. Its namespace is then used, and a
        newer object of its name does not count as found.

        `subresource`, such as "status" or "scale", reads that part of the object.
        """
        return await self._query.get(Reference.to(name), subresource)

    async def get_or_none(self, name: str | T | Mapping[str, Any]) -> T | None:
        """Like `get`, but `None` if there is no object called `name`.

        If the server does not have the kind at all, this still raises `UnknownResource`.
        """
        with suppress_missing():
            return await self.get(name)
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

    @overload
    async def create(
        self,
        obj: "TokenRequest | Mapping[str, Any]",
        *,
        subresource: Literal["token"],
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> "TokenRequest": ...
    @overload
    async def create(
        self,
        obj: "Eviction | Mapping[str, Any]",
        *,
        subresource: Literal["eviction"],
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> Resource: ...
    @overload
    async def create(
        self,
        obj: T | Mapping[str, Any],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> T: ...
    async def create(
        self,
        obj: Resource | Mapping[str, Any],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> Any:
        """Create `obj`, a model or a dict, and return it as stored. Raises `AlreadyExists`.

        With `subresource`, such as "eviction" or "token", `obj` is posted to that subresource of
        the existing object that it names. `dry_run` has the server check the write and answer
        without storing it. `field_manager` is recorded as the owner of the fields written, in place
        of the client's.
        """
        writer = Writer(self._query, subresource, dry_run, field_manager)
        return await writer.create(obj)

    @overload
    async def replace(
        self,
        obj: "Scale | Mapping[str, Any]",
        *,
        subresource: Literal["scale"],
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> "Scale": ...
    @overload
    async def replace(
        self,
        obj: T | Mapping[str, Any],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> T: ...
    async def replace(
        self,
        obj: Resource | Mapping[str, Any],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> Any:
        """Store `obj`, a model or a dict, in place of the whole object, and return the result.

        Raises `Conflict` if `obj` has a resourceVersion and the object has changed since then. An
        object that an informer's `transform` has altered is refused: use `update`.

        `subresource`, such as "status" or "scale", writes only that part. `dry_run` has the server
        check the write and answer without storing it. `field_manager` is recorded as the owner of
        the fields written, in place of the client's.
        """
        writer = Writer(self._query, subresource, dry_run, field_manager)
        return await writer.replace(obj)

    @overload
    async def apply(
        self,
        obj: "Scale | Mapping[str, Any]",
        *,
        force: bool = False,
        subresource: Literal["scale"],
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> "Scale": ...
    @overload
    async def apply(
        self,
        obj: T | Mapping[str, Any],
        *,
        force: bool = False,
        take_over: bool = False,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> T: ...
    async def apply(
        self,
        obj: Resource | Mapping[str, Any],
        *,
        force: bool = False,
        take_over: bool = False,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> Any:
        """Create or update `obj`, a model or a dict, by server-side apply. Returns it as stored.

        The field manager, which you must choose, then owns exactly the fields that `obj` sets. A
        model's default that you never set is not among them, unless the manager has applied that
        value and the server would not fill it in again. Any other field that it applied earlier and
        now leaves out is removed, unless another program owns it too. Changing another manager's
        field raises `Conflict`, which names both, unless `force` takes the field over.

        If `obj` has owner references, an existing object that is not theirs raises `NotOwned`. To
        adopt it, give `obj` its uid or its resourceVersion.

        `take_over` is for an object that a plain `kubectl apply` made: all that kubectl applied
        becomes this manager's, so whatever of it `obj` leaves out is removed. `obj` must then be
        the whole manifest.

        `subresource`, such as "status" or "scale", writes only that part. `dry_run` has the server
        check the write and answer without storing it. `field_manager` is recorded as the owner of
        the fields written, in place of the client's.
        """
        writer = Writer(self._query, subresource, dry_run, field_manager)
        return await apply_object(writer, obj, force=force, take_over=take_over)

    @overload
    async def patch_merge(
        self,
        name: str | T | Mapping[str, Any],
        patch: Mapping[str, Any],
        *,
        subresource: Literal["scale"],
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> "Scale": ...
    @overload
    async def patch_merge(
        self,
        name: str | T | Mapping[str, Any],
        patch: Mapping[str, Any],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> T: ...
    async def patch_merge(
        self,
        name: str | T | Mapping[str, Any],
        patch: Mapping[str, Any],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> Any:
        """Change the object called `name` by a JSON merge patch, and return it as stored.

        Maps in `patch` are merged into the object, lists replace the object's, and `None` removes a
        key.

        `name` may also be the object itself, a model or a dict. Its namespace is then used, and if
        a newer object has taken its name, `Conflict` is raised.

        `subresource`, such as "status" or "scale", writes only that part. `dry_run` has the server
        check the write and answer without storing it. `field_manager` is recorded as the owner of
        the fields written, in place of the client's.
        """
        writer = Writer(self._query, subresource, dry_run, field_manager)
        return await patch_object(writer, "merge", Reference.to(name), patch)

    @overload
    async def patch_json(
        self,
        name: str | T | Mapping[str, Any],
        operations: Sequence[Mapping[str, Any]],
        *,
        subresource: Literal["scale"],
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> "Scale": ...
    @overload
    async def patch_json(
        self,
        name: str | T | Mapping[str, Any],
        operations: Sequence[Mapping[str, Any]],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> T: ...
    async def patch_json(
        self,
        name: str | T | Mapping[str, Any],
        operations: Sequence[Mapping[str, Any]],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> Any:
        """Change the object called `name` by a JSON patch, and return it as stored.

        `operations` is a list of dicts such as `{"op": "remove", "path": "/data/old"}`. If a `test`
        operation fails, nothing is changed and `Invalid` is raised.

        `name` may also be the object itself, a model or a dict. Its namespace is then used, and if
        a newer object has taken its name, `Conflict` is raised.

        `subresource`, such as "status" or "scale", writes only that part. `dry_run` has the server
        check the write and answer without storing it. `field_manager` is recorded as the owner of
        the fields written, in place of the client's.
        """
        writer = Writer(self._query, subresource, dry_run, field_manager)
        return await patch_object(writer, "json", Reference.to(name), operations)

    @overload
    async def patch_strategic(
        self,
        name: str | T | Mapping[str, Any],
        patch: Mapping[str, Any],
        *,
        subresource: Literal["scale"],
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> "Scale": ...
    @overload
    async def patch_strategic(
        self,
        name: str | T | Mapping[str, Any],
        patch: Mapping[str, Any],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> T: ...
    async def patch_strategic(
        self,
        name: str | T | Mapping[str, Any],
        patch: Mapping[str, Any],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> Any:
        """Change the object called `name` by a strategic merge patch, and return it as stored.

        `patch` is as for `patch_merge`, but lists such as a Pod's containers are merged by their
        keys. Only built-in kinds take it.

        `name` may also be the object itself, a model or a dict. Its namespace is then used, and if
        a newer object has taken its name, `Conflict` is raised.

        `subresource`, such as "status" or "scale", writes only that part. `dry_run` has the server
        check the write and answer without storing it. `field_manager` is recorded as the owner of
        the fields written, in place of the client's.
        """
        writer = Writer(self._query, subresource, dry_run, field_manager)
        return await patch_object(writer, "strategic-merge", Reference.to(name), patch)

    @overload
    async def update(
        self,
        name: str | T | Mapping[str, Any],
        change: "Callable[[Scale], Scale | Awaitable[Scale | None] | None]",
        *,
        subresource: Literal["scale"],
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> "Scale": ...
    @overload
    async def update(
        self,
        name: str | T | Mapping[str, Any],
        change: Callable[[T], T | Awaitable[T | None] | None],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> T: ...
    async def update(
        self,
        name: str | T | Mapping[str, Any],
        change: Callable[[Any], Any],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        field_manager: str | None = None,
    ) -> Any:
        """Read the object called `name`, pass it to `change`, and store and return the result.

        `change` may be sync or async. It alters its argument, or returns the object to store. If
        someone else writes in between, all three steps are repeated, so `change` may run many
        times. After 20 attempts the `Conflict` is raised.

        `name` may also be the object itself, a model or a dict. Its namespace is then used, and if
        a newer object has taken its name, `Conflict` is raised.

        `subresource`, such as "status" or "scale", writes only that part. `dry_run` has the server
        check the write and answer without storing it. `field_manager` is recorded as the owner of
        the fields written, in place of the client's.
        """
        writer = Writer(self._query, subresource, dry_run, field_manager)
        return await writer.update(Reference.to(name), change)

    async def delete(
        self,
        name_or_obj: str | T | Mapping[str, Any],
        *,
        propagation: Propagation = "Background",
        grace_period: int | None = None,
        uid: str | None = None,
        resource_version: str | None = None,
        missing_ok: bool = False,
        dry_run: bool = False,
    ) -> T | None:
        """Delete one object. Returns it if the server sends it back, as when finalizers hold it.

        `name_or_obj` is a name, a model or a dict. Given an object with a uid, only that very
        object is deleted, never a newer one of the same name. `uid` and `resource_version` are
        preconditions: if the stored object has another, `Conflict` is raised. With `missing_ok`, an
        object that is already gone gives `None` in place of an error. A collection with filters
        refuses a mere name, since the filters would not be checked.

        `propagation` says what becomes of the objects that it owns: "Background" deletes them
        afterwards, "Foreground" deletes them first, and "Orphan" keeps them. `grace_period` is the
        seconds that a Pod gets to stop, in place of its own setting. `dry_run` has the server check
        the request and delete nothing.
        """
        ref = Reference.to(name_or_obj)
        if self._query.scope.selectors and ref.uid is None:
            raise ValueError(
                "delete by name would ignore the collection's filters; give it an object "
                "that was read, or use delete_all or a collection without filters"
            )
        deleter = Deleter(self._query, propagation, grace_period, dry_run)
        deleted: T | None = await deleter.delete(
            ref, uid=uid, resource_version=resource_version, missing_ok=missing_ok
        )
        return deleted

    async def delete_all(
        self,
        *,
        everything: bool = False,
        propagation: Propagation = "Background",
        grace_period: int | None = None,
        dry_run: bool = False,
    ) -> builtins.list[T]:
        """Delete the objects that match the filters, and return them.

        A collection with no filter is refused, unless `everything` confirms that you mean it.
        `propagation`, `grace_period` and `dry_run` are as for `delete`.
        """
        if not self._query.scope.selectors and not everything:
            raise ValueError(f"delete_all on {self!r} has no filter; pass everything=True")
        return await Deleter(self._query, propagation, grace_period, dry_run).delete_all()
