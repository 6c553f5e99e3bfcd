"""Remember which resources the server has, until a name is missing or an answer proves stale."""

import copy
from collections.abc import Awaitable, Callable
from functools import partial

import trio

from ktrio._client._catalog import Catalog, fetch_catalog, fetch_group
from ktrio._client._names import ApiResource, full_name, matches, near_names
from ktrio._client._scope import Lookup
from ktrio._core import ApiError, KtrioError, NotFound, api_error, check_trio
from ktrio._model import ResourceType
from ktrio._transport import Session, warn


class _Shared:
    """A catalog that one task at a time fetches, for all that wait."""

    def __init__(self, fetch: Callable[[], Awaitable[Catalog]]) -> None:
        self.catalog = Catalog()
        self._fetch = fetch
        self._lock = trio.Lock()
        self._started = 0
        #: The number of the last fetch that gave `catalog`, and of the last that failed.
        self._answered = self._failed = 0
        self._failure: KtrioError | None = None

    async def get(self, is_enough: Callable[[Catalog], object]) -> Catalog:
        """The known catalog if it `is_enough`, else one that was asked for after this call began.

        One that was on its way already may lack a CRD that the caller has just created.
        """
        if is_enough(self.catalog):
            return self.catalog
        check_trio()
        started, failed = self._started, self._failed
        async with self._lock:
            if self._answered > started or is_enough(self.catalog):
                return self.catalog
            if self._failure is not None and self._failed > failed:
                raise copy.copy(self._failure)  # a traceback belongs to one task
            self._started += 1
            try:
                self.catalog = await self._fetch()
            except KtrioError as error:
                self._failed, self._failure = self._started, copy.copy(error)
                raise
            self._answered = self._started
            return self.catalog

    def forget(self, type: ResourceType) -> None:
        if any(resource.type == type for resource in self.catalog.served):
            self.catalog, self._answered = Catalog(), 0


class Discovery:
    """What one client knows of its server's resources. All its tasks share each request."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._found: dict[Lookup, ResourceType] = {}
        self._all = _Shared(partial(fetch_catalog, session))
        self._groups: dict[str, _Shared] = {}

    async def resolve(self, lookup: Lookup) -> ResourceType:
        if lookup not in self._found:
            if lookup.api_version is None:
                self._found[lookup] = await self._by_name(lookup.name)
            else:
                self._found[lookup] = await self._by_kind(lookup.api_version, lookup.name)
        return self._found[lookup]

    def known(self, lookup: Lookup) -> ResourceType | None:
        return self._found.get(lookup)

    def forget(self, type: ResourceType) -> None:
        """`type` went missing; it may come back under another version or scope.

        Of many tasks that miss the same type, only the first makes discovery start again.
        """
        self._found = {key: found for key, found in self._found.items() if found != type}
        for shared in (self._all, *self._groups.values()):
            shared.forget(type)

    async def resources(self) -> list[ApiResource]:
        """Each resource as of now, in its preferred version."""
        catalog = await self._all.get(lambda _: False)
        if catalog.down:
            warn(f"left out, since they do not answer: {', '.join(catalog.down)}")
        preferred: dict[str, ApiResource] = {}
        for resource in catalog.served:
            preferred.setdefault(resource.name, resource)
        return list(preferred.values())

    async def _by_kind(self, api_version: str, kind: str) -> ResourceType:
        # One small document, which no other group can break.
        if api_version not in self._groups:
            self._groups[api_version] = _Shared(partial(self._fetch_group, api_version))

        def find(catalog: Catalog) -> ResourceType | None:
            return next((r.type for r in catalog.served if r.type.kind == kind), None)

        catalog = await self._groups[api_version].get(find)
        if found := find(catalog):
            return found
        kinds = ", ".join(sorted({resource.type.kind for resource in catalog.served}))
        hint = f"; it has {kinds}" if kinds else ""
        raise _unknown(f"the server has no kind {kind!r} in {api_version}{hint}")

    async def _fetch_group(self, api_version: str) -> Catalog:
        try:
            return Catalog({api_version: await fetch_group(self._session, api_version)})
        except NotFound:
            return Catalog()

    async def _by_name(self, name: str) -> ResourceType:
        catalog = await self._all.get(lambda catalog: matches(name, catalog.served)[0])
        found, is_short = matches(name, catalog.served)
        if not found:
            raise _unknown_name(name, catalog)
        # The same plural in another group, as with `ev`, is no news to anybody.
        others = sorted({full_name(type) for type in found if type.plural != found[0].plural})
        if is_short and others:
            best = full_name(found[0])
            warn(f"the short name {name!r} is taken as {best}; it also fits {', '.join(others)}")
        return found[0]


def _unknown_name(name: str, catalog: Catalog) -> ApiError:
    message = f"the server has no resource {name!r}"
    if any(name in resource.categories for resource in catalog.served):
        message += f"; it is a category, whose resources api_resources(category={name!r}) lists"
    elif near := near_names(name, catalog.served):
        message += f"; did you mean {' or '.join(near)}?"
    if catalog.down:
        message += f" (not searched, since they do not answer: {', '.join(catalog.down)})"
    return _unknown(message)


def _unknown(message: str) -> ApiError:
    return api_error("discovery", {"code": 404, "reason": "NotFound", "message": message})
