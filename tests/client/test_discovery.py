import json
import warnings

import pytest
import trio

import ktrio
from ktrio.models.apps_v1 import Deployment
from tests.real import crd, define, new_group
from tests.scripted import Script, refusal, reply


async def resolved(client, name):
    """Retried, since discovery follows a new CRD with a lag."""
    with trio.fail_after(30):
        while True:
            try:
                return await client.resource(name).resolve()
            except ktrio.UnknownResource:
                await trio.sleep(0.1)


NAMES = [
    *["pods", "Pod", "PODS", "po", "pods.v1.", "deploy", "deploy.apps", "deployments.v1.apps"],
    *["Deployment.v1.apps", "deployments.app", "events", "ev", "events.events.k8s.io", "hpa"],
    *["horizontalpodautoscalers.v1.autoscaling", "crd", "nodes", "ingress", "csr"],
    *["PO", "apps/deployments", "deployments.v2.apps", "pods.apps", "scale"],
]


@pytest.mark.parametrize("form", ["as-served", "legacy"])
async def test_names_resolve_as_in_kubectl(form, cluster, client, proxy, tmp_path):
    if form == "legacy":
        for path in ("/api", "/apis"):
            body = (await client.raw("GET", path)).json()
            proxy.respond(200, body=body, times=99, match=lambda r, path=path: r.path == path)
    async with cluster.proxy() as spy, ktrio.connect(proxy.kubeconfig) as ours:
        for name in NAMES:
            command = [
                cluster.binary("kubectl"),
                "--kubeconfig",
                spy.kubeconfig,
                "--cache-dir",
                tmp_path,
            ]
            done = await trio.run_process(
                [*command, "get", name, "-A", "-l", "none=such"], check=False, capture_stderr=True
            )
            if done.returncode:
                with pytest.raises(ktrio.UnknownResource):
                    await ours.resource(name).list()
                continue
            await ours.resource(name).all_namespaces().with_label("none", "such").list()
            assert proxy.requests[-1].path == spy.requests[-1].path, name


async def test_a_typed_collection_needs_no_discovery_and_a_name_needs_it_once(proxy):
    async with ktrio.connect(proxy.kubeconfig) as client:
        await client.resource(Deployment).list()
        await client.resource(api_version="apps/v1", kind="Deployment").list()
        assert len(proxy.requests) == 2
        async with trio.open_nursery() as nursery:
            for name in ("deploy", "pods", "cm"):
                nursery.start_soon(client.resource(name).resolve)
        assert [request.path for request in proxy.requests].count("/apis") == 1


async def test_an_unknown_name_or_kind_suggests_near_ones(client):
    with pytest.raises(ktrio.UnknownResource, match=r"did you mean deployments\.apps"):
        await client.resource("deploymnets").list()
    with pytest.raises(
        ktrio.UnknownResource, match=r"no kind 'Deploy' in apps/v1; it has .*Deployment"
    ):
        await client.resource(api_version="apps/v1", kind="Deploy").list()


async def test_a_missing_kind_is_not_a_missing_object(client):
    class Ghost(ktrio.Resource, api_version="nowhere.example.com/v1"):
        pass

    ghosts = client.resource(Ghost)
    with pytest.raises(ktrio.UnknownResource):
        await ghosts.get_or_none("a")
    with pytest.raises(ktrio.UnknownResource):
        await ghosts.delete("a", missing_ok=True)


async def test_a_crd_made_after_connecting_is_found(client):
    await client.resource("pods").resolve()
    gadgets = await define(client, "Latecomer", scope="Cluster", shortNames=["lcm"])
    assert await resolved(client, "lcm") == await gadgets.resolve()
    made = await client.resource("latecomer").create({"metadata": {"name": "a"}, "spec": [1]})
    assert (type(made), made["spec"], made.metadata.namespace) == (ktrio.Object, [1], None)


async def test_one_kind_in_two_groups_goes_by_the_servers_priority(cluster, client):
    groups = [f"{prefix}.{new_group()}" for prefix in "ab"]
    twins = [crd(groups[0], "Twin", shortNames=["twn"]), crd(groups[1], "Twin")]
    await ktrio.apply_all(client, [crd(groups[1], "Town", shortNames=["twn"]), *twins])
    for group in groups:
        assert (await resolved(client, f"twins.{group}")).group == group
    assert (await client.resource("twins").resolve()).group == groups[0]
    with pytest.warns(ktrio.ApiWarning, match=f"also fits towns.{groups[1]}"):
        assert (await client.resource("twn").resolve()).group == groups[0]


