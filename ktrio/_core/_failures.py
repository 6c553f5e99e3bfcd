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

    A gateway's redirect to its login or maintenance page is of the same sort.
    Whatever has worked before puts up with these for `Retry.grace_period`.
    """
    if isinstance(error, ApiError):
        return error.code in (401, 403, 404) or 300 <= error.code < 400
    return isinstance(error, DecodeError) and not isinstance(error, TooLarge)


def mark_foreign(error: KtrioError) -> None:
    """Record that the reply came from something on the way, and not from the API server."""
    vars(error)["_foreign"] = True


def is_foreign(error: BaseException) -> bool:
    """Whether a gateway or a proxy made the reply, which so says nothing about the cluster."""
    return "_foreign" in vars(error)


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
