"""Reads and writes on the real server."""

import pytest
import trio

import ktrio
from ktrio.models.apps_v1 import Deployment
from ktrio.models.authentication_v1 import TokenRequest
from ktrio.models.autoscaling_v1 import Scale
from ktrio.models.batch_v1 import Job
from ktrio.models.core_v1 import ConfigMap, Namespace, Pod, Secret, ServiceAccount
from ktrio.models.meta_v1 import ObjectMeta
from ktrio.models.policy_v1 import Eviction, PodDisruptionBudget
from ktrio.models.rbac_v1 import Role
from tests.real import configmap, define

POD_SPEC = {"containers": [{"name": "app", "image": "app:1"}, {"name": "side", "image": "side:1"}]}
DEPLOYMENT = {
    "metadata": {"name": "web"},
    "spec": {
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": {"labels": {"app": "web"}}, "spec": POD_SPEC},
    },
}


@pytest.fixture
async def configmaps(client):
    return client.resource(ConfigMap)


async def names(collection):
    return [obj.metadata.name for obj in await collection.list()]


async def test_create_get_replace_delete(configmaps, namespace):
    made = await configmaps.create(ConfigMap(metadata=ObjectMeta(name="a"), data={"k": "1"}))
    assert await configmaps.get("a") == made == (await configmaps.list())[0]
    with pytest.raises(ktrio.AlreadyExists, match=f"create configmaps {namespace}/a: "):
        await configmaps.create(made)
    made.data["k"] = "2"
    assert (await configmaps.replace(made)).data == {"k": "2"}
    with pytest.raises(ktrio.Conflict, match=f"replace configmaps {namespace}/a: "):
        await configmaps.replace(made)
    assert await configmaps.delete("a") is None
    assert await configmaps.get_or_none("a") is None
    with pytest.raises(ktrio.NotFound) as caught:
        await configmaps.get("a")
    assert (caught.value.code, caught.value.status["details"]["name"]) == (404, "a")


async def test_a_generated_name_and_an_invalid_one(configmaps):
    made = await configmaps.create({"metadata": {"generateName": "x-"}})
    assert made.metadata.name.startswith("x-")
    with pytest.raises(ktrio.Invalid) as caught:
        await configmaps.create(configmap("Not Valid"))
    assert caught.value.causes[0]["field"] == "metadata.name"


async def test_a_nested_field_that_the_model_lacks_survives_a_replace(client):
    widgets = await define(client)

    class Spec(ktrio.Model):
        max_size: int

    class Widget(ktrio.Resource, api_version=(await widgets.resolve()).api_version):
        spec: Spec

    spec = {"maxSize": 1, "later": {"deep": [1, {"x": False}]}}
    await widgets.create({"metadata": {"name": "a"}, "spec": spec})
    widget = await client.resource(Widget).get("a")
    widget.spec.max_size = 2
    await client.resource(Widget).replace(widget)
    stored = await widgets.get("a")
    assert (type(stored), stored["spec"]) == (ktrio.Object, {**spec, "maxSize": 2})


async def test_apply_conflicts_name_fields_and_managers_and_force_wins(
    cluster, configmaps, namespace
):
    async with ktrio.connect(
        cluster.kubeconfig, namespace=namespace, field_manager="alice"
    ) as alice:
        await alice.resource(ConfigMap).apply(configmap("a", k="1"))
    with pytest.raises(ktrio.Conflict, match=r'conflicts? with "alice".*\.data\.k') as caught:
        await configmaps.apply(configmap("a", k="2"))
    assert caught.value.causes[0]["field"] == ".data.k"
    forced = await configmaps.apply(configmap("a", k="2"), force=True, field_manager="bob")
    assert forced.data == {"k": "2"}
    assert "bob" in [entry.manager for entry in forced.metadata.managed_fields]


async def test_an_object_that_was_just_read_or_listed_can_be_applied(client):
    deployments = client.resource(Deployment)
    await deployments.apply(DEPLOYMENT)
    for replicas, listed in [(2, False), (3, True)]:
        read = (await deployments.list())[0] if listed else await deployments.get("web")
        read.spec.replicas = replicas
        assert (await deployments.apply(read)).spec.replicas == replicas
        assert read.metadata.managed_fields  # ours is left as it was


async def test_applied_text_is_stored_exactly(configmaps):
    text = "😀 \x85 \u2028 \u2029 \x7f \x9f \ufeff \uffff / \\ \x00\t\r\n é"
    assert (await configmaps.apply(configmap("a", k=text))).data["k"] == text
    read = await configmaps.get("a")  # with the server's own escapes
    assert (await configmaps.apply(read)).data["k"] == text


