"""The replies to a trial's writes stand in for lists only if nobody else has written."""

from unittest import mock

import httpx
import pytest
import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap
from ktrio.testing import explore
from ktrio.testing._explorer._faults import Disturbance
from ktrio.testing._explorer._ledger import Ledger
from ktrio.testing._explorer._requests import NAMESPACES, Address, Kind, Request
from tests.explorer.support import Thing, controller, read, write

DELETING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


@pytest.mark.parametrize("by_another", [False, True])
async def test_settle_waits_for_a_slow_watch(site, client, monkeypatch, by_another):
    async def slow(*_):
        await trio.sleep(0.05)

    monkeypatch.setattr(Disturbance, "gate", slow)
    seen = []

    async def copy(thing, explored):
        await write(explored, "copy", thing.spec.size)

    async def clean_up(thing):
        seen.append("gone")

    async def workload(explored, settle):
        await explored.resource(Thing).create({"metadata": {"name": "a"}})
        await settle()
        things = (client if by_another else explored).resource(Thing)
        things = things.in_namespace(explored.namespace)
        await things.patch_merge("a", {"spec": {"size": 2}})
        await settle()
        seen.append(await read(explored, "copy"))
        await things.delete("a")
        await settle()
        seen.append("end")

    operator = controller(copy, finalizer="example.com/a", cleanup=clean_up)
    await explore(site, operator, workload, replay="undisturbed")
    assert seen == ["2", "gone", "end"] * 3


async def test_a_delete_that_is_a_dry_run_leaves_the_owner_its_children(site):
    seen = []

    async def own(thing, explored):
        async with ktrio.children(thing, explored.resource(ConfigMap)) as children:
            await children.apply({"metadata": {"name": "child"}})

    async def workload(explored, settle):
        things, configmaps = explored.resource(Thing), explored.resource(ConfigMap)
        await things.create({"metadata": {"name": "a"}})
        await settle()
        before = await configmaps.get("child")
        await things.delete("a", dry_run=True)
        await settle()
        seen.append((await configmaps.get("child")).metadata.uid == before.metadata.uid)

    with mock.patch.object(Ledger, "note", autospec=True, side_effect=Ledger.note) as note:
        await explore(site, controller(own), workload, replay="undisturbed")
    assert seen == [True] * 3
    assert not [call for call in note.call_args_list if "dryRun" in (call.args[1].body or {})]


@pytest.mark.parametrize(
    ("method", "rest", "body", "is_write"),
    [
        ("DELETE", "", {"dryRun": ["All"]}, False),
        ("DELETE", "?dryRun=All", None, False),
        ("DELETE", "?dryRun=All", {"gracePeriodSeconds": 0}, True),
        ("POST", "/eviction", {"deleteOptions": {"dryRun": ["All"]}}, False),
        ("POST", "/eviction?dryRun=All", {}, False),
        ("POST", "/eviction", {}, True),
        ("PATCH", "?dryRun=All", [], False),
        ("PATCH", "", {"dryRun": True}, True),
    ],
)
def test_a_dry_run_is_no_write(method, rest, body, is_write):
    url = f"https://127.0.0.1/api/v1/namespaces/a/pods/b{rest}"
    assert Request.of(httpx.Request(method, url, json=body)).is_write is is_write


@pytest.mark.parametrize(
    ("request_", "reply", "changes", "is_gone"),
    [
        ("patch", {"resourceVersion": "12"}, 1, False),
        ("patch", {"resourceVersion": "11"}, 0, False),
        ("patch", {"resourceVersion": "9"}, 0, False),
        ("patch status", {"resourceVersion": "12"}, 1, False),
        ("patch scale", {"resourceVersion": "12"}, 0, False),
        ("patch", {"resourceVersion": "11", **DELETING}, 1, True),
        ("delete", {"resourceVersion": "12"}, 1, True),
        ("delete", {"resourceVersion": "12", "finalizers": ["a"], **DELETING}, 1, False),
        (
            "delete",
            {"resourceVersion": "12", "deletionGracePeriodSeconds": 9, **DELETING},
            1,
            False,
        ),
        ("delete namespace", {"resourceVersion": "12", **DELETING}, 1, False),
    ],
)
def test_a_reply_never_counts_for_more_than_it_changed(request_, reply, changes, is_gone):
    verb, _, part = request_.partition(" ")
    kind, part = (NAMESPACES, "") if part == "namespace" else (Kind("", "pods"), part)
    place = {"path": "", "address": Address("/api/v1", kind)}
    ledger, named = Ledger(10), {"name": "a", "uid": "1"}
    ledger.note(Request(verb="create", **place), {"metadata": named | {"resourceVersion": "11"}})
    for _ in range(2):
        ledger.note(Request(verb=verb, subresource=part, **place), {"metadata": named | reply})
    (entry,) = ledger
    assert (ledger.revision - 11, entry.is_gone) == (changes, is_gone)
    assert entry.version >= 11
