"""Interrupts, timeouts and cancellations at any moment lose no event, and repeat none."""

import asyncio
import gc
import random
import signal
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import trio

import ktrio
from ktrio._watch._token import decode_tokens
from ktrio.models.core_v1 import ConfigMap
from tests.doors.common import name_of, on_asyncio, scripted, until
from tests.scripted import HANG, Script, added, bookmark, brief, obj, page, stream

COUNT = 10_000
NAMES = [f"c{n}" for n in range(COUNT)]


def bursts(seed):
    """Version 2 + 2n is an event, and the odd ones are bookmarks. There are lulls for timeouts."""
    rng, steps, chunk = random.Random(seed), [], b""
    for n, name in enumerate(NAMES):
        chunk += added(name, 2 + 2 * n) + (bookmark(3 + 2 * n) if rng.random() < 0.01 else b"")
        if rng.random() < 0.02:
            steps, chunk = [*steps, chunk, rng.choice([0, 0, 0.01])], b""
    return Script(watches=[stream(*steps, chunk, HANG)])


def check_token(events, received):
    [token] = decode_tokens(events.resume_token())
    assert len(token.position.objects) == len(received)
    if received:
        assert int(events.resource_version) // 2 == len(received)


def interrupt_after(steps):
    """Raise KeyboardInterrupt where Python would: as a function starts, or one in C returns."""

    def profile(_, event, argument):
        nonlocal steps
        steps -= event in ("call", "c_return")
        if steps <= 0 and event in ("call", "c_return"):
            raise KeyboardInterrupt

    sys.setprofile(profile)


