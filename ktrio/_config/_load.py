"""Find the settings where kubectl finds them."""

import os
from contextlib import suppress
from pathlib import Path

import attrs

from ktrio._config._config import Config
from ktrio._config._context import context_config
from ktrio._config._files import Kubeconfig, read_file
from ktrio._config._values import check_path
from ktrio._core import ConfigError, check_type, printable

_FOR_THE_POD = (
    "for this pod's own service account, give no path and leave KUBECONFIG unset or empty"
)


def load_config(
    kubeconfig: str | os.PathLike[str] | None = None,
    *,
    context: str | None = None,
    service_account_dir: str | os.PathLike[str] = "/var/run/secrets/kubernetes.io/serviceaccount",
) -> Config:
    """The settings that kubectl would use. This runs no plugin and uses no network.

    They come from `kubeconfig`, else the files in `$KUBECONFIG`, else `~/.kube/config`. In a
    pod they are those of its service account, if no file is named and `~/.kube/config` chooses no
    context, or if the chosen context has only a namespace.

    Args:
        kubeconfig: The path of the one file to read. It must exist.
        context: The context to use, in place of the file's `current-context`.
        service_account_dir: The folder that holds a pod's `token`, `ca.crt` and `namespace`.
    """
    check_type("context", context, str, optional=True)
    check_path("service_account_dir", service_account_dir)
    paths, merged = _read(kubeconfig)
    account = Path(service_account_dir)
    pod_server = _pod_server()
    in_pod = pod_server is not None and os.path.isfile(account / "token")
    # In a pod, kubectl takes the pod's namespace even for a context that names none.
    namespace = _pod_namespace(account) if in_pod else "default"

    if merged.files and (name := context or merged.current_context):
        chosen = merged.entry("context", name, merged.where)
        # What `kubectl config set-context --namespace` leaves in a pod. One that names a cluster
        # or a user means somewhere or someone else, and must never become this pod.
        if pod_server and in_pod and not (chosen.text("cluster") or chosen.text("user")):
            config = _pod_config(pod_server, account, namespace)
            namespace = chosen.text("namespace") or namespace
            try:
                return attrs.evolve(config, namespace=namespace)
            except ConfigError as error:
                raise chosen.error(str(error)) from None
        return context_config(Config, merged, name, namespace)
    # Whoever names a file means the cluster in it, and a slip must not select the pod's own.
    named = kubeconfig or os.environ.get("KUBECONFIG")
    if pod_server and in_pod and not context and not named:
        return _pod_config(pod_server, account, namespace)
    cure = f"; {_FOR_THE_POD}" if in_pod else ""
    if merged.files:
        raise ConfigError(f"{merged.no_context}{cure}")
    if context:
        rest = f"so there is no context {context!r}"
    elif in_pod:
        rest = f"which KUBECONFIG names{cure}"
    elif pod_server:
        rest = f"and no service-account token at {account / 'token'}"
    else:
        rest = "and this is not a pod (KUBERNETES_SERVICE_HOST or _PORT is not set)"
    raise ConfigError(printable(f"no kubeconfig at {', '.join(paths) or '$KUBECONFIG'}, {rest}"))


@attrs.frozen(kw_only=True)
class KubeconfigContext:
    """A context, as `load_contexts` lists it."""

    name: str
    """What to give `connect` as `context=`."""
    cluster: str
    """The name of its cluster's entry."""
    user: str
    """The name of its user's entry."""
    namespace: str | None
    """Its namespace, or `None` if it sets none."""
    current: bool
    """Whether it is the default context."""


def load_contexts(kubeconfig: str | os.PathLike[str] | None = None) -> list[KubeconfigContext]:
    """The contexts that `kubectl config get-contexts` would list, in order of name.

    Their clusters and users are not checked, so one broken context hides no other.

    Args:
        kubeconfig: The path of the one file to read. It must exist. By default the files are
            found as by `load_config`, and if there is none the list is empty.
    """
    _, merged = _read(kubeconfig)
    return [
        KubeconfigContext(
            name=name,
            cluster=context.text("cluster"),
            user=context.text("user"),
            namespace=context.text("namespace") or None,
            current=name == merged.current_context,
        )
        for name, context in merged.entries("context")
    ]


def _read(kubeconfig: str | os.PathLike[str] | None) -> tuple[list[str], Kubeconfig]:
    """The paths that were tried, and what they hold."""
    if kubeconfig is not None:
        check_path("kubeconfig", kubeconfig)
    paths = _paths(kubeconfig)
    merged = Kubeconfig(file for path in paths if (file := read_file(path)))
    if kubeconfig and not merged.files:
        raise ConfigError(printable(f"{paths[0]}: no such file"))
    return paths, merged


def _paths(kubeconfig: str | os.PathLike[str] | None) -> list[str]:
    if kubeconfig:
        paths = [os.path.expanduser(kubeconfig)]
    elif listed := os.environ.get("KUBECONFIG"):
        paths = [path for path in dict.fromkeys(listed.split(os.pathsep)) if path]
    else:
        paths = [os.path.expanduser(os.path.join("~", ".kube", "config"))]
    # Errors name the path, so it must not be the file's content, given by mistake.
    if any("\n" in path or "\0" in path or path.startswith('{"') for path in paths):
        raise ConfigError("kubeconfig and $KUBECONFIG take the path of a file, not its text")
    return paths


def _pod_server() -> str | None:
    host = os.environ.get("KUBERNETES_SERVICE_HOST", "").strip("[]")
    port = os.environ.get("KUBERNETES_SERVICE_PORT")
    if not host or not port:
        return None
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"


def _pod_namespace(account: Path) -> str:
    namespace = os.environ.get("POD_NAMESPACE")
    with suppress(OSError, UnicodeError):
        namespace = namespace or (account / "namespace").read_text("utf-8").strip()
    return namespace or "default"


def _pod_config(server: str, account: Path, namespace: str) -> Config:
    origin = "the in-cluster settings"
    try:
        return Config(
            server=server,
            namespace=namespace,
            ca_file=account / "ca.crt" if os.path.exists(account / "ca.crt") else None,
            token_file=account / "token",
            origin=origin,
        )
    except ConfigError as error:
        raise ConfigError(f"{origin} (KUBERNETES_SERVICE_HOST and _PORT): {error}") from None
