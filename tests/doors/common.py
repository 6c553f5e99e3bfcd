import asyncio
import threading
import time

import ktrio
from ktrio.models.core_v1 import ConfigMap

CONFIG = ktrio.Config(server="http://127.0.0.1:1", namespace="ns")
PATIENCE = 30


def scripted(script, door=ktrio.blocking):
    return door.connect(CONFIG, transport=script, field_manager="test")


def on_asyncio(script, test):
    """Runs `test(configmaps)` through the asyncio door."""

    async def main():
        async with asyncio.timeout(3 * PATIENCE), scripted(script, ktrio.aio) as client:
            return await test(client.resource(ConfigMap))

    return asyncio.run(main())


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def name_of(event):
    return event.object.metadata.name


def trio_threads():
    return {thread for thread in threading.enumerate() if thread.name == "ktrio"}
