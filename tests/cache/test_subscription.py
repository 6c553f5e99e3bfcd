"""Subscribers: late ones, slow ones, resyncs and endings."""

import random

import pytest
import trio
import trio.testing

import ktrio
from tests.scripted import HANG, Script, added, brief, error_event, line, obj, page, stream
from tests.soak.folding import Fold


def told(event):
    """`brief`, then the versions of the previous object and of the object."""
    previous = event.previous and event.previous.metadata.resource_version
    return f"{brief(event)} {previous or '-'}>{event.object.metadata.resource_version}"


async def drain(events, seconds=0.01):
    received = []
    with trio.move_on_after(seconds):
        async for event in events:
            received.append(told(event))
    return received


def modified(name, version, **fields):
    return line("MODIFIED", obj(name, version, **fields))


def deleted(name, version, **fields):
    return line("DELETED", obj(name, version, **fields))


async def test_early_and_late_subscribers_share_one_connection(autojump_clock):
    script = Script(
        lists=[page(1, obj("a", 1))],
        watches=[stream(1, modified("a", 2), added("b", 3), 2, deleted("a", 4), HANG)],
    )
    async with (
        script.configmaps() as configmaps,
        ktrio.open_informer(configmaps) as cache,
        cache.subscribe() as early,
    ):
        await trio.sleep(2)
        async with cache.subscribe() as late:
            await trio.sleep(2)
            assert await drain(late) == ["ADDED a 2* ->2", "ADDED b 3* ->3", "DELETED a 4 2>2"]
        assert await drain(early) == [
            "ADDED a 1* ->1",
            "MODIFIED a 2 1>2",
            "ADDED b 3 ->3",
            "DELETED a 4 2>2",
        ]
    assert [request.kind for request in script.requests] == ["list", "watch"]


async def test_a_relists_deletions_carry_the_whole_cached_object(autojump_clock):
    script = Script(
        lists=[
            page(2, obj("gone", 1, data={"k": "v"}), obj("reborn", 2, data={"k": "v"})),
            page(9, obj("reborn", 8, uid="new")),
        ],
        watches=[stream(1, error_event(410)), stream(HANG)],
    )
    async with (
        script.configmaps() as configmaps,
        ktrio.open_informer(configmaps) as cache,
        cache.subscribe() as events,
    ):
        await drain(events)
        received = [await anext(events) for _ in range(3)]
    assert list(map(told, received)) == [
        "DELETED reborn 2* 2>2",
        "ADDED reborn 8* ->8",
        "DELETED gone 1* 1>1",
    ]
    assert [event.object.data for event in received] == [{"k": "v"}, {}, {"k": "v"}]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([modified("a", 2), modified("a", 3)], ["MODIFIED a 3* 1>3"]),
        ([added("b", 2), modified("b", 3)], ["ADDED b 3* ->3"]),
        ([added("b", 2), modified("b", 3), deleted("b", 4)], []),
        ([modified("a", 2), deleted("a", 3)], ["DELETED a 3* 1>2"]),
        (
            [deleted("a", 2), added("a", 3, uid="new"), modified("a", 4, uid="new")],
            ["DELETED a 2* 1>1", "ADDED a 4* ->4"],
        ),
        (
            [deleted("a", 2), added("a", 3, uid="new"), deleted("a", 4, uid="new")],
            ["DELETED a 2* 1>1"],
        ),
    ],
)
async def test_past_the_buffer_events_merge_per_object(autojump_clock, steps, expected):
    script = Script(lists=[page(1, obj("a", 1))], watches=[stream(1, *steps, HANG)])
    async with (
        script.configmaps() as configmaps,
        ktrio.open_informer(configmaps) as cache,
        cache.subscribe(max_buffer_size=0) as events,
    ):
        await trio.sleep(2)
        assert events.statistics().merged == len(steps) - len(expected)
        assert await drain(events) == ["ADDED a 1* ->1", *expected]


async def test_a_stalled_subscriber_holds_up_nobody_and_stays_small(autojump_clock):
    changes = [modified(f"o{version % 5}", version) for version in range(10, 3010)]
    script = Script(
        lists=[page(9, *(obj(f"o{n}", 1) for n in range(5)))],
        watches=[stream(1, b"".join(changes), 10, modified("o0", 5000), HANG)],
    )
    async with (
        script.configmaps() as configmaps,
        ktrio.open_informer(configmaps) as cache,
        cache.subscribe(max_buffer_size=20) as stalled,
        cache.subscribe() as prompt,
    ):
        assert len(await drain(prompt, 2)) == 5 + 3000
        assert cache.resource_version == "3009"
        assert stalled.statistics().backlog == 5 + 20 + 5
        assert len(await drain(stalled)) == 30
        assert await drain(stalled, 20) == ["MODIFIED o0 5000 3005>5000"]  # exact again


