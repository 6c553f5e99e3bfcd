"""Who owns which fields of an object, as its `metadata.managedFields` says. No I/O."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, TypeAlias

import msgspec

from ktrio._model import Resource, any_depth, raw_field, to_dict

#: An entry of `metadata.managedFields`.
Entry: TypeAlias = dict[str, Any]
#: A tree of steps: `f:NAME` into a map, `k:KEYS` or `v:VALUE` into a list. A node is itself in the
#: set if it has no children, or has the child ".".
FieldSet: TypeAlias = dict[str, Any]

_LAST_APPLIED = "f:kubectl.kubernetes.io/last-applied-configuration"


class _Owner(msgspec.Struct):
    manager: str | None = None
    operation: str | None = None


class _Owned(msgspec.Struct, rename="camel"):
    managed_fields: list[_Owner] | None = None


_read_keys = msgspec.json.Decoder(dict[str, Any]).decode
_read_owners = any_depth(msgspec.json.Decoder(_Owned).decode)


def entries_of(obj: Resource) -> list[Entry]:
    return [to_dict(entry) for entry in obj.metadata.managed_fields]


def updaters_of(stored: Resource) -> list[str]:
    """The managers that own fields by other writes than an apply. It structures nothing."""
    owners = _read_owners(raw_field(stored, "metadata") or b"{}").managed_fields or ()
    return [owner.manager or "" for owner in owners if owner.operation == "Update"]


def fields_of(entry: Entry) -> FieldSet:
    return entry.get("fieldsV1") or {}


def union(one: FieldSet, other: FieldSet) -> FieldSet:
    both = one | other
    for step in one.keys() & other.keys():
        if one[step] != other[step]:
            both[step] = union(one[step] or {".": {}}, other[step] or {".": {}})
    return both


def keys_of(step: str) -> dict[str, Any]:
    """The fields that identify the item of a list to which `step` leads."""
    return _read_keys(step[2:]) if step.startswith("k:") else {}


def locate(value: Any, step: str) -> str | int | None:
    """The key or the index in `value` to which `step` leads."""
    if step.startswith("f:"):
        return step[2:] if isinstance(value, dict) and step[2:] in value else None
    if step == "." or not isinstance(value, list):
        return None
    wanted = msgspec.json.decode(step[2:])
    for index, item in enumerate(value):
        if item == wanted or (step[0] == "k" and is_same_item(item, wanted, wanted)):
            return index
    return None


def is_same_item(stored: Any, other: Any, keys: dict[str, Any]) -> bool:
    """`other` may leave out a key that has a default."""
    if not (keys and isinstance(stored, dict) and isinstance(other, dict)):
        return bool(stored == other)
    return all(stored.get(key) == other[key] for key in keys if key in other)


def is_applied_by(entry: Entry, manager: str, subresource: str | None) -> bool:
    found = entry.get("manager"), entry.get("operation"), entry.get("subresource") or None
    return found == (manager, "Apply", subresource)


def applied_fields(entries: list[Entry], manager: str, subresource: str | None) -> FieldSet:
    return next((fields_of(e) for e in entries if is_applied_by(e, manager, subresource)), {})


def is_client_side_apply(entry: Entry) -> bool:
    # An older kubectl, and `create --save-config`, go by other names but leave the annotation.
    annotations = fields_of(entry).get("f:metadata", {}).get("f:annotations", {})
    return (entry.get("operation"), entry.get("subresource", "")) == ("Update", "") and (
        entry.get("manager") == "kubectl-client-side-apply" or _LAST_APPLIED in annotations
    )


def handed_over(entries: list[Entry], manager: str) -> list[Entry]:
    """`entries`, with all that a client-side `kubectl apply` set as applied by `manager`."""
    kubectls = list(filter(is_client_side_apply, entries))
    if not kubectls:
        return entries
    merged = [entry for entry in entries if is_applied_by(entry, manager, None)] + kubectls
    fields = reduce(union, map(fields_of, merged))
    ours = {**merged[0], "manager": manager, "operation": "Apply", "fieldsV1": fields}
    return [ours, *(entry for entry in entries if entry not in merged)]


def without(fields: FieldSet, taken: FieldSet) -> FieldSet:
    """A part that keeps any field also keeps itself and its keys, or it would go as a whole."""
    rest = {}
    for step, below in fields.items():
        if step == "." or step not in taken:
            rest[step] = below
            continue
        if not below or not (left := without(below, taken[step])):
            continue
        own = {".", *(f"f:{key}" for key in keys_of(step))}
        if left.keys() - own:
            rest[step] = {name: below[name] for name in below.keys() & own} | left
    return rest


def beside(
    fields: FieldSet, applied: FieldSet, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], FieldSet]]:
    """The named fields that are not in `applied` though their parent is, each with its own set."""
    keys = keys_of(path[-1]) if path else {}
    for step, below in fields.items():
        if step in applied:
            yield from beside(below, applied[step], (*path, step))
        elif step.startswith("f:") and step[2:] not in keys:
            yield (*path, step), below
