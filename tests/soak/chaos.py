"""Rounds of random writes and faults, each ended by comparing everything with a fresh list."""

import gc
import itertools
import os
import random
from collections import Counter
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import attrs
import trio

import ktrio
from ktrio import notices
from ktrio.models.core_v1 import ConfigMap
from tests.real import all_tasks
from tests.soak.folding import Fold, identity

COLORS = ["red", "green", "blue", None]
RIGHTS = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]}]
INDEXES = {
    "color": lambda c: [c.metadata.labels.get("color")],
    "labels": lambda c: list(c.metadata.labels),
}
WATCH = {"idle_timeout": 2.0, "retry": ktrio.Retry(initial_delay=0.05, max_delay=0.5)}
FAULTS = ["cut", "cut mid-event", "close", "stall", "refuse", "black hole", "429", "502", "410"]
#: Only reached if something hangs.
PATIENCE = 120


@attrs.frozen(kw_only=True)
class Plan:
    seed: int
    #: The run ends once it has had all three.
    events: int
    reconnects: int
    rounds: int = 1
    #: More than a page of 500, so that faults land between pages too.
    names: int = 900
    writes_per_round: int = 600
    rounds_per_restart: int = 6


@attrs.frozen
class Usage:
    tasks: int
    sockets: int
    #: Objects that the garbage collector tracks.
    objects: int
    resident_mb: float


def measure():
    gc.collect()
    sockets = 0
    for descriptor in os.listdir("/dev/fd"):
        with suppress(OSError):  # the listing's own is closed by now
            sockets += Path("/dev/fd", descriptor).is_socket()
    statm = Path("/proc/self/statm")
    pages = int(statm.read_text().split()[1]) if statm.exists() else 0
    resident = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
    return Usage(len(all_tasks()), sockets, len(gc.get_objects()), resident)


def drop_managed_fields(obj):
    obj.metadata.managed_fields = None


#: Each informer's selection, and its options.
VARIANTS = [
    (lambda c: c, {}),
    (lambda c: c.with_label("color"), {"transform": drop_managed_fields, "resync_interval": 7}),
    (lambda c: c.metadata_only(), {"relist_interval": 11}),
    (lambda c: c, {"streaming_list": True}),
]


class Subscriber:
    def __init__(self, cache, *, slow):
        self.fold = Fold()
        self.events = cache.subscribe(max_buffer_size=8 if slow else 1024)
        self.scope = trio.CancelScope()
        self.pause = 0.0
        self.slow = slow

    async def run(self, task_status):
        with self.scope:
            async with self.events:
                task_status.started()
                async for event in self.events:
                    self.fold.apply(event)
                    if self.slow:
                        await trio.sleep(self.pause)


@attrs.define
class Observer:
    cache: ktrio.Informer
    #: The same selection, past the proxy.
    direct: ktrio.Collection
    transform: object
    subscribers: list = attrs.Factory(list)

    def has_caught_up(self, sentinel):
        name = sentinel.metadata.name
        return identity(self.cache.get(name)) == identity(sentinel) and not any(
            subscriber.events.statistics().backlog for subscriber in self.subscribers
        )

    async def compare(self):
        listed = await self.direct.list()
        for obj in listed if self.transform else ():
            self.transform(obj)
        expected = by_name(listed)
        assert by_name(self.cache.list()) == expected
        assert len(self.cache) == len(expected)
        for index, indexer in INDEXES.items():
            for value in [*filter(None, COLORS), "color", "shape"]:
                matching = by_name(obj for obj in listed if value in indexer(obj))
                assert by_name(self.cache.by_index(index, value)) == matching, (index, value)
        for subscriber in self.subscribers:
            assert by_name(subscriber.fold.objects.values()) == expected


def by_name(objects):
    return {obj.metadata.name: obj for obj in objects}


