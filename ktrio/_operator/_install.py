"""`install`: deploy an operator's manifests as a set of its name."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ktrio._client import Client
from ktrio._core import AlreadyExists, Forbidden, ManifestError
from ktrio._deploy import Change, deploy
from ktrio.models import Resource
from ktrio.models.core_v1 import Namespace
from ktrio.models.meta_v1 import ObjectMeta

_CONFIGURATIONS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


async def install(
    client: Client,
    name: str,
    objects: list[Resource],
    *,
    dry_run: bool,
    wait: bool,
    tell: Callable[[object], None],
    **options: Any,
) -> None:
    """Into the client's namespace. `options` are those of `deploy`."""

    def on_change(change: Change) -> None:
        tell(change)
        if change.action == "update":
            for line in change.diff.splitlines():
                tell(f"  {line}")

    namespaces = client.resource(Namespace)
    home = Namespace(metadata=ObjectMeta(name=client.namespace))
    # It stays out of the set, which would otherwise own a namespace that others may come to use.
    with suppress(Forbidden, AlreadyExists):
        if await namespaces.get_or_none(client.namespace) is None:
            if dry_run:
                objects = [home, *objects]
            else:
                await namespaces.create(home)
                tell(f"create Namespace {client.namespace}")
    options |= {"name": name, "dry_run": dry_run, "wait": wait}
    options |= {"on_change": on_change, "on_progress": tell}
    if wait and not dry_run and (earlier := await _without_new_hooks(client, objects)):
        await deploy(client, earlier, **options)
        tell("the pods are ready for the new webhooks")
    await deploy(client, objects, **options)


async def check_only_crds(client: Client, name: str, crds: list[Resource], *, adopt: bool) -> None:
    """The CRDs alone would be the whole set, and so would prune an operator that is installed."""
    with suppress(Forbidden):
        if await client.resource(Namespace).get_or_none(client.namespace) is None:
            return
    for change in await deploy(client, crds, name=name, dry_run=True, adopt=adopt, force=True):
        if change.action == "delete":
            raise ManifestError(
                f"{name} is installed whole in {client.namespace}, and --crds-only would delete "
                f"its {change.kind}: install it with --image"
            )


async def _without_new_hooks(client: Client, objects: list[Resource]) -> list[Resource] | None:
    """For an upgrade that adds hooks, since the old pods would refuse whatever those cover.

    Not if a hook is also dropped: it may be a renamed one, and no request may go unjudged.
    """
    earlier: list[Any] = copy.deepcopy(objects)
    has_new = False
    for wanted in (obj for obj in earlier if obj.kind in _CONFIGURATIONS):
        live = await client.resource(type(wanted)).get_or_none(wanted.metadata.name)
        names = {webhook.name for webhook in live.webhooks} if live else None
        if names is None or not names <= {webhook.name for webhook in wanted.webhooks}:
            return None
        has_new |= len(names) < len(wanted.webhooks)
        wanted.webhooks = [webhook for webhook in wanted.webhooks if webhook.name in names]
    return earlier if has_new else None
