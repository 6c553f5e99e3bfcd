"""The defaults that the server fills in by itself, as its OpenAPI documents say."""

import math
from contextlib import suppress
from typing import Any

import msgspec
import trio

from ktrio._client._pages import decode
from ktrio._client._scope import group_path
from ktrio._core import ApiError, DecodeError, TransportError
from ktrio._model import ResourceType
from ktrio._transport import Call, Session
from ktrio.models import builtin_model

# The document follows a new CRD with a lag, and an apply is safe without it.
_ASK_AGAIN_AFTER = 60.0
_DEADLINE = 5.0


class _Schema(
    msgspec.Struct,
    rename={"kinds": "x-kubernetes-group-version-kind", "values": "additionalProperties"},
):
    default: Any = None
    properties: "dict[str, _Schema]" = {}
    items: "_Schema | None" = None
    values: "_Schema | bool" = False
    kinds: list[dict[str, str]] = []

    def below(self, key: str | int) -> "_Schema":
        found = self.items if isinstance(key, int) else self.properties.get(key, self.values)
        return found if isinstance(found, _Schema) else _Schema()

    def filled(self, value: Any) -> Any:
        """`value` as the server would store it."""
        if isinstance(value, list):
            return [self.below(0).filled(item) for item in value]
        if not isinstance(value, dict):
            return value
        defaults = {k: s.default for k, s in self.properties.items() if s.default is not None}
        return {key: self.below(key).filled(item) for key, item in (defaults | value).items()}


class _Components(msgspec.Struct):
    schemas: dict[str, _Schema] = {}


class _Document(msgspec.Struct):
    components: _Components


class SchemaDefaults:
    """A client reads each kind's schema once. Unlike the CRD, every user may read the document."""

    def __init__(self) -> None:
        self._schemas: dict[ResourceType, _Schema] = {}
        self._asked_at: dict[ResourceType, float] = {}
        self._lock = trio.Lock()

    def fills_in(self, type: ResourceType, path: tuple[str | int, ...], value: Any) -> bool:
        """Whether the field at `path` is known to get `value` when it is left out."""
        if (schema := self._schemas.get(type)) is None:
            return False
        for key in path:
            schema = schema.below(key)
        return schema.default is not None and bool(
            schema.filled(schema.default) == schema.filled(value)
        )

    async def read(self, session: Session, type: ResourceType) -> None:
        if builtin_model(type.api_version, type.kind):
            return  # its defaults are in the server's code, and the document shows Go's zero values
        async with self._lock:
            age = trio.current_time() - self._asked_at.get(type, -math.inf)
            if type in self._schemas or age < _ASK_AGAIN_AFTER:
                return
            path = "/openapi/v3" + group_path(type.group, type.version)
            call = Call("discover", "GET", path, headers={"accept": "application/json"})
            ours = {"group": type.group, "version": type.version, "kind": type.kind}
            with suppress(ApiError, TransportError, DecodeError), trio.move_on_after(_DEADLINE):
                content = (await session.request(call)).content
                document = decode(msgspec.json.Decoder(_Document), content, call.action)
                for schema in document.components.schemas.values():
                    if ours in schema.kinds:
                        self._schemas[type] = schema
            self._asked_at[type] = trio.current_time()
