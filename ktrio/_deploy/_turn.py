"""One deploy's turn at a set. The newest deploy wins, and nobody waits for one that was killed.

A deploy writes its name into the set's record, and so takes the turn from any other. Two rules
keep the one that has lost it from doing harm:

- It writes only within `_TRUSTED` seconds of seeing its own name there, and its successor waits
  for longer than that before it looks at the members.
- However late a delete arrives, it is conditional on the version that was seen, and was announced
  in the record first. The successor gives each announced object a new version.
"""

import math
import secrets
from collections.abc import Iterable
from typing import Any

import attrs
import trio

from ktrio._client import Client, Collection
from ktrio._core import (
    AlreadyExists,
    Conflict,
    LostRace,
    NotFound,
    ObjectKey,
    api_error,
    retry_on_conflict,
    suppress_missing,
)
from ktrio._deploy._record import Record, set_id, short_uid
from ktrio.models import Resource

_TRUSTED = 1.0
_HANDOVER = 2.0
_MANAGER = "ktrio-applyset"
_SPARED = "ktrio/spared"


class Turn:
    def __init__(self, client: Client, key: ObjectKey) -> None:
        assert key.namespace is not None
        self.key = key
        self.id = set_id(key)
        #: As last seen; `None` if the set has none.
        self.record: Record | None = None
        self.is_taken = False
        self._secrets = client.resource(api_version="v1", kind="Secret").in_namespace(key.namespace)
        self._parent: Resource | None = None
        self._run = secrets.token_hex(8)
        self._seen_at = -math.inf
        self._reading = trio.Lock()

    async def read(self) -> Record | None:
        began = trio.current_time()
        self._saw(await self._secrets.get_or_none(self.key.name), began)
        return self.record

    async def take(self, record: Record) -> None:
        """Store `record` as ours. Raises `LostRace` if the set has changed since `read`."""
        await self._write(attrs.evolve(record, run=self._run))
        self.is_taken = True

    async def outwait_predecessor(self) -> None:
        await trio.sleep(_HANDOVER)

    async def spare(self, collection: Collection[Any], obj: Resource) -> None:
        """Make a predecessor's delete of `obj` fail, if one may be on its way."""
        if self.record and short_uid(obj) in self.record.pruning:
            for value in (self._run, None):
                patch = {"metadata": {"annotations": {_SPARED: value}}}
                with suppress_missing():
                    await collection.patch_merge(obj.metadata.name, patch, field_manager=_MANAGER)

    async def confirm(self, *, now: bool = False) -> None:
        """Raise `Conflict` if the turn was taken and lost. Call it before each write."""
        if not self.is_taken:
            return
        if now or trio.current_time() > self._seen_at + _TRUSTED:
            async with self._reading:
                if now or trio.current_time() > self._seen_at + _TRUSTED:
                    await self.read()
        if self.record is None or self.record.run != self._run:
            message = "a newer deploy or undeploy of it has begun, so this one has stopped"
            status = {"code": 409, "reason": "Conflict", "message": message}
            raise api_error(f"the set {self.key}", status)

    async def announce(self, doomed: Iterable[Resource]) -> None:
        uids = frozenset(map(short_uid, doomed))
        await self._update(pruning=uids)

    async def finish(self, record: Record | None) -> None:
        """Store `record`, or with `None` delete the parent."""
        if record is not None:
            await self._update(**attrs.asdict(record, recurse=False))
        else:
            await retry_on_conflict(self._delete)
        self.is_taken = False

    async def _update(self, **changes: Any) -> None:
        async def attempt() -> None:
            await self.confirm()
            assert self.record is not None
            await self._write(attrs.evolve(self.record, **changes))

        await retry_on_conflict(attempt)

    async def _write(self, record: Record) -> None:
        began, metadata = trio.current_time(), record.metadata(self.key)
        try:
            if self._parent is None:
                metadata["annotations"] = {
                    name: text for name, text in metadata["annotations"].items() if text is not None
                }
                parent = await self._secrets.create({"metadata": metadata}, field_manager=_MANAGER)
            else:
                metadata["resourceVersion"] = self._parent.metadata.resource_version
                patch = {"metadata": metadata}
                parent = await self._secrets.patch_merge(
                    self.key.name, patch, field_manager=_MANAGER
                )
        except (Conflict, AlreadyExists, NotFound) as error:
            if isinstance(error, NotFound) and self._parent is None:
                raise  # the namespace
            self._seen_at = -math.inf
            raise LostRace(error) from None
        self._saw(parent, began)

    async def _delete(self) -> None:
        with suppress_missing():  # its namespace may have taken it along
            if self._parent is not None:
                version = self._parent.metadata.resource_version
                try:
                    await self._secrets.delete(self.key.name, resource_version=version)
                except Conflict as conflict:
                    await self.confirm(now=True)
                    raise LostRace(conflict) from None

    def _saw(self, parent: Resource | None, when: float) -> None:
        self.record = None if parent is None else Record.read(parent)
        self._parent, self._seen_at = parent, when
