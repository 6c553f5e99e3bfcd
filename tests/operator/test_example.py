"""examples/operator on the real server, with no rights but those of its manifests."""

import runpy
import sys
from contextlib import AsyncExitStack, suppress

import pytest
import trio
import yaml

import ktrio
from ktrio.models import crd_for
from ktrio.models.apps_v1 import Deployment
from ktrio.models.coordination_v1 import Lease
from ktrio.models.core_v1 import ConfigMap, ServiceAccount
from tests.operator.support import PATIENCE, ROOT, eventually, running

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
        ktrio.connect(kubeconfig) as operator,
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


async def test_a_replica_that_fails_says_why_in_one_line():
    command = [sys.executable, "-B", EXAMPLE / "sharded.py", "lease", "shard=a"]
    result = await trio.run_process(command, capture_stderr=True, check=False)
    [line] = result.stderr.decode().splitlines()
    assert (result.returncode, "no current-context" in line) == (1, True)


def test_the_crd_is_that_of_the_class():
    written = yaml.safe_load((EXAMPLE / "manifests" / "crd.yaml").read_text())
    assert written == ktrio.to_dict(crd_for(Widget))
