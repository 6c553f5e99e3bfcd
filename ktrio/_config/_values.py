"""The public values that say who we are to a cluster."""

import base64
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import attrs

from ktrio._core import ConfigError, check_seconds, check_type, describe_type

_EXEC_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
CONTROL = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def check_header_text(setting: str, text: str | None) -> None:
    """Refuse what would break out of an HTTP header."""
    if text and CONTROL.search(text):
        raise ConfigError(f"{setting} holds a line break or another control character")


def basic_auth(username: str, password: str) -> str:
    """A login as the value of an `Authorization` header, for a server or a proxy."""
    login = f"{username}:{password}".encode(errors="surrogateescape")
    return f"Basic {base64.b64encode(login).decode()}"


def check_path(name: str, path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"{name} must be a path, not {describe_type(path)}")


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
    """A program that prints an `ExecCredential`, as in a kubeconfig's `exec` section."""

    command: str
    """The program: a path, or a name to look up on `PATH`. No shell is used."""
    args: tuple[str, ...] = attrs.field(default=(), converter=_arguments, repr=False)
    """Its arguments."""
    env: Mapping[str, str] = attrs.field(factory=dict, converter=_variables, repr=False, hash=False)
    """Variables that it gets on top of this process's environment."""
    api_version: str = _EXEC_VERSIONS[0]
    """The version of `ExecCredential` that it speaks: `client.authentication.k8s.io/v1` or
    `client.authentication.k8s.io/v1beta1`."""
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"
    """Whether it gets stdin. `"IfAvailable"` gives it stdin if that is a terminal, `"Always"` fails
    if it is not, and `"Never"` withholds it."""
    install_hint: str | None = attrs.field(default=None, repr=False)
    """Text for the error that is raised if the program is missing."""
    provide_cluster_info: bool = False
    """Whether to tell it the server's address and CA, in `KUBERNETES_EXEC_INFO`."""
    cluster_config: Any = attrs.field(default=None, repr=False, hash=False)
    """Any JSON value, passed on with that information."""
    timeout: float = 300.0
    """The seconds after which a run is killed. The default leaves time to log in through a
    browser."""

    def __attrs_post_init__(self) -> None:
        if not self.command:
            raise ConfigError("exec needs a command")
        check_type("command", self.command, str)
        check_type("install_hint", self.install_hint, str, optional=True)
        check_type("provide_cluster_info", self.provide_cluster_info, bool)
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
    """Another user to act as. The real user needs the right to `impersonate` each part of it."""

    user: str
    """The user's name, which a kubeconfig calls `as`."""
    uid: str | None = None
    """The user's unique id (`as-uid`)."""
    groups: tuple[str, ...] = attrs.field(default=(), converter=_groups)
    """The user's groups (`as-groups`)."""
    extra: Mapping[str, tuple[str, ...]] = attrs.field(
        factory=dict, converter=_extra, repr=False, hash=False
    )
    """Further facts for an authorizer, each with a list of values (`as-user-extra`)."""

    def __attrs_post_init__(self) -> None:
        check_type("user", self.user, str)
        check_type("uid", self.uid, str, optional=True)
        if not self.user.strip():
            raise ConfigError("impersonation needs a user (as), not only a uid, groups or extra")
        extras = (value for values in self.extra.values() for value in values)
        for text in (self.user, self.uid, *self.groups, *extras):
            check_header_text("an impersonated name", text)


@attrs.frozen(kw_only=True)
class OidcLogin:
    """The login in a kubeconfig's `auth-provider: oidc`. kubectl renews it; ktrio does not."""

    id_token: str = attrs.field(repr=False)
    """The bearer token."""
    kubeconfig: str
    """The file to read a newer token from, once the server refuses this one."""
    user: str
    """The name of the user in that file."""

    def __attrs_post_init__(self) -> None:
        for name in ("id_token", "kubeconfig", "user"):
            check_type(name, getattr(self, name), str)
        check_header_text("id-token", self.id_token)
