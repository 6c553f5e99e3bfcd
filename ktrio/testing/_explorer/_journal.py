"""What was written in one trial, step by step. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import attrs

from ktrio.testing._explorer._comparison import Difference, changes
from ktrio.testing._explorer._requests import NAMESPACES, Address, Kind, Request
from ktrio.testing._explorer._state import Aliases, Ignored, Path, State, name_of, state_of


@attrs.frozen(kw_only=True)
class Act:
    """A write, or a side effect."""

    step: int
    #: Such as "replace databases/status", or "'make bucket' for".
    action: str
    #: The same in every trial, if the server made it up.
    name: str
    where: str
    by_operator: bool
    #: `None` for a side effect.
    request: Request | None = None


def owners_of(metadata: dict[str, Any]) -> set[str]:
    return {owner["uid"] for owner in metadata.get("ownerReferences") or ()}


class Journal:
    def __init__(self, home: str, ignored: Ignored) -> None:
        self.home = home
        self.step = 0
        self.aliases = Aliases({home: "<namespace>"})
        #: The side effects, and the writes that changed something.
        self.acts: list[Act] = []
        #: The trial's own: its first, and those that it made.
        self.namespaces = [home]
        #: With the API version that each was last written in.
        self.kinds: dict[Kind, str] = {}
        #: Each object that was written, and the uids of those that were created.
        self.written: dict[Address, None] = {}
        self.made: set[str] = set()
        #: The uids of those whose deletion was asked for, and whether that may have left garbage.
        self.deleted: set[str] = set()
        self.may_have_garbage = False
        self.watched: set[Kind] = set()
        #: The operator's last line that wrote to each object.
        self.authors: dict[Path, str] = {}
        self._ignored = ignored
        self._lives = defaultdict[Path, set[str]](set)
        self._versions: set[object] = set()
        self._replies: dict[str, dict[str, Any]] = {}
        self._repeats = Counter[tuple[str, str]]()
        #: Each with the object as the last reply showed it, if there was one, and as it is after.
        self._changes: list[tuple[Act, dict[str, Any] | None, dict[str, Any]]] = []

    @property
    def writes(self) -> int:
        """How often a write has changed an object."""
        return len(self._changes)

    def act_of(self, request: Request, where: str, *, by_operator: bool) -> Act:
        assert request.address is not None
        address, metadata = request.address, request.metadata
        name = address.name or metadata.get("name") or f"{metadata.get('generateName', '')}*"
        if address.namespace not in ("", self.home):
            name = f"{address.namespace}/{name}"
        resource = "/".join(filter(None, [address.kind.plural, request.subresource]))
        return Act(
            step=self.step,
            action=f"{request.verb} {resource}",
            name=self.aliases(name),
            where=where,
            by_operator=by_operator,
            request=request,
        )

    def record(self, act: Act, kind: str, reply: dict[str, Any], *, created: bool) -> bool:
        """Take in a write to an object of `kind` that succeeded. Whether it changed anything."""
        request = act.request
        assert request is not None
        assert request.address is not None
        address, deletes = request.address, request.verb == "delete"
        objects = [reply] if address.name or not deletes else reply.get("items") or []
        if reply.get("kind") == "Status" and address.name:
            uid = (reply.get("details") or {}).get("uid")
            place = {"namespace": address.namespace} if address.namespace else {}
            objects = [{"metadata": {"name": address.name, "uid": uid, **place}}]
        elif not deletes and not (reply.get("metadata") or {}).get("resourceVersion"):
            return False  # a question, such as a review
        changed = False
        for obj in objects:
            obj = {"apiVersion": "", **obj, "kind": kind}
            metadata = obj["metadata"]
            self.written[address._replace(name=metadata["name"])] = None
            if created and not request.subresource:
                self.made.add(metadata["uid"])
                if address.kind == NAMESPACES:
                    self.namespaces.append(metadata["name"])
            if deletes or request.subresource == "eviction":
                self.deleted.add(metadata["uid"] or "")
            self.may_have_garbage |= not self.deleted.isdisjoint(
                [metadata.get("uid") or "", *owners_of(metadata)]
            )
            self.saw([obj])
            if act.by_operator:
                self.authors[self._path(obj)] = act.where
            # Taking off the last finalizer is answered with the old version, as a delete may be.
            is_gone = deletes and "deletionTimestamp" not in metadata
            facts = [metadata.get(key) for key in ("uid", "resourceVersion", "finalizers")]
            version = repr([address.kind, metadata["name"], *facts, is_gone])
            # A version that no reply has shown may still be old: the cluster writes too.
            is_as_sent = request.metadata.get("resourceVersion", "") == facts[1]
            if is_as_sent and "deletionTimestamp" not in metadata:
                self._versions.add(version)
            if version not in self._versions or not metadata.get("uid"):
                self._versions.add(version)
                self._note_change(act, obj)
                changed = True
        self.kinds[address.kind] = address.api
        if changed:
            self.acts.append(act)
        return changed

    def saw(self, objects: Iterable[dict[str, Any]]) -> None:
        for obj in objects:
            self.aliases.learn(obj)
            if uid := obj["metadata"].get("uid"):
                self._lives[self._path(obj)].add(uid)

    def state(self, objects: list[dict[str, Any]]) -> State:
        self.saw(objects)
        uids = {obj["metadata"]["uid"]: f"<uid of a {obj['kind']}>" for obj in objects}
        return state_of(objects, self.home, attrs.evolve(self.aliases, uids=uids), self._ignored)

    @property
    def lives(self) -> dict[Path, int]:
        """How many objects have had each name."""
        return {path: len(uids) for path, uids in self._lives.items() if path not in self._ignored}

    def count_anew(self) -> None:
        self._repeats.clear()

    @property
    def repeats(self) -> int:
        """How often the operator has made its most frequent write since `count_anew`."""
        return max(self._repeats.values(), default=0)

    def most_written(self) -> tuple[Act, list[Difference]]:
        """That write, and what it last changed."""
        ((key, _),) = self._repeats.most_common(1)
        act, before, after = next(
            (act, before, after)
            for act, before, after in reversed(self._changes)
            if act.by_operator and (act.action, act.name) == key
        )
        return act, changes(self._flat(before), self._flat(after)) if before else []

    def has_progressed(self, writes: int) -> bool:
        """Whether more than a time has changed since `self.writes` was `writes`."""
        later = self._changes[writes:]
        return any(not old or self._flat(old) != self._flat(new) for _, old, new in later)

    def _flat(self, obj: dict[str, Any]) -> State:
        return state_of([obj], self.home, self.aliases, self._ignored)

    def _path(self, obj: dict[str, Any]) -> Path:
        return obj["kind"], self.aliases(name_of(obj, self.home))

    def _note_change(self, act: Act, obj: dict[str, Any]) -> None:
        uid = str(obj["metadata"].get("uid"))
        self._changes.append((act, self._replies.get(uid), obj))
        self._replies[uid] = obj
        if act.by_operator:
            self._repeats[act.action, act.name] += 1
