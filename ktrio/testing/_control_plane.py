"""The real programs of a cluster: their command lines, and the order in which they start."""

import base64
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from ktrio.testing._credentials import Credentials
from ktrio.testing._endpoint import Endpoint
from ktrio.testing._ports import HOST, reserve_port
from ktrio.testing._process import Process

_BALANCER = Path(__file__).with_name("_balancer.py")
_SERVICE_RANGE = "--service-cluster-ip-range=10.96.0.0/16"
# Go collects a small heap very often. More memory saves the CPU that the tests need.
_GO = {"GOGC": "400", "GOMEMLIMIT": "1GiB"}


class ApiServer:
    def __init__(self, process: Process, api: Endpoint, in_rotation: Path) -> None:
        self.process = process
        self.api = api
        self._in_rotation = in_rotation  # the balancer looks for this file

    @property
    def ready(self) -> bool:
        return self.process.running and self._in_rotation.exists()

    async def kill(self) -> None:
        self._in_rotation.unlink(missing_ok=True)
        await self.process.kill()

    async def launch(self) -> None:
        if not self.process.running:
            self._in_rotation.unlink(missing_ok=True)
            await self.process.start()

    async def wait_until_ready(self) -> None:
        if not self.ready:
            await self.process.wait_until_serving(self.api, "/readyz")
            await self.process.wait_until_serving(self.api, "/api/v1/namespaces/default")
            self._in_rotation.touch()


class ControlPlane:
    """Making one starts nothing, but may block to fetch the programs. `cleanup` ends them."""

    def __init__(
        self,
        cleanup: ExitStack,
        folder: Path,
        credentials: Credentials,
        binary: Callable[[str], Path],
        *,
        api_servers: int,
        apiserver_args: Sequence[str],
        controllers: bool,
    ) -> None:
        self._cleanup = cleanup
        self._folder = folder
        self._credentials = credentials
        self._binary = binary
        self._etcd, self._etcd_api = self._add_etcd()
        ports = [self._reserve_port() for _ in range(api_servers)]
        self.servers = [self._add_api_server(port, apiserver_args) for port in ports]
        self.port = ports[0]
        self._balancer: Process | None = None
        if api_servers > 1:
            self.port = self._reserve_port()
            arguments: list[str | Path] = [_BALANCER, folder, HOST, *map(str, [self.port, *ports])]
            command: list[str | Path] = [sys.executable, "-I", "-S", *arguments]
            self._balancer = Process(cleanup, "balancer", folder, command, env=None)
        self.api = self._endpoint(self.port)
        self.kubeconfig = credentials.kubeconfig(self.api.url, "admin", credentials.admin_token)
        self._controllers: list[tuple[Process, Endpoint]] = []
        if controllers:
            self._add_controller("kube-scheduler")
            self._add_controller(
                "kube-controller-manager",
                _SERVICE_RANGE,
                f"--root-ca-file={credentials.ca_file}",
                f"--service-account-private-key-file={credentials.signing_key_file}",
                f"--flex-volume-plugin-dir={folder / 'flex'}",  # it creates this folder
            )
        self._controllers_ready = not controllers

    @property
    def is_up(self) -> bool:
        return (
            self._etcd.running
            and all(server.ready for server in self.servers)
            and self._controllers_ready
            and all(process.running for process, _ in self._controllers)
        )

    @property
    def ready_apis(self) -> list[Endpoint]:
        """Each server that is in rotation, without the balancer."""
        return [server.api for server in self.servers if server.ready]

    async def start(self, servers: Sequence[ApiServer]) -> None:
        """Start these API servers, and whatever else is not running."""
        await self._etcd.start()
        await self._etcd.wait_until_serving(self._etcd_api, "/health")
        for server in servers:
            await server.launch()
        for server in servers:
            await server.wait_until_ready()
        if self._balancer is not None:
            await self._balancer.start()
            await self._balancer.wait_until_serving(self.api, "/version")
        await self._start_controllers()

    async def compact(self) -> None:
        """Make etcd forget every revision so far."""
        # A watch from version N needs revision N + 1, so etcd must be two ahead.
        put = {"key": base64.b64encode(b"/ktrio/expire").decode()}
        await self._etcd_api.call("POST", "/v3/kv/put", put)
        revision = (await self._etcd_api.call("POST", "/v3/kv/put", put))["header"]["revision"]
        await self._etcd_api.call("POST", "/v3/kv/compaction", {"revision": revision})

    async def _start_controllers(self) -> None:
        for process, _ in self._controllers:
            if not process.running:
                self._controllers_ready = False
                await process.start()
        if not self._controllers_ready:
            for process, health in self._controllers:
                await process.wait_until_serving(health, "/healthz")
            # The manager is healthy before its controllers work. This is the work of one of them.
            account = "/api/v1/namespaces/default/serviceaccounts/default"
            await self._controllers[-1][0].wait_until_serving(self.api, account)
            self._controllers_ready = True

    def _add_etcd(self) -> tuple[Process, Endpoint]:
        url = f"https://{HOST}:{self._reserve_port()}"
        peer_url = f"https://{HOST}:{self._reserve_port()}"
        command = [
            str(self._binary("etcd")),
            f"--data-dir={self._folder / 'etcd'}",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            # A lone member still waits out one election, but each heartbeat costs CPU.
            "--heartbeat-interval=80",
            "--election-timeout=400",
            *self._credentials.etcd_args,
        ]
        # As a variable, not a flag, so that an etcd too old to know it still starts.
        env = _GO | {"ETCD_UNSAFE_NO_FSYNC": "true"}
        env["GOMAXPROCS"] = "1"  # more threads mostly wake each other
        process = Process(self._cleanup, "etcd", self._folder, command, env=env)
        return process, Endpoint(url, self._credentials.etcd_client_context)

    def _add_api_server(self, port: int, extra_args: Sequence[str]) -> ApiServer:
        command = [
            str(self._binary("kube-apiserver")),
            f"--etcd-servers={self._etcd_api.url}",
            f"--cert-dir={self._folder}",
            f"--secure-port={port}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            "--endpoint-reconciler-type=none",  # it refuses a loopback address
            "--service-account-issuer=https://kubernetes.default.svc",
            _SERVICE_RANGE,
            "--authorization-mode=RBAC",
            "--allow-privileged=true",
            # No controller makes the accounts, or none has yet in a new namespace.
            "--disable-admission-plugins=ServiceAccount",
            *self._credentials.apiserver_args,
            *extra_args,
        ]
        process = Process(self._cleanup, "kube-apiserver", self._folder, command, env=_GO)
        return ApiServer(process, self._endpoint(port), self._folder / f"ready-{port}")

    def _add_controller(self, name: str, *extra_args: str) -> None:
        port = self._reserve_port()
        command = [
            str(self._binary(name)),
            f"--kubeconfig={self.kubeconfig}",
            f"--bind-address={HOST}",
            f"--secure-port={port}",
            *self._credentials.serving_args,
            "--leader-elect=false",  # or it would exit when the API server is down for long
            "--kube-api-qps=200",
            "--kube-api-burst=400",
            *extra_args,
        ]
        process = Process(self._cleanup, name, self._folder, command, env=_GO)
        health = Endpoint(f"https://{HOST}:{port}", self._credentials.client_context)
        self._controllers.append((process, health))

    def _endpoint(self, port: int) -> Endpoint:
        credentials = self._credentials
        url = f"https://{HOST}:{port}"
        return Endpoint(url, credentials.client_context, credentials.admin_token)

    def _reserve_port(self) -> int:
        return self._cleanup.enter_context(reserve_port())
