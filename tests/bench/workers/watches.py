"""Watches without a cache: their memory, their resume tokens, and their cost while idle."""

import statistics
import time

import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap, Pod
from tests.bench.pods import name_of
from tests.bench.workers.meter import Meter


async def _receive(events, indexes):
    for index in indexes:
        assert (await anext(events)).object.metadata.name == name_of(index)


async def _warm_up(client, namespace, count):
    async with ktrio.watch(client.resource(Pod).in_namespace(namespace)) as events:
        await _receive(events, range(count))


async def tracking(warm_up, namespace, count):
    """Memory once `count` pods are known, and the cost of a resume token."""
    async with ktrio.connect() as client:
        await _warm_up(client, *warm_up)
        pods, meter = client.resource(Pod).in_namespace(namespace), Meter()
        async with ktrio.watch(pods) as events:
            await _receive(events, range(count))
            memory = meter.read()["memory"]
            costs = []
            for _ in range(5):
                began = time.process_time()
                token = events.resume_token()
                costs.append(time.process_time() - began)
        assert ktrio.watch(pods, resume=token).statistics().objects == count
    return {"memory": memory, "token": statistics.median(costs) / count}


async def stalled(warm_up, namespace, count, seconds):
    """Take one event, and leave the rest waiting."""
    async with ktrio.connect() as client:
        await _warm_up(client, *warm_up)
        meter = Meter()
        async with ktrio.watch(client.resource(Pod).in_namespace(namespace)) as events:
            await _receive(events, [0])
            figures = {}
            for moment in ("halfway", "end"):
                await trio.sleep(seconds / 2)
                figures[moment] = meter.read()["memory"]
            await _receive(events, range(1, count))
    return figures


async def idle(namespace, count, seconds, gets):
    async def get_latency():
        samples = []
        for _ in range(gets):
            began = time.perf_counter()
            await configmaps.get("fetched")
            samples.append(time.perf_counter() - began)
        return samples

    async def follow(watch, task_status):
        async with watch as events:
            while not events.statistics().connected:  # noqa: ASYNC110
                await trio.sleep(0.002)
            task_status.started()
            assert (await anext(events)).object.metadata.name == "awaited"

    def connections():
        return [watch.statistics().connections for watch in watches]

    async with ktrio.connect(namespace=namespace) as client:
        configmaps = client.resource(ConfigMap)
        await configmaps.create({"metadata": {"name": "fetched"}})
        await get_latency()  # the warm-up
        alone = await get_latency()
        opening = Meter()
        watches = [ktrio.watch(configmaps.with_name("awaited")) for _ in range(count)]
        async with trio.open_nursery() as nursery:
            for watch in watches:
                await nursery.start(follow, watch)
            memory, before, meter = opening.read()["memory"], connections(), Meter()
            await trio.sleep(seconds)
            spent, after = meter.read(), connections()
            crowded = await get_latency()
            # The nursery ends only if every watch is still alive to see this.
            await configmaps.create({"metadata": {"name": "awaited"}})
        await trio.sleep(seconds / 50)  # for the server to finish closing them
        alone += await get_latency()
    return {
        "busy": spent["cpu"] / spent["wall"],
        "reconnects": sum(after) - sum(before),
        "memory": memory / count,
        "alone": statistics.median(alone),
        "crowded": statistics.median(crowded),
    }
