"""The whole life of a version, on the real server."""

import base64
import uuid
from functools import partial

import pytest
import trio
import trustme

import ktrio
from ktrio._deploy import _migrate
from ktrio.models.apiextensions_v1 import CustomResourceDefinition
from ktrio.webhooks import Denied, Webhooks


class Spec(ktrio.Model):
    width: int | None = None
    colour: str | None = None
    note: str | None = None


class OldSpec(ktrio.Model):
    size: int | None = None
    colour: str | None = None
    note: str | None = None


def renaming(old, new, target):
    def convert(obj):
        data = ktrio.to_dict(obj)
        if old in data.get("spec", {}):
            data["spec"][new] = data["spec"].pop(old)
        return ktrio.from_dict(target, data)

    return convert


def box(name, **spec):
    return {"metadata": {"name": name}, "spec": spec}


class Story:
    """A kind of the test's own, whose conversion is served on loopback."""

    def __init__(self, client, namespaced=True):
        self.client, self.crds = client, client.resource(CustomResourceDefinition)
        group = f"g{uuid.uuid4().hex[:8]}.example.com"
        self.name = f"boxes.{group}"

        def declare(version, spec, **options):
            body = {"__annotations__": {"spec": spec}, "spec": ktrio.field()}
            options |= {"api_version": f"{group}/{version}", "namespaced": namespaced}
            return type("Box", (ktrio.Resource,), body, **options)

        self.New, self.Old = declare("v1", Spec), declare("v1beta1", OldSpec)
        self.Unserved = declare("v1beta1", OldSpec, served=False)
        self.new, self.old = client.resource(self.New), client.resource(self.Old)

    async def serve(self, nursery, folder):
        hooks, authority = Webhooks(), trustme.CA()
        hooks.convert(self.Old, self.New, renaming("size", "width", self.New))
        hooks.convert(self.New, self.Old, renaming("width", "size", self.Old))
        issued = authority.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(folder / "tls.crt")
        issued.private_key_pem.write_to_path(folder / "tls.key")
        serve = partial(ktrio.serve, hooks, host="127.0.0.1", port=0, cert_dir=folder)
        self.url = f"https://127.0.0.1:{await nursery.start(serve)}"
        self.ca_bundle = base64.b64encode(authority.cert_pem.bytes()).decode()
        return self

    async def release(self, *classes):
        """Apply the CRD, inject the authority as cert-manager does, and wait until it holds."""
        address = ktrio.WebhookAddress(url=self.url, cert_manager="a/b") if classes[1:] else None
        crd = ktrio.crd_for(*classes, conversion=address)
        # The server shows which definition it goes by: only this one's default is the mark.
        mark = uuid.uuid4().hex

        def marked(value):
            data = ktrio.to_dict(crd)
            for version in data["spec"]["versions"]:
                probe = {"type": "object", "properties": {value: {"type": "string", "default": ""}}}
                version["schema"]["openAPIV3Schema"]["properties"]["probe"] = probe
            return data

        await ktrio.apply_all(self.client, [marked("early")])
        if address:
            patch = {"conversion": {"webhook": {"clientConfig": {"caBundle": self.ca_bundle}}}}
            await self.crds.patch_merge(self.name, {"spec": patch}, field_manager="cainjector")
        await self.crds.apply(marked(mark))
        probe = box("probe") | {"probe": {}}
        with trio.fail_after(60):
            while True:
                stored = await self.client.resource(classes[0]).create(probe, dry_run=True)
                if mark in ktrio.to_dict(stored)["probe"]:
                    return
                await trio.sleep(0.02)

    async def with_old_objects(self, *names):
        await self.release(self.Old, self.New)
        for name in names:
            await self.old.apply(box(name, size=1))
        await self.release(self.New, self.Old)

    async def stored_versions(self):
        return (await self.crds.get(self.name)).status.stored_versions

    async def specs(self):
        objects = await self.new.all_namespaces().list()
        return {obj.metadata.name: ktrio.to_dict(obj.spec) for obj in objects}


@pytest.fixture
async def story(request, client, nursery, tmp_path, monkeypatch):
    monkeypatch.setattr(_migrate, "_SETTLE", 0)  # `release` waits for the one server
    story = await Story(client, getattr(request, "param", True)).serve(nursery, tmp_path)
    yield story
    await story.crds.delete(story.name)
    await ktrio.wait_for(story.crds, story.name, ktrio.conditions.deleted())


