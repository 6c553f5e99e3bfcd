"""Which failures pass by themselves. Requests, watches and elections all ask here."""

from collections.abc import Iterator
from contextlib import contextmanager

from ktrio._core._errors import (
    ApiError,
    CertificateError,
    CredentialError,
    DecodeError,
    KtrioError,
    NotFound,
    TooLarge,
    TransportError,
    UnknownResource,
)

# All that an API server refuses with. Some gateways word their own refusals as a Status.
_SERVER_CODES = {400, 401, 403, 404, 405, 406, 408, 409, 410, 413, 415, 422, 429, *range(500, 505)}


def is_transient(error: BaseException, *, reached: bool = False) -> bool:
    """Whether the same read may succeed later, so that it is worth waiting for without end.

    `reached` says that the server has answered before, so a credential has been obtained once.
    """
    if isinstance(error, ApiError):
        return error.code in (408, 429) or (error.code >= 500 and error.code != 501)
    if isinstance(error, CredentialError):
        return reached
    return isinstance(error, TransportError) and not isinstance(error, CertificateError)


def is_refusal(error: BaseException) -> bool:
    """Whether it is final from a settled server, but seen for a moment from a starting one.

    A gateway's redirect to its login or maintenance page is of the same sort. Whatever has worked
    before puts up with these for `Retry.grace_period`, and a watch for good if `is_foreign`.
    """
    if isinstance(error, ApiError):
        return error.code in (401, 403, 404) or 300 <= error.code < 400
    return isinstance(error, DecodeError) and not isinstance(error, TooLarge)


def mark_foreign(error: KtrioError) -> None:
    """Record that the reply came from something on the way, and not from the API server."""
    vars(error)["_foreign"] = True


def is_foreign(error: BaseException) -> bool:
    """Whether a gateway or a proxy made the reply, which so says nothing about the cluster."""
    odd_code = isinstance(error, ApiError) and error.code not in _SERVER_CODES
    return odd_code or "_foreign" in vars(error)


def is_missing(error: BaseException) -> bool:
    """Whether the object does not exist. A kind that the server lacks says nothing of that."""
    return isinstance(error, NotFound) and not isinstance(error, UnknownResource)


@contextmanager
def suppress_missing() -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        if not is_missing(error):
            raise
