"""`children`, on the real server with the real garbage collector."""

from contextlib import suppress
from functools import partial

import pytest
import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap, Secret, Service
from ktrio.models.meta_v1 import ObjectMeta
from ktrio.models.rbac_v1 import ClusterRole
from tests.controller.support import eventually


@pytest.fixture
def configmaps(node_client):
    return node_client.resource(ConfigMap)


@pytest.fixture
def secrets(node_client):
    return node_client.resource(Secret)


@pytest.fixture
async def owner(configmaps):
    return await configmaps.create(named("owner", labels={"owner": "yes"}))


def named(name, **metadata):
    return {"metadata": {"name": name, **metadata}}


def secret(name, **data):
    return Secret(metadata=ObjectMeta(name=name), data=data)


async def keep(owner, secrets, *names):
    async with ktrio.children(owner, secrets) as children:
        children.prune()
        return [await children.apply(secret(name)) for name in names]


async def names_in(collection):
    return sorted(obj.metadata.name for obj in await collection.list())


async def test_children_are_applied_pruned_and_collected(configmaps, secrets, owner):
    other = await configmaps.create(named("other"))
    await keep(other, secrets, "theirs")
    await secrets.create(ktrio.set_owner(secret("shared"), owner, controller=False))
    await secrets.create(ktrio.set_owner(secret("by-hand"), owner))

    given = secret("a", kept=b"1", dropped=b"2")
    async with ktrio.children(owner, secrets.in_namespace("default"), configmaps) as children:
        first = await children.apply(given)
        await children.apply(secret("b"))
        await children.apply({"kind": "ConfigMap", **named("c")})
    assert given == secret("a", kept=b"1", dropped=b"2")
    assert first.metadata.namespace == owner.metadata.namespace
    assert await names_in(secrets) == ["a", "b", "by-hand", "shared", "theirs"]

    for _ in range(2):
        async with ktrio.children(owner, secrets.all_namespaces(), configmaps) as children:
            before, second = first, await children.apply(secret("a", kept=b"1"))
            first = second
            children.prune()
    assert (second.data, second) == ({"kept": b"1"}, before)
    assert await names_in(secrets) == ["a", "by-hand", "shared", "theirs"]
    assert await configmaps.get_or_none("c") is None

    await configmaps.delete(owner)

    async def collected():
        return await names_in(secrets) == ["theirs"]

    await eventually(collected)


@pytest.mark.parametrize(
    ("whose", "message"),
    [
        ("nobody", "nothing controls it"),
        ("rival", "it belongs to ConfigMap rival"),
        ("predecessor", "another ConfigMap of that name"),
    ],
)
async def test_what_is_anothers_is_refused_and_untouched(
    configmaps, secrets, owner, whose, message
):
    if whose == "nobody":
        theirs = await secrets.create(secret("a", key=b"precious"))
    elif whose == "rival":
        [theirs] = await keep(await configmaps.create(named("rival")), secrets, "a")
    else:
        [theirs] = await keep(owner, secrets, "a")
        owner.metadata.uid = "a-later-one"
    with pytest.raises(ktrio.NotOwned, match=message):
        await keep(owner, secrets, "a")
    await keep(owner, secrets)
    assert await secrets.get("a") == theirs


async def orphan(secrets):
    await secrets.patch_merge("a", {"metadata": {"ownerReferences": None}})


async def replace(secrets):
    await secrets.delete("a")
    await secrets.create(secret("a"))


@pytest.mark.parametrize("applied", [True, False])
@pytest.mark.parametrize("take", [orphan, replace])
async def test_a_child_that_stops_being_ours_during_the_block_is_left(
    secrets, owner, take, applied
):
    await keep(owner, secrets, "a")
    async with ktrio.children(owner, secrets) as children:
        children.prune()
        await children.apply(secret("b"))  # by now the children have been looked up
        await take(secrets)
        theirs = await secrets.get("a")
        if applied:
            with pytest.raises(ktrio.NotOwned):
                await children.apply(secret("a", key=b"ours"))
    assert await secrets.get("a") == theirs


async def test_a_child_that_changes_or_goes_during_the_block_is_still_served(secrets, owner):
    await keep(owner, secrets, "edited", "deleted", "unwanted", "unwanted-and-deleted")
    async with ktrio.children(owner, secrets) as children:
        children.prune()
        await children.apply(secret("first"))
        for name in ("edited", "unwanted"):
            await secrets.patch_merge(name, {"stringData": {"key": "theirs"}})
        for name in ("deleted", "unwanted-and-deleted"):
            await secrets.delete(name)
        for name in ("edited", "deleted"):
            assert (await children.apply(secret(name, key=b"ours"))).data == {"key": b"ours"}
    assert await names_in(secrets) == ["deleted", "edited", "first"]


async def test_nothing_is_pruned_after_an_error_even_a_caught_one(secrets, owner):
    await keep(owner, secrets, "a")
    with suppress(KeyError):
        async with ktrio.children(owner, secrets) as children:
            children.prune()
            raise KeyError
    async with ktrio.children(owner, secrets) as children:
        children.prune()
        with pytest.raises(ktrio.Invalid):
            await children.apply(secret("NOT_A_NAME"))
    async with ktrio.children(owner, secrets) as children:
        children.prune()
        with trio.move_on_after(0):
            await children.apply(secret("a"))
    assert await names_in(secrets) == ["a"]
    with pytest.raises(trio.ClosedResourceError):
        await children.apply(secret("late"))


