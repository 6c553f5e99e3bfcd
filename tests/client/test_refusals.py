"""Writes that would lose data or do the wrong thing, and errors that would show a secret."""

import copy
import pickle
import traceback

import attrs
import pytest

import ktrio
from ktrio.models.apps_v1 import Deployment
from ktrio.models.core_v1 import ConfigMap, Pod, Secret, Service
from ktrio.models.meta_v1 import LabelSelector
from tests.client.teams import Team, named, serve_teams
from tests.client.test_writes import DEPLOYMENT, POD_SPEC
from tests.real import configmap
from tests.scripted import Script, refusal, reply

POLICY = {"podSelector": {}, "ingress": [{"form": [{"podSelector": {}}]}]}


def shown(error):
    assert error.__context__ is None or isinstance(error.__context__, ktrio.ApiError)
    text = "".join(traceback.format_exception_only(error))
    return text + repr(error) + repr(getattr(error, "status", ""))


async def test_an_unknown_field_is_invalid_in_every_write(client):
    policies = client.resource("networkpolicies")
    stored = await policies.create(named("a", spec={"podSelector": {}}))
    for write in (
        lambda: policies.create(named("b", spec=POLICY)),
        lambda: policies.replace(named("a", spec=POLICY)),
        lambda: policies.update("a", lambda _: named("a", spec=POLICY)),
        lambda: policies.apply(named("a", spec=POLICY)),
        lambda: policies.patch_merge("a", {"spec": POLICY}),
        lambda: policies.patch_strategic(stored, {"spec": POLICY}),
        lambda: policies.patch_json("a", [{"op": "add", "path": "/spec", "value": POLICY}]),
    ):
        with pytest.raises(ktrio.Invalid, match=r"form.*strict=False"):
            await write()
    assert await policies.list() == [stored]


async def test_without_strict_even_an_apply_drops_it(cluster, namespace):
    body = copy.deepcopy(DEPLOYMENT) | {"zz": 1, "yy": 2}
    body["spec"]["template"]["spec"]["containers"][1]["a.b"] = 1
    options = {"namespace": namespace, "field_manager": "us", "strict": False}
    async with ktrio.connect(cluster.kubeconfig, **options) as client:
        with pytest.warns(ktrio.ApiWarning, match="unknown field") as caught:
            stored = await client.resource(Deployment).apply(body)
        assert (len(caught), len(stored.spec.template.spec.containers)) == (3, 2)
        with pytest.raises(ktrio.Invalid, match="expected string"):
            await client.resource(ConfigMap).apply(named("a", data={"a": 1}))


async def test_no_error_shows_a_secret_field(client):
    await serve_teams(client)
    for name, teams in [("a", client.resource(Team)), ("b", client.resource("teams"))]:
        await teams.create(named(name, spec={"password": "storedword"}))
        for spec in ({"password": "Hunter2"}, {"pin": 7351}, {"password": 7351}, {"zz": 1}):
            body = named(name, spec=spec)
            for write, arguments in [
                (teams.create, [named("new", spec=spec)]),
                (teams.apply, [body]),
                (teams.patch_merge, [name, body]),
                (teams.patch_json, [name, [{"op": "add", "path": "/spec", "value": spec}]]),
            ]:
                with pytest.raises(ktrio.Invalid, match=next(iter(spec))) as caught:
                    await write(*arguments)
                assert not any(s in shown(caught.value) for s in ("Hunter2", "7351", "storedword"))
    with pytest.raises(ktrio.Invalid) as caught:
        await teams.create(named("new", spec={"password": "H2", "colour": "RED"}))
    assert 'colour: Invalid value: "RED"' in str(caught.value)
    assert "password: Invalid value: <hidden>: spec.password in body should" in str(caught.value)


async def test_a_secret_that_a_webhook_quotes_is_hidden():
    denied = refusal(403, "denied: hunter2 (aHVudGVyMg==) is weak")
    warned = reply(200, named("a", kind="Secret"), warning='299 - "hunter2 is weak"')
    async with Script(lists=[denied, warned]).connect() as client:
        secret = named("a", stringData={"password": "hunter2"})
        with pytest.raises(ktrio.Forbidden, match=r"denied: <hidden> \(<hidden>\) is weak"):
            await client.resource(Secret).create(secret)
        with pytest.warns(ktrio.ApiWarning, match="^<hidden> is weak"):
            await client.resource(Secret).create(secret)


async def test_a_lone_surrogate_is_not_shown(client):
    secrets = client.resource(Secret)
    body = named("a", stringData={"password": "hunter2\udcff"})
    for write in (secrets.create, secrets.apply, lambda patch: secrets.patch_merge("a", patch)):
        with pytest.raises(ValueError, match="lone surrogate") as caught:
            await write(body)
        assert "hunter2" not in shown(caught.value)


async def test_a_long_value_does_not_hide_what_is_wrong_with_it(client):
    jobs = client.resource("jobs")
    pod = {"containers": [{"name": "a", "image": "1", "args": ["x" * 3000]}]}
    job = await jobs.create(
        named("a", spec={"template": {"spec": pod | {"restartPolicy": "Never"}}})
    )
    job.spec.template.spec.containers[0].image = "2"
    with pytest.raises(ktrio.Invalid, match=r"spec\.template: .{,300}: field is immutable"):
        await jobs.replace(job)


async def test_a_service_without_a_selector_selects_no_pod(client):
    pods = client.resource(Pod)
    service = await client.resource(Service).create(named("a", spec={"ports": [{"port": 1}]}))
    with pytest.raises(ValueError, match="means no pod at all"):
        pods.with_selector(service.spec.selector)
    assert pods.with_selector(LabelSelector()) == pods


