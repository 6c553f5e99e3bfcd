"""Clients and watches on the real server, as credentials change under them."""

import attrs
import pytest
import trio
import trio.testing
import trustme

import ktrio
from ktrio._config import load_config
from ktrio.models.core_v1 import ConfigMap
from tests.config.helpers import (
    Proxy,
    b64,
    eventually,
    key_pair,
    serve,
    server_context,
    take_head,
    write,
)

MAY_WATCH = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]}]
QUICK = ktrio.Retry(initial_delay=0.01, max_delay=0.05)


@pytest.fixture
def clock():
    return trio.testing.MockClock(rate=1)


@pytest.fixture
def settings(cluster, namespace):
    return ktrio.Config(server=cluster.url, ca_file=cluster.ca_file, namespace=namespace)


async def create(client, name):
    await client.resource(ConfigMap).create({"metadata": {"name": name}})


async def next_name(events):
    with trio.fail_after(60):
        event = await anext(events)
    assert event.type == "ADDED"
    return event.object.metadata.name


@pytest.mark.parametrize(
    "source", ["token file", "certificate files", "plugin token", "plugin certificate"]
)
async def test_watch_loses_nothing_through_three_rotations(
    source, cluster, client, namespace, settings, plugin, tmp_path, nursery, clock
):
    async def issue(generation):
        """A new user's credential. The last user loses its rights, so only this one works."""
        user = f"{namespace}-{generation}"
        token = load_config(
            await cluster.add_user(user, rules=MAY_WATCH, namespace=namespace)
        ).token
        pair = cluster.client_certificate(user)
        for name, content in {"token": token, "crt": pair[0], "key": pair[1]}.items():
            write(tmp_path / name, content)
        plugin.grants(**{"token": token} if "token" in source else {"pair": pair}, seconds=900)
        await cluster.add_user(f"{namespace}-{generation - 1}")

    credential = {
        "token file": {"token_file": tmp_path / "token"},
        "certificate files": {
            "client_certificate_file": tmp_path / "crt",
            "client_key_file": tmp_path / "key",
        },
    }.get(source, {"exec_plugin": plugin.settings()})
    proxy = Proxy()
    route = f"http://{await proxy.start(nursery, 'http')}"
    await issue(1)
    await create(client, "first")
    async with (
        ktrio.connect(attrs.evolve(settings, proxy_url=route, **credential)) as watcher,
        ktrio.watch(watcher.resource(ConfigMap), retry=QUICK) as events,
    ):
        assert await next_name(events) == "first"
        for generation in (2, 3, 4):
            await create(client, f"before-{generation}")
            await issue(generation)
            clock.jump(850)
            proxy.cut()
            await create(client, f"after-{generation}")
            assert await next_name(events) == f"before-{generation}"
            assert await next_name(events) == f"after-{generation}"
            await watcher.resource(ConfigMap).list()
    assert len(plugin.runs) == (4 if "plugin" in source else 0)


async def test_a_401_renews_once_for_all_requests(cluster, settings, plugin):
    plugin.grants("revoked")
    async with ktrio.connect(attrs.evolve(settings, exec_plugin=plugin.settings())) as client:
        with pytest.raises(ktrio.Unauthorized):
            await client.raw("GET", "/api")
        assert len(plugin.runs) == 2
        plugin.grants(cluster.admin_token)
        async with trio.open_nursery() as nursery:
            for number in range(10):
                nursery.start_soon(create, client, f"n{number}")
        assert len(await client.resource(ConfigMap).list()) == 10
    assert len(plugin.runs) == 3


async def test_watch_outlives_a_failing_plugin(cluster, client, settings, plugin, proxy, clock):
    plugin.grants(cluster.admin_token, seconds=900)
    config = attrs.evolve(settings, server=proxy.url, exec_plugin=plugin.settings())
    await create(client, "first")
    async with (
        ktrio.connect(config) as watcher,
        ktrio.watch(watcher.resource(ConfigMap), retry=QUICK) as events,
    ):
        assert await next_name(events) == "first"
        plugin.prints(exit=1)
        clock.jump(1000)
        proxy.cut()
        await create(client, "second")
        await eventually(lambda: len(plugin.runs) >= 3)
        plugin.grants(cluster.admin_token)
        assert await next_name(events) == "second"


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
async def test_watch_through_a_proxy(scheme, cluster, client, settings, nursery, ca):
    proxy = Proxy()
    address = await proxy.start(nursery, scheme, tls=server_context(ca, "127.0.0.1"))
    config = attrs.evolve(
        settings,
        server=cluster.url.replace("127.0.0.1", "[fd00::1]"),
        tls_server_name="127.0.0.1",
        proxy_url=f"{scheme}://{address}",
        ca_file=None,
        ca_data=cluster.ca_file.read_bytes() + ca.cert_pem.bytes(),
        token=cluster.admin_token,
    )
    async with ktrio.connect(config) as watcher, ktrio.watch(watcher.resource(ConfigMap)) as events:
        for name in ("a", "b", "c"):
            await create(client, name)
            assert await next_name(events) == name
    assert set(proxy.targets) == {"fd00::1"}


