"""What calls have read, so that a change to it wakes their objects. No I/O."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ktrio._core import ObjectKey, key_of, label_terms, labels_match
from ktrio._operator._caches import Whole
from ktrio.models import Resource, to_dict
from ktrio.models.meta_v1 import LabelSelector

Selector = str | Mapping[str, Any] | LabelSelector | None


def selector_terms(selector: Selector) -> tuple[str, ...]:
    """Empty for every object."""
    if isinstance(selector, Mapping) and not selector:
        # As the selector of a Service that has none, which must not turn into every pod.
        raise ValueError("the selector is empty, and would match everything: leave it out for that")
    plain = to_dict(selector) if isinstance(selector, LabelSelector) else selector
    return () if plain is None else tuple(sorted(label_terms(plain)))


class Read(NamedTuple):
    """One object by `name`, or else all that match `terms`. No `namespace` is every one."""

    kind: type[Resource]
    namespace: str | None
    name: str | None
    terms: tuple[str, ...] = ()

    @property
    def slot(self) -> tuple[object, ...]:
        """Where it is filed, so that an event is not compared with every selector."""
        exact = next((term for term in self.terms if _is_exact(term)), None)
        return self.kind, self.namespace, self.name, exact


def _is_exact(term: str) -> bool:
    return term.count("=") == 1 and not any(sign in term for sign in "! (")


class Readers:
    """For one controller: which of its objects have read what."""

    def __init__(self) -> None:
        self._slots: dict[tuple[object, ...], set[tuple[Read, Reads]]] = {}

    def add(self, read: Read, reads: "Reads") -> None:
        self._slots.setdefault(read.slot, set()).add((read, reads))

    def remove(self, read: Read, reads: "Reads") -> None:
        self._slots[read.slot].remove((read, reads))
        if not self._slots[read.slot]:
            del self._slots[read.slot]

    def of(self, kind: type[Resource], obj: Resource) -> Iterator[ObjectKey]:
        """The objects whose last call read `obj`, or would have if it had been there."""
        if not self._slots:
            return
        (namespace, name), labels = key_of(obj), obj.metadata.labels
        slots: list[tuple[object, ...]] = [(kind, namespace, name, None)]
        for place in {namespace, None}:
            slots += [(kind, place, None, None)]
            slots += [(kind, place, None, f"{key}={value}") for key, value in labels.items()]
        for slot in slots:
            for read, reads in self._slots.get(slot, ()):
                if labels_match(read.terms, labels):
                    yield reads.reader


class Reads:
    """What the last call of one object read, and so far the present one."""

    def __init__(self, readers: Readers, reader: ObjectKey) -> None:
        self.reader = reader
        self._readers = readers
        self._earlier: dict[Read, list[Whole]] = {}
        self._present: dict[Read, list[Whole]] = {}

    def add(self, read: Read) -> list[Whole]:
        """Call it before reading, so that no change falls between. Gives the list to keep in."""
        self._readers.add(read, self)
        return self._present.setdefault(read, [])

    def end_call(self, *, whole: bool) -> None:
        """A call that failed may have stopped short of what it needs, so the earlier reads stay."""
        earlier, present, self._present = self._earlier, self._present, {}
        self._earlier = present if whole else earlier | present
        for read in earlier.keys() - self._earlier.keys():
            self._readers.remove(read, self)

    def close(self) -> None:
        self.end_call(whole=False)
        self.end_call(whole=True)
