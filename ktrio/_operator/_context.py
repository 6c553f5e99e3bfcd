"""`Context`: what a call of an operator's controller works with."""

import builtins
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, cast

import attrs
import trio

from ktrio._client import Client, check_segment, namespaces_of
from ktrio._controller import Children, record_event
from ktrio._core import ObjectKey, describe_type, key_of, printable
from ktrio._model import resource_type
from ktrio._operator._caches import KindCache
from ktrio._operator._reads import Read, Reads, selector_terms
from ktrio.models import Resource
from ktrio.models.meta_v1 import LabelSelector

T = TypeVar("T", bound=Resource)


@attrs.frozen(kw_only=True)
class Surroundings:
    """What all calls of one controller share."""

    operator: str
    client: Client
    state: object
    #: Of the kinds in `reads`.
    caches: Mapping[type[Resource], KindCache]


class Context:
    """The second argument of a `Controller`'s `reconcile` and `cleanup`. It lasts for that call."""

    def __init__(
        self, surroundings: Any, obj: Resource, reads: Any, children: Children | None
    ) -> None:
        self._surroundings: Surroundings = surroundings
        self._object = obj
        self._reads: Reads | None = reads
        self._children = children

    def __repr__(self) -> str:
        return printable(f"<Context of {self._object.kind} {key_of(self._object)}>")

    @property
    def client(self) -> Client:
        """A client with the controller's field manager. What it needs goes in `rules`."""
        return self._surroundings.client

    @property
    def state(self) -> Any:
        """What the operator's `lifespan` yielded, or `None`."""
        return self._surroundings.state

    @property
    def children(self) -> Children:
        """The object's children, of the kinds in `owns`."""
        if self._children is None:
            raise ValueError("the controller owns no kind: name those of its children in owns=")
        return self._children

    async def get(self, kind: type[T], name: str, *, namespace: str | None = None) -> T | None:
        """The object called `name`, or `None`. Whichever it is, a change to it wakes this object.

        Args:
            kind: A class in the controller's `reads`.
            name: The object's name.
            namespace: Where it is; by default where this object is.
        """
        cache, namespace = await self._place(kind, namespace)
        if namespace is None and resource_type(kind).namespaced:
            raise ValueError(f"{name!r} needs namespace=, as a {self._object.kind} has none")
        keep = self._note(Read(kind, namespace, check_segment("name", name)))
        return cast(T | None, await cache.get(ObjectKey(namespace, name), keep))

    async def list(
        self,
        kind: type[T],
        selector: str | Mapping[str, Any] | LabelSelector | None = None,
        *,
        namespace: str | None = None,
    ) -> builtins.list[T]:
        """The objects with these labels, sorted. One that comes, changes or goes wakes this one.

        Args:
            kind: A class in the controller's `reads`.
            selector: As for `Collection.with_selector`. Without one, it is all of them.
            namespace: Where they are; by default where this object is, or else anywhere.
        """
        cache, namespace = await self._place(kind, namespace)
        terms = selector_terms(selector)
        selected = cache.collection.in_namespace(namespace) if namespace else cache.collection
        if terms:
            selected = selected.with_selector(",".join(terms))
        found = await cache.list(selected, self._note(Read(kind, namespace, None, terms)))
        return sorted(cast(Sequence[T], found), key=lambda obj: str(key_of(obj)))

    async def event(self, reason: str, message: str, *, warning: bool = False) -> None:
        """Record an Event about this object, as `record_event` does.

        Args:
            reason: One CamelCase word.
            message: A sentence for people.
            warning: Give it the type Warning, and not Normal.
        """
        component = self._surroundings.operator
        await record_event(
            self.client, self._object, reason, message, warning=warning, component=component
        )

    async def _place(
        self, kind: type[Resource], namespace: str | None
    ) -> tuple[KindCache, str | None]:
        await trio.lowlevel.checkpoint()
        if not isinstance(kind, type) or kind not in self._surroundings.caches:
            raise ValueError(f"{describe_type(kind)} is not in the controller's reads=")
        cache = self._surroundings.caches[kind]
        if not resource_type(kind).namespaced:
            return cache, None
        namespace = namespace or self._object.metadata.namespace or None
        watched = namespaces_of(cache.collection)
        if namespace and watched and namespace not in watched:
            raise ValueError(f"the namespace {namespace!r} is not in the operator's namespaces=")
        return cache, namespace

    def _note(self, read: Read) -> Any:
        if self._reads is None:
            raise trio.ClosedResourceError("the call of this context has ended")
        return self._reads.add(read)
