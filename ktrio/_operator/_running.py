"""Runs an operator's controllers, on shared caches and under its Leases."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any

import attrs
import trio

from ktrio._cache import Informer
from ktrio._client import Client, with_field_manager
from ktrio._controller import Mapper, Runner, Running, Sources
from ktrio._core import Notice, first_error, labels_match, open_hidden_nursery
from ktrio._operator._caches import KindCache, collection_of, is_bulky, open_caches
from ktrio._operator._calls import Calls
from ktrio._operator._context import Surroundings
from ktrio._operator._declaration import Controller
from ktrio._operator._reads import Readers, selector_terms
from ktrio._operator._reporting import is_custom
from ktrio._operator._shards import Shards
from ktrio.models import Resource

#: A kind, and the terms of a selector.
_Cached = tuple[type[Resource], tuple[str, ...]]


@attrs.frozen(kw_only=True)
class Replica:
    name: str
    controllers: Sequence[Controller[Any]]
    namespaces: Sequence[str] | None
    shards: int
    lifespan: Callable[[Client], AbstractAsyncContextManager[object]] | None
    on_notice: Callable[[Notice], object] | None

    async def run(self, client: Client, task_status: trio.TaskStatus[None]) -> None:
        client = with_field_manager(client, self.name)
        shards, caches = (
            Shards(client, self.name, self.shards, self.on_notice),
            self._caches(client),
        )
        required = [caches[_primary(controller)] for controller in self.controllers]
        with first_error():
            async with (
                self.lifespan(client) if self.lifespan else nullcontext() as state,
                open_caches(list(caches.values()), required, self.on_notice),
                shards.open() as join,
                open_hidden_nursery() as nursery,
            ):
                start = partial(self._start, nursery, client, state, caches, shards)
                join([await start(controller) for controller in self.controllers])
                task_status.started()
                await trio.sleep_forever()

    def _caches(self, client: Client) -> dict[_Cached, KindCache]:
        """A kind is cached whole only if some controller needs that."""
        whole: dict[_Cached, bool] = {}
        for controller in self.controllers:
            needs: list[tuple[_Cached, bool]] = [(_primary(controller), True)]
            needs += [((kind, ()), False) for kind in controller.owns]
            needs += [((kind, ()), not is_bulky(kind)) for kind in controller.reads]
            needs += [((kind, ()), True) for kind, _ in controller.watches]
            for key, is_whole in needs:
                whole[key] = whole.get(key, False) or is_whole
        caches = {}
        for (kind, terms), is_whole in whole.items():
            collection = collection_of(client, kind, self.namespaces)
            collection = collection.with_selector(",".join(terms)) if terms else collection
            caches[kind, terms] = KindCache(kind, collection, whole=is_whole)
        return caches

    def _speaks_for(self, controller: Controller[Any]) -> Callable[[Resource], bool]:
        """Of the controllers that an object matches, the first keeps its conditions."""
        keeps = controller.conditions and is_custom(controller.kind)
        before = itertools.takewhile(lambda other: other is not controller, self.controllers)
        rivals = [_primary(c)[1] for c in before if c.conditions and c.kind is controller.kind]
        return lambda obj: (
            keeps and not any(labels_match(terms, obj.metadata.labels) for terms in rivals)
        )

    async def _start(
        self,
        nursery: trio.Nursery,
        client: Client,
        state: object,
        caches: dict[_Cached, KindCache],
        shards: Shards,
        controller: Controller[Any],
    ) -> Runner[Any]:
        client, readers = with_field_manager(client, controller.name or self.name), Readers()
        read = {kind: caches[kind, ()] for kind in controller.reads}
        calls = Calls(
            controller=controller,
            surroundings=Surroundings(operator=self.name, client=client, state=state, caches=read),
            readers=readers,
            objects=collection_of(client, controller.kind, self.namespaces),
            owned=[collection_of(client, kind, self.namespaces) for kind in controller.owns],
            speaks_for=self._speaks_for(controller),
        )
        informer = caches[_primary(controller)].informer
        assert informer is not None
        sources = Sources(
            collection=informer,
            triggers=controller.triggers,
            changed=controller.changed,
            finalizer=controller.finalizer,
            cleanup=calls.cleanup if controller.cleanup else None,
            retry=controller.retry,
            name=controller.name,
            on_error=controller.on_error,
            on_notice=_both(self.on_notice, controller.on_notice),
            share=shards,
        )
        make_runner = partial(
            Runner,
            function=calls.reconcile,
            workers=controller.workers,
            grace_period=controller.grace_period,
        )

        async def run(task_status: trio.TaskStatus[Running]) -> None:
            await sources.run(make_runner, task_status.started)

        running = await nursery.start(run)
        assert isinstance(running, Running)

        async def take_up(mapper: Mapper | None, informer: Informer[Any]) -> None:
            await running.add(informer, mapper)
            running.runner.wake_all()  # some may have failed for want of the kind

        followed: list[tuple[type[Resource], Mapper | None]] = [(k, None) for k in controller.owns]
        followed += [(kind, partial(readers.of, kind)) for kind in controller.reads]
        for kind, mapper in [*followed, *controller.watches]:
            cache = caches[kind, ()]
            if cache.informer is None:
                nursery.start_soon(cache.when_open, partial(take_up, mapper))
            else:
                await running.add(cache.informer, mapper)
        return running.runner


def _primary(controller: Controller[Any]) -> _Cached:
    return controller.kind, selector_terms(controller.selector)


def _both(
    one: Callable[[Notice], object] | None, other: Callable[[Notice], object] | None
) -> Callable[[Notice], object] | None:
    if one is None or other is None:
        return other if one is None else one
    return lambda notice: (one(notice), other(notice))
