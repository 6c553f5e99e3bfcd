"""The bodies of writes."""

import re
from base64 import b64encode
from collections.abc import Mapping
from typing import Any, Literal, Self

import attrs
import msgspec

from ktrio._client._names import full_name
from ktrio._client._scope import Target, check_segment
from ktrio._core import api_error, check_count, key_of
from ktrio._model import (
    Object,
    drop_empty_maps,
    parse,
    split_object,
    to_json,
    to_json_without_defaults,
    transformed_fields,
    view,
)
from ktrio.models import Resource, builtin_model

Propagation = Literal["Background", "Foreground", "Orphan"]
"""What a delete does with the objects that the deleted one owns."""

# The subresources whose body is not the object itself.
_BODY_TYPES = {
    "scale": ("autoscaling/v1", "Scale"),
    "eviction": ("policy/v1", "Eviction"),
    "token": ("authentication.k8s.io/v1", "TokenRequest"),
    "binding": ("v1", "Binding"),
}
_OWNED_METADATA = ("labels", "annotations", "finalizers", "ownerReferences", "generateName")
# The server parses an apply as YAML, which refuses or silently folds these when they come raw.
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class Body:
    """An object on its way to the server. Its fields stay bytes, apart from the metadata."""

    def __init__(self, obj: Resource | Mapping[str, Any], *, defaults: bool = True) -> None:
        if not isinstance(obj, Resource | Mapping):
            raise ValueError(f"expected a model or a dict, not {type(obj).__name__}")
        json, unset = (to_json(obj), {}) if defaults else to_json_without_defaults(obj)
        self._fields = split_object(json)
        #: The defaults that are left out.
        self.unset = unset
        self._transformed = transformed_fields(obj)
        try:
            parts = split_object(self._fields.get("metadata", b"{}"))
        except msgspec.ValidationError:
            if self._read("metadata"):
                raise ValueError("the object's metadata must be a mapping") from None
            parts = {}
        # `managedFields` is large, and as deep as the object.
        metadata = {k: raw if k == "managedFields" else parse(raw) for k, raw in parts.items()}
        for key in ("name", "namespace", "uid"):
            if not isinstance(metadata.get(key), str | None):
                raise ValueError(f"metadata.{key} must be a string, not {metadata[key]!r}")
        self.metadata: dict[str, Any] = metadata
        self.name: str | None = self.metadata.get("name")
        self.namespace: str | None = self.metadata.get("namespace")
        self.version: str | None = self.metadata.get("resourceVersion") or None
        self.kind = self._read("kind")

    def as_object(self) -> Object:
        return view(Object, self._fields)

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
        json = msgspec.json.encode({**self._fields, **typed})
        if b'"creationTimestamp":null' in json:
            json = msgspec.json.encode(_without_null_times(parse(json)))
        return json

    def manifest(self, target: Target, subresource: str | None) -> dict[str, Any]:
        """What an apply sends."""
        json = self.encode(target, subresource, without="managedFields")
        manifest: dict[str, Any] = parse(json)
        if b":{}" in json:
            # We would own a map that is not stored, and whoever adds a key would conflict with us.
            model = builtin_model(manifest["apiVersion"], manifest["kind"])
            drop_empty_maps(model or Resource, manifest)
        if (manifest["apiVersion"], manifest["kind"]) == ("v1", "Secret"):
            _fold_string_data(manifest)
        return manifest

    def ensure_owner(self, target: Target, manager: str) -> None:
        """For a create. The server records no writes to an object that nobody owns a field of.

        The first apply would then conflict with whatever was written since, even by its manager.
        """
        has_fields = any(self.metadata.get(key) for key in _OWNED_METADATA) or any(
            bytes(raw) not in (b"{}", b"[]", b"null")
            for key, raw in self._fields.items()
            if key not in ("apiVersion", "kind", "metadata")
        )
        if self.name and not has_fields:
            entry = {"manager": manager, "operation": "Update", "fieldsType": "FieldsV1"}
            entry["apiVersion"] = target.type.api_version
            # Nobody can change the uid, so owning it stands in nobody's way.
            self.metadata["managedFields"] = [entry | {"fieldsV1": {"f:metadata": {"f:uid": {}}}}]

    def refuse_transformed(self, verb: str, target: Target, subresource: str | None) -> None:
        """Refuse to store what an informer's transform did to the object."""
        altered = set(self._transformed)
        is_builtin = altered and builtin_model(target.type.api_version, target.type.kind)
        if subresource == "status":
            altered &= {"status", "metadata"} if is_builtin else {"status"}
        elif is_builtin and subresource is None:
            altered.discard("status")  # a custom kind may have no subresource for it
        if altered:
            raise ValueError(
                f"{verb} {self.name!r}: an informer's transform has altered its "
                f"{', '.join(sorted(altered))}, and the server would lose what was dropped; use "
                "update(obj, change) and change the object that it passes you, or use a patch"
            )


def _without_null_times(value: Any, key: str = "") -> Any:
    """Go programs write one into every template, and a CRD's schema need not declare it."""
    if isinstance(value, list):
        return [_without_null_times(item) for item in value]
    if not isinstance(value, dict):
        return value
    if key == "metadata" and value.get("creationTimestamp", "") is None:
        del value["creationTimestamp"]
    return {name: _without_null_times(item, name) for name, item in value.items()}


def _fold_string_data(secret: dict[str, Any]) -> None:
    """The server moves `stringData` into `data` only after it has recorded who owns what.

    So a key that was applied there would never be removed, and would overwrite anyone's.
    """
    texts, data = secret.get("stringData"), secret.get("data") or {}
    if not (isinstance(texts, dict) and isinstance(data, dict)):
        return
    if all(isinstance(text, str | None) for text in texts.values()):  # else the server refuses it
        del secret["stringData"]
        encoded = {key: b64encode((text or "").encode()).decode() for key, text in texts.items()}
        if encoded:
            secret["data"] = data | encoded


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
        """To a read, the object is not found; a write conflicts with the newer one."""
        if self.uid not in (None, current.metadata.uid):
            code, reason = (404, "NotFound") if verb == "get" else (409, "Conflict")
            status = {
                "code": code,
                "reason": reason,
                "message": "it was deleted, and a newer object has its name",
                "details": {"name": self.name},
            }
            raise api_error(f"{verb} {full_name(target.type)} {key_of(current)}", status)


def as_yaml(manifest: dict[str, Any]) -> bytes:
    """Plain values as JSON, in the spelling that a YAML parser reads unchanged.

    No part may be left as it came, since `\\/` and surrogate pairs are escapes of JSON's alone.
    """
    json = msgspec.json.encode(manifest)
    if json.isascii() and b"\x7f" not in json:
        return json
    return _NOT_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", json.decode()).encode()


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
