"""The objects of an informer, and its indexes. No I/O."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Generic, TypeVar

import msgspec

from ktrio._core import ObjectKey, printable
from ktrio._model import (
    Difference,
    Model,
    altered_fields,
    difference,
    from_json,
    identity_of,
    mark_transformed,
    to_json,
    unread_copy,
)
from ktrio._watch import Event, EventType
from ktrio.models import Resource

if TYPE_CHECKING:
    from ktrio._cache._compression import Compressed, Compressor

T = TypeVar("T", bound=Resource)

Indexer = Callable[[T], Iterable[Hashable]]
Transform = Callable[[T], T | None]
OnError = Callable[[Exception, T], object]


class Entry(msgspec.Struct, Generic[T], gc=False):
    """One version of one object. A msgspec struct, as one is built for every event."""

    key: ObjectKey
    uid: str
    version: str
    #: Never read and never handed out, so it stays bytes and nobody can change it.
    pristine: "T | Compressed[T] | Difference[T]"
    #: Its values in each index, kept so that removal does not rely on an indexer being pure.
    indexed: tuple[tuple[Hashable, ...], ...]

    def copy(self) -> T:
        pristine = self.pristine
        return unread_copy(pristine) if isinstance(pristine, Model) else pristine.read()


class Delta(msgspec.Struct, Generic[T], gc=False):
    """An event before its objects are copied, so that all subscribers can share it."""

    type: EventType
    entry: Entry[T]
    previous: Entry[T] | None
    version: str
    synthetic: bool

    def event(self) -> Event[T]:
        previous = None if self.previous is None else self.previous.copy()
        return Event(self.type, self.entry.copy(), self.version, self.synthetic, previous)


class Store(Generic[T]):
    def __init__(
        self,
        indexers: Mapping[str, Indexer[T]],
        transform: Transform[T] | None,
        on_error: OnError[T] | None = None,
        compressor: "Compressor | None" = None,
    ) -> None:
        #: Held for each change, and by readers, who may be in other threads.
        self.lock = threading.Lock()
        self.calls_user = bool(indexers or transform)
        self._on_error = on_error
        self._indexers = dict(indexers)
        self._transform = transform
        self._compressor = compressor
        self._namespaces: dict[str | None, dict[str, Entry[T]]] = {}
        self._indexes: dict[str, dict[Hashable, dict[ObjectKey, Entry[T]]]] = {
            n: {} for n in indexers
        }
        #: Keys by the uid of each owner. Kept only from the first time that it is asked for.
        self._owned: dict[str, set[ObjectKey]] | None = None
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Entry[T]]:
        for names in self._namespaces.values():
            yield from names.values()

    def get(self, key: ObjectKey) -> Entry[T] | None:
        names = self._namespaces.get(key.namespace)
        return None if names is None else names.get(key.name)

    def in_namespace(self, namespace: str) -> Iterable[Entry[T]]:
        return self._namespaces.get(namespace, {}).values()

    def by_index(self, index: str, value: Hashable) -> Iterable[Entry[T]]:
        if index not in self._indexes:
            raise ValueError(f"no index is named {index!r}; there are {list(self._indexes)}")
        return self._indexes[index].get(value, {}).values()

    def owned_by(self, uid: str) -> list[Entry[T]]:
        if self._owned is None:
            self._owned = {}
            for entry in self:
                self._index_owners(entry)
        return [self._namespaces[namespace][name] for namespace, name in self._owned.get(uid, ())]

    def prepare(self, obj: T, version: str) -> Entry[T]:
        """Run the user's functions. All that can fail is here, before the store is touched."""
        identity = identity_of(obj)
        key, uid = ObjectKey(identity.namespace or None, identity.name), identity.uid
        if self._transform is not None:
            try:
                obj = _transformed(self._transform, obj)
            except Exception as error:
                self._report(error, "the transform", obj, key)
        entry = Entry(key, uid, version, obj, self._indexed(obj, key) if self._indexers else ())
        # A relist holds the old and the new side by side, so they share what they can.
        if (old := self.get(key)) is not None and old.uid == uid:
            entry.key, entry.uid = old.key, old.uid
            if old.indexed == entry.indexed:
                entry.indexed = old.indexed
        if self._compressor is not None:
            entry.pristine = self._compressor.compress(obj, is_new=old is None)
        return entry

    def make_room_for(self, entry: Entry[T]) -> None:
        """Shrink what `entry` is to replace later, so that a relist does not hold two caches.

        The old one reads the same, only slower. It is the one to shrink since it will go: from the
        store when the list ends, and from a subscriber's backlog as that is worked off.
        """
        if isinstance(entry.pristine, Model) and (old := self.get(entry.key)) is not None:
            old.pristine = difference(old.copy(), entry.pristine) or old.pristine

    def _indexed(self, obj: T, key: ObjectKey) -> tuple[tuple[Hashable, ...], ...]:
        scratch = unread_copy(obj)  # reading a field keeps its decoded value
        indexed = []
        for name, indexer in self._indexers.items():
            try:
                indexed.append(_index_values(indexer, scratch))
            except Exception as error:
                self._report(error, f"the indexer {name!r}", obj, key)
                indexed.append(())
        return tuple(indexed)

    def _report(self, error: Exception, doing: str, obj: T, key: ObjectKey) -> None:
        error.add_note(printable(f"in {doing} of an informer, on {key}"))
        if self._on_error is None:
            raise error
        self._on_error(error, unread_copy(obj))

    def put(self, entry: Entry[T], *, synthetic: bool) -> list[Delta[T]]:
        """Add or replace an object. Returns what subscribers must be told."""
        old = self.get(entry.key)
        changes: list[Delta[T]] = []
        if old is not None and old.uid != entry.uid:
            changes, old = self.remove(entry.key), None
        if old is None:
            self._size += 1
        else:
            self._unindex(old)
        namespace, name = entry.key
        self._namespaces.setdefault(namespace, {})[name] = entry
        if entry.indexed or self._owned is not None:
            self._index(entry)
        type = EventType.ADDED if old is None else EventType.MODIFIED
        changes.append(Delta(type, entry, old, entry.version, synthetic))
        return changes

    def remove(self, key: ObjectKey, version: str | None = None) -> list[Delta[T]]:
        """Drop an object. `version` is that of the deletion, which a list cannot tell."""
        old = self.get(key)
        if old is None:
            return []
        namespace, name = key
        del self._namespaces[namespace][name]
        if not self._namespaces[namespace]:
            del self._namespaces[namespace]
        self._size -= 1
        self._unindex(old)
        return [Delta(EventType.DELETED, old, old, version or old.version, version is None)]

    def clear(self) -> None:
        self._namespaces.clear()
        self._owned = None
        for index in self._indexes.values():
            index.clear()
        self._size = 0

    def _index(self, entry: Entry[T]) -> None:
        for index, values in zip(self._indexes.values(), entry.indexed, strict=True):
            for value in values:
                index.setdefault(value, {})[entry.key] = entry
        self._index_owners(entry)

    def _index_owners(self, entry: Entry[T]) -> None:
        if self._owned is not None:
            for uid in _owner_uids(entry):
                self._owned.setdefault(uid, set()).add(entry.key)

    def _unindex(self, entry: Entry[T]) -> None:
        if self._owned is not None:
            for uid in _owner_uids(entry):
                self._owned[uid].remove(entry.key)
                if not self._owned[uid]:
                    del self._owned[uid]
        for index, values in zip(self._indexes.values(), entry.indexed, strict=True):
            for value in values:
                del index[value][entry.key]
                if not index[value]:
                    del index[value]


def _owner_uids(entry: Entry[T]) -> set[str]:
    return {reference.uid for reference in entry.copy().metadata.owner_references}


def _transformed(transform: Transform[T], original: T) -> T:
    obj = unread_copy(original)
    result = transform(obj)
    if result is None:
        result = obj
    elif not isinstance(result, type(obj)):
        raise TypeError(
            f"a transform returns a {type(obj).__name__}, or None if it changed its argument, "
            f"not a {type(result).__name__}"
        )
    # Encoded afresh: the fields that it left alone point into the bytes that it meant to drop.
    # And copied, as the encoder leaves up to half as much again unused.
    kept = from_json(type(result), bytes(memoryview(to_json(result))))
    return mark_transformed(kept, altered_fields(original, kept))


def _index_values(indexer: Indexer[T], obj: T) -> tuple[Hashable, ...]:
    values = indexer(obj)
    # A bare string would be indexed letter by letter.
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"an indexer returns a list of values, not a {type(values).__name__}")
    return tuple({value: None for value in values if value is not None})
