"""What a failed request means to the machine, and what kind of wait follows. No I/O, no clock."""

import enum
import math
import re

from ktrio._core import (
    ApiError,
    BadRequest,
    DecodeError,
    Expired,
    Invalid,
    KtrioError,
    ServerError,
    TooLarge,
    TooManyRequests,
    TransportError,
    is_foreign,
    is_refusal,
    is_transient,
)
from ktrio._transport import TimedOut
from ktrio._watch._machine import Machine
from ktrio._watch._requests import Census, Follow, ListPage, Probe, Request, StreamList

# A server that lacks the history says so within this many seconds of its headers.
_AT_ONCE = 1.0
# No server starts this fast, so none that serves can have begun after so young a list.
_MIN_SERVER_START = 1.0
# Streams that merely break may be the network's fault, and a list would merge changes. So they
# get about as long as the server's cache keeps the history of a busy resource.
_MIN_STALL = 120.0


class Recovery(enum.Enum):
    #: No failure: the machine goes on without what it asked for.
    FALL_BACK = enum.auto()
    #: Ask again soon, on a new connection.
    TRY_ANOTHER_SERVER = enum.auto()
    #: Back off, or give up if the error is not one that passes.
    RETRY = enum.auto()
    #: The same, but only for the grace period.
    RETRY_BRIEFLY = enum.auto()
    #: A list begins, or begins again.
    LIST = enum.auto()
    #: The same, because the history cannot be had.
    HISTORY_LOST = enum.auto()


class Origin(enum.Enum):
    """Where an error came from."""

    REQUEST = enum.auto()
    STREAM = enum.auto()
    #: The first thing that a stream said, from a server that may have started after our version.
    STREAM_START = enum.auto()


def origin_of(opened_at: float | None, listed_at: float, now: float) -> Origin:
    """`listed_at` is minus infinity unless this stream is the first after a list."""
    if opened_at is None:
        return Origin.REQUEST
    # At a reconnect the time is no guide: a thousand handshakes may have kept us from reading.
    at_once = listed_at == -math.inf or now - opened_at < _AT_ONCE
    if at_once and now - listed_at >= _MIN_SERVER_START:
        return Origin.STREAM_START
    return Origin.STREAM


def recover(
    machine: Machine, request: Request, error: KtrioError, origin: Origin, failing_for: float = 0
) -> Recovery:
    """Raises `Expired` if only a list could help, and the watch cannot list."""
    in_stream = origin is not Origin.REQUEST
    if isinstance(request, Census):
        machine.census_failed()
        return Recovery.FALL_BACK
    if isinstance(request, ListPage):
        return _after_page(machine, request, error)
    if isinstance(request, StreamList) and machine.listing:
        return _after_streaming_list(machine, error, in_stream)
    if _history_is_gone(error):
        # A server's history begins when it starts, and one beside it may have run for longer.
        if origin is Origin.STREAM_START and machine.try_another_server():
            return Recovery.TRY_ANOTHER_SERVER
        if not machine.can_list:
            raise _cannot_recover(error) from error
        machine.expired()
        return Recovery.HISTORY_LOST
    if isinstance(request, Probe):
        if isinstance(error, ServerError | TimedOut) or is_foreign(error):
            machine.probe_failed()
        return Recovery.RETRY
    if isinstance(request, Follow | StreamList):
        return _after_stream(machine, error, in_stream, failing_for)
    if in_stream and (is_transient(error) or is_garbled(error)):
        machine.verify()  # with no version, only a list tells what was missed
        return Recovery.LIST
    return Recovery.RETRY


def _after_page(machine: Machine, request: ListPage, error: KtrioError) -> Recovery:
    refused = isinstance(error, BadRequest | Invalid)
    if request.at and (refused or _history_is_gone(error)):
        # Routine for a quiet resource, whose version is old, and for an API that keeps no history.
        machine.expired()
        return Recovery.FALL_BACK
    if _history_is_gone(error) or (request.token and refused):
        machine.expired()
        return Recovery.HISTORY_LOST
    if isinstance(error, ApiError) and error.code == 500 and machine.server_failed():
        machine.expired()
        return Recovery.HISTORY_LOST
    machine.failed()
    return Recovery.LIST if isinstance(error, TooLarge) and not request.paged else Recovery.RETRY


def _after_streaming_list(machine: Machine, error: KtrioError, in_stream: bool) -> Recovery:
    if isinstance(error, TooManyRequests):
        machine.streaming_postponed()
        return Recovery.RETRY
    old_etcd = in_stream and isinstance(error, ApiError) and error.code == 500
    if isinstance(error, ApiError) and (old_etcd or not is_transient(error)):
        # A 422 if the feature is off. Of the other errors, pages will tell what they are worth.
        may_pass = old_etcd or is_refusal(error) or is_foreign(error) or isinstance(error, Expired)
        machine.streaming_refused(for_good=not may_pass)
        return Recovery.FALL_BACK
    machine.failed()
    return Recovery.RETRY


def _after_stream(
    machine: Machine, error: KtrioError, in_stream: bool, failing_for: float
) -> Recovery:
    if is_garbled(error):
        return Recovery.LIST if machine.garbled() else Recovery.RETRY
    stuck = in_stream and isinstance(error, ServerError) and machine.server_failed()
    bare_500 = isinstance(error, ApiError) and error.code == 500
    unexplained = isinstance(error, TransportError) if in_stream else bare_500
    stalled = unexplained and machine.stalled(opened=in_stream)
    if (stuck or (stalled and failing_for >= _MIN_STALL)) and machine.can_list:
        machine.expired()
        return Recovery.HISTORY_LOST
    if not isinstance(error, TooManyRequests):
        machine.failed()
    return Recovery.RETRY_BRIEFLY if stuck else Recovery.RETRY


def is_garbled(error: KtrioError) -> bool:
    unreadable = isinstance(error, DecodeError) and not isinstance(error, TooLarge)
    return unreadable and not is_foreign(error)


def _history_is_gone(error: KtrioError) -> bool:
    if not isinstance(error, ApiError) or is_foreign(error):
        return False
    # A version from the future, for which older servers pass on etcd's own words; or no version.
    words = "(?i)too large resource version|future revision|resourceVersion: Invalid value"
    unknown = error.code in (500, 504) and (
        any(cause.get("reason") == "ResourceVersionTooLarge" for cause in error.causes)
        or re.search(words, str(error)) is not None
    )
    return unknown or isinstance(error, Expired)


def _cannot_recover(error: KtrioError) -> Expired:
    advice = "a watch from a bare resource_version cannot tell what it missed"
    status = error.status if isinstance(error, ApiError) else None
    return Expired(f"{error}; {advice}: start without one, or use resume=", status)
