"""Answer one conversion review."""

from collections import deque
from collections.abc import Callable
from typing import Any

import attrs
import trio
from msgspec import Raw

from ktrio._core import describe_type, printable
from ktrio._model import resource_type
from ktrio._serve import Response
from ktrio.models import Resource, from_dict, to_dict
from ktrio.webhooks import _wire as wire
from ktrio.webhooks._calls import call, logger, report_failure

_KEY = ("namespace", "name")
_CHANGEABLE = ("labels", "annotations")  # of the metadata; the server allows no more


@attrs.frozen
class _Step:
    source: type[Resource]
    target: type[Resource]
    function: Callable[[Any], object]


class _Failed(Exception):
    """Its message is for the API server."""


class Conversions:
    def __init__(self) -> None:
        #: By kind and API version, and then by the API version that they lead to.
        self._steps: dict[tuple[str, str], dict[str, _Step]] = {}
        #: The names of their CRDs.
        self.crds: set[str] = set()

    def add(
        self, source: type[Resource], target: type[Resource], function: Callable[[Any], object]
    ) -> None:
        old, new = resource_type(source), resource_type(target)
        if (old.group, old.kind) != (new.group, new.kind) or old.version == new.version:
            raise ValueError(
                f"source and target must be two versions of one kind, not {old.kind} of "
                f"{old.api_version} and {new.kind} of {new.api_version}; "
                "a class whose name is not its kind needs kind= in its class statement"
            )
        steps = self._steps.setdefault((old.kind, old.api_version), {})
        if new.api_version in steps:
            raise ValueError(f"{old.kind} is already converted from {old.version} to {new.version}")
        steps[new.api_version] = _Step(source, target, function)
        self.crds.add(f"{new.plural}.{new.group}")

    async def answer(self, body: bytes, deadline: float) -> Response:
        envelope = wire.decode(body, wire.ConversionReview)
        request = envelope.request
        try:
            objects = [await self._convert(o, request.desired, deadline) for o in request.objects]
        except _Failed as failure:
            return wire.reply(envelope, {"result": {"status": "Failure", "message": str(failure)}})
        return wire.reply(envelope, {"result": {"status": "Success"}, "convertedObjects": objects})

    async def _convert(self, raw: Raw, desired: str, deadline: float) -> object:
        await trio.lowlevel.checkpoint()  # a list may be long, and other reviews are waiting
        head = wire.decode(raw, wire.Convertible)
        key = "/".join(filter(None, (str((head.metadata or {}).get(k, "")) for k in _KEY)))
        subject = f"cannot convert {head.kind} {key} from {head.api_version} to {desired}"
        route = self._route(head.kind, head.api_version, desired)
        if route is None:
            message = f"{subject}: no conversion leads there"
            logger.error("%s", printable(message))
            raise _Failed(message)
        data = wire.decode(raw, dict[str, Any])
        for step in route:
            try:
                data = await _take(step, data, deadline)
            except Exception as error:
                told = report_failure(subject, error, step.source, step.target)
                raise _Failed(f"{subject}: {told}") from None
        return data

    def _route(self, kind: str, start: str, goal: str) -> list[_Step] | None:
        """The fewest steps, so that versions need only convert to and from one of them."""
        routes: dict[str, list[_Step]] = {start: []}
        waiting = deque([start])
        while waiting:
            version = waiting.popleft()
            for reached, step in self._steps.get((kind, version), {}).items():
                if reached not in routes:
                    routes[reached] = [*routes[version], step]
                    waiting.append(reached)
        return routes.get(goal)


async def _take(step: _Step, data: dict[str, Any], deadline: float) -> dict[str, Any]:
    kind = {"apiVersion": resource_type(step.target).api_version, "kind": data["kind"]}
    # To track who owns which field, the server converts the empty object that precedes a create.
    if _is_empty(data):
        return data | kind
    result = await call(step.function, from_dict(step.source, data), deadline)
    if not isinstance(result, step.target):
        needed = step.target.__name__
        raise TypeError(f"this conversion returns a {needed}, not {describe_type(result)}")
    converted = to_dict(result) | kind
    converted["metadata"] = _metadata(data.get("metadata") or {}, converted.get("metadata") or {})
    if "status" in data:
        converted.setdefault("status", data["status"])
    return converted


def _is_empty(data: dict[str, Any]) -> bool:
    metadata = data.get("metadata") or {}
    has_metadata = any(metadata.get(key) for key in ("name", *_CHANGEABLE))
    return not has_metadata and data.keys() <= {"apiVersion", "kind", "metadata"}


def _metadata(original: dict[str, Any], returned: dict[str, Any]) -> dict[str, Any]:
    """The original, with the labels and annotations that the function gave."""

    def fixed(metadata: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in metadata.items() if key not in _CHANGEABLE}

    if returned and fixed(returned) == fixed(original):
        return returned  # it was carried over, so whatever is missing was taken out on purpose
    added = {k: (original.get(k) or {}) | returned[k] for k in _CHANGEABLE if returned.get(k)}
    return original | added
