import os

import pytest
import trustme

from tests.config.helpers import Plugin


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """No test sees the developer's kubeconfig, proxy or pod."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("KUBERNETES_SERVICE_"):
            monkeypatch.delenv(name)
    monkeypatch.delenv("POD_NAMESPACE", raising=False)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))


@pytest.fixture(scope="session")
def ca():
    return trustme.CA()


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path / "plugin")
