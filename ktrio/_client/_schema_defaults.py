"""The defaults that the server fills in by itself, as its OpenAPI documents say."""

import math
from contextlib import suppress
from typing import Any

import trio

from ktrio._client._openapi import Schema, published_schema
from ktrio._core import ApiError, DecodeError, TransportError
from ktrio._model import ResourceType
from ktrio._transport import Session
from ktrio.models import builtin_model

# The document follows a new CRD with a lag, and an apply is safe without it.
_ASK_AGAIN_AFTER = 60.0
_DEADLINE = 5.0


class SchemaDefaults:
    """A client reads each kind's schema once."""

    def __init__(self) -> None:
        self._schemas: dict[ResourceType, Schema] = {}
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
            with suppress(ApiError, TransportError, DecodeError), trio.move_on_after(_DEADLINE):
                if schema := await published_schema(session, type):
                    self._schemas[type] = schema
            self._asked_at[type] = trio.current_time()
