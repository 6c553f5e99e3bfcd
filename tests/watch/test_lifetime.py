"""Promise 5 and the three ways in, in virtual time."""

import copy

import pytest
import trio
import trio.testing

import ktrio
from tests.real import all_tasks
from tests.scripted import HANG, Script, added, brief, line, obj, page, refusal, stream


def supervisors():
    return [task for task in all_tasks() if task.name.startswith("ktrio.")]


@pytest.fixture
async def configmaps():
    script = Script(watches=[stream(added("a", 2), 5, added("b", 3), HANG)])
    async with script.configmaps() as configmaps:
        yield configmaps


async def test_a_bare_loop_ends_its_task_after_a_break(configmaps, autojump_clock):
    watch = ktrio.watch(configmaps)  # still referred to after the loop
    async for _ in watch:
        assert len(supervisors()) == 1
        break
    await trio.testing.wait_all_tasks_blocked()
    assert supervisors() == []
    assert not watch.statistics().connected


async def test_a_bare_loop_ends_its_task_while_its_exception_is_kept(configmaps, autojump_clock):
    with pytest.raises(trio.TooSlowError) as kept, trio.fail_after(20):
        async for _ in ktrio.watch(configmaps):
            pass
    await trio.testing.wait_all_tasks_blocked()
    assert supervisors() == []
    assert kept.value.__traceback__ is not None


async def test_one_event_from_an_iterator_that_nobody_keeps(configmaps, autojump_clock):
    assert brief(await anext(aiter(ktrio.watch(configmaps)))) == "ADDED a 2"
    await trio.testing.wait_all_tasks_blocked()
    assert supervisors() == []


async def test_a_block_can_be_looped_over_twice_and_is_closed_at_its_exit(
    configmaps, autojump_clock
):
    seen = []
    async with ktrio.watch(configmaps) as events:
        for _ in range(2):
            async for event in events:
                seen.append(brief(event))
                break
    assert seen == ["ADDED a 2", "ADDED b 3"]
    assert supervisors() == []
    with pytest.raises(trio.ClosedResourceError, match="the watch is closed"):
        await anext(events)


async def test_a_timeout_around_anext_loses_nothing(configmaps, autojump_clock):
    seen = []
    async with ktrio.watch(configmaps) as events:
        for seconds in [0, 1] * 10:
            with trio.move_on_after(seconds):
                seen.append(brief(await anext(events)))
    assert seen == ["ADDED a 2", "ADDED b 3"]


async def test_anext_is_a_checkpoint_even_with_events_waiting(configmaps, autojump_clock):
    async with ktrio.watch(configmaps) as events:
        await trio.sleep(10)
        for _ in range(2):
            with trio.testing.assert_checkpoints():
                await anext(events)


@pytest.mark.parametrize("count", range(1, 20))
async def test_every_iteration_is_a_cancellation_point(count, autojump_clock):
    script = Script(watches=[stream(b"".join(added("a", n) for n in range(2, 50)), HANG)])
    seen = []
    async with script.configmaps() as configmaps, ktrio.watch(configmaps) as events:
        with trio.CancelScope() as scope:
            async for event in events:
                seen.append(event)
                if len(seen) == count:
                    scope.cancel()
        assert len(seen) == count
        assert (await anext(events)).resource_version == str(count + 2)


async def test_a_busy_watch_lets_other_tasks_run(autojump_clock):
    script = Script(watches=[stream(b"".join(added("a", n) for n in range(2, 1002)), HANG)])
    turns = 0

    async def neighbour():
        nonlocal turns
        while True:
            turns += 1
            await trio.lowlevel.checkpoint()

    async with script.configmaps() as configmaps, trio.open_nursery() as nursery:
        nursery.start_soon(neighbour)
        async for event in ktrio.watch(configmaps):
            if event.resource_version == "1001":
                nursery.cancel_scope.cancel()
    assert turns >= 1000 // 16


async def test_entering_a_block_does_not_wait_out_an_outage(autojump_clock):
    script = Script(lists=[refusal(503)])
    async with script.configmaps() as configmaps, ktrio.watch(configmaps):
        assert len(script.requests) == 1


async def test_a_shielded_consumer_outlives_a_cancelled_scope_around_the_client(autojump_clock):
    script = Script(watches=[stream(5, added("a", 2), HANG)])
    with trio.move_on_after(1):
        async with script.configmaps() as configmaps:
            with trio.CancelScope(shield=True):
                event = await anext(aiter(ktrio.watch(configmaps)))
    assert brief(event) == "ADDED a 2"


@pytest.mark.parametrize("form", ["loop", "send_to"])
async def test_a_watch_never_just_ends_when_its_client_closes(form, nursery, autojump_clock):
    ended = trio.Event()

    async def consume(watch):
        with pytest.raises(trio.ClosedResourceError, match="client is closed"):  # noqa: PT012
            if form == "send_to":
                await watch.send_to(trio.open_memory_channel(0)[0])
            async for _ in watch:
                pass
        ended.set()

    async with Script().configmaps() as configmaps:
        nursery.start_soon(consume, ktrio.watch(configmaps))
        await trio.sleep(1)
    with trio.fail_after(1):
        await ended.wait()
    with pytest.raises(trio.ClosedResourceError):
        aiter(ktrio.watch(configmaps))
    with pytest.raises(trio.ClosedResourceError):
        await configmaps.list()


