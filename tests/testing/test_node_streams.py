"""The stand-in's logs and WebSockets, with the traps of a real kubelet."""

import json
import socket
import ssl
from contextlib import contextmanager

import httpx
import pytest
import trio
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from ktrio.testing._node._log import Entry, LineSplitter, Log, LogOptions
from tests.testing.pods import local, said

SECOND = 10**9


def test_output_is_split_as_containerd_splits_it():
    splitter = LineSplitter()
    fed = [b"a\r", b"\n\nb", b"x" * 20_000 + b"\nend", b""]
    pieces = [[entry.data for entry in splitter.feed(data)] for data in fed]
    assert pieces == [[], [b"a\n", b"\n"], [b"b" + b"x" * 16383, b"x" * 3617 + b"\n"], [b"end"]]


async def test_a_stalled_follower_skips_files_and_then_gets_one_again():
    log, received = Log(), []

    async def stall(data):
        if not received:
            for line in (b"skipped\n", b"newest\n"):
                log.rotate()
                log.write([Entry(0, line)])
            log.close()
        received.append(data)

    log.write([Entry(0, b"oldest\n")])
    options = LogOptions(follow=True, timestamps=False, since_nanoseconds=0, tail=None, limit=None)
    await log.read(options, stall)
    assert received == [b"oldest\n", b"newest\n", b"newest\n"]


async def test_log_options_work_on_entries_not_lines(pods):
    await pods.create(said())
    entries = [(SECOND, b"a"), (2 * SECOND, b"b\n"), (SECOND, b"c\n"), (2 * SECOND + 5, b"d\n")]
    await pods.nodes._write_entries(pods.key, entries)
    since = await pods.log(sinceTime="1970-01-01T00:00:02Z", timestamps=True)
    assert since == b"b\n1970-01-01T00:00:02.000000005Z d\n"
    assert await pods.log(tailLines=3) == b"b\nc\nd\n"
    assert await pods.log(limitBytes=4) == b"ab\nc"
    assert await pods.log(tailLines=0) == await pods.log(sinceSeconds=5) == b""
    await pods.nodes._fail_log(pods.key, "too many open files")
    assert await pods.log(follow=True) == b"too many open files"
    await pods.nodes.rotate_log(pods.key)
    assert await pods.log() == b""


async def test_a_kubelets_restart_is_a_clean_end_then_500_then_404(pods):
    await pods.create(said())
    await pods.nodes.write_log(pods.key, "a\n")

    async def statuses_during_a_restart():
        seen = []
        async with trio.open_nursery() as nursery:
            async with pods.api.stream("GET", f"{pods.path}/p/log?follow=true") as follower:
                chunks = follower.aiter_raw()
                assert await anext(chunks) == b"a\n"
                nursery.start_soon(pods.nodes.restart)
                assert [chunk async for chunk in chunks] == []
            while (log := await pods.log()) != b"a\n":
                seen.append(log[0])
                await trio.sleep(0.02)
        return list(dict.fromkeys(seen))

    with trio.fail_after(60):
        while (seen := await statuses_during_a_restart()) != [500, 404]:
            assert seen in ([], [500], [404])  # a busy machine can miss a phase


async def test_only_the_api_servers_certificate_is_served(node_cluster, tmp_path):
    process = node_cluster._node_process
    (tmp_path / "pem").write_bytes(
        b"".join(node_cluster.client_certificate("kube-apiserver", ["system:masters"]))
    )
    anonymous, admin = (ssl.create_default_context(cafile=node_cluster.ca_file) for _ in range(2))
    admin.load_cert_chain(tmp_path / "pem")

    def get(url, context):
        with httpx.Client(verify=context, trust_env=False) as client:
            return client.get(f"{url}/healthz").status_code

    api_server = node_cluster._credentials.kubelet_client_context
    urls = [f"https://127.0.0.1:{process.ports['node-0']}", process._control.url]
    assert [get(url, api_server) for url in urls] == [404, 200]
    for url in urls:
        for context in (anonymous, admin):
            with pytest.raises(httpx.TransportError):
                get(url, context)


@pytest.fixture
def websocket(node_cluster, node_namespace):
    @contextmanager
    def open_websocket(target, version="v4"):
        address = node_cluster.url.replace("https", "wss")
        # This client reads and writes in two threads, which races with TLS 1.3's session tickets.
        context = ssl.create_default_context(cafile=node_cluster.ca_file)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        with connect(
            f"{address}/api/v1/namespaces/{node_namespace}/pods/p/{target}",
            ssl=context,
            open_timeout=60,
            subprotocols=[f"{version}.channel.k8s.io"],
            additional_headers={"Authorization": f"Bearer {node_cluster.admin_token}"},
        ) as connection:
            yield connection

    return open_websocket


def receive(connection, until=None):
    """By channel, what comes up to the end of the connection, or up to the bytes `until`."""
    channels = {}
    try:
        while until is None or until not in channels.get(1, b""):
            message = connection.recv(60)
            channels[message[0]] = channels.get(message[0], b"") + message[1:]
    except ConnectionClosed:
        assert until is None, channels
    return channels


@pytest.mark.parametrize(
    "version", ["v4", pytest.param("v5", marks=pytest.mark.needs_server(1, 30))]
)
async def test_a_terminal_is_resized_and_takes_ctrl_c(pods, websocket, version):
    await pods.start(local())
    script = "until stty size | grep '7 99' >%262; do sleep 0.05; done; exec sleep 600"
    script = script.replace(";", "%3B").replace(" ", "+")
    target = f"exec?stdin=1&stdout=1&tty=1&command=sh&command=-c&command={script}"
    with websocket(target, version) as connection:
        connection.send(b'\4{"Width":99,"Height":7}')
        receive(connection, until=b"7 99\r\n")
        connection.send(b"\0\3")
        status = json.loads(receive(connection)[3])
    assert status["details"]["causes"] == [{"reason": "ExitCode", "message": "130"}]


async def test_on_v4_a_cut_leaves_no_status_and_a_crash_kills_the_command(pods, websocket):
    await pods.start(local())
    target = "exec?stdout=1&command=sleep&command=600"
    with websocket(target) as connection:
        assert connection.recv(60) == b"\1"
        await pods.nodes.cut()
        assert receive(connection) == {}
    with websocket(target) as connection:
        await pods.nodes.exit(pods.key, 1)
        status = json.loads(receive(connection)[3])
    assert status["details"]["causes"] == [{"reason": "ExitCode", "message": "137"}]


async def test_a_port_carries_bytes_and_a_refusal_is_text(pods, websocket):
    await pods.start(local())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        port = listener.getsockname()[1]
        prefix = port.to_bytes(2, "little")
        with websocket(f"portforward?ports={port}") as connection:
            with listener.accept()[0] as served:
                connection.send(b"\0ping")
                served.sendall(served.recv(4).upper())
            assert receive(connection) == {0: prefix + b"PING", 1: prefix}
        listener.shutdown(socket.SHUT_RD)  # the port stays ours, and refuses
        with websocket(f"portforward?ports={port}") as connection:
            assert receive(connection)[1].endswith(b"connection refused")


async def test_a_pod_that_is_only_said_to_run_opens_no_port_of_this_machine(pods, websocket):
    await pods.start(said())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with websocket(f"portforward?ports={listener.getsockname()[1]}") as connection:
            assert b"LOCAL_PROCESS" in receive(connection)[1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
