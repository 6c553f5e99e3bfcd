"""Cancellation, errors, callbacks and lifetimes, against a scripted server."""

# ruff: noqa: SIM117

import _thread
import asyncio
import contextvars
import logging
import threading
import time
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import httpx
import pytest
import trio

import ktrio
from ktrio import aio, blocking
from ktrio.models.core_v1 import ConfigMap, Pod
from tests.doors.common import CONFIG, PATIENCE, name_of, on_asyncio, scripted, trio_threads, until
from tests.scripted import HANG, Script, added, error_event, obj, page, refusal, reply, stream

WEB = {"apiVersion": "v1", "kind": "ConfigMap", **obj("web", 1)}


class Server(Script):
    """Has the ConfigMap `web`, and never answers about `hang`."""

    def __init__(self, **answers):
        super().__init__(**{"lists": [page(1, obj("web", 1))], **answers})
        self.hanging, self.cancelled = threading.Event(), threading.Event()

    async def handle_async_request(self, request):
        if request.url.path.endswith("/hang"):
            self.hanging.set()
            try:
                await trio.sleep_forever()
            finally:
                self.cancelled.set()
        if request.url.path.endswith("/web"):
            return reply(200, WEB)()
        return await super().handle_async_request(request)


@pytest.fixture
def server():
    return Server()


@pytest.fixture
def configmaps(server):
    with scripted(server) as client:
        yield client.resource(ConfigMap)


def test_ctrl_c_cancels_the_call_before_it_is_raised(server, configmaps):
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: server.hanging.wait(PATIENCE) and _thread.interrupt_main())
        with pytest.raises(KeyboardInterrupt):
            configmaps.get("hang")
    assert server.cancelled.is_set()
    assert configmaps.get("web").metadata.name == "web"


def test_cancelling_a_task_cancels_its_call(server):
    async def test(configmaps):
        task = asyncio.create_task(configmaps.get("hang"))
        await asyncio.to_thread(server.hanging.wait, PATIENCE)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
        assert server.cancelled.is_set()
        assert (await configmaps.get("web")).metadata.name == "web"

    on_asyncio(server, test)


def test_a_timeout_says_what_was_awaited(server, configmaps):
    with pytest.raises(TimeoutError, match=r"wait_for timed out after 0.2 s; .*still waiting"):
        blocking.wait_for(configmaps, "web", lambda _: False, timeout=0.2)

    async def test(configmaps):
        async def condition(_):
            timeout.reschedule(0)

        with pytest.raises(TimeoutError) as caught:
            async with asyncio.timeout(None) as timeout:
                await aio.wait_for(configmaps, "web", condition)
        assert "ConfigMap ns/web exists" in "".join(traceback.format_exception(caught.value))

    on_asyncio(server, test)


@pytest.mark.parametrize("timeout", [0, -1, "1", float("nan")])
def test_a_bad_timeout_is_refused(configmaps, timeout):
    with pytest.raises(ValueError, match="timeout must be"):
        blocking.watch(configmaps, timeout=timeout)
    with pytest.raises(ValueError, match="timeout must be"):
        blocking.wait_for(configmaps, "web", bool, timeout=timeout)


def test_a_timeout_ends_a_loop_and_fails_next(configmaps):
    with blocking.watch(configmaps, timeout=0.05) as events:
        until(lambda: events.statistics().lists)
        received = []
        until(lambda: received.extend(events) or received)
        assert [name_of(event) for event in received] == ["web"]
        assert list(events) == []
        with pytest.raises(TimeoutError, match=r"nothing came from the watch in 0\.05 s"):
            next(events)


def test_a_timeout_too_short_for_any_wait_still_lets_events_through(configmaps):
    def has_event():
        with suppress(TimeoutError):
            return next(events)

    events = blocking.watch(configmaps, timeout=1e-9)
    until(has_event)


