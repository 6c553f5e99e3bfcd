"""An HTTP/1.1 transport for httpx, on Trio's streams and the httptools parser.

httpx's stock transport costs more per chunk than decoding the event in it, warns under Trio when
a stream is left early, and drops the TLS name and keepalive behind a proxy. HTTP/2 is no way out:
there, an idle watch holds up the other streams of its connection.
"""

import ssl
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Self

import httptools
import httpx
import trio

from ktrio._core import open_hidden_nursery
from ktrio._transport._upgrade import STREAM_EXTENSION, SwitchedStream
from ktrio._transport.dialling import MAX_READ, tcp_below

#: The request extension that carries the `ssl.SSLContext` to connect with.
TLS_EXTENSION = "ktrio.tls"
#: The one that holds a function to call, once there is a connection to send the request on.
BEFORE_SEND_EXTENSION = "ktrio.before_send"
#: The path and query to send in place of the URL's. The name is httpcore's.
TARGET_EXTENSION = "target"

# Below the idle limits of common load balancers and NATs, which forget without telling.
_MAX_IDLE_SECONDS = 30.0
_MAX_HEAD_BYTES = 1 << 20
# Fits the socket's buffer, so it is sent whole whatever the server does.
_SMALL_REQUEST = 1 << 14
_MAX_EARLY_REPLY = 16 << 20

Dial = Callable[[ssl.SSLContext | None], Awaitable[trio.abc.Stream]]


class _Connection:
    def __init__(self, stream: trio.abc.Stream, tls: ssl.SSLContext | None) -> None:
        self.stream = stream
        self.tls = tls
        self.idle_since = 0.0
        self.tcp = tcp_below(stream)

    def is_stale(self) -> bool:
        # An idle connection has nothing to read but its close.
        idle = trio.current_time() - self.idle_since
        return idle > _MAX_IDLE_SECONDS or self.tcp.socket.is_readable()

    def close(self) -> None:
        # Without TLS's goodbye, which HTTP does not need: this can neither block nor be cancelled.
        self.tcp.socket.close()


class ResponseParser:
    """Bytes in, one response out. The `on_` methods are httptools' callbacks."""

    def __init__(self, *, has_body: bool = True) -> None:
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self.complete = False
        self.reusable = False
        #: After a 101, the bytes of the new protocol that were fed along with the headers.
        self.after_upgrade: bytes | None = None
        self._has_body = has_body
        #: Bytes since the last of the body: headers, or trailers, which the parser also collects.
        self._head_bytes = 0
        self._parts: list[bytes] = []
        self.on_body = self._parts.append
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)

    def on_message_begin(self) -> None:
        if self.complete:
            raise ValueError("data after the response")

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # else a trailer
            self.headers.append((name, value.strip()))

    def on_headers_complete(self) -> None:
        assert self._parser is not None
        status = self._parser.get_status_code()
        if status == 101:
            self.status, self.complete = status, True
        elif status < 200:
            self.headers.clear()  # an interim response; the real one follows
        else:
            self.status = status
            self.complete = not self._has_body

    def on_message_complete(self) -> None:
        assert self._parser is not None
        if self.status:
            self.complete = True
            self.reusable = self.status >= 200 and self._parser.should_keep_alive()

    def feed(self, data: bytes) -> None:
        """Take the next bytes from the connection; `b""` is its end."""
        assert self._parser is not None
        if not data:
            self._end()
            return
        parts = len(self._parts)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.reusable = False
            if isinstance(error, httptools.HttpParserUpgrade):
                self.after_upgrade = data[error.args[0] :]
            if not self.complete:
                raise httpx.RemoteProtocolError("the reply is not valid HTTP/1.1") from None
        if len(self._parts) > parts:
            self._head_bytes = 0
        elif not self.complete:
            self._head_bytes += len(data)
            if self._head_bytes > _MAX_HEAD_BYTES:
                raise httpx.RemoteProtocolError("the reply's headers are over 1 MiB")

    def _end(self) -> None:
        if not self.status:
            raise httpx.RemoteProtocolError("the connection closed without a reply")
        names = {name.lower() for name, _ in self.headers}
        if names & {b"content-length", b"transfer-encoding"}:
            raise httpx.RemoteProtocolError("the connection closed in the middle of the reply")
        self.complete = True

    def take_body(self) -> bytes:
        """The body bytes that arrived since the last call."""
        body = b"".join(self._parts)
        self._parts.clear()
        return body

    def close(self) -> None:
        self._parser = None  # it refers back to us


