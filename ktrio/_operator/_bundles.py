"""The `caBundle`s of one webhook configuration or CRD."""

import base64
from typing import Any
from urllib.parse import urlsplit

from ktrio._client import Collection, manager_of
from ktrio.models import Resource, to_dict


class Bundles:
    """As they were in `obj`."""

    def __init__(self, collection: Collection[Any], obj: Resource) -> None:
        self._collection = collection
        self._object = obj
        plain = to_dict(obj)
        #: Each `clientConfig`, by its JSON pointer.
        self._configs: dict[str, dict[str, Any]] = {
            f"/webhooks/{index}/clientConfig": webhook["clientConfig"]
            for index, webhook in enumerate(plain.get("webhooks") or ())
        }
        if webhook := plain.get("spec", {}).get("conversion", {}).get("webhook"):
            self._configs["/spec/conversion/webhook/clientConfig"] = webhook["clientConfig"]

    @property
    def pems(self) -> list[bytes]:
        return [base64.b64decode(config.get("caBundle", "")) for config in self._configs.values()]

    @property
    def hosts(self) -> set[str]:
        """Of those that are called by a URL, as a program outside the cluster is."""
        urls = filter(None, (config.get("url") for config in self._configs.values()))
        return {str(urlsplit(url).hostname) for url in urls}

    async def set(self, bundle: bytes) -> None:
        """Raises `Conflict` if the object has changed, so an older bundle never wins."""
        obj, encoded = self._object, base64.b64encode(bundle).decode()
        if any(pem != bundle for pem in self.pems):
            obj = await self._patch(obj, {f"{path}/caBundle": encoded for path in self._configs})
        # A field of ours would keep a later release from dropping its conversion, or from
        # bringing a bundle of its own.
        owners = to_dict(obj)["metadata"].get("managedFields", [])
        others = [each for each in owners if each.get("manager") != manager_of(self._collection)]
        if others and others != owners:
            await self._patch(obj, {"/metadata/managedFields": others})

    async def _patch(self, obj: Resource, values: dict[str, Any]) -> Resource:
        values = values | {"/metadata/resourceVersion": obj.metadata.resource_version}
        patch = [{"op": "add", "path": path, "value": value} for path, value in values.items()]
        patched: Resource = await self._collection.patch_json(obj.metadata.name, patch)
        return patched
