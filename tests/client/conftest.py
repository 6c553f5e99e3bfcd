import json

import pytest
import trio

import ktrio


@pytest.fixture
def kubectl_apply(cluster, namespace, tmp_path):
    async def run(objects, *flags):
        command = [cluster.binary("kubectl"), "--kubeconfig", cluster.kubeconfig, "-n", namespace]
        command += ["--cache-dir", tmp_path, "apply", "--validate=false", "-f", "-", *flags]
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        await trio.run_process(command, stdin=text.encode(), capture_stdout=True)

    return run


@pytest.fixture
async def recorded(proxy, namespace):
    """A client whose requests show in `proxy.requests`."""
    async with ktrio.connect(proxy.kubeconfig, namespace=namespace, field_manager="us") as client:
        yield client
