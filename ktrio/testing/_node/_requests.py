"""The node's requests to the API server, which may be down for any time."""

import json
import time
from typing import Any

import trio

from ktrio._client import Client
from ktrio._core import KtrioError, is_transient

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"


async def request(
    client: Client, method: str, path: str, body: object = None, media: str = "application/json"
) -> Any:
    content = None if body is None else json.dumps(body).encode()
    headers = {"content-type": media, "user-agent": "kubelet"}  # names the fields' manager
    while True:
        try:
            reply = await client.raw(method, path, content=content, headers=headers)
        except KtrioError as error:
            if not is_transient(error):
                raise
            await trio.sleep(0.5)
        else:
            return reply.json()


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
