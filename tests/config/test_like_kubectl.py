"""Each form of kubeconfig gives ktrio and the real kubectl the same user and namespace."""

import inspect
import json
import os
import ssl
import textwrap

import pytest
import trio
import yaml

import ktrio
from tests.config.helpers import (
    V1,
    Proxy,
    b64,
    document,
    serve,
    server_context,
    splice,
    take_head,
    write,
)

pytestmark = pytest.mark.needs_server(1, 28)

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
FORMS = {}


class Workshop:
    """Writes kubeconfigs for the test cluster. Its token is the administrator's."""

    def __init__(self, cluster, folder, plugin, nursery, monkeypatch, ca):
        self.cluster, self.folder, self.plugin = cluster, folder, plugin
        self.nursery, self.setenv, self.other_ca = nursery, monkeypatch.setenv, ca
        self.token = cluster.admin_token
        self.ca = cluster.ca_file.read_bytes()
        self.port = cluster.url.rpartition(":")[2]
        self.pair = cluster.client_certificate("ann", ["system:masters"])
        self.certificate = {
            "client-certificate-data": b64(self.pair[0]),
            "client-key-data": b64(self.pair[1]),
        }
        self.context = None

    def document(self, cluster=None, user=None, *, name="c", namespace="shop"):
        trust = {"server": self.cluster.url, "certificate-authority-data": b64(self.ca)}
        user = {"token": self.token} if user is None else user
        return document(trust | (cluster or {}), user, name=name, namespace=namespace)

    def text(self, *args, **kwargs):
        return yaml.safe_dump(self.document(*args, **kwargs), allow_unicode=True)

    def file(self, name, content):
        return str(write(self.folder / name, content))


def form(function):
    """A form returns a kubeconfig's content, or a list of paths for KUBECONFIG."""
    FORMS[function.__name__.replace("_", " ")] = function
    return function


NO_CA = {"certificate-authority-data": None}
FORMS |= {
    "token": lambda w: w.text(),
    "no namespace": lambda w: w.text(namespace=None),
    "bom": lambda w: w.text().encode("utf-8-sig"),
    "utf-16 and crlf": lambda w: w.text(name="é").replace("\n", "\r\n").encode("utf-16"),
    "json with tabs": lambda w: json.dumps(w.document(), indent="\t"),
    "json with a bom": lambda w: json.dumps(w.document()).encode("utf-8-sig"),
    "no kind": lambda w: w.text().replace("kind: Config\n", "").replace("apiVersion: v1\n", ""),
    "unknown and null keys": lambda w: w.text({"x": 1}) + "preferences:\nextensions: null\nz: =\n",
    "repeated key": lambda w: "current-context: other\n" + w.text(),
    "several documents": lambda w: "---\n" + w.text() + "---\n" + w.text(namespace="second"),
    "date as a name": lambda w: w.text(name="2024-01-01").replace("'", ""),
    "arn as a name": lambda w: w.text(name="arn:aws:eks:eu-west-1:123456789012:cluster/a"),
    "merge key": lambda w: (
        "base: &base {namespace: merged}\n" + w.text().replace("namespace: shop", "<<: *base")
    ),
    "wrapped base64": lambda w: w.text(
        {"certificate-authority-data": textwrap.fill(b64(w.ca), 64) + "\n"}
    ),
    "trailing slash": lambda w: w.text({"server": w.cluster.url + "/"}),
    "insecure": lambda w: w.text(NO_CA | {"insecure-skip-tls-verify": True}),
    "certificate": lambda w: w.text(user=w.certificate),
    "certificate and token": lambda w: w.text(user=w.certificate | {"token": w.token}),
    "token file beats token": lambda w: w.text(
        user={"token": "stale", "tokenFile": w.file("token", f" {w.token}\n")}
    ),
    "token without its file": lambda w: w.text(user={"token": w.token, "tokenFile": "gone"}),
    "token beats plugin": lambda w: w.text(user={"token": w.token, "exec": w.plugin.section()}),
    "certificate beats plugin": lambda w: w.text(user=w.certificate | {"exec": w.plugin.section()}),
    "impersonation": lambda w: w.text(
        user={
            "token": w.token,
            "as": "zoë",
            "as-uid": "7",
            "as-groups": ["a,b", "system:masters"],
            "as-user-extra": {"example.com/Scope é%": ["one", "two"]},
        }
    ),
}


