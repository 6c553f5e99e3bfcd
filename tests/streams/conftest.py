import math

import pytest

import ktrio
from ktrio.models.core_v1 import Pod
from tests.streams.support import Node


@pytest.fixture
def node(node_cluster, node_client):
    return Node(node_client.resource(Pod), node_cluster.nodes)


@pytest.fixture
async def web(node):
    """The pods, among them a running one called `web`."""
    await node.start()
    return node.pods


def _behind_gateway(cluster, proxy, namespace):
    if cluster.version < (1, 30):
        pytest.skip("needs Kubernetes 1.30")
    proxy.respond(403, body="", times=math.inf, match=lambda request: request.method == "POST")
    return ktrio.connect(proxy.kubeconfig, namespace=namespace)


@pytest.fixture
async def gated(node_cluster, node_proxy, node_namespace):
    """The pods, behind a gateway that passes only WebSocket."""
    async with _behind_gateway(node_cluster, node_proxy, node_namespace) as client:
        yield client.resource(Pod)


@pytest.fixture(params=["direct", "gated"])
async def either(request, web, node_cluster, node_proxy):
    """`web`, reached in each way."""
    if request.param == "direct":
        yield web
    else:
        async with _behind_gateway(node_cluster, node_proxy, web.namespace) as client:
            yield client.resource(Pod)
