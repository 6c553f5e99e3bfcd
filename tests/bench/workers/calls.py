"""Create, get and apply pods with each client."""

import json

from tests.bench import pods
from tests.bench.workers.meter import Meter

_WARM_UP = 5


def _bodies(count):
    for index in range(_WARM_UP + count):
        pod = json.loads(pods.encode("default", index, 1))
        kept = {key: pod["metadata"][key] for key in ("name", "labels", "annotations")}
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": kept, "spec": pod["spec"]}


async def _measure(objects, **verbs):
    figures = {}
    for verb, call in verbs.items():
        for part in (objects[:_WARM_UP], objects[_WARM_UP:]):
            meter = Meter()
            for pod in part:
                assert (await call(pod)).metadata.name == pod.metadata.name
        figures[verb] = meter.read()["cpu"]
    return figures


async def ktrio(namespace, count):
    import ktrio
    from ktrio.models.core_v1 import Pod

    async with ktrio.connect(namespace=namespace, field_manager="bench") as client:
        collection = client.resource(Pod)
        return await _measure(
            [ktrio.from_dict(Pod, body) for body in _bodies(count)],
            create=collection.create,
            get=lambda pod: collection.get(pod.metadata.name),
            first=collection.apply,
            apply=collection.apply,
        )


async def lightkube(namespace, count):
    from lightkube import AsyncClient
    from lightkube.resources.core_v1 import Pod

    client = AsyncClient(namespace=namespace, field_manager="bench")
    figures = await _measure(
        [Pod.from_dict(body) for body in _bodies(count)],
        create=client.create,
        get=lambda pod: client.get(Pod, pod.metadata.name),
        first=client.apply,
        apply=client.apply,
    )
    await client.close()
    return figures