@form
def relative_paths_with_accents(w):
    w.file("clés/ca.crt", w.ca)
    w.file("clés/both.pem", w.pair[1] + w.pair[0])
    user = {"client-certificate": "../clés/both.pem", "client-key": "../clés/both.pem"}
    content = w.text(NO_CA | {"certificate-authority": "../clés/ca.crt"}, user, name="équipe")
    return [w.file("mes données/config", content)]


@form
def merged_files(w):
    w.file("a/token", w.token)
    first = {"clusters": None, "users": [None, {"name": "c", "user": {"tokenFile": "token"}}]}
    return [
        w.file("empty", ""),
        w.file("a/config", first),
        "",
        str(w.folder / "gone"),
        w.file("b/config", w.text(user=w.certificate)),
        w.file("c/config", w.text(name="later", namespace="later")),
    ]


@form
def home_file(w):
    w.setenv("HOME", str(w.folder))
    w.file(".kube/config", w.text())
    return []


@form
def chosen_context(w):
    w.context = "other"
    other = w.text(user=w.certificate, name="other", namespace="theirs")
    return [w.file("a", w.text()), w.file("b", other)]


@form
def plugin_token(w):
    w.plugin.grants(w.token, seconds=900)
    return w.text(user={"exec": w.plugin.section(env=None, args=None, provideClusterInfo=True)})


@form
def plugin_v1beta1_by_relative_path(w):
    w.plugin.grants(w.token, version=f"{V1}beta1")
    return w.text(user={"exec": {"apiVersion": f"{V1}beta1", "command": "./plugin/login"}})


@form
def plugin_certificate(w):
    w.plugin.grants(pair=w.pair)
    return w.text(user={"exec": w.plugin.section()})


@form
async def path_prefix(w):
    async def gateway(stream):
        method, target, rest = (await take_head(stream)).split(" ", 2)
        assert target.startswith("/k8s/clusters/c1/")
        rest = rest.replace("\r\n", "\r\nConnection: close\r\n", 1)
        trust = ssl.create_default_context(cadata=w.ca.decode())
        server = await trio.open_ssl_over_tcp_stream(
            "127.0.0.1", int(w.port), ssl_context=trust, https_compatible=True
        )
        async with server:
            path = target.removeprefix("/k8s/clusters/c1")
            await server.send_all(f"{method} {path} {rest}".encode())
            await splice(stream, server)

    port = await serve(w.nursery, gateway, tls=server_context(w.other_ca, "127.0.0.1"))
    return w.text(
        {
            "server": f"https://127.0.0.1:{port}/k8s/clusters/c1",
            "certificate-authority-data": b64(w.other_ca.cert_pem.bytes()),
        }
    )


async def behind_proxy(w, scheme, *, variable=None):
    """Only the proxy can resolve the server's name."""
    url = f"{scheme}://me:p%40ss@{await Proxy(login='me:p@ss').start(w.nursery, scheme)}"
    if variable:
        w.setenv(variable, url)
        w.setenv("NO_PROXY", "fd00::/8,10.0.0.0/8,.example")
    cluster = {"server": f"https://kube.test:{w.port}", "tls-server-name": "127.0.0.1"}
    return w.text(cluster | {"proxy-url": None if variable else url})


FORMS |= {
    "http proxy": lambda w: behind_proxy(w, "http"),
    "socks5 proxy": lambda w: behind_proxy(w, "socks5"),
    "proxy variable": lambda w: behind_proxy(w, "http", variable="HTTPS_PROXY"),
}


@pytest.mark.parametrize("name", FORMS)
async def test_same_user_and_namespace(name, cluster, tmp_path, plugin, nursery, monkeypatch, ca):
    workshop = Workshop(cluster, tmp_path, plugin, nursery, monkeypatch, ca)
    made = FORMS[name](workshop)
    made = await made if inspect.isawaitable(made) else made
    paths = made if isinstance(made, list) else [workshop.file("config", made)]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(paths))

    async def kubectl(*args):
        options = [f"--cache-dir={tmp_path / 'cache'}", f"--context={workshop.context or ''}"]
        command = [cluster.binary("kubectl"), *options, *args, "-o", "json"]
        return json.loads((await trio.run_process(command, capture_stdout=True)).stdout)

    async with ktrio.connect(context=workshop.context) as client:
        ours = (await client.raw("POST", REVIEWS, json={})).json()
    theirs = await kubectl("auth", "whoami")
    assert ours["status"]["userInfo"] == theirs["status"]["userInfo"]
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
    path = workshop.file("manifest", manifest)
    created = await kubectl("create", "--dry-run=client", "--validate=false", "-f", path)
    assert client.namespace == created["metadata"]["namespace"]
