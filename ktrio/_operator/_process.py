"""The process of one replica: its controllers, and the servers that outlive them."""

import logging
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import trio

from ktrio._client import Client
from ktrio._core import leaves, open_hidden_nursery
from ktrio._operator._blueprint import Blueprint
from ktrio._operator._manifests import WEBHOOKS_READY
from ktrio._serve import (
    Certificate,
    Receive,
    Refusal,
    Request,
    Response,
    Scope,
    Send,
    answer,
    run_server,
)
from ktrio.probes import Probes

if TYPE_CHECKING:
    from ktrio._operator._certificates import Keeper

logger = logging.getLogger("ktrio")

#: For the reviews that are in progress when the port closes.
_REVIEW_SECONDS = 10.0


@attrs.define(kw_only=True)
class Process:
    _blueprint: Blueprint
    _client: Client
    _host: str | None
    _probes_port: int
    _webhooks_port: int
    _cert_dir: Path | None
    #: For webhooks without a `cert_dir`.
    _keeper: "Keeper | None"
    _shutdown_delay: float
    _probes: Probes = attrs.field(init=False, factory=Probes)
    _is_serving: bool = attrs.field(init=False, default=False)
    _has_synced: bool = attrs.field(init=False, default=False)
    _is_stopping: bool = attrs.field(init=False, default=False)

    async def run(self, operate: Callable[..., Awaitable[None]]) -> None:
        """`operate` is `Operator.run`. It comes last, as its first list may need a conversion."""
        async with self._serving(), open_hidden_nursery() as nursery:
            await nursery.start(partial(operate, self._client, on_notice=self._probes.on_notice))
            self._has_synced = True
            logger.info("operator %s: running", self._blueprint.name)

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        scope, started, ended = trio.CancelScope(shield=True), trio.Event(), trio.Event()

        async def serve() -> None:
            try:
                with scope:
                    async with open_hidden_nursery() as servers:
                        await self._start_servers(servers)
                        started.set()
            finally:
                ended.set()

        async with open_hidden_nursery() as nursery:
            nursery.start_soon(serve)
            try:
                await started.wait()
                yield
            finally:
                self._is_stopping = True
                if self._blueprint.webhooks and started.is_set() and _is_cancelled():
                    # Calls keep coming until every API server has seen the pod leave its Service.
                    with trio.move_on_after(self._shutdown_delay, shield=True):
                        await ended.wait()
                scope.cancel()

    async def _start_servers(self, nursery: trio.Nursery) -> None:
        async def start(what: str, app: Any, port: int, tls: Any, grace_period: float) -> None:
            options: Any = {"host": self._host, "tls": tls, "grace_period": grace_period}
            bound = await nursery.start(partial(run_server, app, port=port, **options))
            logger.info("operator %s: serving %s on port %s", self._blueprint.name, what, bound)

        await start("probes and metrics", self._answer_probe, self._probes_port, None, 0)
        if self._blueprint.webhooks:
            if self._keeper:
                await nursery.start(self._keeper.run, self._probes.on_notice)
                tls = self._keeper.context
            else:
                assert self._cert_dir is not None
                tls = Certificate(self._cert_dir).context
            await start("webhooks", self._answer_review, self._webhooks_port, tls, _REVIEW_SECONDS)
        self._is_serving = True

    async def _answer_review(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_last(message: MutableMapping[str, Any]) -> None:
            # Or the API server would keep the connection, and might use it just as it closes.
            if self._is_stopping and message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"connection", b"close")]
            await send(message)

        assert self._blueprint.webhooks is not None
        await self._blueprint.webhooks(scope, receive, send_last)

    async def _answer_probe(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path")
        reason = self._why_not_serving()
        if path == "/readyz" and not self._has_synced:
            reason = reason or "the controllers have not started yet"

        async def respond(request: Request) -> Response:
            request.require("GET", "HEAD")
            if reason:
                raise Refusal(503, reason)
            return Response(200, b"ok\n")

        if path == WEBHOOKS_READY or (path == "/readyz" and reason):
            await answer(respond, scope, receive, send)
        else:
            await self._probes(scope, receive, send)

    def _why_not_serving(self) -> str | None:
        if self._is_stopping:
            return "it is stopping"
        if not self._is_serving:
            return "the webhooks have no certificate yet"
        if self._keeper and not self._keeper.is_trusted:
            return "a caBundle does not trust the webhooks' certificate yet"
        return None


def _is_cancelled() -> bool:
    """In a `finally`: whether it is a stop, and no failure or Ctrl-C."""
    error = sys.exception()
    return error is not None and all(isinstance(leaf, trio.Cancelled) for leaf in leaves(error))
