"""Ask the server whether a custom kind's status has conditions."""

import trio

from ktrio._client._openapi import Schema, crd_schema, published_schema
from ktrio._core import Forbidden, KtrioError, NotFound, Retry, is_transient
from ktrio._model import ResourceType
from ktrio._transport import Session

# The OpenAPI document follows a new CRD with a lag of about a second.
_PUBLISHED_WITHIN = 15.0
_POLL = Retry(initial_delay=0.2, max_delay=5.0)


async def has_conditions(session: Session, type: ResourceType) -> bool:
    """True too if the server will not tell, since waiting is safer than a false "ready"."""
    attempt = 0
    while True:
        try:
            return _has_conditions(await crd_schema(session, type))
        except NotFound:
            return False  # built in, or of an aggregated API
        except Forbidden:
            return await _by_openapi(session, type)
        except KtrioError as error:
            if not is_transient(error, reached=True):
                raise
            attempt += 1
            await trio.sleep(_POLL.delay(attempt))


async def _by_openapi(session: Session, type: ResourceType) -> bool:
    deadline, attempt = trio.current_time() + _PUBLISHED_WITHIN, 0
    while trio.current_time() < deadline:
        try:
            if schema := await published_schema(session, type):
                return _has_conditions(schema)
        except KtrioError as error:
            if not (isinstance(error, NotFound) or is_transient(error, reached=True)):
                break
        attempt += 1
        await trio.sleep(_POLL.delay(attempt))
    return True


def _has_conditions(schema: Schema) -> bool:
    return "conditions" in schema.below("status").properties