async def test_the_three_patches(client):
    deployments = client.resource(Deployment)
    await deployments.create(DEPLOYMENT)

    def images(deployment):
        return [container.image for container in deployment.spec.template.spec.containers]

    patch = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "app:2"}]}}}}
    assert images(await deployments.patch_strategic("web", patch)) == ["app:2", "side:1"]
    assert images(await deployments.patch_merge("web", patch)) == ["app:2"]
    image = {"path": "/spec/template/spec/containers/0/image", "value": "app:3"}
    assert images(await deployments.patch_json("web", [{"op": "replace", **image}])) == ["app:3"]
    with pytest.raises(ktrio.Invalid):
        await deployments.patch_json("web", [{"op": "test", **image, "value": "other"}])


async def test_a_strategic_patch_on_a_custom_resource_says_what_to_use(client):
    widgets = await define(client)
    await widgets.create({"metadata": {"name": "a"}})
    with pytest.raises(ktrio.ApiError, match="use patch_merge"):
        await widgets.patch_strategic("a", {"spec": {}})


async def test_concurrent_updates_lose_no_increment(configmaps):
    await configmaps.create(configmap("counter", n="0"))

    def in_place(counter):
        counter.data["n"] = str(int(counter.data["n"]) + 1)

    async def built_anew(counter):
        await trio.lowlevel.checkpoint()
        return ConfigMap(
            metadata=ObjectMeta(name="counter"), data={"n": str(int(counter.data["n"]) + 1)}
        )

    async with trio.open_nursery() as nursery:
        for change in [in_place, built_anew] * 5:
            nursery.start_soon(configmaps.update, "counter", change)
    assert (await configmaps.get("counter")).data == {"n": "10"}


async def test_dry_runs_change_nothing(configmaps):
    before = await configmaps.create(configmap("a", {"app": "x"}, k="1"))
    changed = configmap("a", k="2")
    assert (await configmaps.create(configmap("b"), dry_run=True)).metadata.uid
    for result in [
        await configmaps.replace(changed, dry_run=True),
        await configmaps.apply(changed, force=True, dry_run=True),
        await configmaps.patch_merge("a", changed, dry_run=True),
        await configmaps.update("a", lambda c: c.data.update(k="2"), dry_run=True),
    ]:
        assert result.data == {"k": "2"}
    await configmaps.delete("a", dry_run=True, propagation="Foreground")
    for collection in (configmaps, configmaps.all_namespaces()):
        doomed = collection.with_field("metadata.namespace", configmaps.namespace)
        assert await doomed.delete_all(dry_run=True) == [before]
    assert await configmaps.list() == [before]


async def test_delete_preconditions_and_missing_ok(configmaps):
    old = await configmaps.create(configmap("a"))
    await configmaps.delete(old)
    assert await configmaps.delete("a", missing_ok=True) is None
    with pytest.raises(ktrio.NotFound):
        await configmaps.delete("a")
    new = await configmaps.create(configmap("a"))
    for stale in ({"uid": old.metadata.uid}, {"resource_version": old.metadata.resource_version}):
        with pytest.raises(ktrio.Conflict):
            await configmaps.delete("a", missing_ok=True, **stale)
    with pytest.raises(ktrio.Conflict):
        await configmaps.delete(old)
    assert await configmaps.delete(old, missing_ok=True) is None
    assert await configmaps.list() == [new]


async def test_a_job_is_deleted_in_the_background_by_default(client):
    jobs = client.resource(Job)
    spec = {"template": {"spec": {**POD_SPEC, "restartPolicy": "Never"}}}
    for name in ("default", "orphan", "foreground"):
        await jobs.create({"metadata": {"name": name}, "spec": spec})
    assert await jobs.delete("default") is None  # the server's own default would orphan its pods
    assert (await jobs.delete("orphan", propagation="Orphan")).metadata.finalizers == ["orphan"]
    held = await jobs.delete("foreground", propagation="Foreground")
    assert held.metadata.finalizers == ["foregroundDeletion"]


async def test_grace_period(client):
    pods = client.resource(Pod)
    await pods.create({"metadata": {"name": "a"}, "spec": {**POD_SPEC, "nodeName": "n1"}})
    assert (await pods.delete("a", grace_period=7)).metadata.deletion_grace_period_seconds == 7
    await pods.delete("a", grace_period=0)
    assert await names(pods) == []


