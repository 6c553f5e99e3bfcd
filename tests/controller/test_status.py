"""A status that a call tried to store, lands. On the real server."""

from contextlib import suppress
from functools import partial

import pytest
import trio

import ktrio
from ktrio._controller._merge import carry_over
from ktrio._transport import Session
from ktrio.webhooks import Webhooks
from tests.controller.databases import Database, as_another, controlling, define_databases
from tests.controller.support import PATIENCE
from tests.real import until

FINALIZER = "example.com/disk"
ONCE = ktrio.Retry(max_attempts=1)


@pytest.fixture
async def databases(client):
    databases = await define_databases(client)
    await databases.create({"metadata": {"name": "a"}})
    return databases


@pytest.fixture
async def theirs(databases, proxy, client):
    """The same collection as the operator sees it, through the proxy."""
    options = {"namespace": client.namespace, "field_manager": "operator", "retry": ONCE}
    async with ktrio.connect(proxy.kubeconfig, **options) as operator:
        yield operator.resource(Database)


async def replace(databases, db, **status):
    for name, value in status.items():
        setattr(db.status, name, value)
    await databases.replace(db, subresource="status")


async def merge(databases, db, **status):
    await databases.patch_merge(db, {"status": status}, subresource="status")


async def merge_by_name(databases, db, **status):
    await databases.patch_merge(db.metadata.name, {"status": status}, subresource="status")


async def json_patch(databases, db, **status):
    operations = [{"op": "add", "path": f"/status/{k}", "value": v} for k, v in status.items()]
    await databases.patch_json(db.metadata.name, operations, subresource="status")


async def apply(databases, db, **status):
    body = {"metadata": {"name": db.metadata.name}, "status": status}
    await databases.apply(body, subresource="status", force=True)


async def update(databases, db, **status):
    def change(current):
        for name, value in status.items():
            setattr(current.status, name, value)

    await databases.update(db, change, subresource="status")


WRITES = [replace, merge, merge_by_name, json_patch, apply]


def making_disks(databases, write, disks, meanwhile=None):
    async def reconcile(db):
        if not db.status.disk:
            disks.append(f"disk-{len(disks)}")
            if meanwhile and len(disks) == 1:
                await as_another(meanwhile)
            await write(databases, db, disk=disks[-1], phase="Made")

    return reconcile


async def set_status(databases, **status):
    await databases.patch_merge("a", {"status": status}, subresource="status")


async def until_disk(databases):
    with trio.fail_after(PATIENCE):
        return await ktrio.wait_for(databases, "a", lambda db: db and db.status.disk)


@pytest.mark.parametrize("write", [*WRITES, update])
async def test_an_edit_during_the_call_makes_no_second_disk_and_is_kept(databases, theirs, write):
    async def meanwhile():
        await databases.patch_merge("a", {"metadata": {"labels": {"x": "y"}}, "spec": {"size": 2}})
        await set_status(databases, note="another's")

    await set_status(databases, phase="New")
    disks = []
    async with controlling(theirs, making_disks(theirs, write, disks, meanwhile)) as calls:
        await calls.until(2)
    db = await databases.get("a")
    assert (disks, calls.errors) == (["disk-0"], [])
    assert ktrio.to_dict(db.status) == {"disk": "disk-0", "phase": "Made", "note": "another's"}
    assert (db.metadata.labels, db.spec.size) == ({"x": "y"}, 2)


@pytest.mark.parametrize("write", WRITES)
async def test_a_field_that_another_changed_is_left_and_the_rest_lands(databases, theirs, write):
    await set_status(databases, phase="New")
    disks = []
    reconcile = making_disks(theirs, write, disks, lambda: set_status(databases, phase="Theirs"))
    async with controlling(theirs, reconcile) as calls:
        await calls.until(2)
    assert ktrio.to_dict((await databases.get("a")).status) == {"disk": "disk-0", "phase": "Theirs"}
    [error] = calls.errors
    assert (type(error), "status.phase" in str(error), disks) == (ktrio.Conflict, True, ["disk-0"])


