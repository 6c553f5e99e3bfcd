import pytest
import trio
import trio.testing

import ktrio
from tests.scripted import HANG, Script, added, brief, error_event, line, obj, page, stream


def script(last=HANG):
    changes = [line("MODIFIED", obj("a", 2)), added("b", 3), line("DELETED", obj("a", 4))]
    return Script(lists=[page(1, obj("a", 1))], watches=[stream(1, *changes, last)])


def fail(event):
    raise KeyError(brief(event))


async def fail_later(event):
    await trio.sleep(1)
    fail(event)


@pytest.mark.parametrize("source", ["watch", "subscription"])
async def test_each_event_goes_to_its_callback_once_and_in_order(autojump_clock, source):
    calls = []

    async def slowly(event):
        await trio.sleep(5)
        calls.append(f"update: {brief(event)}")

    async with script().configmaps() as configmaps:
        callbacks = {
            "on_add": lambda event: calls.append(f"add: {brief(event)}"),
            "on_update": slowly,
            "on_delete": lambda event: calls.append(f"delete: {brief(event)}"),
        }
        with trio.move_on_after(30):
            if source == "watch":
                await ktrio.dispatch(ktrio.watch(configmaps, markers=True), **callbacks)
            else:
                async with ktrio.open_informer(configmaps) as cache:
                    await ktrio.dispatch(cache.subscribe(), **callbacks)
    assert calls == [
        "add: ADDED a 1*",
        "update: MODIFIED a 2",
        "add: ADDED b 3",
        "delete: DELETED a 4",
    ]


@pytest.mark.parametrize("callback", [fail, fail_later])
async def test_a_callbacks_exception_propagates_and_ends_the_watch(autojump_clock, callback):
    async with script().configmaps() as configmaps:
        events = ktrio.watch(configmaps)
        with pytest.raises(KeyError, match="MODIFIED a 2"):
            await ktrio.dispatch(events, on_update=callback)
        await trio.testing.wait_all_tasks_blocked()
        assert not events.statistics().connected


@pytest.mark.parametrize("is_async", [False, True])
async def test_on_error_takes_the_callbacks_errors_but_not_the_streams(autojump_clock, is_async):
    taken = []

    def take(error, event):
        taken.append((type(error), brief(event)))

    async def take_later(error, event):
        await trio.sleep(1)
        take(error, event)

    async with script(error_event(400)).configmaps() as configmaps:
        on_error = take_later if is_async else take
        with pytest.raises(ktrio.BadRequest):
            await ktrio.dispatch(ktrio.watch(configmaps), on_add=fail_later, on_error=on_error)
    assert taken == [(KeyError, "ADDED a 1*"), (KeyError, "ADDED b 3")]


async def test_it_returns_when_a_channel_ends_and_refuses_what_cannot_be_called(autojump_clock):
    send, receive = trio.open_memory_channel(0)
    send.close()
    with trio.testing.assert_checkpoints():
        await ktrio.dispatch(receive, on_add=fail)
    with pytest.raises(TypeError, match="must be callable"):
        await ktrio.dispatch(receive, on_add="fail")
