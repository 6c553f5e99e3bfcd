import pytest
import trio

import ktrio
from ktrio._deploy._record import set_id
from tests.deploy.sets import (
    actions,
    cm,
    deployment,
    intercepting,
    is_write,
    manifest,
    names,
    recorded,
    recording,
    strict_crd,
    widget,
)
from tests.real import crd, new_group, until

pytestmark = pytest.mark.usefixtures("no_handover")


def test_the_id_is_the_one_that_kubectl_computes():
    expected = "applyset-DkFsuzatsQdrITQCNHEt1Ah9KtnnTOaxDZP1bsVEsoc-v1"
    assert set_id(ktrio.ObjectKey("a", "shop")) == expected


async def test_a_set_is_created_updated_pruned_and_undeployed(client, deploy):
    account = manifest("ServiceAccount", "robot")
    first = await deploy([cm("a", x="1", y="1"), cm("b"), cm("c"), account])
    assert actions(first) == [("create", name) for name in ("robot", "a", "b", "c")]
    assert first[1].diff == '+ data.x: "1"\n+ data.y: "1"'
    assert await recorded(client) == ("ConfigMap,ServiceAccount", "")

    wanted, heard = [cm("a", x="2"), cm("b"), cm("d")], []
    with recording() as calls:
        planned = await deploy(wanted, dry_run=True)
    assert not any(map(is_write, calls))
    second = await deploy(wanted, on_change=heard.append)
    assert second == planned
    assert set(heard) == set(second)
    assert [str(change).replace(client.namespace, "NS") for change in second] == [
        "update ConfigMap NS/a",
        "unchanged ConfigMap NS/b",
        "create ConfigMap NS/d",
        "delete ConfigMap NS/c",
        "delete ServiceAccount NS/robot",
    ]
    assert second[0].diff == '- data.x: "1"\n+ data.x: "2"\n- data.y: "1"'
    assert await recorded(client) == ("ConfigMap", "")

    assert actions(await ktrio.undeploy(client, "shop")) == [("delete", name) for name in "abd"]
    assert await names(client) == await names(client, "secrets") == []
    assert await ktrio.undeploy(client, "shop") == []
    assert await names(client, "secrets") == []


async def test_the_same_input_again_writes_nothing_and_asks_once_for_each_object(deploy):
    group = new_group()
    objects = [
        *(cm(f"c{index}") for index in range(30)),
        manifest("Secret", "s", stringData={"password": "hunter2"}),
        manifest("Service", "web", spec={"ports": [{"port": 80}]}),
        deployment("web"),
        widget(group, spec={"a": []}),
        crd(group),
    ]
    await deploy(objects, wait=False)
    with recording() as calls:
        assert {change.action for change in await deploy(objects, wait=False)} == {"unchanged"}
    assert not any(map(is_write, calls))
    assert len(calls) < len(objects) + 10


async def test_every_fault_is_named_and_nothing_is_written(client, deploy):
    objects = [cm("good"), cm("BAD"), manifest("ConfigMap", "typo", dta={})]
    with recording() as calls, pytest.raises(ktrio.Invalid, match=r"^object 2: ") as caught:
        await deploy(objects)
    assert "object 3" in caught.value.__notes__[0]
    assert not any(map(is_write, calls))


@pytest.mark.parametrize(
    ("objects", "match"),
    [
        ([], "no object"),
        ("deploy/", "load_manifests"),
        ([cm("a"), cm("a")], r"object 2: ConfigMap \S+/a is also in object 1"),
        ([manifest("Secret", "shop")], "the set's own record"),
        ([manifest("Secret", "a", labels={"applyset.kubernetes.io/part-of": "x"})], "another set"),
        ([manifest("Secret", "a", labels=["x"])], "labels must be a mapping"),
    ],
)
async def test_bad_input_is_refused(deploy, objects, match):
    with pytest.raises(ktrio.ManifestError, match=match):
        await deploy(objects)


