"""All that ktrio uses of hypercorn's internals, which is why pyproject.toml pins its minor version.

Its one public entry, `hypercorn.trio.serve`, has no hook round a connection. There an error on one
connection ends the whole server, a client that does not read its response holds up cancellation
for ever, and the socket of one that has gone stays open until the keep-alive timeout.
"""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, cast

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.trio.lifespan import Lifespan
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from hypercorn.typing import ConnectionState, LifespanState


class _Config(Config):
    errorlog = logging.getLogger("ktrio")
    include_server_header = False
    ssl_handshake_timeout = 10
    shutdown_timeout = 5
    # Above Go's 90 s, so that the API server closes first and never writes to a closed connection.
    keep_alive_timeout = 120


class Connection(TCPServer):
    """`run()` speaks HTTP until the connection is closed."""

    async def close_when_idle(self) -> None:
        await self.context.terminated.set()

    async def _read_data(self) -> None:
        await super()._read_data()
        await self.close_when_idle()  # the client has gone


class Application:
    """An ASGI application's lifespan and connections."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = ASGIWrapper(app)
        self._config = _Config()
        self._state: LifespanState = {}
        self._lifespan = Lifespan(self._app, self._config, self._state)

    async def run_lifespan(self) -> None:
        await self._lifespan.handle_lifespan()

    async def start(self) -> None:
        # An application with no lifespan may return at once, which closes hypercorn's channel.
        with suppress(trio.ClosedResourceError, trio.BrokenResourceError):
            await self._lifespan.wait_for_startup()

    async def stop(self) -> None:
        with suppress(trio.ClosedResourceError, trio.BrokenResourceError):
            await self._lifespan.wait_for_shutdown()

    def connection(self, stream: trio.abc.Stream) -> Connection:
        # A context for each, so that one can be told to close without the others.
        context, state = WorkerContext(None), ConnectionState(self._state.copy())
        return Connection(self._app, self._config, context, state, cast(Any, stream))
