"""The cluster as the explorer uses it: it keeps trials apart, reads their objects and clears up."""

import secrets
from collections.abc import AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, suppress
from typing import Any, Self

import httpx
import trio

from ktrio._client import Client, connect
from ktrio._config import Config, load_config
from ktrio._core import Conflict, NotFound, Retry, open_hidden_nursery
from ktrio._transport import Dialer, Http1Transport, ignoring_warnings
from ktrio.testing._cluster import Cluster
from ktrio.testing._explorer._journal import Journal, owners_of
from ktrio.testing._explorer._ledger import Ledger
from ktrio.testing._explorer._requests import NAMESPACES, Address, Kind, Request, decoded

Objects = dict[Address, dict[str, Any]]

_PODS, _CLAIMS = Kind("", "pods"), Kind("", "persistentvolumeclaims")
_CLAIM_FINALIZER = "kubernetes.io/pvc-protection"
# The server has no cache of Events, so etcd itself answers this, with its revision and no object.
_REVISION = "/api/v1/namespaces/default/events?fieldSelector=metadata.name%3Dnone"
_TOUCH = "testing.ktrio.invalid/touched"
_RETRY = Retry.for_requests(initial_delay=0.01)


class Site:
    #: For one request.
    timeout = 60.0

    def __init__(self, cluster: Cluster, config: Config, admin: Client, pool: Http1Transport):
        self.cluster = cluster
        self.config = config
        self.admin = admin
        self.has_controllers = cluster._controllers
        #: Whether anything but the operator and the workload changes objects.
        self.is_alive = cluster._controllers or cluster._node_count > 0
        #: The namespaces of other tests and of earlier trials.
        self.hidden: set[str] = set()
        #: Those that the first run wrote. The others' objects count only if a trial made them.
        self.kinds: dict[Kind, str] = {}
        #: Ends a trial whose watches were opened too narrow for the namespace that it makes.
        self.until_widened = trio.CancelScope()
        #: That of the current trial.
        self.ledger = Ledger(0)
        #: Whether trials make namespaces, so that a selector has to name all the hidden ones.
        self._is_wide = False
        self._pool = pool
        self._resources: dict[Kind, tuple[str, bool]] = {}

    @classmethod
    @asynccontextmanager
    async def open(cls, cluster: Cluster) -> AsyncIterator[Self]:
        cluster._check_open()
        config = load_config(cluster.kubeconfig)
        dialer, tls = Dialer(config), cluster._credentials.client_context
        async with (
            aclosing(Http1Transport(lambda _: dialer.dial(tls))) as pool,
            connect(config, field_manager="ktrio-explorer") as admin,
        ):
            site = cls(cluster, config, admin, pool)
            namespaces = await site._read(Address("/api/v1", NAMESPACES))
            site.hidden = {address.name for address in namespaces}
            yield site

    def connect(
        self, transport: httpx.AsyncBaseTransport, home: str, manager: str, config: Config
    ) -> AbstractAsyncContextManager[Client]:
        return connect(
            config, namespace=home, field_manager=manager, retry=_RETRY, transport=transport
        )

    async def send(self, request: httpx.Request) -> httpx.Response:
        request.extensions = {}  # with no TLS context of their own, all clients share connections
        request.headers["accept-encoding"] = "identity"
        return await self._pool.handle_async_request(request)

    async def describe(self, address: Address) -> tuple[str, bool]:
        """The kind of its objects, and whether they have a namespace."""
        if address.kind not in self._resources:
            with suppress(NotFound):
                for each in (await self._call("GET", address.api))["resources"]:
                    kind = address.kind._replace(plural=each["name"])
                    self._resources[kind] = each["kind"], each["namespaced"]
        return self._resources.get(address.kind, (address.kind.plural, False))

    def widen(self) -> None:
        if not self._is_wide:
            self._is_wide = True
            self.until_widened.cancel()

    async def confine(self, request: httpx.Request, facts: Request, home: str) -> None:
        """Make a list or a watch of all namespaces pass over those that are not the trial's."""
        address = facts.address
        if address is None or address.namespace or facts.verb not in ("list", "watch"):
            return
        if address.kind == NAMESPACES or (await self.describe(address))[1]:
            field = "metadata.name" if address.kind == NAMESPACES else "metadata.namespace"
            terms = [request.url.params.get("fieldSelector")]
            if self._is_wide:
                terms += [f"{field}!={name}" for name in sorted(self.hidden)]
            else:
                terms.append(f"{field}={home}")
            request.url = request.url.copy_set_param("fieldSelector", ",".join(filter(None, terms)))

    async def make_namespace(self) -> str:
        name = f"trial-{secrets.token_hex(4)}"
        made = await self._call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        self.ledger = Ledger(int(made["metadata"]["resourceVersion"]))
        return name

    async def is_accounted_for(self) -> bool:
        """Whether the ledger has each change that the server has made in this trial."""
        if self.is_alive:
            return False
        known = self.ledger.revision  # first, so that it counts no change that comes later
        return known == int((await self._call("GET", _REVISION))["metadata"]["resourceVersion"])

    async def objects(self, journal: Journal) -> Objects:
        """All of the trial's that may matter."""
        kinds = dict.fromkeys([_PODS, _CLAIMS] if self.is_alive else [], "/api/v1")
        addresses = [a for a in journal.written if a.namespace not in journal.namespaces]
        for kind, api in (kinds | journal.kinds | self.kinds).items():
            if (await self.describe(Address(api, kind)))[1]:
                addresses += [Address(api, kind, namespace) for namespace in journal.namespaces]
        found: Objects = {}

        async def read(address: Address) -> None:
            found.update(await self._read(address))

        async with open_hidden_nursery() as nursery:
            for address in addresses:
                nursery.start_soon(read, address)
        return found

    async def _metadata(self, journal: Journal) -> dict[Address, dict[str, Any]]:
        """Of the same objects, and with no lists if that can be."""
        if not await self.is_accounted_for():
            objects = await self.objects(journal)
            return {address: obj["metadata"] for address, obj in objects.items()}
        live = (entry for entry in self.ledger if not entry.is_gone)
        return {each.address: each.metadata for each in live if each.address.kind in journal.kinds}

    def compared(self, objects: Objects, journal: Journal) -> list[dict[str, Any]]:
        """Without those that the cluster makes by itself, if the operator leaves them be."""
        kinds = self.kinds or journal.kinds
        return [
            obj
            for address, obj in objects.items()
            if obj["metadata"]["uid"] in journal.made
            or (address.kind in kinds and not _is_furniture(address))
        ]

    async def collect_garbage(self, journal: Journal) -> bool:
        """Whether there was any. Even a real collector takes 30 s to notice a new kind."""
        if not journal.may_have_garbage:
            return False
        journal.may_have_garbage = False
        made = set(journal.made)  # before the lists, so that what they lack has surely gone
        objects = await self._metadata(journal)
        gone = made - {metadata["uid"] for metadata in objects.values()}
        found = False

        async def collect(address: Address, metadata: dict[str, Any]) -> None:
            nonlocal found
            owners = owners_of(metadata)
            if "deletionTimestamp" not in metadata and owners and owners <= gone:
                found = True
                journal.deleted.add(metadata["uid"])
                left = await self.delete(address, preconditions={"uid": metadata["uid"]})
                metadata = left["metadata"] if left else {}
            finalizers = metadata.get("finalizers") or []
            is_held = "deletionTimestamp" in metadata and _CLAIM_FINALIZER in finalizers
            if is_held and not self.has_controllers:
                found = True
                rest = [name for name in finalizers if name != _CLAIM_FINALIZER]
                version = metadata["resourceVersion"]
                await self._patch(address, finalizers=rest, resourceVersion=version)

        async with open_hidden_nursery() as nursery:
            for address, metadata in objects.items():
                nursery.start_soon(collect, address, metadata)
        journal.may_have_garbage |= found
        return found

    async def touch(self, address: Address) -> None:
        """Give an object a new version, and leave it as it was."""
        for value in ("true", None):
            await self._patch(address, annotations={_TOUCH: value})

    async def restore(self, address: Address, old: dict[str, Any]) -> None:
        """Put back all that a user can have changed."""
        while True:
            new = await self._call("GET", address.path)
            kept = {key: old["metadata"].get(key) for key in ("labels", "annotations")}
            body = old | {"metadata": new["metadata"] | kept}
            with suppress(Conflict):
                await self._call("PUT", address.path, body)
                return

    async def delete(self, address: Address, **options: object) -> Any:
        with suppress(NotFound, Conflict):
            body = {"propagationPolicy": "Background", **options}
            return await self._call("DELETE", address.path, body)

    async def clear(self, journal: Journal) -> None:
        """Remove what the trial made, since names of the whole cluster and ports are shared."""
        self.hidden.add(journal.home)
        objects = await self._metadata(journal)
        await self._remove(
            address
            for address, metadata in objects.items()
            if address.kind != NAMESPACES
            and (address.namespace in journal.namespaces or metadata["uid"] in journal.made)
        )
        for name in journal.namespaces:
            address = Address("/api/v1", NAMESPACES, "", name)
            await self._remove([address])
            # The next trial may need the name. Its controller takes seconds, if there is one.
            if name != journal.home or not self.has_controllers:
                with suppress(NotFound):
                    await self._call(
                        "PUT", f"{address.path}/finalize", {"metadata": {"name": name}}
                    )
                self.hidden.discard(name)

    async def _remove(self, addresses: Iterable[Address]) -> None:
        async def remove(address: Address) -> None:
            left = await self.delete(address, gracePeriodSeconds=0)
            if left and left["metadata"].get("finalizers"):
                await self._patch(address, finalizers=None)

        async with open_hidden_nursery() as nursery:
            for address in addresses:
                nursery.start_soon(remove, address)

    async def _patch(self, address: Address, **metadata: object) -> None:
        with suppress(NotFound, Conflict):
            await self._call("PATCH", address.path, {"metadata": metadata})

    async def _read(self, address: Address) -> Objects:
        try:
            reply = await self._call("GET", address.path)
        except NotFound:
            return {}
        if address.name:
            return {address: reply}
        type = {"apiVersion": reply["apiVersion"], "kind": (await self.describe(address))[0]}
        return {address._replace(name=o["metadata"]["name"]): o | type for o in reply["items"]}

    async def _call(self, method: str, path: str, body: object = None) -> Any:
        headers = {"content-type": "application/merge-patch+json"} if method == "PATCH" else {}
        with ignoring_warnings():
            response = await self.admin.raw(method, path, json=body, headers=headers)
        reply = decoded(response.content)
        if method != "GET":
            self.ledger.note(Request.of(response.request), reply)
        return reply


def _is_furniture(address: Address) -> bool:
    """Whether the cluster puts it in every namespace, or it is an election's."""
    plural, name = address.kind.plural, address.name
    in_all = (plural, name) in [("configmaps", "kube-root-ca.crt"), ("serviceaccounts", "default")]
    return in_all or plural == "leases"
