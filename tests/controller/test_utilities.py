"""Owners, conditions, finalizers and Events."""

import os
from datetime import UTC, datetime

import pytest
import trio
from trio.testing import assert_checkpoints

import ktrio
from ktrio.models import field
from ktrio.models.core_v1 import ConfigMap, Event, Namespace
from ktrio.models.meta_v1 import Condition, ObjectMeta, PartialObjectMetadata
from ktrio.models.rbac_v1 import ClusterRole
from tests.scripted import HANG, Script, refusal, reply

LONG_AGO = "2001-01-01T00:00:00Z"


class Status(ktrio.Model):
    conditions: list[Condition] = field()


class Gadget(ktrio.Resource, api_version="example.com/v1"):
    status: Status = field()


def stored(cls, name, **metadata):
    metadata = {"uid": f"uid-{name}", "namespace": "ns", "resource_version": "1"} | metadata
    return cls(metadata=ObjectMeta(name=name, **metadata))


def references(child):
    return ktrio.to_dict(child)["metadata"]["ownerReferences"]


def test_an_owner_is_set_once_beside_the_others():
    child, owner = stored(ConfigMap, "child"), stored(Gadget, "g")
    ktrio.set_owner(child, stored(Namespace, "n", namespace=None), controller=False)
    assert ktrio.set_owner(ktrio.set_owner(child, owner), owner) is child
    flags = {"controller": True, "blockOwnerDeletion": True}
    assert references(child) == [
        {"apiVersion": "v1", "kind": "Namespace", "name": "n", "uid": "uid-n"},
        {"apiVersion": "example.com/v1", "kind": "Gadget", "name": "g", "uid": "uid-g", **flags},
    ]


def test_a_recreated_owner_replaces_its_predecessor():
    child = ktrio.set_owner(stored(ConfigMap, "child"), stored(Gadget, "g"))
    ktrio.set_owner(child, stored(Gadget, "g", uid="new"))
    assert [reference["uid"] for reference in references(child)] == ["new"]


@pytest.mark.parametrize(
    ("owner", "message"),
    [
        (stored(Gadget, "second"), "already controlled by Gadget 'first'"),
        (stored(Gadget, "first", namespace="other"), "nothing in 'other' can own it"),
        (stored(Gadget, "first", uid=None), "has no uid"),
        (stored(PartialObjectMetadata, "first"), "does not say its kind"),
    ],
)
def test_an_owner_that_would_not_work_is_refused(owner, message):
    child = ktrio.set_owner(stored(ConfigMap, "child"), stored(Gadget, "first"))
    before = references(child)
    with pytest.raises(ValueError, match=message):
        ktrio.set_owner(child, owner)
    assert references(child) == before


@pytest.mark.parametrize("cls", [Gadget, ktrio.Object])
def test_a_condition_moves_its_time_only_with_its_status(cls):
    other = {"type": "Other", "status": "True"}
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO, "unknown": 1}
    data = {"metadata": {"generation": 3}, "status": {"conditions": [ready, other]}}
    obj = ktrio.from_dict(cls, data)

    def conditions():
        return ktrio.to_dict(obj)["status"]["conditions"]

    assert ktrio.set_condition(obj, "Ready", True, reason="Fine", message="all is well")
    changes = {"reason": "Fine", "message": "all is well", "observedGeneration": 3}
    assert conditions() == [ready | changes, other]
    assert not ktrio.set_condition(obj, "Ready", True, reason="Fine", message="all is well")
    obj.metadata.generation = 4
    assert ktrio.set_condition(obj, "Ready", True, reason="Fine", message="all is well")
    assert conditions()[0]["lastTransitionTime"] == LONG_AGO

    before = datetime.now(UTC).replace(microsecond=0)
    assert ktrio.set_condition(obj, "Ready", None, reason="Lost")
    assert (conditions()[0]["status"], conditions()[0]["message"]) == ("Unknown", "")
    assert datetime.fromisoformat(conditions()[0]["lastTransitionTime"]) >= before


@pytest.mark.parametrize("cls", [Gadget, ktrio.Object])
@pytest.mark.parametrize("data", [{}, {"status": None}, {"status": {"conditions": None}}])
def test_the_first_condition_makes_the_status(cls, data):
    obj = ktrio.from_dict(cls, data)
    assert ktrio.set_condition(obj, "Ready", False, reason="Starting")
    [condition] = ktrio.to_dict(obj)["status"]["conditions"]
    assert condition.pop("lastTransitionTime")
    assert condition == {"type": "Ready", "status": "False", "reason": "Starting", "message": ""}


