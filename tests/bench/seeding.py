"""Put objects on the real server."""

import trio

import ktrio
from ktrio.models.core_v1 import Namespace, Pod
from tests.bench import pods


def seeded(bench, count):
    """A new namespace with `count` pods, each labelled `step=0`."""
    namespace = bench.new_name()
    trio.run(_seed, bench.cluster.kubeconfig, namespace, count)
    return namespace


async def _seed(kubeconfig, namespace, count):
    indexes = iter(range(count))

    async def create(collection):
        for index in indexes:
            pod = pods.sample()
            del pod["status"]  # a create ignores it, and an older server warns of its new fields
            for key in ("namespace", "uid", "resourceVersion"):
                del pod["metadata"][key]
            pod["metadata"]["name"] = pods.name_of(index)
            pod["metadata"]["labels"]["step"] = "0"
            await collection.create(pod)

    async with ktrio.connect(kubeconfig, namespace=namespace) as client:
        await client.resource(Namespace).create({"metadata": {"name": namespace}})
        async with trio.open_nursery() as nursery:
            for _ in range(4):
                nursery.start_soon(create, client.resource(Pod))
