"""What the replies to a trial's writes say of the server's objects. No I/O.

etcd numbers all its changes in one series. So if the replies account for each number since the
trial began, nobody else has changed anything, and no list is needed. A reply that is not plainly
understood is left out, and its change then counts as someone else's.
"""

from collections.abc import Iterator
from typing import Any

import attrs

from ktrio.testing._explorer._requests import NAMESPACES, Address, Request


@attrs.define
class Entry:
    """The latest that is known of one object."""

    address: Address
    uid: str
    #: 0 if only its removal was seen.
    version: int = 0
    metadata: dict[str, Any] = attrs.Factory(dict)
    is_gone: bool = False


class Ledger:
    def __init__(self, start: int) -> None:
        #: etcd's revision when the trial began.
        self.start = start
        self._entries: dict[str, Entry] = {}
        self._revisions: set[int] = set()

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries.values())

    @property
    def revision(self) -> int:
        """etcd has at least this one, and a higher one if a change is not accounted for."""
        # A removal takes one revision, whose number the reply does not tell.
        return self.start + len(self._revisions) + sum(entry.is_gone for entry in self)

    def note(self, request: Request, reply: Any) -> None:
        """Take in a write that succeeded."""
        address, deletes = request.address, request.verb == "delete"
        if not (address and isinstance(reply, dict) and request.subresource in ("", "status")):
            return
        is_status = reply.get("kind") == "Status"
        metadata = reply.get("details" if is_status else "metadata") or {}
        if not (metadata.get("uid") and metadata.get("name")):
            return
        uid, version = metadata["uid"], metadata.get("resourceVersion", "")
        is_gone = _is_released(address, metadata) if "deletionTimestamp" in metadata else deletes
        if not (is_gone or version.isdecimal()):
            return
        entry = self._entries.setdefault(uid, Entry(address._replace(name=metadata["name"]), uid))
        if is_gone:
            entry.is_gone = True
            return
        if int(version) > self.start:
            self._revisions.add(int(version))
        if int(version) > entry.version:  # replies may overtake each other
            entry.version, entry.metadata = int(version), metadata


def _is_released(address: Address, metadata: dict[str, Any]) -> bool:
    """Whether nothing holds an object that is being deleted. A Namespace's spec may."""
    is_held = metadata.get("finalizers") or metadata.get("deletionGracePeriodSeconds")
    return not is_held and address.kind != NAMESPACES
