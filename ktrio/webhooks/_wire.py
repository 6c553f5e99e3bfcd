"""The reviews that the API server sends. Whatever is malformed gets a 400."""

from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Raw

from ktrio._serve import Refusal, Response
from ktrio.webhooks._review import Operation

R = TypeVar("R")

#: An object split at its top level, which is what a lazy model stands on.
Fields = dict[str, Raw]


class Kind(msgspec.Struct, kw_only=True):
    group: str = ""
    version: str
    kind: str

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version


class Named(msgspec.Struct):
    name: str | None = None


class AdmissionRequest(msgspec.Struct, rename="camel"):
    uid: str
    kind: Kind
    operation: Operation
    name: str = ""
    namespace: str = ""
    sub_resource: str = ""
    user_info: Fields = {}
    object: Fields | None = None
    old_object: Fields | None = None
    dry_run: bool | None = None

    def __post_init__(self) -> None:
        if (self.object is None) != (self.operation == "DELETE"):
            raise ValueError("a DELETE has no object, and any other operation has one")
        if self.old_object is None and self.operation == "UPDATE":
            raise ValueError("an UPDATE has an oldObject")


class AdmissionReview(msgspec.Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: AdmissionRequest


class ConversionRequest(msgspec.Struct, rename={"desired": "desiredAPIVersion"}):
    uid: str
    desired: str
    objects: list[Raw]


class ConversionReview(msgspec.Struct, rename="camel"):
    api_version: Literal["apiextensions.k8s.io/v1"]
    kind: Literal["ConversionReview"]
    request: ConversionRequest


class Convertible(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    metadata: dict[str, Any] | None = None


def decode(data: bytes | Raw, cls: type[R]) -> R:
    try:
        return msgspec.json.decode(data, type=cls)
    except msgspec.DecodeError as error:  # it names a place, and quotes no object
        raise Refusal(400, f"malformed review: {error}") from None
    except (UnicodeDecodeError, RecursionError):
        raise Refusal(400, "malformed review: not UTF-8, or nested too deeply") from None


def reply(review: AdmissionReview | ConversionReview, response: dict[str, Any]) -> Response:
    response = {"uid": review.request.uid, **response}
    body = {"apiVersion": review.api_version, "kind": review.kind, "response": response}
    return Response(200, msgspec.json.encode(body), "application/json")
