"""Which filters an object was last reconciled under, as an annotation beside the finalizer.

Controllers with different filters may share a finalizer. Each also sees the deletions outside its
filters, and this tells it whether such an object has left its own or is another's.
"""

import hashlib
from contextlib import suppress
from typing import Any

import msgspec

from ktrio._client import MALFORMED, Collection, matches_filters, selectors_of, without_filters
from ktrio._core import parse_field_selector
from ktrio.models import Resource
from ktrio.models.meta_v1 import ObjectMeta

_Filters = dict[str, str]


class Claim:
    def __init__(self, finalizer: str, collection: Collection[Any]) -> None:
        # A finalizer's name may be too long to be part of another.
        self.annotation = f"ktrio/filters-{hashlib.sha256(finalizer.encode()).hexdigest()[:10]}"
        self._unfiltered = without_filters(collection)
        self._ours = selectors_of(collection)

    def is_made(self, metadata: ObjectMeta) -> bool:
        return self._ours in self._read(metadata)

    def is_anothers(self, metadata: ObjectMeta) -> bool:
        """An object that has no such annotation is everybody's to clean up."""
        claims = self._read(metadata)
        return bool(claims) and self._ours not in claims

    def made_on(self, obj: Resource) -> dict[str, str]:
        """The annotation to store. Filters that still match stay, or two would fight over it."""
        others = [each for each in self._read(obj.metadata) if each != self._ours]
        kept = [filters for filters in others if self._may_match(filters, obj)]
        return {self.annotation: msgspec.json.encode([*kept, self._ours]).decode()}

    def _read(self, metadata: ObjectMeta) -> list[_Filters]:
        with suppress(*MALFORMED, RecursionError):  # anyone may edit it
            text = metadata.annotations.get(self.annotation, "[]")
            return msgspec.json.decode(text, type=list[_Filters])
        return []

    def _may_match(self, filters: _Filters, obj: Resource) -> bool:
        with suppress(ValueError):
            collection = self._unfiltered
            if labels := filters.get("labelSelector"):
                collection = collection.with_selector(labels)
            for field, value, negate in parse_field_selector(filters.get("fieldSelector", "")):
                collection = collection.with_field(field, value, negate=negate)
            return matches_filters(collection, obj) is not False
        return False
