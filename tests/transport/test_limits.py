"""Every reply has limits: on its size, compressed or not, and on its time."""

import gzip
import itertools
import json
import tracemalloc
import zlib

import httpx
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

import ktrio
from ktrio._transport import Call, Session, TimedOut
from ktrio._transport._body import _Inflater
from ktrio._transport.dialling import Dialer
from ktrio.models.core_v1 import ConfigMap
from tests.config.helpers import serve, take_head
from tests.scripted import HANG, Script, _Body, obj, reply, stream

MIB = 1 << 20
BLOCK = b" " * MIB
# 1.5 GB once inflated, and it comes as one chunk.
BOMB = gzip.compress(BLOCK * 15) * 100


def answer(code, steps, **headers):
    return lambda: httpx.Response(code, headers=headers, stream=_Body(steps))


def endless(code):
    return answer(code, itertools.repeat(BLOCK))


def bomb(code):
    return answer(code, [BOMB], **{"content-encoding": "gzip"})


@pytest.fixture
def peak():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


async def first_event(client):
    async with ktrio.watch(client.resource(ConfigMap)) as events:
        await anext(events)


@pytest.mark.parametrize("body", [endless, bomb])
@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.resource(ConfigMap).list(),
        lambda client: client.resource(ConfigMap).create(obj("a", 1)),
        lambda client: client.api_resources(),
        lambda client: client.raw("GET", "/metrics"),
        first_event,
    ],
)
async def test_a_reply_over_the_limit_is_an_error_that_holds_little_memory(call, body, peak):
    script = Script(lists=[body(200)])
    async with script.connect(max_reply_bytes=4 * MIB) as client:
        with pytest.raises(ktrio.DecodeError, match=r"limit of 4 MiB.*max_reply_bytes"):
            await call(client)
    assert len(script.requests) == 1
    assert peak() < 16 * MIB


@pytest.mark.parametrize("body", [endless, bomb])
async def test_an_error_page_over_the_limit_keeps_its_code(body, peak):
    async with Script(lists=[body(502)]).configmaps() as configmaps:
        with pytest.raises(ktrio.ServerError, match="HTTP 502 Bad Gateway"):
            await configmaps.delete("a")
    assert peak() < 32 * MIB


async def test_so_does_one_that_never_ends(autojump_clock):
    async with Script(lists=[answer(403, [b"No", HANG])]).configmaps() as configmaps:
        with pytest.raises(ktrio.Forbidden):
            await configmaps.get("a")


@pytest.mark.parametrize(("verb", "limit"), [("list", 512), ("get", 64)])
async def test_a_declared_length_over_the_limit_is_not_waited_for(verb, limit):
    huge = answer(200, [HANG], **{"content-length": str(limit * MIB + 1)})
    async with Script(lists=[huge]).configmaps() as configmaps:
        with pytest.raises(ktrio.DecodeError, match=f"limit of {limit} MiB"):
            await (configmaps.list() if verb == "list" else configmaps.get("a"))


@pytest.mark.parametrize(
    ("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress), ("", bytes)]
)
async def test_a_reply_of_exactly_the_limit_is_read(encoding, compress):
    content = json.dumps({"text": "x" * 3 * MIB}).encode()
    script = Script(lists=[reply(200, compress(content), content_encoding=encoding)])
    async with script.connect(max_reply_bytes=len(content)) as client:
        response = await client.raw("GET", "/")
    assert (response.content, response.headers["content-encoding"]) == (content, encoding)


@pytest.mark.parametrize("damaged", [gzip.compress(b"{}", mtime=0)[:-4], b"not gzip"])
async def test_damaged_compression_is_no_success(damaged):
    async with Script(lists=[reply(200, damaged, content_encoding="gzip")]).connect() as client:
        with pytest.raises(ktrio.TransportError, match="compressed"):
            await client.raw("POST", "/")


@given(st.lists(st.binary(max_size=50), min_size=1, max_size=4), st.integers(1, 40))
def test_members_are_inflated_however_they_are_cut(members, size):
    data, inflater = b"".join(map(gzip.compress, members)), _Inflater()
    parts = [p for at in range(0, len(data), size) for p in inflater.feed(data[at : at + size])]
    assert (b"".join(parts), inflater.complete) == (b"".join(members), True)


@pytest.mark.parametrize(
    ("head", "content", "error"),
    [
        (b"HTTP/1.1 200 OK\r\n\r\n", b"", "limit of 4 MiB"),
        (b"HTTP/1.1 200 OK\r\n\r\n", BLOCK, "limit of 4 MiB"),
        (b"HTTP/1.1 502 No\r\n\r\n", BLOCK * 30, "HTTP 502"),
        (b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n0\r\ntrailer: x", b"", "1 MiB"),
    ],
    ids=["body", "after-a-large-request", "during-a-large-request", "trailer"],
)
async def test_an_endless_reply_on_a_socket(head, content, error, nursery):
    async def pour(stream):
        await take_head(stream)
        await stream.send_all(head)
        for _ in range(200):
            await stream.send_all(b"x" * MIB)

    config = ktrio.Config(server=f"http://127.0.0.1:{await serve(nursery, pour)}")
    async with ktrio.connect(config, max_reply_bytes=4 * MIB) as client:
        with pytest.raises(ktrio.KtrioError, match=error):
            await client.raw("POST", "/", content=content)


@pytest.mark.parametrize(("flag", "cure"), [("follow", "ktrio.logs"), ("watch", "ktrio.watch")])
async def test_raw_says_that_a_stream_did_not_end(flag, cure, autojump_clock):
    lines = [stream(b"line\n", HANG)]
    async with Script(lists=lines, watches=lines).connect(timeout=10) as client:
        with pytest.raises(ktrio.TransportError, match=f"did not end in 10 s.*{cure}"):
            await client.raw("GET", "/log", params={flag: "true"})
    assert trio.current_time() == 10


async def test_late_headers_get_all_of_the_silence_but_connecting_does_not(
    monkeypatch, autojump_clock
):
    config, call = ktrio.Config(server="http://127.0.0.1:1"), Call("watch", "GET", "/")

    async def black_hole(*_):
        await trio.sleep_forever()

    monkeypatch.setattr(Dialer, "dial", black_hole)
    for transport, seconds in [(Script(lists=[HANG]), 300), (None, 10)]:
        session = Session(config, timeout=10, retry=ktrio.Retry(), transport=transport)
        start = trio.current_time()
        with pytest.raises(TimedOut, match=f"^watch /: no answer from .* in {seconds} s"):
            async with session.open_stream(call, silence=300, late_headers=True):
                pass
        assert trio.current_time() - start == seconds
