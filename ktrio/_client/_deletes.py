"""What `Collection`'s delete and delete_all send."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import attrs

from ktrio._client._bodies import Propagation, Reference, delete_options
from ktrio._client._listing import list_all
from ktrio._client._observed import Report, report_for
from ktrio._client._pages import Page
from ktrio._client._query import Query
from ktrio._client._scope import Target
from ktrio._core import ApiError, Conflict, NotFound, UnknownResource
from ktrio._transport import Call


@attrs.frozen
class Deleter:
    """Deletes from one collection, with the options that every delete takes."""

    query: Query
    propagation: Propagation
    grace_period: int | None
    dry_run: bool

    async def delete(
        self,
        ref: Reference,
        *,
        uid: str | None = None,
        resource_version: str | None = None,
        missing_ok: bool,
    ) -> Any:
        own_uid = ref.uid if uid is None else None
        options = self._options(own_uid or uid, resource_version)

        async def send(target: Target) -> Any:
            ref.check_type(target)
            call = target.on_one(
                "delete", "DELETE", ref.name, namespace=ref.namespace, body=options
            )
            report = self._report(target, call, own_uid or uid)
            try:
                with report or nullcontext():
                    result = await self.query.request_object(target, call)
            except UnknownResource:
                raise
            except (NotFound, Conflict) as error:
                replaced = own_uid and own_uid in str(error)  # named only if that check failed
                gone = isinstance(error, NotFound) or replaced
                if gone and report:
                    report.missing()
                if gone and missing_ok:
                    return None
                raise
            if report:
                report.deleted(result)
            return None if result.kind == "Status" else result

        return await self.query.on_target(send)

    async def delete_all(self) -> list[Any]:
        return await self.query.on_target(partial(self._delete_all, self._options()))

    async def _delete_all(self, options: bytes, target: Target) -> list[Any]:
        scope = self.query.scope
        if (scope.namespace_chosen or scope.namespaces) and not target.type.namespaced:
            raise ValueError(
                f"{self.query.label} have no namespace, "
                "so in_namespace() would not narrow delete_all"
            )
        return [obj for part in target.split() for obj in await self._delete_part(options, part)]

    async def _delete_part(self, options: bytes, target: Target) -> list[Any]:
        if target.namespace or not target.type.namespaced:
            try:
                return await self._delete_in_bulk(options, target)
            except ApiError as error:
                if error.code != 405:
                    raise
        # The server has no collection delete for this kind, nor across namespaces.
        objects = list(await list_all(attrs.evolve(self.query, scope=target.scope)))
        for obj in objects:
            await self.delete(Reference.to(obj), missing_ok=True)
        return objects

    async def _delete_in_bulk(self, options: bytes, target: Target) -> list[Any]:
        call = target.on_all("delete", "DELETE", {}, body=options)
        report = self._report(target, call)
        with report or nullcontext():
            deleted = list(Page(target, await self.query.backend.send(call), call.action).objects())
        if report:
            for obj in deleted:
                report.deleted_among(obj)
        return deleted

    def _report(self, target: Target, call: Call, uid: str | None = None) -> Report | None:
        server = self.query.backend.session.server
        return None if self.dry_run else report_for(server, target, call, uid)

    def _options(self, uid: str | None = None, resource_version: str | None = None) -> bytes:
        return delete_options(
            propagation=self.propagation,
            grace_period=self.grace_period,
            dry_run=self.dry_run,
            uid=uid,
            resource_version=resource_version,
        )
