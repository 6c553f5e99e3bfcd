"""`run_controller`, in virtual time, on scripted lists and watches."""

import logging
import math
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import pytest
import trio

import ktrio
from ktrio import notices
from ktrio.models.core_v1 import ConfigMap, Namespace, Secret
from tests.scripted import HANG, Script, error_event, line, page, refusal, reply, stream


def thing(name, version=1, *, data=None, **metadata):
    identity = {"name": name, "namespace": "ns", "uid": name, "resourceVersion": str(version)}
    return {"metadata": identity | metadata, "data": data or {}}


def owned_by(*names, kind="ConfigMap", api_version="v1"):
    references = [{"apiVersion": api_version, "kind": kind, "name": n, "uid": n} for n in names]
    return {"ownerReferences": references}


def script(*items, then=()):
    """Lists `items`; then one event of `then`, a type and an object, comes every 10 seconds."""
    steps = [step for event in then for step in (10, line(*event))]
    return Script(lists=[page(1, *items)], watches=[stream(*steps, HANG)])


@asynccontextmanager
async def serve(**scripts):
    """A collection for each script. Each has its own client, as a script serves one kind."""
    kinds = {"configmaps": ConfigMap, "secrets": Secret, "namespaces": Namespace}
    async with AsyncExitStack() as stack:
        clients = {k: await stack.enter_async_context(s.connect()) for k, s in scripts.items()}
        yield [client.resource(kinds[kind]) for kind, client in clients.items()]


def taking(seconds):
    async def reconcile(_):
        await trio.sleep(seconds)

    return reconcile


async def calls(collection, reconcile=None, *, seconds=59, **options):
    """The time and the name of each reconcile, leaving out repeats within one instant."""
    seen = set()

    async def record(obj):
        seen.add((round(trio.current_time(), 6), obj.metadata.name))
        return await reconcile(obj) if reconcile else None

    with trio.move_on_after(seconds):
        await ktrio.run_controller(collection, record, **options)
    return sorted(seen)


async def test_what_exists_or_changes_is_reconciled_and_what_is_gone_is_not(autojump_clock):
    events = [("MODIFIED", thing("a", 2)), ("DELETED", thing("a", 3)), ("ADDED", thing("c", 4))]
    async with script(thing("a"), thing("b"), then=events).configmaps() as configmaps:
        assert await calls(configmaps) == [(0, "a"), (0, "b"), (10, "a"), (30, "c")]


async def test_changes_during_a_reconcile_merge_into_one_more_with_the_newest_object(
    autojump_clock,
):
    events = [("MODIFIED", thing("a", version)) for version in (2, 3, 4)]
    versions = []

    async def reconcile(obj):
        versions.append(obj.metadata.resource_version)
        await trio.sleep(35)

    async with script(thing("a"), then=events).configmaps() as configmaps:
        assert await calls(configmaps, reconcile, workers=4) == [(0, "a"), (35, "a")]
    assert versions == ["1", "4"]


async def test_workers_bound_how_many_run_at_once(autojump_clock):
    async with script(*map(thing, "abcde")).configmaps() as configmaps:
        seen = await calls(configmaps, taking(1), workers=2)
    assert [time for time, _ in seen] == [0, 0, 1, 1, 2]


async def test_nothing_starts_until_every_cache_has_synced(autojump_clock):
    slow = Script(lists=[stream(7, b'{"metadata": {"resourceVersion": "1"}, "items": []}')])
    async with serve(configmaps=script(thing("a")), secrets=slow) as (configmaps, secrets):
        assert await calls(configmaps, owns=[secrets]) == [(7, "a")]
        async with trio.open_nursery() as nursery:
            run = partial(ktrio.run_controller, owns=[secrets])
            await nursery.start(run, configmaps, taking(0))
            assert trio.current_time() == 59 + 7
            nursery.cancel_scope.cancel()


