"""Fill a cache of pods, and keep it up to date."""

import trio

from tests.bench.pods import name_of
from tests.bench.workers.meter import Meter, resident

# ktrio and lightkube are imported inside the jobs, so that a process holds one client only.


def _check(pods, count):
    assert sorted(pod.metadata.name for pod in pods) == sorted(map(name_of, range(count)))


async def sync_ktrio(warm_up, namespace, count, **options):
    import ktrio
    from ktrio.models.core_v1 import Pod

    async with ktrio.connect() as client:
        async with ktrio.open_informer(client.resource(Pod).in_namespace(warm_up), **options):
            pass
        pods, meter = client.resource(Pod).in_namespace(namespace), Meter()
        async with ktrio.open_informer(pods, **options) as cache:
            figures = meter.read()
            _check(cache.list(), count)
            names, meter = list(map(name_of, range(count))), Meter()
            for name in names:
                assert cache.get(name).status.phase
    return figures | {"get": meter.read()["cpu"] / count}


async def sync_lightkube(warm_up, namespace, count):
    from lightkube import AsyncClient
    from lightkube.resources.core_v1 import Pod

    client = AsyncClient()
    for name in (warm_up, namespace):
        meter = Meter()
        cache = {pod.metadata.name: pod async for pod in client.list(Pod, namespace=name)}
    figures = meter.read()
    _check(cache.values(), count)
    await client.close()
    return figures


async def _change(client, cache, action, count):
    """Have the replay server make a change, and wait until the cache shows it."""
    path = f"/replay/{cache.collection.namespace}"
    reply = await client.raw("POST", path, params={action: str(count)})
    # Polled, since a subscriber would add its own cost.
    while cache.resource_version != str(reply.json()["version"]):  # noqa: ASYNC110
        await trio.sleep(0.02)


async def reconcile(warm_up, namespace, count):
    import ktrio
    from ktrio.models.core_v1 import Pod

    async def run(namespace, count):
        seen, figures = [], {}

        async def nothing(pod):
            seen.append(None)
            if len(seen) == count:
                figures.update(meter.read())
                scope.cancel()

        with trio.CancelScope() as scope:
            meter = Meter()
            await ktrio.run_controller(client.resource(Pod).in_namespace(namespace), nothing)
        return figures

    async with ktrio.connect() as client:
        await run(warm_up, 2)
        return await run(namespace, count)


async def churn(namespace, count, steps, events, **options):
    """Resident memory after each of `steps` batches of changes, deletions and new pods."""
    import ktrio
    from ktrio.models.core_v1 import Pod

    async with ktrio.connect(namespace=namespace) as client:
        memory = []
        async with ktrio.open_informer(client.resource(Pod), **options) as cache:
            for _ in range(steps):
                await _change(client, cache, "modify", events // steps // 2)
                await _change(client, cache, "replace", events // steps // 4)
                memory.append(resident())
            seen = cache.statistics()
            assert (len(cache), seen.lists) == (count, 1)
            assert seen.added + seen.modified + seen.deleted == count + events
    return memory


async def life(warm_up, namespace, count, updates):
    """An informer's sync, a relist with few changes, updates, and a relist with all changed."""
    import ktrio
    from ktrio.models.core_v1 import Pod

    async def after(action, changes):
        """The cost of catching up with a change on the replay server."""
        meter = Meter()
        await _change(client, cache, action, changes)
        return meter.read()

    async with ktrio.connect() as client:
        async with ktrio.open_informer(client.resource(Pod).in_namespace(warm_up)):
            pass
        pods, whole = client.resource(Pod).in_namespace(namespace), Meter()
        async with ktrio.open_informer(pods) as cache:
            synced = whole.read()
            few = max(1, count // 100)
            relisted = await after("modify_and_expire", few)
            peak_few = whole.read()["peak"]
            updated = await after("modify", updates)
            all_changed = await after("modify_and_expire", count)
            peak_all = whole.read()["peak"]
            seen = cache.statistics()
            assert (seen.added, seen.modified, seen.lists) == (count, few + updates + count, 3)
            _check(cache.list(), count)
    return {
        "sync": synced["cpu"] / count,
        "relist": relisted["cpu"] / count,
        "relist_all": all_changed["cpu"] / count,
        "update": updated["cpu"] / updates,
        "steady": synced["memory"],
        "peak_few": peak_few,
        "peak_all": peak_all,
    }
