"""Streams, and what a call says about itself."""

import gzip
import math
from contextlib import asynccontextmanager

import httpx
import pytest
import trio

import ktrio
from ktrio._transport import Call, Session, TimedOut
from tests.scripted import CUT, HANG, Script, refusal, reply, stream
from tests.transport.test_http1 import OK, serving

READ = Call("read", "GET", "/")


@asynccontextmanager
async def scripted(*answers):
    script = Script(lists=answers)
    async with script.connect(timeout=10) as client:
        yield client._backend.session, script


async def read(session: Session, how, **options):
    async with session.open_stream(READ, **options) as body:
        return await getattr(body, how)()


@pytest.mark.parametrize(
    ("answer", "how", "silence", "seconds"),
    [
        (HANG, "receive", None, 10),
        (HANG, "receive", 3, 3),
        (HANG, "receive", 30, 10),
        (stream(HANG), "receive", 30, 30),
        (stream(HANG), "read_all", 30, 10),
        (stream(b"a", 2, b"b", 2, b"c", HANG), "read_all", 3, 7),
    ],
)
async def test_a_streams_deadline_counts_silence(answer, how, silence, seconds, autojump_clock):
    async with scripted(answer) as (session, _):
        with pytest.raises(TimedOut, match="read /: no answer"):
            await read(session, how, silence=silence)
    assert trio.current_time() == seconds


@pytest.mark.parametrize("how", ["receive", "read_all"])
async def test_without_silence_a_body_may_take_for_ever(how, autojump_clock):
    async with scripted(stream(10**7, b"late")) as (session, _):
        assert await read(session, how, silence=None) == b"late"


@pytest.mark.parametrize("silence", [None, 30])
async def test_receive_gives_up_quietly_at_the_time_given(silence, autojump_clock):
    async with scripted(stream(b"a", HANG)) as (session, _):
        async with session.open_stream(READ, silence=silence) as body:
            assert await body.receive(until=math.inf) == b"a"
            assert await body.receive(until=5) is None
        assert trio.current_time() == 5


@pytest.mark.parametrize("fault", [CUT, refusal(503), refusal(429), stream(b"a", CUT)])
async def test_a_stream_is_never_retried(fault, autojump_clock):
    async with scripted(fault, stream(b"a")) as (session, script):
        with pytest.raises(ktrio.KtrioError, match="read /"):
            await read(session, "read_all")
    assert len(script.requests) == 1


async def test_compressed_bytes_never_pass_for_the_body():
    async with scripted(reply(200, gzip.compress(b"a"), content_encoding="gzip")) as (session, _):
        assert await read(session, "read_all") == b"a"
        with pytest.raises(ktrio.DecodeError, match="compressed"):
            await read(session, "receive")


@pytest.mark.parametrize(
    ("ending", "until", "outcome", "seconds"),
    [
        (b"", math.inf, "no answer", 30.025),
        (b"1\r", math.inf, "no answer", 30.025),
        (b"no chunk\r\n", math.inf, "read /: the reply is not valid", 0.025),
        (None, math.inf, "read /: the connection closed in the middle", 0.025),
        (b"0\r\n\r\n", math.inf, "the end", 0.025),
        (b"", 0.01, "the end", 0.01),
    ],
)
async def test_a_burst_ends_as_any_stream_does(ending, until, outcome, seconds, autojump_clock):
    async with serving(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n") as served:
        client, accepted = served

        async def burst():
            for _ in range(20):
                await trio.sleep(0.001)
                await accepted[0].send_all(b"1\r\nx\r\n")
            await trio.sleep(0.005)
            await (accepted[0].send_eof() if ending is None else accepted[0].send_all(ending))

        reads, result = [], "the end"
        async with (
            client._backend.session.open_stream(READ, silence=30) as body,
            trio.open_nursery() as nursery,
        ):
            nursery.start_soon(burst)
            try:
                while data := await body.receive(until=until):
                    reads.append(data)
            except ktrio.TransportError as error:
                result = str(error)
            assert trio.current_time() == pytest.approx(seconds, abs=0.009)
    assert outcome in result
    assert len(reads) < 10
    assert until < math.inf or b"".join(reads) == b"x" * 20


async def test_streams_share_a_connection_only_when_given_one():
    async with serving(OK) as (client, accepted):
        session = client._backend.session
        await client.raw("GET", "/")
        async with session.open_connection() as connection:
            for _ in range(3):
                assert await read(session, "read_all", connection=connection) == b"ok"
        assert len(accepted) == 2
        for _ in range(2):
            await read(session, "read_all")
        await client.raw("GET", "/")
        assert len(accepted) == 4


@pytest.mark.parametrize(
    ("call", "tries"),
    [
        (READ, 6),
        (Call("x", "GET", "/", repeatable=False), 1),
        (Call("x", "GET", "/", headers={"Upgrade": "websocket"}), 1),
        (Call("x", "POST", "/"), 1),
        (Call("x", "POST", "/", repeatable=True), 6),
    ],
)
async def test_a_call_says_whether_it_may_be_repeated(call, tries, autojump_clock):
    async with scripted(CUT) as (session, script):
        with pytest.raises(ktrio.TransportError):
            await session.request(call)
    assert len(script.requests) == tries


PAIRS = [("command", "a b"), ("command", "&é="), ("n", 1)]


@pytest.mark.parametrize(
    "params", [PAIRS, {"command": ["a b", "&é="], "none": [], "n": 1}, httpx.QueryParams(PAIRS)]
)
async def test_parameters_may_repeat(params):
    script = Script()
    async with script.connect() as client:
        await client.raw("GET", "/x?first", params=params)
    assert script.requests[0].request.url.query == b"first&command=a+b&command=%26%C3%A9%3D&n=1"
