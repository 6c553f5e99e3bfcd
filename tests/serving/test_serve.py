import gc
import logging
import socket
import ssl
import struct
import sys
from functools import partial

import httpx
import pytest
import trio
import trio.testing
import trustme

import ktrio
from ktrio._serve import Response, answer, run_server
from tests.real import open_sockets, until

GET = b"GET / HTTP/1.1\r\nhost: x\r\n\r\n"


async def say_hello(request):
    return Response(200, b"hello")


hello = partial(answer, say_hello)


async def start(nursery, app, **options):
    return await nursery.start(partial(ktrio.serve, app, host="127.0.0.1", port=0, **options))


async def exchange(port, data):
    async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
        await stream.send_all(data)
        return await stream.receive_some()


def write_pair(folder, ca):
    folder.mkdir(exist_ok=True)
    issued = ca.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    issued.private_key_pem.write_to_path(folder / "tls.key")


async def is_signed_by(ca, port):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    ca.configure_trust(context)
    async with httpx.AsyncClient(verify=context) as http:
        try:
            return (await http.get(f"https://127.0.0.1:{port}")).text == "hello"
        except httpx.ConnectError:
            return False


async def test_a_secret_volume_that_the_kubelet_swaps_is_read_again(nursery, tmp_path):
    old, new = trustme.CA(), trustme.CA()
    write_pair(tmp_path / "..1", old)
    (tmp_path / "..data").symlink_to("..1")
    for name in ("tls.crt", "tls.key"):
        (tmp_path / name).symlink_to(f"..data/{name}")
    port = await start(nursery, hello, cert_dir=str(tmp_path))
    assert (await is_signed_by(old, port), await is_signed_by(new, port)) == (True, False)

    write_pair(tmp_path / "..2", new)
    (tmp_path / "..data_tmp").symlink_to("..2")
    (tmp_path / "..data_tmp").replace(tmp_path / "..data")
    assert (await is_signed_by(old, port), await is_signed_by(new, port)) == (False, True)


async def test_a_half_written_pair_keeps_the_old_certificate(nursery, tmp_path, caplog):
    old, new = trustme.CA(), trustme.CA()
    write_pair(tmp_path, old)
    write_pair(tmp_path / "next", new)
    port = await start(nursery, hello, cert_dir=tmp_path)
    (tmp_path / "tls.crt").write_bytes((tmp_path / "next/tls.crt").read_bytes())
    assert [await is_signed_by(old, port) for _ in range(2)] == [True, True]
    assert caplog.text.count("keeping the earlier certificate") == 1
    (tmp_path / "tls.key").unlink()
    assert await is_signed_by(old, port)
    (tmp_path / "tls.key").write_bytes((tmp_path / "next/tls.key").read_bytes())
    assert await is_signed_by(new, port)


async def test_a_certificate_in_memory_is_renewed_while_serving(nursery):
    def tls():
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        ca.issue_cert("127.0.0.1").configure_cert(context)
        return context

    old, new = trustme.CA(), trustme.CA()
    serve = partial(run_server, hello, host="127.0.0.1", port=0, tls=tls, grace_period=0)
    port = await nursery.start(serve)
    for ca in (old, new):
        assert [await is_signed_by(each, port) for each in (old, new)] == [ca is old, ca is new]


async def test_a_bad_certificate_is_an_error_at_the_start(tmp_path):
    serve = partial(ktrio.serve, hello, host="127.0.0.1", port=0, cert_dir=tmp_path)
    with pytest.raises(ktrio.ConfigError, match=r"tls\.crt and tls\.key in .*No such file"):
        await serve()
    write_pair(tmp_path, trustme.CA())
    (tmp_path / "tls.key").write_text("hunter2")
    with pytest.raises(ktrio.ConfigError, match="must be a PEM certificate") as raised:
        await serve()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "wrong",
    [{"app": None}, {"app": dict}, {"port": "80"}, {"port": 65536}, {"host": 1}, {"cert_dir": 1}],
    ids=str,
)
async def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} must be"):
        await ktrio.serve(**{"app": hello, "host": "127.0.0.1", "port": 0, **wrong})


async def test_the_missing_extra_is_named(monkeypatch):
    for module in ("ktrio._serve._server", "ktrio._serve._hypercorn"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setitem(sys.modules, "hypercorn.app_wrappers", None)
    with pytest.raises(ImportError, match='needs the extra "serve"'):
        await ktrio.serve(hello, host="127.0.0.1", port=0)


async def test_a_taken_port_is_a_plain_error_that_names_it(nursery):
    port = await start(nursery, hello)
    with pytest.raises(OSError, match=f"port {port} of 127.0.0.1"):
        await ktrio.serve(hello, host="127.0.0.1", port=port)


async def test_a_broken_request_ends_only_its_own_connection(nursery, caplog):
    caplog.set_level(logging.INFO, "ktrio")
    port = await start(nursery, hello)
    assert (await exchange(port, b"nonsense\r\n\r\n")).startswith(b"HTTP/1.1 400")
    upgrade = b"GET / HTTP/1.1\r\nhost: x\r\nupgrade: h2c\r\nhttp2-settings: A\r\n\r\n"
    async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
        await stream.send_all(upgrade)
        async for _ in stream:
            pass
    assert (await exchange(port, GET)).startswith(b"HTTP/1.1 200")
    assert "dropped a connection" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="counts sockets in /proc")
