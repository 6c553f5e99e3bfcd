"""The object tells its state: its status is stored, with the conditions that kstatus reads."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

import attrs
import trio

from ktrio._client import Collection
from ktrio._controller import CurrentCall, Later, Stalled, plain_condition, set_condition
from ktrio._core import ApiError, BadRequest, Invalid, KtrioError, leaves
from ktrio._model import resource_type, unread_copy
from ktrio.models import Resource, builtin_model, from_dict, to_dict

_TYPES = ("Ready", "Reconciling", "Stalled")
_STATUS_FIELD = re.compile(r"\.?status\.([^.\[]+)")

Json = dict[str, Any]

#: How a call ended: well, not done, or with an error.
End = Exception | None


def has_status(kind: type[Resource]) -> bool:
    return "status" in attrs.fields_dict(kind)


def is_custom(kind: type[Resource]) -> bool:
    type = resource_type(kind)
    return "." in type.group and builtin_model(type.api_version, type.kind) is None


@attrs.frozen
class Verdict:
    reason: str
    message: str
    #: The condition that is true beside a `Ready` that is not.
    abnormal: str | None
    is_warning: bool = False


def verdict_of(end: End) -> Verdict:
    if end is None:
        return Verdict("Reconciled", "", None)
    if isinstance(end, Later):
        return Verdict(end.reason, end.message, "Reconciling")
    if isinstance(end, Stalled):
        return Verdict(end.reason, end.message, "Stalled", True)
    error = next((e for e in leaves(end) if not isinstance(e, Later | Stalled)), end)
    name = type(error).__name__
    reason = re.sub(r"^[^A-Za-z]+|[^A-Za-z0-9]", "", name) or "Error"
    if isinstance(error, trio.TooSlowError):
        return Verdict("Timeout", "the call did not finish in time", "Reconciling", True)
    # The text of any other error may hold a secret.
    is_ours = isinstance(error, KtrioError) and type(error).__module__.startswith("ktrio")
    message = str(error) if is_ours else f"{name} was raised; see the operator's log"
    if isinstance(error, Invalid | BadRequest) and error.status:
        # The server quotes what it refuses, such as a container's environment.
        fields = dict.fromkeys(str(cause["field"]) for cause in error.causes if cause.get("field"))
        blamed = f" for {', '.join(fields)}" if fields else ""
        message = f"{message.partition(': ')[0]}: refused{blamed}; see the operator's log"
    return Verdict(reason, message, "Reconciling", True)


class Report:
    """Made before a call is given `obj`, and stores what the call does to its status."""

    def __init__(self, obj: Any, call: CurrentCall, *, conditions: bool) -> None:
        self._object = obj
        self._given: Any = unread_copy(obj)
        self._call = call
        self._before = _status_of(self._given)
        self._keeps_conditions = conditions and _has_conditions(obj.__class__)
        #: An item that the call puts in the place of one of these is the call's own.
        self._items = [*(_conditions_of(obj) or ())] if self._keeps_conditions else []

    async def store(self, collection: Collection[Any], end: End, *, judged: bool) -> Verdict | None:
        """Without `judged`, the conditions are left alone. Returns a verdict that is news."""
        status = _status_of(self._object)
        left_alone = self._set_by_the_call() if self._keeps_conditions else set()
        try:
            return await self._store(collection, status, end, judged, left_alone)
        except Invalid as error:
            # The rest may hold an id, and something on the object must tell of the failure.
            blamed = {m[1] for c in error.causes if (m := _STATUS_FIELD.match(str(c.get("field"))))}
            rest = {key: value for key, value in status.items() if blamed and key not in blamed}
            given = {
                key: value for key, value in self._before.items() if not blamed or key in blamed
            }
            with suppress(ApiError):
                await self._store(collection, rest | given, error, judged, set())
            raise

    async def _store(
        self,
        collection: Collection[Any],
        status: Json,
        end: End,
        judged: bool,
        left_alone: set[str],
    ) -> Verdict | None:
        # Only the status, since some kinds would take a change to the metadata from this write too.
        obj, verdict = unread_copy(self._given), verdict_of(end)
        judged = judged and self._keeps_conditions
        # The class may let the status or the list be `None`.
        status = {"conditions": [], **status} if judged else status
        obj.status = from_dict(obj.__class__, {"status": status}).status
        if judged:
            self._tell(obj, verdict, left_alone)
        if (after := _status_of(obj)) == self._before:
            return None
        await collection.replace(obj, subresource="status")
        was, now = _ready_of(self._before), _ready_of(after)
        if not judged or was.get("reason") == now.get("reason") or not now.get("reason"):
            return None
        return attrs.evolve(verdict, reason=now["reason"], message=now.get("message") or "")

    def _set_by_the_call(self) -> set[str]:
        before = {item.get("type"): item for item in self._before.get("conditions") or ()}
        types = set(self._call.conditions_set)
        for item in _conditions_of(self._object) or ():
            plain = plain_condition(item)
            is_original = any(item is original for original in self._items)
            if not is_original or plain != before.get(plain.get("type")):
                types.add(str(plain.get("type")))
        return types

    def _tell(self, obj: Any, verdict: Verdict, left_alone: set[str]) -> None:
        words: dict[str, Any] = {"reason": verdict.reason, "message": verdict.message}
        for type in _TYPES:
            if type in left_alone:
                continue
            if type == "Ready" or type == verdict.abnormal:
                set_condition(obj, type, type != "Ready" or verdict.abnormal is None, **words)
            else:
                conditions = obj.status.conditions
                conditions[:] = [
                    item for item in conditions if plain_condition(item).get("type") != type
                ]
        has_field = "observed_generation" in attrs.fields_dict(obj.status.__class__)
        if has_field and obj.status.observed_generation in (
            None,
            self._before.get("observedGeneration"),
        ):
            obj.status.observed_generation = obj.metadata.generation


def _status_of(obj: Resource) -> Json:
    return to_dict(obj).get("status") or {}


@cache
def _has_conditions(kind: type[Resource]) -> bool:
    return _conditions_of(from_dict(kind, {"status": {"conditions": []}})) is not None


def _conditions_of(obj: Any) -> list[Any] | None:
    conditions = getattr(getattr(obj, "status", None), "conditions", None)
    return conditions if isinstance(conditions, list) else None


def _ready_of(status: dict[str, Any]) -> dict[str, Any]:
    return next((c for c in status.get("conditions") or () if c.get("type") == "Ready"), {})
