"""What an apply keeps, drops and refuses, on the real server."""

import copy
import json

import attrs
import pytest
import trio

import ktrio
from ktrio._model import parse, to_json_without_defaults
from ktrio.models.apps_v1 import Deployment
from ktrio.models.core_v1 import ConfigMap, Secret
from ktrio.models.meta_v1 import ObjectMeta
from tests.client.teams import Seat, Team, TeamSpec, TeamStatus, named, serve_teams
from tests.real import configmap, crd, define, new_group


def deployment(*containers):
    labels = {"a": "b"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": list(containers)}}
    return named("web", spec={"selector": {"matchLabels": labels}, "template": template})


def containers(stored):
    return {c.name: c for c in stored.spec.template.spec.containers}


async def apply_as_released(collection, client, obj, manager="ktrio"):
    """The one request of ktrio 0.1: the object as it is, with `stringData` and all defaults."""
    kind = await collection.resolve()
    body = {"apiVersion": kind.api_version, "kind": kind.kind, **ktrio.to_dict(obj)}
    group = f"apis/{kind.api_version}" if kind.group else "api/v1"
    await client.raw(
        "PATCH",
        f"/{group}/namespaces/{client.namespace}/{kind.plural}/{body['metadata']['name']}",
        params={"fieldManager": manager},
        headers={"content-type": "application/apply-patch+yaml"},
        content=json.dumps(body).encode(),
    )


async def test_it_needs_a_chosen_manager_and_other_writes_do_not(cluster, namespace):
    async with ktrio.connect(cluster.kubeconfig, namespace=namespace) as client:
        configmaps = client.resource(ConfigMap)
        with pytest.raises(ValueError, match='field_manager="ktrio" goes on as before'):
            await configmaps.apply(configmap("a", one="1"))
        made = await configmaps.create(configmap("a"))
        assert {entry.manager for entry in made.metadata.managed_fields} <= {"ktrio"}
        await configmaps.apply(configmap("a", one="1"), field_manager="one")
        both = await configmaps.apply(configmap("a", two="2"), field_manager="two")
    assert both.data == {"one": "1", "two": "2"}


async def test_the_ordinary_apply_is_one_request(recorded, proxy):
    teams, configmaps = await serve_teams(recorded), recorded.resource(ConfigMap)
    owner = await configmaps.create(configmap("owner", a="1", b="2"))
    await configmaps.apply(configmap("owner", a="1"))
    child = ktrio.set_owner(ConfigMap(metadata=ObjectMeta(name="child")), owner)
    for collection, obj, options in [
        (configmaps, configmap("owner", a="3"), {}),
        (configmaps, child, {}),
        (configmaps.with_label("app", "web"), configmap("a", {"app": "web"}), {}),
        (recorded.resource(Secret), named("a", stringData={"a": "1"}), {}),
        (recorded.resource(Deployment), deployment({"name": "app", "image": "i"}), {}),
        (teams, named("a", spec={"owners": {}}), {}),
        (teams, named("a", status={"members": {}}), {"subresource": "status"}),
    ]:
        for _ in range(2):
            proxy.requests.clear()
            await collection.apply(obj, **options)
            assert [request.method for request in proxy.requests] == ["PATCH"]


async def test_the_rare_cases_need_no_further_right(client, cluster, namespace):
    await serve_teams(client)
    rule = {"apiGroups": ["*"], "resources": ["configmaps", "teams"], "verbs": ["create", "patch"]}
    status_rule = {"apiGroups": ["*"], "resources": ["teams/status"], "verbs": ["patch"]}
    writer = await cluster.add_user(f"{namespace}-a", rules=[rule], namespace=namespace)
    reporter = await cluster.add_user(f"{namespace}-b", rules=[status_rule], namespace=namespace)
    async with ktrio.connect(writer, field_manager="us") as limited:
        configmaps = limited.resource(ConfigMap)
        owner = await configmaps.create(configmap("a", {"of": "ann"}, a="1", b="1"))
        await configmaps.apply(configmap("a", a="2", b="1"))
        assert (await configmaps.with_label("of", "ann").apply(configmap("a"))).data == {}
        await configmaps.with_label("of", "ann").patch_merge("a", {"data": {"a": "1"}})
        await configmaps.create(configmap("b"))
        with pytest.raises(ktrio.NotOwned):
            await configmaps.apply(ktrio.set_owner(ConfigMap(metadata=ObjectMeta(name="b")), owner))
        team = await limited.resource(Team).create(named("a"))
    async with ktrio.connect(reporter, field_manager="us") as limited:
        teams, metadata = limited.resource(Team), {"name": "a", "uid": team.metadata.uid}
        await teams.patch_merge(
            team, {"status": {"members": {}, "phase": "a"}}, subresource="status"
        )
        for members in ({"ada": "admin"}, {}):
            body = {"metadata": metadata, "status": {"members": members, "phase": "a"}}
            assert (await teams.apply(body, subresource="status")).status.members == members


async def test_string_data_is_owned_like_data(client):
    secrets = client.resource(Secret)
    await secrets.apply(named("a", stringData={"ann": "é", "bob": "2"}))
    assert (await secrets.apply(named("a", stringData={"ann": "é"}))).data == {"ann": "é".encode()}
    with pytest.raises(ktrio.Conflict, match=r"\.data\.ann"):
        await secrets.apply(named("a", stringData={"ann": "3"}), field_manager="other")


@pytest.mark.parametrize("began", ["create", "apply"])
async def test_a_secret_that_the_release_applied_goes_on(began, client):
    secrets = client.resource(Secret)
    if began == "create":
        await secrets.create(named("a", stringData={"ann": "0"}), field_manager="installer")
    await apply_as_released(secrets, client, named("a", stringData={"ann": "1", "bob": "1"}))
    await apply_as_released(secrets, client, named("a", stringData={"eve": "1"}), "other")
    stored = await secrets.apply(named("a", stringData={"ann": "2", "bob": "1"}))
    assert stored.data == {"ann": b"2", "bob": b"1", "eve": b"1"}
    stored = await secrets.apply(named("a", stringData={"ann": "2"}))
    assert stored.data == {"ann": b"2", "eve": b"1"}


async def test_a_key_that_the_release_applied_goes_with_the_first_apply(recorded, proxy):
    secrets = recorded.resource(Secret)
    for manager, keys in [("us", ["stray"]), ("us", ["ann", "bob"]), ("other", ["eve"])]:
        texts = dict.fromkeys(keys, "1")
        await apply_as_released(secrets, recorded, named("a", stringData=texts), manager)
    manifest = named("a", stringData={"ann": "1"})
    for dry_run in (True, False):
        # Nothing tells whose the stray key is.
        assert set((await secrets.apply(manifest, dry_run=dry_run)).data) == {"ann", "eve", "stray"}
        assert ("bob" in (await secrets.get("a")).data) is dry_run
    proxy.requests.clear()
    await secrets.apply(manifest)
    assert [request.method for request in proxy.requests] == ["PATCH"]


async def test_a_secret_that_the_release_applied_needs_no_further_right(client, cluster, namespace):
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["patch"]}
    user = await cluster.add_user(f"{namespace}-a", rules=[rule], namespace=namespace)
    old = named("a", stringData={"ann": "1", "bob": "1"})
    await apply_as_released(client.resource(Secret), client, old)
    async with ktrio.connect(user, field_manager="ktrio") as limited:
        stored = await limited.resource(Secret).apply(named("a", stringData={"ann": "2"}))
    assert stored.data["ann"] == b"2"


