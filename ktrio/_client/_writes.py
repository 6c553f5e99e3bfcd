"""What `Collection`'s create, replace and update send, and what all writes share."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal

import attrs

from ktrio._client._bodies import Body, Reference
from ktrio._client._filters import find, is_selected, refuse_unselected
from ktrio._client._managed_fields import Entry
from ktrio._client._query import Query
from ktrio._client._scope import Scope, Target, check_segment
from ktrio._core import (
    Conflict,
    Forbidden,
    LostRace,
    check_callable,
    retry_on_conflict,
    suppress_missing,
)
from ktrio._model import to_json
from ktrio._transport import ignoring_warnings
from ktrio.models import Resource

DEFAULT_MANAGER = "ktrio"

PatchStyle = Literal["merge", "json", "strategic-merge"]


@attrs.frozen
class Writer:
    """Writes to one collection, with the options that every write takes."""

    query: Query
    subresource: str | None = None
    dry_run: bool = False
    field_manager: str | None = None

    @property
    def manager(self) -> str:
        return self.field_manager or self.query.backend.field_manager or DEFAULT_MANAGER

    async def create(self, obj: Resource | Mapping[str, Any]) -> Any:
        body = Body(obj)

        async def send(target: Target) -> Any:
            if self.subresource is None:
                body.ensure_owner(target, self.manager)
            # A copy of an existing object has a version, and the server answers that with a 500.
            json = body.encode(target, self.subresource, without="resourceVersion")
            if self.subresource is not None:
                ref = Reference(check_segment("name", body.name), body)
                return await self.send(
                    "create", "POST", await self.selected("create", ref, target), target, json
                )
            call = target.on_one(
                "create",
                "POST",
                body.name,
                namespace=body.namespace,
                dry_run=self.dry_run,
                params=self._params(),
                body=json,
            )
            return await self.query.request_object(target, call)

        return await self.query.on_target(send)

    async def replace(self, obj: Resource | Mapping[str, Any]) -> Any:
        self.refuse_metadata_only("replace")
        body = Body(obj)
        given = Reference(check_segment("name", body.name), body)

        async def send(target: Target) -> Any:
            body.refuse_transformed("replace", target, self.subresource)
            ref = await self.selected("replace", given, target)
            if ref.uid:
                body.metadata["uid"] = ref.uid
            json = body.encode(target, self.subresource)
            return await self.send("replace", "PUT", ref, target, json)

        return await self.query.on_target(send)

    async def update(self, ref: Reference, change: Callable[[Any], Any]) -> Any:
        self.refuse_metadata_only("update")
        check_callable("change", change)

        async def read(target: Target) -> tuple[Target, Any]:
            ref.check_type(target, self.subresource)
            if self.subresource == "scale":  # which does not show what the filters select by
                await self.selected("update", ref, target)
            return target, await self.query.read(ref, target, self.subresource)

        async def attempt() -> Any:
            target, current = await self.query.on_target(read)
            ref.refuse_namesake("update", target, current)
            if self.subresource != "scale" and not is_selected(target, ref):
                await refuse_unselected(self.query, "update", target, current)
            version = current.metadata.resource_version
            result = change(current)
            if inspect.isawaitable(result):
                result = await result
            body = Body(current if result is None else result)
            if body.name != ref.name:
                raise ValueError(
                    f"update {ref.name!r}: the change gave an object named {body.name!r}"
                )
            body.refuse_transformed("update", target, self.subresource)
            body.namespace = body.namespace or ref.namespace
            # A newly built object has no version, and would overwrite without any check.
            body.metadata["resourceVersion"] = version
            json = body.encode(target, self.subresource)
            try:
                return await self.send("update", "PUT", Reference(ref.name, body), target, json)
            except Conflict as conflict:
                raise LostRace(conflict) from None

        return await retry_on_conflict(attempt)

    async def look(self, ref: Reference, target: Target, *, may_patch: bool) -> Resource | None:
        """The stored object, if there is one, also for a user who has no right to `get` it."""
        stored: Resource | None = None
        with suppress_missing():
            with suppress(Forbidden):
                stored = await self.query.read(ref, target)
            if stored is None and may_patch:
                trial = attrs.evolve(self, dry_run=True)
                with ignoring_warnings():
                    stored = await trial.send_patch("merge", ref, b"{}", target)
            elif stored is None:
                everything = Scope(namespace=None, metadata_only=target.scope.metadata_only)
                namespace = ref.namespace or target.namespace
                stored = await find(self.query, everything, ref.name, namespace)
        return stored

    async def selected(
        self, verb: str, ref: Reference, target: Target, *, may_patch: bool = False
    ) -> Reference:
        """`ref`, or the very object that was found within the filters. Raises `NotOwned`."""
        if is_selected(target, ref):
            return ref
        stored = await self.look(ref, target, may_patch=may_patch)
        if stored is None or ref.uid not in (None, stored.metadata.uid):
            return ref  # the write fails by itself
        await refuse_unselected(self.query, verb, target, stored)
        return Reference.to(stored)

    async def set_owners(
        self, ref: Reference, target: Target, entries: list[Entry], current: Resource
    ) -> Resource:
        """Store other `managedFields`, unless the object has changed since it was `current`."""
        metadata = {"managedFields": entries, "resourceVersion": current.metadata.resource_version}
        whole = attrs.evolve(self, subresource=None)  # a subresource ignores them
        stored: Resource = await whole.send_patch(
            "merge", ref, to_json({"metadata": metadata}), target
        )
        return stored

    async def send_patch(
        self, style: PatchStyle, ref: Reference, patch: bytes, target: Target
    ) -> Any:
        content_type = f"application/{style}-patch+json"
        return await self.send("patch", "PATCH", ref, target, patch, content_type=content_type)

    async def send(
        self,
        verb: str,
        method: str,
        ref: Reference,
        target: Target,
        body: bytes,
        *,
        content_type: str = "application/json",
        params: Mapping[str, str] | None = None,
    ) -> Any:
        call = target.on_one(
            verb,
            method,
            ref.name,
            namespace=ref.namespace,
            subresource=self.subresource,
            uid=ref.uid,
            dry_run=self.dry_run,
            params={**self._params(), **(params or {})},
            body=body,
            content_type=content_type,
        )
        return await self.query.request_object(target, call)

    def _params(self) -> dict[str, str]:
        params = {"fieldManager": self.manager}
        if self.query.backend.strict:
            params["fieldValidation"] = "Strict"
        return {**params, "dryRun": "All"} if self.dry_run else params

    def refuse_metadata_only(self, verb: str) -> None:
        if self.query.scope.metadata_only:
            raise ValueError(
                f"{verb} on a metadata_only() collection would erase the rest of the object; "
                "use patch_merge or patch_json"
            )
