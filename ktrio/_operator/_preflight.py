"""What `run` asks the server before it begins."""

from collections.abc import Sequence
from contextlib import suppress

import trio

from ktrio._client import Client
from ktrio._core import ConfigError, Forbidden, open_hidden_nursery
from ktrio._operator._manifests import labels_of
from ktrio._operator._rights import Right
from ktrio.models.apps_v1 import Deployment

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
# A binding that was applied a moment ago may not be in force yet.
_ATTEMPTS, _PAUSE = 3, 1.0
_AT_ONCE = 8


async def check_rights(client: Client, rights: Sequence[Right]) -> None:
    """Raises `ConfigError`, with a note for each right that is missing."""
    for attempt in range(_ATTEMPTS):
        await trio.sleep(_PAUSE if attempt else 0)
        if not (rights := await _missing(client, rights)):
            return
    error = ConfigError(
        "it lacks rights that it needs: install the manifests of this release, or go on without "
        "them with --no-check-rights"
    )
    for right in rights:
        error.add_note(f"missing right: {right}")
    raise error


async def _missing(client: Client, rights: Sequence[Right]) -> list[Right]:
    allowed, limiter = set(), trio.CapacityLimiter(_AT_ONCE)

    async def ask(right: Right) -> None:
        async with limiter:
            reply = await client.raw("POST", _REVIEWS, json={"spec": _question(right)})
        if reply.json()["status"]["allowed"]:
            allowed.add(right)

    async with open_hidden_nursery() as nursery:
        for right in rights:
            nursery.start_soon(ask, right)
    return [right for right in rights if right not in allowed]


def _question(right: Right) -> dict[str, object]:
    if right.group is None:
        return {"nonResourceAttributes": {"path": right.resource, "verb": right.verb}}
    resource, _, subresource = right.resource.partition("/")
    attributes = right._asdict() | {"resource": resource, "subresource": subresource}
    return {"resourceAttributes": {key: value for key, value in attributes.items() if value}}


async def check_not_elsewhere(client: Client, operator: str) -> None:
    """Replicas that look for their Leases in two namespaces would both work on every object."""
    deployments = client.resource(Deployment).all_namespaces()
    with suppress(Forbidden):
        found = await deployments.with_name(operator).with_selector(labels_of(operator)).list()
        places = [d.metadata.namespace for d in found if d.status.ready_replicas]
        if places and client.namespace not in places:
            raise ConfigError(
                f"{operator} is running in the namespace {places[0]}, and both would work on the "
                f"same objects: pass -n {places[0]} to join it as one more replica"
            )
