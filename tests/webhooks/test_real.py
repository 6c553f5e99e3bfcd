"""The real API server calls the handlers."""

from typing import Any

import pytest
import trio

import ktrio
from ktrio.models.apps_v1 import Deployment
from ktrio.models.autoscaling_v1 import Scale
from ktrio.models.core_v1 import ConfigMap, Container, Namespace, Pod, PodSpec
from ktrio.webhooks import Denied, Webhooks
from tests.models.helpers import exact
from tests.webhooks.test_conversion import V1, V2

CONTAINERS = [{"name": "app", "image": "app"}]


def named(name, **labels):
    return {"metadata": {"name": name, "labels": labels}}


async def deny(review):
    raise Denied("not today")


async def test_hooks_are_in_force_for_just_the_block(cluster, client):
    configmaps, hooks = client.resource(ConfigMap), Webhooks()
    hooks.validate(ConfigMap, deny)
    for number in range(3):
        with trio.CancelScope() as scope:
            async with cluster.webhooks(hooks):
                denial = r'"deny\.configmaps\.v1" denied the request: not today'
                with pytest.raises(ktrio.Forbidden, match=denial):
                    await configmaps.create(named("refused"))
                scope.cancel()
        await configmaps.create(named(f"admitted-{number}"))
    with pytest.raises(ktrio.Forbidden):  # as itself, not in a group
        async with cluster.webhooks(hooks):
            await configmaps.create(named("refused"))
    assert not await client.resource("validatingwebhookconfigurations").list()


async def test_a_review_says_what_the_request_was(cluster, client, namespace):
    configmaps, hooks, seen = client.resource(ConfigMap), Webhooks(), []

    async def record(review):
        seen.append(review)
        if review.dry_run:
            review.warn("only\ttrying")

    hooks.mutate(
        ConfigMap,
        record,
        operations=["CREATE", "UPDATE", "DELETE"],
        namespace_selector={"kubernetes.io/metadata.name": namespace},
        object_selector={"checked": "yes"},
    )
    async with cluster.webhooks(hooks):
        await configmaps.create(named("unchecked"))
        with pytest.warns(ktrio.ApiWarning, match=r"only\\+ttrying"):
            await configmaps.create(named("a", checked="yes"), dry_run=True)
        await configmaps.create(named("a", checked="yes"))
        await configmaps.patch_merge("a", {"data": {"k": "v"}})
        await configmaps.delete("a")
    assert [(r.operation, r.dry_run) for r in seen] == [
        ("CREATE", True),
        ("CREATE", False),
        ("UPDATE", False),
        ("DELETE", False),
    ]
    assert {(r.namespace, r.name, r.user.username) for r in seen} == {(namespace, "a", "admin")}
    assert [r.old_object and r.old_object.data for r in seen] == [None, None, {}, {"k": "v"}]
    assert seen[2].object.data == {"k": "v"}


async def test_a_name_is_the_objects_own_however_the_request_came(cluster, client):
    def rename(review):
        if review.name == "alias":
            review.object.metadata.name = "forbidden"

    def protect(review):
        if (review.operation, review.name) in [("DELETE", "precious"), ("CREATE", "forbidden")]:
            raise Denied("not that one")

    configmaps, hooks = client.resource(ConfigMap), Webhooks()
    hooks.mutate(ConfigMap, rename)
    hooks.validate(ConfigMap, protect, operations=["CREATE", "DELETE"])
    async with cluster.webhooks(hooks):
        await configmaps.create(named("precious"))
        with pytest.raises(ktrio.Forbidden, match="not that one"):
            await client.raw("DELETE", f"/api/v1/namespaces/{client.namespace}/configmaps")
        with pytest.raises(ktrio.Forbidden, match="not that one"):
            await configmaps.create(named("alias"))
    assert await configmaps.get("precious")


async def test_a_namespace_is_in_no_namespace(cluster, client, namespace):
    hooks, seen = Webhooks(), []
    hooks.validate(Namespace, seen.append, operations=["UPDATE", "DELETE"])
    async with cluster.webhooks(hooks):
        await client.resource(Namespace).patch_merge(namespace, named(namespace, a="b"))
        await client.resource(Namespace).delete(namespace, dry_run=True)
    assert [(review.name, review.namespace) for review in seen] == [(namespace, None)] * 2