async def test_send_to_fans_in_and_closes_its_channel(autojump_clock):
    script = Script(lists=[page(1, obj("a", 1)), page(2, obj("b", 2))])
    send, receive = trio.open_memory_channel(0)
    async with script.configmaps() as configmaps, trio.open_nursery() as nursery:
        with send:
            for markers in (False, True):
                watch = ktrio.watch(configmaps, markers=markers)
                await nursery.start(watch.send_to, send.clone())
        seen = [brief(await receive.receive()) for _ in range(4)]
        with pytest.raises(RuntimeError, match="cannot see what you have received"):
            watch.resume_token()
        with pytest.raises(RuntimeError, match="cannot see what you have received"):
            _ = watch.resource_version
        nursery.cancel_scope.cancel()
    assert seen == ["ADDED a 1*", "SYNCING", "ADDED b 2*", "SYNCED 2"]
    with pytest.raises(trio.EndOfChannel):
        receive.receive_nowait()


async def test_send_to_raises_a_refused_first_request_from_start(nursery, autojump_clock):
    send, receive = trio.open_memory_channel(0)
    async with Script(lists=[refusal(403)]).configmaps() as configmaps:
        with pytest.raises(ktrio.Forbidden):
            await nursery.start(ktrio.watch(configmaps).send_to, send)
    assert [event async for event in receive] == []


async def test_a_watch_is_single_use(configmaps, autojump_clock):
    watch = ktrio.watch(configmaps)
    with pytest.raises(RuntimeError, match="async for"):
        await anext(watch)
    async with watch:
        pass
    with pytest.raises(RuntimeError, match="single-use"):
        await watch.__aenter__()


async def test_the_callers_own_errors_leave_connect_as_they_were(autojump_clock):
    async def fail(error):
        async with Script().configmaps() as configmaps, ktrio.watch(configmaps):
            raise error

    for error in (KeyError("mine"), ExceptionGroup("mine", [KeyError()]), SystemExit(3)):
        with pytest.raises(type(error)) as caught:
            await fail(error)
        assert repr(caught.value) == repr(error)
        assert caught.value.__context__ is None


@pytest.mark.parametrize(
    "options",
    [
        {"resource_version": "0"},
        {"resource_version": "abc"},
        {"resource_version": 5},
        {"resource_version": "5", "relist_interval": 60},
        {"resource_version": "5", "resume": b""},
        {"max_buffer_size": -1},
        {"max_buffer_size": float("inf")},
        {"idle_timeout": 0},
        {"idle_timeout": None},
        {"retry": None},
        {"on_notice": trio.sleep},
        {"relist_interval": float("nan")},
    ],
)
async def test_bad_options_are_refused_by_the_call(configmaps, options, autojump_clock):
    with pytest.raises(
        ValueError, match=r"resource.version|buffer|timeout|interval|retry|on_notice"
    ):
        ktrio.watch(configmaps, **options)


async def test_the_id_is_stable_and_fit_for_a_file_name(configmaps, autojump_clock):
    a, b = ("app", "web"), ("tier", "db")
    one = ktrio.watch(configmaps.with_label(*a).with_label(*b)).id
    assert one == ktrio.watch(configmaps.with_label(*b).with_label(*a)).id
    assert one != ktrio.watch(configmaps.with_label(*a)).id
    assert ktrio.watch(configmaps).id == "configmaps_ns_a4af16421d"
    assert ktrio.watch(configmaps.in_namespace("A b\n")).id.startswith("configmaps_a-b_")


async def test_a_block_that_never_asks_for_an_event_still_hears_of_an_error(autojump_clock):
    with pytest.raises(ktrio.Forbidden):
        async with Script(lists=[refusal(403)]).configmaps() as c, ktrio.watch(c):
            pass


async def test_changing_an_events_metadata_sticks_and_loses_nothing(autojump_clock):
    sent = obj("a", 2)
    sent["metadata"] |= {"labels": {"x": "y"}, "future": [1]}
    async with Script(watches=[stream(line("ADDED", sent), HANG)]).configmaps() as configmaps:
        original = (await anext(aiter(ktrio.watch(configmaps)))).object
    changed, stripped = copy.deepcopy(original), copy.deepcopy(original)
    changed.metadata.name, changed.metadata.namespace = "b", None
    del stripped.metadata
    del sent["metadata"]["namespace"]
    assert ktrio.to_dict(changed)["metadata"] == {**sent["metadata"], "name": "b"}
    assert (stripped.metadata.name, ktrio.to_dict(stripped)) == ("", {})
    assert (original.metadata.name, original.metadata.labels) == ("a", {"x": "y"})
