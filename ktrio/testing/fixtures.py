"""pytest fixtures. Enable them with `pytest_plugins = ["ktrio.testing.fixtures"]`."""

from collections.abc import AsyncIterator, Iterator

import pytest
import pytest_trio  # type: ignore[import-untyped]
import trio

from ktrio._client import Client, connect
from ktrio.testing import Cluster, FaultProxy

__all__ = [
    "client",
    "cluster",
    "namespace",
    "node_client",
    "node_cluster",
    "node_namespace",
    "node_proxy",
    "proxy",
]

_CLUSTERS = pytest.StashKey[list[Cluster]]()


def _share(cluster: Cluster, config: pytest.Config) -> Iterator[Cluster]:
    capture = config.pluginmanager.get_plugin("capturemanager")
    if capture is not None:
        with capture.global_and_fixture_disabled():  # a first download shows its progress
            cluster.binary("kube-apiserver")
    with cluster:
        config.stash.setdefault(_CLUSTERS, []).append(cluster)
        yield cluster
        config.stash[_CLUSTERS].remove(cluster)


@pytest.fixture(scope="session")
def cluster(pytestconfig: pytest.Config) -> Iterator[Cluster]:
    """One real API server for the whole test run. If a test leaves it killed, it is restarted."""
    yield from _share(Cluster(), pytestconfig)


@pytest.fixture(autouse=True)
def _revive_cluster(pytestconfig: pytest.Config) -> Iterator[None]:
    """A test may leave a server killed; the next one must not notice."""
    yield
    for cluster in pytestconfig.stash.get(_CLUSTERS, []):
        if not cluster._is_up():
            trio.run(cluster.start)


@pytest.fixture
def namespace(cluster: Cluster) -> str:
    """The name of a new, empty namespace in `cluster`."""
    return trio.run(cluster._create_namespace)


@pytest_trio.trio_fixture  # type: ignore[untyped-decorator]
async def client(cluster: Cluster, namespace: str) -> AsyncIterator[Client]:
    """An administrator's client of `cluster`, whose default namespace is `namespace`."""
    async with connect(cluster.kubeconfig, namespace=namespace, field_manager="ktrio") as client:
        yield client


@pytest_trio.trio_fixture  # type: ignore[untyped-decorator]
async def proxy(cluster: Cluster) -> AsyncIterator[FaultProxy]:
    """A fault proxy in front of `cluster`.

    Connect with `proxy.kubeconfig` to go through it. The `client` fixture does not.
    """
    async with cluster.proxy() as proxy:
        yield proxy


@pytest.fixture(scope="session")
def node_cluster(pytestconfig: pytest.Config) -> Iterator[Cluster]:
    """A second cluster for the whole test run, with the real controllers and one stand-in node."""
    yield from _share(Cluster(controllers=True, nodes=1), pytestconfig)


@pytest.fixture
def node_namespace(node_cluster: Cluster) -> Iterator[str]:
    """The name of a new namespace in `node_cluster`. It is deleted after the test, pods first."""
    name = trio.run(node_cluster._create_namespace)
    yield name
    trio.run(node_cluster._delete_namespace, name)


@pytest_trio.trio_fixture  # type: ignore[untyped-decorator]
async def node_client(node_cluster: Cluster, node_namespace: str) -> AsyncIterator[Client]:
    """An administrator's client of `node_cluster`, whose default namespace is `node_namespace`."""
    async with connect(
        node_cluster.kubeconfig, namespace=node_namespace, field_manager="ktrio"
    ) as client:
        yield client


@pytest_trio.trio_fixture  # type: ignore[untyped-decorator]
async def node_proxy(node_cluster: Cluster) -> AsyncIterator[FaultProxy]:
    """A fault proxy in front of `node_cluster`."""
    async with node_cluster.proxy() as proxy:
        yield proxy