async def test_a_write_stays_within_the_filters(client):
    configmaps = client.resource(ConfigMap)
    anns = configmaps.with_label("tenant", "ann")

    def writes(obj):
        name = obj.metadata.name
        body = configmap(name, {"tenant": "ann"}, a="2")
        yield lambda: anns.patch_merge(obj, {})
        yield lambda: anns.replace(obj)
        yield lambda: anns.patch_merge(name, body)
        yield lambda: anns.patch_strategic(name, body)
        yield lambda: anns.patch_json(name, [{"op": "add", "path": "/data", "value": {}}])
        yield lambda: anns.metadata_only().patch_merge(name, {})
        yield lambda: anns.update(name, lambda _: body)
        yield lambda: anns.replace(body)
        yield lambda: anns.apply(body, force=True)
        yield lambda: anns.delete(obj)

    bobs = await configmaps.create(configmap("bobs", {"tenant": "bob"}))
    for write in writes(bobs):
        with pytest.raises(ktrio.NotOwned, match="does not match tenant=ann"):
            await write()
    for write in writes(await configmaps.create(configmap("anns", {"tenant": "ann"}))):
        await write()
    assert await configmaps.list() == [bobs]
    with pytest.raises(ktrio.NotFound):
        await anns.patch_merge("missing", {})


async def test_so_does_a_write_to_a_subresource_or_by_a_field(client):
    pods, deployments = client.resource(Pod), client.resource(Deployment)
    await pods.create(named("a", spec=POD_SPEC))
    await deployments.create(DEPLOYMENT | {"metadata": {"name": "a", "labels": {"of": "ann"}}})
    scale = named("a", spec={"replicas": 2})
    for inside, outside, write in [
        (
            deployments.with_label("of", "ann"),
            deployments.with_label("of", "bob"),
            lambda c: c.replace(scale, subresource="scale"),
        ),
        (
            pods.with_field("spec.nodeName", ""),
            pods.with_field("spec.nodeName", "n1"),
            lambda c: c.create(named("a"), subresource="eviction"),
        ),
    ]:
        with pytest.raises(ktrio.NotOwned):
            await write(outside)
        await write(inside)


async def test_an_object_that_lacks_the_selected_field_is_outside(recorded, proxy):
    pods = recorded.resource(Pod)
    pending = await pods.create(named("a", spec=POD_SPEC))
    await pods.create(named("b", spec=POD_SPEC | {"nodeName": "n1"}))
    on_node = pods.with_field("spec.nodeName", "n1")
    for write in (on_node.delete, on_node.replace, lambda pod: on_node.patch_merge(pod, {})):
        with pytest.raises(ktrio.NotOwned):
            await write(pending)
    for inside in (on_node, on_node.metadata_only(), pods.with_field("spec.nodeName", "")):
        (pod,) = await inside.list()
        proxy.requests.clear()
        await inside.patch_merge(pod, {})
        assert [request.method for request in proxy.requests] == ["PATCH"]


@pytest.mark.parametrize("compress", [False, True])
async def test_what_a_transform_dropped_is_not_erased(compress, client):
    configmaps = client.resource(ConfigMap)
    await configmaps.create(configmap("a", k="<v>"))

    async def cached(transform):
        async with ktrio.open_informer(configmaps, transform=transform, compress=compress) as cache:
            return cache.list()[0]

    stripped = await cached(lambda obj: delattr(obj, "data"))
    for obj in (stripped, attrs.evolve(stripped), pickle.loads(pickle.dumps(stripped))):
        for write in (configmaps.replace, configmaps.apply):
            with pytest.raises(ValueError, match=r"altered its data.* use update"):
                await write(obj)
    assert (await configmaps.update(stripped, lambda _: None)).data == {"k": "<v>"}
    whole = await cached(lambda obj: obj.data and delattr(obj.metadata, "managed_fields"))
    assert (await configmaps.replace(whole)).data == {"k": "<v>"}


async def test_a_status_that_the_transform_left_alone_can_be_stored(client):
    teams = await serve_teams(client)
    await teams.create(named("a", spec={"image": "i"}))
    async with ktrio.open_informer(teams, transform=lambda obj: delattr(obj, "spec")) as cache:
        (team,) = cache.list()
    team.status.members["ada"] = "admin"
    assert (await teams.replace(team, subresource="status")).spec.image == "i"


async def test_nothing_to_apply_is_an_error(client):
    with pytest.warns(ktrio.ApiWarning):
        manifests = ktrio.load_manifests(text="# nothing was rendered\n")
    with pytest.raises(ktrio.ManifestError, match="no object to apply"):
        await ktrio.apply_all(client, manifests)


async def test_an_error_that_is_cut_short_is_not_taken_for_another(recorded, proxy):
    configmaps = recorded.resource(ConfigMap)
    await configmaps.create(configmap("a"))
    proxy.cut_after(10)
    assert await configmaps.get_or_none("missing") is None
    proxy.cut_after(10)
    with pytest.raises(ktrio.TransportError, match=r"create configmaps .*HTTP 409"):
        await configmaps.create(configmap("a"))


async def test_so_is_one_that_has_no_length(autojump_clock):
    cut = reply(404, b'{"kind":"Status","det', content_type="application/json")
    async with Script(lists=[cut] * 6).configmaps() as configmaps:
        with pytest.raises(ktrio.TransportError, match="HTTP 404"):
            await configmaps.get_or_none("a")
