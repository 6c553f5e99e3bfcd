"""examples/operator, installed from its own manifests and run under their ServiceAccount."""

import ast
import json
import os
import runpy
from contextlib import asynccontextmanager, nullcontext, suppress

import attrs
import httpx
import pytest
import trio

import ktrio
from ktrio.models.apps_v1 import Deployment, StatefulSet
from ktrio.models.coordination_v1 import Lease
from ktrio.models.core_v1 import ConfigMap, Event, Secret
from ktrio.testing import Cluster
from tests.controller.support import PATIENCE, ROOT, eventually, running
from tests.operator.installing import PYTHON, call, free_port, kubeconfig_of, probe, until_ready

PROGRAM = ROOT / "examples/operator/database_operator.py"
example = runpy.run_path(str(PROGRAM))
Database, NAME = example["Database"], "database-operator"
INSTALL = f"""
import runpy, sys
from tests.operator.installing import to_loopback
operator = runpy.run_path({str(PROGRAM)!r})["operator"]
operator.main(sys.argv[2:], edit=lambda objects: to_loopback(objects, int(sys.argv[1])))
"""


@pytest.fixture(scope="module")
def cluster():
    plugin = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"
    with Cluster(apiserver_args=[plugin]) as cluster:
        yield cluster


async def until(collection, name, condition=lambda obj: True):
    with trio.fail_after(PATIENCE):
        return await ktrio.wait_for(collection, name, lambda obj: obj and condition(obj))


async def until_gone(collection, name):
    with trio.fail_after(PATIENCE):
        await ktrio.wait_for(collection, name, ktrio.conditions.deleted())


def reason(db):
    return next((c.reason for c in db.status.conditions if c.type == "Ready"), None)


async def test_a_bucket_whose_name_was_never_stored_is_still_deleted(client):
    cloud, made = example["Cloud"](), trio.Event()

    async def make_and_hang(name):
        cloud.buckets.add(name)
        made.set()
        await trio.sleep_forever()

    cloud.ensure_bucket = make_and_hang
    operator = attrs.evolve(
        example["operator"], lifespan=lambda _: nullcontext(cloud), namespaces=[client.namespace]
    )
    await ktrio.apply_all(client, [ktrio.crd_for(Database)])
    databases = client.resource(Database)
    await databases.create({"metadata": {"name": "shop"}})
    async with trio.open_nursery() as nursery:
        await nursery.start(operator.run, client)
        await made.wait()
        nursery.cancel_scope.cancel()
    assert ((await databases.delete("shop")).status.bucket, len(cloud.buckets)) == (None, 1)
    async with trio.open_nursery() as nursery:
        await nursery.start(operator.run, client)
        await until_gone(databases, "shop")
        nursery.cancel_scope.cancel()
    assert not cloud.buckets


async def test_it_installs_itself_and_runs_with_just_its_own_rights(cluster, client, tmp_path):
    webhooks_port, probes_port, log = free_port(), free_port(), tmp_path / "log"
    place = "--kubeconfig", cluster.kubeconfig, "-n", "db-system"
    install = "-c", INSTALL, webhooks_port, "install", *place, "--image=db:1", "--no-wait"
    status, out, error = await call(*install, "--adopt")  # another test may have made the CRD
    assert (status, error) == (0, "")
    assert f"create Deployment db-system/{NAME}" in out

    @asynccontextmanager
    async def replica(*arguments):
        with log.open("w") as file:
            command = *PYTHON, PROGRAM, *arguments
            async with running(*command, kubeconfig=kubeconfig, stderr=file) as process:
                yield process

    async with ktrio.connect(cluster.kubeconfig, namespace="db-system") as home:
        kubeconfig = await kubeconfig_of(NAME, cluster, home, tmp_path)
        [container] = (await home.resource(Deployment).get(NAME)).spec.template.spec.containers
        ports = f"--probes-port={probes_port}", f"--webhooks-port={webhooks_port}"
        flags = *ports, "--log-format=json", f"--shutdown-delay={PATIENCE}"
        async with replica(*container.args, *flags) as process:
            for check in (container.liveness_probe, container.readiness_probe):
                await until_ready(process, probes_port, check.http_get.path)
            await live_a_life(client, home)
            assert "ktrio_reconcile_seconds" in (await probe(probes_port, "/metrics")).text

            # Another install leaves the bundles that the replica wrote.
            status, out, _ = await call(*install)
            assert (status, {line.split()[0] for line in out.splitlines()}) == (0, {"unchanged"})

            process.terminate()
            await until(home.resource(Lease), NAME, lambda lease: not lease.spec.holder_identity)

            async def is_stopping():
                return (await probe(probes_port, "/readyz")).text == "it is stopping\n"

            await eventually(is_stopping)
            assert (await probe(probes_port, "/livez")).is_success
            late = await client.resource(Database).create({"metadata": {"name": "z"}}, dry_run=True)
            assert late.spec.version == 17
            async with httpx.AsyncClient(verify=False, timeout=60) as http:
                reply = await http.get(f"https://127.0.0.1:{webhooks_port}/")
            assert reply.headers["connection"] == "close"
        records = [json.loads(line) for line in log.read_text().splitlines()]
        assert all({"time", "level", "logger", "message"} <= each.keys() for each in records)
        assert not [each for each in records if "forbidden" in each["message"].lower()]
        assert sum("deleting the bucket" in each["message"] for each in records) == 1

        roles = home.resource("clusterroles")
        rules = ktrio.to_dict(await roles.get(NAME))["rules"]
        kept = [r for r in rules if r["resources"] not in (["events"], ["databases/status"])]
        await roles.patch_merge(NAME, {"rules": kept})
        async with replica("run") as process:
            with trio.fail_after(PATIENCE):
                assert await process.wait() == 1
        assert [line.partition("missing right: ")[2] for line in log.read_text().splitlines()] == [
            "",
            "create events in the whole cluster",
            "patch events in the whole cluster",
            "update databases.db.example.com/status in the whole cluster",
        ]
        await ktrio.undeploy(home, NAME)


