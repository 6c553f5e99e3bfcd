"""What `Collection`'s create, replace, apply and update send, and what all writes share."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import attrs

from ktrio._client._bodies import Body, Reference, as_yaml
from ktrio._client._query import Query
from ktrio._client._scope import Target
from ktrio._core import Conflict, LostRace, check_callable, retry_on_conflict
from ktrio.models import Resource

DEFAULT_MANAGER = "ktrio"

PatchStyle = Literal["merge", "json", "strategic-merge"]


@attrs.frozen
class Writer:
    """Writes to one collection, with the options that every write takes."""

    query: Query
    subresource: str | None
    dry_run: bool
    field_manager: str | None

    async def create(self, obj: Resource | Mapping[str, Any]) -> Any:
        # A copy of an existing object has a version, and the server answers that with a 500.
        send = partial(self._send_body, "create", "POST", Body(obj), without="resourceVersion")
        return await self.query.on_target(send)

    async def replace(self, obj: Resource | Mapping[str, Any]) -> Any:
        self.refuse_metadata_only("replace")
        return await self.query.on_target(partial(self._send_body, "replace", "PUT", Body(obj)))

    async def apply(self, obj: Resource | Mapping[str, Any], *, force: bool) -> Any:
        self.check_apply()
        return await self.query.on_target(partial(self.send_apply, Body(obj), force))

    async def update(self, ref: Reference, change: Callable[[Any], Any]) -> Any:
        self.refuse_metadata_only("update")
        check_callable("change", change)

        async def read(target: Target) -> tuple[Target, Any]:
            ref.check_type(target, self.subresource)
            return target, await self.read(ref, target, self.subresource)

        async def attempt() -> Any:
            target, current = await self.query.on_target(read)
            ref.refuse_namesake("update", target, current)
            version = current.metadata.resource_version
            result = change(current)
            if inspect.isawaitable(result):
                result = await result
            body = Body(current if result is None else result)
            if body.name != ref.name:
                raise ValueError(
                    f"update {ref.name!r}: the change gave an object named {body.name!r}"
                )
            body.namespace = body.namespace or ref.namespace
            # A newly built object has no version, and would overwrite without any check.
            body.metadata["resourceVersion"] = version
            try:
                return await self._send_body("update", "PUT", body, target)
            except Conflict as conflict:
                raise LostRace(conflict) from None

        return await retry_on_conflict(attempt)

    async def read(self, ref: Reference, target: Target, subresource: str | None = None) -> Any:
        call = target.on_one(
            "get", "GET", ref.name, namespace=ref.namespace, subresource=subresource
        )
        return await self.query.request_object(target, call)

    async def send_apply(self, body: Body, force: bool, target: Target) -> Any:
        call = target.on_one(
            "apply",
            "PATCH",
            body.name,
            namespace=body.namespace,
            subresource=self.subresource,
            dry_run=self.dry_run,
            params={**self._params(), "force": "true"} if force else self._params(),
            body=as_yaml(body.encode(target, self.subresource, without="managedFields")),
            content_type="application/apply-patch+yaml",
        )
        return await self.query.request_object(target, call)

    async def send_patch(
        self, style: PatchStyle, ref: Reference, patch: bytes, target: Target
    ) -> Any:
        call = target.on_one(
            "patch",
            "PATCH",
            ref.name,
            namespace=ref.namespace,
            subresource=self.subresource,
            dry_run=self.dry_run,
            params=self._params(),
            body=patch,
            content_type=f"application/{style}-patch+json",
        )
        return await self.query.request_object(target, call)

    async def _send_body(
        self, verb: str, method: str, body: Body, target: Target, *, without: str = ""
    ) -> Any:
        call = target.on_one(
            verb,
            method,
            body.name,
            namespace=body.namespace,
            subresource=self.subresource,
            dry_run=self.dry_run,
            params=self._params(),
            body=body.encode(target, self.subresource, without=without),
        )
        return await self.query.request_object(target, call)

    @property
    def manager(self) -> str:
        return self.field_manager or self.query.backend.field_manager or DEFAULT_MANAGER

    def _params(self) -> dict[str, str]:
        params = {"fieldManager": self.manager}
        return {**params, "dryRun": "All"} if self.dry_run else params

    def check_apply(self) -> None:
        self.refuse_metadata_only("apply")
        if not (self.field_manager or self.query.backend.field_manager):
            raise ValueError(
                "apply needs a field manager, since programs that share one erase each other's "
                "fields: give this program's name as field_manager=, to connect or to the call. "
                f'For objects that it has applied already, field_manager="{DEFAULT_MANAGER}" goes '
                "on as before"
            )

    def refuse_metadata_only(self, verb: str) -> None:
        if self.query.scope.metadata_only:
            raise ValueError(
                f"{verb} on a metadata_only() collection would erase the rest of the object; "
                "use patch_merge or patch_json"
            )
