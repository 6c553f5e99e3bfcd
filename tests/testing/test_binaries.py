import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ktrio.testing import Cluster, ClusterError, _binaries


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)


def test_kubebuilder_assets_replaces_the_download(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    (tmp_path / "kubectl").touch(mode=0o755)
    assert Cluster().binary("kubectl") == tmp_path / "kubectl"
    with pytest.raises(ClusterError, match="no executable etcd"), Cluster():
        pass


def test_an_unknown_program_is_refused():
    with pytest.raises(ValueError, match="kubectl"):
        Cluster().binary("helm")


def test_concurrent_callers_fetch_once(monkeypatch):
    fetches = []

    async def install(specs, prefix):
        fetches.append(specs)
        (prefix / "bin").mkdir(parents=True)
        time.sleep(0.1)  # noqa: ASYNC251
        (prefix / "bin" / "kubectl").touch()

    def fetch(_):
        return _binaries.find_binary("kubectl", "1.2.3").exists()

    monkeypatch.setattr(_binaries, "_install", install)
    with ThreadPoolExecutor(4) as pool:  # flock sets open files apart, not only processes
        assert all(pool.map(fetch, range(4)))
    assert fetches == [["kubernetes-client==1.2.3"]]


def test_a_failed_fetch_says_how_to_mend_it_and_is_not_cached(monkeypatch):
    async def install(specs, prefix):
        prefix.mkdir()
        raise OSError("no route")

    monkeypatch.setattr(_binaries, "_install", install)
    for _ in range(2):
        with pytest.raises(ClusterError, match=r"no route\n.*KUBEBUILDER_ASSETS"):
            Cluster().binary("kubectl")
