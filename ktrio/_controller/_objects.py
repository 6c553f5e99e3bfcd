"""Set an owner or a condition on an object in memory, by Kubernetes' conventions. No I/O."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Protocol, TypeVar

import attrs

from ktrio._controller._call import current_call
from ktrio._controller._outcomes import check_reason
from ktrio._core import check_type
from ktrio._model import camel_case, get_converter, item_type, non_null, resource_type
from ktrio.models import Object, Resource, builtin_model
from ktrio.models.meta_v1 import ObjectMeta, OwnerReference

T = TypeVar("T", bound=Resource)

_MAX_MESSAGE = 32768
_STATUS = {True: "True", False: "False", None: "Unknown"}


class _Status(Protocol):
    @property
    def conditions(self) -> list[Any]: ...


class HasConditions(Protocol):
    """For type checkers: a model whose `status.conditions` is a list of conditions."""

    @property
    def metadata(self) -> ObjectMeta:
        """Its `generation` becomes the condition's `observedGeneration`."""

    @property
    def status(self) -> _Status:
        """Holds the list `conditions`."""


def check_referable(obj: Resource) -> None:
    """A reference needs the uid and the true kind."""
    if not obj.metadata.uid:
        raise ValueError(f"{obj.metadata.name!r} has no uid: use an object read from the server")
    if obj.kind in ("", "PartialObjectMetadata") or not obj.api_version:
        raise ValueError(f"{obj.metadata.name!r} does not say its kind: use the whole object")


def set_owner(child: T, owner: Resource, *, controller: bool = True) -> T:
    """Make `owner` own `child`, which is returned, so that deleting the one deletes the other.

    A child has any number of owners but one `controller`; a second is a `ValueError`. Use it for
    a child that you `create`. To keep a child up to date, use `children`.
    """
    check_referable(owner)
    ours, theirs = child.metadata, owner.metadata
    if theirs.namespace and ours.namespace and ours.namespace != theirs.namespace:
        # The server would store it, and the garbage collector would then delete the child.
        raise ValueError(
            f"{ours.name!r} is in the namespace {ours.namespace!r}, "
            f"so nothing in {theirs.namespace!r} can own it"
        )
    if theirs.namespace and _is_cluster_scoped(child):
        # The server would store it, and the garbage collector could never find the owner.
        raise ValueError(
            f"a {child.kind} has no namespace, so nothing in {theirs.namespace!r} can own it"
        )
    reference = OwnerReference(
        api_version=owner.api_version, kind=owner.kind, name=theirs.name, uid=theirs.uid
    )
    if controller:
        reference.controller = reference.block_owner_deletion = True
    references = ours.owner_references
    same = [i for i, other in enumerate(references) if _subject(other) == _subject(reference)]
    for index, other in enumerate(references):
        if controller and other.controller and index not in same:
            raise ValueError(f"{ours.name!r} is already controlled by {other.kind} {other.name!r}")
    if same:
        references[same[0]] = reference
    else:
        references.append(reference)
    return child


def _is_cluster_scoped(obj: Resource) -> bool:
    """Whether that is known: by its class, or as it is stored and has no namespace."""
    with suppress(ValueError):  # the class names no kind
        return not resource_type(builtin_model(obj.api_version, obj.kind) or type(obj)).namespaced
    return bool(obj.metadata.uid) and not obj.metadata.namespace


def _subject(reference: OwnerReference) -> tuple[str, str, str]:
    """Without the uid, so that a re-created owner takes its predecessor's place."""
    return reference.api_version.rpartition("/")[0], reference.kind, reference.name


def set_condition(
    obj: HasConditions | Object, type: str, status: bool | None, *, reason: str, message: str = ""
) -> bool:
    """Set a condition in `obj.status.conditions`; returns whether there is anything to store.

    A `status` of `None` is "Unknown". `lastTransitionTime` moves only when the status does, and
    `observedGeneration` is the object's generation. `type` names the condition, such as "Ready".
    `reason` is one CamelCase word for programs, and `message` is a sentence for people, which is
    cut to the 32,768 bytes that Kubernetes allows. Only the fields that the class of the
    conditions has are set.
    """
    if not type:
        raise ValueError("a condition needs a type, such as 'Ready'")
    if not isinstance(status, bool | None):
        raise ValueError(f"a condition's status is True, False or None, not {status!r}")
    check_reason(reason)
    check_type("message", message, str)
    message = message.encode(errors="replace")[:_MAX_MESSAGE].decode(errors="ignore")
    conditions, cls = _conditions(obj)
    if (
        (call := current_call())
        and call.uid == obj.metadata.uid
        and type not in call.conditions_set
    ):
        call.conditions_set += (type,)  # even if nothing changes, an operator must leave it so
    index = next(
        (i for i, c in enumerate(conditions) if plain_condition(c).get("type") == type), None
    )
    old = {} if index is None else plain_condition(conditions[index])
    wanted: dict[str, Any] = {"type": type, "status": _STATUS[status], "reason": reason}
    wanted |= {"message": message, "observedGeneration": obj.metadata.generation}
    if old.get("status") != wanted["status"] or not old.get("lastTransitionTime"):
        wanted["lastTransitionTime"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    if cls is not None:
        known = _wire_names(cls)
        wanted = {key: value for key, value in wanted.items() if key in known}
    elif (old.get("status"), old.get("reason")) == (wanted["status"], reason):
        # With no class to ask: what the stored condition lacks, its CRD may well have dropped.
        wanted = {key: value for key, value in wanted.items() if key in old or key == "message"}
    if all((old.get(key) or None) == (value or None) for key, value in wanted.items()):
        return False
    new = {key: value for key, value in (old | wanted).items() if value is not None}
    entry = new if cls is None else get_converter().structure(new, cls)
    if index is None:
        conditions.append(entry)
    else:
        conditions[index] = entry
    return True


def plain_condition(condition: Any) -> dict[str, Any]:
    return condition if isinstance(condition, dict) else get_converter().unstructure(condition)


def _conditions(obj: HasConditions | Object) -> tuple[list[Any], type | None]:
    """The list, and the class of its items unless they are dicts."""
    if isinstance(obj, Object):
        status = obj["status"] = obj.get("status") or {}
        status["conditions"] = status.get("conditions") or []
        conditions = status["conditions"]
    else:
        conditions = getattr(getattr(obj, "status", None), "conditions", None)
    if not isinstance(conditions, list):
        raise ValueError(
            f"{type(obj).__name__} has no list at status.conditions: "
            "declare both fields with `= field()`, so that neither is ever None"
        )
    if isinstance(obj, Object):
        return conditions, None
    return conditions, _condition_class(obj.status.__class__)


@lru_cache
def _condition_class(status: Any) -> type | None:
    cls = item_type(non_null(attrs.fields_dict(status)["conditions"].type))
    return cls if isinstance(cls, type) and attrs.has(cls) else None


@lru_cache
def _wire_names(cls: Any) -> frozenset[str]:
    return frozenset(camel_case(field.name) for field in attrs.fields(cls))
