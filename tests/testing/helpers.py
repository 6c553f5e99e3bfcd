"""Plain httpx against the cluster, so that these tests do not depend on ktrio's client."""

import json
import ssl
from contextlib import asynccontextmanager

import httpx
import trio
import yaml


def http(cluster, kubeconfig=None) -> httpx.AsyncClient:
    config = yaml.safe_load((kubeconfig or cluster.kubeconfig).read_text())
    return httpx.AsyncClient(
        base_url=config["clusters"][0]["cluster"]["server"],
        headers={"Authorization": f"Bearer {config['users'][0]['user']['token']}"},
        verify=ssl.create_default_context(cafile=cluster.ca_file),
        trust_env=False,
        timeout=30,
    )


def configmaps(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps"


async def create(api, namespace: str, name: str, size: int = 1) -> str:
    """Create a ConfigMap and return its resourceVersion."""
    body = {"metadata": {"name": name}, "data": {"k": "x" * size}}
    response = await api.post(configmaps(namespace), json=body)
    return response.raise_for_status().json()["metadata"]["resourceVersion"]


async def until(condition) -> None:
    with trio.fail_after(30):
        while not condition():  # noqa: ASYNC110
            await trio.sleep(0.005)


class Stream:
    """A watch's bytes so far, and how it ended: None, "clean" or "broken"."""

    def __init__(self) -> None:
        self.data = b""
        self.end = None

    @property
    def names(self) -> list[str]:
        lines = self.data.split(b"\n")[:-1]
        return [json.loads(line)["object"]["metadata"]["name"] for line in lines]

    async def read(self, api, path, params, task_status) -> None:
        async with api.stream("GET", path, params=params) as response:
            response.raise_for_status()
            task_status.started()
            try:
                async for data in response.aiter_raw():
                    self.data += data
                self.end = "clean"
            except httpx.TransportError:
                self.end = "broken"


@asynccontextmanager
async def watching(api, namespace: str):
    path = configmaps(namespace)
    version = (await api.get(path)).json()["metadata"]["resourceVersion"]
    stream = Stream()
    async with trio.open_nursery() as nursery:
        await nursery.start(stream.read, api, path, {"watch": "true", "resourceVersion": version})
        yield stream
        nursery.cancel_scope.cancel()
