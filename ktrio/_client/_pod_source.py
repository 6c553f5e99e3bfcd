"""All that logs, commands and ports may know of a collection, and ask of its server."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

import attrs

from ktrio._client._bodies import Reference
from ktrio._client._collection import Collection
from ktrio._client._query import Query
from ktrio._client._scope import Scope, Target
from ktrio._core import ClientTasks, ObjectKey, describe_type
from ktrio._model import Resource, ResourceType
from ktrio._transport import Call, Params, Stream, Upgrade
from ktrio.models import builtin_model

if TYPE_CHECKING:
    from ktrio.models.core_v1 import Pod, Service

_TYPES = {
    "Pod": ResourceType(group="", version="v1", kind="Pod", plural="pods", namespaced=True),
    "Service": ResourceType(
        group="", version="v1", kind="Service", plural="services", namespaced=True
    ),
}


class PodSource:
    """A collection of pods, or with `services` also one of Services, and perhaps one object in it.

    `function` is the caller, for messages. Objects come whole and as the built-in models, whatever
    the collection would give.
    """

    def __init__(
        self,
        function: str,
        collection: Collection[Any],
        name: str | Resource | Mapping[str, Any] | None,
        *,
        services: bool = False,
    ) -> None:
        self._kinds = ("Pod", "Service") if services else ("Pod",)
        self._takes = f"{function} takes " + " or ".join(
            f"client.resource({kind})" for kind in self._kinds
        )
        if not isinstance(collection, Collection):
            raise ValueError(f"{self._takes}, not {describe_type(collection)}")
        self._query = collection._query
        self._session = self._query.backend.session
        self.tasks: ClientTasks = self._query.backend.tasks
        self._reference = None if name is None else Reference.to(name)
        if target := self._query.known_target():
            self._kind_of(target)
        self.name = self._reference.name if self._reference else None
        #: That of the one object meant, if the caller gave the object and not just its name.
        self.uid = self._reference.uid if self._reference else None
        self.namespace = collection.namespace
        if self._reference is not None and (own := self._reference.namespace):
            scoped = Target(_TYPES["Pod"], Resource, self._query.scope)
            self.namespace = scoped.on_one("open", "GET", self.name, namespace=own).namespace
        elif self._reference is not None and self.namespace is None:
            raise ValueError(
                f"{self.name!r} needs a namespace, but the collection spans several: "
                "use in_namespace()"
            )

    @property
    def reached(self) -> bool:
        """Whether the server has ever answered this client."""
        return self._session.reached

    async def kind(self) -> str:
        """`Pod` or `Service`, through discovery if need be."""
        return self._kind_of(await self._query.target())

    def _kind_of(self, target: Target) -> str:
        if target.type.group or target.type.kind not in self._kinds:
            raise ValueError(f"{self._takes}, not a collection of {target.type.plural}")
        if self._reference is not None:
            self._reference.check_type(target)
        return target.type.kind

    async def named(self) -> Any:
        """The pod or Service as it is now. `Conflict` if a namesake has taken its place."""
        assert self._reference is not None
        kind = await self.kind()
        found = await self._collection(kind, Scope(namespace=self.namespace)).get(
            self._reference.name
        )
        self._reference.refuse_namesake("open", await self._query.target(), found)
        return found

    def selected_pods(self) -> "Collection[Pod]":
        """The pods that the collection's namespaces and filters match."""
        return self._collection("Pod", attrs.evolve(self._query.scope, metadata_only=False))

    def pods(self, namespace: str | None) -> "Collection[Pod]":
        return self._collection("Pod", Scope(namespace=namespace))

    def services(self, namespace: str | None) -> "Collection[Service]":
        return self._collection("Service", Scope(namespace=namespace))

    def _collection(self, kind: str, scope: Scope) -> Collection[Any]:
        model = builtin_model("v1", kind)
        return Collection(Query(self._query.backend, _TYPES[kind], model, scope))

    def call(
        self,
        pod: ObjectKey,
        subresource: str,
        params: Params,
        headers: Mapping[str, str],
        *,
        method: str = "GET",
        uid: str | None = None,
    ) -> Call:
        """A request for the pod's `log`, `exec`, `attach` or `portforward`."""
        target = Target(_TYPES["Pod"], Resource, Scope(namespace=pod.namespace))
        plain = target.on_one("open", method, pod.name, subresource=subresource, uid=uid)
        return attrs.evolve(plain, params=params, headers=headers, max_bytes=None, repeatable=False)

    def open_stream(
        self, call: Call, *, silence: float, late_headers: bool = False
    ) -> AbstractAsyncContextManager[Stream]:
        return self._session.open_stream(call, silence=silence, late_headers=late_headers)

    def open_upgrade(self, call: Call) -> AbstractAsyncContextManager[Upgrade]:
        return self._session.open_upgrade(call)
