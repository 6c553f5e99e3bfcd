"""Wait until the server goes by a CRD that was just applied."""

from contextlib import suppress
from typing import Any

import trio

from ktrio._client import Client
from ktrio._core import ApiError, BadRequest, ManifestError, Retry, UnknownResource
from ktrio._deploy._entries import Entry, served_versions
from ktrio._model import Resource, ResourceType

_TIMEOUT = 60.0
_POLL = Retry(initial_delay=0.02, max_delay=1.0)
_PROBE = "ktrio-probe"
#: For a user who may not probe. The lag is usually some milliseconds.
_SETTLE = 1.0


async def wait_until_served(client: Client, crd: Entry) -> Resource:
    # Polled: discovery and the schema in force follow the CRD with a lag, and cannot be watched.
    attempt, deadline = 0, trio.current_time() + _TIMEOUT
    while True:
        current: Resource = await crd.collection.get(crd.key.name)
        if await _is_served(client, crd, current):
            return current
        if trio.current_time() >= deadline:
            raise ManifestError(f"the CRD {crd.key} is still not served after {_TIMEOUT:g} s")
        attempt += 1
        await trio.sleep(_POLL.delay(attempt))


async def _is_served(client: Client, crd: Entry, current: Any) -> bool:
    conditions = {condition.type: condition for condition in current.status.conditions}
    if (names := conditions.get("NamesAccepted")) and names.status == "False":
        raise ManifestError(f"the names of the CRD {crd.key} are refused: {names.message!r}")
    if not (established := conditions.get("Established")) or established.status != "True":
        return False
    with suppress(UnknownResource):
        for (api_version, kind), version in served_versions(crd.body).items():
            type = await client.resource(api_version=api_version, kind=kind).resolve()
            schema = (version.get("schema") or {}).get("openAPIV3Schema") or {}
            if current.metadata.generation > 1 and not await _knows_fields(client, type, schema):
                return False
        return True
    return False


async def _knows_fields(client: Client, type: ResourceType, schema: dict[str, Any]) -> bool:
    """No status tells when a changed schema is in force, and until then a new field is dropped.

    So this sends an object with every field, and one that no schema has. The server lists those
    that it does not know, and so refuses the request before any webhook or storage sees it.
    """
    probe = _with_every_field(schema) | {"apiVersion": type.api_version, "kind": type.kind}
    probe["metadata"] = {"name": _PROBE, _PROBE: True}
    place = f"/namespaces/{client.namespace}" if type.namespaced else ""
    # Not a create, which the server holds for 2 s if the CRD is new.
    path = f"/apis/{type.api_version}{place}/{type.plural}/{_PROBE}"
    options = {"dryRun": "All", "fieldValidation": "Strict"}
    try:
        await client.raw("PUT", path, params=options, json=probe)
    except UnknownResource:
        return False
    except ApiError as error:
        unknown = str(error.status.get("message")).count("unknown field")
        if isinstance(error, BadRequest) and unknown:
            return unknown == 1
    await trio.sleep(_SETTLE)
    return True


def _with_every_field(schema: dict[str, Any]) -> Any:
    if schema.get("type") == "array":
        return [_with_every_field(schema.get("items") or {})]
    if schema.get("type") != "object":
        return None
    if schema.get("x-kubernetes-embedded-resource"):  # whose header is read, not just looked over
        header = ("apiVersion", "kind", "metadata")
        fields = {k: v for k, v in (schema.get("properties") or {}).items() if k not in header}
    elif isinstance(values := schema.get("additionalProperties"), dict):
        fields = {"key": values}
    else:
        fields = schema.get("properties") or {}
    return {name: _with_every_field(field) for name, field in fields.items()}