async def test_a_hook_that_is_down_lets_its_own_pods_start(client, namespace):
    hooks = Webhooks()
    hooks.validate(Pod, deny)
    # No such Service exists, so the server fails the call without dialling anything.
    address = ktrio.WebhookAddress(service=f"{namespace}/hooks")
    _, configuration = hooks.configurations("down", address)
    pod = named("web") | {"spec": {"containers": CONTAINERS}}

    async def is_blocked(namespace):
        try:
            await client.resource(Pod).in_namespace(namespace).create(pod, dry_run=True)
        except ktrio.ServerError:
            return True
        return False

    async def wait_until_blocked(wanted):
        with trio.fail_after(60):
            while await is_blocked("default") != wanted:  # noqa: ASYNC110
                await trio.sleep(0.02)

    configurations = client.resource(type(configuration))
    await configurations.create(configuration)
    try:
        await wait_until_blocked(True)
        assert not await is_blocked(namespace)
        assert not await is_blocked("kube-system")
    finally:
        await configurations.delete("down")
        await wait_until_blocked(False)


async def test_the_server_reads_a_patch_as_it_was_meant(cluster, client):
    class Bag(ktrio.Resource, api_version="patches.example.com/v1"):
        spec: dict[str, Any]

    before = {"-": 1, "": 1, "0": [1, None, 2], "a/b~": {"x": None}, "n": None, "t": 1, "<": "&"}
    after = {"-": 2, "": {"": None}, "0": [None, 2, 2, []], "a/b~": {}, "n": 2**53 + 1, "t": True}

    def change(review):
        review.object.spec = after

    hooks = Webhooks()
    hooks.mutate(Bag, change)
    (crd,) = await ktrio.apply_all(client, [ktrio.crd_for(Bag)])
    async with cluster.webhooks(hooks):
        bag = await client.resource(Bag).create(named("a") | {"spec": before}, dry_run=True)
    await client.resource("customresourcedefinitions").delete(crd.metadata.name)
    assert exact(bag.spec) == exact(after)


async def test_a_mutation_keeps_what_the_class_does_not_declare(cluster, client):
    class Bare(ktrio.Resource, api_version="v1", kind="Pod"):
        pass

    def label(review):
        review.object.metadata.annotations["example.com/a"] = "b"

    def add_sidecar(review):
        review.object.spec.containers.insert(0, Container(name="proxy", image="proxy"))

    hooks = Webhooks()
    hooks.mutate(Bare, label)
    hooks.mutate(Pod, add_sidecar, operations=["CREATE"])
    async with cluster.webhooks(hooks):
        spec = PodSpec(containers=[Container(name="app", image="app")])
        pod = await client.resource(Pod).create(named("web") | {"spec": spec})
    assert pod.metadata.annotations == {"example.com/a": "b"}
    assert [container.image for container in pod.spec.containers] == ["proxy", "app"]


async def test_subresources_come_with_their_own_kind(cluster, client):
    def cap(review):
        assert (type(review.object), review.subresource) == (Scale, "scale")
        review.object.spec.replicas = min(review.object.spec.replicas, 3)

    def no_exec(review):
        raise Denied(f"{review.operation} {review.name} {review.object['command']}")

    hooks = Webhooks()
    hooks.mutate(Deployment, cap, subresource="scale")
    hooks.validate(Pod, no_exec, subresource="exec")
    deployments, labels = client.resource(Deployment), {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": CONTAINERS}}
    spec = {"replicas": 9, "selector": {"matchLabels": labels}, "template": template}
    async with cluster.webhooks(hooks):
        assert (await deployments.create(named("web") | {"spec": spec})).spec.replicas == 9
        await deployments.patch_merge("web", {"spec": {"replicas": 8}}, subresource="scale")
        assert (await deployments.get("web")).spec.replicas == 3
        await client.resource(Pod).create(named("web") | {"spec": template["spec"]})
        path = f"/api/v1/namespaces/{client.namespace}/pods/web/exec"
        with pytest.raises(ktrio.Forbidden, match=r"CONNECT web \['sh'\]"):
            await client.raw("POST", path, params={"command": "sh", "stdout": "true"})


async def test_a_failed_handler_refuses_even_if_failures_are_ignored(cluster, client):
    async def broken(review):
        if review.name == "slow":
            await trio.sleep_forever()
        raise KeyError

    hooks = Webhooks()
    hooks.validate(ConfigMap, broken, failure_policy="Ignore", timeout=4)
    async with cluster.webhooks(hooks):
        for name, why in [("slow", "did not finish in time"), ("wrong", "raised KeyError")]:
            with pytest.raises(ktrio.ServerError, match=why):
                await client.resource(ConfigMap).create(named(name))


async def test_conversion_needs_its_crd(cluster):
    hooks = Webhooks()
    hooks.convert(V1, V2, V2)
    with pytest.raises(ValueError, match=r"boxes\.example\.com: create its CRD first"):
        async with cluster.webhooks(hooks):
            pass
