"""Turn one context of a kubeconfig into a `Config`."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from ktrio._config._files import Kubeconfig, Section, read_file
from ktrio._config._urls import SERVER_SCHEMES, parse_url
from ktrio._config._values import ExecPlugin, Impersonation, OidcLogin
from ktrio._core import ConfigError, printable

T = TypeVar("T")

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"
OIDC_CURE = "any kubectl command renews it, or the exec plugin kubelogin (`kubectl oidc-login`) can"
_PROVIDER_SUCCESSORS = {
    "gcp": "gke-gcloud-auth-plugin (run `gcloud container clusters get-credentials` again)",
    "azure": "kubelogin (run `kubelogin convert-kubeconfig`)",
    "openstack": "client-keystone-auth",
}
# What would use this machine's files or programs, each with what can stand in its place.
_LOCAL_SETTINGS = {
    "certificate-authority": "certificate-authority-data",
    "client-certificate": "client-certificate-data",
    "client-key": "client-key-data",
    "tokenFile": "token",
    "exec": "a token or a client certificate",
}


def context_config(
    make: Callable[..., T],
    kubeconfig: Kubeconfig,
    name: str,
    default_namespace: str = "default",
    *,
    trusted: bool = True,
) -> T:
    """`make` is `Config`. Only a `trusted` kubeconfig may name a file or a program."""
    context = kubeconfig.entry("context", name, kubeconfig.where)
    cluster = kubeconfig.entry("cluster", context.text("cluster"), context.where)
    if not (server := cluster.text("server")):
        raise cluster.error("server is not set")
    server = server if "://" in server else f"http://{server}"
    url = _construct(cluster, parse_url, text=server, setting="server", schemes=SERVER_SCHEMES)
    # kubectl sends no credential in the clear, so it does not miss a user there either.
    secure = url.scheme == "https"
    user_name = context.text("user")
    user = Section({}, context.file, "no user")
    if (secure and user_name) or kubeconfig.has("user", user_name):
        user = kubeconfig.entry("user", user_name, context.where)
    if not trusted:
        _refuse_local_settings(cluster)
        _refuse_local_settings(user)

    # Checked entry by entry, so that an error names the one at fault.
    settings: dict[str, Any] = {"server": str(url), "proxy_url": cluster.text("proxy-url")}
    settings["disable_compression"] = cluster.flag("disable-compression")
    if secure:
        settings |= _trust(cluster)
    _construct(cluster, make, **settings)
    if secure:
        settings |= _credentials(user, user_name, cluster)
    if not trusted and (login := settings.pop("oidc_login", None)):
        # As a plain token, since a login would be read again from its file.
        settings["token"] = settings["token"] or (None if settings["username"] else login.id_token)
    if url.login:  # Go's HTTP client sends this in place of any other Authorization header
        settings |= {"token": None, "token_file": None}
        settings["username"], settings["password"] = url.login
    settings["impersonate"] = _impersonation(user)
    _construct(user, make, **settings)
    user_label = user.label if user.file == cluster.file else user.where
    return _construct(
        context,
        make,
        **settings,
        namespace=context.text("namespace") or default_namespace,
        origin=f"{cluster.where}, {user_label}",
    )


def _refuse_local_settings(entry: Section) -> None:
    for key, instead in _LOCAL_SETTINGS.items():
        if entry.values.get(key) not in (None, ""):
            raise entry.error(
                f"{key} is refused, since from_kubeconfig reads no file and runs no program; "
                f"use {instead}"
            )


def _construct(section: Section, make: Callable[..., T], **settings: Any) -> T:
    try:
        return make(**settings)
    except ConfigError as error:
        raise section.error(str(error)) from None


def _trust(cluster: Section) -> dict[str, Any]:
    return {
        "ca_file": cluster.path("certificate-authority"),
        "ca_data": cluster.data("certificate-authority-data"),
        "insecure_skip_tls_verify": cluster.flag("insecure-skip-tls-verify"),
        "tls_server_name": cluster.text("tls-server-name"),
    }


def _oidc_login(user: Section, user_name: str) -> OidcLogin | None:
    if not (provider := user.section("auth-provider")).values:
        return None
    if (name := provider.text("name")) != "oidc":
        successor = _PROVIDER_SUCCESSORS.get(name, "of your identity provider")
        raise user.error(
            f"auth-provider {name!r} is not supported; use the exec plugin {successor}"
        )
    if user.values.get("exec") is not None:
        raise user.error("auth-provider and exec exclude each other; keep one")
    if not (token := provider.section("config").text("id-token").strip()):
        raise user.error(f"auth-provider 'oidc' has no id-token; {OIDC_CURE}")
    file = os.path.abspath(user.file)
    return _construct(user, OidcLogin, id_token=token, kubeconfig=file, user=user_name)


def reread_id_token(login: OidcLogin) -> str:
    """The token that the login's file holds now. Raises `ConfigError` if it holds none."""
    # A pipe, as from `<(...)`, can be read only once.
    if os.path.isfile(login.kubeconfig) and (file := read_file(login.kubeconfig)):
        user = Kubeconfig([file]).entry("user", login.user, file.where)
        if current := _oidc_login(user, login.user):
            return current.id_token
    raise ConfigError(printable(f"{login.kubeconfig} no longer holds an id-token"))


def _credentials(user: Section, user_name: str, cluster: Section) -> dict[str, Any]:
    has_plugin = user.values.get("exec") is not None
    return {
        "oidc_login": _oidc_login(user, user_name),
        "token": user.text("token"),
        "token_file": user.path("tokenFile"),
        "client_certificate_file": user.path("client-certificate"),
        "client_certificate_data": user.data("client-certificate-data"),
        "client_key_file": user.path("client-key"),
        "client_key_data": user.data("client-key-data"),
        "username": user.text("username") or None,
        "password": user.text("password") or None,
        "exec_plugin": _plugin(user, cluster) if has_plugin else None,
    }


def _plugin(user: Section, cluster: Section) -> ExecPlugin:
    plugin = user.section("exec")
    command = plugin.text("command")
    extensions = {e.text("name"): e.values.get("extension") for e in cluster.sections("extensions")}
    return _construct(
        user,
        ExecPlugin,
        command=plugin.path("command") if os.path.dirname(command) else command,
        args=plugin.texts("args"),
        env={entry.text("name"): entry.text("value") for entry in plugin.sections("env")},
        api_version=plugin.text("apiVersion"),
        interactive_mode=plugin.text("interactiveMode") or "IfAvailable",
        install_hint=plugin.text("installHint") or None,
        provide_cluster_info=plugin.flag("provideClusterInfo"),
        cluster_config=extensions.get(_EXEC_EXTENSION),
    )


def _impersonation(user: Section) -> Impersonation | None:
    extra = user.section("as-user-extra")
    settings = {
        "user": user.text("as"),
        "uid": user.text("as-uid") or None,
        "groups": user.texts("as-groups"),
        "extra": {key: extra.texts(key) for key in extra.values},
    }
    return _construct(user, Impersonation, **settings) if any(settings.values()) else None
