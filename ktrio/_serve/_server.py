"""Trio accepts connections and ends them, and hypercorn speaks HTTP on each."""

import logging
import ssl
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import AsyncExitStack
from typing import Any

import trio

from ktrio._core import leaves, open_hidden_nursery, printable
from ktrio._serve._asgi import Receive, Scope, Send
from ktrio._serve._hypercorn import Application, Connection

logger = logging.getLogger("ktrio")

_LINGER = 10.0


class Server:
    def __init__(
        self,
        app: Callable[..., Awaitable[None]],
        tls: Callable[[], ssl.SSLContext] | None,
        grace_period: float,
    ) -> None:
        self._app = Application(_discarding_unread_bodies(app))
        self._tls = tls
        self._grace_period = grace_period
        # The open connections. Each is shielded, so that it can outlast a cancellation.
        self._connections: dict[Connection, tuple[trio.SocketStream, trio.CancelScope]] = {}
        self._stopping = False
        self._all_closed = trio.Event()

    async def run(self, host: str | None, port: int, task_status: trio.TaskStatus[int]) -> None:
        lifespan_scope = trio.CancelScope(shield=True)

        async def run_lifespan() -> None:
            with lifespan_scope:
                await self._app.run_lifespan()

        async with open_hidden_nursery() as nursery, AsyncExitStack() as stack:
            listeners = await _listen(host, port, stack)
            stack.callback(lifespan_scope.cancel)
            nursery.start_soon(run_lifespan)
            await self._app.start()
            stack.push_async_callback(self._stop)
            task_status.started(listeners[0].socket.getsockname()[1])
            await trio.serve_listeners(self._handle, listeners, handler_nursery=nursery)

    async def _handle(self, tcp: trio.SocketStream) -> None:
        if self._stopping:
            return
        stream: trio.abc.Stream = tcp
        if self._tls is not None:
            stream = trio.SSLStream(tcp, self._tls(), server_side=True, https_compatible=True)
        connection = self._app.connection(stream)
        try:
            with trio.CancelScope(shield=True) as scope:
                self._connections[connection] = tcp, scope
                await connection.run()
        except Exception as error:
            # Only its type: the message may quote what the client sent.
            logger.info("serve: dropped a connection after %s", type(leaves(error)[0]).__name__)
        finally:
            del self._connections[connection]
            if self._stopping and not self._connections:
                self._all_closed.set()

    async def _stop(self) -> None:
        self._stopping = True
        with trio.CancelScope(shield=True):
            if self._connections:
                for connection in list(self._connections):
                    await connection.close_when_idle()
                with trio.move_on_after(self._grace_period):
                    await self._all_closed.wait()
                for tcp, scope in self._connections.values():
                    scope.cancel()
                    tcp.socket.close()  # hypercorn shields its writes
                await self._all_closed.wait()
            await self._app.stop()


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
