"""Each client's ordinary watch loop, with default settings, configured by `KUBECONFIG`.

Each function feeds the pods of `reader.namespace` to `reader.take` until that returns true, for
each reader in turn. Imports are local, so that a process holds one client only. ktrio and
lightkube start from `reader.since`, if there is one.
"""

import os
from contextlib import aclosing
from functools import partial
from pathlib import Path


def _ktrio(readers, *, counts_resume=False):
    import trio

    import ktrio
    from ktrio.models.core_v1 import Pod

    def skip_resume(reader, notice):
        if isinstance(notice, ktrio.notices.Connected):
            reader.start()

    async def main():
        async with ktrio.connect() as client:
            for reader in readers:
                # A token and not a bare version, so that it does all of its usual bookkeeping.
                token = reader.since and Path(reader.since["token_file"]).read_bytes()
                on_notice = partial(skip_resume, reader) if token and not counts_resume else None
                pods = client.resource(Pod).in_namespace(reader.namespace)
                events = ktrio.watch(pods, resume=token, on_notice=on_notice)
                reader.start()
                async for event in events:
                    if reader.take(event.object):
                        break

    trio.run(main)


def _lightkube(readers):
    import trio
    from lightkube import AsyncClient
    from lightkube.resources.core_v1 import Pod

    async def main():
        client = AsyncClient()
        for reader in readers:
            version = reader.since and reader.since["version"]
            watch = client.watch(Pod, namespace=reader.namespace, resource_version=version)
            async with aclosing(watch) as events:
                reader.start()
                async for _, pod in events:
                    if reader.take(pod):
                        break
        await client.close()

    trio.run(main)


def _kubernetes(readers):
    from kubernetes import client, config, watch

    config.load_kube_config(os.environ["KUBECONFIG"])
    api = client.CoreV1Api()
    for reader in readers:
        events = watch.Watch().stream(api.list_namespaced_pod, reader.namespace)
        reader.start()
        for event in events:
            if reader.take(event["object"]):
                break
        events.close()


def _kubernetes_asyncio(readers):
    import asyncio

    from kubernetes_asyncio import client, config, watch

    async def main():
        await config.load_kube_config(os.environ["KUBECONFIG"])
        async with client.ApiClient() as session:
            api = client.CoreV1Api(session)
            for reader in readers:
                async with watch.Watch().stream(
                    api.list_namespaced_pod, reader.namespace
                ) as events:
                    reader.start()
                    async for event in events:
                        if reader.take(event["object"]):
                            break

    asyncio.run(main())


def _kr8s(readers):
    import asyncio

    import kr8s.asyncio

    async def main():
        api = await kr8s.asyncio.api(kubeconfig=os.environ["KUBECONFIG"])
        for reader in readers:
            async with aclosing(api.watch("pods", namespace=reader.namespace)) as events:
                reader.start()
                async for _, pod in events:
                    if reader.take(pod):
                        break

    asyncio.run(main())


FOLLOW = {
    "ktrio": _ktrio,
    "ktrio, with its resume": partial(_ktrio, counts_resume=True),
    "lightkube": _lightkube,
    "kubernetes": _kubernetes,
    "kubernetes_asyncio": _kubernetes_asyncio,
    "kr8s": _kr8s,
}
