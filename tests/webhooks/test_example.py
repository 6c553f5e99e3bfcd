"""examples/webhooks on the real server."""

import runpy
from pathlib import Path

import pytest
import yaml

import ktrio

EXAMPLE = Path(__file__).parents[2] / "examples" / "webhooks"
example = runpy.run_path(str(EXAMPLE / "cron_webhooks.py"))
Cron, CronV1beta1 = example["Cron"], example["CronV1beta1"]
CRD = "crons.example.com"
DAILY, HOURLY = "30 3 * * *", "0 * * * *"


def cron(name, **spec):
    return {"metadata": {"name": name}, "spec": spec}


@pytest.fixture
async def crd(client):
    await ktrio.apply_all(client, [ktrio.crd_for(Cron, CronV1beta1, conversion=example["ADDRESS"])])
    crds = client.resource("customresourcedefinitions")
    yield crds
    await crds.delete(CRD)
    await ktrio.wait_for(crds, CRD, ktrio.conditions.deleted())


async def test_both_versions_are_converted_defaulted_and_validated(cluster, client, crd):
    new, old = client.resource(Cron), client.resource(CronV1beta1)
    await new.create(cron("legacy", schedule="nightly", image="a"))

    async with cluster.webhooks(example["hooks"]):
        assert (await old.get("legacy")).spec.cron == "nightly"
        await new.patch_merge("legacy", {"metadata": {"labels": {"still": "writable"}}})

        await old.create(cron("a", cron=DAILY, image="a"))
        stored = await new.get("a")
        assert ktrio.to_dict(stored.spec) == {"schedule": DAILY, "image": "a", "timeZone": "UTC"}
        assert not stored.metadata.annotations
        with pytest.raises(ktrio.Forbidden, match="needs five fields"):
            await old.create(cron("bad", cron="often", image="a"))
        with pytest.raises(ktrio.BadRequest, match=r"cannot read spec\.timeZone"):
            await new.create(cron("bad", schedule=DAILY, image="a", timeZone=1))
        with pytest.warns(ktrio.ApiWarning, match="the tag latest"):
            await new.create(cron("b", schedule=HOURLY, image="b:latest", timeZone="Asia/Tokyo"))

        # An old client reads, changes and writes back, and the field that it lacks stays.
        seen = await old.get("b")
        seen.spec.image = "b:2"
        await old.replace(seen)
        assert (await new.get("b")).spec.time_zone == "Asia/Tokyo"
        assert [(c.metadata.name, c.spec.cron) for c in await old.list()] == [
            ("a", DAILY),
            ("b", HOURLY),
            ("legacy", "nightly"),
        ]

        # Managers of different versions make the server convert partial objects.
        await old.apply(cron("c", cron=DAILY, image="c"), field_manager="old")
        await new.apply(cron("c", timeZone="Europe/Oslo"), field_manager="new", force=True)
        await old.apply(cron("c", cron=HOURLY, image="c"), field_manager="old")
        spec = {"schedule": HOURLY, "image": "c", "timeZone": "Europe/Oslo"}
        assert ktrio.to_dict((await new.get("c")).spec) == spec
        with pytest.raises(ktrio.Conflict, match='"old"'):
            await new.apply(cron("c", schedule=DAILY), field_manager="new")

    with pytest.raises(ktrio.ServerError, match='service "webhooks" not found'):
        await old.create(cron("d", cron=DAILY, image="d"))


async def test_the_crds_own_manager_can_drop_the_conversion_afterwards(cluster, client, crd):
    async with cluster.webhooks(example["hooks"]):
        await client.resource(CronV1beta1).create(cron("a", cron=DAILY, image="a"))
    (stored,) = await ktrio.apply_all(client, [ktrio.crd_for(Cron)])
    assert stored.spec.conversion.strategy == "None"


async def test_the_manifests_are_current_and_fit_together(client):
    assert (EXAMPLE / "manifests" / "generated.yaml").read_text() == example["manifests"]()
    paths = sorted((EXAMPLE / "manifests").iterdir())
    objects = [obj for path in paths for obj in yaml.safe_load_all(path.read_text())]
    named = {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}

    certificate = named["Certificate", "webhooks"]["spec"]
    pod = named["Deployment", "webhooks"]["spec"]["template"]["spec"]
    assert pod["volumes"][0]["secret"]["secretName"] == certificate["secretName"]
    assert ("Issuer", certificate["issuerRef"]["name"]) in named
    callers = [named["CustomResourceDefinition", CRD]["spec"]["conversion"]["webhook"]]
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        callers += named[kind, CRD]["webhooks"]
    for service in (caller["clientConfig"]["service"] for caller in callers):
        assert f"{service['name']}.{service['namespace']}.svc" in certificate["dnsNames"]
        assert service["port"] == named["Service", service["name"]]["spec"]["ports"][0]["port"]
    injected = [obj["metadata"].get("annotations") for obj in objects]
    assert injected.count({"cert-manager.io/inject-ca-from": "crons/webhooks"}) == 3

    await ktrio.apply_all(client, [named["Namespace", "crons"]])
    built_in = [obj for obj in objects if not obj["apiVersion"].startswith("cert-manager.io/")]
    assert len(await ktrio.apply_all(client, built_in, dry_run=True)) == 7