def test_a_page_is_asked_for_again_after_an_error():
    pages = [page(5, obj("a", 1), token="more"), refusal(403), page(5, obj("b", 2))]

    async def test(configmaps):
        pages = configmaps.pages(size=2)
        assert len(await anext(pages)) == 1
        with pytest.raises(ktrio.Forbidden):
            await anext(pages)
        assert [each.metadata.name async for page in pages for each in page] == ["b"]

    on_asyncio(Script(lists=pages), test)


def test_opening_may_time_out():
    with scripted(Script(lists=[HANG])) as client:
        with pytest.raises(TimeoutError, match="open_informer timed out"):
            blocking.open_informer(client.resource(ConfigMap), timeout=0.05)


def test_an_error_is_itself_and_its_traceback_has_both_threads():
    with scripted(Script(lists=[refusal(403)])) as client:
        with pytest.raises(ktrio.Forbidden) as caught:
            client.resource(ConfigMap).list()
    functions = [frame.name for frame in traceback.extract_tb(caught.tb)]
    assert functions[0].startswith("test_an_error")
    assert "list_all" in functions
    assert caught.value.__context__ is None


def test_a_watch_fails_after_the_events_before_it():
    def script():
        return Script(watches=[stream(added("a", 2) + added("b", 3) + error_event(400))])

    notices = []
    with scripted(script()) as client:
        with blocking.watch(client.resource(ConfigMap), on_notice=notices.append) as events:
            assert [name_of(event) for event in islice(events, 2)] == ["a", "b"]
            for _ in range(2):
                with pytest.raises(ktrio.BadRequest):
                    next(events)
            assert [type(notice).__name__ for notice in notices[-2:]] == ["GaveUp", "Stopped"]

    async def test(configmaps):
        events = aio.watch(configmaps)
        assert [name_of(await anext(events)) for _ in range(2)] == ["a", "b"]
        with pytest.raises(ktrio.BadRequest):
            await anext(events)

    on_asyncio(script(), test)


def test_a_block_that_reads_nothing_still_hears_of_the_error():
    with scripted(Script(lists=[refusal(403)])) as client:
        with pytest.raises(ktrio.Forbidden), blocking.watch(client.resource(ConfigMap)):
            pass


def test_a_failed_informer_raises_its_own_error():
    def script():
        return Script(watches=[stream(0.05, error_event(400))])

    with scripted(script()) as client, pytest.raises(ktrio.BadRequest):
        with blocking.open_informer(client.resource(ConfigMap)) as informer:
            list(informer.subscribe())

    async def test(configmaps):
        with pytest.raises(ktrio.BadRequest):
            async with aio.open_informer(configmaps) as informer:
                await anext(informer.subscribe())

    on_asyncio(script(), test)


def test_a_warning_points_at_the_callers_line():
    def script():
        return Script(lists=[reply(200, WEB, warning='299 - "too old"')])

    with pytest.warns(ktrio.ApiWarning, match="too old") as caught, scripted(script()) as client:
        client.resource(ConfigMap).get("web")

    async def test(configmaps):
        await configmaps.get("web")

    with pytest.warns(ktrio.ApiWarning) as also:
        on_asyncio(script(), test)
    assert [warning.filename for warning in [*caught, *also]] == [__file__] * 2
    with warnings.catch_warnings(action="error"), scripted(script()) as client:
        with pytest.raises(ktrio.ApiWarning):
            client.resource(ConfigMap).get("web")


def callback_uses(door):
    """Each passes its second argument to a door. The first is a collection."""

    def informer(option, shape=lambda function: function):
        def use(configmaps, function):
            opened = door.open_informer(configmaps, **{option: shape(function)})
            return opened.close() if door is blocking else enter_and_leave(opened)

        return use

    async def enter_and_leave(block):
        async with block:
            pass

    return {
        "change": lambda c, f: c.update("web", f),
        "condition": lambda c, f: door.wait_for(c, "web", lambda x: f(x) or True),
        "on_notice": lambda c, f: door.wait_for(c, "web", bool, on_notice=f),
        "transform": informer("transform"),
        "indexes": informer("indexes", lambda f: {"i": lambda x: f(x) or []}),
    }


