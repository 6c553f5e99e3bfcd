"""The body of a reply, read as it arrives."""

import math
from collections.abc import AsyncGenerator, AsyncIterator

import httpx
import trio

from ktrio._core import DecodeError
from ktrio._transport._body import read_body
from ktrio._transport._call import Call
from ktrio._transport._http1 import Exchange
from ktrio._transport._sender import Sender, broken, close_response


class Stream:
    """Read it with `receive` or with `read_all`, not with both.

    Deadlines count silence, since a large or endless body may rightly take long.
    """

    def __init__(
        self,
        sender: Sender,
        call: Call,
        response: httpx.Response,
        *,
        receive_silence: float,
        read_all_silence: float,
    ) -> None:
        self._sender = sender
        self._call = call
        self._response = response
        self._receive_silence = receive_silence
        self._read_all_silence = read_all_silence
        self._chunks: AsyncIterator[bytes] | None = None

    @property
    def headers(self) -> httpx.Headers:
        return self._response.headers

    async def receive(self, *, until: float = math.inf) -> bytes | None:
        """The next bytes, or `None` at a clean end or at the time `until`.

        They are not decompressed, so the call must say `accept-encoding: identity`.
        """
        if self._chunks is None:
            self._chunks = self._raw_chunks()
        if type(self._chunks) is Exchange and trio.current_time() < until:
            try:  # a deadline for each read of a burst would be a tenth of a watch's work
                if data := await self._chunks.next_in_burst():
                    return data
            except httpx.RequestError as error:
                raise broken(self._call, error) from error
        with self._sender.guard(self._call, self._receive_silence) as scope:
            if until >= scope.deadline:
                return await anext(self._chunks, None)
            with trio.move_on_at(until):
                return await anext(self._chunks, None)
        return None

    def _raw_chunks(self) -> AsyncIterator[bytes]:
        if self._response.headers.get("content-encoding", "").lower() not in ("", "identity"):
            raise DecodeError(f"{self._call.action}: the stream is compressed, perhaps by a proxy")
        assert isinstance(self._response.stream, httpx.AsyncByteStream)
        if isinstance(self._response.stream, Exchange):
            self._response.stream.gather_bursts()
        # Not `aiter_bytes`: it nests generators, which warn if they are left early.
        return aiter(self._response.stream)

    async def read_all(self) -> bytes:
        """The whole body, decompressed. Raises `TooLarge` if it is over the client's limit."""
        with self._sender.guard(self._call, self._read_all_silence) as scope:

            def extend_deadline() -> None:
                scope.deadline = trio.current_time() + self._read_all_silence

            limit = self._sender.limit_for(self._call)
            return await read_body(self._call, self._response, limit, extend_deadline)

    async def aclose(self) -> None:
        if isinstance(self._chunks, AsyncGenerator):
            with trio.CancelScope(shield=True):
                await self._chunks.aclose()
        await close_response(self._response)
