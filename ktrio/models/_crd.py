"""The CustomResourceDefinition of a class, as a model."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ktrio._core import publish
from ktrio._crd import WebhookAddress as WebhookAddress
from ktrio._crd import crd_manifest
from ktrio._model import Resource, from_dict

if TYPE_CHECKING:
    from ktrio.models.apiextensions_v1 import CustomResourceDefinition


def crd_for(
    cls: type[Resource],
    *other_versions: type[Resource],
    short_names: Iterable[str] = (),
    categories: Iterable[str] = (),
    conversion: WebhookAddress | None = None,
) -> "CustomResourceDefinition":
    """The definition that makes a server serve the custom resource `cls`.

    `cls` is the version that is stored, and `other_versions` are more classes of the same kind.
    `conversion` says where the webhook that converts between them is served. Versions whose
    fields differ need one, and raise `ValueError` without it, since the server would lose data.

    `short_names` are the abbreviations that kubectl will accept for the kind, as it accepts `po`
    for pods. `categories` are groups such as `all`, by which kubectl gets several kinds at once.

    A version has the status subresource if its class has a `status` field.
    """
    # Imported here, so that only the programs which make a definition load this group.
    from ktrio.models.apiextensions_v1 import CustomResourceDefinition

    manifest = crd_manifest([cls, *other_versions], short_names, categories, conversion)
    return from_dict(CustomResourceDefinition, manifest)


publish("ktrio", [WebhookAddress, crd_for])
