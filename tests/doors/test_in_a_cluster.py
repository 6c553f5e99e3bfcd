"""Each kind of function through each door, with pods that really run."""

import asyncio
import gc
import socket
import socketserver
import threading
from functools import partial

import pytest
import trio

import ktrio
from ktrio import aio, blocking
from ktrio.models.batch_v1 import Job
from ktrio.models.core_v1 import ConfigMap, Pod
from ktrio.testing import LOCAL_PROCESS
from tests.doors.common import PATIENCE
from tests.doors.test_manual import COMMANDS, output_of, use_namespace

LINES = [str(n) for n in range(1, 3001)]


def pod_spec(script, **spec):
    container = {"name": "app", "image": LOCAL_PROCESS, "command": ["sh", "-c", script]}
    return {"containers": [container], "terminationGracePeriodSeconds": 1, **spec}


def configmap(name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}


@pytest.fixture
def door(node_cluster, node_namespace, tmp_path, monkeypatch):
    use_namespace(node_cluster, node_namespace, tmp_path, monkeypatch)
    with blocking.connect() as client:
        yield client


@pytest.fixture
def pods(door):
    pods = door.resource(Pod)
    web = pods.create({"metadata": {"name": "web"}, "spec": pod_spec("seq 3000; exec sleep 600")})
    blocking.wait_for(pods, web, ktrio.conditions.ready(), timeout=2 * PATIENCE)
    return pods


@pytest.fixture
def echo_port():
    """The pod's ports are this machine's."""

    class Echo(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(self.request.recv(100))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo) as server:
        thread = threading.Thread(target=partial(server.serve_forever, 0.02))
        thread.start()
        yield server.server_address[1]
        server.shutdown()
        thread.join()


def echoed(port):
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
        connection.sendall(b"hi")
        return connection.recv(100)


def test_pods_from_a_script(pods, echo_port, tmp_path):
    assert output_of(COMMANDS).startswith("b'hello\\n'\nb'hello\\n' 0\nlistening on 127.0.0.1:")

    seen, lines = [], blocking.logs(pods, "web", follow=True, timeout=0.001)
    while len(seen) < len(LINES):
        seen += [line.text for line in lines]
    assert seen == LINES
    seen = []
    for line in blocking.logs(pods, "web", tail=2, on_notice=lambda n: seen.append(type(n))):
        seen.append(line.text)
    assert seen == [ktrio.notices.LogStarted, *LINES[-2:], ktrio.notices.LogEnded]

    with pytest.raises(ktrio.ExecFailed):
        blocking.run_exec(pods, "web", ["false"])
    with blocking.open_exec(pods, "web", ["cat"], stdin=True) as process:
        for wait in (process.stdout.receive_some, process.wait):
            with pytest.raises(TimeoutError):
                wait(timeout=0.01)
        process.stdin.send_all(b"abc")
        assert [process.stdout.receive_some(1) for _ in range(3)] == [b"a", b"b", b"c"]

    (tmp_path / "sent").write_text("data")
    blocking.copy_to(pods, "web", tmp_path / "sent", "kept")
    blocking.copy_from(pods, "web", "kept", tmp_path / "back")
    assert (tmp_path / "back").read_text() == "data"

    with blocking.open_port(pods, "web", echo_port) as stream:
        stream.send_all(b"hi")
        assert b"".join(stream) == b"hi"
    with blocking.forward_port(pods, "web", echo_port) as port:
        assert echoed(port) == b"hi"
    with pytest.raises(ConnectionRefusedError):
        echoed(port)
    port = blocking.forward_port(pods, "web", echo_port).port
    gc.collect()
    assert echoed(port) == b"hi"


def test_pods_from_asyncio(pods, echo_port):
    async def main():
        async with asyncio.timeout(2 * PATIENCE), aio.connect() as client:
            pods = client.resource(Pod)
            assert (await aio.run_exec(pods, "web", ["cat"], stdin=b"hi")).stdout == b"hi"
            assert [line.text async for line in aio.logs(pods, "web", tail=2)] == LINES[-2:]

            async with aio.open_exec(pods, "web", ["seq", "100000"]) as process:
                output, size = b"", 0
                while not output.endswith(b"\n100000\n"):
                    size = size % 9000 + 1000
                    task = asyncio.create_task(process.stdout.receive_some(size))
                    await asyncio.wait([task], timeout=size % 3 / 5000)
                    task.cancel()
                    await asyncio.wait([task])
                    assert task.cancelled() or len(task.result()) <= size
                    output += b"" if task.cancelled() else task.result()
                assert output.split() == [b"%d" % n for n in range(1, 100_001)]
                assert await process.wait() == 0

            async with aio.open_port(pods, "web", echo_port) as stream:
                await stream.send_all(b"hi")
                assert [data async for data in stream] == [b"hi"]
            async with aio.forward_port(pods, "web", echo_port) as port:
                assert await asyncio.to_thread(echoed, port) == b"hi"

    asyncio.run(main())


def test_deploying_and_reading_from_a_script(door):
    configmaps, told = door.resource(ConfigMap).with_label("applyset.kubernetes.io/part-of"), []

    def objects():
        assert configmaps.list() == []  # a generator may call the client too
        yield from map(configmap, "abc")

    def on_change(change):
        told.append(configmaps.get(change.key.name).metadata.name)

    changes = blocking.deploy(door, objects(), name="shop", on_change=on_change)
    assert [change.action for change in changes] == ["create"] * 3
    assert sorted(told) == ["a", "b", "c"]
    assert [len(page) for page in configmaps.pages(size=2)] == [2, 1]

    indexes = {"vowel": lambda each: [each.metadata.name in "aeiou"]}
    with blocking.open_informer(configmaps, indexes=indexes) as informer:
        assert [each.metadata.name for each in informer.by_index("vowel", True)] == ["a"]
        with informer.subscribe() as events:
            blocking.undeploy(door, "shop")
            assert [next(events).type for _ in range(6)] == ["ADDED"] * 3 + ["DELETED"] * 3
        assert len(informer) == 0
        with pytest.raises(trio.ClosedResourceError):
            next(events)


def test_a_job_from_asyncio(door):
    lines = []

    async def on_line(line):
        lines.append(line.text)

    async def main():
        spec = {"template": {"spec": pod_spec("seq 3", restartPolicy="Never")}}
        async with asyncio.timeout(4 * PATIENCE), aio.connect() as client:
            job = {"metadata": {"name": "count"}, "spec": spec}
            return await aio.run_job(client.resource(Job), job, on_line=on_line)

    assert asyncio.run(main()).status.succeeded == 1
    assert lines == ["1", "2", "3"]
