"""What `children` deletes, keeps, takes over and sends. On the real server."""

import logging
import secrets as random_secrets

import pytest
import trio

import ktrio
from ktrio.models.batch_v1 import Job
from ktrio.models.core_v1 import ConfigMap, Secret
from ktrio.models.meta_v1 import ObjectMeta
from tests.controller.databases import as_another, controlling
from tests.controller.test_children import keep, named, names_in, secret
from tests.real import until

FINALIZER = "example.com/backup"


@pytest.fixture
def secrets(client):
    return client.resource(Secret)


@pytest.fixture
def owners(client):
    return client.resource(ConfigMap)


@pytest.fixture
async def owner(owners):
    return await owners.create(named("owner"))


def job(image, **spec):
    pod = {"restartPolicy": "Never", "containers": [{"name": "c", "image": image}]}
    return {**named("job"), "spec": {"template": {"spec": pod}, **spec}}


async def test_an_early_return_deletes_nothing(owners, secrets, owner, caplog):
    async def reconcile(owner):
        async with ktrio.children(owner, secrets):
            return 0.05

    await keep(owner, secrets, "password")
    async with controlling(owners, reconcile, owns=[secrets]) as calls:
        await calls.until(3)
    assert await names_in(secrets) == ["password"]
    assert caplog.records == []  # this program prunes elsewhere, so it needs no telling


async def test_a_program_that_never_prunes_is_told_once(secrets, owner, caplog):
    for name in "abc":
        async with ktrio.children(owner, secrets) as children:
            await children.apply(secret(name))
    assert await names_in(secrets) == ["a", "b", "c"]
    assert ["children.prune()" in record.message for record in caplog.records] == [True]


@pytest.mark.parametrize(
    ("end", "left"),
    [(None, "ab"), (ktrio.Later(), "ab"), (ktrio.Stalled("Bad"), "ab"), (KeyError(), "abc")],
)
async def test_two_blocks_spare_each_others_children_and_prune_at_the_end(
    owners, secrets, owner, caplog, end, left
):
    async def reconcile(owner):
        for name in "ab":
            async with ktrio.children(owner, secrets) as children:
                uids.add((await children.apply(secret(name))).metadata.uid)
                children.prune()
        during.append(await names_in(secrets))
        if end:
            raise end

    uids, during = {child.metadata.uid for child in await keep(owner, secrets, *"abc")}, []
    caplog.set_level(logging.INFO, "ktrio")
    async with controlling(owners, reconcile, owns=[secrets]) as calls:
        await calls.until(1)
    assert (during[0], await names_in(secrets), len(uids)) == (list("abc"), list(left), 3)
    assert ("deleted its Secret" in caplog.text) == (left == "ab")


@pytest.mark.parametrize("transform", [None, lambda obj: obj.metadata.managed_fields.clear()])
async def test_what_another_program_made_for_our_owner_stays(owners, secrets, owner, transform):
    await keep(owner, secrets, "ours")
    await secrets.create(ktrio.set_owner(secret("created"), owner))
    await secrets.apply(ktrio.set_owner(secret("applied"), owner), field_manager="another")
    async with (
        ktrio.open_informer(secrets, transform=transform) as cache,
        controlling(owners, lambda owner: nothing(keep(owner, secrets)), owns=[cache]) as calls,
    ):
        await calls.until(1)
    assert (await names_in(secrets), calls.errors) == (["applied", "created"], [])


async def nothing(awaitable):
    await awaitable


async def test_a_child_as_the_last_release_left_it_is_recognised(client, secrets, owner):
    for name in ("kept", "dropped"):
        child = ktrio.to_dict(ktrio.set_owner(secret(name, key=b"1"), owner))
        await client.raw(
            "PATCH",
            f"/api/v1/namespaces/{client.namespace}/secrets/{name}",
            params={"fieldManager": "ktrio", "force": "true"},
            headers={"content-type": "application/apply-patch+yaml"},
            json=child,
        )
    [kept] = await keep(owner, secrets, "kept")
    assert (kept.data, await names_in(secrets)) == ({}, ["kept"])