def random_history(rng):
    """A script of random writes, of which relists hide some; and the final versions by name."""
    state, lists, watches, steps, hidden = {}, [page(1)], [], [], 0
    for version in range(2, 300):
        name = rng.choice("abcdef")
        if name not in state:
            state[name] = obj(name, version, uid=f"u{version}")
            step = line("ADDED", state[name])
        else:
            state[name] = obj(name, version, uid=state[name]["metadata"]["uid"])
            gone = rng.random() < 0.4
            step = line("DELETED", state.pop(name)) if gone else line("MODIFIED", state[name])
        if hidden:
            hidden -= 1
            if not hidden:
                lists.append(page(version, *state.values()))
            continue
        steps += [rng.expovariate(20), step]
        if version < 280 and rng.random() < 0.03:
            watches.append(stream(*steps, error_event(410)))
            steps, hidden = [], rng.randint(1, 15)
    script = Script(lists=lists, watches=[*watches, stream(*steps, HANG)])
    return script, {name: o["metadata"]["resourceVersion"] for name, o in state.items()}


@pytest.mark.parametrize("seed", range(25))
async def test_whatever_the_pace_folding_gives_the_servers_state(autojump_clock, seed):
    rng = random.Random(seed)
    script, final = random_history(rng)
    folds = [Fold() for _ in range(6)]

    async def subscriber(fold, pace):
        await trio.sleep(pace.uniform(0, 5))
        size = pace.choice([0, 1, 3, 10])
        async with cache.subscribe(max_buffer_size=size) as events:
            async for event in events:
                fold.apply(event)
                assert events.statistics().backlog <= size + 4 * len("abcdef") + 1
                await trio.sleep(pace.choice([0, 0, 0.01, 0.1, 1]))

    async with (
        script.configmaps() as configmaps,
        ktrio.open_informer(configmaps, resync_interval=rng.choice([None, 3])) as cache,
        trio.open_nursery() as nursery,
    ):
        for fold in folds:
            nursery.start_soon(subscriber, fold, random.Random(rng.random()))
        await trio.sleep(60)
        nursery.cancel_scope.cancel()
    for fold in folds:
        assert {name: o.metadata.resource_version for name, o in fold.objects.items()} == final


async def test_a_resync_repeats_the_cache_without_asking_the_server_or_piling_up(autojump_clock):
    script = Script(
        lists=[page(2, obj("a", 1), obj("b", 2))], watches=[stream(52, modified("b", 3), HANG)]
    )
    async with (
        script.configmaps() as configmaps,
        ktrio.open_informer(configmaps, resync_interval=10) as cache,
        cache.subscribe() as events,
    ):
        assert (await drain(events, 11))[2:] == ["MODIFIED a 1* 1>1", "MODIFIED b 2* 2>2"]
        await trio.sleep(44)
        assert await drain(events) == ["MODIFIED b 3 2>3", "MODIFIED a 1* 1>1"]
    assert len(script.requests) == 2


async def test_every_receive_is_a_checkpoint_and_a_cancelled_one_loses_nothing(autojump_clock):
    script = Script(lists=[page(1, obj("a", 1))])
    async with (
        script.configmaps() as configmaps,
        ktrio.open_informer(configmaps) as cache,
        cache.subscribe() as events,
    ):
        with trio.CancelScope() as scope:
            scope.cancel()
            await anext(events)
        assert scope.cancelled_caught
        with trio.testing.assert_checkpoints():
            assert brief(await anext(events)) == "ADDED a 1*"


async def test_a_bare_loop_unsubscribes_when_it_ends(autojump_clock):
    script = Script(lists=[page(1, obj("a", 1))])
    async with script.configmaps() as configmaps, ktrio.open_informer(configmaps) as cache:
        async for _ in cache.subscribe():
            assert len(cache._feed.subscriptions) == 1
            break
        assert len(cache._feed.subscriptions) == 0


async def test_misuse_is_refused(autojump_clock):
    script = Script(lists=[page(1, obj("a", 1))])
    async with script.configmaps() as configmaps, ktrio.open_informer(configmaps) as cache:
        with pytest.raises(ValueError, match="max_buffer_size"):
            cache.subscribe(max_buffer_size=-1)
        events = cache.subscribe()
        with pytest.raises(RuntimeError, match="async with"):
            await anext(events)
        async with events:
            pass
        with pytest.raises(trio.ClosedResourceError, match="the subscription is closed"):
            await anext(events)
        with pytest.raises(RuntimeError, match="single-use"):
            await events.__aenter__()


@pytest.mark.parametrize("busy", [False, True])
@pytest.mark.parametrize(
    ("step", "error"),
    [(HANG, trio.ClosedResourceError), (error_event(400), trio.BrokenResourceError)],
)
async def test_a_subscriber_that_outlives_its_informer_gets_an_error(
    autojump_clock, busy, step, error
):
    raised = []

    async def subscriber(cache):
        async with cache.subscribe() as events:
            if busy:
                await trio.sleep(10)  # with an event waiting, which would be stale by then
            else:
                await anext(events)
            with pytest.raises(error) as caught:
                await anext(events)
            raised.append(caught.type)

    script = Script(lists=[page(1, obj("a", 1))], watches=[stream(1, step)])
    async with script.configmaps() as configmaps, trio.open_nursery() as nursery:
        try:
            async with ktrio.open_informer(configmaps) as cache:
                nursery.start_soon(subscriber, cache)
                await trio.sleep(2)
        except ktrio.BadRequest:
            assert step is not HANG
    assert raised == [error]
