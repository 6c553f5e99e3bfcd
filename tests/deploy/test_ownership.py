"""Each of these inputs makes `kubectl apply --prune --applyset` lose data, or fail."""

import pytest

import ktrio
from tests.deploy.sets import (
    PART_OF,
    actions,
    before_first,
    claim,
    cm,
    is_write,
    manifest,
    names,
    recorded,
    widget,
)
from tests.real import crd, new_group

pytestmark = pytest.mark.usefixtures("no_handover")


async def controller_reference(client):
    owner = await client.resource("sa").create({"metadata": {"name": "boss"}})
    named = {"name": "boss", "uid": owner.metadata.uid, "controller": True}
    return {"apiVersion": "v1", "kind": "ServiceAccount", **named}


async def test_one_set_does_not_take_anothers_object(client, deploy):
    await deploy([cm("a", x="1"), cm("b")], name="first")
    with pytest.raises(ktrio.NotOwned, match="belongs to another set"):
        await deploy([cm("a", x="1"), cm("c")])
    assert await names(client) == ["a", "b"]

    (moved,) = await deploy([cm("a", x="2")], adopt=True)
    assert (moved.action, moved.note) == ("update", "adopted")
    assert actions(await ktrio.undeploy(client, "first")) == [("delete", "b")]
    assert await names(client) == ["a"]


@pytest.mark.parametrize("value", ["same", "other"])
async def test_a_strangers_object_is_adopted_only_when_asked(client, deploy, value):
    theirs = await client.resource("cm").create(cm("a", x="same", y="1"), field_manager="them")
    with pytest.raises(ktrio.NotOwned, match=r"ConfigMap \S+/a exists, and is not in the set"):
        await deploy([cm("a", x=value)], force=True)
    assert await client.resource("cm").get("a") == theirs
    await deploy([cm("a", x=value)], adopt=True)
    assert (await client.resource("cm").get("a")).data == {"x": value, "y": "1"}
    assert actions(await deploy([cm("b")])) == [("create", "b"), ("delete", "a")]


async def test_a_stranger_that_appears_after_the_check_is_not_overwritten(client, deploy):
    configmaps = client.resource("cm")
    with (
        before_first(is_write, lambda: configmaps.create(cm("a"))),
        pytest.raises(ktrio.NotOwned),
    ):
        await deploy([cm("a", x="1")])
    assert (await configmaps.get("a")).data == {}


async def test_a_copy_of_the_label_does_not_make_a_member(client, deploy):
    configmaps, owner = client.resource("cm"), await controller_reference(client)
    await deploy([cm("a")])
    labels = {PART_OF: (await configmaps.get("a")).metadata.labels[PART_OF]}
    await configmaps.create({"metadata": {"name": "copy", "labels": labels}})
    child = {"name": "child", "labels": labels, "ownerReferences": [owner]}
    await configmaps.apply({"metadata": child}, field_manager="controller")
    with pytest.raises(ktrio.NotOwned, match="controlled by the ServiceAccount boss"):
        await deploy([cm("child")], adopt=True)
    assert actions(await ktrio.undeploy(client, "shop")) == [("delete", "a")]
    assert await names(client) == ["child", "copy"]


async def test_a_member_that_a_controller_has_claimed_is_kept(client, deploy):
    owner, named = await controller_reference(client), cm("named")
    named["metadata"]["ownerReferences"] = [owner]
    await deploy([cm("claimed"), named])
    patch = {"metadata": {"ownerReferences": [owner]}}
    await client.resource("cm").patch_merge("claimed", patch, field_manager="controller")
    changes = await deploy([cm("a")])
    assert actions(changes) == [("create", "a"), ("keep", "claimed"), ("delete", "named")]
    assert changes[1].note == "it is controlled by the ServiceAccount boss"


