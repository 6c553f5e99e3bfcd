"""ASGI, for an application that gives one whole response to each request."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, TypeAlias
from urllib.parse import parse_qsl

import attrs

Scope: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send: TypeAlias = Callable[[MutableMapping[str, Any]], Awaitable[None]]


@attrs.frozen
class Response:
    status: int
    body: bytes = attrs.field(repr=False)
    content_type: str = "text/plain; charset=utf-8"
    allow: str = ""
    """The methods that a 405 has to name."""


class Refusal(Exception):
    """Ends a request with an HTTP error."""

    def __init__(self, status: int, reason: str, *, allow: str = "") -> None:
        super().__init__(reason)
        self.response = Response(status, f"{reason}\n".encode(), allow=allow)


class Request:
    def __init__(self, scope: Scope, receive: Receive) -> None:
        self._method: str = scope["method"]
        self._receive = receive
        # Under a prefix in another application, the path still holds the prefix.
        self.path: str = scope["path"].removeprefix(scope.get("root_path", ""))
        self.query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
        self.headers = {k.decode("latin-1"): v.decode("latin-1") for k, v in scope["headers"]}

    def require(self, *methods: str) -> None:
        if self._method not in methods:
            raise Refusal(405, f"use {methods[0]}", allow=", ".join(methods))

    async def read(self, limit: int) -> bytes:
        """The body. One of more than `limit` bytes is refused as soon as that is known."""
        too_large = Refusal(413, f"the body is larger than {limit} bytes")
        if int(self.headers.get("content-length", 0)) > limit:
            raise too_large
        body = bytearray()
        while True:
            message = await self._receive()
            if message["type"] != "http.request":
                raise Refusal(400, "the connection closed before the end of the body")
            body += message.get("body", b"")
            if len(body) > limit:
                raise too_large
            if not message.get("more_body"):
                return bytes(body)


async def answer(
    respond: Callable[[Request], Awaitable[Response]], scope: Scope, receive: Receive, send: Send
) -> None:
    """Be the ASGI application that `respond` describes."""
    if scope["type"] == "lifespan":
        for _ in ("startup", "shutdown"):
            await send({"type": f"{(await receive())['type']}.complete"})
        return
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
        return
    try:
        response = await respond(Request(scope, receive))
    except Refusal as refusal:
        response = refusal.response
    headers = {
        "content-type": response.content_type,
        "content-length": str(len(response.body)),
        "allow": response.allow,
    }
    encoded = [(name.encode(), value.encode()) for name, value in headers.items() if value]
    await send({"type": "http.response.start", "status": response.status, "headers": encoded})
    await send({"type": "http.response.body", "body": response.body})
