"""Three ways to stop a watch. None leaves a task or a connection behind."""

import trio

import ktrio
from ktrio.models.core_v1 import Namespace


async def main() -> None:
    async with ktrio.connect() as client:
        namespaces = client.resource(Namespace)

        # A cancel scope ends the loop.
        with trio.move_on_after(1):
            async for event in ktrio.watch(namespaces):
                print("within a second:", event.object.metadata.name)

        # Leaving the block closes the connection at once.
        async with ktrio.watch(namespaces) as events:
            async for event in events:
                if event.object.metadata.name == "default":
                    print("found it")
                    break

        # A timeout around one event ends only the wait. The watch goes on, and loses nothing.
        async with ktrio.watch(namespaces.with_name("default")) as events:
            for _ in range(2):
                with trio.move_on_after(0.5) as waiting:
                    print((await anext(events)).type)
                if waiting.cancelled_caught:
                    print("quiet for half a second")


trio.run(main)