@pytest.mark.parametrize("options", [{"name": "A b"}, {"prune_data": "no"}, {"timeout": 0}])
async def test_a_bad_option_is_named(deploy, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        await deploy([cm("a")], **options)


async def test_a_secret_that_is_not_our_record_is_left_alone(client, deploy):
    secrets = client.resource("secrets")
    plain = await secrets.create({"metadata": {"name": "shop"}})
    tooling = {"applyset.kubernetes.io/tooling": "kubectl/v1.34.3"}
    await secrets.create({"metadata": {"name": "theirs", "annotations": tooling}})
    with pytest.raises(ktrio.NotOwned, match="not the record of a set"):
        await deploy([cm("a")], adopt=True)
    with pytest.raises(ktrio.NotOwned, match="not the record of a set"):
        await ktrio.undeploy(client, "shop")
    with pytest.raises(ktrio.NotOwned, match="belongs to kubectl"):
        await deploy([cm("a")], name="theirs")
    assert await secrets.get("shop") == plain


async def test_a_set_keeps_its_field_manager_whoever_deploys_it(cluster, client, deploy):
    await deploy([cm("a", x="1", y="1")], field_manager="first")
    async with ktrio.connect(cluster.kubeconfig, namespace=client.namespace) as nameless:
        await ktrio.deploy(nameless, [cm("a", x="2")], name="shop")
        await ktrio.deploy(nameless, [cm("b")], name="other")
    a, b = await client.resource("cm").list()
    assert a.data == {"x": "2"}
    assert [o.metadata.managed_fields[0].manager for o in (a, b)] == ["first", "ktrio-set-other"]
    with pytest.raises(ValueError, match="applied by the field manager 'first'"):
        await deploy([cm("a")], field_manager="second")


async def test_another_managers_field_is_a_conflict_unless_forced(client, deploy):
    await deploy([cm("a", x="1")])
    await client.resource("cm").patch_merge("a", {"data": {"x": "9"}}, field_manager="scaler")
    with pytest.raises(ktrio.Conflict, match="scaler"):
        await deploy([cm("a", x="1")])
    assert actions(await deploy([cm("a", x="1")], force=True)) == [("update", "a")]


async def test_an_immutable_change_is_an_error_and_deletes_nothing(client, deploy):
    await deploy([cm("a", x="1") | {"immutable": True}, cm("b")])
    with pytest.raises(ktrio.Invalid, match="immutable"):
        await deploy([cm("a", x="2") | {"immutable": True}], force=True)
    assert await names(client) == ["a", "b"]


async def test_no_diff_shows_a_secret(client, deploy):
    def secret(value, namespace=None):
        return manifest("Secret", "s", namespace=namespace, stringData={"password": value})

    copy = {"kubectl.kubernetes.io/last-applied-configuration": "hunter1"}
    changes = await deploy([secret("hunter1")])
    await client.resource("secrets").patch_merge("s", {"metadata": {"annotations": copy}})
    changes += await deploy([secret("hunter2")])
    assert changes[1].diff == '- data.password: "*** (before)"\n+ data.password: "*** (after)"'
    place = f"{client.namespace}-new"
    changes += await deploy([manifest("Namespace", place), secret("hunter3", place)], dry_run=True)
    shown = "".join(change.diff + repr(change) for change in changes)
    assert shown.count("password") == 5
    assert "hunter" not in shown
    assert "aHVudGVy" not in shown


async def test_of_a_long_text_only_the_lines_that_differ_are_shown(deploy):
    await deploy([cm("a", conf="one\ntwo\nthree\n")])
    (change,) = await deploy([cm("a", conf="one\n\x1b[2J\nthree\n")], dry_run=True)
    assert change.diff == '- data.conf (line 2): "two\\n"\n+ data.conf (line 2): "\\u001b[2J\\n"'


async def test_a_dry_run_of_a_first_deploy_says_what_it_could_not_check(client, deploy):
    group, place = new_group(), f"{client.namespace}-new"
    objects = [widget(group), cm("a", place, x="1"), crd(group), manifest("Namespace", place)]
    changes = await deploy(objects, dry_run=True)
    assert [(change.action, change.note) for change in changes] == [
        ("create", ""),
        ("create", ""),
        ("create", f"not checked: it needs the Namespace {place}"),
        ("create", f"not checked: it needs the CustomResourceDefinition widgets.{group}"),
    ]
    assert changes[2].diff == '+ data.x: "1"'
    assert not any(change.note for change in await deploy(objects))


async def test_a_mistake_in_a_new_namespace_is_found_before_that_is_made(client, deploy):
    place = f"{client.namespace}-new"
    with pytest.raises(ktrio.Invalid, match=f"{place}/web.*replcas"):
        await deploy([manifest("Namespace", place), deployment("web", "a", place, replcas=1)])
    assert await client.resource("ns").get_or_none(place) is None


async def test_a_crd_gains_a_field_that_an_object_of_the_same_deploy_uses(deploy):
    group = new_group()
    await deploy([strict_crd(group, "a"), widget(group, spec={"a": 1})])
    upgrade = [strict_crd(group, "a", "b"), widget(group, spec={"a": 1, "b": 2})]
    _, planned = await deploy(upgrade, dry_run=True)
    _, made = await deploy(upgrade)
    assert planned.note.startswith("not checked")
    assert (made.action, made.diff) == (planned.action, planned.diff) == ("update", "+ spec.b: 2")
    with pytest.raises(ktrio.Invalid, match="not declared"):
        await deploy([upgrade[0], widget(group, spec={"c": 1})], dry_run=True)


async def test_a_member_moves_to_a_version_that_the_same_deploy_adds(client, deploy):
    definition = crd(group := new_group())
    await deploy([definition, widget(group, spec={"a": 1})])
    (v1,) = versions = definition["spec"]["versions"]
    versions.append(v1 | {"name": "v2", "storage": False})
    moved = widget(group, spec={"a": 2}) | {"apiVersion": f"{group}/v2"}
    assert [change.action for change in await deploy([definition, moved])] == ["update"] * 2
    assert (await client.resource(f"widgets.{group}").get("w"))["spec"] == {"a": 2}


async def test_a_pod_may_come_before_its_priority_class(client, deploy):
    name = client.namespace
    spec = {"containers": [{"name": "a", "image": "a"}], "priorityClassName": name}
    objects = [
        manifest("Pod", "p", spec=spec),
        manifest("PriorityClass", name, "scheduling.k8s.io/v1", value=7),
    ]
    with pytest.raises(ktrio.Forbidden, match="no PriorityClass"):
        await deploy(objects[:1])
    await deploy(objects, wait=False)
    assert (await client.resource("pods").get("p")).spec.priority == 7


async def test_a_set_can_make_the_namespace_that_holds_its_record(client, deploy):
    place = f"{client.namespace}-new"
    objects = [cm("a"), manifest("Namespace", place)]
    assert actions(await deploy(objects, namespace=place)) == [("create", place), ("create", "a")]
    *_, kept = await deploy([cm("a", client.namespace)], namespace=place, prune_data=True)
    assert (kept.action, kept.note) == ("keep", "the set's record is in it")
    gone = await ktrio.undeploy(client, "shop", namespace=place, prune_data=True)
    assert actions(gone) == [("delete", "a"), ("delete", place)]


async def test_an_object_that_is_being_deleted_is_made_again_once_it_has_gone(client, deploy):
    configmaps = client.resource("cm")
    await deploy([cm("a")])
    old = await configmaps.patch_merge("a", {"metadata": {"finalizers": ["example.com/hold"]}})
    await configmaps.delete("a")
    with pytest.raises(ktrio.WaitFailed, match=r"waits for the finalizers example\.com/hold"):
        await deploy([cm("a")], timeout=0.2)
    with recording() as calls:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(deploy, [cm("a")])
            await until(lambda: any(call.verb == "watch" for call in calls))
            await configmaps.patch_merge("a", {"metadata": {"finalizers": None}})
    assert (await configmaps.get("a")).metadata.uid != old.metadata.uid


async def test_a_saved_copy_of_the_set_restores_it(client, deploy):
    await deploy([cm("a", x="1")])
    copy = ktrio.to_dict(await client.resource("cm").get("a"))
    await ktrio.undeploy(client, "shop")
    assert actions(await deploy([copy])) == [("create", "a")]
    assert actions(await deploy([copy])) == [("unchanged", "a")]


async def test_a_controller_outlives_its_objects(client, deploy):
    held = widget(group := new_group())
    held["metadata"]["finalizers"] = ["example.com/cleanup"]
    await deploy([deployment("operator"), cm("settings"), crd(group), held], wait=False)
    with pytest.raises(ktrio.WaitFailed, match=r"Widget \S+/w is being deleted.*example\.com"):
        await ktrio.undeploy(client, "shop", timeout=0.2)

    async def clean_up(progress):
        if progress.kind == "Widget" and not progress.done:
            assert await names(client, "deployments") == ["operator"]
            patch = {"metadata": {"finalizers": None}}
            await client.resource(f"widgets.{group}").patch_merge("w", patch)

    changes = await ktrio.undeploy(client, "shop", prune_data=True, on_progress=clean_up)
    assert [c.key.name for c in changes] == ["w", f"widgets.{group}", "operator", "settings"]
    assert await client.resource("crd").get_or_none(f"widgets.{group}") is None


async def test_a_role_in_one_namespace_is_enough(cluster, namespace):
    verbs = ["get", "list", "watch", "create", "patch", "delete"]
    rules = [{"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": verbs}]
    kubeconfig = await cluster.add_user(f"ci-{namespace}", rules=rules, namespace=namespace)
    async with ktrio.connect(kubeconfig, namespace=namespace) as client:
        await ktrio.deploy(client, [cm("a")], name="shop")
        with pytest.raises(ktrio.Forbidden):
            await ktrio.deploy(client, [cm("b"), manifest("ServiceAccount", "s")], name="shop")
        await ktrio.deploy(client, [cm("c")], name="shop")
        assert actions(await ktrio.undeploy(client, "shop")) == [("delete", "c")]


async def test_nothing_is_pruned_while_a_kind_of_the_set_cannot_be_listed(client, deploy):
    async def down(call, send):
        if call.resource and call.resource.kind == "ServiceAccount":
            raise ktrio.ServerError("its API is down", {"code": 501})
        return await send(call)

    await deploy([cm("a"), manifest("ServiceAccount", "s")])
    with intercepting(down):
        with pytest.raises(ktrio.ServerError):
            await deploy([cm("mend")])
        with pytest.raises(ktrio.ServerError):
            await ktrio.undeploy(client, "shop")
    assert await names(client) == ["a", "mend"]
    assert actions(await deploy([cm("mend")]))[1:] == [("delete", "a"), ("delete", "s")]


async def test_an_object_waits_for_a_webhook_that_the_same_deploy_starts(client, deploy):
    group, refusals = new_group(), 2

    async def starting(call, send):
        nonlocal refusals
        if call.method == "PATCH" and call.name == "w" and refusals:
            refusals -= not call.dry_run
            status = {"code": 500, "message": 'failed calling webhook "check.example.com"'}
            raise ktrio.ServerError("no endpoints", status)
        return await send(call)

    await ktrio.apply_all(client, [crd(group)])
    with intercepting(starting):
        with pytest.raises(ktrio.ServerError):
            await deploy([widget(group)])
        await deploy([widget(group), deployment("webhook")], wait=False)
    assert (refusals, await names(client, f"widgets.{group}")) == (0, ["w"])
