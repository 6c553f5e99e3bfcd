"""Read a reply's whole body, within a limit that compression cannot get round."""

import io
import zlib
from collections.abc import AsyncGenerator, Callable, Iterator

import httpx
import trio

from ktrio._core import TooLarge
from ktrio._transport._call import Call

#: The default for any reply: a page of 500 objects of 1 MiB each, or 50,000 pods at once.
MAX_REPLY_BYTES = 512 << 20
#: For one object, which the server stores only up to a few MiB.
MAX_OBJECT_BYTES = 64 << 20
#: For an error, which may quote a whole object more than once.
MAX_ERROR_BYTES = 16 << 20

_STEP = 1 << 20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class _Inflater:
    """httpx inflates each chunk whole, to a thousand times its size, and drops later members."""

    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP_OR_ZLIB)
        self.complete = True

    def feed(self, data: bytes) -> Iterator[bytes]:
        while data or not self.complete:
            if self._member.eof:
                self._member = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                part = self._member.decompress(data, _STEP)
            except zlib.error as error:
                raise httpx.DecodingError(f"the reply cannot be decompressed ({error})") from None
            self.complete = self._member.eof
            data = self._member.unused_data if self.complete else self._member.unconsumed_tail
            if not (part or data):
                return
            yield part


async def read_body(
    call: Call, response: httpx.Response, limit: int, on_data: Callable[[], None] = lambda: None
) -> bytes:
    """The body, decompressed. Raises `TooLarge` as soon as it is known to be over `limit`."""

    def check(size: int) -> None:
        if size > limit:
            raise _too_large(call, limit)

    if response.is_stream_consumed:  # by a custom transport
        check(len(response.content))
        return response.content
    headers = {name.lower(): value for name, value in response.headers.raw}  # `get` is slow
    length = headers.get(b"content-length", b"")
    if length.isdigit() and call.method != "HEAD":
        check(int(length))
    encoding = headers.get(b"content-encoding", b"").lower()
    inflater = _Inflater() if encoding in (b"gzip", b"deflate") else None
    body = io.BytesIO()  # it gives up its content without a copy
    received = 0
    assert isinstance(response.stream, httpx.AsyncByteStream)
    chunks = aiter(response.stream)
    try:
        async for chunk in chunks:
            on_data()
            received += len(chunk)
            check(received)
            for part in inflater.feed(chunk) if inflater else [chunk]:
                check(body.tell() + len(part))
                body.write(part)
                if len(part) == _STEP:
                    await trio.lowlevel.checkpoint()
        if inflater and not inflater.complete:
            raise httpx.DecodingError("the compressed reply is cut short")
        return body.getvalue()
    finally:
        body.close()  # or an error's traceback would keep it
        if isinstance(chunks, AsyncGenerator):
            with trio.CancelScope(shield=True):
                await chunks.aclose()


def _too_large(call: Call, limit: int) -> TooLarge:
    message = f"{call.action}: the reply is larger than the limit of {limit / (1 << 20):g} MiB"
    if limit != call.max_bytes:
        message += "; ask for less at a time, or raise connect's max_reply_bytes"
    return TooLarge(message)
