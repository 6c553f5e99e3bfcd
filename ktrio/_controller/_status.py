"""A status that a call tried to store lands: at a newer version if need be, or after the call."""

import math
import re
from typing import Any, TypeVar

import attrs
import msgspec
import trio

from ktrio._cache import at_least
from ktrio._client import MALFORMED, Collection, as_yaml, is_stale, server_of
from ktrio._controller._lookup import fetch
from ktrio._controller._merge import (
    carry_over,
    merge_patch,
    merge_patched,
    paths_in,
    restored,
    same,
    touched_by,
)
from ktrio._core import (
    ApiError,
    Conflict,
    LeadershipLost,
    LostRace,
    Retry,
    api_error,
    is_missing,
    is_refusal,
    is_transient,
    key_of,
    retry_on_conflict,
)
from ktrio._model import from_json, to_json
from ktrio._transport import Call, Reply, Send, hooked_attempt
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)

# A starting server refuses valid users for a moment.
_GRACE_SECONDS = Retry().grace_period
#: For how many versions the status is remembered. A task of `run_per_object` writes for months.
_MAX_VERSIONS = 16
# etcd's refusals, which the server passes on as a 500.
_TOO_LARGE = re.compile("request is too large|larger than max")


@attrs.define
class _Version:
    """The status at one version of the object."""

    stored: Any
    #: With what the call has changed since. Whatever differs from this is another writer's.
    known: Any
    #: What the call's copy held when it was last sent whole. What differs is a new change.
    sent: Any


@attrs.define(eq=False)
class _Intent:
    """One write of the status."""

    call: Call
    #: Through the client that the call used.
    send: Send
    #: An object, or a JSON patch.
    body: Any
    #: The version that it rests on, as the call knew it then.
    version: str
    base: _Version
    refused_at: float = math.inf
    #: The statuses that the call has stored since. Their fields are no longer this write's to set.
    overruled: list[Any] = attrs.Factory(list)
    #: Whether the call has read the object since, and so may hold a copy that lacks this write.
    read_since: bool = False

    @property
    def status(self) -> Any:
        return (self.body if isinstance(self.body, dict) else touched_by(self.body)).get("status")

    def replaces(self, earlier: "_Intent") -> bool:
        """Whether it says all that an earlier write of the call did, or takes it back."""
        if self.call.method == earlier.call.method == "PUT" and not earlier.read_since:
            return self.version == earlier.version or paths_in(earlier.status) <= paths_in(
                self.status
            )
        paths = paths_in(earlier.status)
        return isinstance(self.body, dict) and bool(paths) and paths <= paths_in(self.status)


