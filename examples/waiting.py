"""Wait for a Pod that does not exist yet to be ready, and then for it to be gone."""

import trio

import ktrio
from ktrio import conditions
from ktrio.models.core_v1 import Pod

NAME = "example-waiting"


async def start(pods: ktrio.Collection[Pod]) -> None:
    spec = {"containers": [{"name": "web", "image": "nginx"}]}
    await pods.create({"metadata": {"name": NAME}, "spec": spec})
    # A kubelet's job. It is done here so that the example also runs on a cluster with no nodes.
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    await pods.patch_strategic(NAME, {"status": status}, subresource="status")


async def main() -> None:
    async with ktrio.connect() as client:
        pods = client.resource(Pod)
        with trio.fail_after(120):  # a deadline is a cancel scope
            async with trio.open_nursery() as nursery:
                nursery.start_soon(start, pods)
                pod = await ktrio.wait_for(pods, NAME, conditions.ready())
            print(pod.metadata.name, "is ready")

            await pods.delete(pod)
            await ktrio.wait_for(pods, pod, conditions.deleted())
            print(pod.metadata.name, "is gone")


if __name__ == "__main__":
    trio.run(main)
