"""Where the API server finds a program's webhooks."""

import base64
import re
from typing import Any
from urllib.parse import urlsplit

import attrs

from ktrio._core import DNS_LABEL, DNS_NAME, check_type

_DEFAULT_PORT = 443


@attrs.frozen(kw_only=True)
class WebhookAddress:
    """Where the API server finds your webhooks, and how it comes to trust them.

    Give either `service`, as `"namespace/name"` with the Service's `port`, or an https `url`.
    Each webhook's own path is added to that.

    `ca_bundle` is the PEM of the authority that signed the serving certificate. Or `cert_manager`
    names a Certificate, as `"namespace/name"`, whose authority cert-manager will fill in. With
    neither, the server trusts its system's authorities.
    """

    service: str | None = None
    """The Service in front of the webhooks, as `"namespace/name"`."""
    port: int = _DEFAULT_PORT
    """The Service's port."""
    url: str | None = None
    """An https URL, for webhooks outside the cluster."""
    ca_bundle: bytes | None = attrs.field(default=None, repr=False)
    """The PEM of the authority that signed the serving certificate."""
    cert_manager: str | None = None
    """The Certificate, as `"namespace/name"`, whose authority cert-manager fills in."""

    def __attrs_post_init__(self) -> None:
        if (self.service is None) == (self.url is None):
            raise ValueError("give either service or url")
        for option, name in [("service", self.service), ("cert_manager", self.cert_manager)]:
            check_type(option, name, str, optional=True)
            if name is not None and not re.fullmatch(f"{DNS_LABEL}/{DNS_NAME}", name):
                raise ValueError(f"{option} must be 'namespace/name', not {name!r}")
        if type(self.port) is not int or not 0 < self.port < 2**16:
            raise ValueError(f"port must be a whole number from 1 to 65535, not {self.port!r}")
        if self.url is not None:
            _check_url(self.url)
            if self.port != _DEFAULT_PORT:
                raise ValueError("port is for a service: write a URL's port in the url")
        if self.ca_bundle is not None:
            check_type("ca_bundle", self.ca_bundle, bytes)
            if b"PRIVATE KEY" in self.ca_bundle:
                raise ValueError("ca_bundle holds a private key, which the cluster would publish")
            if b"-----BEGIN CERTIFICATE-----" not in self.ca_bundle:
                raise ValueError("ca_bundle must hold a certificate in PEM, not base64 or a path")
            if self.cert_manager is not None:
                raise ValueError("give ca_bundle or cert_manager, which would replace it, not both")


def _check_url(url: str) -> None:
    check_type("url", url, str)
    parts = urlsplit(url)
    # It is not quoted, as it may hold a password.
    if parts.scheme != "https" or not parts.hostname or re.search(r"[\s?#]", url):
        raise ValueError("url must be https://HOST[:PORT][/PATH], with no query or fragment")
    if "@" in parts.netloc:
        raise ValueError("url cannot hold a user or a password")


def client_config(address: WebhookAddress, path: str) -> dict[str, Any]:
    """The `clientConfig` of the webhook at `path`, which starts with a slash."""
    config: dict[str, Any] = {}
    if address.url is not None:
        config["url"] = address.url.rstrip("/") + path
    if address.service is not None:
        namespace, name = address.service.split("/")
        config["service"] = {
            "namespace": namespace,
            "name": name,
            "port": address.port,
            "path": path,
        }
    if address.ca_bundle is not None:
        config["caBundle"] = base64.b64encode(address.ca_bundle).decode()
    return config


def ca_annotations(address: WebhookAddress) -> dict[str, str]:
    """The annotations of an object that holds a `clientConfig` for `address`."""
    return {"cert-manager.io/inject-ca-from": address.cert_manager} if address.cert_manager else {}