@pytest.fixture
def _no_collector():
    """An interrupt that hits the finalizer of another test's garbage would be swallowed."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("_no_collector")
@pytest.mark.parametrize("timeout", [None, 0.002])
def test_interrupts_at_every_kind_of_step_and_timeouts(timeout):
    rng, received, seen = random.Random(1), [], Counter()
    with scripted(bursts(1)) as client:
        events = ktrio.blocking.watch(client.resource(ConfigMap), timeout=timeout)
        while len(received) < COUNT:
            try:
                interrupt_after(rng.randint(1, 150))
                for event in events:
                    received.append(event)
                    if len(received) == COUNT:
                        break
                sys.setprofile(None)
                seen["timeout"] += 1
            except KeyboardInterrupt:
                seen["interrupt"] += 1
            if rng.random() < 0.3:
                with suppress(KeyboardInterrupt):  # taking a token may be interrupted too
                    interrupt_after(rng.randint(1, 40))
                    events.resume_token()
                    sys.setprofile(None)
                check_token(events, received)
    assert [name_of(event) for event in received] == NAMES
    assert seen["interrupt"] > 100
    assert timeout is None or seen["timeout"] > 10


@pytest.mark.usefixtures("_no_collector")
def test_real_signals():
    rng, received, hits, armed, done = random.Random(2), [], 0, False, threading.Event()

    def handler(*_):
        nonlocal armed
        if armed:
            armed = False
            raise KeyboardInterrupt

    def press_ctrl_c():
        while not done.wait(rng.random() / 500):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, handler)
    with scripted(bursts(2)) as client, ThreadPoolExecutor() as pool:
        events = ktrio.blocking.watch(client.resource(ConfigMap))
        pressing = pool.submit(press_ctrl_c)
        try:
            while len(received) < COUNT:
                try:
                    armed = True
                    for event in events:
                        received.append(event)
                        if len(received) == COUNT:
                            break
                    armed = False
                except KeyboardInterrupt:
                    hits += 1
        finally:
            armed = False
            done.set()
            pressing.result()
            signal.signal(signal.SIGINT, before)
        check_token(events, received)
    assert [name_of(event) for event in received] == NAMES
    assert hits > 10


def test_timeouts_and_cancellations_under_asyncio():
    rng, received, seen = random.Random(3), [], Counter()

    async def take(events, most):
        async for event in events:
            received.append(event)
            if len(received) == COUNT or (most := most - 1) == 0:
                break

    async def by_timeout(events):
        async with asyncio.timeout(rng.choice([0, 0.0001, 0.001])):
            await take(events, 20)

    async def by_wait_for(events):
        received.append(await asyncio.wait_for(anext(events), rng.choice([0, 0.0001, 0.001])))

    async def by_cancel(events):
        task = asyncio.create_task(take(events, 20))
        for _ in range(2):  # the second may hit the wait for the first to take effect
            for _ in range(rng.randrange(5)):
                await asyncio.sleep(0)
            task.cancel()
        await asyncio.wait([task])
        if task.cancelled():
            raise TimeoutError

    async def test(configmaps):
        async with ktrio.aio.watch(configmaps) as events:
            while len(received) < COUNT:
                way = rng.choice([by_timeout, by_wait_for, by_cancel])
                try:
                    await way(events)
                except TimeoutError:
                    seen[way] += 1
                    if rng.random() < 0.1:
                        check_token(events, received)

    on_asyncio(bursts(3), test)
    assert [name_of(event) for event in received] == NAMES
    assert len(seen) == 3
    assert min(seen.values()) > 10


def test_threads_that_share_a_watch_get_each_event_once():
    received = []

    def consume(events):
        with suppress(trio.ClosedResourceError):
            for event in events:
                received.append(name_of(event))

    with ThreadPoolExecutor(4) as pool, scripted(bursts(4)) as client:
        with ktrio.blocking.watch(client.resource(ConfigMap)) as events:
            consumers = [pool.submit(consume, events) for _ in range(4)]
            until(lambda: len(received) >= COUNT)
        assert [consumer.result() for consumer in consumers] == [None] * 4
    assert sorted(received) == sorted(NAMES)


@pytest.mark.parametrize("markers", [False, True])
@pytest.mark.parametrize("namespaces", [["ns"], ["ns", "other"]])
async def test_each_token_is_the_one_that_trio_gives(markers, namespaces):
    """With the other namespace silent, so that the order is fixed."""

    def script():
        class ByNamespace(Script):
            async def handle_async_request(self, request):
                if "/other/" in request.url.path:
                    return await other.handle_async_request(request)
                return await super().handle_async_request(request)

        other = Script(lists=[HANG])
        listed = page(4, obj("a", 2), obj("b", 3))
        changes = stream(added("c", 5) + bookmark(6) + added("d", 7) + added("e", 8), HANG)
        return ByNamespace(lists=[listed], watches=[changes])

    def step(events, event):
        tokens = decode_tokens(events.resume_token())
        return isinstance(event, ktrio.Event) and (brief(event), events.resource_version, tokens)

    def is_last(event):
        return isinstance(event, ktrio.Event) and name_of(event) == "e"

    expected, found = [], []
    async with script().configmaps() as configmaps:
        events = ktrio.watch(configmaps.in_namespaces(*namespaces), markers=markers)
        async for event in events:
            expected.append(step(events, event))
            if is_last(event):
                break
    with scripted(script()) as client:
        configmaps = client.resource(ConfigMap).in_namespaces(*namespaces)
        events = ktrio.blocking.watch(configmaps, markers=markers)
        for event in events:
            found.append(step(events, event))
            if is_last(event):
                break
    assert [each for each in found if each] == [each for each in expected if each]
    assert len(found) == len(expected) >= 5


def test_a_token_outlives_the_client_and_leaves_out_what_was_only_buffered():
    with scripted(bursts(5)) as client, ktrio.blocking.watch(client.resource(ConfigMap)) as events:
        received = [next(events) for _ in range(3)]
        until(lambda: events.statistics().buffered > 0)
    check_token(events, received)


@pytest.mark.parametrize("size", [0, 1, 16])
def test_a_consumer_that_stops_holds_up_the_reading(size):
    script = Script(watches=[stream(*(added(name, 2 + n) for n, name in enumerate(NAMES)), HANG)])
    with scripted(script) as client:
        events = ktrio.blocking.watch(client.resource(ConfigMap), max_buffer_size=size)
        assert name_of(next(events)) == "c0"
        for _ in range(50):  # each gives the watch's task several turns
            client.resource(ConfigMap).list()
        assert events.statistics().added <= 2 * size + 3
        assert [name_of(next(events)) for _ in range(99)] == NAMES[1:100]
