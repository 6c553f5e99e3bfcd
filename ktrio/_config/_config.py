"""`Config`: where a cluster is, and who we are to it."""

import os
import re
from pathlib import Path
from typing import Self

import attrs

from ktrio._config._context import context_config
from ktrio._config._files import Kubeconfig, parse
from ktrio._config._urls import PROXY_SCHEMES, SERVER_SCHEMES, ascii_host, parse_url
from ktrio._config._values import CONTROL, ExecPlugin, Impersonation, OidcLogin, check_header_text
from ktrio._core import ConfigError, check_type, describe_type


def _server(text: str) -> str:
    check_type("server", text, str)
    url = parse_url(text, "server", SERVER_SCHEMES)
    if url.login:
        raise ConfigError("server holds a login; give it as username and password")
    return str(url)


# These three pass on a value of a wrong type, for `Config` to refuse by name.
def _path(path: str | os.PathLike[str] | None) -> Path | None:
    if not isinstance(path, str | os.PathLike):
        return path
    if CONTROL.search(os.fsencode(path).decode(errors="replace")) or "-----BEGIN" in str(path):
        raise ConfigError("a file's name holds PEM text or a control character")
    # Absolute, since it is read again later, maybe from another directory.
    return Path(path).absolute() if path else None


def _pem(data: str | bytes | None) -> bytes | None:
    data = data.encode() if isinstance(data, str) else data
    return None if data == b"" else data


def _trimmed(text: str | None) -> str | None:
    return (text.strip() or None) if isinstance(text, str) else text


@attrs.frozen(kw_only=True)
class Config:
    """Everything needed to reach one cluster as one user. Wrong settings raise `ConfigError`.

    Fields mean what their namesakes in a kubeconfig do, but `_data` is PEM, not base64. Give a
    CA, certificate or key as a file or as data, not as both. Files are read again while a client
    runs, so they may be rotated. A value of the wrong type raises `ValueError`.
    """

    server: str = attrs.field(converter=_server)
    """The API server's URL. It may have a path prefix."""
    namespace: str = "default"
    """The namespace of collections that name no other."""

    ca_file: Path | None = attrs.field(default=None, converter=_path)
    """A file with the CAs to trust. With no CA, the system's are trusted."""
    ca_data: bytes | None = attrs.field(default=None, converter=_pem, repr=False)
    """The CAs themselves."""
    insecure_skip_tls_verify: bool = False
    """Whether to accept any certificate, and so any impostor."""
    tls_server_name: str | None = attrs.field(default=None, converter=_trimmed)
    """The name that the server's certificate must have, if not the URL's host."""
    proxy_url: str | None = attrs.field(default=None, converter=_trimmed, repr=False)
    """An `http://`, `https://` or `socks5://` proxy. By default `HTTPS_PROXY`, `HTTP_PROXY` and
    `NO_PROXY` decide."""
    disable_compression: bool = False
    """Whether to ask for replies that are not compressed, which is faster on a fast network."""

    token: str | None = attrs.field(default=None, converter=_trimmed, repr=False)
    """A bearer token."""
    token_file: Path | None = attrs.field(default=None, converter=_path)
    """A file with a bearer token. It wins over `token` whenever it can be read."""
    client_certificate_file: Path | None = attrs.field(default=None, converter=_path)
    """A file with the client's certificate, which needs a key."""
    client_certificate_data: bytes | None = attrs.field(default=None, converter=_pem, repr=False)
    """That certificate itself."""
    client_key_file: Path | None = attrs.field(default=None, converter=_path, repr=False)
    """A file with the certificate's key, not encrypted."""
    client_key_data: bytes | None = attrs.field(default=None, converter=_pem, repr=False)
    """That key itself."""
    username: str | None = None
    """The name for basic authentication, which excludes a token."""
    password: str | None = attrs.field(default=None, repr=False)
    """The password for basic authentication."""
    exec_plugin: ExecPlugin | None = None
    """A program that gives the credential. It is run only if there is no other."""
    oidc_login: OidcLogin | None = None
    """A login of kubectl's `oidc` provider. Any other token or a username wins."""
    impersonate: Impersonation | None = None
    """Another user to act as."""

    origin: str = attrs.field(default="Config", eq=False)
    """Where the settings came from. Error messages start with it."""

    @classmethod
    def from_kubeconfig(cls, data: bytes | str, context: str | None = None) -> Self:
        """The settings in a kubeconfig that someone else wrote, such as one in a Secret.

        It can lend nothing of this machine's to its server: a context that needs an exec plugin or
        a file raises `ConfigError`, and the pod's own account and namespace are never used.

        Args:
            data: The kubeconfig's content, as YAML or JSON.
            context: The context to use, in place of its `current-context`.
        """
        if not isinstance(data, bytes | str):
            raise ValueError(f"data must be a kubeconfig's content, not {describe_type(data)}")
        check_type("context", context, str, optional=True)
        kubeconfig = Kubeconfig([parse(data, "the given kubeconfig")])
        if not (name := context or kubeconfig.current_context):
            raise ConfigError(kubeconfig.no_context)
        return context_config(cls, kubeconfig, name, trusted=False)

    def __attrs_post_init__(self) -> None:
        self._check_types()
        if self.namespace in ("", ".", "..") or re.search(r"[/%\x00-\x1f]", self.namespace):
            raise ConfigError(f"namespace {self.namespace!r} is not a valid name")
        for name, file, data in [
            ("certificate-authority", self.ca_file, self.ca_data),
            ("client-certificate", self.client_certificate_file, self.client_certificate_data),
            ("client-key", self.client_key_file, self.client_key_data),
        ]:
            if file and data:
                raise ConfigError(f"{name} is given both as a file and as data; keep one")
        if self.insecure_skip_tls_verify and (self.ca_file or self.ca_data):
            raise ConfigError(
                "insecure-skip-tls-verify and a certificate-authority exclude each other; keep one"
            )
        if (self.client_certificate_file or self.client_certificate_data) and not (
            self.client_key_file or self.client_key_data
        ):
            raise ConfigError("client-certificate needs a client-key")
        if (self.token or self.token_file) and (self.username or self.password):
            raise ConfigError("a token and a username or password exclude each other; keep one")
        check_header_text("token", self.token)
        if self.tls_server_name and not ascii_host(self.tls_server_name):
            raise ConfigError("tls-server-name is not a host name or an IP address")
        if self.proxy_url:
            parse_url(self.proxy_url, "proxy-url", PROXY_SCHEMES)

    def _check_types(self) -> None:
        check_type("namespace", self.namespace, str)
        for name in ("tls_server_name", "proxy_url", "token", "username", "password"):
            check_type(name, getattr(self, name), str, optional=True)
        for name in ("ca_file", "token_file", "client_certificate_file", "client_key_file"):
            check_type(name, getattr(self, name), Path, optional=True)
        for name in ("ca_data", "client_certificate_data", "client_key_data"):
            check_type(name, getattr(self, name), bytes, optional=True)
        for name in ("insecure_skip_tls_verify", "disable_compression"):
            check_type(name, getattr(self, name), bool)
        check_type("oidc_login", self.oidc_login, OidcLogin, optional=True)
        check_type("exec_plugin", self.exec_plugin, ExecPlugin, optional=True)
        check_type("impersonate", self.impersonate, Impersonation, optional=True)
