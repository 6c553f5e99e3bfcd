"""Kubeconfigs, a scriptable exec plugin, and real servers and proxies on loopback."""

import base64
import json
import os
import socket
import ssl
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import trio
import yaml

from ktrio._config import ExecPlugin

V1 = "client.authentication.k8s.io/v1"


def b64(data):
    return base64.b64encode(data).decode()


def document(cluster=None, user=None, *, name="c", namespace=None):
    """A kubeconfig whose one cluster, user and context are all called `name`."""
    context = {"cluster": name, "user": name} | ({"namespace": namespace} if namespace else {})
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": "https://kube.test"} | (cluster or {})}],
        "users": [{"name": name, "user": user or {}}],
        "contexts": [{"name": name, "context": context}],
    }


def write(path, content):
    """Replace a file in one step, as the kubelet does."""
    if isinstance(content, dict):
        content = yaml.safe_dump(content, allow_unicode=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name("draft")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    return draft.replace(path)


def all_text(error):
    """The messages of an error and of every error chained to it, shown or not."""
    text = ""
    while error is not None:
        text += repr(error) + "".join(traceback.format_exception_only(error))
        error = error.__cause__ or error.__context__
    return text


def key_pair(ca, name):
    leaf = ca.issue_cert("client.test", common_name=name)
    return leaf.cert_chain_pems[0].bytes(), leaf.private_key_pem.bytes()


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


async def eventually(condition):
    with trio.fail_after(60):
        while not condition():  # noqa: ASYNC110 - another process brings it about
            await trio.sleep(0.01)


_PLUGIN = """
import json, os, pathlib, sys, time
here = pathlib.Path(__file__).parent
plan = json.loads((here / "plan").read_text())
with open(here / "runs", "a") as runs:
    run = {"pid": os.getpid(), "args": sys.argv[1:], "cwd": os.getcwd(), "tty": os.isatty(0),
           "info": json.loads(os.environ["KUBERNETES_EXEC_INFO"]),
           "env": {k: v for k, v in os.environ.items() if k.startswith("TEST_")}}
    print(json.dumps(run), file=runs)
print(plan["stderr"], end="", file=sys.stderr, flush=True)
for _ in range(12000):
    if not (here / "hold").exists():
        break
    time.sleep(0.01)
print(plan["stdout"])
sys.exit(plan["exit"])
"""


class Plugin:
    """A real exec plugin that answers as told, and records its runs."""

    def __init__(self, folder):
        self.path = write(folder / "login", f"#!{sys.executable} -IS\n{_PLUGIN}")
        self.path.chmod(0o700)
        self._folder = folder
        write(folder / "runs", "")

    def settings(self, **options):
        return ExecPlugin(**{"command": str(self.path), "interactive_mode": "Never"} | options)

    def section(self, **keys):
        return {"apiVersion": V1, "command": str(self.path), "interactiveMode": "Never"} | keys

    def prints(self, stdout="", *, stderr="", exit=0):
        write(self._folder / "plan", json.dumps({"stdout": stdout, "stderr": stderr, "exit": exit}))

    def grants(self, token=None, *, pair=None, seconds=None, version=V1, stderr=""):
        status = {"token": token} if token else {}
        if pair:
            status |= {"clientCertificateData": pair[0].decode(), "clientKeyData": pair[1].decode()}
        if seconds is not None:
            expiry = datetime.now(UTC) + timedelta(seconds=seconds)
            status["expirationTimestamp"] = expiry.strftime("%Y-%m-%dT%H:%M:%S.%f000Z")
        answer = {"kind": "ExecCredential", "apiVersion": version, "status": status}
        self.prints(json.dumps(answer), stderr=stderr)

    def hold(self):
        write(self._folder / "hold", "")

    def release(self):
        (self._folder / "hold").unlink()

    @property
    def runs(self):
        return [json.loads(line) for line in (self._folder / "runs").read_text().split("\n")[:-1]]


def server_context(ca, *names):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert(*names).configure_cert(context)
    ca.configure_trust(context)
    context.verify_mode = ssl.CERT_OPTIONAL
    return context


async def serve(nursery, handler, *, tls=None, host="127.0.0.1"):
    """Serve on a free loopback port, and return it."""

    async def guarded(stream):
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError, EOFError):
            await handler(
                trio.SSLStream(stream, tls, server_side=True, https_compatible=True)
                if tls
                else stream
            )

    [listener] = await nursery.start(partial(trio.serve_tcp, guarded, 0, host=host))
    return listener.socket.getsockname()[1]


async def take(stream, size):
    data = b""
    while len(data) < size:
        if not (more := await stream.receive_some(size - len(data))):
            raise EOFError
        data += more
    return data


async def take_head(stream):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += await take(stream, 1)
    return head.decode()


async def _copy(source, sink, scope):
    with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
        async for data in source:
            await sink.send_all(data)
    scope.cancel()


async def splice(one, other):
    async with trio.open_nursery() as both:
        both.start_soon(_copy, one, other, both.cancel_scope)
        both.start_soon(_copy, other, one, both.cancel_scope)


class Proxy:
    """An HTTP CONNECT and SOCKS5 proxy. Whatever host is asked for, it connects to 127.0.0.1."""

    def __init__(self, login=None):
        self.login = login
        self.targets = []
        self._tunnels = []

    async def start(self, nursery, scheme, *, tls=None):
        """Listen, and return the address."""
        handler = self._socks5 if scheme.startswith("socks5") else self._connect
        return f"127.0.0.1:{await serve(nursery, handler, tls=tls if scheme == 'https' else None)}"

    def cut(self):
        """Close every tunnel."""
        for tunnel in self._tunnels:
            tunnel.cancel()

    async def _tunnel(self, client, port):
        async with await trio.open_tcp_stream("127.0.0.1", port) as server:
            with trio.CancelScope() as scope:
                self._tunnels.append(scope)
                await splice(client, server)

    async def _connect(self, stream):
        head = await take_head(stream)
        if self.login and f"Proxy-Authorization: Basic {b64(self.login.encode())}\r\n" not in head:
            await stream.send_all(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
            return
        host, _, port = head.split()[1].rpartition(":")
        self.targets.append(host.strip("[]"))
        await stream.send_all(b"HTTP/1.1 200 OK\r\n")
        await stream.send_all(b"Via: test\r\n\r\n")
        await self._tunnel(stream, int(port))

    async def _socks5(self, stream):
        async def counted():
            return await take(stream, (await take(stream, 1))[0])

        await take(stream, 1)
        method = 2 if self.login else 0
        if method not in await counted():
            await stream.send_all(b"\x05\xff")
            return
        await stream.send_all(bytes([5, method]))
        if self.login:
            await take(stream, 1)
            accepted = await counted() + b":" + await counted() == self.login.encode()
            await stream.send_all(bytes([1, not accepted]))
            if not accepted:
                return
        kind = (await take(stream, 4))[3]
        if kind == 3:
            self.targets.append((await counted()).decode())
        else:
            family, size = (socket.AF_INET, 4) if kind == 1 else (socket.AF_INET6, 16)
            self.targets.append(socket.inet_ntop(family, await take(stream, size)))
        port = int.from_bytes(await take(stream, 2))
        for byte in b"\x05\x00\x00\x01\x7f\x00\x00\x01\x00\x00":
            await stream.send_all(bytes([byte]))
        await self._tunnel(stream, port)
