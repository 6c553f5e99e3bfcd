"""Upgrades, against servers on loopback and the real API server."""

import base64
import hashlib
import json
import random
import ssl
from contextlib import asynccontextmanager

import httpx
import pytest
import trio
import trio.testing
import trustme

import ktrio
from ktrio._transport import Call
from ktrio.models.core_v1 import ConfigMap
from tests.config.helpers import Proxy, serve, server_context, take, take_head, write
from tests.real import configmap
from tests.scripted import CUT, HANG, Script, refusal, reply, stream
from tests.transport.test_http1 import parse

SWITCH = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"
CALL = Call("run", "GET", "/exec", headers={"upgrade": "echo"})
CA = trustme.CA()


async def echo(stream):
    await stream.send_all(SWITCH + b"early")
    async for data in stream:
        await stream.send_all(data)


@pytest.fixture
def connected(nursery):
    """A session with a TLS server, and the head of each request that the server has read."""

    @asynccontextmanager
    async def connected(*answers, transport=None, **settings):
        heads = []

        async def handle(stream):
            heads.append(await take_head(stream))
            await answers[min(len(heads), len(answers)) - 1](stream)

        port = await serve(nursery, handle, tls=server_context(CA, "127.0.0.1"))
        server = f"https://127.0.0.1:{port}"
        config = ktrio.Config(server=server, ca_data=CA.cert_pem.bytes(), **settings)
        async with ktrio.connect(config, transport=transport) as client:
            yield client._backend.session, heads

    return connected


@pytest.fixture(params=["ours", "httpx's"])
async def transport(request):
    if request.param == "ours":
        yield None
        return
    context = ssl.create_default_context(cadata=CA.cert_pem.bytes().decode())
    async with httpx.AsyncHTTPTransport(verify=context) as transport:
        yield transport


def test_the_bytes_after_a_101_are_kept_wherever_a_read_ends():
    data = SWITCH + b"\x82HTTP/1.1"
    for cut in range(len(data)):
        parser, body = parse(data, [cut])
        unread = data[cut:] if cut >= len(SWITCH) else b""
        assert (parser.status, body, parser.reusable) == (101, b"", False)
        assert parser.after_upgrade + unread == b"\x82HTTP/1.1"


async def test_one_task_sends_while_another_receives(connected, transport):
    data = random.Random(0).randbytes(16 << 20)  # more than the sockets' buffers hold
    async with (
        connected(echo, transport=transport) as (session, heads),
        session.open_upgrade(CALL) as upgrade,
    ):
        assert upgrade.headers["upgrade"] == "echo"
        with trio.testing.assert_checkpoints():
            assert await upgrade.stream.receive_some(2) == b"ea"
        received = bytearray()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(upgrade.stream.send_all, data)
            while len(received) < len(data) + 3:
                received += await upgrade.stream.receive_some()
    assert received == b"rly" + data
    assert "connection: Upgrade\r\n" in heads[0]


async def test_leaving_the_block_closes_the_connection(connected, transport):
    ended = trio.Event()

    async def answer(stream):
        await echo(stream)
        ended.set()

    async with connected(answer, transport=transport) as (session, _):
        with trio.CancelScope() as scope:
            async with session.open_upgrade(CALL) as upgrade:
                scope.cancel()
                await trio.sleep_forever()
        await ended.wait()
        with pytest.raises(trio.ClosedResourceError):
            await upgrade.stream.receive_some()
        with pytest.raises(trio.ClosedResourceError):
            await upgrade.stream.send_all(b"x")


async def test_a_cancelled_receive_loses_nothing(connected):
    async with connected(echo) as (session, _), session.open_upgrade(CALL) as upgrade:
        with trio.move_on_after(0):
            await upgrade.stream.receive_some()
        assert await take(upgrade.stream, 5) == b"early"
        with trio.move_on_after(0.01):
            await upgrade.stream.receive_some()
        await upgrade.stream.send_all(b"x")
        assert await take(upgrade.stream, 1) == b"x"


