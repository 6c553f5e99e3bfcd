"""The public values that say where a cluster is and who we are to it."""

import base64
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import attrs

from ktrio._config._urls import PROXY_SCHEMES, SERVER_SCHEMES, ascii_host, parse_url
from ktrio._core import ConfigError, check_seconds, check_type, describe_type

_EXEC_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_CONTROL = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def check_header_text(setting: str, text: str | None) -> None:
    """Refuse what would break out of an HTTP header."""
    if text and _CONTROL.search(text):
        raise ConfigError(f"{setting} holds a line break or another control character")


def basic_auth(username: str, password: str) -> str:
    """A login as the value of an `Authorization` header, for a server or a proxy."""
    login = f"{username}:{password}".encode(errors="surrogateescape")
    return f"Basic {base64.b64encode(login).decode()}"


def check_path(name: str, path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"{name} must be a path, not {describe_type(path)}")


def _check_flag(name: str, flag: object) -> None:
    # Text, as from the environment, counts as true unless it is empty, and so would "false".
    if isinstance(flag, str) and flag.lower() not in ("", "1", "true", "yes", "on"):
        check_type(name, flag, bool)


def _server(text: str) -> str:
    check_type("server", text, str)
    url = parse_url(text, "server", SERVER_SCHEMES)
    if url.login:
        raise ConfigError("server holds a login; give it as username and password")
    return str(url)


def _path(path: str | os.PathLike[str] | None) -> Path | None:
    if not path:
        return None
    if not isinstance(path, str | os.PathLike):
        return path  # `Config` refuses it by name
    if _CONTROL.search(os.fsencode(path).decode(errors="replace")) or "-----BEGIN" in str(path):
        raise ConfigError("a file's name holds PEM text or a control character")
    return Path(path).absolute()  # it is read again later, maybe from another directory


def _pem(data: str | bytes | None) -> bytes | None:
    if isinstance(data, bytearray | memoryview):
        data = bytes(data)
    return (data.encode() if isinstance(data, str) else data) or None


def _trimmed(text: str | None) -> str | None:
    return (text.strip() if isinstance(text, str) else text) or None