async def test_a_child_queues_its_owners_old_and_new_and_also_by_its_deletion(autojump_clock):
    children = script(
        then=[
            ("ADDED", thing("child", 2, **owned_by("a"))),
            ("MODIFIED", thing("child", 3, **owned_by("b", "missing"))),
            ("DELETED", thing("child", 4, **owned_by("b"))),
            ("ADDED", thing("of-another-kind", 5, **owned_by("a", kind="Pod"))),
            ("ADDED", thing("of-another-group", 6, **owned_by("a", api_version="x.io/v1"))),
        ]
    )
    parents = script(thing("a"), thing("b"))
    async with serve(configmaps=parents, secrets=children) as (configmaps, secrets):
        seen = await calls(configmaps, owns=[secrets])
    assert seen[2:] == [(10, "a"), (20, "a"), (20, "b"), (30, "b")]
    assert all("PartialObjectMetadata" in r.request.headers["accept"] for r in children.requests)


async def test_a_namespaced_child_finds_an_owner_that_has_no_namespace(autojump_clock):
    children = script(then=[("ADDED", thing("child", 2, **owned_by("a", kind="Namespace")))])
    parents = script({"metadata": {"name": "a", "uid": "a", "resourceVersion": "1"}})
    async with serve(namespaces=parents, secrets=children) as (namespaces, secrets):
        assert await calls(namespaces, owns=[secrets]) == [(0, "a"), (10, "a")]


@pytest.mark.parametrize(
    "target",
    [
        lambda name: name,
        lambda name: ("ns", name),
        lambda name: ktrio.from_dict(ConfigMap, thing(name)),
    ],
)
async def test_watches_map_the_old_and_the_new_object(autojump_clock, target):
    others = script(
        then=[
            ("ADDED", thing("s", 2, labels={"for": "a"})),
            ("MODIFIED", thing("s", 3, labels={"for": "b"})),
        ]
    )

    def mapper(secret):
        return [None, target(secret.metadata.labels["for"])]

    parents = script(thing("a"), thing("b"))
    async with serve(configmaps=parents, secrets=others) as (configmaps, secrets):
        seen = await calls(configmaps.all_namespaces(), watches=[(secrets, mapper)])
    assert seen[2:] == [(10, "a"), (20, "a"), (20, "b")]


@pytest.mark.parametrize(
    ("mapper", "error"),
    [
        (lambda _: {}["x"], KeyError),
        (lambda _: "a", TypeError),
        (lambda _: ("ns", "a"), TypeError),
        (lambda _: [7], TypeError),
    ],
)
async def test_a_mapper_that_fails_ends_the_controller_and_names_the_object(
    autojump_clock, mapper, error
):
    async with serve(configmaps=script(), secrets=script(thing("s"))) as (configmaps, secrets):
        with pytest.raises(error, match="while controller configmaps handled ADDED ns/s"):
            await calls(configmaps, watches=[(secrets, mapper), (secrets, mapper)])


async def test_a_watch_that_fails_ends_the_controller_with_its_own_error(autojump_clock):
    revoked = Script(watches=[stream(5), refusal(403)])
    async with serve(configmaps=script(), secrets=revoked) as (configmaps, secrets):
        with pytest.raises(ktrio.Forbidden):
            await calls(configmaps, owns=[secrets], seconds=1000)


async def test_controllers_share_an_informer_and_end_with_it(autojump_clock, nursery):
    server = script(thing("a"), then=[("MODIFIED", thing("a", 2))])
    ended = []

    async def run(cache):
        with pytest.raises(trio.ClosedResourceError):
            await calls(cache, owns=[cache], seconds=1000)
        ended.append(trio.current_time())

    async with server.configmaps() as configmaps, ktrio.open_informer(configmaps) as cache:
        nursery.start_soon(run, cache)
        assert await calls(cache, seconds=20) == [(0, "a"), (10, "a")]
        assert len(cache) == 1
    await trio.sleep(1)
    assert ended == [20]
    assert len(server.seen("watch")) == 1


async def test_generation_changed_skips_status_but_not_deletion_or_finalizers(autojump_clock):
    deleting = {"finalizers": ["x/y"], "deletionTimestamp": "2030-01-01T00:00:00Z"}
    changes = [
        {"generation": 1, "labels": {"skipped": "yes"}},
        {"generation": 2},
        {"generation": 2, "finalizers": ["x/y"]},
        {"generation": 2, **deleting},
        {"generation": 2, **deleting, "labels": {"waiting": "no"}},
    ]
    events = [("MODIFIED", thing("a", v, **change)) for v, change in enumerate(changes, 2)]
    async with script(thing("a", generation=1), then=events).configmaps() as configmaps:
        seen = await calls(configmaps, changed=ktrio.generation_changed)
    assert [time for time, _ in seen] == [0, 20, 30, 40, 50]


