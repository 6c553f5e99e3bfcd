"""A real kube-apiserver and etcd on loopback."""

import os
import re
import tempfile
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, Self

import trio

from ktrio._core import check_count, check_type, open_hidden_nursery
from ktrio.testing._binaries import choose_version, find_binary
from ktrio.testing._control_plane import ApiServer, ControlPlane
from ktrio.testing._credentials import Credentials
from ktrio.testing._nodes import NodeProcess, Nodes
from ktrio.testing._ports import HOST, reserve_port
from ktrio.testing._proxy import FaultProxy
from ktrio.testing._users import Users
from ktrio.testing._webhooks import serve_webhooks
from ktrio.webhooks import Webhooks


class Cluster:
    """A real control plane, for the length of a `with` block.

    Use `async with` inside Trio, and plain `with` outside it; the async methods then work from
    any later `trio.run`. `version` defaults to `$KTRIO_SERVER_VERSION`, then to 1.34.3.
    `apiserver_args` are added to kube-apiserver's command line. With more than one of
    `api_servers`, they share one etcd, and `url` is a round-robin balancer in front of them.
    `controllers` adds the real kube-controller-manager and kube-scheduler. `nodes` is a number of
    stand-in nodes, on which a pod is only said to run, unless its image is `LOCAL_PROCESS`.
    """

    url: str
    """The server's address, which a restart keeps."""
    version: tuple[int, ...]
    """What the running server reports, such as `(1, 34, 3)`."""
    kubeconfig: Path
    """A kubeconfig for an administrator, who bypasses RBAC."""
    ca_file: Path
    """The certificate that the server's is checked against."""
    admin_token: str
    """The bearer token in `kubeconfig`."""

    def __init__(
        self,
        *,
        version: str | None = None,
        apiserver_args: Iterable[str] = (),
        api_servers: int = 1,
        controllers: bool = False,
        nodes: int = 0,
    ) -> None:
        _refuse_string("apiserver_args", apiserver_args)
        check_count("api_servers", api_servers)
        check_type("controllers", controllers, bool)
        check_count("nodes", nodes, zero=True)
        self._node_count = nodes
        self._node_process: NodeProcess | None = None
        self._api_servers = api_servers
        self._controllers = controllers
        self._wanted_version = choose_version(version)
        self._extra_args = list(apiserver_args)
        self._cleanup: ExitStack | None = None
        self._lock = trio.Lock()

    def __enter__(self) -> Self:
        return trio.run(self.__aenter__)

    def __exit__(self, *exc_info: object) -> None:
        cleanup, self._cleanup = self._cleanup, None
        if cleanup is not None:
            cleanup.close()

    async def __aenter__(self) -> Self:
        if self._cleanup is not None:
            raise RuntimeError("this Cluster is already open")
        self._cleanup = ExitStack()
        try:
            await trio.to_thread.run_sync(self.binary, "etcd", abandon_on_cancel=True)
            await trio.to_thread.run_sync(self._prepare, self._cleanup)
            await self.start()
            reported = (await self._api.call("GET", "/version"))["gitVersion"]
            self.version = tuple(map(int, re.findall(r"\d+", reported)[:3]))
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(self.__exit__)

    @property
    def nodes(self) -> Nodes:
        """Steers the stand-in nodes and their pods."""
        self._check_open()
        if self._node_process is None:
            raise RuntimeError("this Cluster has no nodes: make it with nodes=1")
        return Nodes(self._node_process)

    async def kill(self, *, server: int | None = None) -> None:
        """SIGKILL every API server, or only number `server`, counted from 0.

        etcd runs on, so no object is lost.
        """
        async with self._lock:
            await self._kill(server)

    async def start(self, *, server: int | None = None) -> None:
        """Start every API server that is not running, or only number `server`, and wait for it.

        If this is cancelled the server may be left starting; call it again to wait.
        """
        async with self._lock:
            await self._start(server)

    async def restart(self, *, server: int | None = None) -> None:
        """Kill every API server, or only number `server`, start it again, and wait for it."""
        async with self._lock:
            await self._kill(server)
            await self._start(server)

    async def expire_history(self) -> None:
        """Restart so that every earlier resourceVersion and continue token gets a 410."""
        async with self._lock:
            await self._kill(None)  # empties the watch cache; compaction covers what is not cached
            await self._plane.compact()
            await self._start(None)

    async def add_user(
        self,
        name: str,
        *,
        rules: Sequence[Mapping[str, Any]] = (),
        namespace: str | Iterable[str] | None = None,
    ) -> Path:
        """Make a user called `name`, and return its kubeconfig once its rights hold.

        `rules` are its rights, written as in a Role. They hold in `namespace`, which may be a list
        of several, or everywhere if it is `None`. The first is the kubeconfig's default. Adding a
        name again replaces its rights, for the earlier kubeconfigs too.
        """
        self._check_open()
        if rules and isinstance(rules, Mapping):
            raise ValueError("rules must be a list of rules, not a single one")
        namespaces: Sequence[str | None]
        if namespace is None or isinstance(namespace, str):
            namespaces = [namespace]
        else:
            namespaces = list(namespace)
            if not namespaces or not all(isinstance(n, str) and n for n in namespaces):
                raise ValueError(f"namespace must list one or more names, not {namespaces!r}")
        token = await self._users.add(name, rules, namespaces)
        write = self._credentials.kubeconfig
        return await trio.to_thread.run_sync(write, self.url, name, token, namespaces[0])

    def client_certificate(self, user: str, groups: Iterable[str] = ()) -> tuple[bytes, bytes]:
        """A certificate that signs in as `user`, a member of `groups`, and its key, as PEM."""
        self._check_open()
        _refuse_string("groups", groups)
        return self._credentials.client_certificate(user, groups)

    def binary(self, name: str) -> Path:
        """The path of the program `name`. Blocks if it must be fetched first.

        `name` is "kubectl", "etcd", "kube-apiserver", "kube-controller-manager" or
        "kube-scheduler".
        """
        return find_binary(name, self._wanted_version)

    @asynccontextmanager
    async def proxy(
        self, kubeconfig: str | os.PathLike[str] | None = None
    ) -> AsyncIterator[FaultProxy]:
        """Run a `FaultProxy` in front of this cluster, for the length of an `async with` block.

        The proxy's own kubeconfig signs in as the user of `kubeconfig`, who must have a token, as
        those from `add_user` do. The default is the administrator.
        """
        self._check_open()
        with reserve_port() as port:
            source = Path(kubeconfig or self.kubeconfig)
            redirected = await trio.to_thread.run_sync(
                self._credentials.redirect, source, self.url, f"https://{HOST}:{port}"
            )
            async with open_hidden_nursery() as nursery:
                proxy = FaultProxy(nursery, port, self._plane.port, self._credentials, redirected)
                try:
                    yield proxy
                finally:
                    proxy._close()

    def webhooks(self, hooks: Webhooks) -> AbstractAsyncContextManager[None]:
        """Serve `hooks` on loopback and have the API server call them, for an `async with` block.

        They are in force when the block begins, and no longer once it has ended. A CRD whose
        versions they convert must exist by then.
        """
        self._check_open()
        return serve_webhooks(
            self.kubeconfig, hooks, lambda: [api.url for api in self._plane.ready_apis]
        )

    def _prepare(self, cleanup: ExitStack) -> None:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ktrio-cluster-")))
        self._credentials = credentials = Credentials(folder)
        kubelet_args = credentials.kubelet_args if self._node_count else []
        self._plane = ControlPlane(
            cleanup,
            folder,
            credentials,
            self.binary,
            api_servers=self._api_servers,
            apiserver_args=[*kubelet_args, *self._extra_args],
            controllers=self._controllers,
        )
        if count := self._node_count:
            self._node_process = NodeProcess(cleanup, folder, credentials, self._plane, count)
        self._api = self._plane.api
        self._users = Users(self._plane)
        self.url = self._api.url
        self.ca_file = credentials.ca_file
        self.admin_token = credentials.admin_token
        self.kubeconfig = self._plane.kubeconfig

    def _servers(self, number: int | None) -> list[ApiServer]:
        self._check_open()
        if number is None:
            return self._plane.servers
        check_count("server", number, zero=True)
        if number >= self._api_servers:
            raise ValueError(f"server must be from 0 to {self._api_servers - 1}, not {number}")
        return [self._plane.servers[number]]

    async def _kill(self, number: int | None) -> None:
        for server in self._servers(number):
            await server.kill()

    async def _start(self, number: int | None) -> None:
        servers = self._servers(number)
        if not self._plane.is_up:
            await self._plane.start(servers)
        if self._node_process is not None and not self._node_process.is_up:
            await self._node_process.start()

    def _is_up(self) -> bool:
        return self._plane.is_up and (self._node_process is None or self._node_process.is_up)

    async def _create_namespace(self) -> str:
        body = {"metadata": {"generateName": "test-"}}
        return str((await self._api.call("POST", "/api/v1/namespaces", body))["metadata"]["name"])

    async def _delete_namespace(self, name: str) -> None:
        await self.start()
        path = f"/api/v1/namespaces/{name}"
        if (await self._api.call("GET", path, allow=404))["status"] == {"phase": "Active"}:
            await self._api.call("DELETE", path)
        # The namespace's controller would take seconds to begin, and then allow a grace period.
        await self._api.call("DELETE", f"{path}/pods?gracePeriodSeconds=0")

    def _check_open(self) -> None:
        if self._cleanup is None:
            raise RuntimeError("use the Cluster inside its `with` or `async with` block")


def _refuse_string(name: str, values: Iterable[str]) -> None:
    """A string is an iterable too, and each of its letters would be taken for a value."""
    if values and isinstance(values, str):
        raise ValueError(f"{name} must be a list of strings, not a single one")
