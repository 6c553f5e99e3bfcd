"""What a set's parent Secret says, in the ApplySet format that kubectl reads. No I/O."""

import base64
import hashlib
from collections.abc import Iterable
from typing import Any, Self

import attrs

from ktrio._core import NotOwned, ObjectKey, __version__, key_of, printable
from ktrio._deploy._kinds import GroupKind
from ktrio.models import Resource

_APPLYSET = "applyset.kubernetes.io/"
PART_OF = _APPLYSET + "part-of"
_ID = _APPLYSET + "id"
_TOOLING = _APPLYSET + "tooling"
_EXTENT = _APPLYSET + "contains-group-kinds", _APPLYSET + "additional-namespaces"
_FORMER = "ktrio/former-group-kinds", "ktrio/former-namespaces"
_MANAGER = "ktrio/field-manager"
_RUN = "ktrio/run"
_PRUNING = "ktrio/pruning"


def set_id(parent: ObjectKey) -> str:
    digest = hashlib.sha256(f"{parent.name}.{parent.namespace}.Secret.".encode()).digest()
    return f"applyset-{base64.urlsafe_b64encode(digest).decode().rstrip('=')}-v1"


def short_uid(obj: Resource) -> str:
    """Short, so that thousands fit in an annotation. A false match costs only a write."""
    return str(obj.metadata.uid)[:8]


@attrs.frozen
class Extent:
    """Where members may be: any of these kinds, in any of these namespaces or in the parent's."""

    kinds: frozenset[GroupKind] = frozenset()
    namespaces: frozenset[str] = frozenset()

    @classmethod
    def of(cls, members: Iterable[tuple[GroupKind, str | None]]) -> Self:
        pairs = set(members)
        return cls(frozenset(k for k, _ in pairs), frozenset(n for _, n in pairs if n))

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(self.kinds | other.kinds, self.namespaces | other.namespaces)


@attrs.frozen(kw_only=True)
class Record:
    #: Of all the set's applies, whichever program makes them. Or dropped fields would stay.
    manager: str
    extent: Extent = Extent()
    #: Where to look once more, though the last deploy found no member there.
    former: Extent = Extent()
    #: Names the deploy that has begun and not finished, if any.
    run: str = ""
    #: The `short_uid`s of what an unfinished deploy has set out to delete.
    pruning: frozenset[str] = frozenset()

    @classmethod
    def read(cls, parent: Resource) -> Self:
        """Raises `NotOwned` for a Secret that is not the parent of one of ktrio's sets."""
        key, notes = key_of(parent), parent.metadata.annotations
        tool = notes.get(_TOOLING, "").rpartition("/")[0]
        if tool not in ("", "ktrio"):
            raise NotOwned(printable(f"the set {key} belongs to {tool}; choose another name"))
        if not (tool and parent.metadata.labels.get(_ID) == set_id(key) and _EXTENT[0] in notes):
            raise NotOwned(
                printable(f"the Secret {key} is not the record of a set; choose another name")
            )

        def split(name: str) -> frozenset[str]:
            return frozenset(filter(None, notes.get(name, "").split(",")))

        extent, former = (
            Extent(frozenset(map(GroupKind.parse, split(kinds))), split(namespaces))
            for kinds, namespaces in (_EXTENT, _FORMER)
        )
        return cls(
            manager=notes.get(_MANAGER) or default_manager(key),
            extent=extent,
            former=former,
            run=notes.get(_RUN, ""),
            pruning=split(_PRUNING),
        )

    def metadata(self, parent: ObjectKey) -> dict[str, Any]:
        """For a merge patch: an annotation that is to go is `None`."""

        def join(values: Iterable[object]) -> str:
            return ",".join(sorted(map(str, values)))

        def spell(names: tuple[str, str], extent: Extent) -> dict[str, str]:
            elsewhere = extent.namespaces - {parent.namespace}
            return {names[0]: join(extent.kinds), names[1]: join(elsewhere)}

        own = {_MANAGER: self.manager, _RUN: self.run, _PRUNING: join(self.pruning)}
        own |= spell(_FORMER, self.former)
        annotations = {_TOOLING: f"ktrio/v{__version__}", **spell(_EXTENT, self.extent)}
        return {
            "name": parent.name,
            "labels": {_ID: set_id(parent)},
            "annotations": annotations | {name: value or None for name, value in own.items()},
        }


def default_manager(parent: ObjectKey) -> str:
    return f"ktrio-set-{parent.name}"[:128]
