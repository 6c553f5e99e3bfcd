"""Keep one version of an object as what tells it from another. No I/O."""

import zlib
from typing import Generic, TypeVar

import msgspec

from ktrio._model._json import Fields, encode, split_object
from ktrio._model._state import Stateful, mark_transformed, view

S = TypeVar("S", bound=Stateful)

_LEVEL = 3  # lower ones miss the long matches in a dictionary
# zlib looks back 32 kB, so several times that is slow to compress and may gain little.
_MAX_BYTES = 1 << 17


class Difference(msgspec.Struct, Generic[S], gc=False):
    model: type[S]
    base: Fields
    #: The fields that are as in `base`.
    same: tuple[str, ...]
    #: All fields, with null for those, compressed against the rest of `base`.
    data: bytes
    transformed: tuple[str, ...]

    def read(self) -> S:
        """A new model, with the very bytes that the object had."""
        inflater = zlib.decompressobj(-zlib.MAX_WBITS, _without(self.base, self.same))
        fields = split_object(inflater.decompress(self.data))
        fields.update((name, self.base[name]) for name in self.same)
        return mark_transformed(view(self.model, fields), self.transformed)


def difference(obj: S, base: Stateful) -> Difference[S] | None:
    """Both came from JSON and were never changed. `None` if the fields that differ are large."""
    ours, theirs = obj._source, base._source
    same = tuple([name for name, raw in ours.items() if raw == theirs.get(name)])
    if len(rest := _without(ours, same)) > _MAX_BYTES:
        return None
    deflater = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS, zdict=_without(theirs, same))
    data = deflater.compress(rest) + deflater.flush()
    return Difference(type(obj), theirs, same, data, obj._transformed)


def _without(fields: Fields, names: tuple[str, ...]) -> bytes:
    return encode(fields | dict.fromkeys(names))
