"""Follow three kinds in one loop, until Ctrl-C: each watch sends to a clone of one channel."""

import trio

import ktrio


async def main() -> None:
    send, receive = trio.open_memory_channel[ktrio.Event[ktrio.Resource]](0)
    async with ktrio.connect() as client, trio.open_nursery() as nursery:
        with send:
            for name in ("configmaps", "services", "deployments"):
                await nursery.start(ktrio.watch(client.resource(name)).send_to, send.clone())
        async for event in receive:
            print(event.type, event.object.kind, event.object.metadata.name, flush=True)


try:
    trio.run(main)
except* KeyboardInterrupt:
    pass
