"""A TCP stream that reads in bulk."""

import trio

#: Trio's default is a quarter of this, which makes a busy watch a third dearer.
READ_SIZE = 1 << 18


class BulkStream(trio.abc.Stream):
    """`trio.SSLStream` cannot be told how much to read, but leaves that to the stream below."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self._stream = stream
        self.socket = stream.socket

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        return await self._stream.receive_some(max_bytes or READ_SIZE)

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await self._stream.send_all(data)

    async def wait_send_all_might_not_block(self) -> None:
        await self._stream.wait_send_all_might_not_block()

    async def aclose(self) -> None:
        await self._stream.aclose()