@pytest.mark.parametrize(
    ("obj", "type", "status", "reason", "message"),
    [
        (Gadget(), "", True, "Fine", "needs a type"),
        (Gadget(), "Ready", "False", "Fine", "True, False or None"),
        (Gadget(), "Ready", True, "two words", "CamelCase"),
        (ConfigMap(), "Ready", True, "Fine", "no list at status.conditions"),
    ],
)
def test_a_bad_condition_is_refused(obj, type, status, reason, message):
    with pytest.raises(ValueError, match=message):
        ktrio.set_condition(obj, type, status, reason=reason)


async def test_controllers_that_race_from_one_stale_copy_keep_each_others_finalizers(client):
    configmaps = client.resource(ConfigMap)
    stale = await configmaps.create({"metadata": {"name": "a"}})
    names = [f"example.com/f{number}" for number in range(6)]
    async with trio.open_nursery() as nursery:
        for name in names * 2:
            nursery.start_soon(ktrio.add_finalizer, configmaps.all_namespaces(), stale, name)
    stale = await configmaps.delete("a")
    assert sorted(stale.metadata.finalizers) == names

    async with trio.open_nursery() as nursery:
        for name in names[1:]:
            nursery.start_soon(ktrio.remove_finalizer, configmaps.metadata_only(), stale, name)
    assert (await configmaps.get("a")).metadata.finalizers == names[:1]
    for _ in range(2):
        await ktrio.remove_finalizer(configmaps, stale, names[0])
        assert await configmaps.get_or_none("a") is None


async def test_a_finalizer_is_not_added_once_deletion_has_begun(client):
    configmaps = client.resource(ConfigMap)
    stale = await configmaps.create({"metadata": {"name": "a", "finalizers": ["example.com/x"]}})
    await configmaps.delete("a")
    with pytest.raises(ktrio.Invalid):
        await ktrio.add_finalizer(configmaps, stale, "example.com/late")


async def test_a_newer_object_of_the_same_name_keeps_its_finalizers(client):
    configmaps = client.resource(ConfigMap)
    body = {"metadata": {"name": "a", "finalizers": ["example.com/x"]}}
    old = await configmaps.create(body)
    await ktrio.remove_finalizer(configmaps, await configmaps.delete("a"), "example.com/x")
    new = await configmaps.create(body)
    await ktrio.remove_finalizer(configmaps, old, "example.com/x")
    with pytest.raises(ktrio.NotFound, match="created again"):
        await ktrio.add_finalizer(configmaps, old, "example.com/y")
    assert await configmaps.get("a") == new


async def test_a_finalizer_that_needs_no_change_needs_no_request():
    server, obj = Script(), stored(ConfigMap, "a", finalizers=["example.com/x"])
    async with server.configmaps() as configmaps:
        with assert_checkpoints():
            assert await ktrio.add_finalizer(configmaps, obj, "example.com/x") == obj
        await ktrio.remove_finalizer(configmaps, obj, "example.com/y")
        with pytest.raises(ValueError, match="read from the server"):
            await ktrio.add_finalizer(configmaps, ConfigMap(), "example.com/x")
    assert server.requests == []


async def test_endless_conflicts_over_a_finalizer_are_raised(autojump_clock):
    obj = stored(ConfigMap, "a")
    server = Script(lists=[refusal(409), reply(200, ktrio.to_dict(obj))] * 20)
    async with server.configmaps() as configmaps:
        with pytest.raises(ktrio.Conflict):
            await ktrio.add_finalizer(configmaps, obj, "example.com/x")


async def events_about(client, obj):
    events = client.resource(Event).all_namespaces()
    return await events.with_field("involvedObject.uid", obj.metadata.uid).list()


async def test_a_repeated_event_is_counted(client):
    obj = await client.resource(ConfigMap).create({"metadata": {"name": "a"}})
    async with trio.open_nursery() as nursery:
        for _ in range(3):
            nursery.start_soon(ktrio.record_event, client, obj, "Synced", "all is well")
    await ktrio.record_event(client, obj, "Failed", "x" * 5000, warning=True, component="mine")
    events = await events_about(client, obj)
    assert sorted((e.type, e.reason, e.message, e.count, e.source.component) for e in events) == [
        ("Normal", "Synced", "all is well", 3, "ktrio"),
        ("Warning", "Failed", "x" * 1024, 1, "mine"),
    ]


async def test_an_event_about_an_object_with_an_odd_name_and_no_namespace(client):
    role = await client.resource("clusterroles").get("system:basic-user")
    await ktrio.record_event(client, role, "Seen", "it exists")
    [event] = await events_about(client, role)
    assert (event.metadata.namespace, event.involved_object.kind) == ("default", "ClusterRole")