@pytest.mark.parametrize("name", callback_uses(blocking))
def test_a_callback_may_block_and_call_the_client(configmaps, name):
    inside, release, got = threading.Event(), threading.Event(), []

    def callback(_):
        got.append(configmaps.get("web").metadata.name)
        inside.set()
        assert release.wait(PATIENCE)

    with ThreadPoolExecutor() as pool:
        using = pool.submit(callback_uses(blocking)[name], configmaps, callback)
        assert inside.wait(PATIENCE)
        assert name_of(next(blocking.watch(configmaps))) == "web"
        assert not using.done()
        release.set()
        using.result()
    assert set(got) == {"web"}


@pytest.mark.parametrize("name", callback_uses(aio))
def test_a_callback_that_blocks_does_not_stall_asyncio(server, name):
    inside, release = threading.Event(), threading.Event()

    def callback(_):
        inside.set()
        assert release.wait(PATIENCE)

    async def test(configmaps):
        using = asyncio.create_task(callback_uses(aio)[name](configmaps, callback))
        assert await asyncio.to_thread(inside.wait, PATIENCE)
        await configmaps.get("web")
        assert not using.done()
        release.set()
        await using

    on_asyncio(server, test)


@pytest.mark.parametrize("name", callback_uses(blocking))
def test_what_a_callback_raises_reaches_the_caller(server, configmaps, name):
    def callback(_):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        callback_uses(blocking)[name](configmaps, callback)
    with pytest.raises(ZeroDivisionError):
        on_asyncio(server, lambda configmaps: callback_uses(aio)[name](configmaps, callback))


def test_an_error_of_on_notice_ends_a_watch(configmaps):
    with pytest.raises(ZeroDivisionError):
        list(blocking.watch(configmaps, on_notice=lambda notice: 1 / 0))


def test_on_notice_may_close_its_watch(configmaps):
    def on_notice(notice):
        if isinstance(notice, ktrio.notices.Connected):
            events.close()

    events = blocking.watch(configmaps, on_notice=on_notice)
    with pytest.raises(trio.ClosedResourceError, match="the watch is closed"):
        list(events)


def test_the_callbacks_of_a_call_run_in_its_thread_or_task(server, configmaps):
    found = []
    configmaps.update("web", lambda _: found.append(threading.current_thread()))
    assert found == [threading.current_thread()]

    async def test(configmaps):
        async def change(_):
            await configmaps.get("web")
            found.append(asyncio.current_task())

        await configmaps.update("web", change)
        await configmaps.update("web", lambda current: change(current))
        assert found[1:] == [asyncio.current_task()] * 2

    on_asyncio(server, test)


def test_an_async_callback_is_refused_where_nothing_awaits_it(configmaps):
    async def callback(_):
        pass

    with pytest.raises(TypeError, match="plain functions"):
        configmaps.update("web", callback)
    with pytest.raises(ValueError, match="plain function"):
        blocking.watch(configmaps, on_notice=callback)


def test_the_callers_context_variables_reach_the_request():
    variable, seen = contextvars.ContextVar("request"), []

    def answer(request):
        seen.append(variable.get())
        return httpx.Response(200, json=WEB)

    with scripted(httpx.MockTransport(answer)) as client:
        variable.set(7)
        client.resource(ConfigMap).get("web")
    assert seen == [7]


def test_a_call_from_the_clients_own_thread_is_refused(configmaps, caplog):
    errors = []

    class Handler(logging.Handler):
        def emit(self, record):
            try:
                configmaps.get("web")
            except RuntimeError as error:
                errors.append(str(error))

    caplog.set_level(logging.DEBUG, "ktrio")
    logging.getLogger("ktrio").addHandler(handler := Handler())
    try:
        blocking.wait_for(configmaps, "web", bool)
    finally:
        logging.getLogger("ktrio").removeHandler(handler)
    assert "its own thread" in errors[0]


