"""examples/operator on the real server, with no rights but those of its manifests."""

import json
import runpy
import socket
import sys
from contextlib import AsyncExitStack, suppress
from functools import partial

import httpx
import pytest
import trio
import yaml

import ktrio
from ktrio.models import crd_for
from ktrio.models.apps_v1 import Deployment
from ktrio.models.coordination_v1 import Lease
from ktrio.models.core_v1 import ConfigMap, ServiceAccount
from tests.controller.support import PATIENCE, ROOT, eventually, running

EXAMPLE = ROOT / "examples" / "operator"
example = runpy.run_path(str(EXAMPLE / "widget_operator.py"))
Widget = example["Widget"]


@pytest.fixture
async def kubeconfig(cluster, client, tmp_path):
    """Installs the manifests, and gives the kubeconfig of their service account."""
    await ktrio.apply_all(client, ktrio.load_manifests(EXAMPLE / "manifests"))
    request = {"metadata": {"name": "widget-operator"}, "spec": {}}
    granted = await client.resource(ServiceAccount).create(request, subresource="token")
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": granted.status.token}
    config["contexts"][0]["context"]["namespace"] = client.namespace
    path = tmp_path / "kubeconfig"
    path.write_text(yaml.safe_dump(config))

    async with ktrio.connect(path) as operator:

        async def allowed():
            with suppress(ktrio.Forbidden):
                return await operator.resource(Widget).list() == []

        await eventually(allowed)
        with pytest.raises(ktrio.Forbidden):
            await operator.resource("secrets").list()
    return path


async def create(client, name, color="red", **labels):
    widget = {"metadata": {"name": name, "labels": labels}, "spec": {"color": color}}
    await client.resource(Widget).create(widget)


async def converged(client, colors):
    """Wait until exactly these Widgets exist, each ready, in the catalog and with its child."""

    def ready(widget):
        seen = [(c.type, c.status, c.observed_generation) for c in widget.status.conditions]
        return seen == [("Ready", "True", widget.metadata.generation)]

    async def check():
        configmaps = client.resource(ConfigMap)
        if (await configmaps.get("catalog")).data != colors:
            return False
        widgets = await client.resource(Widget).list()
        children = {
            owner.uid: child.data["color"]
            for child in await configmaps.list()
            for owner in child.metadata.owner_references
        }
        found = {w.metadata.name: ready(w) and children.get(w.metadata.uid) for w in widgets}
        return found == colors

    await eventually(check)


