"""The cluster's own few requests. They avoid ktrio's client, which may be what is under test."""

import ssl
from typing import Any

import httpx
import trio

from ktrio.testing._errors import ClusterError


class Endpoint:
    def __init__(self, url: str, context: ssl.SSLContext, token: str | None = None) -> None:
        self.url = url
        self._context = context
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    async def answers(self, path: str) -> bool:
        """Whether a GET succeeds just now."""
        try:
            return (await self._send("GET", path, None)).is_success
        except httpx.TransportError:
            return False

    async def call(self, method: str, path: str, body: object = None, *, allow: int = 0) -> Any:
        """The JSON of a reply that is a success or has the status `allow`."""
        try:
            response = await self._send(method, path, body)
        except httpx.TransportError as error:
            raise ClusterError(f"{method} {self.url}{path}: {error}") from error
        if not response.is_success and response.status_code != allow:
            raise ClusterError(f"{method} {self.url}{path}: {response.text.strip()}")
        return response.json()

    async def _send(self, method: str, path: str, body: object) -> httpx.Response:
        def send() -> httpx.Response:
            with httpx.Client(verify=self._context, trust_env=False, timeout=30) as client:
                return client.request(method, self.url + path, json=body, headers=self._headers)

        # In a thread because httpx's async client leaks its socket if cancelled in the handshake.
        return await trio.to_thread.run_sync(send, abandon_on_cancel=True)
