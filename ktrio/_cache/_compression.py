"""Keep objects compressed, each against one that is like it. No I/O.

Objects of one kind share their field names, and those of one owner nearly everything. So the first
object is the dictionary for all, and an owner of several objects gets one of its own.
"""

import sys
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

import msgspec

from ktrio._core import DecodeError
from ktrio._model import from_json, mark_transformed, to_json, transformed_fields, unread_copy
from ktrio.models import Resource

try:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
except ImportError as error:
    raise ImportError('compress=True needs zstd, from the extra "compress"') from error

T = TypeVar("T", bound=Resource)

_LEVEL = 1  # higher ones cost more and gain nothing, given a dictionary
# A dictionary takes as much room as an uncompressed object, which a few cannot make up for.
_OBJECTS_FOR_A_DICTIONARY = 4
# It is indexed anew for each object, since keeping the index would cost far more than it saves.
_MAX_DICTIONARY = 1 << 15


class _Dictionary:
    __slots__ = ("__weakref__", "prefix")

    def __init__(self, sample: bytes) -> None:
        self.prefix = zstd.ZstdDict(sample[:_MAX_DICTIONARY], is_raw=True).as_prefix


class _Family:
    """The objects of one owner. It lasts while one of them refers to it."""

    __slots__ = ("__weakref__", "dictionary", "members")

    def __init__(self) -> None:
        self.members = 0
        self.dictionary: _Dictionary | None = None


class Compressed(msgspec.Struct, Generic[T], gc=False):
    model: type[T]
    data: bytes
    dictionary: _Dictionary
    family: _Family | None
    transformed: tuple[str, ...]

    def read(self) -> T:
        obj = from_json(self.model, zstd.decompress(self.data, self.dictionary.prefix))
        return mark_transformed(obj, self.transformed)


class Compressor:
    """It keeps nothing alive: a dictionary goes with the last object that needs it."""

    def __init__(self) -> None:
        self._families: WeakValueDictionary[str, _Family] = WeakValueDictionary()
        self._common: WeakValueDictionary[type, _Dictionary] = WeakValueDictionary()

    def compress(self, obj: T, *, is_new: bool) -> Compressed[T]:
        """`is_new` is false for another version of an object that is cached."""
        data, family = to_json(obj), self._family_of(obj)
        if family is not None and family.dictionary is None:
            family.members += is_new
            if family.members >= _OBJECTS_FOR_A_DICTIONARY:
                family.dictionary = _Dictionary(data)
        dictionary = (family and family.dictionary) or self._common.get(type(obj))
        if dictionary is None:
            dictionary = self._common[type(obj)] = _Dictionary(data)
        compressed = zstd.compress(data, _LEVEL, zstd_dict=dictionary.prefix)
        # Copied, as it was cut from a larger block, and would leave a hole in the heap.
        data = bytes(memoryview(compressed))
        return Compressed(type(obj), data, dictionary, family, transformed_fields(obj))

    def _family_of(self, obj: Resource) -> _Family | None:
        try:
            owners = unread_copy(obj).metadata.owner_references
            uid = owners[0].uid if owners else None
        except DecodeError:  # for whoever reads that field to meet
            return None
        return None if uid is None else self._families.setdefault(uid, _Family())
