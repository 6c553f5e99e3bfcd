"""A class's unset default stays where ktrio 0.1 applied it, and is applied nowhere else."""

import pytest
import trio

import ktrio
from ktrio._transport import Session
from ktrio.models import crd_for, field
from ktrio.models.core_v1 import ConfigMap
from ktrio.models.meta_v1 import ObjectMeta
from tests.client.test_apply import apply_as_released
from tests.real import configmap


class Disk(ktrio.Model):
    name: str
    size: int | None = None
    backed_up: bool = True


class Limits(ktrio.Model):
    reads: int = 10
    writes: int = 5


class Spec(ktrio.Model):
    image: str | None = None
    encrypted: bool = True
    replicas: int = 1
    limits: Limits = Limits()
    zones: list[str] = field(default=["a", "b"], list_type="set")
    keyed: list[Disk] = field(list_keys=["name"])
    atomic: list[Disk] = field(list_type="atomic")


class Status(ktrio.Model):
    phase: str | None = None
    healthy: bool = True


class Bare(ktrio.Resource, api_version="kept.example.com/v1"):
    """Its CRD has no defaults."""

    spec: Spec = field()
    status: Status = field()


class Full(ktrio.Resource, api_version="kept.example.com/v1"):
    spec: Spec = field()
    status: Status = field()


def without_defaults(value):
    if isinstance(value, list):
        return [without_defaults(item) for item in value]
    if isinstance(value, dict):
        return {key: without_defaults(item) for key, item in value.items() if key != "default"}
    return value


@pytest.fixture
async def recorded(recorded, client):
    """Once the kinds are served, and their schemas published."""
    await ktrio.apply_all(client, [without_defaults(ktrio.to_dict(crd_for(Bare))), crd_for(Full)])
    with trio.fail_after(60):
        while True:
            try:
                document = await client.raw("GET", "/openapi/v3/apis/kept.example.com/v1")
                if all(f"v1.{kind}".encode() in document.content for kind in ("Bare", "Full")):
                    return recorded
            except ktrio.NotFound:
                pass
            await trio.sleep(0.1)


def make(kind=Bare, name="a", **spec):
    return kind(metadata=ObjectMeta(name=name), spec=Spec(**spec))


async def as_released(client, obj):
    await apply_as_released(client.resource(type(obj)), client, obj, manager="us")


def spec_of(obj):
    return ktrio.to_dict(obj)["spec"]


async def methods(proxy, awaitable):
    proxy.requests.clear()
    await awaitable
    return [request.method for request in proxy.requests]


async def test_what_was_applied_stays_but_a_new_object_does_not_get_it(recorded, proxy):
    bares = recorded.resource(Bare)
    await as_released(recorded, make(image="1"))
    for dry_run in (True, False):
        stored = await bares.apply(make(image="2"), dry_run=dry_run)
        assert spec_of(stored) == spec_of(make(image="2"))
    assert await methods(proxy, bares.apply(make(image="3"))) == ["PATCH"]
    assert spec_of(await bares.get("a")) == spec_of(make(image="3"))

    assert "replicas" not in spec_of(await bares.apply(make(image="3", replicas=None)))
    assert "replicas" not in spec_of(await bares.apply(make(image="3")))

    await bares.delete("a")
    for name in ("a", "a", "b"):
        assert spec_of(await bares.apply(make(name=name, image="1"))) == {"image": "1"}


@pytest.mark.parametrize("force", [False, True])
async def test_another_managers_values_stay(recorded, force):
    bares = recorded.resource(Bare)
    await as_released(recorded, make())
    await bares.apply(make())
    theirs = {"replicas": 9, "limits": {"reads": 99}, "zones": ["a", "c"]}
    await bares.patch_merge("a", {"spec": theirs}, field_manager="scaler")
    assert spec_of(await bares.apply(make(), force=force)) == theirs | {
        "encrypted": True,
        "limits": {"reads": 99, "writes": 5},
    }


async def test_only_our_own_apply_of_that_value_counts(recorded):
    bares = recorded.resource(Bare)
    await bares.apply(make())
    await bares.patch_merge("a", {"spec": {"replicas": 1}}, field_manager="scaler")
    stored = await bares.apply(make())
    (ours,) = (e for e in stored.metadata.managed_fields if e.manager == "us")
    assert ktrio.to_dict(ours)["fieldsV1"] == {"f:spec": {}}
    await bares.apply(make(image="1", encrypted=False))
    assert spec_of(await bares.apply(make(image="1"))) == {"image": "1", "replicas": 1}


