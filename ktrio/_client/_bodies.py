"""The bodies of writes."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

import attrs
import msgspec

from ktrio._client._names import full_name
from ktrio._client._scope import Target, check_segment
from ktrio._core import api_error, check_count, key_of
from ktrio._model import split_object, to_json
from ktrio.models import Resource

Propagation = Literal["Background", "Foreground", "Orphan"]

# The subresources whose body is not the object itself.
_BODY_TYPES = {
    "scale": ("autoscaling/v1", "Scale"),
    "eviction": ("policy/v1", "Eviction"),
    "token": ("authentication.k8s.io/v1", "TokenRequest"),
    "binding": ("v1", "Binding"),
}
# The server parses an apply as YAML, which refuses or silently folds these when they come raw.
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class Body:
    """An object on its way to the server. Its fields stay bytes, apart from the metadata."""

    def __init__(self, obj: Resource | Mapping[str, Any]) -> None:
        if not isinstance(obj, Resource | Mapping):
            raise ValueError(f"expected a model or a dict, not {type(obj).__name__}")
        self._fields = split_object(to_json(obj))
        metadata = self._read("metadata") or {}
        if not isinstance(metadata, dict):
            raise ValueError("the object's metadata must be a mapping")
        for key in ("name", "namespace", "uid"):
            if not isinstance(metadata.get(key), str | None):
                raise ValueError(f"metadata.{key} must be a string, not {metadata[key]!r}")
        self.metadata: dict[str, Any] = metadata
        self.name: str | None = metadata.get("name")
        self.namespace: str | None = metadata.get("namespace")
        self.kind = self._read("kind")

    def _read(self, field: str) -> Any:
        return msgspec.json.decode(self._fields.get(field, b"null"))

    def check_type(self, api_version: str, kind: str, *, any_version: bool = False) -> None:
        """Refuse an object that says it is of another kind, group or version."""
        if self.kind not in (None, "", kind):
            raise ValueError(f"{self.name!r} is a {self.kind}, but a {kind} is needed here")
        own = str(self._read("apiVersion") or api_version)
        same_group = own.rpartition("/")[0] == api_version.rpartition("/")[0]
        if own != api_version and not (any_version and same_group):
            raise ValueError(f"{self.name!r} is {own}, but {api_version} is needed here")

    def encode(self, target: Target, subresource: str | None, *, without: str = "") -> bytes:
        """JSON with the type filled in, and the metadata field `without` left out."""
        own_type = target.type.api_version, target.type.kind
        api_version, kind = _BODY_TYPES.get(subresource or "", own_type)
        self.check_type(api_version, kind)
        metadata = {key: value for key, value in self.metadata.items() if key != without}
        typed = {"apiVersion": api_version, "kind": kind, "metadata": metadata}
        return msgspec.json.encode({**self._fields, **typed})


@attrs.frozen
class Reference:
    """The object that a call is about, given by its name or as the object itself."""

    name: str
    #: `None` if only the name was given.
    body: Body | None = None

    @classmethod
    def to(cls, name_or_obj: str | Resource | Mapping[str, Any]) -> Self:
        if not isinstance(name_or_obj, Resource | Mapping):
            return cls(check_segment("name", name_or_obj))
        body = Body(name_or_obj)
        return cls(check_segment("name", body.name), body)

    @property
    def namespace(self) -> str | None:
        return self.body.namespace if self.body else None

    @property
    def uid(self) -> str | None:
        return (self.body.metadata.get("uid") or None) if self.body else None

    def check_type(self, target: Target, subresource: str | None = None) -> None:
        """Refuse an object of another kind, whose namesake in `target` would be hit."""
        stand_ins = ["PartialObjectMetadata", *["Scale"] * (subresource == "scale")]
        if self.body and self.body.kind not in stand_ins:
            self.body.check_type(target.type.api_version, target.type.kind, any_version=True)

    def refuse_namesake(self, verb: str, target: Target, current: Resource) -> None:
        if self.uid not in (None, current.metadata.uid):
            message = "it was deleted, and a newer object has its name"
            status = {"code": 409, "reason": "Conflict", "message": message}
            raise api_error(f"{verb} {full_name(target.type)} {key_of(current)}", status)


def as_yaml(json: bytes) -> bytes:
    """The same JSON, in the spelling that a YAML parser reads unchanged."""
    # Escapes that came in with the object are JSON's alone: `\/` and surrogate pairs.
    text = msgspec.json.encode(msgspec.json.decode(json)).decode()
    return _NOT_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()


def delete_options(
    *,
    propagation: Propagation,
    grace_period: int | None,
    dry_run: bool,
    uid: str | None = None,
    resource_version: str | None = None,
) -> bytes:
    if propagation not in ("Background", "Foreground", "Orphan"):
        raise ValueError(f"propagation is Background, Foreground or Orphan, not {propagation!r}")
    # Older servers cannot read a collection delete's body without its type.
    options: dict[str, Any] = {"apiVersion": "v1", "kind": "DeleteOptions"}
    options["propagationPolicy"] = propagation
    if grace_period is not None:
        check_count("grace_period", grace_period, zero=True)
        options["gracePeriodSeconds"] = grace_period
    if dry_run:
        # A DELETE with a body ignores the query's dryRun, and really deletes.
        options["dryRun"] = ["All"]
    wanted = {"uid": uid, "resourceVersion": resource_version}
    if preconditions := {key: value for key, value in wanted.items() if value is not None}:
        options["preconditions"] = preconditions
    return msgspec.json.encode(options)
