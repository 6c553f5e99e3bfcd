import json
import ssl
import subprocess
import sys

import httpx
import pytest
import trio

from ktrio.testing import Cluster, ClusterError
from ktrio.testing._binaries import choose_version
from ktrio.testing._endpoint import Endpoint
from tests.testing.helpers import configmaps, create, http

READ = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}]


def test_importing_needs_neither_pytest_nor_rattler():
    code = "import sys, ktrio.testing; print({'pytest', 'rattler'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['trustme'] = None; import ktrio.testing"
    result = subprocess.run([sys.executable, "-c", code], text=True, capture_output=True)
    assert "pip install '.[testing]'" in result.stderr


async def test_version_is_the_servers(cluster):
    async with http(cluster) as api:
        reported = (await api.get("/version")).json()["gitVersion"]
    assert reported.startswith("v{}.{}.{}".format(*cluster.version))


def test_version_comes_from_the_argument_then_the_environment(monkeypatch):
    monkeypatch.setenv("KTRIO_SERVER_VERSION", "1.25.3")
    assert (choose_version("v1.30.0"), choose_version(None)) == ("1.30.0", "1.25.3")
    with pytest.raises(ValueError, match="looks like"):
        Cluster(version="latest")


@pytest.mark.parametrize("name", ["127.0.0.1", "::1", "localhost", "kubernetes.default.svc"])
async def test_the_serving_certificate_covers(cluster, name):
    async with http(cluster) as api:
        assert (await api.get("/version", extensions={"sni_hostname": name})).is_success


async def test_a_client_certificate_carries_user_and_groups(cluster, tmp_path):
    async def get_nodes(*groups):
        (tmp_path / "pem").write_bytes(b"".join(cluster.client_certificate("ann", groups)))
        context = ssl.create_default_context(cafile=cluster.ca_file)
        context.load_cert_chain(tmp_path / "pem")
        async with httpx.AsyncClient(verify=context, trust_env=False) as api:
            return await api.get(f"{cluster.url}/api/v1/nodes")

    assert 'User "ann" cannot list' in (await get_nodes()).json()["message"]
    assert (await get_nodes("other", "system:masters")).is_success


async def test_a_user_has_exactly_the_latest_rules(cluster, namespace):
    async with http(cluster, await cluster.add_user("bob", rules=READ, namespace=namespace)) as api:

        async def codes():
            paths = configmaps(namespace), "/api/v1/configmaps", "/api/v1/secrets"
            return [(await api.get(path)).status_code for path in paths]

        assert await codes() == [200, 403, 403]
        await cluster.add_user("bob", rules=READ)
        assert await codes() == [200, 200, 403]
        await cluster.add_user("bob")
        assert await codes() == [403, 403, 403]


async def test_a_user_with_every_right_can_be_added_again(cluster):
    everything = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    await cluster.add_user("frank", rules=everything)
    async with http(cluster, await cluster.add_user("frank", rules=everything)) as api:
        assert (await api.get("/api/v1/secrets")).status_code == 200


async def test_a_user_can_have_rights_in_several_namespaces(cluster, namespace):
    kubeconfig = await cluster.add_user("erin", rules=READ, namespace=[namespace, "default"])
    async with http(cluster, kubeconfig) as api:
        names = namespace, "default", "kube-system"
        assert [(await api.get(configmaps(n))).status_code for n in names] == [200, 200, 403]
    for nowhere in ([], [""], [None]):
        with pytest.raises(ValueError, match="one or more names"):
            await cluster.add_user("erin", rules=READ, namespace=nowhere)


async def test_a_privileged_pod_is_stored(client):
    container = {"name": "c", "image": "i", "securityContext": {"privileged": True}}
    pods = client.resource("pods")
    pod = await pods.create({"metadata": {"name": "p"}, "spec": {"containers": [container]}})
    assert pod.spec.containers[0].security_context.privileged is True


async def test_bad_rules_are_reported(cluster):
    with pytest.raises(ClusterError, match="verbs"):
        await cluster.add_user("carol", rules=[{"apiGroups": [""], "resources": ["pods"]}])


async def test_expire_history_expires_cached_and_uncached_watches_and_pages(cluster, namespace):
    path = configmaps(namespace)
    async with http(cluster) as api:
        await create(api, namespace, "a")
        await create(api, namespace, "b")
        page = (await api.get(path, params={"limit": 1})).json()["metadata"]
        await cluster.expire_history()
        watch = {"watch": "1", "resourceVersion": page["resourceVersion"], "timeoutSeconds": 5}
        for resource in (path, "/api/v1/events"):
            event = (await api.get(resource, params=watch)).json()
            assert (event["type"], event["object"]["code"]) == ("ERROR", 410)
        assert (await api.get(path, params={"continue": page["continue"]})).status_code == 410
        assert len((await api.get(path)).json()["items"]) == 2


async def test_a_cancelled_restart_can_be_finished(cluster, namespace):
    user = await cluster.add_user("dave", rules=READ)
    with trio.move_on_after(0.3) as scope:
        await cluster.restart()
    assert scope.cancelled_caught
    await cluster.start()
    async with http(cluster, user) as api:
        assert (await api.get(configmaps(namespace))).is_success


@pytest.mark.parametrize("leave_killed", [True, False])
async def test_every_test_gets_a_running_server(cluster, leave_killed):
    async with http(cluster) as api:
        assert (await api.get("/readyz")).is_success
    if leave_killed:
        await cluster.kill()
        async with http(cluster) as api:
            with pytest.raises(httpx.ConnectError):
                await api.get("/readyz")


async def test_the_client_fixture_works_in_the_fresh_namespace(cluster, client, namespace):
    assert not await client.resource("configmaps").list()
    async with http(cluster) as api:
        await create(api, namespace, "a")
    assert [item.metadata.name for item in await client.resource("configmaps").list()] == ["a"]


def test_kubectl_accepts_the_kubeconfig(cluster, namespace, tmp_path):
    options = [f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={tmp_path}", "-o=json"]
    output = subprocess.check_output([cluster.binary("kubectl"), "get", "ns", namespace, *options])
    assert json.loads(output)["metadata"]["name"] == namespace


async def test_a_cluster_must_be_open():
    with pytest.raises(RuntimeError, match="inside its `with`"):
        await Cluster().start()


async def test_etcd_demands_a_certificate_of_its_own(cluster, tmp_path):
    etcd, query = cluster._plane._etcd_api, {"key": "L3JlZ2lzdHJ5", "range_end": "AA==", "limit": 1}
    assert (await etcd.call("POST", "/v3/kv/range", query))["kvs"]
    (tmp_path / "user.pem").write_bytes(b"".join(cluster.client_certificate("ann")))
    for url, certificate in [
        (etcd.url.replace("https", "http"), None),
        (etcd.url, None),
        (etcd.url, tmp_path / "user.pem"),
    ]:
        context = ssl.create_default_context(cafile=cluster._plane._folder / "etcd-ca.crt")
        if certificate:
            context.load_cert_chain(certificate)
        with pytest.raises(ClusterError):
            await Endpoint(url, context).call("POST", "/v3/kv/range", query)
