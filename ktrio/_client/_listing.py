"""Listing a collection, whole or page by page."""

from collections import deque
from typing import Any, Self

import trio

from ktrio._client._pages import PAGE_SIZE, ObjectList, Page, Paging, list_params
from ktrio._client._query import Query
from ktrio._client._scope import Target
from ktrio._core import BadRequest, Expired, Invalid, ServerError, TooLarge, TransportError


class PageIterator:
    """Not a generator, so a `break` leaves nothing to finalize."""

    def __init__(self, query: Query, size: int | None) -> None:
        self._query = query
        self._size = size
        #: The namespaces still to list, once a page has come.
        self._targets: deque[Target] | None = None
        self._paging = Paging()
        self._token = ""
        #: That of the first page.
        self.version = ""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> ObjectList[Any]:
        if self._targets is None:
            return await self._query.on_target(lambda target: self._next(deque(target.split())))
        if not self._targets:
            await trio.lowlevel.checkpoint()
            raise StopAsyncIteration
        return await self._next(self._targets)

    async def _next(self, targets: deque[Target]) -> ObjectList[Any]:
        # Each further namespace is listed as of the first one's moment.
        at = None if self._token else self.version
        try:
            page = await self._fetch(targets[0], at)
        except (BadRequest, Invalid):
            if not at:
                raise
            page = await self._fetch(targets[0], None)  # an API that keeps no history
        objects = page.objects()
        self._paging.check(page)
        self._token, self.version = page.token, self.version or page.version
        self._targets = targets
        if not page.token:
            targets.popleft()
            self._paging = Paging()
        return objects

    async def _fetch(self, target: Target, at: str | None) -> Page:
        call = target.on_all("list", "GET", list_params(self._size, self._token, at))
        return await self._query.request_page(target, call)


async def list_all(query: Query) -> ObjectList[Any]:
    try:
        return await _gather(PageIterator(query, PAGE_SIZE))
    except Expired:
        pass
    try:
        # Paging took longer than the server keeps history; one request cannot.
        return await _gather(PageIterator(query, None))
    except (ServerError, TransportError, TooLarge):
        # Too much for one request. History is compacted only now and then, so pages may do now.
        return await _gather(PageIterator(query, PAGE_SIZE))


async def _gather(pages: PageIterator) -> ObjectList[Any]:
    result: ObjectList[Any] = ObjectList()
    async for page in pages:
        result += page
    result.resource_version = pages.version
    return result