async def test_delete_all_deletes_only_what_matches(client, configmaps, namespace):
    for name, app in [("a", "x"), ("b", "x"), ("c", namespace), ("d", "y")]:
        await configmaps.create(configmap(name, {"app": app}))
    deleted = await configmaps.with_label("app", "x").delete_all()
    assert [c.metadata.name for c in deleted] == ["a", "b"]
    await configmaps.metadata_only().all_namespaces().with_label("app", namespace).delete_all()
    assert await names(configmaps) == ["d"]
    await configmaps.delete_all(everything=True)
    assert await names(configmaps) == []


async def test_delete_all_on_a_kind_without_a_collection_delete(client, namespace):
    namespaces = client.resource(Namespace)
    await namespaces.create({"metadata": {"generateName": "x-", "labels": {"of": namespace}}})
    mine = namespaces.with_label("of", namespace)
    await mine.delete_all()
    assert [n.status.phase for n in await mine.list()] == ["Terminating"]
    assert (await namespaces.get(namespace)).status.phase == "Active"


async def test_status_and_scale(client):
    deployments = client.resource(Deployment)
    web = await deployments.create(DEPLOYMENT)
    web.status.replicas = 5
    assert (await deployments.replace(web)).status.replicas is None
    web = await deployments.update(
        "web", lambda d: setattr(d.status, "replicas", 5), subresource="status"
    )
    assert web.status.replicas == 5
    scale = await deployments.get("web", subresource="scale")
    scale.spec.replicas = 3
    assert isinstance(await deployments.replace(scale, subresource="scale"), Scale)
    assert (await deployments.get("web")).spec.replicas == 3
    await deployments.patch_merge("web", {"spec": {"replicas": 0}}, subresource="scale")
    assert (await deployments.get("web")).spec.replicas == 0


async def test_eviction_and_a_budget_that_refuses_it(proxy, namespace):
    async with ktrio.connect(proxy.kubeconfig, namespace=namespace) as client:
        pods = client.resource(Pod)
        for name in ("free", "guarded"):
            await pods.create({"metadata": {"name": name, "labels": {name: ""}}, "spec": POD_SPEC})
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        await pods.patch_merge("guarded", {"status": ready}, subresource="status")
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"guarded": ""}}}
        await client.resource(PodDisruptionBudget).create({"metadata": {"name": "b"}, "spec": spec})

        eviction = Eviction(metadata=ObjectMeta(name="free"))
        await pods.create(eviction, subresource="eviction", dry_run=True)
        assert await names(pods) == ["free", "guarded"]
        await pods.create(eviction, subresource="eviction")
        proxy.requests.clear()
        with pytest.raises(ktrio.TooManyRequests, match="disruption budget"):
            await pods.create({"metadata": {"name": "guarded"}}, subresource="eviction")
        assert len(proxy.requests) == 1
        assert await names(pods) == ["guarded"]


async def test_a_service_account_token(client):
    accounts = client.resource(ServiceAccount)
    await accounts.create({"metadata": {"name": "robot"}})
    granted = await accounts.create({"metadata": {"name": "robot"}}, subresource="token")
    assert isinstance(granted, TokenRequest)
    review = await client.resource("tokenreviews").create({"spec": {"token": granted.status.token}})
    assert review.status.user.username.endswith(":robot")
    assert granted.status.token not in repr(granted) + repr(review)


async def test_an_awkward_name_stays_one_name(client):
    roles, name = client.resource(Role), "a:b c?watch=true#é,x=\\y"
    await roles.create({"metadata": {"name": name}})
    await roles.create({"metadata": {"name": "a:b c"}})
    assert (await roles.get(name)).metadata.name == name
    assert await names(roles.with_name(name)) == [name]
    await roles.delete(name)
    assert await names(roles) == ["a:b c"]


async def test_filters_add_up(configmaps):
    for name, labels in {"a": {"env": "a"}, "b": {"env": "b", "canary": ""}, "c": {}}.items():
        await configmaps.create(configmap(name, labels))
    assert await names(configmaps.with_label("env")) == ["a", "b"]
    assert await names(configmaps.with_label("canary", "")) == ["b"]
    assert await names(configmaps.with_selector("env in (a, b),!canary")) == ["a"]
    assert await names(
        configmaps.with_label("env").with_field("metadata.name", "a", negate=True)
    ) == ["b"]
    assert await names(configmaps.with_field("metadata.name", "x,metadata.name!=a")) == []
    assert (await configmaps.with_label("env").get("c")).metadata.name == "c"