async def test_a_custom_object_that_the_release_applied_goes_on_unchanged(client):
    teams = await serve_teams(client)
    team = Team(metadata=ObjectMeta(name="a"), spec=TeamSpec(image="i", seats=[Seat(name="s")]))
    await apply_as_released(teams, client, team)
    before, after = await teams.get("a"), await teams.apply(team)
    assert ktrio.to_dict(after.spec) == ktrio.to_dict(before.spec) == ktrio.to_dict(team.spec)
    assert after.metadata.generation == 1


async def test_an_object_that_the_release_created_and_applied_goes_on(client):
    configmaps = client.resource(ConfigMap)
    await configmaps.create(configmap("a", a="1", b="1", never="1"))
    await apply_as_released(configmaps, client, configmap("a", a="1", b="1"))
    assert len((await configmaps.apply(configmap("a", a="2", b="1"))).data) == 3
    assert (await configmaps.apply(configmap("a", a="2"))).data == {"a": "2", "never": "1"}


async def test_only_a_conflict_with_itself_is_forced(client):
    configmaps = client.resource(ConfigMap)
    await configmaps.create(configmap("a", a="1"))
    await configmaps.patch_merge("a", {"data": {"b": "1"}}, field_manager="other")
    with pytest.raises(ktrio.Conflict, match='"other"'):
        await configmaps.apply(configmap("a", a="2", b="2"))
    stale = await configmaps.get("a")
    assert (await configmaps.apply(configmap("a", a="2", b="1"))).data == {"a": "2", "b": "1"}
    assert (await configmaps.apply(configmap("a"))).data == {"b": "1"}
    with pytest.raises(ktrio.Conflict):
        await configmaps.apply(stale)


