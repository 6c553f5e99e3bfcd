"""Trio accepts connections, and hypercorn speaks HTTP on each.

`hypercorn.trio.serve` would do both. But there an error on one connection ends the whole server,
and a client that does not read its response holds up cancellation for ever.
"""

import logging
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import AsyncExitStack, suppress
from typing import Any

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.trio.lifespan import Lifespan
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from hypercorn.typing import ConnectionState, LifespanState

from ktrio._core import leaves, open_hidden_nursery, printable
from ktrio._serve._asgi import Receive, Scope, Send
from ktrio._serve._certificate import Certificate

logger = logging.getLogger("ktrio")

_LINGER = 10.0


class _Config(Config):
    errorlog = logger
    include_server_header = False
    ssl_handshake_timeout = 10
    shutdown_timeout = 5
    # Above Go's 90 s, so that the API server closes first and never writes to a closed connection.
    keep_alive_timeout = 120


class Server:
    def __init__(
        self,
        app: Callable[..., Awaitable[None]],
        certificate: Certificate | None,
        grace_period: float,
    ) -> None:
        self._app = ASGIWrapper(_discarding_unread_bodies(app))
        self._certificate = certificate
        self._grace_period = grace_period
        self._config = _Config()
        self._context = WorkerContext(None)
        self._state: LifespanState = {}
        #: The open connections. Each is shielded, so that it can outlast a cancellation.
        self._connections: dict[trio.SocketStream, trio.CancelScope] = {}
        self._all_closed = trio.Event()

    async def run(self, host: str | None, port: int, task_status: trio.TaskStatus[int]) -> None:
        lifespan = Lifespan(self._app, self._config, self._state)
        lifespan_scope = trio.CancelScope(shield=True)

        async def run_lifespan() -> None:
            with lifespan_scope:
                await lifespan.handle_lifespan()

        async with open_hidden_nursery() as nursery, AsyncExitStack() as stack:
            listeners = await _listen(host, port, stack)
            stack.callback(lifespan_scope.cancel)
            nursery.start_soon(run_lifespan)
            # An application with no lifespan may return at once, which closes hypercorn's channel.
            with suppress(trio.ClosedResourceError, trio.BrokenResourceError):
                await lifespan.wait_for_startup()
            stack.push_async_callback(self._stop, lifespan)
            task_status.started(listeners[0].socket.getsockname()[1])
            await trio.serve_listeners(self._handle, listeners, handler_nursery=nursery)

    async def _handle(self, tcp: trio.SocketStream) -> None:
        stream: Any = tcp
        if self._certificate is not None:
            context = self._certificate.context()
            stream = trio.SSLStream(tcp, context, server_side=True, https_compatible=True)
        state = ConnectionState(self._state.copy())
        try:
            if not self._context.terminated.is_set():
                with trio.CancelScope(shield=True) as self._connections[tcp]:
                    await TCPServer(self._app, self._config, self._context, state, stream).run()
        except Exception as error:
            # Only its type: the message may quote what the client sent.
            logger.info("serve: dropped a connection after %s", type(leaves(error)[0]).__name__)
        finally:
            self._connections.pop(tcp, None)
            if self._context.terminated.is_set() and not self._connections:
                self._all_closed.set()

    async def _stop(self, lifespan: Lifespan) -> None:
        with trio.CancelScope(shield=True):
            await self._context.terminated.set()  # idle connections close, and others when idle
            if self._connections:
                with trio.move_on_after(self._grace_period):
                    await self._all_closed.wait()
                for tcp, scope in self._connections.items():
                    scope.cancel()
                    tcp.socket.close()  # hypercorn shields its writes
                await self._all_closed.wait()
            with suppress(trio.ClosedResourceError, trio.BrokenResourceError):
                await lifespan.wait_for_shutdown()


async def _listen(host: str | None, port: int, stack: AsyncExitStack) -> list[trio.SocketListener]:
    try:
        listeners = await trio.open_tcp_listeners(port, host=host)
    except OSError as error:
        error.add_note(printable(f"while listening on port {port} of {host or 'every address'}"))
        raise
    for listener in listeners:
        stack.callback(listener.socket.close)
    if port == 0:  # each address got a port of its own, and only one can be reported
        while len(listeners) > 1:
            listeners.pop().socket.close()
    return listeners


def _discarding_unread_bodies(app: Callable[..., Awaitable[None]]) -> Any:
    """For a response that comes before the request's body has been read, as a 413 does."""

    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        unread = True

        async def tracked_receive() -> MutableMapping[str, Any]:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def discard() -> None:
            while True:
                await receive()

        async def discarding_send(message: MutableMapping[str, Any]) -> None:
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                # Closing now would reset the connection, and a client that is still writing
                # would never see the response.
                with trio.move_on_after(_LINGER):
                    while unread:
                        await tracked_receive()
                # hypercorn cannot finish a response while its queue of the body is full.
                async with open_hidden_nursery() as nursery:
                    nursery.start_soon(discard)
                    await send({"type": "http.response.body"})
                    nursery.cancel_scope.cancel()
            else:
                await send(message)

        await app(scope, tracked_receive, discarding_send)

    return wrapper
