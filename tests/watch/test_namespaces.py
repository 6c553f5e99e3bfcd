"""`in_namespaces`, through lists, watches and tokens."""

from pathlib import Path

import pytest
import trio

import ktrio
from ktrio._watch import NamespaceMarker, watch_each_namespace
from ktrio.models.core_v1 import ConfigMap, Namespace
from tests.real import READER, configmap
from tests.scripted import (
    CUT,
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

# Every later release must open it, so it is never regenerated.
VERSION_2 = Path(__file__).parents[1] / "data" / "resume-token-v2"


class Namespaces(Script):
    """A script for each namespace."""

    def __init__(self, **scripts):
        super().__init__()
        self.scripts = scripts

    async def handle_async_request(self, request):
        return await self.scripts[request.url.path.split("/")[4]].handle_async_request(request)

    async def collect(self, **options):
        async with self.configmaps() as configmaps:
            return await collect(configmaps.in_namespaces(*self.scripts), **options)


async def test_the_names_are_checked_and_their_order_does_not_count():
    async with Script().configmaps() as configmaps:
        both = configmaps.in_namespaces("b", "a", "b")
        assert both == configmaps.in_namespaces("a", "b")
        assert (repr(both), both.namespace) == ("<Collection configmaps in a, b>", None)
        assert both.in_namespace("c") == configmaps.in_namespaces("c")
        assert both.all_namespaces() == configmaps.all_namespaces()
        ids = {ktrio.watch(c).id for c in (both, both.in_namespace("a-b"), both.all_namespaces())}
        assert len(ids) == 3
        for bad in ([], [["a", "b"]], ["a", ""], ["a", ".."]):
            with pytest.raises(ValueError, match="namespace"):
                configmaps.in_namespaces(*bad)
        with pytest.raises(ValueError, match=r"needs a namespace.* 'a', 'b': use in_namespace"):
            await both.get("x")
        with pytest.raises(ValueError, match="is in the namespace 'ns', but"):
            await both.create(obj("x", 1))


async def test_synced_comes_when_no_namespace_is_listing(autojump_clock):
    script = Namespaces(
        a=Script(
            lists=[page(5, obj("a1", 1)), page(20, obj("a2", 6))],
            watches=[stream(0.1, added("a2", 6), 20), refusal(410), stream(5, bookmark(40), HANG)],
        ),
        b=Script(
            lists=[refusal(503), page(7, obj("b1", 2))],
            watches=[stream(30, bookmark(30), 1, added("b2", 31), HANG)],
        ),
    )
    assert await script.collect(markers=True) == [
        *["SYNCING", "ADDED a1 1*", "ADDED a2 6", "ADDED b1 2*", "SYNCED 6"],
        *["SYNCING", "DELETED a1 1*", "SYNCED 7", "BOOKMARK 30", "ADDED b2 31"],
    ]


async def test_an_informer_can_have_each_namespaces_own_markers(autojump_clock):
    script = Namespaces(a=Script(lists=[page(5)]), b=Script(lists=[page(7)]))
    async with script.configmaps() as configmaps:
        watch = watch_each_namespace(configmaps.in_namespaces("a", "b"))
        async with watch as events:
            markers = {await anext(events) for _ in range(4)}
    assert markers == {
        NamespaceMarker("SYNCING", None, "a"),
        NamespaceMarker("SYNCING", None, "b"),
        NamespaceMarker("SYNCED", "5", "a"),
        NamespaceMarker("SYNCED", "7", "b"),
    }


@pytest.mark.parametrize("size", [0, 1, 8])
@pytest.mark.parametrize("form", ["block", "send_to"])
async def test_busy_namespaces_take_turns_and_keep_their_order(size, form, autojump_clock):
    def busy(name):
        return Script(watches=[stream(b"".join(added(name, n) for n in range(2, 102)), HANG)])

    async def take(events):
        await trio.sleep(1)
        return [await anext(events) for _ in range(300)]

    async with Namespaces(a=busy("a"), b=busy("b"), c=busy("c")).configmaps() as configmaps:
        watch = ktrio.watch(configmaps.in_namespaces(*"abc"), max_buffer_size=size)
        if form == "block":
            async with watch:
                seen = await take(watch)
        else:
            send, receive = trio.open_memory_channel(size)
            async with receive, trio.open_nursery() as nursery:
                await nursery.start(watch.send_to, send)
                seen = await take(receive)
                nursery.cancel_scope.cancel()
    assert {event.object.metadata.name for event in seen[:40]} == set("abc")
    for name in "abc":
        versions = [int(e.resource_version) for e in seen if e.object.metadata.name == name]
        assert versions == list(range(2, 102))
    assert (watch.statistics().added, watch.statistics().connections) == (300, 3)


@pytest.mark.parametrize("others", [page(1), refusal(403)], ids=["one", "all"])
async def test_a_refusal_in_any_namespace_is_raised_as_itself(others, autojump_clock):
    script = Namespaces(a=Script(lists=[others]), b=Script(lists=[refusal(403)]))
    with pytest.raises(ktrio.Forbidden):
        await script.collect()
    async with script.configmaps() as configmaps:
        with pytest.raises(ktrio.Forbidden):
            await configmaps.in_namespaces("a", "b").list()


async def test_a_notice_says_which_namespace_it_is_about(autojump_clock):
    told = []
    scripts = Namespaces(a=Script(), b=Script(watches=[refusal(410), stream(HANG)]))
    await scripts.collect(on_notice=told.append)
    places = [(type(notice).__name__, notice.namespace) for notice in told]
    assert (places[0], places[-1]) == (("Started", None), ("Stopped", None))
    assert [place for name, place in places if name == "Expired"] == ["b"]
    assert sorted(place for name, place in places if name == "Synced") == ["a", "b", "b"]


async def test_the_watch_is_as_fresh_as_its_stalest_namespace(autojump_clock):
    script = Namespaces(a=Script(watches=[stream(30)]), b=Script(watches=[refusal(503)]))
    async with script.configmaps() as all, ktrio.watch(all.in_namespaces("a", "b")) as events:
        await trio.sleep(100)
        assert (events.statistics().connected, events.statistics().last_contact) == (False, 0)


async def test_the_committed_version_2_token_opens_whole(autojump_clock):
    script = Namespaces(
        a=Script(lists=[page(20)], watches=[refusal(410), stream(HANG)]),
        b=Script(lists=[page(7, obj("b1", 2, namespace="b"), obj("b2", 3, namespace="b"))]),
    )
    assert sorted(await script.collect(resume=VERSION_2.read_bytes())) == [
        "ADDED b2 3*",
        "DELETED a1 1*",
    ]
    assert script.scripts["a"].versions_watched == ["5", "20"]
    assert script.scripts["b"].seen("list")[0].params["resourceVersion"] == "7"


async def test_a_token_is_for_just_its_namespaces():
    async with Script().configmaps() as configmaps:
        one = ktrio.watch(configmaps.in_namespaces("a")).resume_token()
        assert one.startswith(b"ktrio-resume 1 ")
        for token, names in [(VERSION_2.read_bytes(), n) for n in ("a", "ac", "abc")] + [
            (one, "ab")
        ]:
            with pytest.raises(ValueError, match="the resume token is for"):
                ktrio.watch(configmaps.in_namespaces(*names), resume=token)
        with pytest.raises(ValueError, match="has format 3, which this release"):
            ktrio.watch(configmaps, resume=b"ktrio-resume 3\nanything")


async def test_a_bare_version_is_followed_in_each_namespace(autojump_clock):
    script = Namespaces(a=Script(watches=[stream(added("x", 6), CUT), stream(HANG)]), b=Script())
    assert await script.collect(resource_version="5") == ["ADDED x 6"]
    assert [s.versions_watched for s in script.scripts.values()] == [["5", "6"], ["5"]]


async def test_an_api_without_history_is_listed_as_of_now(autojump_clock):
    script = Namespaces(a=Script(lists=[page(5)]), b=Script(lists=[refusal(400), page(9)]))
    async with script.configmaps() as configmaps:
        assert (await configmaps.in_namespaces("a", "b").list()).resource_version == "5"


async def test_a_user_with_roles_lists_watches_and_resumes(cluster, client, namespace):
    names = [f"{namespace}-{letter}" for letter in "abc"]
    writers = [client.resource(ConfigMap).in_namespace(name) for name in names]
    for name, writer in zip(names, writers, strict=True):
        await client.resource(Namespace).create({"metadata": {"name": name}})
        await writer.create(configmap("old"))
    tenant = await cluster.add_user("tenant", rules=READER, namespace=names[:2])
    async with ktrio.connect(tenant) as user:
        mine = user.resource("cm").in_namespaces(*names[:2])
        async with ktrio.watch(mine) as events:
            assert {(await anext(events)).object.metadata.namespace for _ in "ab"} == {*names[:2]}
            token = events.resume_token()

        pages = mine.pages()
        first = await anext(pages)
        late = await writers[1].create(configmap("late"))
        rest = [page async for page in pages]
        assert [c.metadata.name for page in [first, *rest] for c in page] == ["old", "old"]
        assert len(await mine.list()) == 3

        for start in ({"resume": token}, {"resource_version": first.resource_version}):
            async with ktrio.watch(mine, **start) as events:
                assert brief(await anext(events)) == f"ADDED late {late.metadata.resource_version}"
        with pytest.raises(ktrio.Forbidden, match=names[2]):
            await collect(mine.in_namespaces(*names))


async def test_a_kind_without_namespaces_comes_once(client, namespace):
    both = client.resource("ns").in_namespaces("a", "b").with_name(namespace)
    async with ktrio.watch(both, markers=True) as events:
        assert [(await anext(events)).type for _ in range(3)] == ["SYNCING", "ADDED", "SYNCED"]
        token = events.resume_token()
    assert token.startswith(b"ktrio-resume 1 ")
    assert ktrio.watch(both, resume=token).statistics().objects == len(await both.list()) == 1