class StatusKeeper:
    """For the writes of one call to the status of its own object, `given`.

    Each is made conditional on a version of this very object, since a server ignores the uid
    there. What fails for a passing cause is kept for `finish`. It needs only the right to list,
    and that of the write itself.
    """

    def __init__(self, collection: Collection[Any], given: Resource) -> None:
        self.uid = given.metadata.uid
        #: Whether a write found the object gone, which a cache may not show yet.
        self.deleted = False
        self._collection = collection
        self._key = key_of(given)
        self._versions: dict[str, _Version] = {}
        self._latest = ""
        #: A version of which only the metadata was given.
        self._partial: str | None = None
        self._unsent: list[_Intent] = []
        self._lock = trio.Lock()
        self.saw(to_json(given))

    @property
    def unfinished(self) -> bool:
        return bool(self._unsent) and not self.deleted

    def saw(self, content: bytes, *, read: bool = False) -> None:
        """The call has been shown this JSON of its object."""
        try:
            obj = msgspec.json.decode(content)
            version, uid = obj["metadata"]["resourceVersion"], obj["metadata"]["uid"]
        except (*MALFORMED, RecursionError, KeyError, TypeError):
            return  # the client will say what is wrong with it
        if uid != self.uid or (self._latest and obj.get("kind") == "PartialObjectMetadata"):
            return
        if version not in self._versions or version == self._partial:
            self._versions[version] = _Version(*[obj.get("status")] * 3)
            self._partial = version if obj.get("kind") == "PartialObjectMetadata" else None
        for intent in self._unsent:
            intent.read_since |= read
        if not at_least(self._latest, version):
            self._latest = version
        if len(self._versions) > _MAX_VERSIONS:
            del self._versions[[*self._versions][1]]  # the first is that of the given object

    async def write(self, call: Call, send: Send) -> Reply:
        body = msgspec.json.decode(call.body or b"{}")
        metadata = (body.get("metadata") or {}) if isinstance(body, dict) else {}
        chosen = metadata.get("resourceVersion")
        version = chosen or self._latest
        if metadata.get("uid") not in (None, "", self.uid) or version not in self._versions:
            return await send(call)  # it rests on something that did not come through this call
        intent = _Intent(call, send, body, version, attrs.evolve(self._versions[version]))
        # The session repeats a call after a 429, and `update` makes its change anew.
        self._unsent = [
            other
            for other in self._unsent
            if other.call is not call and not other.call.verb == call.verb == "update"
        ]
        if len(self._unsent) >= _MAX_VERSIONS:  # a task's heartbeats, all through an outage
            self._unsent = [other for other in self._unsent if not intent.replaces(other)]
        self._unsent.append(intent)
        async with self._lock:
            intent.version = chosen or self._latest  # another task of the call may have written
            intent.base = attrs.evolve(self._versions.get(intent.version, intent.base))
            reply, clashes = await self._store(intent, send, merge=call.verb != "update")
        if clashes:
            message = f"another writer has changed {', '.join(clashes)}; the rest is stored"
            causes = [{"reason": "FieldManagerConflict", "field": f".{path}"} for path in clashes]
            status = {"code": 409, "reason": "Conflict", "details": {"causes": causes}}
            raise api_error(call.action, status | {"message": message})
        return reply

    async def finish(self) -> None:
        """Send what the call could not. After a passing failure, it stays `unfinished`."""

        async def send(call: Call) -> Reply:
            return await hooked_attempt(server_of(self._collection), call, self._unsent[0].send)

        async with self._lock:
            while self.unfinished:
                try:
                    await self._store(self._unsent[0], send, merge=True)
                except ApiError:
                    if not self.deleted:
                        raise

    def as_intended(self, obj: T) -> T:
        """`obj`, which no longer exists, with the status that the call stored or tried to."""
        plain = msgspec.json.decode(to_json(obj))
        is_newer = at_least(obj.metadata.resource_version or "", self._latest)
        status = plain.get("status") if is_newer else self._versions[self._latest].stored
        for intent in self._unsent:
            if isinstance(intent.body, dict):
                before, after = intent.base.sent, intent.body.get("status")
                if intent.call.method != "PUT":
                    after = merge_patched(before, after or {})
                status, _ = carry_over(before, after, status, status)
        return from_json(type(obj), to_json(plain | {"status": status})) if status else obj

    async def _store(self, intent: _Intent, send: Send, *, merge: bool) -> tuple[Reply, list[str]]:
        """The reply, and the fields that were left to another writer."""
        call, before = _at_version(intent.call, intent.body, intent.version), intent.base.stored
        clashes: list[str] = []

        async def rebased() -> Reply:
            nonlocal before, clashes
            current = await self._read(intent)
            before = current.get("status")
            try:
                call, clashes = await _rebase(intent, current, send)
                return await send(call)
            except Conflict as conflict:
                raise LostRace(conflict) if is_stale(conflict) else conflict from None

        try:
            try:
                if intent.overruled:
                    raise Conflict("it must not be sent as it is")
                reply = await send(call)
            except ApiError as error:
                if not (is_missing(error) or (merge and is_stale(error))):
                    raise
                reply = await retry_on_conflict(rebased)
        except Exception as error:
            if not (self.deleted or _may_pass(intent, error)):
                self._drop(intent)
            raise
        place = self._unsent.index(intent) if intent in self._unsent else 0
        for earlier in self._unsent[:place]:
            earlier.overruled.append(intent.status or {})
            del earlier.overruled[:-_MAX_VERSIONS]
            if intent.replaces(earlier):
                self._drop(earlier)
        self._drop(intent)
        self._stored(intent, before, reply.content)
        return reply, clashes

    def _drop(self, intent: _Intent) -> None:
        self._unsent = [other for other in self._unsent if other is not intent]

    def _stored(self, intent: _Intent, before: Any, reply: bytes) -> None:
        earlier = dict(self._versions)
        self.saw(reply)
        after = self._versions[self._latest].stored
        for number, version in earlier.items():
            if number != self._latest:
                version.known, _ = carry_over(before, after, version.known, version.known)
                if number == intent.version and intent.call.method == "PUT":
                    version.sent = intent.body.get("status")

    async def _read(self, intent: _Intent) -> dict[str, Any]:
        found = await fetch(self._collection, self._key)
        if found is None or found.metadata.uid != self.uid:
            self.deleted = True
            status: dict[str, Any] = {"code": 409, "reason": "Conflict"}
            if found is None:
                status = {"code": 404, "reason": "NotFound", "details": {"name": self._key.name}}
            message = "it was deleted" + ", and a newer object has its name" * (found is not None)
            raise api_error(intent.call.action, status | {"message": message})
        current: dict[str, Any] = msgspec.json.decode(to_json(found))
        return current


