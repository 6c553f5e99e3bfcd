"""What a deploy tells its caller. No I/O."""

from typing import Any, Literal

import attrs

from ktrio._core import ObjectKey, printable
from ktrio._deploy._diff import field_changes
from ktrio._deploy._entries import STORED_METADATA
from ktrio._deploy._record import PART_OF
from ktrio._model import mask_secrets

Action = Literal["create", "update", "unchanged", "delete", "keep"]

_HEADER = ("apiVersion", "kind")


@attrs.frozen(kw_only=True)
class Change:
    """What `deploy` or `undeploy` did to one object, or in a dry run would do.

    `str(change)` is one line, such as `update Deployment shop/web`.
    """

    action: Literal["create", "update", "unchanged", "delete", "keep"]
    """`"keep"` is for an object that has left the manifests and is not deleted."""
    api_version: str
    """The object's group and version, such as `apps/v1`."""
    kind: str
    """The object's kind, such as `Deployment`."""
    key: ObjectKey
    """The object's namespace and name."""
    diff: str = attrs.field(default="", repr=False)
    """A line for each value that goes (`-`) or comes (`+`), with secrets hidden."""
    note: str = ""
    """Why the object is kept, what a dry run could not check, or that it is adopted."""

    def __str__(self) -> str:
        note = f" ({self.note})" if self.note else ""
        return printable(f"{self.action} {self.kind} {self.key}{note}")


@attrs.frozen(kw_only=True)
class Progress:
    """News of an object that `deploy` or `undeploy` waits for.

    `str(progress)` is one line, such as `Deployment shop/web has 1 of 3 pods available`.
    """

    api_version: str
    """The object's group and version."""
    kind: str
    """The object's kind."""
    key: ObjectKey
    """The object's namespace and name."""
    done: bool
    """Whether the wait for it is over: it is ready, or it has gone."""
    reason: str
    """How it is doing, in words that read on from its name."""

    def __str__(self) -> str:
        return printable(f"{self.kind} {self.key} {self.reason}")


def diff_of(before: dict[str, Any] | None, after: dict[str, Any] | None) -> str:
    """`None` stands for no object."""
    is_whole = before is None or after is None
    masked = mask_secrets(before and _without_stored(before), after and _without_stored(after))
    old, new = (_shown(state, is_whole) if state else {} for state in masked)
    return "\n".join(field_changes(old, new, in_detail=True))


def _without_stored(state: dict[str, Any]) -> dict[str, Any]:
    """What the server adds is most of a small object, and need not be searched for secrets."""
    metadata = {k: v for k, v in state["metadata"].items() if k not in STORED_METADATA}
    return state | {"metadata": metadata}


def _shown(state: dict[str, Any], is_whole: bool) -> dict[str, Any]:
    """Without what the deploy adds, and what the `Change` says already."""
    metadata = {k: v for k, v in state["metadata"].items() if k not in ("name", "namespace")}
    if is_whole:
        labels = {k: v for k, v in (metadata.pop("labels", None) or {}).items() if k != PART_OF}
        metadata |= {"labels": labels} if labels else {}
    left_out = (*_HEADER, "metadata", *["status"] * is_whole)
    rest = {key: value for key, value in state.items() if key not in left_out}
    return {"metadata": metadata} | rest if metadata or not is_whole else rest
