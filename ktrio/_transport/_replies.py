"""What a reply says besides its content: errors and warnings."""

import inspect
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx
import msgspec

from ktrio._core import ApiError, ApiWarning, api_error, foreign_caller, mark_foreign, printable
from ktrio._transport._call import Call
from ktrio._transport._echoes import QUOTED, hide_secrets, text_without_secrets

_MAX_WARNED = 1000
_ignoring = ContextVar("ktrio.ignoring_warnings", default=False)
# An apply that does not fit the schema is the caller's fault, though the server answers with a 500.
_UNFIT = "failed to create typed patch object"


def error_of(call: Call, response: httpx.Response, body: bytes) -> ApiError:
    """The error for a reply that is no success. Its body is a Status, text or a proxy's HTML."""
    try:
        status = msgspec.json.decode(body)
    except (ValueError, msgspec.DecodeError, RecursionError):
        status = None
    is_status = isinstance(status, dict) and status.get("kind") == "Status"
    if not is_status:
        message = f"HTTP {response.status_code} {response.reason_phrase}".strip()
        text = " ".join(body[:300].decode(errors="replace").split())
        if response.is_redirect:
            message += ": redirects are not followed, since credentials would go along"
        elif text and not text.startswith("<"):
            message += f": {text}"
        status = {"kind": "Status", "status": "Failure", "message": message}
    status["code"] = response.status_code
    said = str(status.get("message"))
    if call.verb == "apply" and status["code"] == 500 and said.startswith(_UNFIT):
        status |= {"code": 422, "reason": "Invalid"}
    hide_secrets(call, status)
    error = api_error(call.action, status, _retry_after(response.headers.get("retry-after", "")))
    if not is_status and "audit-id" not in response.headers:  # the server sets it on every reply
        mark_foreign(error)
    # Often the real cause: "spec.ports: Required value" comes with `unknown field "spec.portz"`.
    warned = "; ".join(_warnings(call, response))[:_MAX_WARNED]
    is_strict = call.resource and dict(call.params).get("fieldValidation") == "Strict"
    if is_strict and re.search("strict decoding error|field not declared in schema", said):
        add_remark(error, "connect(strict=False) lets the server drop an unknown field")
    add_remark(error, warned and f"the server also warned: {warned}")
    return error


def add_remark(error: Exception, remark: str) -> None:
    if remark:
        error.args = (f"{error}; {printable(remark)}",)


def wrong_protocol(call: Call, response: httpx.Response) -> ApiError:
    """The error for a 101 that nobody can use, or for a plain success in place of a 101."""
    if response.is_success:
        cause = "the connection was not upgraded; a proxy on the way may not support WebSockets"
    else:
        cause = "the server accepted an upgrade, which a plain request cannot follow"
    code = response.status_code
    message = f"HTTP {code} {response.reason_phrase}: {cause}"
    status = {"kind": "Status", "status": "Failure", "code": code, "message": message}
    return api_error(call.action, status)


def _retry_after(header: str) -> float | None:
    if re.fullmatch(r"[0-9]+", header):
        return float(header)
    try:
        return max(0.0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError, OverflowError):
        return None


def _warnings(call: Call, response: httpx.Response) -> list[str]:
    return [
        text_without_secrets(call, re.sub(r"\\(.)", r"\1", quoted[1:-1]))
        for name, value in response.headers.raw
        if name.lower() == b"warning"
        for quoted in re.findall(rf"299 \S+ ({QUOTED})", value.decode(errors="replace"))
    ]


@contextmanager
def ignoring_warnings() -> Iterator[None]:
    """For a dry run of something that the caller never asked for. It holds for this task alone."""
    token = _ignoring.set(True)
    try:
        yield
    finally:
        _ignoring.reset(token)


def pass_on_warnings(call: Call, response: httpx.Response) -> None:
    for message in _warnings(call, response):
        if not _ignoring.get():
            warn(message)


def warn(message: str) -> None:
    """Issue an `ApiWarning` that points at the first caller outside ktrio."""
    if caller := foreign_caller.get():
        caller.tell(_warn_here, message)
    else:
        _warn_here(message)


def _warn_here(message: str) -> None:
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("ktrio."):
        level, frame = level + 1, frame.f_back
    warnings.warn(printable(message), ApiWarning, stacklevel=level)
