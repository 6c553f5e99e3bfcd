"""What the server says of how a command ended. No I/O."""

import re

import msgspec

from ktrio._core import ExecFailed, KtrioError, TransportError, api_error, printable

# The kubelet and the runtimes have no code for these, only words.
_NOT_STARTED = (
    r"(?i)failed to (start|create) exec|OCI runtime exec failed|executable file|exec format error"
    r"|no such file or directory|permission denied|container not (found|running)|is not running"
    r"|cannot exec|container is in \w+ state"
)
_NOT_REACHED = r"error dialing backend|error sending request|unable to upgrade connection"
_MAX_MESSAGE = 2000

UNKNOWN_POD = "the node does not know the pod, as when its kubelet is starting"


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] = []


class _Status(msgspec.Struct):
    status: str
    message: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


def unknown(cause: object) -> TransportError:
    return TransportError(f"{cause}, so the command's outcome is unknown; it may still be running")


def is_about_node(message: str) -> bool:
    """Whether a refusal tells of the container or its node, and so holds for any protocol."""
    return bool(re.search(f"{_NOT_STARTED}|{_NOT_REACHED}|{UNKNOWN_POD}", message))


def not_started(action: str, message: str) -> ExecFailed | None:
    """The error for a message which says that the command never ran."""
    if not re.search(_NOT_STARTED, message):
        return None
    return ExecFailed(printable(f"{action}: the command did not start: {message[:_MAX_MESSAGE]}"))


def outcome_of(action: str, report: bytes) -> int | KtrioError:
    """The exit code in what came on the status channel, or why there is none."""
    try:
        status = msgspec.json.decode(report, type=_Status)
    except (msgspec.DecodeError, ValueError):
        return unknown(f"{action}: the connection ended without a status")
    if status.status == "Success":
        return 0
    for cause in status.details.causes:
        if cause.reason == "ExitCode" and re.fullmatch(r"-?[0-9]{1,10}", cause.message):
            return int(cause.message)
    # The server may quote its URL for the node, which holds the command's arguments.
    message = re.sub(r'\?command=[^\s"]*', "", status.message)
    if failed := not_started(action, message):
        return failed
    if re.search(_NOT_REACHED, message):
        return api_error(action, {"code": 500, "message": message})
    return unknown(printable(f"{action}: {message[:_MAX_MESSAGE]}"))
