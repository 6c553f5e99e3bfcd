"""The error tree, split by what a caller can do about each error.

KtrioError
├── ConfigError
│   └── CredentialError
├── TransportError
│   └── CertificateError
├── DecodeError
├── ManifestError
├── WaitFailed
├── LeadershipLost
├── NotOwned
├── ExecFailed
└── ApiError
    ├── BadRequest        400
    ├── Unauthorized      401
    ├── Forbidden         403
    ├── NotFound          404
    │   └── UnknownResource
    ├── Conflict          409
    ├── AlreadyExists     409
    ├── Expired           410
    ├── Invalid           422
    ├── TooManyRequests   429
    └── ServerError       5xx
"""

from collections.abc import Mapping
from typing import Any

from ktrio._core._text import printable

_MAX_MESSAGE = 2000


class KtrioError(Exception):
    """The base of every error that ktrio raises, apart from those for a bad argument."""


class ConfigError(KtrioError):
    """The connection settings are missing or wrong."""


class CredentialError(ConfigError):
    """A credential could not be obtained just now: a plugin failed or a file is unreadable."""


class TransportError(KtrioError):
    """The server could not be reached, or the connection broke."""


class CertificateError(TransportError):
    """The server's certificate is not trusted, or is for another name."""


class DecodeError(KtrioError):
    """Data does not have the expected form."""


class TooLarge(DecodeError):
    """Data is too large or too deep, so asking for it again cannot help."""


class ManifestError(KtrioError):
    """A manifest cannot be read as Kubernetes objects."""


class WaitFailed(KtrioError):
    """The awaited condition can no longer come true."""


class LeadershipLost(KtrioError):
    """The Lease could not be renewed, so the `lead` block was cancelled."""


class NotOwned(KtrioError):
    """The object is not this owner's, or is outside the filters, so it was left as it is."""


class ExecFailed(KtrioError):
    """A command in a pod exited with a code other than 0, or could not be started.

    `returncode` is `None` if it never ran. `stdout` and `stderr` are what was captured.
    """

    def __init__(
        self, message: str, returncode: int | None = None, stdout: bytes = b"", stderr: bytes = b""
    ) -> None:
        super().__init__(message)
        self.returncode = returncode
        """The command's exit code, or `None` if it never ran."""
        self.stdout = stdout
        """What was captured of its output."""
        self.stderr = stderr
        """What was captured of its error output."""


class ApiWarning(UserWarning):
    """A call worked, but perhaps not as meant: the server dropped a field, or nothing was read."""


class ApiError(KtrioError):
    """The server refused a request. `status` is its Status object, or one made from the reply."""

    def __init__(
        self,
        message: str,
        status: Mapping[str, Any] | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.status: Mapping[str, Any] = status or {}
        """The server's Status object, as plain JSON values."""
        self.retry_after = retry_after
        """The seconds that the server asked us to wait, if it did."""

    @property
    def code(self) -> int:
        """The HTTP status code."""
        code = self.status.get("code")
        return code if isinstance(code, int) else 0

    @property
    def reason(self) -> str:
        """The Status's one-word reason, or `""`."""
        return str(self.status.get("reason") or "")

    @property
    def causes(self) -> list[Mapping[str, Any]]:
        """The Status's `details.causes`, each with a `reason`, `message` and often a `field`."""
        causes = _details(self.status).get("causes")
        return [c for c in causes if isinstance(c, dict)] if isinstance(causes, list) else []


class BadRequest(ApiError):
    """The request is malformed, as with a selector that the server rejects."""


class Unauthorized(ApiError):
    """The server does not accept the credentials."""


class Forbidden(ApiError):
    """The user may not do this."""


class NotFound(ApiError):
    """The object does not exist."""


class UnknownResource(NotFound):
    """The server has no such kind or resource."""


class Conflict(ApiError):
    """The object changed since it was read, or another manager owns an applied field."""


class AlreadyExists(ApiError):
    """An object of that name exists."""


class Expired(ApiError):
    """The server no longer has the history that was asked for."""


class Invalid(ApiError):
    """The object failed validation, or has a field that the server does not know."""


class UnknownField(Invalid, BadRequest):
    """The server calls this a bad request in a create, and invalid in a patch."""


class TooManyRequests(ApiError):
    """The server is shedding load, or a disruption budget refuses an eviction."""


class ServerError(ApiError):
    """The server, or a proxy in front of it, failed."""


_BY_CODE: dict[int, type[ApiError]] = {
    400: BadRequest,
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    410: Expired,
    422: Invalid,
    429: TooManyRequests,
}


def _details(status: Mapping[str, Any]) -> Mapping[str, Any]:
    details = status.get("details")
    return details if isinstance(details, dict) else {}


def api_error(action: str, status: Mapping[str, Any], retry_after: float | None = None) -> ApiError:
    """The error for a Status, which may lack any of its fields."""
    plain = ApiError("", status)
    kind = ServerError if plain.code >= 500 else _BY_CODE.get(plain.code, ApiError)
    if plain.reason in ("Expired", "Gone"):
        kind = Expired
    elif plain.reason == "AlreadyExists":
        kind = AlreadyExists
    elif kind is BadRequest and "strict decoding error" in str(status.get("message")):
        kind = UnknownField
    elif kind is NotFound and not _details(status).get("name"):
        kind = UnknownResource  # a missing object is always named
    seconds = _details(status).get("retryAfterSeconds")
    if retry_after is None and isinstance(seconds, int) and seconds >= 0:
        retry_after = seconds
    message = str(status.get("message") or plain.reason or f"HTTP {plain.code}")
    message = message.replace("\n", " ")
    return kind(printable(f"{action}: {message[:_MAX_MESSAGE]}"), status, retry_after)