@pytest.mark.parametrize("whole", [True, False])
async def test_anothers_condition_is_kept(databases, theirs, whole):
    def add_theirs(db):
        ktrio.set_condition(db, "BackedUp", True, reason="Done")

    async def reconcile(db):
        if ktrio.set_condition(db, "Ready", True, reason="Up"):
            await as_another(lambda: databases.update("a", add_theirs, subresource="status"))
            await (replace(theirs, db) if whole else merge(theirs, db, **ktrio.to_dict(db.status)))

    async with controlling(theirs, reconcile) as calls:
        await calls.until(2)
    conditions = (await databases.get("a")).status.conditions
    assert [condition.type for condition in conditions] == ["BackedUp", "Ready"]
    assert whole is (calls.errors == [])  # a list in a merge patch asks for the other's removal


@pytest.mark.parametrize("write", WRITES)
async def test_a_calls_own_earlier_write_is_no_conflict(databases, theirs, write):
    async def reconcile(db):
        for phase in ("Working", "New"):
            await write(theirs, db, disk="d", phase=phase)
            seen.append((await as_another(lambda: databases.get("a"))).status.phase)

    await set_status(databases, phase="New")
    seen = []
    async with controlling(theirs, reconcile, changed=ktrio.generation_changed) as calls:
        await calls.until(1)
    assert (seen, calls.errors) == (["Working", "New"], [])


@pytest.mark.parametrize("write", WRITES)
async def test_it_never_goes_to_a_namesake(databases, theirs, write):
    async def meanwhile():
        await databases.delete("a")
        await databases.create({"metadata": {"name": "a"}})
        await set_status(databases, phase="New")

    await set_status(databases, phase="New")
    disks = []
    async with controlling(theirs, making_disks(theirs, write, disks, meanwhile)) as calls:
        assert (await until_disk(databases)).status.disk == "disk-1"
    assert type(calls.errors[0]) is ktrio.Conflict


@pytest.mark.parametrize("write", [*WRITES, update])
@pytest.mark.parametrize("code", [403, 503])
async def test_a_passing_failure_is_finished_before_the_next_call(
    databases, theirs, proxy, write, code
):
    await set_status(databases, phase="New")
    proxy.respond(code, times=3, match=lambda r: r.method != "GET" and r.path.endswith("/status"))
    disks = []
    async with controlling(theirs, making_disks(theirs, write, disks)) as calls:
        await until(lambda: calls and not calls[-1].error)
    assert ((await databases.get("a")).status.disk, disks) == ("disk-0", ["disk-0"])
    assert [error.code for error in calls.errors] == [code] * 3


async def test_so_is_one_that_the_call_caught_or_that_its_timeout_cut(databases, theirs):
    async def reconcile(db):
        for name in ("disk", "note"):
            if not getattr(db.status, name):
                made.append(name)
                with trio.move_on_after(0):
                    await merge(theirs, db, **{name: "once"})

    made = []
    async with controlling(theirs, reconcile) as calls:
        await calls.until(2)
    assert ktrio.to_dict((await databases.get("a")).status) == {"disk": "once", "note": "once"}
    assert made == ["disk", "note"]


async def test_an_append_whose_reply_was_lost_is_not_made_twice(databases, theirs, monkeypatch):
    async def reconcile(db):
        if db.status.history == ["first"]:
            append = {"op": "add", "path": "/status/history/-", "value": "second"}
            await theirs.patch_json("a", [append], subresource="status")

    async def lossy(session, call):
        response = await request_once(session, call)
        if call.verb == "patch" and not lost:
            lost.append(call)
            raise ktrio.TransportError("cut")
        return response

    await set_status(databases, history=["first"])
    request_once, lost = Session._request_once, []
    monkeypatch.setattr(Session, "_request_once", lossy)
    async with controlling(theirs, reconcile) as calls:
        await calls.until(2)
    assert ((await databases.get("a")).status.history, len(lost)) == (["first", "second"], 1)