class Chaos:
    def __init__(self, plan, cluster, proxy, direct):
        self.counts = Counter()
        self.faults = Counter()
        self.usage = []
        self._plan = plan
        self._cluster = cluster
        self._proxy = proxy
        self._direct = direct
        self._observers = []
        self._existing = set()
        # One each, so that the seed fixes both sequences however they interleave.
        self._writes = random.Random(f"writes {plan.seed}")
        self._chance = random.Random(f"faults {plan.seed}")
        self._deck = []

    async def run(self, proxied, on_round):
        async with AsyncExitStack() as stack:
            for select, options in VARIANTS:
                informer = ktrio.open_informer(
                    select(proxied), indexes=INDEXES, on_notice=self._note, **WATCH, **options
                )
                cache = await stack.enter_async_context(informer)
                observer = Observer(cache, select(self._direct), options.get("transform"))
                self._observers.append(observer)
            nursery = await stack.enter_async_context(trio.open_nursery())
            for slow in (False, True, False):
                await self._subscribe(nursery, slow=slow)
            while any(
                self.counts[goal] < getattr(self._plan, goal)
                for goal in ("events", "reconnects", "rounds")
            ):
                with trio.fail_after(2 * PATIENCE):
                    await self._storm(nursery)
                with trio.fail_after(PATIENCE):
                    await self._quiet_point()
                on_round(self)
            nursery.cancel_scope.cancel()

    def _note(self, notice):
        # Only streams that broke: the routine end at `timeoutSeconds` is counted apart.
        if isinstance(notice, notices.Disconnected):
            self.counts["reconnects" if notice.error else "clean reconnects"] += 1
        elif isinstance(notice, notices.Listing) and notice.relist:
            self.counts["relists"] += 1

    async def _subscribe(self, nursery, *, slow):
        for observer in self._observers:
            subscriber = Subscriber(observer.cache, slow=slow)
            await nursery.start(subscriber.run)
            observer.subscribers.append(subscriber)

    def _set_pause(self, seconds):
        for observer in self._observers:
            for subscriber in observer.subscribers:
                subscriber.pause = seconds

    async def _storm(self, subscribers):
        self.counts["rounds"] += 1
        self._set_pause(0.05)
        async with trio.open_nursery() as faults:
            faults.start_soon(self._misbehave)
            await self._write(self._plan.writes_per_round // 2)
            for observer in self._observers:  # the third subscriber joins anew, in mid-storm
                observer.subscribers.pop().scope.cancel()
            await self._subscribe(subscribers, slow=False)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._write, self._plan.writes_per_round // 2)
                if self.counts["rounds"] % self._plan.rounds_per_restart == 0:
                    await self._restart()
            faults.cancel_scope.cancel()
        self._proxy.heal()
        self._set_pause(0)

    async def _restart(self):
        await trio.sleep(0.1)  # with writes in flight
        self.faults["restart"] += 1
        expire = self.faults["restart"] % 2
        await (self._cluster.expire_history() if expire else self._cluster.restart())

    async def _write(self, count):
        todo = iter(range(count))

        async def writer():
            for _ in todo:
                try:
                    await self._write_one()
                    self.counts["writes"] += 1
                except (ktrio.NotFound, ktrio.AlreadyExists):
                    pass  # another writer was first
                except (ktrio.TransportError, ktrio.ServerError, ktrio.TooManyRequests):
                    await trio.sleep(0.5)  # a restart; the write may have landed or not

        async with trio.open_nursery() as nursery:
            for _ in range(4):
                nursery.start_soon(writer)

    async def _write_one(self):
        rng = self._writes
        # Half the writes go to a few names, so that many are deleted and made again unseen.
        name = f"o{rng.randrange(rng.choice([10, self._plan.names]))}"
        labels = {"color": rng.choice(COLORS), "shape": rng.choice(["round", None])}
        data, delete = {"text": rng.randbytes(rng.randrange(500)).hex()}, rng.random() < 0.25
        if name not in self._existing:
            self._existing.add(name)
            labels = {key: value for key, value in labels.items() if value}
            await self._direct.create({"metadata": {"name": name, "labels": labels}, "data": data})
        elif delete:
            self._existing.discard(name)
            await self._direct.delete(name)
        else:
            await self._direct.patch_merge(name, {"metadata": {"labels": labels}, "data": data})

    async def _misbehave(self):
        proxy, rng = self._proxy, self._chance
        while True:
            await trio.sleep(rng.uniform(0.1, 1.2))
            self._deck = self._deck or rng.sample(FAULTS, len(FAULTS))
            fault = self._deck.pop()
            self.faults[fault] += 1
            if fault == "cut mid-event":
                for _ in VARIANTS:
                    proxy.cut_after(rng.randrange(5000))
            elif fault == "close":
                proxy.close_watches()
            elif fault == "stall":
                proxy.stall()
            elif fault in ("refuse", "black hole"):
                (proxy.refuse if fault == "refuse" else proxy.blackhole)()
                await trio.sleep(rng.uniform(0.1, 0.6))
                proxy.heal()
            else:
                if fault != "cut":
                    # A 410 may hit a watch or a later page, as the server's own does.
                    expirable = fault == "410" and (lambda r: r.is_watch or "continue" in r.query)
                    headers = {"retry-after": "1"} if fault == "429" else {}
                    proxy.respond(int(fault), headers=headers, times=5, match=expirable or None)
                proxy.cut()

    async def _quiet_point(self):
        # Every selection shows the sentinel, and shows it after all earlier writes.
        metadata = {"name": "sentinel", "labels": {"color": "red"}}
        body = {"metadata": metadata, "data": {"round": str(self.counts["rounds"])}}
        sentinel = await self._direct.apply(body)
        for observer in self._observers:
            while not observer.has_caught_up(sentinel):  # noqa: ASYNC110
                await trio.sleep(0.05)
            await observer.compare()
        self._existing = set(by_name(self._observers[0].cache.list()))
        self._proxy.requests.clear()
        totals = [observer.cache.statistics() for observer in self._observers]
        self.counts["events"] = sum(t.added + t.modified + t.deleted for t in totals)
        subscribers = itertools.chain(*(observer.subscribers for observer in self._observers))
        self.counts["merged"] = sum(s.events.statistics().merged for s in subscribers)
        self.counts["objects"] = len(self._existing)
        self.usage.append(measure())


async def soak(cluster, namespace, plan, on_round=lambda chaos: None):
    # An ordinary user: only those are refused by a server that is still starting.
    user = await cluster.add_user(f"soak-{namespace}", rules=RIGHTS, namespace=namespace)
    async with (
        cluster.proxy(user) as proxy,
        ktrio.connect(cluster.kubeconfig, namespace=namespace, field_manager="soak") as admin,
        ktrio.connect(proxy.kubeconfig, namespace=namespace) as client,
    ):
        chaos = Chaos(plan, cluster, proxy, admin.resource(ConfigMap))
        await chaos.run(client.resource(ConfigMap), on_round)
    return chaos
