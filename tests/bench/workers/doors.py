"""A watch through each door, and a `get` from synchronous code."""

import asyncio
import os
import statistics
import time

from tests.bench import pods
from tests.bench.workers import events
from tests.bench.workers.clients import FOLLOW
from tests.bench.workers.meter import Meter

_WARM_UP = 5


def _blocking(readers):
    import ktrio
    from ktrio.models.core_v1 import Pod

    with ktrio.blocking.connect() as client:
        for reader in readers:
            watch = ktrio.blocking.watch(client.resource(Pod).in_namespace(reader.namespace))
            reader.start()
            for event in watch:
                if reader.take(event.object):
                    break


def _aio(readers):
    import ktrio
    from ktrio.models.core_v1 import Pod

    async def main():
        async with ktrio.aio.connect() as client:
            for reader in readers:
                watch = ktrio.aio.watch(client.resource(Pod).in_namespace(reader.namespace))
                reader.start()
                async for event in watch:
                    if reader.take(event.object):
                        break

    asyncio.run(main())


def consume(**job):
    """`events.consume`, whose `client` may also be a door."""
    FOLLOW.update({"ktrio.blocking": _blocking, "ktrio.aio": _aio})
    return events.consume(**job)


def get(client, namespace, count):
    if client == "kubernetes":
        import kubernetes

        kubernetes.config.load_kube_config(os.environ["KUBECONFIG"])
        api = kubernetes.client.CoreV1Api()

        def fetch(name):
            return api.read_namespaced_pod(name, namespace)
    else:
        import ktrio
        from ktrio.models.core_v1 import Pod

        fetch = ktrio.blocking.connect(namespace=namespace).resource(Pod).get

    name = pods.name_of(0)
    for size in (_WARM_UP, count):
        meter, times = Meter(), []
        for _ in range(size):
            began = time.perf_counter()
            pod = fetch(name)
            assert (pod.metadata.name, bool(pod.status.phase)) == (name, True)
            times.append(time.perf_counter() - began)
    return {"cpu": meter.read()["cpu"] / count, "time": statistics.median(times)}