async def test_generation_changed_passes_a_kind_that_has_none(autojump_clock):
    async with script(thing("a"), then=[("MODIFIED", thing("a", 2))]).configmaps() as configmaps:
        assert await calls(configmaps, changed=ktrio.generation_changed) == [(0, "a"), (10, "a")]


async def test_a_resync_passes_any_filter(autojump_clock):
    async with (
        script(thing("a"), then=[("MODIFIED", thing("a", 2))]).configmaps() as configmaps,
        ktrio.open_informer(configmaps, resync_interval=25) as cache,
    ):
        seen = await calls(cache, changed=lambda old, new: False)
    assert [time for time, _ in seen] == [0, 25, 50]


async def test_a_returned_delay_requeues(autojump_clock):
    delays = iter([7, -1, 2.5, None])

    async def reconcile(_):
        await trio.sleep(1)
        return next(delays)

    async with script(thing("a")).configmaps() as configmaps:
        assert [time for time, _ in await calls(configmaps, reconcile)] == [0, 8, 9, 12.5]


async def test_a_failure_backs_off_until_a_success_and_stops_no_other_key(
    autojump_clock, no_jitter
):
    outcomes = iter([False, False, False, True, False, True])

    async def reconcile(obj):
        if obj.metadata.name == "a" and not next(outcomes):
            raise RuntimeError

    server = script(thing("a"), thing("b"), then=[("MODIFIED", thing("a", 2))])
    async with server.configmaps() as configmaps:
        seen = await calls(configmaps, reconcile, retry=ktrio.Retry(initial_delay=1))
    assert seen == [(0, "a"), (0, "b"), (1, "a"), (3, "a"), (7, "a"), (10, "a"), (11, "a")]


async def test_a_failure_is_logged_with_its_key_and_an_escaped_traceback(autojump_clock, caplog):
    async def reconcile(obj):
        raise RuntimeError(obj.data["text"])

    async with script(thing("a", data={"text": "\x1b[2J\nERROR forged"})).configmaps() as source:
        await calls(source, reconcile, retry=ktrio.Retry(max_attempts=1))
    [record] = caplog.records
    first, *rest = record.getMessage().split("\n")
    assert first.startswith("controller configmaps: failed to reconcile ns/a: RuntimeError: \\x1b")
    assert any("in reconcile" in text for text in rest)
    assert all(text.startswith("  ") and text.isprintable() for text in rest)


async def test_a_conflict_is_a_warning_only_once_it_persists(autojump_clock, caplog, no_jitter):
    async def reconcile(_):
        raise ktrio.Conflict("stale")

    caplog.set_level(logging.INFO, "ktrio")
    async with script(thing("a")).configmaps() as configmaps:
        await calls(configmaps, reconcile, seconds=2)
    levels = [record.levelname for record in caplog.records if "stale" in record.getMessage()]
    assert levels == ["INFO"] * 8 + ["WARNING"]


async def test_a_reconcile_past_its_deadline_is_cancelled_and_retried(
    autojump_clock, no_jitter, caplog
):
    options = {"timeout": 20, "retry": ktrio.Retry(initial_delay=1)}
    async with script(thing("a")).configmaps() as configmaps:
        seen = await calls(configmaps, taking(math.inf), **options)
    assert [time for time, _ in seen] == [0, 21, 43]
    assert "TooSlowError: not done in 20 s" in caplog.text


@pytest.mark.parametrize("result", [True, "5", math.nan, math.inf])
async def test_a_result_that_is_no_delay_is_a_failure(autojump_clock, result, caplog):
    async def reconcile(_):
        return result

    async with script(thing("a")).configmaps() as configmaps:
        await calls(configmaps, reconcile, retry=ktrio.Retry(max_attempts=1))
    assert "reconcile returns seconds or None" in caplog.text


async def test_cancelling_stops_reconciles_at_once_and_is_no_failure(autojump_clock, caplog):
    stopped = []

    async def reconcile(_):
        try:
            await trio.sleep_forever()
        finally:
            stopped.append(trio.current_time())

    async with script(thing("a"), thing("b")).configmaps() as configmaps:
        await calls(configmaps, reconcile, workers=2, seconds=5)
    assert (stopped, caplog.records) == ([5, 5], [])