async def _rebase(intent: _Intent, current: dict[str, Any], send: Send) -> tuple[Call, list[str]]:
    """The write as it must be sent to the object as it is now, and what that leaves out."""
    call, base = intent.call, intent.base
    version, theirs = current["metadata"]["resourceVersion"], current.get("status")
    if call.method == "PUT":
        merged, clashes = carry_over(base.sent, intent.body.get("status"), theirs, base.known)
        merged = _without_overruled(intent, merged, theirs)
        # All else as it is now: some kinds take the metadata from a status write too.
        return _at_version(call, current | {"status": merged}, version), clashes
    again = _at_version(call, intent.body, version)
    if same(theirs, base.known) and not intent.overruled:
        return again, []
    # Only the server knows what a strategic patch or an apply would do.
    trial = attrs.evolve(again, params={**dict(again.params), "dryRun": "All"}, dry_run=True)
    result = msgspec.json.decode((await send(trial)).content).get("status")
    merged, clashes = carry_over(theirs, result, theirs, base.known)
    merged = _without_overruled(intent, merged, theirs)
    if same(merged, result):
        return again, []
    patch = attrs.evolve(
        call,
        verb="patch",
        params={name: value for name, value in dict(call.params).items() if name != "force"},
        headers={**call.headers, "content-type": "application/merge-patch+json"},
    )
    return _at_version(patch, {"status": merge_patch(theirs or {}, merged or {})}, version), clashes


def _without_overruled(intent: _Intent, merged: Any, theirs: Any) -> Any:
    for fields in intent.overruled:
        merged = restored(merged, theirs, fields)
    return merged


def _may_pass(intent: _Intent, error: Exception) -> bool:
    if _TOO_LARGE.search(str(error)):
        return False
    if is_refusal(error) and not is_missing(error):
        intent.refused_at = min(intent.refused_at, trio.current_time())
        return trio.current_time() < intent.refused_at + _GRACE_SECONDS
    return is_stale(error) or isinstance(error, LeadershipLost) or is_transient(error, reached=True)


def _at_version(call: Call, body: Any, version: str) -> Call:
    if isinstance(body, list):
        body = [*body, {"op": "replace", "path": "/metadata/resourceVersion", "value": version}]
        return attrs.evolve(call, body=msgspec.json.encode(body))
    return with_metadata(call, body, resourceVersion=version)


def with_metadata(call: Call, body: dict[str, Any], **fields: str) -> Call:
    body = body | {"metadata": {**(body.get("metadata") or {}), **fields}}
    encoded = as_yaml(body) if call.verb == "apply" else msgspec.json.encode(body)
    return attrs.evolve(call, body=encoded)
