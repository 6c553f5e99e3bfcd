"""Print what changed since the last run, deletions included, however long ago that was."""

from pathlib import Path

import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap

SAVED = Path("configmaps.token")


async def main(token: bytes | None) -> bytes:
    async with (
        ktrio.connect() as client,
        ktrio.watch(client.resource(ConfigMap), resume=token) as events,
    ):
        with trio.move_on_after(2):
            async for event in events:
                print(event.type, event.object.metadata.name)
        # It covers exactly the events that the loop received.
        return events.resume_token()


token = trio.run(main, SAVED.read_bytes() if SAVED.exists() else None)
draft = SAVED.with_suffix(".new")
draft.write_bytes(token)
draft.replace(SAVED)  # atomic, so a crash never leaves half a token