async def test_the_servers_last_word_can_be_read_after_a_send_has_failed(connected):
    async def answer(stream):
        await stream.send_all(SWITCH)
        await take(stream, 1)
        await stream.send_all(b"exit 3")

    async with connected(answer) as (session, _), session.open_upgrade(CALL) as upgrade:
        with pytest.raises(trio.BrokenResourceError):  # noqa: PT012
            for _ in range(1000):
                await upgrade.stream.send_all(bytes(1 << 16))
        assert await take(upgrade.stream, 6) == b"exit 3"


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
async def test_a_long_call_through_a_proxy(connected, nursery, scheme):
    proxy = Proxy()
    address = await proxy.start(nursery, scheme, tls=server_context(CA, "127.0.0.1"))
    call = Call("run", "GET", "/", params={"command": "x" * 17000}, headers=CALL.headers)
    async with (
        connected(echo, proxy_url=f"{scheme}://{address}") as (session, _),
        session.open_upgrade(call) as upgrade,
    ):
        await upgrade.stream.send_all(b"!")
        assert await take(upgrade.stream, 6) == b"early!"
    assert proxy.targets == ["127.0.0.1"]


async def test_a_401_renews_the_credential(connected, tmp_path):
    async def refuse(stream):
        write(tmp_path / "token", "new")
        await stream.send_all(b"HTTP/1.1 401 No\r\nConnection: close\r\n\r\n")

    async with (
        connected(refuse, echo, token_file=write(tmp_path / "token", "old")) as (session, heads),
        session.open_upgrade(CALL) as upgrade,
    ):
        assert await take(upgrade.stream, 5) == b"early"
    assert [head.partition("Bearer ")[2][:3] for head in heads] == ["old", "new"]


@pytest.mark.parametrize("head", [SWITCH, b"HTTP/1.1 101 Switching Protocols\r\n\r\n"])
async def test_a_101_to_a_plain_request_is_named_and_not_repeated(connected, head):
    async def answer(stream):
        await stream.send_all(head + b"\x82\x01\x01")
        await trio.sleep_forever()

    async with connected(answer) as (session, heads):
        with pytest.raises(ktrio.ApiError, match=r"get /: HTTP 101 .* accepted an upgrade"):
            await session.request(Call("get", "GET", "/"))
    assert len(heads) == 1


@pytest.mark.parametrize(
    ("answer", "kind", "message"),
    [
        (CUT, ktrio.TransportError, "closed"),
        (HANG, ktrio.TransportError, "no answer .* in 60 s"),
        (refusal(429, "busy"), ktrio.TooManyRequests, "busy"),
        (reply(500, b"container not found"), ktrio.ServerError, "container not found"),
        (stream(HANG), ktrio.ApiError, "HTTP 200 OK: the connection was not upgraded"),
        (reply(101, b""), ktrio.TransportError, "lacks its Upgrade"),
        (reply(101, b"", upgrade="echo", connection="Upgrade"), ktrio.TransportError, "network_s"),
    ],
)
async def test_a_failed_upgrade_is_never_sent_again(answer, kind, message, autojump_clock):
    script = Script(lists=[answer])
    async with script.connect() as client:
        with pytest.raises(kind, match=f"run /exec: .*{message}"):
            async with client._backend.session.open_upgrade(CALL):
                pass
    assert len(script.requests) == 1


async def test_the_api_server_switches_to_a_websocket_or_refuses_with_a_status(client):
    key = base64.b64encode(bytes(16))
    headers = {
        "upgrade": "websocket",
        "sec-websocket-version": "13",
        "sec-websocket-key": key.decode(),
        "origin": "http://localhost",
    }
    path, session = f"/api/v1/namespaces/{client.namespace}", client._backend.session
    await client.resource(ConfigMap).create(configmap("a"))

    params = {"watch": "true", "resourceVersion": "0"}  # which a lagging cache can serve too
    watch = Call("watch", "GET", f"{path}/configmaps", params=params, headers=headers)
    async with session.open_upgrade(watch) as upgrade:
        digest = hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
        assert upgrade.headers["sec-websocket-accept"] == base64.b64encode(digest).decode()
        assert await take(upgrade.stream, 2) == b"\x81\x7e"  # text, with a 16-bit length
        event = json.loads(
            await take(upgrade.stream, int.from_bytes(await take(upgrade.stream, 2)))
        )
        assert event["object"]["metadata"].get("name") == "a", event

    run = Call("exec", "GET", f"{path}/pods/absent/exec", params={"stdout": "1"}, headers=headers)
    with pytest.raises(ktrio.NotFound, match='exec: pods "absent" not found'):
        async with session.open_upgrade(run):
            pass
