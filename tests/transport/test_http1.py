import itertools
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote

import httpx
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

import ktrio
from ktrio._transport._http1 import ResponseParser
from ktrio.models.core_v1 import ConfigMap

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def parse(data, cuts):
    edges = sorted({0, *(cut % (len(data) + 1) for cut in cuts), len(data)})
    parser, body = ResponseParser(), b""
    for chunk in [*(data[a:b] for a, b in itertools.pairwise(edges)), b""]:
        if not parser.complete:
            parser.feed(chunk)
            body += parser.take_body()
    return parser, body


def response(style, parts):
    head = b"HTTP/1.1 100 Continue\r\nEarly: 1\r\n\r\nHTTP/1.1 200 OK\r\nWarning: a b\r\n"
    body = b"".join(parts)
    if style == "chunked":
        chunks = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in parts)
        return head + b"Transfer-Encoding: chunked\r\n\r\n" + chunks + b"0\r\nLate: 1\r\n\r\n"
    length = b"Content-Length: %d\r\n" % len(body) if style == "length" else b""
    return head + length + b"\r\n" + body


parts = st.lists(st.binary(min_size=1), max_size=5)
cuts = st.lists(st.integers(0, 1000), max_size=30)


@given(st.sampled_from(["chunked", "length", "close"]), parts, cuts)
def test_read_boundaries_change_nothing(style, parts, cuts):
    parser, body = parse(response(style, parts), cuts)
    assert (parser.status, parser.headers[0], body) == (200, (b"Warning", b"a b"), b"".join(parts))
    assert len(parser.headers) == 1 + (style != "close")
    assert parser.reusable == (style != "close")


@given(st.sampled_from(["chunked", "length"]), parts, st.integers(0, 1000), cuts)
def test_a_truncated_response_never_passes_for_whole(style, parts, keep, cuts):
    data = response(style, parts)
    with pytest.raises(httpx.RemoteProtocolError):
        parse(data[: keep % len(data)], cuts)


@given(parts, st.integers(0, 1000), st.binary(min_size=1), cuts)
def test_garbage_gives_a_response_or_a_protocol_error_and_nothing_else(parts, at, garbage, cuts):
    data = response("chunked", parts)
    at %= len(data)
    with suppress(httpx.RemoteProtocolError):
        assert parse(data[:at] + garbage + data[at:], cuts)[0].status >= 200


def test_endless_headers_are_refused():
    with pytest.raises(httpx.RemoteProtocolError, match="over 1 MiB"):
        parse(b"HTTP/1.1 200 OK\r\nA: " + b"x" * (2 << 20), [])


@asynccontextmanager
async def serving(answer, *, prefix="", received=None):
    """A client, and the server's side of each connection that it opens."""
    accepted = []

    async def serve(stream):
        accepted.append(stream)
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            async for request in stream:
                if received is not None:
                    received.append(request)
                await stream.send_all(answer)

    async with trio.open_nursery() as nursery:
        listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
        await nursery.start(trio.serve_listeners, serve, listeners)
        server = f"http://127.0.0.1:{listeners[0].socket.getsockname()[1]}{prefix}"
        async with ktrio.connect(ktrio.Config(server=server)) as client:
            yield client, accepted
        nursery.cancel_scope.cancel()


@pytest.mark.parametrize(
    ("answer", "connections"),
    [(OK, 1), (OK.replace(b"OK", b"OK\r\nConnection: close"), 3), (OK + OK, 3)],
    ids=["keep-alive", "close", "surplus"],
)
async def test_a_connection_is_reused_only_when_that_is_safe(answer, connections):
    async with serving(answer) as (client, accepted):
        assert [(await client.raw("POST", "/")).text for _ in range(3)] == ["ok"] * 3
        assert len(accepted) == connections


async def test_a_write_avoids_a_connection_that_the_server_closed_or_that_is_old(mock_clock):
    async with serving(OK) as (client, accepted):
        await client.raw("POST", "/")
        await accepted[0].aclose()
        await client.raw("POST", "/")
        mock_clock.jump(31)
        await client.raw("POST", "/")
        assert len(accepted) == 3


async def test_a_head_request_waits_for_no_body():
    async with serving(OK.removesuffix(b"ok")) as (client, _):
        assert (await client.raw("HEAD", "/")).headers["content-length"] == "2"


async def test_a_burst_of_requests_opens_a_bounded_number_of_connections():
    async with serving(OK) as (client, accepted):
        async with trio.open_nursery() as nursery:
            for _ in range(300):
                nursery.start_soon(client.raw, "GET", "/")
        assert len(accepted) == 64


@pytest.mark.parametrize("prefix", ["", "/", "/k8s/clusters/c 1", "/ü/"])
@pytest.mark.parametrize("name", ["web", "a b?c#d", "system:ü@x", "x" * 9000])
async def test_a_request_for_an_object_is_sent_as_httpx_would_spell_it(prefix, name):
    received = []
    gone = OK.replace(b"200 OK", b"404 Not Found")
    async with serving(gone, prefix=prefix, received=received) as (client, _):
        with pytest.raises(ktrio.ApiError):
            await client.resource(ConfigMap).patch_merge(name, {}, field_manager="a&b ü")
        with pytest.raises(ktrio.ApiError):
            await client.raw(
                "PATCH",
                f"/api/v1/namespaces/default/configmaps/{quote(name, safe=':@')}",
                params={"fieldManager": "a&b ü", "fieldValidation": "Strict"},
                headers={
                    "accept": "application/json",
                    "content-type": "application/merge-patch+json",
                },
                content=b"{}",
            )
    ours, parsed = received
    assert ours == parsed