async def test_writes_to_an_object_that_was_created_empty_keep_their_owners(client):
    for collection, part in [(client.resource(ConfigMap), "data"), (await define(client), "spec")]:
        await collection.create(named("a"))
        await collection.update("a", lambda _: None)
        await collection.patch_merge("a", {part: {"ours": "1"}})
        await collection.patch_merge("a", {part: {"theirs": "1"}}, field_manager="other")
        await collection.apply(named("a", **{part: {"ours": "2", "theirs": "1"}}))
        stored = await collection.apply(named("a", **{part: {"new": "1"}}))
        assert ktrio.to_dict(stored)[part] == {"new": "1", "theirs": "1"}


async def test_a_field_whose_writer_is_unknown_stays(client):
    configmaps = client.resource(ConfigMap)
    await configmaps.apply(named("a"))  # with no field to own, the server tracks no write
    await configmaps.patch_merge("a", {"data": {"a": "1"}}, field_manager="other")
    await configmaps.apply(configmap("a", a="1"))
    assert (await configmaps.apply(named("a"))).data == {"a": "1"}


async def test_applying_what_was_read_takes_nothing_from_its_creator(client):
    configmaps = client.resource(ConfigMap)
    await configmaps.apply(await configmaps.create(configmap("a", a="1")))
    assert (await configmaps.apply(configmap("a", b="1"))).data == {"a": "1", "b": "1"}


async def test_an_empty_map_does_not_keep_others_from_adding_to_it(client):
    configmaps = client.resource(ConfigMap)
    await configmaps.apply(configmap("a"))
    await configmaps.apply(configmap("a", {"a": "1"}, a="1"), field_manager="other")
    assert (await configmaps.apply(configmap("a"))).data == {"a": "1"}


async def test_what_force_took_from_kubectl_goes_whole(client, kubectl_apply):
    deployments, app = client.resource(Deployment), {"name": "app", "image": "i:1"}
    old, new = (deployment(app, {"name": "side", "image": f"i:{n}"}) for n in (1, 2))
    await kubectl_apply([{"apiVersion": "apps/v1", "kind": "Deployment", **old}])
    await deployments.apply(deployment(app))
    await deployments.apply(new, force=True)
    assert list(containers(await deployments.apply(deployment(app)))) == ["app"]


async def test_a_part_that_create_made_goes_with_its_defaults_but_not_with_more(client):
    deployments = client.resource(Deployment)
    app, side = ({"name": name, "image": "i:1"} for name in ("app", "side"))
    probed = app | {"livenessProbe": {"httpGet": {"port": 1}}}
    await deployments.create(deployment(probed | {"args": ["never applied"]}, side))
    await deployments.apply(deployment(probed, side))
    (only,) = containers(await deployments.apply(deployment(app))).values()
    assert (only.name, only.liveness_probe, only.args) == ("app", None, ["never applied"])


