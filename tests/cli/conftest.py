import pytest

from ktrio.models.core_v1 import ConfigMap


@pytest.fixture
def watch(cluster, namespace, monkeypatch):
    """The start of a command line that watches the test's ConfigMaps."""
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    return ["watch", "cm", "-n", namespace]


@pytest.fixture
async def configmaps(client):
    return client.resource(ConfigMap)
