"""What every test shares: the public fixtures, a clean environment and the quick tier."""

import functools
import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import pytest
import trio
from hypothesis import settings

from ktrio.testing import Cluster
from tests.testing.helpers import http

pytest_plugins = ["ktrio.testing.fixtures"]

settings.register_profile("ktrio", derandomize=True, deadline=None, database=None)
settings.load_profile("ktrio")

_PROXY_VARIABLES = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}
_CLUSTER_FIXTURES = {"cluster", "node_cluster"}
_MAKERS_OF_PODS = {
    "apps/v1": ["daemonsets", "deployments", "replicasets", "statefulsets"],
    "batch/v1": ["cronjobs", "jobs"],
}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--quick", action="store_true", help="only the tests that need no cluster")
    parser.addoption("--large", action="store_true", help="only the `sized` tests, at full size")


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "needs_server(major, minor): skip if the API server is older than this",
        "own_cluster: starts a cluster without a fixture, so is not in the quick tier",
    ):
        config.addinivalue_line("markers", marker)
    # A shell's background job ignores SIGINT, and so would each program that a test starts.
    # Those do not inherit a handler: they get the default.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    # Many CI images set this, and then each worker and each of those programs compiles afresh.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False


@pytest.hookimpl(wrapper=True)
def pytest_collection() -> Iterator[None]:
    """What is collected lives to the end, so the garbage collector need never look at it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def _needs_cluster(item: pytest.Item) -> bool:
    fixtures = _CLUSTER_FIXTURES.intersection(getattr(item, "fixturenames", ()))
    return bool(fixtures) or any(map(item.get_closest_marker, ("needs_server", "own_cluster")))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.option.large:
        config.hook.pytest_deselected(items=[i for i in items if "sized" not in i.fixturenames])
        items[:] = [item for item in items if "sized" in item.fixturenames]
    slow = list(filter(_needs_cluster, items))
    if config.option.quick:
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not _needs_cluster(item)]
    else:
        # Short files go last, so that the workers finish together. Before them go those that need
        # a node, whose cluster uses CPU from its start to the end of the run.
        rank = {item.path: 0 for item in slow}
        rank |= {item.path: 1 for item in slow if "node_cluster" in item.fixturenames}
        # The manual's tests take longest, so they are the first of their rank.
        items.sort(key=lambda item: (rank.get(item.path, 2), item.path.name != "test_docs.py"))


@pytest.fixture(scope="session", autouse=True)
def _no_cluster_when_quick(pytestconfig: pytest.Config) -> Iterator[None]:
    """A test that makes its own `Cluster` shows that only when it runs."""

    @functools.wraps(Cluster.__enter__)
    def skip(self):
        pytest.skip("starts a cluster")

    @functools.wraps(Cluster.__aenter__)
    async def skip_async(self):
        skip(self)

    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.option.quick:
            patch.setattr(Cluster, "__enter__", skip)
            patch.setattr(Cluster, "__aenter__", skip_async)
        yield


@pytest.fixture
def sized(pytestconfig: pytest.Config) -> Callable[[int, int], int]:
    """`sized(small, large)` is the size of a test that `make soak` runs for longer."""
    return lambda small, large: large if pytestconfig.option.large else small


@pytest.fixture
def node_namespace(node_cluster: Cluster) -> Iterator[str]:
    """As the public one, but it stays if it can make no pod.

    Kubernetes takes some 70 requests to delete a namespace, which is more than most tests make.
    """

    async def clear() -> None:
        await node_cluster.start()
        async with http(node_cluster) as api:
            for version, plurals in _MAKERS_OF_PODS.items():
                for plural in plurals:
                    reply = await api.get(f"/apis/{version}/namespaces/{name}/{plural}")
                    if reply.raise_for_status().json()["items"]:
                        return await node_cluster._delete_namespace(name)
            reply = await api.delete(f"/api/v1/namespaces/{name}/pods?gracePeriodSeconds=0")
            reply.raise_for_status()

    name = trio.run(node_cluster._create_namespace)
    yield name
    trio.run(clear)


@pytest.fixture(scope="session")
def _empty_kubeconfig(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("kube") / "config"
    path.touch()
    return path


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch: pytest.MonkeyPatch, _empty_kubeconfig: Path) -> None:
    """No test may find the developer's own cluster, or leave loopback through their proxy."""
    monkeypatch.setenv("KUBECONFIG", str(_empty_kubeconfig))
    proxies = {k: v for k, v in os.environ.items() if k.upper() in _PROXY_VARIABLES}
    for name in list(os.environ):
        if name in proxies or name.startswith("KUBERNETES_SERVICE_"):
            monkeypatch.delenv(name)
    if proxies:  # a first download of a binary still needs them
        monkeypatch.setattr(Cluster, "binary", mock.patch.dict(os.environ, proxies)(Cluster.binary))


@pytest.fixture(autouse=True)
def _skip_on_older_server(request: pytest.FixtureRequest) -> None:
    for marker in request.node.iter_markers("needs_server"):
        name = "node_cluster" if "node_cluster" in request.fixturenames else "cluster"
        if request.getfixturevalue(name).version < marker.args:
            pytest.skip("needs Kubernetes {}.{}".format(*marker.args))
