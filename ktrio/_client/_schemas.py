"""Ask the server whether a custom kind's status has conditions."""

from typing import Any

import msgspec
import trio

from ktrio._client._names import full_name
from ktrio._client._pages import decode
from ktrio._client._scope import group_path
from ktrio._core import Forbidden, KtrioError, NotFound, Retry, is_transient
from ktrio._model import ResourceType
from ktrio._transport import Call, Session

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
# The OpenAPI document follows a new CRD with a lag of about a second.
_PUBLISHED_WITHIN = 15.0
_POLL = Retry(initial_delay=0.2, max_delay=5.0)


class _Status(msgspec.Struct):
    properties: dict[str, msgspec.Raw] = {}


class _Properties(msgspec.Struct):
    status: _Status = msgspec.field(default_factory=_Status)


class _Schema(msgspec.Struct, rename={"kinds": "x-kubernetes-group-version-kind"}):
    properties: _Properties = msgspec.field(default_factory=_Properties)
    kinds: list[dict[str, str]] = []


class _Version(msgspec.Struct):
    name: str
    schema: dict[str, _Schema] = {}


class _CrdSpec(msgspec.Struct):
    versions: list[_Version]


class _Crd(msgspec.Struct):
    spec: _CrdSpec


class _Components(msgspec.Struct):
    schemas: dict[str, _Schema] = {}


class _OpenApi(msgspec.Struct):
    components: _Components


async def has_conditions(session: Session, type: ResourceType) -> bool:
    """True too if the server will not tell, since waiting is safer than a false "ready"."""
    attempt = 0
    while True:
        try:
            crd = await _get(session, f"{_CRDS}/{full_name(type)}", _Crd)
        except NotFound:
            return False  # built in, or of an aggregated API
        except Forbidden:
            return await _by_openapi(session, type)
        except KtrioError as error:
            if not is_transient(error, reached=True):
                raise
            attempt += 1
            await trio.sleep(_POLL.delay(attempt))
        else:
            versions = (v for v in crd.spec.versions if v.name == type.version)
            return any(_has_conditions(s) for v in versions for s in v.schema.values())


async def _by_openapi(session: Session, type: ResourceType) -> bool:
    """Larger and later than the CRD, but every user may read it."""
    path = "/openapi/v3" + group_path(type.group, type.version)
    ours = {"group": type.group, "version": type.version, "kind": type.kind}
    deadline, attempt = trio.current_time() + _PUBLISHED_WITHIN, 0
    while trio.current_time() < deadline:
        try:
            document = await _get(session, path, _OpenApi)
        except KtrioError as error:
            if not (isinstance(error, NotFound) or is_transient(error, reached=True)):
                break
        else:
            for schema in document.components.schemas.values():
                if ours in schema.kinds:
                    return _has_conditions(schema)
        attempt += 1
        await trio.sleep(_POLL.delay(attempt))
    return True


def _has_conditions(schema: _Schema) -> bool:
    return "conditions" in schema.properties.status.properties


async def _get(session: Session, path: str, shape: type) -> Any:
    call = Call("get", "GET", path, headers={"accept": "application/json"})
    return decode(msgspec.json.Decoder(shape), (await session.request(call)).content, call.action)
