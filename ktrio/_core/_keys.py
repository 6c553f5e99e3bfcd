"""`ObjectKey`: which object of a kind is meant."""

from typing import NamedTuple, Protocol


class _Metadata(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def namespace(self) -> str | None: ...


class _HasMetadata(Protocol):
    @property
    def metadata(self) -> _Metadata: ...


class ObjectKey(NamedTuple):
    """Which object of a kind is meant.

    `str(key)` is `namespace/name`, or the name alone.
    """

    namespace: str | None
    """`None` for a cluster-scoped object."""
    name: str
    """Its `metadata.name`."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def key_of(obj: _HasMetadata) -> ObjectKey:
    metadata = obj.metadata
    return ObjectKey(metadata.namespace or None, metadata.name)