async def test_pages_share_one_version_and_large_replies_are_read(configmaps):
    for n in range(5):
        await configmaps.create(configmap(f"n{n}", k="x" * 100_000))  # enough for gzip
    pages = []
    async for page in configmaps.pages(size=2):
        pages.append(page)
        await configmaps.delete("n4", missing_ok=True)
    assert [len(page) for page in pages] == [2, 2, 1]
    assert len({page.resource_version for page in pages}) == 1
    assert pages[0][0].data["k"] == "x" * 100_000


async def test_an_objects_own_namespace_beats_only_the_default(client, configmaps, namespace):
    elsewhere = {"metadata": {"name": namespace, "namespace": "default"}}
    with pytest.raises(ValueError, match="is in the namespace 'default'"):
        await configmaps.in_namespace(namespace).create(elsewhere)
    made = await configmaps.create(elsewhere)
    assert made.metadata.namespace == "default"
    await configmaps.all_namespaces().delete(made)
    assert await configmaps.in_namespace("default").get_or_none(namespace) is None


async def test_a_metadata_only_collection_patches_without_harm(configmaps):
    await configmaps.create(configmap("a", k="v"))
    partial = await configmaps.metadata_only().patch_merge(
        "a", {"metadata": {"labels": {"x": "y"}}}
    )
    assert partial.kind == "PartialObjectMetadata"
    with pytest.raises(ValueError, match="is a PartialObjectMetadata"):
        await configmaps.replace(partial)
    whole = await configmaps.get("a")
    assert (whole.data, whole.metadata.labels) == ({"k": "v"}, {"x": "y"})


async def test_the_servers_warnings_point_at_the_callers_line(cluster, namespace):
    async with ktrio.connect(cluster.kubeconfig, namespace=namespace, strict=False) as client:
        with pytest.warns(ktrio.ApiWarning, match='unknown field "zz"') as caught:
            await client.resource(ConfigMap).create({**configmap("a"), "zz": 1})
    assert caught[0].filename == __file__


async def test_errors_about_a_secret_do_not_echo_its_data(client):
    secrets, old, new = client.resource(Secret), "b2xkLXNlY3JldA==", 73519246
    await secrets.create({"metadata": {"name": "s"}, "data": {"old": old}})
    bad = {"metadata": {"name": "s"}, "stringData": {"new": new}}
    for write in (
        lambda: secrets.patch_merge("s", bad),
        lambda: secrets.patch_strategic("s", bad),
        lambda: secrets.patch_json("s", [{"op": "add", "path": "/data/new", "value": new}]),
        lambda: secrets.patch_strategic("s", {"data": {"$patch": "merge", "p": old}}),
        lambda: secrets.apply(bad),
        lambda: secrets.apply({**bad, "stringData": [f"{new}"]}),
        lambda: secrets.replace(bad),
    ):
        with pytest.raises(ktrio.ApiError) as caught:
            await write()
        shown = repr(caught.value) + repr(caught.value.status)
        assert old not in shown
        assert str(new) not in shown


async def test_raw(client, cluster, namespace):
    assert (await client.raw("GET", "/version")).json()["minor"] == str(cluster.version[1])
    assert (await client.raw("get", "/readyz?verbose", params={"exclude": "etcd"})).text.startswith(
        "[+]"
    )
    path = f"/api/v1/namespaces/{namespace}/configmaps"
    assert (await client.raw("POST", path, json=configmap("a"))).status_code == 201
    merge = {"Content-Type": "application/merge-patch+json"}
    patched = await client.raw("PATCH", f"{path}/a", json={"data": {"k": "v"}}, headers=merge)
    assert patched.json()["data"] == {"k": "v"}
    with pytest.raises(ktrio.NotFound):
        await client.raw("GET", f"{path}/b")


@pytest.mark.parametrize("size", [20_000, 300_000, 1_000_000])
async def test_a_large_write_hears_an_early_refusal(cluster, namespace, tmp_path, size):
    token = tmp_path / "token"
    config = ktrio.Config(server=cluster.url, ca_file=cluster.ca_file, token_file=token)
    for attempt in range(5):
        token.write_text("stale")
        async with ktrio.connect(config, namespace=namespace) as client:
            token.write_text(cluster.admin_token)  # found only by way of the 401
            made = await client.resource(ConfigMap).create(configmap(f"n{attempt}", k="x" * size))
        assert len(made.data["k"]) == size


async def test_a_write_over_the_servers_limit_says_so(configmaps):
    with pytest.raises(ktrio.ApiError) as caught:
        await configmaps.create(configmap("a", k="x" * 20_000_000))
    assert caught.value.code == 413
