"""The three verbs: request, open a stream, open an upgrade."""

import math
import ssl
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, nullcontext
from typing import NewType

import attrs
import httpx
import trio

from ktrio._config import Config
from ktrio._core import ApiError, Retry, TooManyRequests, TransportError, check_trio, is_transient
from ktrio._transport._body import MAX_REPLY_BYTES
from ktrio._transport._call import Call, Reply
from ktrio._transport._hooks import hooked_attempt
from ktrio._transport._http1 import Http1Transport
from ktrio._transport._replies import add_remark, pass_on_warnings
from ktrio._transport._sender import Endless, Sender, TimedOut, close_response
from ktrio._transport._stream import Stream
from ktrio._transport._upgrade import Upgrade, upgrade_of
from ktrio._transport.dialling import Dialer

# HTTP/1.1 needs a connection per request in flight. Streams and upgrades do not count.
_MAX_REQUESTS = 64
_ATTEMPTS = 6
# A longer Retry-After is raised, since the caller would think that the request hangs.
_MAX_RETRY_AFTER = 60.0

#: A private connection, for one stream at a time. It is dialled whenever it is needed.
Connection = NewType("Connection", Http1Transport)


def _may_repeat(call: Call, error: Exception) -> bool:
    if isinstance(error, TooManyRequests):
        # A write was not carried out. A budget is no passing fault.
        return all(cause.get("reason") != "DisruptionBudget" for cause in error.causes)
    if isinstance(error, ApiError) and error.code == 503 and error.retry_after is not None:
        return True  # turned away at the door, as by a server that is shutting down
    return call.repeatable and is_transient(error) and not isinstance(error, Endless)


class Session:
    """The calls of one client. `transport` replaces the network."""

    def __init__(
        self,
        config: Config,
        *,
        timeout: float,
        retry: Retry,
        transport: httpx.AsyncBaseTransport | None = None,
        max_reply_bytes: int = MAX_REPLY_BYTES,
    ) -> None:
        self.server = config.server
        self.timeout = timeout
        self._retry = retry
        self._dialer = Dialer(config)
        self._pool = Http1Transport(self._dial)
        self._sender = Sender(config, self._pool, transport, max_reply_bytes)
        self._slots = trio.Semaphore(_MAX_REQUESTS)

    @property
    def reached(self) -> bool:
        """Whether the server has ever answered, so that the address is known to be right."""
        return self._sender.reached

    async def aclose(self) -> None:
        self._sender.closed = True
        await self._pool.aclose()

    async def _dial(self, tls: ssl.SSLContext | None) -> trio.abc.Stream:
        with trio.move_on_after(self.timeout):
            return await self._dialer.dial(tls)
        raise TimedOut(f"no answer from {self.server} in {self.timeout:g} s")

    async def request(self, call: Call) -> Reply:
        """A successful, fully read reply, after the retries that are safe."""
        check_trio()
        failures = timeouts = 0
        while True:
            try:
                return await hooked_attempt(self.server, call, self._request_once)
            except (TransportError, ApiError) as error:
                failures += 1
                timeouts += isinstance(error, TimedOut)
                # One timeout may be a dead connection; more would only multiply the deadline.
                exhausted = timeouts > 1 or failures >= (self._retry.max_attempts or _ATTEMPTS)
                if exhausted or not _may_repeat(call, error):
                    raise
                asked = error.retry_after if isinstance(error, ApiError) else None
                if asked and asked > max(_MAX_RETRY_AFTER, self._retry.max_delay):
                    add_remark(error, f"the server asks for a wait of {asked:g} s")
                    raise
            await trio.sleep(self._retry.delay(failures, retry_after=asked))

    async def _request_once(self, call: Call) -> Reply:
        if self._slots.value:
            self._slots.acquire_nowait()  # `send` begins with a checkpoint
        else:
            await self._slots.acquire()
        try:
            return await self._sender.send(call, self._pool, self.timeout, read=True)
        finally:
            self._slots.release()

    async def _open(
        self, call: Call, connection: Connection, seconds: float, *, upgrade: bool = False
    ) -> httpx.Response:
        async def send(call: Call) -> Reply:
            return await self._sender.send(call, connection, seconds, upgrade=upgrade)

        check_trio()
        return (await hooked_attempt(self.server, call, send)).response

    def open_connection(self) -> AbstractAsyncContextManager[Connection]:
        """A connection for successive streams to reuse.

        It shares nothing with the pool, so it neither starves requests nor waits on a dead
        connection of theirs.
        """
        return aclosing(Connection(Http1Transport(self._dial)))

    @asynccontextmanager
    async def open_stream(
        self,
        call: Call,
        *,
        silence: float | None = None,
        connection: Connection | None = None,
        late_headers: bool = False,
    ) -> AsyncIterator[Stream]:
        """The body of a successful reply, on `connection` or on one of its own. Never retried.

        `Stream.receive` raises `TimedOut` after `silence` seconds without a byte. The headers and
        `Stream.read_all` wait no longer than `timeout` either. Without `silence`, only the
        headers have a deadline.

        `late_headers` is for a body that may start late, since some proxies hold the headers back
        until it does. They then get all of `silence`. Connecting still gets only `timeout`.
        """
        quiet = math.inf if silence is None else silence
        wait = min(quiet, self.timeout)
        opening = self.open_connection() if connection is None else nullcontext(connection)
        async with opening as transport:
            response = await self._open(call, transport, quiet if late_headers else wait)
            stream = Stream(
                self._sender,
                call,
                response,
                receive_silence=quiet,
                read_all_silence=math.inf if silence is None else wait,
            )
            async with aclosing(stream):
                pass_on_warnings(call, response)
                yield stream

    @asynccontextmanager
    async def open_upgrade(self, call: Call) -> AsyncIterator[Upgrade]:
        """A connection of its own, switched to the protocol in the call's `upgrade` header.

        It is never retried, since the server may have acted on it. The 101 must come within
        `timeout`. Checking the new protocol's own headers is the caller's job.
        """
        call = attrs.evolve(call, headers={"connection": "Upgrade", **call.headers})
        async with self.open_connection() as connection:
            response = await self._open(call, connection, self.timeout, upgrade=True)
            try:
                upgrade = upgrade_of(call, response)
                try:
                    pass_on_warnings(call, response)
                    yield upgrade
                finally:
                    await trio.aclose_forcefully(upgrade.stream)
            finally:
                await close_response(response)
