"""Server-side apply: one request, and the rare cases that need a look at the object first.

Whatever follows from a look is conditional on the version that was seen.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import attrs

from ktrio._client._bodies import Body, Reference, as_yaml
from ktrio._client._filters import is_selected, matches, refuse_unselected
from ktrio._client._kept_defaults import KeptDefaults
from ktrio._client._managed_fields import (
    Entry,
    applied_fields,
    entries_of,
    fields_of,
    handed_over,
    is_applied_by,
    is_client_side_apply,
)
from ktrio._client._merge import Merge, has_null_for_empty, pointer
from ktrio._client._names import full_name
from ktrio._client._pruned import refuse_pruned
from ktrio._client._refusals import (
    blames_null,
    blames_uid,
    conflicts_only_with,
    drop_undeclared,
    is_stale,
)
from ktrio._client._release import release
from ktrio._client._scope import Target, check_segment
from ktrio._client._stale_owners import blames_stale_owner, mended_owners
from ktrio._client._string_data import drop_string_data
from ktrio._client._writes import DEFAULT_MANAGER, Writer
from ktrio._core import (
    ApiError,
    Conflict,
    Invalid,
    KtrioError,
    LostRace,
    NotOwned,
    TooLarge,
    key_of,
    printable,
    retry_on_conflict,
)
from ktrio._model import Resource, to_dict, to_json, value_at
from ktrio._transport import warn
from ktrio.models import builtin_model

#: No stored object has this version. With it, an apply creates or else fails with a conflict.
ABSENT_VERSION = "1"


async def apply_object(
    writer: Writer, obj: Resource | Mapping[str, Any], *, force: bool, take_over: bool
) -> Any:
    writer.refuse_metadata_only("apply")
    if not (writer.field_manager or writer.query.backend.field_manager):
        raise ValueError(
            "apply needs a field manager, since programs that share one erase each other's "
            "fields: give this program's name as field_manager=, to connect or to the call. "
            f'For objects that it has applied already, field_manager="{DEFAULT_MANAGER}" goes '
            "on as before"
        )
    if take_over and writer.subresource is not None:
        raise ValueError("take_over is for a whole manifest, not for a subresource")
    body = Body(obj, defaults=False)
    ref = Reference(check_segment("name", body.name), body)
    return await writer.query.on_target(
        lambda target: _Apply(writer, target, ref, body, force, take_over).run()
    )


class _Apply:
    def __init__(
        self,
        writer: Writer,
        target: Target,
        ref: Reference,
        body: Body,
        force: bool,
        take_over: bool,
    ) -> None:
        body.refuse_transformed("apply", target, writer.subresource)
        self._writer, self._target, self._ref = writer, target, ref
        self._force, self._take_over = force, take_over
        self._forced = False
        self._is_new = False
        self._manifest = body.manifest(target, writer.subresource)
        self._defaults = KeptDefaults(writer, ref, target, self._manifest, body.unset)
        #: The caller's own condition.
        self._version = body.version
        self._is_builtin = bool(builtin_model(target.type.api_version, target.type.kind))
        self._checks_filters = body.version != ABSENT_VERSION and not is_selected(target, ref)
        #: The owners that it must not bring to a stranger. A uid or a version says which is meant.
        self._owners: list[Any] = []
        references = body.metadata.get("ownerReferences")
        if isinstance(references, list) and not (ref.uid or body.version or writer.subresource):
            self._owners = [owner for owner in references if isinstance(owner, dict)]

    async def run(self) -> Resource:
        stored = await self._apply()
        if self._lost_empty_part(stored):
            stored = await self._restore_empty_parts(stored)
        if not self._is_builtin and self._writer.subresource in (None, "status"):
            await refuse_pruned(self._writer, self._ref, self._target, self._manifest, stored)
        if self._is_builtin and self._target.type.kind == "Secret":
            stored = await drop_string_data(self._writer, self._ref, self._target, stored)
        if self._writer.dry_run:
            return stored
        self._defaults.remember(stored, is_new=self._is_new)
        if self._is_guarded() and matches(self._target.scope, stored):
            self._writer.query.backend.checked.keep(self._key(), stored.metadata.resource_version)
        # An object that was read holds everyone's fields, which our next apply must not erase.
        was_read = self._version and "creationTimestamp" in self._manifest["metadata"]
        if self._writer.subresource in (None, "status") and not was_read:
            stored = await release(
                self._writer, self._ref, self._target, stored, forced=self._forced
            )
        return stored

    def _is_guarded(self) -> bool:
        """Whether there is something to check that the server would not."""
        subresource = self._writer.subresource
        heeds_uid = subresource is None or (subresource == "status" and self._is_builtin)
        checks_uid = self._ref.uid and not (heeds_uid or self._version)
        return bool(self._owners or self._checks_filters or checks_uid)

    async def _apply(self) -> Resource:
        may_send, version = self._without_look()
        if may_send:
            try:
                return await self._send(version, self._force)
            except ApiError as error:
                guessed = version != self._version or self._defaults.keeps_any
                if not (
                    (guessed and isinstance(error, Conflict | Invalid)) or self._may_pass(error)
                ):
                    raise
        if self._defaults.at_risk:
            await self._defaults.read_schema()
            if not self._defaults.at_risk:
                self._defaults.choose(None, [])
                return await self._apply()
        return await retry_on_conflict(self._apply_after_look)

    def _without_look(self) -> tuple[bool, str | None]:
        """Whether it may be sent at once, and on condition of which version.

        What a look would show is known if the object is as we left it, or if there is none.
        """
        version, guarded = self._version, self._is_guarded()
        absent = None if self._ref.uid or self._writer.subresource else ABSENT_VERSION
        if guarded and not version:
            version = self._writer.query.backend.checked.get(self._key()) or absent
        if self._take_over or (guarded and version == self._version):
            return False, None
        if version == ABSENT_VERSION or not self._defaults.at_risk:
            return True, version
        if last := self._defaults.recall(version):
            return True, version or last.version
        return bool(absent and not version), absent

    def _may_pass(self, error: ApiError) -> bool:
        """Whether a look at the object may show a way round `error`, or a better word for it."""
        secret_keys = self._manifest.get("data") if self._target.type.kind == "Secret" else None
        return (
            conflicts_only_with(error, [self._writer.manager], _data_fields(secret_keys))
            or blames_null(error)
            or blames_uid(error)
            or blames_stale_owner(error)
        )

    async def _apply_after_look(self) -> Resource:
        current = await self._look()
        if current is not None:
            await self._check(current)
        entries = entries_of(current) if current else []
        self._defaults.choose(
            current, handed_over(entries, self._writer.manager) if self._take_over else entries
        )
        if current is None and self._ref.uid:
            return await self._send(self._version, self._force)  # the server says what is wrong
        if current and self._version not in (None, current.metadata.resource_version):
            return await self._send(self._version, self._force)
        try:
            if current is None:
                return await self._send(self._version or ABSENT_VERSION, self._force)
            if self._take_over:
                return await self._apply_over_kubectl(current)
            return await self._apply_to(current)
        except Conflict as conflict:
            if is_stale(conflict) and not self._version:
                raise LostRace(conflict) from None
            raise

    async def _look(self) -> Resource | None:
        return await self._writer.look(self._ref, self._target, may_patch=True)

    async def _check(self, current: Resource) -> None:
        self._ref.refuse_namesake("apply", self._target, current)
        if self._checks_filters:
            await refuse_unselected(self._writer.query, "apply", self._target, current)
        theirs = current.metadata.owner_references
        if not self._owners or {o.uid for o in theirs} & {o.get("uid") for o in self._owners}:
            return
        # One more owner beside others only lengthens an object's life.
        if not theirs or any(owner.get("controller") for owner in self._owners):
            owner = self._owners[0]
            raise NotOwned(
                printable(
                    f"apply {full_name(self._target.type)} {key_of(current)}: it exists and does "
                    f"not belong to this {owner.get('kind')} {owner.get('name')}, with which it "
                    "would be deleted; to adopt it, give the manifest its metadata.uid"
                )
            )

    async def _apply_to(self, current: Resource) -> Resource:
        writer, force = self._writer, self._force
        while True:
            try:
                return await self._send(current.metadata.resource_version, force)
            except ApiError as error:
                entries = entries_of(current)
                if not force and self._is_own_conflict(error, entries):
                    force = True
                elif blames_null(error) and (emptied := self._merge(current, entries).emptied):
                    predicted = await self._predict(current, entries)  # or it raises in time
                    if writer.dry_run:
                        return predicted
                    current = await self._empty(current, emptied)
                elif writer.dry_run or entries == (
                    mended := mended_owners(error, entries, self._target.type.api_version)
                ):
                    raise
                else:
                    current = await writer.set_owners(self._ref, self._target, mended, current)

    def _is_own_conflict(self, error: ApiError, entries: list[Entry]) -> bool:
        managers: list[str | None] = [self._writer.manager]
        if self._take_over:
            managers += [entry.get("manager") for entry in entries if is_client_side_apply(entry)]
        # Whoever has applied a key as `stringData` has been overwriting it in `data` all along.
        ours = applied_fields(entries, self._writer.manager, None).get("f:stringData", {})
        return conflicts_only_with(error, managers, _data_fields([step[2:] for step in ours]))

    async def _apply_over_kubectl(self, current: Resource) -> Resource:
        writer, entries = self._writer, entries_of(current)
        handed = handed_over(entries, writer.manager)
        if handed == entries:
            return await self._apply_to(current)
        if writer.dry_run:
            # This finds the conflicts. What kubectl's fields make invalid need not be so for real.
            with suppress(Invalid):
                await self._apply_to(current)
            return await self._predict(current, handed)
        # Owners first, so that the content changes in one step and a Deployment rolls out once.
        current = await writer.set_owners(self._ref, self._target, handed, current)
        try:
            return await self._apply_to(current)
        except ApiError as error:
            if not is_stale(error) or self._version:
                # Or the manager's next apply, which may be a partial one, would erase the rest.
                with suppress(KtrioError):
                    await writer.set_owners(self._ref, self._target, entries, current)
            raise

    def _merge(self, current: Resource, entries: list[Entry]) -> Merge:
        manager, subresource = self._writer.manager, self._writer.subresource
        others = [fields_of(e) for e in entries if not is_applied_by(e, manager, subresource)]
        ours = applied_fields(entries, manager, subresource)
        return Merge(to_dict(current), self._defaults.manifest(), ours, others)

    async def _predict(self, current: Resource, entries: list[Entry]) -> Resource:
        """What the apply would store if the owners were `entries`, checked by a dry run."""
        stored, result = to_dict(current), self._merge(current, entries).result
        result["metadata"]["resourceVersion"] = current.metadata.resource_version
        patch = [{"op": "remove", "path": pointer([key])} for key in stored.keys() - result.keys()]
        patch += [{"op": "add", "path": pointer([key]), "value": result[key]} for key in result]
        return await self._patch(attrs.evolve(self._writer, dry_run=True), patch)

    async def _empty(self, current: Resource, paths: list[tuple[str | int, ...]]) -> Resource:
        """Leaving the parts out would not do: one may be required, or mean something when empty."""
        stored = to_dict(current)
        values = {pointer(path): type(value_at(stored, path))() for path in paths}
        values["/metadata/resourceVersion"] = current.metadata.resource_version
        patch = [{"op": "replace", "path": path, "value": value} for path, value in values.items()]
        return await self._patch(self._writer, patch)

    async def _patch(self, writer: Writer, operations: list[dict[str, Any]]) -> Resource:
        stored: Resource = await writer.send_patch(
            "json", self._ref, to_json(operations), self._target
        )
        return stored

    def _lost_empty_part(self, stored: Resource) -> bool:
        """Where a custom kind's schema allows anything, the server stores the `null`."""
        if self._is_builtin or b":null" not in to_json(stored):
            return False
        with suppress(TooLarge):
            return has_null_for_empty(to_dict(stored), self._manifest)
        return False

    async def _restore_empty_parts(self, stored: Resource) -> Resource:
        if self._writer.dry_run:
            current = await self._look()
            return await self._predict(current, entries_of(current)) if current else stored
        # It has nothing left to remove, so this time they stay. At this version, `force` can only
        # concern another manager that has applied them as empty too.
        with suppress(Conflict):
            return await self._send(stored.metadata.resource_version, force=True)
        return stored

    async def _send(self, version: str | None, force: bool) -> Resource:
        writer, manifest = self._writer, self._defaults.manifest()
        send = partial(writer.send, "apply", "PATCH", self._ref, self._target)
        while True:
            metadata = manifest["metadata"] | ({"resourceVersion": version} if version else {})
            try:
                stored: Resource = await send(
                    as_yaml(manifest | {"metadata": metadata}),
                    content_type="application/apply-patch+yaml",
                    params={"force": "true"} if force else {},
                )
                self._forced |= force
                self._is_new |= version == ABSENT_VERSION
                return stored
            except Invalid as error:
                # For an apply alone, the server cannot be told to drop what it does not know.
                if writer.query.backend.strict or not (paths := drop_undeclared(manifest, error)):
                    raise
            for path in paths:
                warn(f'unknown field "{path}"')

    def _key(self) -> object:
        ref, owners = self._ref, [str(owner.get("uid")) for owner in self._owners]
        return self._target.type, self._target.scope, ref.namespace, ref.name, ref.uid, *owners


def _data_fields(keys: Any) -> list[str]:
    return [f".data.{key}" for key in keys] if isinstance(keys, dict | list) else []
