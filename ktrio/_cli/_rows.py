"""An object as the server's table shows it, with the columns that kubectl adds."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import attrs

from ktrio._cli._targets import Target
from ktrio._core import printable
from ktrio.models import Resource


class Column(NamedTuple):
    heading: str
    #: Only `-o wide` shows it.
    wide: bool = False
    is_name: bool = False
    #: Its cells say how long ago something was, as of when the server wrote them.
    is_age: bool = False
    #: The label that it shows, for `-L`. Two labels can have one heading.
    label: str | None = None


NAMESPACE = Column("NAMESPACE", is_name=True)
_NAME = Column("NAME", is_name=True)
_LABELS = Column("LABELS")
# Built-in kinds declare these as strings; custom ones have the type "date".
_AGES = {"Age", "First Seen", "Last Seen", "Last Schedule"}


class Row(NamedTuple):
    columns: tuple[Column, ...]
    #: Printable.
    cells: tuple[str, ...]
    #: The server sent no cells, as for a deletion that a list found. All we have is a name.
    bare: bool


@attrs.frozen(kw_only=True)
class Layout:
    """What is shown besides the server's usual columns."""

    kind: bool
    namespace: bool
    labels: bool
    wide: bool
    label_columns: Sequence[str]

    @classmethod
    def of(
        cls,
        targets: Sequence[Target],
        *,
        labels: bool,
        wide: bool,
        label_columns: Sequence[str] = (),
    ) -> Self:
        namespaces = {target.namespace for target in targets if target.type.namespaced}
        return cls(
            kind=len({target.kind for target in targets}) > 1,
            namespace=None in namespaces or len(namespaces) > 1,
            labels=labels,
            wide=wide,
            label_columns=label_columns,
        )

    def name(self, target: Target, obj: Resource) -> str:
        """`web`, or with all that tells it from the others `shop/pod/web`."""
        place = obj.metadata.namespace if self.namespace else None
        parts = place, target.kind if self.kind else None, obj.metadata.name
        return printable("/".join(filter(None, parts)))

    def row(self, target: Target, obj: Any) -> Row:
        pairs = [
            (_column(definition), _text(cell))
            for definition, cell in zip(
                getattr(obj, "columns", ()), getattr(obj, "cells", ()), strict=False
            )
        ]
        bare = not pairs
        if bare:
            pairs = [(_NAME, obj.metadata.name)]
        if self.kind:
            pairs = [(c, f"{target.kind}/{cell}" if c.is_name else cell) for c, cell in pairs]
        if self.namespace and target.type.namespaced:
            pairs.insert(0, (NAMESPACE, obj.metadata.namespace or ""))
        if obj.metadata.creation_timestamp or not bare:  # else it is just a name
            labels = obj.metadata.labels or {}
            for key in self.label_columns:
                heading = printable(key.rpartition("/")[2].upper())
                pairs.append((Column(heading, label=key), labels.get(key, "")))
            if self.labels:
                listed = ",".join(f"{k}={v}" for k, v in sorted(labels.items()))
                pairs.append((_LABELS, listed or "<none>"))
        return Row(tuple(c for c, _ in pairs), tuple(printable(cell) for _, cell in pairs), bare)


def _column(definition: Any) -> Column:
    return Column(
        printable(definition.name.upper()),
        wide=definition.priority != 0,
        is_name=definition.format == "name",
        is_age=definition.type == "date" or definition.name in _AGES,
    )


def _text(cell: object) -> str:
    if cell is None:
        return ""
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)
