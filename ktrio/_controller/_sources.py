"""Opens a controller's caches, and feeds their events to its runner."""

import logging
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, Generic, TypeVar

import attrs

from ktrio._cache import CacheView, Informer, open_informer
from ktrio._client import Collection, has_default_namespace, namespaces_of
from ktrio._controller import _notices as notices
from ktrio._controller._call import current_call
from ktrio._controller._catch_up import catch_up
from ktrio._controller._claims import Claim
from ktrio._controller._cleanup import Cleanup, check_cleanup, check_finalizer_for, deletion_state
from ktrio._controller._queue import ControllerQueue
from ktrio._controller._runner import Runner, RunnerParts
from ktrio._controller._share import Share
from ktrio._controller._triggers import Mapper, mapped_keys, owners, triggered_key
from ktrio._core import (
    Notice,
    Notifier,
    ObjectKey,
    Retry,
    check_plain_function,
    check_type,
    first_error,
    open_hidden_nursery,
    printable,
)
from ktrio._model import ResourceType
from ktrio._watch import Event, EventType
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)
#: Given the key of an object and its event, the objects to wake.
Trigger = Callable[[ObjectKey, Event[Any]], Iterable[ObjectKey]]


@attrs.frozen
class Running:
    runner: Runner[Any]
    #: Takes up one more informer: as in `watches` with a function, and as in `owns` with `None`.
    add: Callable[[Informer[Any], Mapper | None], Awaitable[None]]


@attrs.frozen(kw_only=True)
class Sources(Generic[T]):
    """What wakes an object, and the other options of all controllers, which it checks."""

    collection: Collection[T] | Informer[T]
    owns: Sequence[Collection[Any] | Informer[Any]] = ()
    watches: Sequence[tuple[Collection[Any] | Informer[Any], Mapper]] = ()
    triggers: AsyncIterable[object] | None = None
    changed: Callable[[T, T], bool] | None
    finalizer: str | None
    cleanup: Callable[[T], Awaitable[object]] | None
    retry: Retry
    name: str | None
    on_error: Callable[[Exception, Any], object] | None
    on_notice: Callable[[Notice], object] | None
    #: With one, no call begins until it says so, and it sees to it that the caches catch up.
    share: Share | None = None

    def __attrs_post_init__(self) -> None:
        sources: list[object] = [self.collection, *self.owns]
        for entry in self.watches:
            if not (isinstance(entry, tuple) and len(entry) == 2 and callable(entry[1])):
                raise ValueError(
                    "each entry of watches is a pair: (collection or informer, function)"
                )
            check_plain_function("a function in watches", entry[1])
            sources.append(entry[0])
        for source in sources:
            if not isinstance(source, Collection | Informer):
                found = getattr(source, "__name__", type(source).__name__)
                raise ValueError(f"expected a collection or an open informer, not {found}")
        if not isinstance(self.triggers, AsyncIterable | None):
            raise ValueError(
                "triggers must be an async iterable, such as the receiving end of a channel, "
                f"not {type(self.triggers).__name__}"
            )
        check_plain_function("changed", self.changed, optional=True)
        check_cleanup(self.finalizer, self.cleanup)
        check_type("retry", self.retry, Retry)
        check_type("name", self.name, str, optional=True)
        check_plain_function("on_error", self.on_error, optional=True)
        check_plain_function("on_notice", self.on_notice, optional=True)

    async def run(
        self,
        make_runner: Callable[[RunnerParts[T]], Runner[T]],
        started: Callable[["Running"], object],
    ) -> None:
        async with AsyncExitStack() as stack:
            stack.enter_context(first_error())
            runner: Runner[T] | None = None
            if self.finalizer is not None and (task := current_call()) and task.lasts:
                task.inner.append(lambda namespace: not runner or runner.has_cleanup_in(namespace))
                stack.callback(task.inner.remove, task.inner[-1])
            parts, others = await self._open_caches(stack)
            runner = make_runner(parts)

            async def follow(
                cache: CacheView[Any], trigger: Trigger, is_own: bool
            ) -> Callable[[], Awaitable[None]]:
                handle = partial(_handle, parts, runner, trigger, is_own, trigger is own)
                follower = await stack.enter_async_context(cache.follower(handle))
                await follower.start()
                runner.flushes.append(follower.flush)
                return follower.run

            async def add(informer: Informer[Any], mapper: Mapper | None) -> None:
                cache, kind = await CacheView.of(informer), parts.cache.type
                home = parts.cache.informer.collection.namespace
                trigger = partial(self._mapped, kind, home, mapper or partial(owners, kind))
                nursery.start_soon(await follow(cache, trigger, False))
                parts.caches.append(cache)
                if mapper is None:
                    parts.owned.append(cache)

            own: Trigger = partial(self._own_keys, runner)
            feeds = [await follow(*each) for each in [(parts.cache, own, True), *others]]
            if self.triggers is not None:
                feeds.append(partial(_feed_triggers, parts, runner, self.triggers))

            extra = {"controller": parts.name}
            parts.notifier.emit(logging.INFO, notices.ControllerStarted, parts.queue, extra=extra)
            try:
                async with open_hidden_nursery() as nursery:
                    for feed in feeds:
                        nursery.start_soon(feed, name=f"{parts.name} events")
                    nursery.start_soon(runner.run, nursery, name=f"{parts.name} queue")
                    started(Running(runner, add))
            finally:
                parts.notifier.emit(
                    logging.INFO, notices.ControllerStopped, parts.queue, extra=extra
                )

    async def _open_caches(
        self, stack: AsyncExitStack
    ) -> tuple[RunnerParts[T], list[tuple[CacheView[Any], Trigger, bool]]]:
        """Also gives each further cache, its trigger, and whether it holds our own objects."""

        async def open_cache(
            source: Collection[Any] | Informer[Any], transform: Callable[[Any], Any] | None = None
        ) -> CacheView[Any]:
            if isinstance(source, Collection):
                opening = open_informer(source, transform=transform, on_notice=self.on_notice)
                return await CacheView.of(await stack.enter_async_context(opening))
            # It may be behind the last leader's writes, which a call would then repeat or undo.
            cache = await CacheView.of(source)
            if self.share is None:
                await catch_up(cache)
            return cache

        cache = await open_cache(self.collection)
        if self.finalizer is not None:
            check_finalizer_for(cache.type, self.finalizer)
        collection = cache.informer.collection
        others: list[tuple[CacheView[Any], Trigger, bool]] = []
        mapped = partial(self._mapped, cache.type, collection.namespace)
        owned = [await open_cache(await _beside(cache, source)) for source in self.owns]
        others += [(c, partial(mapped, partial(owners, cache.type)), False) for c in owned]
        for source, mapper in self.watches:
            others.append((await open_cache(source), partial(mapped, mapper), False))

        cleanup = None
        if self.finalizer is not None and self.cleanup is not None:
            # An object that has left the filters gives them no event when it is deleted.
            wider, unfiltered, claim = cache.widened(), None, None
            if wider is not None:
                claim = Claim(self.finalizer, collection)
                unfiltered = await open_cache(wider.metadata_only(), partial(deletion_state, claim))
            cleanup = Cleanup(self.finalizer, self.cleanup, cache, unfiltered, claim)
            if unfiltered is not None:
                others.append((unfiltered, cleanup.unfiltered_keys, True))

        name = self.name or cache.resource
        parts = RunnerParts(
            name=name,
            cache=cache,
            owned=owned,
            caches=[cache, *(other for other, _, _ in others)],
            cleanup=cleanup,
            queue=ControllerQueue[ObjectKey](retry=self.retry),
            notifier=Notifier(f"controller {name}", name, self.on_notice),
            share=self.share,
            has_listener=self.on_notice is not None,
        )
        return parts, others

    def _own_keys(self, runner: Runner[T], key: ObjectKey, event: Event[T]) -> list[ObjectKey]:
        changed = None if self.changed is None else self._changed
        return [key] if runner.wants(key, event, changed) else []

    def _changed(self, old: T, new: T) -> bool:
        try:
            return self.changed is None or self.changed(old, new)
        except Exception as error:
            if self.on_error is None:
                raise
            self.on_error(error, new)
            return True

    def _mapped(
        self, kind: ResourceType, home: str | None, mapper: Mapper, _: ObjectKey, event: Event[Any]
    ) -> Iterator[ObjectKey]:
        """What the object points to now, and what it pointed to before: both are affected."""
        for obj in (event.previous, event.object):
            if obj is None:
                continue
            try:
                yield from mapped_keys(kind, home, mapper, obj)
            except Exception as error:
                if self.on_error is None:
                    raise
                self.on_error(error, obj)