async def test_the_first_password_stays_whoever_races_for_it(secrets, owner):
    async def ensure():
        async with ktrio.children(owner, secrets) as children:
            made = await children.ensure(secret("db", password=random_secrets.token_bytes()))
            children.prune()
        seen.add(made.data["password"])

    seen = set()
    for _ in range(2):
        async with trio.open_nursery() as nursery:
            for _ in range(4):
                nursery.start_soon(ensure)
    assert seen == {(await secrets.get("db")).data["password"]}
    await keep(owner, secrets)
    assert await names_in(secrets) == []


async def test_a_child_that_is_as_we_left_it_costs_no_request(proxy, client, secrets, owner):
    async def reconcile(owner):
        async with ktrio.children(owner, theirs) as children:
            applied = await children.apply(secret("applied", key=owner.data.get("k", "").encode()))
            ensured = await children.ensure(secret("ensured", key=random_secrets.token_bytes()))
            children.prune()
        seen.append((applied.data.pop("key"), ensured.data.pop("key")))
        return 0.02

    def requests():
        on_secrets = (r for r in proxy.requests if "secrets" in r.path and not r.is_watch)
        return [r.method for r in on_secrets if r.query.get("limit") != "1"]

    seen, options = [], {"namespace": client.namespace, "field_manager": "tests"}
    async with ktrio.connect(proxy.kubeconfig, **options) as operator:
        theirs = operator.resource(Secret)
        async with controlling(operator.resource(ConfigMap), reconcile, owns=[theirs]) as calls:
            await calls.until(10)
            assert requests() == ["GET", "PATCH", "PATCH"]
            await secrets.patch_merge("applied", {"stringData": {"key": "drifted"}})
            await ktrio.wait_for(secrets, "applied", lambda child: child.data == {"key": b""})
            await client.resource(ConfigMap).patch_merge("owner", {"data": {"k": "new"}})
            await until(lambda: seen[-1][0] == b"new")
            await secrets.patch_merge("ensured", {"stringData": {"key": "rotated"}})
            await until(lambda: seen[-1][1] == b"rotated")
    assert (requests()[3:], len(set(seen))) == (["PATCH", "PATCH", "GET"], 3)


class Defaulted(ktrio.Resource, api_version="v1", kind="Secret"):
    type: str = "example.com/default"
    data: dict[str, bytes]


@pytest.mark.parametrize("kind", [Secret, Defaulted])
async def test_a_child_is_sent_again_only_if_it_says_something_new(proxy, client, owner, kind):
    child = kind(metadata=ObjectMeta(name="a"), data={"x": b"1", "y": b"2"})
    changes = [
        lambda: None,
        lambda: child.data.update(x=child.data.pop("x")),  # only the order
        lambda: setattr(child.metadata, "resource_version", "7"),
        lambda: child.data.update(x=b"3"),
    ]

    async def reconcile(owner):
        async with ktrio.children(owner, theirs) as children:
            while changes:
                changes.pop(0)()
                stored = await children.apply(child)
                seen.append((stored.data["x"], sum(r.method == "PATCH" for r in proxy.requests)))

    seen, options = [], {"namespace": client.namespace, "field_manager": "tests"}
    async with ktrio.connect(proxy.kubeconfig, **options) as operator:
        theirs = operator.resource(Secret)
        async with controlling(operator.resource(ConfigMap), reconcile, owns=[theirs]) as calls:
            await calls.until(1)
    assert (seen, calls.errors) == ([(b"1", 1)] * 3 + [(b"3", 2)], [])
    assert ktrio.to_dict(child)["metadata"] == {"name": "a", "resourceVersion": "7"}
    assert (await client.resource(Secret).get("a")).type == "Opaque"  # a default is not applied


async def test_an_immutable_change_names_its_cure_and_recreate_makes_it(client, owner):
    async with ktrio.children(owner, client.resource(Job)) as children:
        first = await children.apply(job("one"))
        with pytest.raises(ktrio.Invalid, match=r"spec.template cannot be changed; pass recreate"):
            await children.apply(job("two"))
        same = await children.apply(job("one", backoffLimit=2), recreate=True)
        second = await children.apply(job("two"), recreate=True)
    assert first.metadata.uid == same.metadata.uid != second.metadata.uid
    assert second.spec.template.spec.containers[0].image == "two"


