"""The functions of docs/recipes.md, as they stand on the page."""

import re
from pathlib import Path
from types import SimpleNamespace

import attrs
import pytest
import trio
import yaml

import ktrio
from ktrio.models.core_v1 import Node, Pod
from tests.real import READER

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
CONTAINERS = [{"name": "c", "image": "app"}]


def recipe(function):
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)
    (code,) = [block for block in blocks if f"def {function}(" in block]
    names = {"__name__": "recipe"}
    exec(code, names)
    return SimpleNamespace(**names)


@pytest.mark.needs_server(1, 28)
async def test_who_am_i_and_can_i(cluster, namespace):
    page = recipe("can_i")
    kubeconfig = await cluster.add_user(f"ann-{namespace}", rules=READER, namespace=namespace)
    config = ktrio.load_config(kubeconfig)
    async with ktrio.connect(attrs.evolve(config, namespace=namespace)) as ann:
        assert f"ann-{namespace}" in await page.who_am_i(ann)
        assert await page.can_i(ann, "list", "cm") is True
        assert await page.can_i(ann, "delete", "cm") is False
        assert await page.can_i(ann, "list", "nodes") is False


async def test_drain(client, namespace, capsys):
    """There are no controllers here, so the test plays their part."""
    drain, pods, node = recipe("drain").drain, client.resource(Pod), f"node-{namespace}"

    async def start(name, owner="ReplicaSet", **spec):
        reference = {"apiVersion": "apps/v1", "kind": owner, "name": "o", "uid": "1"}
        owners = [{**reference, "controller": True}] if owner else []
        metadata = {"name": name, "labels": {"app": name}, "ownerReferences": owners}
        spec = {
            "nodeName": node,
            "containers": CONTAINERS,
            "terminationGracePeriodSeconds": 0,
        } | spec
        await pods.create({"metadata": metadata, "spec": spec})
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        await pods.patch_merge(name, {"status": status}, subresource="status")

    async def left():
        return {pod.metadata.name for pod in await pods.list()}

    await client.resource(Node).create({"metadata": {"name": node}})
    await start("web")
    await start("guarded")
    await start("agent", "DaemonSet")
    await start("elsewhere", nodeName="another")
    await start("bare", None)
    await start("scratch", volumes=[{"name": "v", "emptyDir": {}}])
    budgets = client.resource("poddisruptionbudgets")
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
    await budgets.create({"metadata": {"name": "b"}, "spec": spec})
    await budgets.patch_merge("b", {"status": {"observedGeneration": 1}}, subresource="status")

    with pytest.raises(RuntimeError, match=f"lost: {namespace}/bare, {namespace}/scratch$"):
        await drain(client, node)
    assert len(await left()) == 6
    with trio.fail_after(60):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(lambda: drain(client, node, lose_data=True))
            while "disruption budget" not in capsys.readouterr().out:  # noqa: ASYNC110
                await trio.sleep(0.05)
            assert "guarded" in await left()
            await budgets.delete("b")
    assert await left() == {"agent", "elsewhere"}
    assert (await client.resource(Node).get(node)).spec.unschedulable
    await client.resource(Node).delete(node)


async def test_restart(node_client):
    restart, deployments = recipe("restart").restart, node_client.resource("deployments")
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": CONTAINERS}}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": template}

    async def serving():
        pods = await node_client.resource(Pod).list()
        return {pod.metadata.name for pod in pods if not pod.metadata.deletion_timestamp}

    with trio.fail_after(120):
        await deployments.create({"metadata": {"name": "web"}, "spec": spec})
        await ktrio.wait_for(deployments, "web", ktrio.conditions.rollout_complete())
        old = await serving()
        await restart(node_client, "web")
    new = await serving()
    assert (len(old), len(new), old & new) == (2, 2, set())
    await deployments.patch_merge("web", {"spec": {"paused": True}})
    with pytest.raises(RuntimeError, match="paused"):
        await restart(node_client, "web")


async def test_several_clusters_fail_alone(cluster, tmp_path, monkeypatch, capsys):
    settings = yaml.safe_load(cluster.kubeconfig.read_text())
    working = settings["contexts"][0]["context"]
    settings["contexts"] = [
        {"name": "broken", "context": {"cluster": "gone"}},
        {"name": "working", "context": working},
    ]
    (tmp_path / "config").write_text(yaml.safe_dump(settings))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    await recipe("count_nodes").main()
    assert re.fullmatch(
        r"broken: .*no cluster is named.*\nworking: \d+ nodes\n", capsys.readouterr().out
    )