async def test_a_group_that_is_down_harms_only_its_own_users(cluster, client, namespace):
    group, services = new_group(), client.resource("apiservices")
    spec = {
        "group": group,
        "version": "v1",
        "groupPriorityMinimum": 100,
        "versionPriority": 1,
        "insecureSkipTLSVerify": True,
        "service": {"name": "absent", "namespace": namespace},  # so the server dials nothing
    }
    await services.create({"metadata": {"name": f"v1.{group}"}, "spec": spec})
    try:
        async with ktrio.connect(cluster.kubeconfig, retry=ktrio.Retry(max_attempts=1)) as fresh:
            with trio.fail_after(60):
                while True:
                    with pytest.raises(ktrio.UnknownResource) as caught:
                        await fresh.resource("things").list()
                    if f"do not answer: {group}/v1" in str(caught.value):
                        break
                    await trio.sleep(0.2)
            assert (await fresh.resource("deploy").resolve()).kind == "Deployment"
            with pytest.raises(ktrio.ServerError):
                await fresh.resource(api_version=f"{group}/v1", kind="Thing").list()
    finally:
        await services.delete(f"v1.{group}")


async def test_a_reply_that_is_no_discovery_document(proxy):
    proxy.respond(200, body="<html>Please sign in</html>")
    proxy.respond(200, body=json.dumps({"versions": 5}))
    async with ktrio.connect(proxy.kubeconfig) as client:
        for _ in range(2):
            with pytest.raises(ktrio.DecodeError, match="discover /api: not a discovery document"):
                await client.resource("pods").list()


@pytest.mark.parametrize("form", ["as-served", "legacy"])
@pytest.mark.needs_server(1, 26)
async def test_the_resources_are_those_that_kubectl_lists(form, cluster, client, proxy, tmp_path):
    if form == "legacy":
        for path in ("/api", "/apis"):
            body = (await client.raw("GET", path)).json()
            proxy.respond(200, body=body, times=99, match=lambda r, path=path: r.path == path)

    async def kubectl_names(*flags):
        command = [cluster.binary("kubectl"), "--kubeconfig", cluster.kubeconfig]
        command += ["--cache-dir", tmp_path, "api-resources", "-o", "name", *flags]
        done = await trio.run_process(command, capture_stdout=True, check=False)
        return built_in(done.stdout.decode().split())

    def built_in(names):
        return sorted(name for name in names if "example" not in name)

    async with ktrio.connect(proxy.kubeconfig) as ours:
        with warnings.catch_warnings(action="ignore", category=ktrio.ApiWarning):
            resources, in_all = await ours.api_resources(), await ours.api_resources(category="all")
        watchable = [r.name for r in resources if "watch" in r.verbs]
        assert built_in(watchable) == await kubectl_names("--verbs=watch")
        assert built_in(r.name for r in in_all) == await kubectl_names("--categories=all")
        (hpa,) = [r for r in resources if "hpa" in r.short_names]
        assert (hpa.singular, hpa.type.version) == ("horizontalpodautoscaler", "v2")
        asked = len(proxy.requests)
        assert await ours.resource(hpa.name).resolve() == hpa.type
        assert len(proxy.requests) == asked
        with pytest.raises(ktrio.UnknownResource, match="it is a category"):
            await ours.resource("all").list()


@pytest.mark.parametrize("lookup", [{"api_version": "a.example.com/v1", "kind": "A"}, "widgets"])
@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (reply(200, {"kind": "APIGroupList", "resources": []}), ktrio.UnknownResource),
        (reply(200, {"error": "login required"}), ktrio.DecodeError),
        (refusal(503), ktrio.ServerError),
    ],
)
async def test_many_tasks_share_one_discovery_and_its_failure(
    lookup, answer, error, autojump_clock
):
    async def resolve():
        found = client.resource(lookup) if isinstance(lookup, str) else client.resource(**lookup)
        with pytest.raises(error):
            await found.resolve()

    script = Script(lists=[answer])
    async with script.connect() as client, trio.open_nursery() as nursery:
        for _ in range(200):
            nursery.start_soon(resolve)
    assert len(script.requests) <= 6