def _texts(name: str, items: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    if isinstance(items, str):
        raise ConfigError("args, groups and each value of extra are lists, not one string")
    if not isinstance(items, Iterable):
        raise ValueError(f"{name} must be a list, not {describe_type(items)}")
    texts = tuple(os.fspath(item) if isinstance(item, os.PathLike) else item for item in items)
    for text in texts:
        check_type(f"each of {name}", text, str)
    return texts


def _arguments(items: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    return _texts("args", items)


def _groups(items: Iterable[str]) -> tuple[str, ...]:
    return _texts("groups", items)


def _variables(env: Mapping[str, str]) -> Mapping[str, str]:
    variables = dict(env)
    for text in (*variables, *variables.values()):
        check_type("each name and value in env", text, str)
    return variables


def _extra(extra: Mapping[str, Iterable[str]]) -> Mapping[str, tuple[str, ...]]:
    check_type("extra", extra, Mapping)
    return {key: _texts("the values of extra", values) for key, values in extra.items()}


@attrs.frozen(kw_only=True)
class ExecPlugin:
    """A program that prints an `ExecCredential`, as in a kubeconfig's `exec` section.

    Args:
        command: The program: a path, or a name to look up on `PATH`. No shell is used.
        args: Its arguments.
        env: Variables that it gets on top of this process's environment.
        api_version: The version of `ExecCredential` that it speaks:
            `client.authentication.k8s.io/v1` or `client.authentication.k8s.io/v1beta1`.
        interactive_mode: Whether it gets stdin. `"IfAvailable"` gives it stdin if that is a
            terminal, `"Always"` fails if it is not, and `"Never"` withholds it.
        install_hint: Text for the error that is raised if the program is missing.
        provide_cluster_info: Whether to tell it the server's address and CA, in
            `KUBERNETES_EXEC_INFO`.
        cluster_config: Any JSON value, passed on with that information.
        timeout: The seconds after which a run is killed. The default leaves time to log in
            through a browser.
    """

    command: str
    args: tuple[str, ...] = attrs.field(default=(), converter=_arguments, repr=False)
    env: Mapping[str, str] = attrs.field(factory=dict, converter=_variables, repr=False, hash=False)
    api_version: str = _EXEC_VERSIONS[0]
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"
    install_hint: str | None = attrs.field(default=None, repr=False)
    provide_cluster_info: bool = False
    cluster_config: Any = attrs.field(default=None, repr=False, hash=False)
    timeout: float = 300.0

    def __attrs_post_init__(self) -> None:
        if not self.command:
            raise ConfigError("exec needs a command")
        check_type("command", self.command, str)
        check_type("install_hint", self.install_hint or None, str, optional=True)
        _check_flag("provide_cluster_info", self.provide_cluster_info)
        if self.api_version not in _EXEC_VERSIONS:
            raise ConfigError(
                f"exec apiVersion must be {' or '.join(_EXEC_VERSIONS)}; "
                "update the plugin and let it write the kubeconfig again"
            )
        if self.interactive_mode not in ("Never", "IfAvailable", "Always"):
            raise ConfigError("exec interactiveMode must be Never, IfAvailable or Always")
        if any(not name or "=" in name for name in self.env):
            raise ConfigError("each exec env entry needs a name, without = in it")
        if any("\0" in text for text in (self.command, *self.args, *self.env, *self.env.values())):
            raise ConfigError("exec command, args or env holds a NUL character")
        if isinstance(self.timeout, int | float) and not self.timeout > 0:
            raise ConfigError("exec timeout must be above 0 seconds")
        check_seconds("timeout", self.timeout, infinite=True)


@attrs.frozen(kw_only=True)
class Impersonation:
    """Another user to act as. The real user needs the right to `impersonate` each part of it.

    Args:
        user: The user's name, which a kubeconfig calls `as`.
        uid: The user's unique id (`as-uid`).
        groups: The user's groups (`as-groups`).
        extra: Further facts for an authorizer, each with a list of values (`as-user-extra`).
    """

    user: str
    uid: str | None = None
    groups: tuple[str, ...] = attrs.field(default=(), converter=_groups)
    extra: Mapping[str, tuple[str, ...]] = attrs.field(
        factory=dict, converter=_extra, repr=False, hash=False
    )

    def __attrs_post_init__(self) -> None:
        check_type("user", self.user, str)
        check_type("uid", self.uid or None, str, optional=True)
        if not self.user.strip():
            raise ConfigError("impersonation needs a user (as), not only a uid, groups or extra")
        extras = (value for values in self.extra.values() for value in values)
        for text in (self.user, self.uid, *self.groups, *extras):
            check_header_text("an impersonated name", text)


@attrs.frozen(kw_only=True)
class OidcLogin:
    """The login that a kubeconfig's `auth-provider: oidc` holds. kubectl renews it; ktrio does not.

    Args:
        id_token: The bearer token.
        kubeconfig: The file to read a newer token from, once the server refuses this one.
        user: The name of the user in that file.
    """

    id_token: str = attrs.field(repr=False)
    kubeconfig: str
    user: str

    def __attrs_post_init__(self) -> None:
        for name in ("id_token", "kubeconfig", "user"):
            check_type(name, getattr(self, name), str)
        check_header_text("id-token", self.id_token)


@attrs.frozen(kw_only=True)
class Config:
    """Everything needed to reach one cluster as one user. Wrong settings raise `ConfigError`.

    Fields mean what their namesakes in a kubeconfig do, but `_data` is PEM, not base64. Give a
    CA, certificate or key as a file or as data, not as both. Files are read again while a client
    runs, so they may be rotated. A value of the wrong type raises `ValueError`.

    Args:
        server: The API server's URL. It may have a path prefix.
        namespace: The namespace of collections that name no other.
        ca_file: A file with the CAs to trust. With no CA, the system's are trusted.
        ca_data: The CAs themselves.
        insecure_skip_tls_verify: Whether to accept any certificate, and so any impostor.
        tls_server_name: The name that the server's certificate must have, if not the URL's host.
        proxy_url: An `http://`, `https://` or `socks5://` proxy. By default `HTTPS_PROXY`,
            `HTTP_PROXY` and `NO_PROXY` decide.
        disable_compression: Whether to ask for replies that are not compressed, which is
            faster on a fast network.
        token: A bearer token.
        token_file: A file with a bearer token. It wins over `token` whenever it can be read.
        client_certificate_file: A file with the client's certificate, which needs a key.
        client_certificate_data: That certificate itself.
        client_key_file: A file with the certificate's key, not encrypted.
        client_key_data: That key itself.
        username: The name for basic authentication, which excludes a token.
        password: The password for basic authentication.
        exec_plugin: A program that gives the credential. It is run only if there is no other.
        oidc_login: A login of kubectl's `oidc` provider. Any other token or a username wins.
        impersonate: Another user to act as.
        origin: Where the settings came from. Error messages start with it.
    """

    server: str = attrs.field(converter=_server)
    namespace: str = "default"

    ca_file: Path | None = attrs.field(default=None, converter=_path)
    ca_data: bytes | None = attrs.field(default=None, converter=_pem, repr=False)
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = attrs.field(default=None, converter=_trimmed)
    proxy_url: str | None = attrs.field(default=None, converter=_trimmed, repr=False)
    disable_compression: bool = False

    token: str | None = attrs.field(default=None, converter=_trimmed, repr=False)
    token_file: Path | None = attrs.field(default=None, converter=_path)
    client_certificate_file: Path | None = attrs.field(default=None, converter=_path)
    client_certificate_data: bytes | None = attrs.field(default=None, converter=_pem, repr=False)
    client_key_file: Path | None = attrs.field(default=None, converter=_path, repr=False)
    client_key_data: bytes | None = attrs.field(default=None, converter=_pem, repr=False)
    username: str | None = None
    password: str | None = attrs.field(default=None, repr=False)
    exec_plugin: ExecPlugin | None = None
    oidc_login: OidcLogin | None = None
    impersonate: Impersonation | None = None

    origin: str = attrs.field(default="Config", eq=False)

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
        for name in ("tls_server_name", "proxy_url", "token"):
            check_type(name, getattr(self, name), str, optional=True)
        for name in ("username", "password"):
            if not isinstance(value := getattr(self, name), int):  # as YAML or TOML reads digits
                check_type(name, value, str, optional=True)
        for name in ("ca_file", "token_file", "client_certificate_file", "client_key_file"):
            check_type(name, getattr(self, name), Path, optional=True)
        for name in ("ca_data", "client_certificate_data", "client_key_data"):
            check_type(name, getattr(self, name), bytes, optional=True)
        _check_flag("insecure_skip_tls_verify", self.insecure_skip_tls_verify)
        _check_flag("disable_compression", self.disable_compression)
        # `wanted and Impersonation(...)` leaves a setting out with any false value.
        check_type("oidc_login", self.oidc_login or None, OidcLogin, optional=True)
        check_type("exec_plugin", self.exec_plugin or None, ExecPlugin, optional=True)
        check_type("impersonate", self.impersonate or None, Impersonation, optional=True)