def test_many_threads_share_a_client(configmaps):
    with ThreadPoolExecutor(100) as pool:
        names = list(pool.map(lambda _: configmaps.get("web").metadata.name, range(500)))
    assert names == ["web"] * 500


def test_closing_a_client_ends_its_calls_and_its_thread(server):
    before = trio_threads()
    with ThreadPoolExecutor() as pool:
        with scripted(server) as client:
            configmaps = client.resource(ConfigMap)
            informer, events = blocking.open_informer(configmaps), blocking.watch(configmaps)
            next(events)
            calls = [pool.submit(configmaps.get, "hang"), pool.submit(next, events)]
            assert server.hanging.wait(PATIENCE)
        assert trio_threads() <= before
        calls += [pool.submit(configmaps.list), pool.submit(informer.list)]
        calls += [pool.submit(next, blocking.watch(configmaps))]
        for call in calls:
            assert isinstance(call.exception(), trio.ClosedResourceError)
    for each in (events, informer, client):
        each.close()


def test_what_nothing_refers_to_is_closed(server):
    before, notices = trio_threads(), []
    configmaps = scripted(server).resource(ConfigMap)
    for _ in blocking.watch(configmaps, on_notice=notices.append):
        break
    until(lambda: isinstance(notices[-1], ktrio.notices.Stopped))
    events = blocking.open_informer(configmaps).subscribe()
    del configmaps
    assert name_of(next(events)) == "web"
    del events
    until(lambda: trio_threads() <= before)


def test_a_failed_connect_leaves_no_thread(tmp_path):
    before = trio_threads()
    with pytest.raises(ktrio.ConfigError):
        blocking.connect(tmp_path / "missing")
    until(lambda: trio_threads() <= before)


def test_last_contact_is_a_monotonic_time(configmaps):
    began = time.monotonic()
    with blocking.open_informer(configmaps) as informer:
        assert began <= informer.statistics().last_contact <= time.monotonic()


def test_collections_are_values(configmaps):
    assert len({configmaps.with_label("a"), configmaps.with_label("a"), configmaps}) == 2
    assert repr(configmaps) == "<ktrio.blocking.Collection configmaps in ns>"


def test_a_collection_of_another_door_is_refused(configmaps):
    with pytest.raises(ValueError, match=r"ktrio\.aio\.connect\(\), not <ktrio\.blocking\.Coll"):
        aio.watch(configmaps)
    with pytest.raises(ValueError, match=r"ktrio\.blocking\.connect\(\), not the class Pod"):
        blocking.watch(Pod)


TRIO_CALLS = {
    "connect": lambda client: ktrio.connect(CONFIG).__aenter__(),
    "get": lambda client: client.resource(Pod).get("web"),
    "by name": lambda client: client.resource("pods").list(),
    "resolve": lambda client: client.resource(Pod).resolve(),
    "raw": lambda client: client.raw("GET", "/version"),
    "watch": lambda client: ktrio.watch(client.resource(Pod)).__aenter__(),
    "logs": lambda client: anext(aiter(ktrio.logs(client.resource(Pod)))),
    "wait_for": lambda client: ktrio.wait_for(client.resource(Pod), "web", bool),
    "informer": lambda client: ktrio.open_informer(client.resource(Pod)).__aenter__(),
    "run_exec": lambda client: ktrio.run_exec(client.resource(Pod), "web", ["ls"], container="c"),
    "forward_port": lambda client: ktrio.forward_port(client.resource(Pod), "web", 80),
    "apply_all": lambda client: ktrio.apply_all(client, [WEB]),
    "deploy": lambda client: ktrio.deploy(client, [WEB], name="shop"),
}


@pytest.mark.parametrize("name", TRIO_CALLS)
async def test_a_trio_call_under_asyncio_names_the_door(name):
    async def main():
        await TRIO_CALLS[name](client)

    async with Script().connect() as client:
        with pytest.raises(RuntimeError, match=r"ktrio\.aio"):
            await trio.to_thread.run_sync(asyncio.run, main())