async def test_orphans_stay_though_the_controller_has_not_seen_their_owner_go(
    node_proxy, node_namespace, configmaps, secrets, owner, nursery
):
    names, told = [f"child-{number}" for number in range(10)], []

    async def refused():
        return any(isinstance(getattr(notice, "error", None), ktrio.NotOwned) for notice in told)

    async def all_there():
        return await names_in(secrets) == names

    async with ktrio.connect(
        node_proxy.kubeconfig, namespace=node_namespace, field_manager="tests"
    ) as client:
        owners, theirs = client.resource(ConfigMap).with_label("owner"), client.resource(Secret)

        async def reconcile(owner):
            await keep(owner, theirs, *names)

        async with trio.open_nursery() as nursery:
            run = partial(ktrio.run_controller, owns=[theirs], on_notice=told.append)
            await nursery.start(run, owners, reconcile)
            await eventually(all_there)
            node_proxy.delay_watches(float("inf"), match=lambda r: "configmaps" in r.path)
            await configmaps.delete(owner, propagation="Orphan")
            await ktrio.wait_for(configmaps, "owner", ktrio.conditions.deleted())
            await eventually(refused)
            nursery.cancel_scope.cancel()
    assert [child.metadata.owner_references for child in await secrets.list()] == [[]] * 10


async def test_in_a_controller_children_are_found_without_a_request(
    node_proxy, node_namespace, configmaps, secrets, owner
):
    async def until(*names):
        await configmaps.patch_merge(owner, {"data": {"names": " ".join(names)}})

        async def there():
            return await names_in(secrets) == list(names)

        await eventually(there)

    async with ktrio.connect(
        node_proxy.kubeconfig, namespace=node_namespace, field_manager="tests"
    ) as client:
        owners, theirs = client.resource(ConfigMap).with_label("owner"), client.resource(Secret)

        async def reconcile(owner):
            await keep(owner, theirs, *owner.data.get("names", "").split())

        async with trio.open_nursery() as nursery:
            await nursery.start(partial(ktrio.run_controller, owns=[theirs]), owners, reconcile)
            await until("a", "b")
            await until("b", "c")
            nursery.cancel_scope.cancel()
    reads = [r for r in node_proxy.requests if r.method == "GET" and "secrets" in r.path]
    assert [r.is_watch for r in reads if r.query.get("limit") != "1"] == [False, True]


async def test_a_cluster_scoped_owner_finds_its_children_by_a_label(node_proxy, node_namespace):
    async with ktrio.connect(
        node_proxy.kubeconfig, namespace="default", field_manager="tests"
    ) as client:
        roles, secrets = client.resource(ClusterRole), client.resource(Secret)
        owner = await roles.create(named(node_namespace))
        for name in ("a", "b"):
            async with ktrio.children(owner, secrets, roles) as children:
                metadata = ObjectMeta(name=name, namespace=node_namespace)
                await children.apply(Secret(metadata=metadata))
                await children.apply(ClusterRole(metadata=ObjectMeta(name=node_namespace + name)))
                children.prune()
        lists = [request for request in node_proxy.requests if request.method == "GET"]
        assert {r.query.get("labelSelector") or r.query["fieldSelector"] for r in lists} == {
            f"ktrio/owner-uid={owner.metadata.uid}",
            f"metadata.name={node_namespace}",  # the owner, before a child is made
        }
        assert await names_in(secrets.in_namespace(node_namespace)) == ["b"]
        assert await roles.get_or_none(node_namespace + "a") is None
        await roles.delete(owner)


async def test_filters_divide_an_owners_children(secrets, owner):
    for part in ("x", "y"):
        async with ktrio.children(owner, secrets.with_label("part", part)) as children:
            await children.apply(named(part, labels={"part": part}))
            children.prune()
    assert await names_in(secrets) == ["x", "y"]


async def test_what_cannot_be_a_child_is_refused(node_client, configmaps, secrets, owner):
    metadata = ObjectMeta(name="a", labels={"part": "x"})
    async with ktrio.children(owner, secrets.with_label("part"), configmaps) as children:
        for child, message in [
            (Secret(metadata=ObjectMeta(generate_name="a-")), "needs a name"),
            (Service(metadata=metadata), "is a Service, and the children are: Secret, ConfigMap"),
            ({"kind": "Secret", "metadata": None}, "needs a name"),
            (named("a"), "does not say its kind"),
            (secret("a"), "does not match"),
            (ConfigMap(metadata=ObjectMeta(name="a", namespace="far")), "nothing in"),
        ]:
            with pytest.raises(ValueError, match=message):
                await children.apply(child)
    for arguments, message in [
        ((owner,), "needs a collection"),
        ((owner, secrets, secrets), "one collection for each kind"),
        ((owner, node_client.resource(ClusterRole)), "a ClusterRole has no namespace"),
        ((owner, Secret), "not the class Secret"),
        ((ConfigMap(), secrets), "has no uid"),
    ]:
        with pytest.raises(ValueError, match=message):
            async with ktrio.children(*arguments):
                pass
