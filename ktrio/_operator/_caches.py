"""One informer for each kind, which all of an operator's controllers share."""

import builtins
import logging
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import attrs
import trio

from ktrio._cache import CacheView, Informer, at_least, open_informer
from ktrio._client import Client, Collection, matches_filters
from ktrio._controller import fetch
from ktrio._core import Notice, ObjectKey, UnknownResource, key_of, open_hidden_nursery, printable
from ktrio._model import resource_type, unread_copy
from ktrio.models import Resource

logger = logging.getLogger("ktrio")

#: How often a kind whose CRD is missing is asked for.
_MISSING_SECONDS = 5.0
#: Most objects of these are strangers', and their data is large or secret.
_BULKY = {("", "Secret"), ("", "ConfigMap")}
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def is_bulky(kind: type[Resource]) -> bool:
    type = resource_type(kind)
    return (type.group, type.kind) in _BULKY


def collection_of(
    client: Client, kind: type[Resource], namespaces: Sequence[str] | None
) -> Collection[Any]:
    collection = client.resource(kind)
    if namespaces is None or not resource_type(kind).namespaced:
        return collection.all_namespaces()
    return collection.in_namespaces(*namespaces)


@attrs.define(eq=False)
class Whole:
    """An object whose kind is cached as metadata. It lasts while some call's reads hold it."""

    object: Resource


class KindCache:
    """`whole` says that the objects are cached whole. Else only those that are read are kept."""

    def __init__(self, kind: type[Resource], collection: Collection[Any], *, whole: bool) -> None:
        self.kind = kind
        self.collection = collection
        #: `None` while the server lacks the kind.
        self.informer: Informer[Any] | None = None
        self._view: CacheView[Any] | None = None
        self._is_whole = whole
        self._wholes: weakref.WeakValueDictionary[ObjectKey, Whole] = weakref.WeakValueDictionary()
        self._opened = trio.Event()

    async def run(
        self,
        on_notice: Callable[[Notice], object] | None,
        required: bool,
        task_status: trio.TaskStatus[None],
    ) -> None:
        """Reports started once it has synced, or has found that the server lacks the kind."""
        cached = self.collection if self._is_whole else self.collection.metadata_only()
        transform = _without_manifest if is_bulky(self.kind) and not self._is_whole else None
        while True:
            try:
                async with open_informer(
                    cached, transform=transform, on_notice=on_notice
                ) as opened:
                    self.informer, self._view = opened, await CacheView.of(opened)
                    self._opened.set()
                    task_status.started()
                    await trio.sleep_forever()
            except UnknownResource:
                if required or self.informer is not None:
                    raise
            if task_status is not trio.TASK_STATUS_IGNORED:
                name = printable(self.kind.__name__)
                logger.warning("the server has no kind %s; it is taken up when it appears", name)
                task_status.started()
                task_status = trio.TASK_STATUS_IGNORED
            await trio.sleep(_MISSING_SECONDS)

    async def when_open(self, use: Callable[[Informer[Any]], Awaitable[None]]) -> None:
        await self._opened.wait()
        assert self.informer is not None
        await use(self.informer)

    async def get(self, key: ObjectKey, keep: builtins.list[Whole]) -> Resource | None:
        """A copy. Whatever had to be fetched for it is added to `keep`."""
        found = self._view.read(key) if self._view else None
        if found is None or self._is_whole:
            return found[0] if found else None
        whole = self._current(key, *found[1:])
        if whole is None and (fetched := await fetch(self.collection, key)) is not None:
            whole = self._wholes[key] = Whole(fetched)
        keep += [whole] if whole else []
        return unread_copy(whole.object) if whole else None

    async def list(
        self, selected: Collection[Any], keep: builtins.list[Whole]
    ) -> Sequence[Resource]:
        """Copies of the objects of `selected`, which is a part of the collection."""
        cached = self.informer.list(namespace=selected.namespace) if self.informer else []
        matching = [obj for obj in cached if matches_filters(selected, obj)]
        if self._is_whole:
            return matching
        wholes = [
            self._current(key_of(obj), obj.metadata.uid, obj.metadata.resource_version or "")
            for obj in matching
        ]
        found = [whole for whole in wholes if whole and matches_filters(selected, whole.object)]
        if len(found) < len(wholes):
            found = [Whole(obj) for obj in await selected.list()]
            self._wholes.update({key_of(whole.object): whole for whole in found})
        keep += found
        return [unread_copy(whole.object) for whole in found]

    def _current(self, key: ObjectKey, uid: str, version: str) -> Whole | None:
        whole = self._wholes.get(key)
        if whole is None or whole.object.metadata.uid != uid:
            return None
        return whole if at_least(whole.object.metadata.resource_version or "", version) else None


@asynccontextmanager
async def open_caches(
    caches: Sequence[KindCache],
    required: Sequence[KindCache],
    on_notice: Callable[[Notice], object] | None,
) -> AsyncIterator[None]:
    """All at once. They outlast a cancellation of the block, since calls that drain read them."""
    scope, synced = trio.CancelScope(shield=True), trio.Event()

    async def keep() -> None:
        with scope:
            async with open_hidden_nursery() as informers:
                async with open_hidden_nursery() as opening:
                    for cache in caches:
                        opening.start_soon(informers.start, cache.run, on_notice, cache in required)
                synced.set()

    async with open_hidden_nursery() as nursery:
        try:
            nursery.start_soon(keep)
            await synced.wait()
            yield
        finally:
            scope.cancel()


def _without_manifest(obj: Resource) -> None:
    """kubectl keeps a copy of the data in the metadata."""
    obj.metadata.annotations.pop(_LAST_APPLIED, None)
