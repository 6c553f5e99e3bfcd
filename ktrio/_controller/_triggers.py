"""Which objects to reconcile when something changes. No I/O."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from ktrio._cache import Informer
from ktrio._client import Collection
from ktrio._core import ObjectKey, key_of
from ktrio._model import ResourceType
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)

#: Given a watched object, the objects to reconcile: themselves, `(namespace, name)`, or a name
#: in the watched object's namespace.
Mapper = Callable[[Any], Iterable[Resource | tuple[str | None, str] | str | None]]


def generation_changed(old: Resource, new: Resource) -> bool:
    """A filter for `run_controller` that skips changes to status, labels and annotations.

    It says whether the step from `old` to `new` matters. Whatever bears on deletion passes,
    and so does every change to a kind with no generation.
    """
    before, after = old.metadata, new.metadata
    return (
        not after.generation
        or after.generation != before.generation
        or after.deletion_timestamp is not None
        or after.finalizers != before.finalizers
    )


def related(
    source: Collection[T] | Informer[T],
    function: Callable[[T], Iterable[Resource | tuple[str | None, str] | str | None]],
) -> tuple[Collection[Any] | Informer[Any], Mapper]:
    """The pair `(source, function)` for `watches`, which a type checker then checks for fit."""
    return source, function


def mapped_keys(
    kind: ResourceType, home: str | None, mapper: Mapper, obj: Resource
) -> Iterator[ObjectKey]:
    """The objects of `kind` that `obj` points to. `home` is the controller's one namespace."""
    targets = mapper(obj)
    match targets:
        case str() | Resource() | tuple((str() | None, str())):  # a pair would read as names
            raise TypeError("a function in `watches` must return a list, even of one")
    for target in targets:
        if target is not None:
            whole = (obj.metadata.namespace, target) if isinstance(target, str) else target
            yield _key(kind, home, whole, "a function in `watches`")


def triggered_key(kind: ResourceType, home: str | None, target: object) -> ObjectKey:
    return _key(kind, home, (None, target) if isinstance(target, str) else target, "`triggers`")


def _key(kind: ResourceType, home: str | None, target: object, giver: str) -> ObjectKey:
    """Always complete, since an object with two keys could be with two workers."""
    match target:
        case Resource():
            namespace, name = key_of(target)
        case (str() | None as namespace, str() as name):
            pass
        case _:
            raise TypeError(
                f"{giver} must give objects, names or (namespace, name) pairs, "
                f"not {type(target).__name__}"
            )
    if kind.namespaced and not (namespace or home):
        raise ValueError(
            f"{giver} must give (namespace, name) for {name!r}, "
            "as the controller spans more than one namespace"
        )
    return ObjectKey((namespace or home) if kind.namespaced else None, name)


def owners(kind: ResourceType, obj: Resource) -> list[str]:
    """The names of the owners of this kind, whichever version of it the reference was made in."""
    if kind.namespaced and not obj.metadata.namespace:
        return []  # the server stores such a reference, but it names no object
    return [
        reference.name
        for reference in obj.metadata.owner_references
        if reference.kind == kind.kind and reference.api_version.rpartition("/")[0] == kind.group
    ]