class Exchange(httpx.AsyncByteStream):
    """One request and its reply. No generator, so leaving early leaves nothing to finalize."""

    def __init__(
        self, connection: _Connection, parser: ResponseParser, keep: Callable[[_Connection], None]
    ) -> None:
        self._connection = connection
        self._parser = parser
        self._keep = keep
        self._sent = True
        self._closed = False

    async def begin(self, request: bytes) -> None:
        if len(request) > _SMALL_REQUEST:
            await self._send_while_reading(request)
            return
        self._connection.tcp.hurry()
        try:
            await self._connection.stream.send_all(request)
        except trio.BrokenResourceError as error:
            raise httpx.WriteError(_broken(error)) from error
        while not self._parser.status:
            await self._read()
        if not self._parser.complete:
            self._connection.tcp.hurry()  # the server writes a reply in parts, but all at once

    async def _send_while_reading(self, request: bytes) -> None:
        """A server that refuses a large request answers at once, and hangs up on the rest."""
        self._sent = False

        async def send() -> None:
            with suppress(trio.BrokenResourceError):  # the reading side will tell
                await self._connection.stream.send_all(request)
                self._sent = True

        async with open_hidden_nursery() as nursery:
            nursery.start_soon(send)
            # To the end while sending lasts, since a TLS stream is useless once a write was
            # cancelled. Whoever reads the rest of a long body sets its limit.
            received = 0
            while not self._parser.complete:
                if self._parser.status and (self._sent or received > _MAX_EARLY_REPLY):
                    break
                received += await self._read()
            nursery.cancel_scope.cancel()

    async def _read(self) -> int:
        try:
            data = await self._connection.stream.receive_some(MAX_READ)
        except trio.BrokenResourceError as error:
            raise httpx.ReadError(_broken(error)) from error
        self._parser.feed(bytes(data))
        return len(data)

    def gather_bursts(self) -> None:
        """For a body that goes on and on, in small parts."""
        self._connection.tcp.gathers_bursts = True

    async def next_in_burst(self) -> bytes | None:
        """More of the body, if a burst brings it within milliseconds. It needs no deadline."""
        tcp = self._connection.tcp
        if not tcp.in_burst:
            return None
        tcp.waits = False
        try:
            return await self.__anext__()
        except (trio.WouldBlock, StopAsyncIteration):
            return None
        finally:
            tcp.waits = True

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        while not (body := self._parser.take_body()):
            if self._parser.complete:
                raise StopAsyncIteration
            await self._read()
        return body

    async def aclose(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._parser.close()
        self._connection.tcp.gathers_bursts = False
        if self._parser.reusable and self._sent:
            self._keep(self._connection)
        else:
            self._connection.close()


def _broken(error: trio.BrokenResourceError) -> str:
    cause: BaseException = error
    while cause.__cause__ is not None:
        cause = cause.__cause__
    return f"the connection broke ({cause or type(cause).__name__})"


class Http1Transport(httpx.AsyncBaseTransport):
    """Requests to one server, on connections that are kept for a short while."""

    def __init__(self, dial: Dial) -> None:
        self._dial = dial
        self._idle: deque[_Connection] = deque()
        self._closed = False

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        assert isinstance(request.stream, httpx.ByteStream)
        target = request.extensions.get(TARGET_EXTENSION) or request.url.raw_path
        lines = [b"%s %s HTTP/1.1" % (request.method.encode(), target)]
        lines += [b"%s: %s" % header for header in request.headers.raw]
        message = b"\r\n".join([*lines, b"", *request.stream])

        tls = request.extensions.get(TLS_EXTENSION)
        connection = self._take_idle(tls) or _Connection(await self._dial(tls), tls)
        parser = ResponseParser(has_body=request.method != "HEAD")
        exchange = Exchange(connection, parser, self._keep)
        try:
            if before_send := request.extensions.get(BEFORE_SEND_EXTENSION):
                before_send()
            await exchange.begin(message)
        except BaseException:
            await exchange.aclose()
            raise
        response = httpx.Response(parser.status, headers=parser.headers, stream=exchange)
        if parser.after_upgrade is not None:
            switched = SwitchedStream(connection.stream, parser.after_upgrade)
            response.extensions[STREAM_EXTENSION] = switched
        return response

    def _take_idle(self, tls: ssl.SSLContext | None) -> _Connection | None:
        while len(self._idle) > 1 and self._idle[0].is_stale():
            self._idle.popleft().close()
        while self._idle:
            connection = self._idle.pop()
            # A connection keeps the client certificate that it was opened with.
            if connection.tls is tls and not connection.is_stale():
                return connection
            connection.close()
        return None

    def _keep(self, connection: _Connection) -> None:
        connection.idle_since = trio.current_time()
        self._idle.append(connection)
        if self._closed:
            self.close_idle()

    def close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    async def aclose(self) -> None:
        self._closed = True
        self.close_idle()
