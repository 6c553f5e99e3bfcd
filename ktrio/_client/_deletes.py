"""What `Collection`'s delete and delete_all send."""

from functools import partial
from typing import Any

import attrs

from ktrio._client._bodies import Propagation, Reference, delete_options
from ktrio._client._listing import list_all
from ktrio._client._query import Query
from ktrio._client._scope import Target
from ktrio._client._writes import Writer
from ktrio._core import ApiError, Conflict, NotFound, is_missing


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
            await Writer(self.query).selected("delete", ref, target)
            call = target.on_one(
                "delete",
                "DELETE",
                ref.name,
                namespace=ref.namespace,
                body=options,
                uid=own_uid or uid,
                dry_run=self.dry_run,
            )
            try:
                result = await self.query.request_object(target, call)
            except (NotFound, Conflict) as error:
                replaced = own_uid and own_uid in str(error)  # named only if that check failed
                if missing_ok and (is_missing(error) or replaced):
                    return None
                raise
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
        call = target.on_all("delete", "DELETE", {}, body=options, dry_run=self.dry_run)
        return list((await self.query.request_page(target, call)).objects())

    def _options(self, uid: str | None = None, resource_version: str | None = None) -> bytes:
        return delete_options(
            propagation=self.propagation,
            grace_period=self.grace_period,
            dry_run=self.dry_run,
            uid=uid,
            resource_version=resource_version,
        )
