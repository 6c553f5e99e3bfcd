"""`install`: deploy an operator's manifests as a set of its name."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ktrio._client import Client
from ktrio._core import AlreadyExists, Forbidden, ManifestError
from ktrio._deploy import Change, deploy
from ktrio.models import Resource
from ktrio.models.admissionregistration_v1 import (
    MutatingWebhookConfiguration,
    ValidatingWebhookConfiguration,
)
from ktrio.models.apps_v1 import Deployment
from ktrio.models.core_v1 import Namespace
from ktrio.models.meta_v1 import ObjectMeta

_CONFIGURATIONS: tuple[Any, ...] = (MutatingWebhookConfiguration, ValidatingWebhookConfiguration)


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
    if wait and not dry_run and (earlier := await _for_the_rollout(client, name, objects)):
        await deploy(client, earlier, **options)
        tell("the new pods are ready, so the webhook configurations follow")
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


async def _for_the_rollout(
    client: Client, name: str, objects: list[Resource]
) -> list[Resource] | None:
    """What an upgrade must deploy first, if anything: only the hooks that all pods serve.

    A pod would refuse whatever a hook that it lacks covers.
    """
    kept: list[Any] = copy.deepcopy(objects)
    added, dropped, is_needed = False, False, False
    with suppress(Forbidden):
        if await client.resource(Deployment).get_or_none(name) is None:
            return None
        for cls in _CONFIGURATIONS:
            live = await client.resource(cls).get_or_none(name)
            old = {w.name for w in live.webhooks if _is_served_in(client, w)} if live else set()
            wanted = next((obj for obj in kept if isinstance(obj, cls)), None)
            if wanted is None and old:  # pruning comes only after the rollout
                kept.append(cls(metadata=ObjectMeta(name=name), webhooks=[]))
                is_needed = True
            elif wanted is not None:
                new = {webhook.name for webhook in wanted.webhooks}
                added, dropped = added or bool(new - old), dropped or bool(old - new)
                wanted.webhooks = [webhook for webhook in wanted.webhooks if webhook.name in old]
    # With both, a hook may have been renamed, and to refuse is safer than to leave unjudged.
    return kept if is_needed or (added and not dropped) else None


def _is_served_in(client: Client, webhook: Any) -> bool:
    service = webhook.client_config.service
    return service is not None and service.namespace == client.namespace