@pytest.mark.parametrize(
    "mistake",
    [job("two", backoffLimit=-1), job(""), job("two", parallelizm=1), job("two", completions=-1)],
)
async def test_recreate_deletes_nothing_for_a_mistyped_manifest(client, owner, mistake):
    jobs = client.resource(Job)
    async with ktrio.children(owner, jobs) as children:
        first = await children.apply(job("one"))
        with pytest.raises(ktrio.Invalid):
            await children.apply(mistake, recreate=True)
    assert await jobs.get("job") == first


async def test_recreate_waits_for_a_child_that_lingers(secrets, owner):
    def frozen(value):
        return {**named("a"), "immutable": True, "stringData": {"key": value}}

    async with ktrio.children(owner, secrets) as children:
        held = await ktrio.add_finalizer(secrets, await children.apply(frozen("1")), FINALIZER)
        with pytest.raises(ktrio.Conflict, match="once its deletion has ended"):
            await children.apply(frozen("2"), recreate=True)
        await ktrio.remove_finalizer(secrets, held, FINALIZER)
        assert (await children.apply(frozen("2"), recreate=True)).data == {"key": b"2"}


@pytest.mark.parametrize(("verb", "value"), [("apply", b"new"), ("ensure", b"restored")])
async def test_adopt_takes_only_what_nothing_controls(owners, secrets, owner, verb, value):
    await secrets.apply(secret("free", key=b"restored"))
    [theirs] = await keep(await owners.create(named("rival")), secrets, "theirs")
    async with ktrio.children(owner, secrets) as children:
        make = getattr(children, verb)
        with pytest.raises(ktrio.NotOwned, match="adopt=True"):
            await make(secret("free", key=b"new"))
        with pytest.raises(ktrio.NotOwned, match="belongs to ConfigMap rival"):
            await make(secret("theirs"), adopt=True)
        adopted = await make(secret("free", key=b"new"), adopt=True)
    assert (adopted.data, await secrets.get("theirs")) == ({"key": value}, theirs)
    assert [(r.uid, r.controller) for r in adopted.metadata.owner_references] == [
        (owner.metadata.uid, True)
    ]


async def test_an_owner_that_has_gone_adopts_nothing_back(owners, secrets, owner):
    orphan = await secrets.create(secret("a"))
    await owners.delete(owner)
    async with ktrio.children(owner, secrets) as children:
        with pytest.raises(ktrio.NotOwned):
            await children.apply(secret("a"), adopt=True)
    assert await secrets.get("a") == orphan


@pytest.mark.parametrize("verb", ["apply", "ensure"])
async def test_a_job_with_a_ttl_is_refused(client, owner, verb):
    async with ktrio.children(owner, client.resource(Job)) as children:
        with pytest.raises(ValueError, match="would run it again"):
            await getattr(children, verb)(job("one", ttlSecondsAfterFinished=0))


@pytest.mark.parametrize("propagation", ["Background", "Foreground", "Orphan"])
async def test_a_cleanup_makes_its_last_job_or_says_why_not(client, owners, owner, propagation):
    jobs = client.resource(Job)

    async def reconcile(owner):
        await as_another(lambda: owners.delete(owner, propagation=propagation))

    async def cleanup(owner):
        async with ktrio.children(owner, jobs) as children:
            await children.apply(job("backup"))
        raise ktrio.Later

    async with controlling(owners, reconcile, finalizer=FINALIZER, cleanup=cleanup) as calls:
        await calls.until(2)
    if propagation == "Background":
        assert (await names_in(jobs), calls.errors) == (["job"], [])
    else:
        assert (await names_in(jobs), "is being deleted" in str(calls.errors[0])) == ([], True)


async def test_no_child_is_made_in_a_cluster_that_lacks_its_owner(
    owners, secrets, owner, proxy, node_client
):
    async def reconcile(owner):
        await keep(owner, detour.resource(Secret), "same-cluster")
        await keep(owner, node_client.resource(Secret), "other-cluster")

    with pytest.raises(ValueError, match="must be in the cluster of an owner"):
        await keep(owner, node_client.resource(Secret), "other-cluster")
    async with (
        ktrio.connect(proxy.kubeconfig, field_manager="tests") as detour,
        controlling(owners, reconcile) as calls,
    ):
        await calls.until(1)
    assert (type(calls.errors[0]), await names_in(secrets)) == (ValueError, ["same-cluster"])