async def live_a_life(client, home):
    databases, servers = client.resource(Database), client.resource(StatefulSet)

    async def admitted():  # the server takes up a bundle a moment after it is stored
        with suppress(ktrio.ServerError):
            return await databases.create({"metadata": {"name": "shop"}})

    assert (await eventually(admitted)).spec.version == 17
    with pytest.raises(ktrio.Forbidden, match=r"spec\.version cannot change"):
        await databases.patch_merge("shop", {"spec": {"version": 18}})
    db = await until(databases, "shop", lambda db: reason(db) == "Starting")
    assert db.status.bucket == f"backups-{db.metadata.uid}"
    password, first = await client.resource(Secret).get("shop"), await servers.get("shop")

    site = {"metadata": {"name": "postgres-defaults"}, "data": {"postgresql.conf": "jit = off"}}
    await home.resource(ConfigMap).create(site)
    rolled = await until(servers, "shop", lambda s: s.spec.template != first.spec.template)
    assert "jit = off" in (await client.resource(ConfigMap).get("shop")).data["postgresql.conf"]

    counts = dict.fromkeys(["replicas", "readyReplicas", "availableReplicas", "updatedReplicas"], 1)
    done = counts | {"observedGeneration": rolled.metadata.generation}
    await servers.patch_merge("shop", {"status": done}, subresource="status")
    await until(databases, "shop", lambda db: reason(db) == "Reconciled")

    async def reasons():
        return {e.reason for e in await client.resource(Event).list()} >= {"Starting", "Reconciled"}

    await eventually(reasons)
    service = await client.resource("services").get("shop")
    await client.resource("services").delete(service)
    await until(
        client.resource("services"), "shop", lambda s: s.metadata.uid != service.metadata.uid
    )
    assert (await client.resource(Secret).get("shop")).data == password.data
    await databases.delete("shop")
    await until_gone(databases, "shop")


async def test_its_manifests_are_the_same_on_every_run_and_hold_no_key(monkeypatch):
    outputs = set()
    for seed in "12":
        monkeypatch.setitem(os.environ, "PYTHONHASHSEED", seed)
        outputs.add(await call(PROGRAM, "manifests", "--image=db:1", "-n", "db-system"))
    [(status, out, error)] = outputs
    assert (status, error) == (0, "")
    assert "caBundle" not in out
    assert [manifest.object.kind for manifest in ktrio.load_manifests(text=out)] == [
        *("CustomResourceDefinition", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"),
        *("Role", "RoleBinding", "Service", "Deployment", "PodDisruptionBudget"),
        *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
    ]


def test_at_most_20_lines_are_not_its_own_logic():
    wiring = [
        node
        for node in ast.parse(PROGRAM.read_text()).body[1:]
        if not isinstance(node, ast.Import | ast.ImportFrom | ast.ClassDef | ast.FunctionDef)
        and getattr(node, "name", "") not in ("reconcile", "cleanup")
        and "DEFAULT_VERSION" not in ast.unparse(node)
    ]
    assert (
        sum(
            node.end_lineno - node.lineno + 1 + len(getattr(node, "decorator_list", ()))
            for node in wiring
        )
        <= 20
    )


def test_the_dockerfile_copies_what_exists_and_starts_the_program():
    lines = [line.split() for line in (PROGRAM.parent / "Dockerfile").read_text().splitlines()]
    copied = [ROOT / source for word, *rest in lines if word == "COPY" for source in rest[:-1]]
    assert all(path.exists() for path in copied)
    assert PROGRAM in copied
    assert json.loads("".join(lines[-1][1:])) == ["python", f"/app/{PROGRAM.name}"]