async def test_a_container_that_we_only_added_to_stays(client, kubectl_apply):
    deployments = client.resource(Deployment)
    whole = deployment({"name": "app", "image": "i:1"})
    await kubectl_apply([{"apiVersion": "apps/v1", "kind": "Deployment", **whole}])
    part = {"containers": [{"name": "app", "env": [{"name": "A", "value": "1"}]}]}
    await deployments.apply(named("web", spec={"template": {"spec": part}}))
    app = containers(await deployments.apply(named("web")))["app"]
    assert (app.image, app.env) == ("i:1", [])


def applied_body(obj):
    return parse(to_json_without_defaults(obj)[0])


async def test_a_default_that_was_never_set_is_not_applied(client):
    teams = await serve_teams(client)
    team = Team(metadata=ObjectMeta(name="a"), spec=TeamSpec(image="1"))
    assert (await teams.apply(team)).spec.replicas == 1
    await teams.patch_merge("a", {"spec": {"replicas": 9}}, field_manager="scaler")
    for same in (team, copy.deepcopy(team), attrs.evolve(team, spec=attrs.evolve(team.spec))):
        assert applied_body(same)["spec"] == {"image": "1"}
    assert (await teams.apply(team, force=True)).spec.replicas == 9
    assert (await ktrio.apply_all(client, [team], force=True))[0]["spec"]["replicas"] == 9
    assert (await teams.patch_merge("a", {"spec": team.spec})).spec.replicas == 9
    team.spec.replicas = 1
    assert (await teams.apply(team, force=True)).spec.replicas == 1


def test_a_default_that_was_changed_in_place_is_applied():
    class Spec(ktrio.Model):
        tags: list[str] = ktrio.models.field(default=["a"])
        team: TeamSpec = TeamSpec()
        secret: Secret | None = None

    spec = Spec(secret=Secret())
    body = lambda: applied_body(named("a", spec=spec))["spec"]  # noqa: E731
    assert body() == {"secret": {"apiVersion": "v1", "kind": "Secret"}}
    spec.tags.append("b")
    spec.team.replicas, spec.secret = 1, None
    assert body() == {"tags": ["a", "b"], "team": {"replicas": 1}}


async def test_a_required_map_becomes_empty_and_a_refusal_changes_nothing(client):
    teams = await serve_teams(client)
    await teams.create(named("a"))

    async def report(**fields):
        team = Team(metadata=ObjectMeta(name="a"), status=TeamStatus(**fields))
        return await teams.apply(team, subresource="status")

    before = await report(members={"ada": "admin"})
    with pytest.raises(ktrio.Invalid, match=r"status\.phase"):
        await report(members={}, phase="too long")
    assert await teams.get("a") == before
    assert ktrio.to_dict(await report(members={}))["status"] == {"members": {}}


async def test_an_empty_part_keeps_its_meaning(client):
    for collection in (await serve_teams(client), await define(client)):
        await collection.apply(named("a", spec={"access": {"hosts": {"a": "b"}}}))
        for dry_run in (True, False):
            stored = await collection.apply(named("a", spec={"access": {}}), dry_run=dry_run)
            assert ktrio.to_dict(stored)["spec"]["access"] == {}


async def test_an_empty_map_keeps_what_another_has_patched_in(client):
    widgets = await define(client)
    await widgets.apply(named("a", spec={"values": {"ours": "1"}}))
    await widgets.patch_merge("a", {"spec": {"values": {"theirs": "1"}}}, field_manager="other")
    stored = await widgets.apply(named("a", spec={"values": {}}))
    assert stored["spec"] == {"values": {"theirs": "1"}}