@pytest.mark.parametrize("name", ["keyed", "atomic"])
async def test_the_items_of_a_list_keep_theirs_when_they_move_or_change(recorded, name):
    await as_released(recorded, make(**{name: [Disk(name="x", size=1), Disk(name="y")]}))
    new, x, y = Disk(name="new"), Disk(name="x", size=2), Disk(name="y")
    for disks in ([new, y, x], [x, new, y]):
        stored = await recorded.resource(Bare).apply(make(**{name: disks}))
        kept = {disk["name"]: disk.get("backedUp") for disk in spec_of(stored)[name]}
        assert kept == {"new": None, "x": True, "y": True}


async def test_a_merge_patch_replaces_a_list_with_whole_items(recorded):
    bares, obj = recorded.resource(Bare), make(atomic=[Disk(name="x")])
    await bares.create(obj)
    await bares.patch_merge("a", {"spec": {"replicas": 9}})
    assert spec_of(await bares.patch_merge("a", obj)) == spec_of(obj) | {"replicas": 9}


async def test_a_kind_that_has_the_defaults_takes_one_request(recorded, proxy, client):
    fulls = recorded.resource(Full)
    await fulls.resolve()
    for image in "12":
        assert await methods(proxy, fulls.apply(make(Full, image=image))) == ["PATCH"]
        await fulls.patch_merge("a", {"spec": {"replicas": 9}}, field_manager="scaler")
    disks = {"keyed": [Disk(name="x")], "atomic": [Disk(name="x")]}
    for name, expected in [("b", ["PATCH", "GET", "PATCH"]), ("c", ["PATCH"])]:
        obj = make(Full, name, **disks)
        await as_released(client, obj)
        assert await methods(proxy, fulls.apply(obj)) == expected  # the schema is read once
        stored = await fulls.get(name)
        assert spec_of(stored) == spec_of(obj)
        assert "f:replicas" not in str(ktrio.to_dict(stored.metadata))


async def test_it_stays_if_the_schema_cannot_be_read(recorded, monkeypatch):
    send, refused = Session.request, []

    async def without_openapi(self, call):
        if call.path.startswith("/openapi"):
            refused.append(call)
            raise ktrio.Forbidden("no schema for you", {"code": 403})
        return await send(self, call)

    monkeypatch.setattr(Session, "request", without_openapi)
    for name in "ab":
        await as_released(recorded, make(name=name))
        assert spec_of(await recorded.resource(Bare).apply(make(name=name))) == spec_of(make())
    assert len(refused) == 1


async def test_it_needs_no_further_right_also_for_a_status(recorded, client, cluster, namespace):
    report = Bare(metadata=ObjectMeta(name="a"), status=Status(phase="old"))
    await as_released(client, make())
    whole = ktrio.to_dict(report)
    await client.resource(Bare).apply(whole, subresource="status", field_manager="us")
    report.status.phase = "new"
    for obj, part, resource in [(make(), None, "bares"), (report, "status", "bares/status")]:
        rule = {"apiGroups": ["*"], "resources": [resource], "verbs": ["patch"]}
        user = await cluster.add_user(
            f"{namespace}-{part or 'all'}", rules=[rule], namespace=namespace
        )
        async with ktrio.connect(user, field_manager="us") as limited:
            stored = await limited.resource(Bare).apply(obj, subresource=part)
    assert spec_of(stored) == spec_of(make())
    assert ktrio.to_dict(stored)["status"] == {"phase": "new", "healthy": True}


async def test_a_child_keeps_it(recorded):
    bares = recorded.resource(Bare)
    owner = await recorded.resource(ConfigMap).create(configmap("owner"))
    await as_released(recorded, ktrio.set_owner(make(image="1"), owner))
    for image in "122":
        async with ktrio.children(owner, bares) as children:
            assert spec_of(await children.apply(make(image=image))) == spec_of(make(image=image))
            assert spec_of(await children.apply(make(name="new", image=image))) == {"image": image}


async def test_apply_all_and_deploy_keep_it(recorded):
    for name in "ab":
        await as_released(recorded, make(name=name))
    (stored,) = await ktrio.apply_all(recorded, [make()])
    assert spec_of(stored) == spec_of(make())
    objects = [make(name="b", image="1"), make(name="new", image="1")]
    for actions in ({"update", "create"}, {"unchanged"}):
        changes = await ktrio.deploy(recorded, objects, name="set", adopt=True)
        assert {change.action for change in changes} == actions
    assert spec_of(await recorded.resource(Bare).get("b")) == spec_of(objects[0])
    assert spec_of(await recorded.resource(Bare).get("new")) == {"image": "1"}


@pytest.mark.needs_server(1, 26)
async def test_a_take_over_keeps_the_defaults_that_kubectl_applied(recorded, kubectl_apply):
    old = ktrio.to_dict(make()) | {"spec": {"image": "1", "replicas": 1, "encrypted": False}}
    await kubectl_apply([old])
    stored = await recorded.resource(Bare).apply(make(image="2"), take_over=True)
    assert spec_of(stored) == {"image": "2", "replicas": 1}
    assert [entry.manager for entry in stored.metadata.managed_fields] == ["us"]
