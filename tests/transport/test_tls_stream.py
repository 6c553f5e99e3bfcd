"""Our TLS stream against the standard library's server side, with any chunks and with garbage."""

import itertools
import socket
import ssl
from contextlib import suppress

import pytest
import trio
import trio.testing
import trustme
from hypothesis import given
from hypothesis import strategies as st

from ktrio._transport.dialling import client_context
from ktrio._transport.dialling._tcp import TcpStream
from ktrio._transport.dialling._tls_stream import TlsStream
from tests.config.helpers import server_context

CA = trustme.CA()
CLIENT, SERVER = client_context(CA.cert_pem.bytes(), verify=True), server_context(CA, "kube.test")


class Server(trio.abc.Stream):
    """The other end, in memory. What it has said arrives in chunks of the given sizes."""

    def __init__(self, sizes):
        self.wire, self.heard = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = SERVER.wrap_bio(self.heard, self.wire, server_side=True)
        self.sizes = itertools.cycle(sizes)
        self.deaf = False

    async def send_all(self, data):
        await trio.lowlevel.checkpoint()
        if self.deaf:
            raise trio.BrokenResourceError
        self.heard.write(data)
        with suppress(ssl.SSLWantReadError):
            while self.tls.read():
                pass

    async def receive_some(self, max_bytes=None):
        await trio.lowlevel.checkpoint_if_cancelled()
        return self.wire.read(min(next(self.sizes), max_bytes))

    async def wait_send_all_might_not_block(self): ...

    async def aclose(self): ...


async def connect(sizes=(1 << 20,), records=(b"one", b"two", b"three")):
    server = Server(sizes)
    client = TlsStream(server, CLIENT, "kube.test")
    await client.do_handshake()
    for record in records:
        server.tls.write(record)
    return client, server


async def drain(client, size):
    """All that can be read, and whether an error followed."""
    received = b""
    try:
        while data := await client.receive_some(size):
            assert len(data) <= size
            received += data
    except trio.BrokenResourceError:
        return received, True
    return received, False


records = st.lists(st.binary(min_size=1, max_size=50) | st.just(bytes(range(256)) * 70), max_size=6)
sizes = st.lists(st.integers(20, 40_000), min_size=1).map(lambda some: [1, *some])


@given(records, sizes, st.integers(100, 40_000))
def test_chunk_boundaries_change_nothing(records, sizes, size):
    async def main():
        client, _ = await connect(sizes, records)
        assert await drain(client, size) == (b"".join(records), False)

    trio.run(main)


@given(records, sizes, st.binary(max_size=100))
def test_garbage_is_an_error_after_the_data_before_it(records, sizes, garbage):
    async def main():
        client, server = await connect(sizes, records)
        server.wire.write(garbage + bytes(70_000))  # so that any record it announces is whole
        server.tls.write(b"never")
        assert await drain(client, 5000) == (b"".join(records), True)
        assert await drain(client, 5000) == (b"", True)

    trio.run(main)


async def test_one_read_gives_all_whole_records_up_to_the_size():
    client, server = await connect()
    server.tls.write(b"four")
    sent = server.wire.read()
    server.wire.write(sent[:-1])
    assert await client.receive_some(7) == b"onetwot"
    assert await client.receive_some(100) == b"hree"
    server.wire.write(sent[-1:])
    assert await client.receive_some(100) == b"four"


async def test_a_goodbye_follows_the_data():
    client, server = await connect()
    with pytest.raises(ssl.SSLWantReadError):
        server.tls.unwrap()
    server.wire.write(b"what follows it is not read")
    assert await drain(client, 100) == (b"onetwothree", False)
    assert await client.receive_some() == b""


async def test_a_failed_send_leaves_the_last_word_readable():
    client, server = await connect()
    server.deaf = True
    with pytest.raises(trio.BrokenResourceError):
        await client.send_all(b"x")
    server.deaf = False
    with pytest.raises(trio.BrokenResourceError, match="earlier send"):
        await client.send_all(b"x")
    assert await drain(client, 100) == (b"onetwothree", False)


async def test_a_cancelled_read_loses_nothing():
    client, _ = await connect()
    assert await client.receive_some(2) == b"on"
    with trio.CancelScope() as scope:
        scope.cancel()
        await client.receive_some()
    assert scope.cancelled_caught
    assert await client.receive_some() == b"etwothree"


async def tcp_pair():
    ours, theirs = socket.socketpair()
    return (
        TcpStream(trio.SocketStream(trio.socket.from_stdlib_socket(ours))),
        trio.SocketStream(trio.socket.from_stdlib_socket(theirs)),
    )


async def test_tcp_is_a_conforming_stream():
    async def make():
        ours, theirs = await tcp_pair()
        return theirs, ours

    await trio.testing.check_one_way_stream(make, None)


async def delays(gaps, *, gathering=True):
    """For bytes sent after each gap: how long each waited, and how many reads they took."""
    ours, theirs = await tcp_pair()
    ours.gathers_bursts = gathering
    sent, received, reads = [], [], 0

    async def send():
        for gap in gaps:
            await trio.sleep(gap)
            sent.append(trio.current_time())
            await theirs.send_all(b"x")

    async with ours, theirs, trio.open_nursery() as nursery:
        nursery.start_soon(send)
        while len(received) < len(gaps):
            received += [trio.current_time() for _ in await ours.receive_some()]
            reads += 1
    return [b - a for a, b in zip(sent, received, strict=True)], reads


async def test_a_burst_is_gathered_and_an_event_after_a_lull_is_not(autojump_clock):
    waited, reads = await delays([0.0007] * 100 + [1, 0.1, 0.1])
    assert reads < 30
    assert 0 < max(waited) <= 0.004
    assert waited[:4] == [0] * 4
    assert waited[-3:] == [0] * 3


async def test_a_backlog_within_a_burst_is_read_without_a_pause(autojump_clock):
    ours, theirs = await tcp_pair()
    ours.gathers_bursts = True
    async with ours, theirs:
        while not ours.in_burst:
            await trio.sleep(0.001)
            await theirs.send_all(b"x")
            await ours.receive_some()
        await theirs.send_all(b"x" * 100)
        began = trio.current_time()
        assert [await ours.receive_some(10) for _ in range(10)] == [b"x" * 10] * 10
        assert trio.current_time() - began == pytest.approx(0.004)


async def test_only_a_stream_gathers(autojump_clock):
    assert await delays([0.0007] * 20, gathering=False) == ([0] * 20, 20)


async def test_a_clock_that_stands_still_holds_nothing_up(mock_clock):
    ours, theirs = await tcp_pair()
    ours.gathers_bursts = True
    async with ours, theirs:
        for _ in range(10):
            await theirs.send_all(b"x")
            assert await ours.receive_some() == b"x"
