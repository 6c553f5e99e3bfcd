"""Ports, through the real API server. A pod's ports are this machine's, so the test serves them."""

import random
import socket
import struct
import sys
from functools import partial

import pytest
import trio

import ktrio
from ktrio._streams import _forwarder
from ktrio.models.core_v1 import Pod, Service
from tests.streams.support import read_all, read_until

DATA = random.Random(3).randbytes(3_000_000)


class Server:
    """Greets with its name and echoes. `close` and `reset` end the connection so."""

    def __init__(self, name):
        self.name = name
        self.open = 0
        self.received = 0
        self.echoes = True

    async def start(self, nursery):
        [listener] = await nursery.start(partial(trio.serve_tcp, host="127.0.0.1"), self._serve, 0)
        self.port = listener.socket.getsockname()[1]
        return self

    async def _serve(self, stream):
        self.open += 1
        try:
            await stream.send_all(self.name)
            async for data in stream:
                self.received += len(data)
                if data == b"reset":
                    return reset(stream)
                if data == b"close":
                    return await stream.send_all(DATA)
                if self.echoes:
                    await stream.send_all(data)
        except trio.BrokenResourceError:
            pass
        finally:
            self.open -= 1


def reset(stream):
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    stream.socket.close()


async def connect(port, greeting=b"a"):
    stream = await trio.open_tcp_stream("127.0.0.1", port)
    assert await stream.receive_some() == greeting
    return stream


async def until(condition):
    with trio.fail_after(60):
        while not condition():  # noqa: ASYNC110
            await trio.sleep(0.05)


@pytest.fixture
async def server(nursery):
    return await Server(b"a").start(nursery)


async def test_a_port_is_a_stream_of_exact_bytes(node, server):
    await node.start(node.container(ports=[{"name": "echo", "containerPort": server.port}]))
    async with ktrio.open_port(node.pods, "web", "echo") as stream:
        assert isinstance(stream, trio.abc.Stream)
        echoed = bytearray()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(stream.send_all, DATA)
            while len(echoed) <= len(DATA):
                echoed += await stream.receive_some()
        assert echoed == b"a" + DATA
        await stream.send_all(b"close")
        await trio.sleep(0.3)
        assert await read_all(stream) == DATA

    server.received, server.echoes = 0, False  # as with TCP, an answer would reset it
    async with ktrio.open_port(node.pods, "web", server.port) as stream:
        assert await stream.receive_some() == b"a"
        await stream.send_all(bytes(200_000))  # and leave at once
    await until(lambda: (server.received, server.open) == (200_000, 0))

    with pytest.raises(ktrio.BadRequest, match=r"no TCP port 'http'; it has \['echo'\]"):
        async with ktrio.open_port(node.pods, "web", "http"):
            pass


async def send_and_leave(pods, port):
    async with ktrio.open_port(pods, "web", port) as stream:
        await stream.send_all(b"news")


async def test_a_refused_or_cut_connection_is_no_clean_end(web, node, server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ktrio.TransportError, match="refused"):
            async with ktrio.open_port(web, "web", unused.getsockname()[1]) as stream:
                await stream.receive_some()
        with pytest.raises(ktrio.TransportError):  # though nobody receives
            await send_and_leave(web, unused.getsockname()[1])
    async with ktrio.open_port(web, "web", server.port) as stream:
        assert await stream.receive_some() == b"a"
        await node.faults.cut()
        with pytest.raises(trio.BrokenResourceError):
            await stream.receive_some()


async def test_each_connection_ends_alone_and_is_freed(web, server, nursery):
    port = await nursery.start(ktrio.forward_port, web, "web", server.port)
    tasks = trio.lowlevel.current_statistics
    async with await connect(port) as steady:
        living = tasks().tasks_living

        async def abort():
            for _ in range(20):
                reset(await connect(port))

        async with trio.open_nursery() as aborting:
            for _ in range(10):
                aborting.start_soon(abort)
        async with await connect(port) as stream:
            await stream.send_all(b"close")
            assert await read_all(stream) == DATA
        async with await connect(port) as stream:
            await stream.send_all(b"reset")
            with pytest.raises(trio.BrokenResourceError):
                await stream.receive_some()
        async with await connect(port) as stream:
            await stream.send_all(b"question")
            await stream.send_eof()
            assert await read_until(stream, b"question") == b"question"
        await until(lambda: server.open == 1 and tasks().tasks_living <= living)
        await steady.send_all(b"still")
        assert await read_until(steady, b"still") == b"still"


async def listen(nursery, handler):
    [listener] = await nursery.start(partial(trio.serve_tcp, host="127.0.0.1"), handler, 0)
    return listener.socket.getsockname()[1]