async def test_a_version_is_added_stored_migrated_and_retired_with_nothing_lost(client, story):
    new, old = story.new, story.old
    await story.release(story.Old)
    await old.create(box("created", size=1))
    await old.in_namespace("default").apply(box("elsewhere", size=2))
    await old.apply(box("shared", size=3, note="old"), field_manager="old")

    await story.release(story.Old, story.New)
    await new.apply(box("shared", colour="red"), field_manager="new")
    await new.create(box("both", width=4))
    await old.patch_merge("both", {"spec": {"colour": "blue"}})

    await story.release(story.New, story.Old)
    await old.create(box("late", size=5))
    with pytest.raises(ktrio.Invalid, match="storedVersions"):
        await story.release(story.New)
    specs = await story.specs()  # the refusal has left the conversion in place
    assert [spec["width"] for _, spec in sorted(specs.items())] == [4, 1, 2, 5, 3]
    await ktrio.migrate_storage(client, story.New)
    assert await story.stored_versions() == ["v1"]

    await old.apply(box("straggler", size=6, colour="red"), field_manager="old")
    await story.release(story.New, story.Unserved)
    await ktrio.migrate_storage(client, story.name)
    await story.release(story.New)
    assert ktrio.to_dict((await story.crds.get(story.name)).spec.conversion) == {"strategy": "None"}
    assert await story.specs() == specs | {"straggler": {"width": 6, "colour": "red"}}

    # Any client can apply, and the owners are still known.
    for obj in await new.all_namespaces().list():
        assert {entry.api_version for entry in obj.metadata.managed_fields} == {obj.api_version}
    (both,) = (await new.get("both")).metadata.managed_fields
    assert both.fields_v1["f:spec"].keys() >= {"f:width", "f:colour"}
    with pytest.raises(ktrio.Conflict, match='"old"'):
        await new.apply(box("shared", note="new"), field_manager="new")
    assert (await new.apply(box("shared"), field_manager="new")).spec == Spec(width=3, note="old")
    assert (await new.apply(box("shared", width=7), field_manager="old")).spec == Spec(width=7)


async def test_an_owner_in_a_removed_version_does_not_stop_an_apply(story):
    await story.release(story.New, story.Old)
    await story.old.create(box("a", size=1))
    await story.old.apply(box("a", note="theirs"), field_manager="other")
    await story.release(story.New)
    stored = await story.new.apply(box("a", colour="red"))
    assert stored.spec == Spec(width=1, colour="red", note="theirs")
    with pytest.raises(ktrio.Conflict, match='"other"'):
        await story.new.apply(box("a", note="ours"))


async def test_a_refused_object_keeps_its_version_listed(cluster, client, story):
    def refuse(review):
        if review.name == "a":
            raise Denied("it is frozen")

    await story.with_old_objects("a", "b")
    hooks = Webhooks()
    hooks.validate(story.New, refuse)
    async with cluster.webhooks(hooks):
        with pytest.raises(ktrio.Forbidden, match=r"(?s)it is frozen.*1 not migrated.*/a$"):
            await ktrio.migrate_storage(client, story.New)
    assert await story.stored_versions() == ["v1beta1", "v1"]
    assert (await story.new.get("b")).metadata.managed_fields[0].api_version.endswith("/v1")
    await ktrio.migrate_storage(client, story.New)
    assert await story.stored_versions() == ["v1"]


def meddle(monkeypatch, action):
    """Run `action` once, between the migration's list and its first write."""
    rewrite, pending = _migrate._Rewriter._rewrite, [action]

    async def delayed(*arguments):
        if pending:
            await pending.pop()()
        await rewrite(*arguments)

    monkeypatch.setattr(_migrate._Rewriter, "_rewrite", delayed)


@pytest.mark.parametrize("story", [False], indirect=True, ids=["cluster-wide"])
async def test_others_may_write_and_delete_meanwhile(client, story, monkeypatch):
    async def others():
        await story.old.apply(box("changed", size=2))
        await story.old.delete("deleted")

    await story.with_old_objects("changed", "deleted", "idle")
    meddle(monkeypatch, others)
    await ktrio.migrate_storage(client, story.Old)
    await story.release(story.New)
    assert await story.specs() == {"changed": {"width": 2}, "idle": {"width": 1}}


async def test_an_object_whose_owners_need_no_change_is_rewritten_too(client, story):
    await story.release(story.Old, story.New)
    await story.new.create(box("a", width=1))
    await story.release(story.New, story.Old)
    await ktrio.migrate_storage(client, story.New)
    await story.release(story.New)
    assert await story.specs() == {"a": {"width": 1}}


async def test_a_rollback_meanwhile_starts_the_migration_again(client, story, monkeypatch):
    await story.with_old_objects("a")
    meddle(monkeypatch, partial(story.release, story.Old, story.New))
    await ktrio.migrate_storage(client, story.New)
    assert await story.stored_versions() == ["v1beta1"]
    await story.release(story.Old)
    assert (await story.old.get("a")).spec.size == 1