async def test_it_needs_no_right_but_to_list_and_to_write_the_status(databases, cluster, client):
    group = {"apiGroups": ["controllers.example.com"]}
    rules = [
        group | {"resources": ["databases"], "verbs": ["list", "watch"]},
        group | {"resources": ["databases/status"], "verbs": ["update"]},
    ]
    kubeconfig = await cluster.add_user(client.namespace, rules=rules, namespace=client.namespace)
    async with ktrio.connect(kubeconfig, namespace=client.namespace) as user:
        theirs, disks = user.resource(Database), []
        reconcile = making_disks(theirs, replace, disks, lambda: set_status(databases, note="x"))
        async with controlling(theirs, reconcile) as calls:
            await calls.until(2)
    assert (disks, calls.errors) == (["disk-0"], [])


async def test_what_the_call_did_not_try_to_store_is_not_stored(databases, theirs):
    async def reconcile(db):
        db.status.phase = "Not true yet"
        raise RuntimeError

    async with controlling(theirs, reconcile) as calls:
        await calls.until(2)
    assert (await databases.get("a")).status.phase is None


async def test_a_status_that_the_server_refuses_holds_up_no_call(databases, theirs):
    async def reconcile(db):
        with suppress(ktrio.Invalid):
            await merge(theirs, db, phase=7)
        return 0.05

    async with controlling(theirs, reconcile) as calls:
        await calls.until(2)
    assert calls.errors == []


async def test_a_deletion_during_the_call_leaks_no_disk(databases, theirs):
    async def cleanup(db):
        disks.remove(db.status.disk)

    disks = []
    reconcile = making_disks(theirs, replace, disks, lambda: databases.delete("a"))
    async with controlling(theirs, reconcile, finalizer=FINALIZER, cleanup=cleanup) as calls:
        await calls.until(2)
    assert (disks, calls.errors, await databases.list()) == ([], [], [])


@pytest.mark.parametrize("stored_first", [True, False])
async def test_a_delete_that_races_the_finalizer_is_cleaned_up_after(
    cluster, databases, theirs, stored_first
):
    """A delete reads the object, waits for admission, and then heeds no finalizer."""
    admitting, admit, disks, tries = trio.Event(), trio.Event(), [], []

    async def slow(review):
        if not review.dry_run and review.namespace == databases.namespace:
            admitting.set()
            await admit.wait()

    async def meanwhile():
        if not stored_first:
            admit.set()
            await ktrio.wait_for(databases, "a", ktrio.conditions.deleted())

    async def cleanup(db):
        tries.append(db.status.disk)
        if len(tries) < 3:
            raise ktrio.ServerError("the cloud is away")
        disks.remove(db.status.disk)

    hooks = Webhooks()
    hooks.validate(Database, slow, operations=["DELETE"], timeout=30)
    async with cluster.webhooks(hooks), trio.open_nursery() as nursery:
        nursery.start_soon(databases.delete, "a")
        await admitting.wait()
        reconcile = making_disks(theirs, replace, disks, meanwhile)
        async with controlling(theirs, reconcile, finalizer=FINALIZER, cleanup=cleanup) as calls:
            await calls.until(1)
            admit.set()
            await until(lambda: len(tries) == 3)
    assert (tries, disks) == (["disk-0"] * 3, [])


async def test_a_label_applied_to_its_own_deleted_object_does_not_make_it_again(databases, theirs):
    async def reconcile(db):
        await as_another(lambda: databases.delete("a"))
        await theirs.apply({"metadata": {"name": "a", "labels": {"seen": "yes"}}})

    async with controlling(theirs, reconcile) as calls:
        await calls.until(1)
    assert await databases.list() == []


