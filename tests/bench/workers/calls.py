"""Create, get and apply pods with each client."""

import asyncio
import json
import os

from tests.bench import pods
from tests.bench.workers.meter import Meter

_WARM_UP = 5


def _bodies(count, namespace):
    for index in range(_WARM_UP + count):
        pod = json.loads(pods.encode("default", index, 1))
        kept = {key: pod["metadata"][key] for key in ("name", "labels", "annotations")}
        metadata = kept | {"namespace": namespace}
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]}


async def _measure(objects, **verbs):
    figures = {}
    for verb, call in verbs.items():
        for part in (objects[:_WARM_UP], objects[_WARM_UP:]):
            meter = Meter()
            for pod in part:
                name = pod.metadata.name
                assert (await call(pod, name)).metadata.name == name
        figures[verb] = meter.read()["cpu"]
    return figures


async def ktrio(namespace, count):
    import ktrio
    from ktrio.models.core_v1 import Pod

    async with ktrio.connect(namespace=namespace, field_manager="bench") as client:
        collection = client.resource(Pod)
        return await _measure(
            [ktrio.from_dict(Pod, body) for body in _bodies(count, namespace)],
            create=lambda pod, _: collection.create(pod),
            get=lambda _, name: collection.get(name),
            first=lambda pod, _: collection.apply(pod),
            apply=lambda pod, _: collection.apply(pod),
        )


async def lightkube(namespace, count):
    from lightkube import AsyncClient
    from lightkube.resources.core_v1 import Pod

    client = AsyncClient(namespace=namespace, field_manager="bench")
    figures = await _measure(
        [Pod.from_dict(body) for body in _bodies(count, namespace)],
        create=lambda pod, _: client.create(pod),
        get=lambda _, name: client.get(Pod, name),
        first=lambda pod, _: client.apply(pod),
        apply=lambda pod, _: client.apply(pod),
    )
    await client.close()
    return figures


def kubex(namespace, count):
    from kubex.api import Api
    from kubex.client import create_client
    from kubex.core.patch import ApplyPatch
    from kubex.k8s.v1_34.core.v1.pod import Pod

    async def main():
        async with await create_client() as client:  # on aiohttp, the quicker of its two
            api = Api(Pod, client=client, namespace=namespace)

            def apply(pod, name):
                return api.patch(name, ApplyPatch(pod), field_manager="bench")

            return await _measure(
                [Pod.model_validate(body) for body in _bodies(count, namespace)],
                create=lambda pod, _: api.create(pod, field_manager="bench"),
                get=lambda _, name: api.get(name),
                first=apply,
                apply=apply,
            )

    return asyncio.run(main())


def kubesdk(namespace, count):
    """It has no server-side apply."""
    from kube_models.api_v1.io.k8s.api.core.v1 import Pod
    from kubesdk import create_k8s_resource, get_k8s_resource, login
    from kubesdk.login import KubeConfig

    async def main():
        await login(KubeConfig(path=os.environ["KUBECONFIG"]))
        return await _measure(
            [Pod.from_dict(body) for body in _bodies(count, namespace)],
            create=lambda pod, _: create_k8s_resource(pod),
            get=lambda _, name: get_k8s_resource(Pod, name, namespace),
        )

    return asyncio.run(main())
