"""Fetch a page from the Service `web` with an ordinary HTTP client, through a forwarded port."""

# run by tests/streams/test_manual.py
import httpx
import trio

import ktrio
from ktrio.models.core_v1 import Service


async def main() -> None:
    async with ktrio.connect() as client, trio.open_nursery() as nursery:
        port = await nursery.start(ktrio.forward_port, client.resource(Service), "web", "http")
        async with httpx.AsyncClient(trust_env=False) as http:  # no proxy for loopback
            reply = await http.get(f"http://127.0.0.1:{port}/", timeout=60)
        print(reply.status_code, len(reply.content), "bytes")
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    trio.run(main)