async def _beside(
    owners: CacheView[Any], source: Collection[Any] | Informer[Any]
) -> Collection[Any] | Informer[Any]:
    """What to cache for an entry of `owns`. Children are where their owners are."""
    collection = source if isinstance(source, Collection) else source.collection
    wanted = namespaces_of(owners.informer.collection)
    if (
        has_default_namespace(collection)
        and wanted != (collection.namespace,)
        and (await collection.resolve()).namespaced
    ):
        if isinstance(source, Informer):
            raise ValueError(
                f"owns has an informer of {collection!r}, which would miss the children of "
                f"{owners.informer.collection!r}: open it with all_namespaces() or in_namespaces()"
            )
        collection = collection.in_namespaces(*wanted) if wanted else collection.all_namespaces()
    # Nobody else can read this cache, and owner references are in the metadata.
    return source if isinstance(source, Informer) else collection.metadata_only()


def _handle(
    parts: RunnerParts[Any],
    runner: Runner[Any],
    trigger: Trigger,
    own: bool,
    primary: bool,
    key: ObjectKey,
    uid: str,
    event: Event[Any],
    routine: bool,
) -> None:
    try:
        woken = dict.fromkeys(trigger(key, event))
    except Exception as error:
        # Carrying on would leave some object out of date, with nothing to retry it.
        error.add_note(printable(f"while controller {parts.name} handled {event.type} {key}"))
        raise
    runner.arrivals.announce(key)
    if own and event.type is EventType.DELETED:
        runner.gone(key, uid)
        if primary and parts.cleanup:
            is_ours = parts.share is None or parts.share.is_open(key)
            parts.cleanup.left(key, event.object, witnessed=is_ours and not event.synthetic)
    for target in woken:
        if routine:
            parts.queue.add_routine(target)
        else:
            runner.wake(target, event, own_object=own)


async def _feed_triggers(
    parts: RunnerParts[Any], runner: Runner[Any], triggers: AsyncIterable[object]
) -> None:
    home = parts.cache.informer.collection.namespace
    async for target in triggers:
        runner.wake(triggered_key(parts.cache.type, home, target))