async def test_what_holds_data_is_kept_until_it_is_asked_for(client, deploy):
    group, place = new_group(), f"{client.namespace}-data"
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1"}}
    volume = manifest("PersistentVolume", place, spec=spec | {"hostPath": {"path": "/data"}})
    data = [manifest("Namespace", place), crd(group), claim("disk"), volume]
    await deploy(data, wait=False)
    changes = await deploy([cm("a")]) + await ktrio.undeploy(client, "shop")
    assert [change.action for change in changes].count("keep") == 8
    assert await names(client, "pvc") == ["disk"]

    changes = await ktrio.undeploy(client, "shop", prune_data=True)
    assert [change.action for change in changes] == ["delete"] * 4
    assert await names(client, "pvc") == await names(client, "secrets") == []
    assert place not in await names(client, "ns")


async def test_a_namespace_or_a_crd_that_members_need_is_never_pruned(client, deploy):
    group, place = new_group(), f"{client.namespace}-data"
    members = [widget(group), cm("a", place)]
    await deploy([manifest("Namespace", place), crd(group), *members])
    changes = await deploy(members, prune_data=True)
    assert [change.action for change in changes] == ["unchanged", "unchanged", "keep", "keep"]


async def test_a_kind_that_is_no_longer_served_is_forgotten(client, deploy):
    crds, group = client.resource("crd"), new_group()
    await ktrio.apply_all(client, [crd(group)])
    await deploy([widget(group), cm("a")])
    await crds.delete(f"widgets.{group}")
    await ktrio.wait_for(crds, f"widgets.{group}", ktrio.conditions.deleted())
    assert actions(await deploy([cm("b")])) == [("create", "b"), ("delete", "a")]
    assert await recorded(client) == ("ConfigMap", "")


@pytest.mark.parametrize("scope", ["Namespaced", "Cluster"])
async def test_a_new_crd_and_its_object_go_in_one_input(client, deploy, scope):
    group = new_group()
    _, change = await deploy([widget(group), crd(group, scope=scope)])
    assert change.key == (client.namespace if scope == "Namespaced" else None, "w")
    assert await names(client, f"widgets.{group}") == ["w"]


@pytest.mark.parametrize("count", [1, 5])
async def test_members_may_be_in_other_namespaces(client, deploy, count):
    places = [f"{client.namespace}-{index}" for index in range(count)]
    await ktrio.apply_all(client, [manifest("Namespace", place) for place in places])
    await deploy([cm("a"), *(cm("a", place) for place in places)])
    assert await recorded(client) == ("ConfigMap", ",".join(places))
    changes = await deploy([cm("a")])
    assert [c.key.namespace for c in changes if c.action == "delete"] == places
    assert await recorded(client) == ("ConfigMap", "")


async def test_a_dry_run_shows_what_would_be_pruned(client, deploy):
    await deploy([cm("a"), cm("b", x="1")])
    _, change = await deploy([cm("a")], dry_run=True)
    assert (change.action, change.kind, change.diff) == ("delete", "ConfigMap", '- data.x: "1"')
    assert await names(client) == ["a", "b"]


async def test_an_object_that_is_replaced_before_its_delete_stays(client, deploy):
    configmaps = client.resource("cm")

    async def replace():
        await configmaps.delete("old")
        await configmaps.create(cm("old", whose="theirs"))

    await deploy([cm("old")])
    with before_first(lambda call: call.method == "DELETE", replace):
        await deploy([cm("new")])
    assert (await configmaps.get("old")).data == {"whose": "theirs"}


@pytest.mark.parametrize(("labels", "left"), [({"x": "y"}, []), ({PART_OF: None}, ["old"])])
async def test_an_object_that_changes_before_its_delete_is_judged_anew(
    client, deploy, labels, left
):
    def change():
        return client.resource("cm").patch_merge("old", {"metadata": {"labels": labels}})

    await deploy([cm("old")])
    with before_first(lambda call: call.method == "DELETE", change):
        await ktrio.undeploy(client, "shop")
    assert await names(client) == left
