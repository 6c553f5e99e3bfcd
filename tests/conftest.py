"""What every test shares: the public fixtures, a clean environment and the quick tier."""

import functools
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from ktrio.testing import Cluster

pytest_plugins = ["ktrio.testing.fixtures"]

settings.register_profile("ktrio", derandomize=True, deadline=None, database=None)
settings.load_profile("ktrio")

_PROXY_VARIABLES = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}
_CLUSTER_FIXTURES = {"cluster", "node_cluster"}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--quick", action="store_true", help="only the tests that need no cluster")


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
    # Many CI images set this, and then each of those programs compiles ktrio afresh.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def _needs_cluster(item: pytest.Item) -> bool:
    fixtures = _CLUSTER_FIXTURES.intersection(getattr(item, "fixturenames", ()))
    return bool(fixtures) or any(map(item.get_closest_marker, ("needs_server", "own_cluster")))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    slow = list(filter(_needs_cluster, items))
    if config.option.quick:
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not _needs_cluster(item)]
    else:
        # Short files go last, so that the workers finish together. Before them go those that need
        # a node, whose cluster uses CPU from its start to the end of the run. A folder's other
        # files stay side by side, so that a worker starts that folder's own cluster once.
        rank = {item.path: 0 for item in slow}
        rank |= {item.path: 1 for item in slow if "node_cluster" in item.fixturenames}
        items.sort(key=lambda item: rank.get(item.path, 2))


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