async def test_a_second_controller_that_would_erase_the_firsts_field_is_refused(databases, theirs):
    async def first(db):
        await apply(theirs, db, disk="first's")

    async def second(db):
        await apply(theirs, db, note="second's")

    async def mended(db):
        body = {"metadata": {"name": "a"}, "status": {"note": "second's"}}
        await theirs.apply(body, subresource="status", field_manager="second")

    async with controlling(theirs, first, name="disks"):
        await until_disk(databases)
        async with controlling(theirs, second) as calls:
            await calls.until(1)
        assert type(calls.errors[0]) is ValueError
        assert "erase 'status.disk', which another controller (disks)" in str(calls.errors[0])
        async with controlling(theirs, mended) as calls:
            await calls.until(1)
    assert ktrio.to_dict((await databases.get("a")).status) == {
        "disk": "first's",
        "note": "second's",
    }


def items(**statuses):
    return {"conditions": [{"type": type, "status": s} for type, s in statuses.items()]}


@pytest.mark.parametrize(
    ("before", "after", "theirs", "merged", "clashes"),
    [
        (None, {"a": 1}, {"b": 2}, {"a": 1, "b": 2}, []),
        ({"a": 1}, {}, {"a": 1, "b": 2}, {"b": 2}, []),
        ({"a": 1}, {}, {"a": 2}, {"a": 2}, ["status.a"]),
        ({"a": 1}, {"a": 0}, {"a": 1}, {"a": 0}, []),
        ({}, {"a": 1}, {"a": 1}, {"a": 1}, []),
        (
            {},
            {"m": {"x": 1}, "l": []},
            {"m": {"y": 2}, "l": [1]},
            {"m": {"x": 1, "y": 2}, "l": [1]},
            [],
        ),
        ({"l": [1]}, {"l": [1, 2]}, {"l": [1, 3]}, {"l": [1, 3]}, ["status.l"]),
        (items(A="0", B="0"), items(B="1"), items(A="0", B="0", C="1"), items(B="1", C="1"), []),
        (items(A="0"), items(A="1"), items(A="2"), items(A="2"), ["status.conditions.A"]),
    ],
)
def test_changes_are_carried_over_field_by_field(before, after, theirs, merged, clashes):
    assert carry_over(before, after, theirs, before) == (merged, clashes)


async def test_it_lands_for_a_controller_of_metadata_too(databases, theirs):
    async def reconcile(metadata):
        await make(await theirs.get("a"))

    disks = []
    make = making_disks(theirs, replace, disks, lambda: set_status(databases, note="x"))
    async with controlling(theirs.metadata_only(), reconcile) as calls:
        await calls.until(2)
    assert (disks, calls.errors) == (["disk-0"], [])


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("more", [{}, {"disk": "made"}], ids=["alone", "with an id"])
async def test_a_write_that_failed_never_undoes_the_calls_later_one(
    databases, theirs, proxy, write, more
):
    async def reconcile(db):
        if not calls:
            with pytest.raises(ktrio.ServerError):
                await write(theirs, db, phase="Busy", **more)
            await write(theirs, db, phase="Idle")
            return 0.05

    await set_status(databases, phase="Idle")
    proxy.respond(500, match=lambda r: r.path.endswith("/status"))
    async with controlling(theirs, reconcile) as calls:
        await calls.until(2)
    assert ktrio.to_dict((await databases.get("a")).status) == {"phase": "Idle", **more}
    assert calls.errors == []


async def test_a_status_that_is_too_large_holds_up_no_call(databases, theirs):
    async def reconcile(db):
        if not calls:
            await merge(theirs, db, note="x" * 2_200_000)

    async with controlling(theirs, reconcile) as calls:
        await calls.until(2)
    assert [notice.error is None for notice in calls[:2]] == [False, True]


async def test_a_controller_that_is_run_again_is_not_refused_by_its_former_self(databases, theirs):
    for status in ({"disk": "d", "note": "n"}, {"disk": "d"}):
        async with controlling(theirs, partial(apply, theirs, **status)) as calls:
            await calls.until(1)
        assert calls.errors == []
