"""Print every change to the ConfigMaps of the current namespace, until Ctrl-C."""

from contextlib import suppress

import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap


async def main() -> None:
    async with ktrio.connect() as client:
        async for event in ktrio.watch(client.resource(ConfigMap)):
            print(event.type, event.object.metadata.name, sorted(event.object.data), flush=True)


with suppress(KeyboardInterrupt):
    trio.run(main)
