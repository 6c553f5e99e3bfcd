"""Fill a cache of pods, and keep it up to date."""

import trio

from tests.bench.pods import name_of
from tests.bench.workers.meter import Meter

# ktrio and lightkube are imported inside the jobs, so that a process holds one client only.


def _check(pods, count):
    assert sorted(pod.metadata.name for pod in pods) == [name_of(i) for i in range(count)]


async def sync_ktrio(warm_up, namespace, count, streaming_list=None):
    import ktrio
    from ktrio.models.core_v1 import Pod

    options = {} if streaming_list is None else {"streaming_list": streaming_list}
    async with ktrio.connect() as client:
        async with ktrio.open_informer(client.resource(Pod).in_namespace(warm_up), **options):
            pass
        pods, meter = client.resource(Pod).in_namespace(namespace), Meter()
        async with ktrio.open_informer(pods, **options) as cache:
            figures = meter.read()
            _check(cache.list(), count)
    return figures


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


async def life(warm_up, namespace, count, updates):
    """An informer's sync, a relist with few changes, updates, and a relist with all changed."""
    import ktrio
    from ktrio.models.core_v1 import Pod

    async def after(action, changes):
        """The cost of catching up with a change on the replay server."""
        meter = Meter()
        reply = await client.raw("POST", f"/replay/{namespace}", params={action: str(changes)})
        # Polled, since a subscriber would add its own cost.
        while cache.resource_version != str(reply.json()["version"]):  # noqa: ASYNC110
            await trio.sleep(0.02)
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
            await after("modify_and_expire", count)
            peak_all = whole.read()["peak"]
            seen = cache.statistics()
            assert (seen.added, seen.modified, seen.lists) == (count, few + updates + count, 3)
            _check(cache.list(), count)
    return {
        "sync": synced["cpu"] / count,
        "relist": relisted["cpu"] / count,
        "update": updated["cpu"] / updates,
        "steady": synced["memory"],
        "peak_few": peak_few,
        "peak_all": peak_all,
    }