async def test_a_field_below_an_object_without_properties_is_not_lost_in_silence(
    recorded, proxy, cluster
):
    definition = crd(group := new_group(), "Widget")
    item = {"type": "object", "properties": {"metadata": {"type": "object"}}}
    spec = {"type": "object", "properties": {"pods": {"type": "array", "items": item}}}
    schema = {"type": "object", "properties": {"spec": spec}}
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema
    await ktrio.apply_all(recorded, [definition])
    kind = {"api_version": f"{group}/v1", "kind": "Widget"}
    widgets = recorded.resource(**kind)
    labelled = named("a", spec={"pods": [{"metadata": {"labels": {"a": "b"}}}]})
    for dry_run in (True, False, True):
        with pytest.raises(ktrio.Invalid, match=r"pods\[0\]\.metadata\.labels") as caught:
            await widgets.apply(labelled, dry_run=dry_run)
        assert ("is stored without it" in str(caught.value)) is not dry_run
    async with ktrio.connect(cluster.kubeconfig, namespace=recorded.namespace, strict=False) as lax:
        with pytest.warns(ktrio.ApiWarning, match="unknown field"):
            await lax.resource(**kind).apply(labelled, field_manager="us")
    proxy.requests.clear()
    await widgets.apply(named("a", spec={"pods": [{"metadata": {}}]}))
    assert [request.method for request in proxy.requests] == ["PATCH"]


async def test_a_stranger_is_not_adopted(client):
    configmaps = client.resource(ConfigMap)
    owner, second = [await configmaps.create(configmap(name)) for name in ("owner", "second")]

    def child(name, of=owner, controller=True, **metadata):
        made = ConfigMap(metadata=ObjectMeta(name=name, **metadata), data={"a": "ours"})
        return ktrio.set_owner(made, of, controller=controller)

    stranger = await configmaps.create(configmap("a", a="theirs"), field_manager="other")
    for options in ({}, {"force": True}, {"dry_run": True}, {"take_over": True}):
        with pytest.raises(ktrio.NotOwned, match="does not belong to this ConfigMap owner"):
            await configmaps.apply(child("a"), **options)
    with pytest.raises(ktrio.Conflict):
        await configmaps.apply(child("a", resource_version="1"), force=True)
    assert await configmaps.get("a") == stranger
    version = stranger.metadata.resource_version
    await configmaps.apply(child("a", resource_version=version), force=True)

    await configmaps.apply(child("b"))
    await configmaps.patch_merge("b", {"data": {"b": "1"}})
    await configmaps.apply(child("b"))
    with pytest.raises(ktrio.NotOwned):
        await configmaps.apply(child("b", second))
    shared = await configmaps.apply(child("b", second, False), field_manager="other")
    assert len(shared.metadata.owner_references) == 2
    await configmaps.apply(child("b"))
    await configmaps.patch_merge("b", {"metadata": {"ownerReferences": None}})  # as when orphaned
    with pytest.raises(ktrio.NotOwned):
        await configmaps.apply(child("b"))


async def test_applies_with_an_owner_outlast_each_other(client):
    configmaps = client.resource(ConfigMap)
    owner = await configmaps.create(configmap("owner"))

    async def apply(key):
        child = ConfigMap(metadata=ObjectMeta(name="child"), data={key: "1"})
        await configmaps.apply(ktrio.set_owner(child, owner), field_manager=key)

    async with trio.open_nursery() as nursery:
        for key in "abcde":
            nursery.start_soon(apply, key)
    assert set((await configmaps.get("child")).data) == set("abcde")


async def test_it_never_lands_on_a_namesake(client):
    teams, deployments = await serve_teams(client), client.resource(Deployment)
    web = deployment({"name": "app", "image": "i"})
    for collection, made, part, subresource in [
        (teams, named("web"), {"status": {"members": {"a": "b"}}}, "status"),
        (teams, named("web"), {"spec": {"image": "i"}}, None),
        (deployments, web, {"status": {"replicas": 1}}, "status"),
        (deployments, web, {"spec": {"replicas": 3}}, "scale"),
    ]:
        old = await collection.create(made)
        body = {"metadata": {"name": "web", "uid": old.metadata.uid}, **part}
        await collection.apply(body, subresource=subresource)
        await collection.delete(old)
        namesake = await collection.create(made)
        with pytest.raises(ktrio.Conflict, match="a newer object has its name"):
            await collection.apply(body, subresource=subresource, force=True)
        assert await collection.get("web") == namesake
        await collection.delete(namesake)
