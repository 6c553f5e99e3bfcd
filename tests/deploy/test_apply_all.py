import pytest
import trio

import ktrio
from ktrio._deploy import _apply_all
from ktrio._deploy._crds import _knows_fields
from tests.deploy.sets import cm, manifest, names, recording, strict_crd, widget
from tests.real import crd, new_group, until


async def test_a_field_that_a_crd_gains_is_stored_as_soon_as_the_call_returns(cluster, client):
    group, fields = new_group(), [f"f{index}" for index in range(15)]
    async with ktrio.connect(cluster.kubeconfig, namespace=client.namespace, strict=False) as lax:
        for count in range(1, len(fields)):
            spec = dict.fromkeys(fields[:count], 1)
            objects = [widget(group, spec=spec), strict_crd(group, *spec)]
            stored, _ = await ktrio.apply_all(lax, objects, field_manager="tests")
            assert stored["spec"] == spec


async def test_the_probe_tells_a_schema_in_force_from_one_that_is_not(client):
    def schema(*fields):
        item = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
        embedded = {"x-kubernetes-embedded-resource": True, **item}
        embedded["properties"] = item["properties"] | {"metadata": {"type": "object"}}
        items = {"type": "array", "items": {"type": "object", "additionalProperties": item}}
        return {"type": "object", "properties": {"items": items, "embedded": embedded}}

    definition = crd(group := new_group())
    definition["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema("a")}
    await ktrio.apply_all(client, [definition])
    type = await client.resource(f"widgets.{group}").resolve()
    with pytest.MonkeyPatch.context() as patch, trio.fail_after(60):
        patch.setattr("ktrio._deploy._crds._SETTLE", 3600)
        assert await _knows_fields(client, type, schema("a"))
        assert not await _knows_fields(client, type, schema("a", "b"))
    assert await names(client, f"widgets.{group}") == []


async def test_a_dry_run_passes_and_says_what_it_could_not_check(client):
    group, place = new_group(), f"{client.namespace}-new"
    objects = [widget(group), cm("a", place), strict_crd(group, "z"), manifest("Namespace", place)]
    with pytest.warns(ktrio.ApiWarning, match=f"ConfigMap {place}/a, which needs .*; Widget"):
        stored = await ktrio.apply_all(client, objects, dry_run=True)
    assert [obj.metadata.namespace for obj in stored] == [client.namespace, place, None, None]

    await ktrio.apply_all(client, objects)
    newer = widget(group, spec={"a": 1})
    with pytest.warns(ktrio.ApiWarning, match="could not check Widget"):
        await ktrio.apply_all(client, [newer, strict_crd(group, "a")], dry_run=True)
    with pytest.raises(ktrio.Invalid):
        await ktrio.apply_all(client, [newer, strict_crd(group, "z")], dry_run=True)
    with pytest.raises(ktrio.NotFound):
        await ktrio.apply_all(client, [objects[3], cm("a", f"{place}x")], dry_run=True)


async def test_a_pod_may_come_before_its_priority_class(client):
    name = client.namespace
    spec = {"containers": [{"name": "a", "image": "a"}], "priorityClassName": name}
    priority = manifest("PriorityClass", name, "scheduling.k8s.io/v1", value=7)
    pod, _ = await ktrio.apply_all(client, [manifest("Pod", "p", spec=spec), priority])
    assert pod.spec.priority == 7


async def test_an_object_that_is_being_deleted_is_waited_for(client, monkeypatch):
    configmaps = client.resource("cm")
    await configmaps.create({"metadata": {"name": "a", "finalizers": ["example.com/hold"]}})
    await configmaps.delete("a")
    with monkeypatch.context() as patch:
        patch.setattr(_apply_all, "_PATIENCE", 0.1)
        with pytest.raises(ktrio.WaitFailed, match="is being deleted"):
            await ktrio.apply_all(client, [cm("a")])
    with recording() as calls:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(ktrio.apply_all, client, [cm("a", x="1")])
            await until(lambda: any(call.verb == "watch" for call in calls))
            await configmaps.patch_merge("a", {"metadata": {"finalizers": None}})
    assert await names(client) == ["a"]


async def test_a_saved_copy_is_restored_but_never_written_over_a_namesake(client):
    configmaps = client.resource("cm")
    copy = ktrio.to_dict(await configmaps.create(cm("a", x="1")))
    await configmaps.delete("a")
    (restored,) = await ktrio.apply_all(client, [copy])
    assert restored.data == {"x": "1"}
    with pytest.raises(ktrio.Conflict):
        await ktrio.apply_all(client, [copy])
