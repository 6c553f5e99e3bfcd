"""Promise 6."""

from pathlib import Path

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

import ktrio
from ktrio._watch._token import Token
from ktrio.models.core_v1 import ConfigMap, Secret
from tests.real import configmap
from tests.scripted import (
    HANG,
    Script,
    added,
    bookmark,
    brief,
    collect,
    obj,
    page,
    refusal,
    stream,
)

# Written by the first release. Every later one must open it, so it is never regenerated.
VERSION_1 = Path(__file__).parents[1] / "data" / "resume-token-v1"


async def token_after(script, count, **options):
    async with script.configmaps() as configmaps, ktrio.watch(configmaps, **options) as events:
        await trio.sleep(10)  # the supervisor runs ahead
        for _ in range(count):
            await anext(events)
        return events.resume_token()


async def resumed(script, token, **connection):
    async with script.configmaps(**connection) as configmaps:
        return await collect(configmaps, resume=token)


def history():
    return Script(
        lists=[page(5, obj("a", 1), obj("b", 2, data={"k": "private"}))],
        watches=[stream(added("c", 6), added("d", 7), bookmark(8), HANG)],
    )


async def test_the_version_follows_what_was_received(autojump_clock):
    script = Script(
        lists=[page(5, obj("a", 1)), page(9, obj("a", 1))],
        watches=[stream(added("b", 6), bookmark(7)), refusal(410), stream(HANG)],
    )
    async with script.configmaps() as configmaps, ktrio.watch(configmaps, markers=True) as events:
        await trio.sleep(10)
        assert events.resource_version is None
        seen = [(brief(await anext(events)), events.resource_version) for _ in range(8)]
    assert seen == [
        ("SYNCING", None),
        ("ADDED a 1*", None),
        ("SYNCED 5", "5"),
        ("ADDED b 6", "6"),
        ("BOOKMARK 7", "7"),
        ("SYNCING", None),
        ("DELETED b 6*", None),
        ("SYNCED 9", "9"),
    ]


async def test_a_token_follows_what_was_received_and_holds_no_contents(autojump_clock):
    token = await token_after(history(), 3)
    assert b"private" not in token
    script = Script(watches=[stream(added("d", 7), HANG)])
    assert await resumed(script, token) == ["ADDED d 7"]
    assert (script.versions_watched, script.seen("list")) == (["6"], [])


@pytest.mark.parametrize(
    ("count", "rest"), [(0, ["ADDED b 2*"]), (1, ["ADDED b 2*", "DELETED a 1*"])]
)
async def test_a_token_from_the_middle_of_a_list_is_valid(count, rest, autojump_clock):
    token = await token_after(history(), count)
    assert await resumed(Script(lists=[page(9, obj("b", 2))]), token) == rest


async def test_the_committed_version_1_token_opens_whole(autojump_clock):
    script = Script(lists=[page(20, obj("a", 1))], watches=[refusal(410), stream(HANG)])
    assert await resumed(script, VERSION_1.read_bytes()) == ["DELETED b 2*", "DELETED c 6*"]
    assert script.versions_watched == ["6", "20"]


async def test_a_bare_watchs_token_still_knows_no_earlier_state(autojump_clock):
    token = await token_after(history(), 1, resource_version="5")
    script = Script(watches=[refusal(410)])
    with pytest.raises(ktrio.Expired):
        await resumed(script, token)
    assert script.versions_watched == ["6"]


async def test_a_token_from_another_address_is_checked_against_a_list(autojump_clock):
    script = Script(lists=[page(6, obj("a", 1), obj("b", 2, uid="other"))])
    events = await resumed(script, await token_after(history(), 3), server="http://127.0.0.1:2")
    assert events == ["DELETED b 2*", "ADDED b 2*", "DELETED c 6*"]
    assert script.seen("list")[0].params["resourceVersion"] == "6"


async def test_another_collections_token_is_refused():
    token = VERSION_1.read_bytes()
    async with Script().connect() as client:
        configmaps = client.resource(ConfigMap)
        ktrio.watch(configmaps.metadata_only(), resume=token)  # the same objects
        for other in (
            client.resource(Secret),
            configmaps.in_namespace("other"),
            configmaps.all_namespaces(),
            configmaps.with_label("app"),
            configmaps.with_name("a"),
        ):
            with pytest.raises(ValueError, match="the resume token is for"):
                ktrio.watch(other, resume=token)


@given(st.data())
def test_any_damage_is_a_value_error(data):
    token = VERSION_1.read_bytes()
    at = data.draw(st.integers(0, len(token) - 1))
    changed = token[:at] + bytes([token[at] ^ data.draw(st.sampled_from([4, 64, 128]))])
    for damaged in (token[:at], changed + token[at + 1 :], token + b"x"):
        with pytest.raises(ValueError, match="resume token"):
            Token.decode(damaged)


def test_a_newer_format_and_text_are_named():
    with pytest.raises(ValueError, match="has format 2"):
        Token.decode(b"ktrio-resume 2\nanything")
    with pytest.raises(ValueError, match="is bytes, not str"):
        Token.decode(VERSION_1.read_text())


async def test_deletions_are_reported_after_the_history_expired(cluster, client):
    configmaps = client.resource(ConfigMap)
    for name in ("gone", "kept"):
        await configmaps.create(configmap(name))
    async with ktrio.watch(configmaps, markers=True) as events:
        while (await anext(events)).type != "SYNCED":
            pass
        token = events.resume_token()
    await configmaps.delete("gone")
    await cluster.expire_history()
    async with ktrio.watch(client.resource("cm"), resume=token) as events:
        event = await anext(events)
    assert (event.type, event.object.metadata.name, event.synthetic) == ("DELETED", "gone", True)
    with pytest.raises(ValueError, match="the resume token is for"):
        await anext(aiter(ktrio.watch(client.resource("secrets"), resume=token)))


@pytest.mark.parametrize("count", [1, 2], ids=["mid-list", "at-its-last-object"])
async def test_a_token_from_within_a_list_loses_no_later_change(client, count):
    configmaps = client.resource(ConfigMap)
    for name in "ab":
        await configmaps.create(configmap(name))
    async with ktrio.watch(configmaps) as events:
        for _ in range(count):
            await anext(events)
        token = events.resume_token()
    await configmaps.create(configmap("brief"))
    await configmaps.delete("brief")
    for value in "12":
        await configmaps.patch_merge("a", {"data": {"k": value}})
    expected = ["ADDED b", "ADDED brief", "DELETED brief", "MODIFIED a", "MODIFIED a"][count - 1 :]
    async with ktrio.watch(configmaps, resume=token) as events:
        assert [brief(await anext(events)).rpartition(" ")[0] for _ in expected] == expected


@pytest.mark.parametrize("field", ["version", "list_version"])
async def test_a_version_from_the_real_servers_future_leads_to_a_relist(client, field):
    """As after a restore from a backup, where a watch alone would stay silent."""
    configmaps = client.resource(ConfigMap)
    token = Token.decode(ktrio.watch(configmaps).resume_token())
    token.position.objects[f"{client.namespace}/lost"] = "999999998 uid"
    setattr(token.position, field, "999999999")
    async with ktrio.watch(configmaps, resume=token.encode()) as events:
        assert brief(await anext(events)) == "DELETED lost 999999998*"
