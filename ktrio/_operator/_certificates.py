"""The replicas make and renew the webhooks' certificates, with no leader and no refused request.

All that is decided is in one Secret, and each write to it is conditional, so any replica can take
the next step. It is served straight from the API, since a mounted Secret lags by a minute or more.
"""

import logging
import secrets
import ssl
import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import attrs
import trio

from ktrio._cache import Subscription, open_informer
from ktrio._client import ABSENT_VERSION, Client, with_field_manager
from ktrio._core import Conflict, KtrioError, Notice, NotOwned, Retry, open_hidden_nursery
from ktrio._operator._authority import Certificates, Pair
from ktrio._operator._blueprint import Blueprint
from ktrio._operator._bundles import Bundles
from ktrio._operator._manifests import INJECT_FROM, labels_of
from ktrio._operator._rights import bundle_holders
from ktrio._serve import server_context
from ktrio.models.core_v1 import Secret
from ktrio.models.meta_v1 import ObjectMeta

logger = logging.getLogger("ktrio")

_DAY = 86400.0
_RETRY = Retry(initial_delay=0.1, max_delay=10.0)


@attrs.frozen(kw_only=True)
class Schedule:
    """In seconds."""

    #: The age of the serving certificate at which it is renewed, and of the authority.
    renew: float = 240 * _DAY
    replace: float = 2920 * _DAY
    #: What every API server gets to take up a new bundle.
    settle: float = 60.0
    #: How long a former authority stays trusted. A replica that cannot see the Secret is unready
    #: long before that.
    linger: float = 3600.0
    #: Between two looks, while nothing changes.
    pause: float = 30.0


SCHEDULE = Schedule()


class Keeper:
    def __init__(self, client: Client, blueprint: Blueprint) -> None:
        self._name = blueprint.certificate_secret
        self._place = f"{client.namespace}/{self._name}"
        self._labels = labels_of(blueprint.name)
        self._host = f"{blueprint.name}.{client.namespace}.svc"
        client = with_field_manager(client, self._name)
        self._secrets = client.resource(Secret).with_name(self._name)
        self._holders = [
            client.resource(api_version=f"{group}/v1", kind=kind).with_name(name)
            for group, kind, name in bundle_holders(blueprint)
        ]
        self._served: Certificates | None = None
        self._context: ssl.SSLContext | None = None
        #: Since when, by our own clock, every bundle has been right with the same authority.
        self._steady_since: float | None = None
        self._changed = trio.Event()
        #: Whether every bundle trusts what is served.
        self.is_trusted = False

    def context(self) -> ssl.SSLContext:
        assert self._context is not None
        return self._context

    async def run(
        self, on_notice: Callable[[Notice], object], task_status: trio.TaskStatus[None]
    ) -> None:
        """Reports started once it has a certificate to serve."""
        async with AsyncExitStack() as stack:
            informers = [
                await stack.enter_async_context(open_informer(c, on_notice=on_notice))
                for c in (each.metadata_only() for each in [self._secrets, *self._holders])
            ]
            nursery = await stack.enter_async_context(open_hidden_nursery())
            for informer in informers:
                nursery.start_soon(self._follow, informer.subscribe())
            failures = 0
            while True:
                self._changed = trio.Event()
                failures = 0 if await self._try_to_look() else failures + 1
                if self._context is not None:
                    task_status.started()
                    task_status = trio.TASK_STATUS_IGNORED
                with trio.move_on_after(_RETRY.delay(failures) if failures else SCHEDULE.pause):
                    await self._changed.wait()

    async def _follow(self, events: Subscription[Any]) -> None:
        async for _ in events:
            self._changed.set()

    async def _try_to_look(self) -> bool:
        try:
            await self._look()
        except Conflict:
            return False  # another replica took the step
        except KtrioError as error:
            if isinstance(error, NotOwned) and self._context is None:
                raise
            logger.warning("certificates: %s", error)
            return False
        return True

    async def _look(self) -> None:
        # The bundles first. What is then written to one is as new as anything that it has held.
        holders = [
            Bundles(collection, obj)
            for collection in self._holders
            for obj in await collection.list()
            if obj.metadata.annotations.get(INJECT_FROM) == self._place
        ]
        pems = [pem for holder in holders for pem in holder.pems]
        hosts = {self._host}.union(*(holder.hosts for holder in holders))
        secret = next(iter(await self._secrets.list()), None)
        current = self._read(secret)
        if current is not None:
            self._serve(current, pems)
        if step := self._next_step(current, hosts, pems):
            current, news = step
            version = secret.metadata.resource_version if secret else ABSENT_VERSION
            metadata = ObjectMeta(name=self._name, labels=self._labels, resource_version=version)
            await self._secrets.apply(Secret(metadata=metadata, data=current.data()), force=True)
            logger.info("certificates: %s in the Secret %s", news, self._place)
            self._serve(current, pems)
        assert current is not None
        for holder in holders:
            await holder.set(current.bundle)
        self.is_trusted = True

    def _read(self, secret: Secret | None) -> Certificates | None:
        if secret and secret.data and not self._labels.items() <= secret.metadata.labels.items():
            raise NotOwned(
                f"the Secret {self._place} is not this operator's: to serve certificates of your "
                "own, give them with --cert-dir"
            )
        return Certificates.read(secret.data) if secret else None

    def _serve(self, current: Certificates, pems: list[bytes]) -> None:
        before, self._served = self._served, current
        if before is None or before.serving.certificate != current.serving.certificate:
            self._context = _context_for(current.serving)
        self.is_trusted = all(map(current.is_trusted_by, pems))
        is_same = before is not None and _authorities(before) == _authorities(current)
        if any(pem != current.bundle for pem in pems):
            self._steady_since = None
        elif self._steady_since is None or not is_same:
            self._steady_since = trio.current_time()

    def _next_step(
        self, stored: Certificates | None, hosts: set[str], pems: list[bytes]
    ) -> tuple[Certificates, str] | None:
        if stored is None:
            if self._served is None:
                return Certificates.new(hosts, pems), "made an authority and a certificate"
            # It was deleted or damaged, and the replicas must go on serving while it is replaced.
            return self._served.with_next(), "began to replace the lost authority"
        since = self._steady_since
        steady = -1.0 if since is None else trio.current_time() - since
        if stored.next and steady >= SCHEDULE.settle:
            return stored.with_next_in_use(hosts), "put the new authority to use"
        if stored.former and not stored.next and steady >= SCHEDULE.linger:
            return stored.without_former(), "dropped the former authority"
        if stored.serving.is_older_than(SCHEDULE.renew) or not stored.covers(hosts):
            return stored.renewed(hosts), "renewed the certificate"
        if not (stored.next or stored.former) and stored.authority.is_older_than(SCHEDULE.replace):
            return stored.with_next(), "began to replace the authority"
        return None


def _authorities(certificates: Certificates) -> object:
    return certificates.authority.certificate, certificates.bundle


def _context_for(pair: Pair) -> ssl.SSLContext:
    # Python loads a key only from a file, so that is encrypted.
    password = secrets.token_hex().encode()
    with tempfile.TemporaryDirectory(prefix="ktrio-") as folder:
        file = Path(folder, "pair.pem")
        file.write_bytes(b"".join(pair.pems(password)))
        return server_context(file, file, password)