async def test_500_widgets_converge_and_stay_so_through_a_restart(cluster, client, kubeconfig):
    widgets, configmaps = client.resource(Widget), client.resource(ConfigMap)
    colors = {f"w{number}": f"#{number:03}" for number in range(500)}
    for name, color in colors.items():
        await create(client, name, color)

    # However long the restart takes on a busy machine, it must not outlast the Lease.
    timings = {"lease_duration": PATIENCE + 1, "renew_deadline": PATIENCE}
    async with (
        ktrio.connect(kubeconfig, field_manager="widgets") as operator,
        ktrio.lead(operator, "widget-operator", **timings),
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(example["operate"], operator, operator.resource(Widget))
        await converged(client, colors)

        await configmaps.delete("widget-w1")
        await converged(client, colors)

        await cluster.expire_history()
        await configmaps.delete("widget-w2")
        await widgets.patch_merge("w3", {"spec": {"color": "blue"}})
        held = await widgets.delete("w4")
        assert held.metadata.finalizers == ["example.com/catalog"]
        await create(client, "new", "green")
        del colors["w4"]
        await converged(client, colors | {"w3": "blue", "new": "green"})
        nursery.cancel_scope.cancel()


async def test_the_script_runs_as_it_is(client, kubeconfig):
    async with running(sys.executable, EXAMPLE / "widget_operator.py", kubeconfig=kubeconfig):
        await create(client, "one")
        await converged(client, {"one": "red"})
        await client.resource(Widget).delete("one")
        await converged(client, {})


async def test_each_shard_of_the_manifests_serves_its_own_widgets(client, kubeconfig):
    a, b = await client.resource(Deployment).list()
    await create(client, "unlabelled")
    await create(client, "in-a", **{"example.com/shard": "a"})
    await create(client, "in-b", **{"example.com/shard": "b"})

    def replica(deployment):
        [container] = deployment.spec.template.spec.containers
        _python, *arguments = *container.command, *container.args
        return running(sys.executable, *arguments, kubeconfig=kubeconfig, cwd=EXAMPLE)

    async def catalog_has_two():
        catalog = await client.resource(ConfigMap).get("catalog")
        return catalog.data if len(catalog.data) >= 2 else None

    async with AsyncExitStack() as stack:
        leader = await stack.enter_async_context(replica(a))
        assert set(await eventually(catalog_has_two)) == {"unlabelled", "in-a"}
        await stack.enter_async_context(replica(b))
        await converged(client, dict.fromkeys(["unlabelled", "in-a", "in-b"], "red"))

        leader.terminate()
        with trio.fail_after(PATIENCE):
            assert await leader.wait() == 0
        leases = await client.resource(Lease).list()
        held = {lease.metadata.name: bool(lease.spec.holder_identity) for lease in leases}
        assert held == {"widget-operator-a": False, "widget-operator-b": True}


async def test_on_sigterm_the_leader_drains_under_its_lease_and_hands_over(
    client, kubeconfig, proxy, tmp_path
):
    config = yaml.safe_load(kubeconfig.read_text())
    [proxied] = yaml.safe_load(proxy.kubeconfig.read_text())["clusters"]
    config["clusters"][0]["cluster"] = proxied["cluster"]
    (tmp_path / "proxied").write_text(yaml.safe_dump(config))
    deployment = await client.resource(Deployment).get("widget-operator-a")
    [container] = deployment.spec.template.spec.containers
    assert [variable.name for variable in container.env] == ["PROBES_PORT", "IP"]

    def replica(kubeconfig, port):
        command = sys.executable, *container.command[1:], *container.args
        env = {"PROBES_PORT": str(port), "IP": "127.0.0.1"}
        return running(*command, kubeconfig=kubeconfig, cwd=EXAMPLE, env=env)

    async def holder():
        lease = await client.resource(Lease).get_or_none("widget-operator-a")
        return lease and lease.spec.holder_identity

    async def passes(probe):
        with suppress(httpx.TransportError):
            async with httpx.AsyncClient() as http:
                return (await http.get(f"http://127.0.0.1:{port}{probe.http_get.path}")).is_success

    def to_catalog(request):
        return request.path.endswith("/catalog")

    async def until_the_catalog_is_tried_again():
        before = sum(map(to_catalog, proxy.requests))

        async def tried():
            return sum(map(to_catalog, proxy.requests)) > before

        await eventually(tried)

    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    async with replica(tmp_path / "proxied", 0) as leader:
        first = await eventually(holder)
        async with replica(kubeconfig, port):
            for probe in (container.liveness_probe, container.readiness_probe):
                await eventually(partial(passes, probe))  # of the standby

            # The client waits and tries again, so the reconcile stays in progress.
            proxy.respond(429, headers={"Retry-After": "2"}, times=99, match=to_catalog)
            await create(client, "in-progress")
            await until_the_catalog_is_tried_again()
            leader.terminate()
            await until_the_catalog_is_tried_again()
            assert await holder() == first
            proxy.heal()
            with trio.fail_after(PATIENCE):
                assert await leader.wait() == 0
            written = [r.path.split("/")[-1] for r in proxy.requests if r.method == "PUT"]
            assert "status" in written
            assert (written[-1], await holder() != first) == ("widget-operator-a", True)

            await create(client, "later")
            await converged(client, {"in-progress": "red", "later": "red"})


def test_the_dockerfile_copies_what_exists_and_starts_what_the_manifests_do():
    lines = [line.split() for line in (EXAMPLE / "Dockerfile").read_text().splitlines()]
    copied = [ROOT / source for word, *rest in lines if word == "COPY" for source in rest[:-1]]
    assert all(path.exists() for path in copied)
    assert set(EXAMPLE.glob("*.py")) <= set(copied)
    for shard in yaml.safe_load_all((EXAMPLE / "manifests" / "shards.yaml").read_text()):
        [container] = shard["spec"]["template"]["spec"]["containers"]
        assert json.loads("".join(lines[-1][1:])) == container["command"]


async def test_a_replica_that_fails_says_why_in_one_line():
    command = [sys.executable, "-B", EXAMPLE / "sharded.py", "lease", "shard=a"]
    result = await trio.run_process(command, capture_stderr=True, check=False)
    [line] = result.stderr.decode().splitlines()
    assert (result.returncode, "no current-context" in line) == (1, True)


def test_the_crd_is_that_of_the_class():
    written = yaml.safe_load((EXAMPLE / "manifests" / "crd.yaml").read_text())
    assert written == ktrio.to_dict(crd_for(Widget))