@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
@pytest.mark.parametrize("reset", [False, True], ids=["closed", "reset"])
async def test_the_connections_of_clients_that_have_gone_are_freed(nursery, tmp_path, tls, reset):
    ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    ca.configure_trust(context)
    write_pair(tmp_path, ca)
    port = await start(nursery, hello, cert_dir=tmp_path if tls else None)
    gc.collect()  # or an earlier test's garbage could make up for a leak
    before = open_sockets()
    post = b"POST / HTTP/1.1\r\nhost: x\r\ncontent-length: 9\r\n\r\nhalf"
    steps = [(b"", False), (GET[:9], False), (GET, False), (GET, True), (post, True)]
    for data, answered in steps * 10:
        stream = tcp = await trio.open_tcp_stream("127.0.0.1", port)
        if tls:
            stream = trio.SSLStream(tcp, context, server_hostname="127.0.0.1")
        await stream.send_all(data)
        if answered:
            assert (await stream.receive_some()).startswith(b"HTTP/1.1 200")
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
        await tcp.aclose()
    await until(lambda: open_sockets() <= before, 30)


async def test_a_client_that_is_still_writing_gets_an_early_response(nursery, tmp_path):
    write_pair(tmp_path, trustme.CA())
    port = await start(nursery, hello, cert_dir=tmp_path)
    async with httpx.AsyncClient(verify=False, timeout=30) as http:
        reply = await http.post(f"https://127.0.0.1:{port}", content=bytes(32 << 20))
    assert reply.text == "hello"


async def test_a_response_to_a_body_that_never_ends_finishes(nursery, monkeypatch):
    monkeypatch.setattr("ktrio._serve._server._LINGER", 0)
    finished = trio.Event()

    async def app(scope, receive, send):
        await trio.testing.wait_all_tasks_blocked(0.05)  # the body's queue is full
        await hello(scope, receive, send)
        if scope["type"] == "http":
            finished.set()

    port = await start(nursery, app)
    head = b"POST / HTTP/1.1\r\nhost: x\r\ntransfer-encoding: chunked\r\n\r\n"
    assert (await exchange(port, head + b"1\r\nx\r\n" * 50)).startswith(b"HTTP/1.1 200")
    with trio.fail_after(30):
        await finished.wait()


async def test_a_request_in_progress_gets_the_grace_period(nursery):
    entered, release, replies = trio.Event(), trio.Event(), []

    async def slow(request):
        entered.set()
        await release.wait()
        return Response(200, b"done")

    async def ask():
        async with httpx.AsyncClient(verify=False, timeout=30) as http:
            replies.append((await http.get(f"http://127.0.0.1:{port}")).text)

    async def release_once_closed():
        with trio.CancelScope(shield=True):
            await trio.testing.wait_all_tasks_blocked()
            with pytest.raises(OSError, match="all attempts to connect"):
                await exchange(port, GET)
            release.set()

    with trio.fail_after(30):
        async with trio.open_nursery() as asking, trio.open_nursery() as serving:
            port = await start(serving, partial(answer, slow), grace_period=3600)
            async with await trio.open_tcp_stream("127.0.0.1", port):  # idle, so not waited for
                asking.start_soon(ask)
                await entered.wait()
                serving.start_soon(release_once_closed)
                serving.cancel_scope.cancel()
    assert replies == ["done"]


async def test_cancelling_does_not_wait_for_a_client_that_never_reads():
    async def flood(request):
        return Response(200, bytes(32 << 20))

    async with trio.open_nursery() as serving:
        port = await start(serving, partial(answer, flood))
        client = socket.create_connection(("127.0.0.1", port))
        client.sendall(GET)
        await trio.lowlevel.wait_readable(client)
        await trio.testing.wait_all_tasks_blocked(0.05)
        serving.cancel_scope.cancel()
    with client:
        assert client.recv(12) == b"HTTP/1.1 200"


async def test_an_applications_lifespan_runs_to_its_end():
    seen = []

    async def app(scope, receive, send):
        for _ in range(2):
            seen.append((await receive())["type"])
            await send({"type": f"{seen[-1]}.complete"})

    async with trio.open_nursery() as serving:
        await start(serving, app)
        assert seen == ["lifespan.startup"]
        serving.cancel_scope.cancel()
    assert seen == ["lifespan.startup", "lifespan.shutdown"]


async def test_an_application_needs_no_lifespan():
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await hello(scope, receive, send)

    async with trio.open_nursery() as serving:
        assert (await exchange(await start(serving, app), GET)).startswith(b"HTTP/1.1 200")
        serving.cancel_scope.cancel()
