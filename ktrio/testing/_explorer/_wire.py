"""The transport of a trial's clients, which records their requests and disturbs them.

It lies below every hook, so that a controller meets a fault just as it would meet a real one.
"""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Self

import httpx
import trio

from ktrio.testing._explorer._journal import Act, Journal
from ktrio.testing._explorer._requests import EVENTS, NAMESPACES, Request, decoded
from ktrio.testing._explorer._site import Site


class Wire(httpx.AsyncBaseTransport):
    """As it is, it is the workload's."""

    def __init__(self, site: Site, journal: Journal) -> None:
        self._site = site
        self._journal = journal

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        facts = Request.of(request)
        if not is_recorded(facts):
            return await self._send(request, facts)
        if facts.address and facts.address.namespace in self._site.hidden:
            raise ValueError(
                f"the workload wrote in the namespace {facts.address.namespace!r}, which all "
                "trials would share: use client.namespace, or a namespace that the workload creates"
            )
        act = self._journal.act_of(facts, "", by_operator=False)
        return (await self._write(request, act))[0]

    async def _send(self, request: httpx.Request, facts: Request) -> httpx.Response:
        """The reply has come whole, unless it is a stream."""
        await self._site.confine(request, facts, self._journal.home)
        response = await self._site.send(request)
        if not facts.is_stream:
            assert isinstance(response.stream, httpx.AsyncByteStream)
            async with aclosing(response.stream) as stream:
                content = b"".join([chunk async for chunk in stream])
            response = httpx.Response(
                response.status_code, headers=response.headers, content=content
            )
            if facts.is_write and response.is_success:
                self._site.ledger.note(facts, decoded(content))
        return response

    async def _write(self, request: httpx.Request, act: Act) -> tuple[httpx.Response, bool]:
        """The reply, and whether the write changed anything."""
        assert act.request is not None
        assert act.request.address is not None
        if act.request.address.kind == NAMESPACES:
            self._site.widen()
        await trio.lowlevel.checkpoint_if_cancelled()
        # Or it might land unrecorded, even after its trial has been cleared away.
        with trio.move_on_after(self._site.timeout, shield=True):
            response = await self._send(request, act.request)
            reply = decoded(response.content)
            if not (response.is_success and isinstance(reply, dict)):
                return response, False
            kind, _ = await self._site.describe(act.request.address)
            created = response.status_code == httpx.codes.CREATED
            return response, self._journal.record(act, kind, reply, created=created)
        raise httpx.ReadTimeout("no answer")


def is_recorded(facts: Request) -> bool:
    return facts.is_write and facts.address is not None and facts.address.kind not in EVENTS


class GatedStream(httpx.AsyncByteStream):
    """Awaits `gate` before it passes anything on."""

    def __init__(self, stream: httpx.AsyncByteStream, gate: Callable[[], Awaitable[None]]) -> None:
        self._stream = stream
        self._chunks = aiter(stream)
        self._gate = gate

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        chunk = await anext(self._chunks)
        await self._gate()
        return chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
