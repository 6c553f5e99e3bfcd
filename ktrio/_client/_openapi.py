"""A custom kind's schema, from its CRD or from the server's OpenAPI documents."""

from typing import Any, TypeVar

import msgspec

from ktrio._client._names import full_name
from ktrio._client._pages import decode
from ktrio._client._scope import group_path
from ktrio._model import ResourceType
from ktrio._transport import Call, Session

S = TypeVar("S")

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


class Schema(
    msgspec.Struct,
    rename={"kinds": "x-kubernetes-group-version-kind", "values": "additionalProperties"},
):
    default: Any = None
    properties: "dict[str, Schema]" = {}
    items: "Schema | None" = None
    values: "Schema | bool" = False
    kinds: list[dict[str, str]] = []

    def below(self, key: str | int) -> "Schema":
        found = self.items if isinstance(key, int) else self.properties.get(key, self.values)
        return found if isinstance(found, Schema) else Schema()

    def filled(self, value: Any) -> Any:
        """`value` as the server would store it."""
        if isinstance(value, list):
            return [self.below(0).filled(item) for item in value]
        if not isinstance(value, dict):
            return value
        defaults = {k: s.default for k, s in self.properties.items() if s.default is not None}
        return {key: self.below(key).filled(item) for key, item in (defaults | value).items()}


class _Components(msgspec.Struct):
    schemas: dict[str, Schema] = {}


class _Document(msgspec.Struct):
    components: _Components


class _Version(msgspec.Struct):
    name: str
    schema: dict[str, Schema] = {}


class _CrdSpec(msgspec.Struct):
    versions: list[_Version]


class _Crd(msgspec.Struct):
    spec: _CrdSpec


async def crd_schema(session: Session, type: ResourceType) -> Schema:
    crd = await _get(session, f"{_CRDS}/{full_name(type)}", _Crd)
    found = (s for v in crd.spec.versions if v.name == type.version for s in v.schema.values())
    return next(found, Schema())


async def published_schema(session: Session, type: ResourceType) -> Schema | None:
    """Every user may read it, unlike the CRD, but it follows a new CRD with a lag."""
    document = await _get(session, "/openapi/v3" + group_path(type.group, type.version), _Document)
    ours = {"group": type.group, "version": type.version, "kind": type.kind}
    return next((s for s in document.components.schemas.values() if ours in s.kinds), None)


async def _get(session: Session, path: str, shape: type[S]) -> S:
    call = Call("discover", "GET", path, headers={"accept": "application/json"})
    return decode(msgspec.json.Decoder(shape), (await session.request(call)).content, call)
