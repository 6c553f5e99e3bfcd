"""Move a custom kind's objects into its stored version, so that older versions can be removed."""

from functools import partial
from typing import TYPE_CHECKING, Any

import attrs
import trio

from ktrio._client import Client, Collection, moved_owners
from ktrio._core import (
    ApiError,
    BadRequest,
    Conflict,
    Forbidden,
    Invalid,
    LostRace,
    check_type,
    key_of,
    retry_on_conflict,
    suppress_missing,
)
from ktrio._model import resource_type
from ktrio.models import Resource, to_dict

if TYPE_CHECKING:
    from ktrio.models.apiextensions_v1 import CustomResourceDefinition

# Each API server takes up a changed CRD by itself, tells nobody, and writes the old version until
# then. This is the time that API servers allow one another for a new CRD.
_SETTLE = 5.0
_NAMED_REFUSALS = 10


async def migrate_storage(client: Client, kind: type[Resource] | str) -> None:
    """Rewrite a custom kind's objects in the stored version, so that the others can be removed.

    `kind` is the class of any version, or the CRD's name, such as `"crons.example.com"`. Objects in
    all namespaces are rewritten through `client`, with their content unchanged. Only then does the
    CRD's `status.storedVersions` lose the other versions. Records of who owns which field move to
    the stored version too, from versions that were stored before or are not served.

    It is safe while others write, after an interruption, and when there is nothing to do. If the
    server refuses an object, the rest are still rewritten, the first refusal is raised with a note
    that names the objects, and `storedVersions` stays as it was.
    """
    # Imported here, so that `import ktrio` does not load this group.
    from ktrio.models.apiextensions_v1 import CustomResourceDefinition

    check_type("client", client, Client)
    if not isinstance(kind, str):
        place = resource_type(kind)
        kind = f"{place.plural}.{place.group}"
    crds = client.resource(CustomResourceDefinition)
    await retry_on_conflict(partial(_attempt, client, crds, kind))


async def _attempt(client: Client, crds: "Collection[CustomResourceDefinition]", name: str) -> None:
    crd = await crds.get(name)
    group, was_stored = crd.spec.group, crd.status.stored_versions
    stored = next(version.name for version in crd.spec.versions if version.storage)
    served = [version.name for version in crd.spec.versions if version.served]
    if not served:
        raise ValueError(f"{name} serves no version, so its objects cannot be reached")
    through = stored if stored in served else served[0]
    staying = {through, *(version for version in served if version not in was_stored)}
    objects = client.resource(api_version=f"{group}/{through}", kind=crd.spec.names.kind)
    rewriter = _Rewriter(
        objects.all_namespaces().metadata_only(),
        api_version=f"{group}/{through}",
        staying={f"{group}/{version}" for version in staying},
    )
    if was_stored == [stored]:
        return await rewriter.rewrite_all(only_owners=True)
    await trio.sleep(_SETTLE)
    await rewriter.rewrite_all(only_owners=False)

    # If the spec has changed, another version may have been stored meanwhile. The write is then
    # made to fail, by the old resourceVersion, and everything is done again.
    now = (await crds.get(name)).metadata
    is_same = (now.uid, now.generation) == (crd.metadata.uid, crd.metadata.generation)
    version = (now if is_same else crd.metadata).resource_version
    patch = {"metadata": {"resourceVersion": version}, "status": {"storedVersions": [stored]}}
    try:
        await crds.patch_merge(name, patch, subresource="status")
    except Conflict as conflict:
        raise LostRace(conflict) from None


@attrs.frozen
class _Rewriter:
    """It sends patches of metadata, so no class and no conversion of ours can drop a field."""

    objects: Collection[Any]
    api_version: str
    #: The API versions in which an owner's record may stay.
    staying: set[str]

    async def rewrite_all(self, *, only_owners: bool) -> None:
        refusals: dict[str, ApiError] = {}
        # Listed whole, since a paged list would expire during a long migration.
        for obj in await self.objects.list():
            try:
                with suppress_missing():
                    await self._rewrite(obj, only_owners)
            except (BadRequest, Forbidden, Invalid) as refusal:
                refusals[str(key_of(obj))] = refusal
        for first in refusals.values():
            names = ", ".join(list(refusals)[:_NAMED_REFUSALS])
            first.add_note(f"{len(refusals)} not migrated, among them: {names}")
            raise first

    async def _rewrite(self, obj: Resource, only_owners: bool) -> None:
        name, namespace = obj.metadata.name, obj.metadata.namespace
        objects = self.objects.in_namespace(namespace) if namespace else self.objects

        async def attempt() -> None:
            nonlocal obj, only_owners
            entries = to_dict(obj.metadata).get("managedFields") or []
            old = {entry.get("apiVersion") for entry in entries} - self.staying
            metadata: dict[str, Any] = {"resourceVersion": obj.metadata.resource_version}
            if old:
                metadata["managedFields"] = moved_owners(entries, old, self.api_version)
            elif only_owners:
                return
            try:
                # The server stores even an empty change, if the object's encoding differs.
                await objects.patch_merge(name, {"metadata": metadata})
            except Conflict as conflict:
                # That other write has stored it in the right version.
                obj, only_owners = await objects.get(name), True
                raise LostRace(conflict) from None

        await retry_on_conflict(attempt)