async def test_a_busy_server_gets_all_and_its_late_answer_is_whole(web, nursery):
    size, counts = 6_000_000, []

    async def busy(stream):
        await trio.sleep(6)
        count = 0
        while count < size and (data := await stream.receive_some()):
            count += len(data)
        counts.append(count)
        await stream.send_all(b"done")

    async def send(opening, half_close=False):
        async with opening as stream:
            await stream.send_all(bytes(size))
            if half_close:
                await stream.send_eof()
                assert await read_all(stream) == b"done"

    port = await listen(nursery, busy)
    local = await nursery.start(ktrio.forward_port, web, "web", port)
    async with trio.open_nursery() as senders:
        senders.start_soon(send, ktrio.open_port(web, "web", port))
        senders.start_soon(send, await trio.open_tcp_stream("127.0.0.1", local))
        senders.start_soon(send, await trio.open_tcp_stream("127.0.0.1", local), True)
    await until(lambda: len(counts) == 3)
    assert counts == [size] * 3


async def test_a_server_that_hangs_up_on_an_upload_is_an_error(web, nursery):
    async def deaf(stream):
        await stream.send_eof()  # the runtime gives up a second later
        await trio.sleep(2)

    with pytest.raises(ktrio.TransportError):
        async with ktrio.open_port(web, "web", await listen(nursery, deaf)) as stream:
            await stream.send_all(bytes(12_000_000))


@pytest.mark.parametrize("limit", ["_MAX_SILENCE", "_MAX_SILENCE_IF_UNSURE"])
async def test_giving_up_on_a_half_closed_client_resets_it(
    web, server, nursery, monkeypatch, limit
):
    monkeypatch.setattr(_forwarder, limit, 0.5)
    monkeypatch.setattr(_forwarder, "is_peer_open", lambda _: limit == "_MAX_SILENCE" or None)
    port = await nursery.start(ktrio.forward_port, web, "web", server.port)
    async with await connect(port) as stream:
        await stream.send_eof()
        with pytest.raises(trio.BrokenResourceError):
            await stream.receive_some()
    await until(lambda: server.open == 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
async def test_a_close_is_told_from_a_half_close():
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    async with listener, await trio.open_tcp_stream(*listener.socket.getsockname()) as client:
        served = await listener.accept()
        await client.send_eof()
        assert _forwarder.is_peer_open(served) is True
    async with served:
        assert _forwarder.is_peer_open(served) is False


async def test_a_stopped_forwarder_resets_its_connections(web, server):
    async with trio.open_nursery() as nursery:
        stream = await connect(await nursery.start(ktrio.forward_port, web, "web", server.port))
        nursery.cancel_scope.cancel()
    async with stream:
        with pytest.raises(trio.BrokenResourceError):
            await stream.receive_some()


async def test_a_forwarder_without_the_right_says_so(node, node_cluster, node_client, server):
    namespace = node.pods.namespace
    rules = [{"apiGroups": [""], "resources": ["pods", "services"], "verbs": ["get", "list"]}]
    user = await node_cluster.add_user(namespace, rules=rules, namespace=namespace)
    spec = {"selector": {"app": "web"}, "ports": [{"port": server.port}]}
    await node_client.resource(Service).create({"metadata": {"name": "web"}, "spec": spec})
    async with ktrio.connect(user, namespace=namespace) as client, trio.open_nursery() as nursery:

        async def forward(task_status):
            services = client.resource(Service)
            with pytest.raises(ktrio.Forbidden, match="pods/portforward"):
                await ktrio.forward_port(services, "web", server.port, task_status=task_status)

        port = await nursery.start(forward)  # with no pod yet, the first connection finds out
        await node.start(labels={"app": "web"})
        await (await trio.open_tcp_stream("127.0.0.1", port)).aclose()
        for kind in (Pod, Service):
            with pytest.raises(ktrio.Forbidden, match="pods/portforward"):
                await nursery.start(ktrio.forward_port, client.resource(kind), "web", server.port)


async def test_a_service_goes_to_the_pod_that_is_ready_now(node, node_client, nursery, caplog):
    async def start(name):
        server = await Server(name.encode()).start(nursery)
        ports = [{"name": "echo", "containerPort": server.port}]
        await node.start(node.container(ports=ports), name=name, labels={"app": "db"})

    services = node_client.resource(Service)
    spec = {
        "selector": {"app": "db"},
        "ports": [{"name": "sql", "port": 5432, "targetPort": "echo"}],
    }
    await services.create({"metadata": {"name": "db"}, "spec": spec})
    for collection, name, port, error in [
        (services, "absent", 1, ktrio.NotFound),
        (node.pods, "absent", 1, ktrio.NotFound),
        (services, "db", 80, ktrio.BadRequest),
    ]:
        with pytest.raises(error):
            await nursery.start(ktrio.forward_port, collection, name, port)

    port = await nursery.start(ktrio.forward_port, services, "db", 5432)
    async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
        with pytest.raises(trio.BrokenResourceError):
            await stream.receive_some()
    assert "has no ready pod" in caplog.text
    await start("a")
    await (await connect(port, b"a")).aclose()
    await node.pods.delete("a")
    await start("b")
    await (await connect(port, b"b")).aclose()
    async with ktrio.open_port(node_client.resource("svc"), "db", "sql") as stream:
        assert await stream.receive_some() == b"b"
