"""Answer one admission review. Only a handler that returns `None` in time admits."""

import logging
from collections.abc import Callable
from typing import Any

import attrs
import msgspec

from ktrio._core import DecodeError, leaves, printable
from ktrio._model import resource_type, view
from ktrio._serve import Refusal, Response
from ktrio.models import Object, Resource, builtin_model, to_dict
from ktrio.models.authentication_v1 import UserInfo
from ktrio.webhooks import _wire as wire
from ktrio.webhooks._calls import call, holds_secret, report_failure
from ktrio.webhooks._review import Denied, Review, describe

logger = logging.getLogger("ktrio")

# A client picks its error by the reason.
_REASONS = {400: "BadRequest", 403: "Forbidden", 409: "Conflict", 422: "Invalid"}


@attrs.frozen
class Hook:
    #: As the API server shows it, such as `check.crons.v1.example.com`.
    name: str
    cls: type[Resource]
    subresource: str | None
    handler: Callable[[Review[Any]], object]
    mutating: bool
    #: Its entry in a webhook configuration, but for its address.
    settings: dict[str, Any]

    @property
    def path(self) -> str:
        return f"/{'mutate' if self.mutating else 'validate'}/{self.name}"


async def admit(hook: Hook, body: bytes, deadline: float) -> Response:
    envelope = wire.decode(body, wire.AdmissionReview)
    request = envelope.request
    cls = _class_of(hook, request.kind)
    review = Review(
        None if request.object is None else view(cls, dict(request.object)),
        old_object=None if request.old_object is None else view(cls, request.old_object),
        operation=request.operation,
        name=_name(request),
        # The server gives a Namespace's own name as its namespace.
        namespace=None if _is_namespace(hook.cls) else request.namespace or None,
        subresource=request.sub_resource or None,
        user=view(UserInfo, request.user_info),
        dry_run=bool(request.dry_run),
    )
    subject = f"webhook {hook.name} refused {describe(review)}"
    response: dict[str, Any] = {"allowed": True}
    try:
        if (result := await call(hook.handler, review, deadline)) is not None:
            # Such as `return False`, or a changed copy, which would be passed over in silence.
            raise TypeError(
                f"a handler returns None, not {type(result).__name__}: "
                "raise Denied to refuse, and change review.object to mutate"
            )
        if hook.mutating and request.object is not None:
            response |= _patch(to_dict(view(cls, request.object)), to_dict(review.object))
    except Exception as error:
        # A user's own class for Secrets need not mark their data as secret.
        built_in = builtin_model(request.kind.api_version, request.kind.kind) or cls
        denial = _denial(error, subject, hook.cls, cls, built_in)
        status = {"code": denial.code, "message": _printable_lines(str(denial))}
        response = {"allowed": False, "status": status | {"reason": _REASONS.get(denial.code, "")}}
    if review.warnings:
        response["warnings"] = review.warnings
    return wire.reply(envelope, response)


def _name(request: wire.AdmissionRequest) -> str:
    """The request's own is empty in a collection delete, and stale once a mutation has renamed."""
    metadata = (request.old_object or request.object or {}).get("metadata", b"{}")
    return wire.decode(metadata, wire.Named).name or request.name


def _is_namespace(cls: type[Resource]) -> bool:
    kind = resource_type(cls)
    return (kind.group, kind.plural) == ("", "namespaces")


def _printable_lines(text: str) -> str:
    """A message ends up in a terminal, where only its line breaks should act."""
    return "\n".join(map(printable, text.split("\n")))


def _class_of(hook: Hook, kind: wire.Kind) -> type[Resource]:
    ours = resource_type(hook.cls)
    if (kind.api_version, kind.kind) == (ours.api_version, ours.kind):
        return hook.cls
    if hook.subresource is None:
        raise Refusal(400, f"this webhook is for {ours.kind} of {ours.api_version}")
    return builtin_model(kind.api_version, kind.kind) or Object  # a Scale, a PodExecOptions


def _patch(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    from jsonpatch import JsonPatch  # `mutate` has checked that the extra is there

    # With no moves, each operation says by itself what the handler changed.
    operations = JsonPatch.from_diff(before, after, optimization=False).patch
    if not operations:
        return {}
    return {"patchType": "JSONPatch", "patch": msgspec.json.encode(operations)}  # as base64


def _denial(error: Exception, subject: str, *classes: type) -> Denied:
    errors, secret = list(leaves(error)), any(map(holds_secret, classes))
    if all(isinstance(e, Denied) for e in errors):
        code = next(e.code for e in errors if isinstance(e, Denied))
        denial = Denied("; ".join(map(str, errors)), code=code)
        logger.info("%s%s", subject, "" if secret else f": {printable(str(denial))}")
        return denial
    if isinstance(error, DecodeError) and not secret and str(error).startswith("cannot read "):
        # Mutation comes before the schema is checked, so this is how a user's typo shows.
        logger.warning("%s: %s", subject, printable(str(error)))
        return Denied(str(error), code=400)
    return Denied(f"the handler failed: {report_failure(subject, error, *classes)}", code=500)