@pytest.mark.needs_server(1, 28)
async def test_in_a_pod(cluster, client, namespace, tmp_path, monkeypatch):
    accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
    await client.raw("POST", accounts, json={"metadata": {"name": "app"}})
    issued = (await client.raw("POST", f"{accounts}/app/token", json={"spec": {}})).json()
    write(tmp_path / "token", issued["status"]["token"])
    write(tmp_path / "namespace", namespace)
    write(tmp_path / "ca.crt", cluster.ca_file.read_bytes())
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster.url.rpartition(":")[2])
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG")
    async with ktrio.connect(load_config(service_account_dir=tmp_path)) as pod:
        review = await pod.raw("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", json={})
    user = review.json()["status"]["userInfo"]["username"]
    assert (user, pod.namespace) == (f"system:serviceaccount:{namespace}:app", namespace)


async def test_credentials_go_to_no_other_server(nursery):
    heads = []

    async def record(stream):
        heads.append(await take_head(stream))
        reply = f"HTTP/1.1 307 Moved\r\nLocation: {other}\r\nContent-Length: 0\r\n\r\n"
        await stream.send_all(reply.encode())

    other = f"http://127.0.0.1:{await serve(nursery, record)}/stolen"
    config = ktrio.Config(server=f"http://127.0.0.1:{await serve(nursery, record)}/pre", token="t")
    async with ktrio.connect(config) as client:
        with pytest.raises(ktrio.ApiError) as caught:
            await client.raw("GET", "/api")
        assert caught.value.code == 307
        with pytest.raises(ValueError, match="path"):
            await client.raw("GET", other)
    [head] = heads
    assert head.startswith("GET /pre/api ")
    assert "Bearer t" in head


class Rotating:
    """A server that answers with its client's name, and whose CA the test replaces."""

    def __init__(self, folder):
        self.folder = folder
        self.rotate("first")

    def rotate(self, user):
        self.ca = trustme.CA()
        self.tls = server_context(self.ca, "127.0.0.1")
        write(self.folder / "ca", self.ca.cert_pem.bytes())
        for name, content in zip(("crt", "key"), key_pair(self.ca, user), strict=True):
            write(self.folder / name, content)

    def secured(self, handler):
        return lambda stream: handler(
            trio.SSLStream(stream, self.tls, server_side=True, https_compatible=True)
        )

    async def start(self, nursery):
        port = await serve(nursery, self.secured(self._answer))
        return ktrio.Config(server=f"https://127.0.0.1:{port}", ca_file=self.folder / "ca")

    async def _answer(self, stream):
        head = await take_head(stream)
        subject = (stream.getpeercert() or {}).get("subject", ())
        name = dict(part[0] for part in subject).get("commonName", "")
        status = 401 if "Bearer revoked" in head else 200
        await stream.send_all(f"HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{name}".encode())


@pytest.mark.parametrize("route", ["direct", "https proxy"])
async def test_a_new_ca_file_is_read_before_a_certificate_is_refused(tmp_path, nursery, route):
    server = Rotating(tmp_path)
    config = attrs.evolve(
        await server.start(nursery),
        client_certificate_file=tmp_path / "crt",
        client_key_file=tmp_path / "key",
    )
    if route != "direct":
        port = await serve(nursery, server.secured(Proxy()._connect))
        config = attrs.evolve(config, proxy_url=f"https://127.0.0.1:{port}")
    async with ktrio.connect(config) as client:

        async def check(user):
            assert (await client.raw("POST", "/")).text == user

        await check("first")
        for user in ("second", "third"):
            server.rotate(user)
            async with trio.open_nursery() as together:
                for _ in range(3):
                    together.start_soon(check, user)


@pytest.mark.parametrize("with_plugin", [False, True])
async def test_a_ca_taken_out_of_the_file_is_no_longer_trusted(
    tmp_path, nursery, clock, plugin, with_plugin
):
    plugin.grants("token")
    config = await Rotating(tmp_path).start(nursery)
    config = attrs.evolve(config, exec_plugin=plugin.settings() if with_plugin else None)
    async with ktrio.connect(config) as client:
        await client.raw("GET", "/")
        write(tmp_path / "ca", trustme.CA().cert_pem.bytes())
        clock.jump(50)
        with pytest.raises(ktrio.CertificateError, match="not trusted"):
            await client.raw("GET", "/")
    assert len(plugin.runs) == with_plugin


@pytest.mark.parametrize("damage", [None, "", "-----BEGIN CERTIFICATE-----\nMII"])
async def test_the_last_ca_outlives_a_bad_file(tmp_path, nursery, clock, caplog, damage):
    async with ktrio.connect(await Rotating(tmp_path).start(nursery)) as client:
        (tmp_path / "ca").unlink() if damage is None else write(tmp_path / "ca", damage)
        clock.jump(50)
        await client.raw("GET", "/")
    assert "certificate-authority" in caplog.text


async def test_a_plugin_is_run_with_the_new_ca_when_its_token_went_with_the_old(
    tmp_path, nursery, plugin
):
    server = Rotating(tmp_path)
    settings = plugin.settings(provide_cluster_info=True)
    config = attrs.evolve(await server.start(nursery), exec_plugin=settings)
    plugin.grants("revoked")
    async with ktrio.connect(config) as client:
        with pytest.raises(ktrio.Unauthorized):
            await client.raw("GET", "/")
        server.rotate("second")
        plugin.grants("new")
        await client.raw("GET", "/")
    given = plugin.runs[-1]["info"]["spec"]["cluster"]["certificate-authority-data"]
    assert given == b64(server.ca.cert_pem.bytes())