async def test_an_event_that_is_refused_is_logged_and_not_raised(client, caplog):
    obj = await client.resource(ConfigMap).create({"metadata": {"name": "a"}})
    await client.resource(Namespace).delete(client.namespace)
    with trio.fail_after(60):
        while "was not recorded" not in caplog.text:  # the server learns of it through a cache
            await ktrio.record_event(client, obj, "Seen", str(trio.current_time()))
    assert "being terminated" in caplog.text


async def test_an_event_does_not_wait_long_for_a_silent_server(autojump_clock, caplog):
    async with Script(lists=[HANG]).connect() as client:
        await ktrio.record_event(client, stored(ConfigMap, "a"), "Seen", "it exists")
    assert trio.current_time() == 10
    assert "no answer in 10 s" in caplog.text


@pytest.mark.parametrize(
    "child",
    [
        ClusterRole(),
        ktrio.from_dict(ktrio.Object, ktrio.to_dict(ClusterRole())),
        stored(ktrio.Object, "of-an-unknown-kind", namespace=None),
    ],
)
def test_a_cluster_scoped_object_cannot_have_a_namespaced_owner(child):
    with pytest.raises(ValueError, match="has no namespace, so nothing in 'ns' can own it"):
        ktrio.set_owner(child, stored(ConfigMap, "owner"))


@pytest.mark.parametrize(("letter", "kept"), [("x", 32768), ("\N{EURO SIGN}", 32768 // 3)])
def test_a_long_message_of_a_condition_is_cut(letter, kept):
    obj = Gadget()
    assert ktrio.set_condition(obj, "Ready", False, reason="Failed", message=letter * 40_000)
    assert obj.status.conditions[0].message == letter * kept
    assert not ktrio.set_condition(obj, "Ready", False, reason="Failed", message=letter * 40_000)


@pytest.mark.parametrize("verbs", [["create", "patch"], ["create", "get", "update"]])
async def test_either_role_lets_an_event_be_counted(cluster, client, verbs):
    rules = [{"apiGroups": [""], "resources": ["events"], "verbs": verbs}]
    kubeconfig = await cluster.add_user(client.namespace, rules=rules, namespace=client.namespace)
    obj = await client.resource(ConfigMap).create({"metadata": {"name": "a"}})
    async with ktrio.connect(kubeconfig) as user:
        for _ in range(3):
            await ktrio.record_event(user, obj, "Synced", "all is well")
    assert [event.count for event in await events_about(client, obj)] == [3]


class Brief(ktrio.Model):
    type: str
    status: str
    reason: str | None = None


class BriefStatus(ktrio.Model):
    conditions: list[Brief] = ktrio.field()


class Scaler(ktrio.Resource, api_version="example.com/v1"):
    status: BriefStatus = ktrio.field()


def test_a_condition_gets_only_the_fields_that_its_class_has():
    scaler = ktrio.from_dict(Scaler, {"metadata": {"generation": 3}})
    changed = [ktrio.set_condition(scaler, "Ready", True, reason="Up", message="m") for _ in "12"]
    assert changed == [True, False]
    assert scaler.status.conditions == [Brief(type="Ready", status="True", reason="Up")]


def test_a_stored_condition_of_no_class_is_not_changed_for_what_its_crd_dropped():
    stored = {"conditions": [{"type": "Ready", "status": "True", "reason": "Up"}]}
    obj = ktrio.from_dict(ktrio.Object, {"metadata": {"generation": 3}, "status": stored})
    assert not ktrio.set_condition(obj, "Ready", True, reason="Up")
    assert ktrio.set_condition(obj, "Ready", False, reason="Down")


async def test_an_event_may_name_a_file_that_is_not_utf8(client):
    obj = await client.resource(ConfigMap).create({"metadata": {"name": "a"}})
    await ktrio.record_event(client, obj, "Read", os.fsdecode(b"caf\xe9.txt"))
    assert [event.message for event in await client.resource("events").list()] == ["caf\\udce9.txt"]


async def test_an_object_gets_a_burst_of_events_and_then_one_in_five_minutes(autojump_clock):
    script = Script(lists=[reply(201, {"apiVersion": "v1", "kind": "Event", "metadata": {}})])
    busy, quiet = (ktrio.from_dict(ConfigMap, {"metadata": {"name": n, "uid": n}}) for n in "ab")
    async with script.connect() as client:
        for second in range(700):
            await ktrio.record_event(client, busy, "Ticked", str(second))
            await trio.sleep(1)
        await ktrio.record_event(client, busy, "Broke", "", warning=True)
        await ktrio.record_event(client, quiet, "Ticked", "")
    assert [request.time for request in script.requests] == [*range(25), 300, 600, 700, 700]
