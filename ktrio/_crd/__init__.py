"""Classes into CustomResourceDefinitions, as plain data. No network."""

from ktrio._crd._manifest import CONVERSION_PATH, crd_manifest
from ktrio._crd._schema import class_schema
from ktrio._crd._webhook_address import WebhookAddress, ca_annotations, client_config

__all__ = [
    "CONVERSION_PATH",
    "WebhookAddress",
    "ca_annotations",
    "class_schema",
    "client_config",
    "crd_manifest",
]