async def test_notices_give_depth_duration_and_errors(autojump_clock, no_jitter):
    told, depths, error = [], [], RuntimeError()

    async def reconcile(obj):
        await trio.sleep(2)
        [started] = [notice for notice in told if isinstance(notice, notices.ControllerStarted)]
        depths.append(len(started.queue))
        if obj.metadata.name == "b":
            raise error
        return 100

    options = {"name": "mine", "retry": ktrio.Retry(initial_delay=30), "on_notice": told.append}
    async with script(thing("a"), thing("b")).configmaps() as configmaps:
        await calls(configmaps, reconcile, seconds=10, **options)
    started, *rest = [notice for notice in told if isinstance(notice, notices.ControllerNotice)]
    assert rest == [
        notices.Reconciled("mine", "ns/a", 2, None, 100),
        notices.Reconciled("mine", "ns/b", 2, error, 30),
        notices.ControllerStopped("mine", started.queue),
    ]
    assert depths == [1, 0]
    assert any(isinstance(notice, notices.Synced) for notice in told)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers"),
        ({"timeout": 0}, "timeout"),
        ({"owns": [Secret]}, "a collection or an open informer, not Secret"),
        ({"watches": [Secret]}, "a pair"),
    ],
)
async def test_bad_options_are_refused_before_any_request(autojump_clock, options, message):
    server = Script(lists=[reply(500, b"")])
    async with server.configmaps() as configmaps:
        with pytest.raises(ValueError, match=message):
            await calls(configmaps, **options)
    assert server.requests == []


def unscoped(name, version, **metadata):
    return {"metadata": {"name": name, "uid": name, "resourceVersion": str(version), **metadata}}


@pytest.mark.parametrize("target", ["a", (None, "a")])
async def test_a_name_without_a_namespace_is_no_second_key(autojump_clock, target):
    others = script(then=[("ADDED", unscoped("n", 2))])
    async with serve(configmaps=script(thing("a")), namespaces=others) as (configmaps, namespaces):
        options = {"watches": [(namespaces, lambda _: [target])], "workers": 2}
        assert await calls(configmaps, taking(15), **options) == [(0, "a"), (15, "a")]


async def test_across_namespaces_a_mapper_must_say_which(autojump_clock):
    others = script(unscoped("n", 1))
    async with serve(configmaps=script(), namespaces=others) as (configmaps, namespaces):
        with pytest.raises(ValueError, match=r"(?s)\(namespace, name\).*handled ADDED n"):
            await calls(configmaps.all_namespaces(), watches=[(namespaces, lambda _: ["a"])])


async def test_an_owner_that_cannot_be_found_does_not_end_the_controller(autojump_clock):
    children = script(then=[("ADDED", unscoped("child", 2, **owned_by("a")))])
    parents = script(thing("a"))
    async with serve(configmaps=parents, namespaces=children) as (configmaps, namespaces):
        assert await calls(configmaps.all_namespaces(), owns=[namespaces]) == [(0, "a")]


async def test_sources_may_be_given_by_an_iterator(autojump_clock):
    children = script(then=[("ADDED", thing("child", 2, **owned_by("a")))])
    async with serve(configmaps=script(thing("a")), secrets=children) as (configmaps, secrets):
        for options in {"owns": iter([secrets])}, {"watches": iter([(secrets, lambda _: ["a"])])}:
            assert len(await calls(configmaps, **options)) == 2


async def test_a_child_that_comes_and_goes_in_a_burst_queues_its_owner(autojump_clock):
    burst = [thing(f"other-{number}", 5) for number in range(1500)]
    brief = [
        line(type, thing("child", v, **owned_by("a"))) for v, type in [(6, "ADDED"), (7, "DELETED")]
    ]
    children = Script(
        lists=[page(1), page(5, *burst)],
        watches=[stream(10, error_event(410)), stream(*brief, HANG)],
    )
    async with serve(configmaps=script(thing("a")), secrets=children) as (configmaps, secrets):
        assert await calls(configmaps, owns=[secrets]) == [(0, "a"), (10, "a")]
