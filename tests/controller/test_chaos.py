"""Objects that are made, edited and deleted at random, under faults and changes of leader."""

import random
import uuid
from collections import Counter

import trio

import ktrio
from ktrio._controller._status import StatusKeeper
from ktrio.models.core_v1 import Secret
from tests.controller.databases import Database, define_databases
from tests.controller.support import PATIENCE, eventually


class Cloud:
    def __init__(self):
        self.disks, self.made = set(), Counter()

    async def make(self, uid):
        self.made[uid] += 1
        self.disks.add(disk := uuid.uuid4().hex)
        await trio.sleep(0.02)
        return disk


async def operate(client, cloud):
    """As a user would write it."""
    databases, secrets = client.resource(Database), client.resource(Secret)

    async def reconcile(db):
        if not db.status.disk:
            db.status.disk = await cloud.make(db.metadata.uid)
            await databases.replace(db, subresource="status")
        if db.spec.size == 2:
            async with ktrio.children(db, secrets) as children:
                await children.ensure({"metadata": {"name": db.metadata.name}})

    async def cleanup(db):
        cloud.disks.discard(db.status.disk)

    options = {"finalizer": "example.com/disk", "cleanup": cleanup, "owns": [secrets]}
    await ktrio.run_controller(databases, reconcile, workers=32, grace_period=PATIENCE, **options)


async def run_chaos(client, proxy, count):
    """Returns the cloud, once every object has gone and the third leader has stopped."""
    databases, cloud, chance = await define_databases(client), Cloud(), random.Random(1)
    numbers, terms, begun = iter(range(count)), [], 0

    async def live(number):
        db = await databases.create({"metadata": {"name": f"d{number}"}})
        if chance.random() < 0.2:
            await trio.sleep(chance.uniform(0, 0.02))
        else:
            # Or a slow machine would see most objects go before their first call.
            await eventually_soon(lambda: cloud.made[db.metadata.uid])
            await trio.sleep(chance.uniform(0, 0.04))
            if chance.random() < 0.7:
                edit = {"spec": {"size": chance.randint(2, 8)}}
                await databases.patch_merge(db, edit)
                await trio.sleep(chance.uniform(0, 0.3))
        await databases.delete(db)

    async def user():
        nonlocal begun
        for number in numbers:
            begun += 1
            if begun in (count // 3, 2 * count // 3):
                terms[-1].cancel()
            if begun % 100 == 50:
                proxy.cut()
            if begun % 40 == 0:
                proxy.delay_watches(chance.choice([0, 0, 0.05, 0.3]))
            await live(number)

    async def replica():
        options = {"namespace": client.namespace, "field_manager": "operator"}
        timings = {"lease_duration": PATIENCE + 1, "renew_deadline": PATIENCE, "retry_period": 0.3}
        async with ktrio.connect(proxy.kubeconfig, **options) as operator:
            with trio.CancelScope() as scope:
                async with ktrio.lead(client, "operator", **timings):
                    terms.append(scope)
                    await operate(operator, cloud)

    async def all_are_gone():
        return len(terms) == 3 and not await databases.metadata_only().list()

    async with trio.open_nursery() as replicas:
        for _ in range(3):
            replicas.start_soon(replica)
        await eventually_soon(lambda: terms)
        async with trio.open_nursery() as users:
            for _ in range(min(48, count // 8)):
                users.start_soon(user)
        await eventually(all_are_gone)
        terms[-1].cancel()
    return cloud


async def eventually_soon(check):
    with trio.fail_after(PATIENCE):
        while not check():  # noqa: ASYNC110
            await trio.sleep(0.01)


async def test_objects_make_no_disk_twice_and_leave_none(node_client, node_proxy, sized):
    count = sized(300, 1500)  # the next test shows that 120 are enough to meet the race
    cloud = await run_chaos(node_client, node_proxy, count)
    assert ([uid for uid, made in cloud.made.items() if made > 1], cloud.disks) == ([], set())
    assert cloud.made.total() > sized(210, 1100)

    async def children_are_collected():
        return not await node_client.resource(Secret).metadata_only().list()

    await eventually(children_are_collected)


async def test_without_the_care_for_the_status_they_do(node_client, node_proxy, monkeypatch):
    monkeypatch.setattr(StatusKeeper, "write", lambda self, call, send: send(call))
    cloud = await run_chaos(node_client, node_proxy, 120)
    assert max(cloud.made.values()) > 1
    assert cloud.disks
