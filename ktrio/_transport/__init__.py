"""Three verbs: request, open a stream, open an upgrade. Errors of httpx and sockets stop here."""

from ktrio._transport._body import MAX_OBJECT_BYTES, MAX_REPLY_BYTES
from ktrio._transport._call import Call, Params, Reply
from ktrio._transport._hooks import (
    Hook,
    Send,
    current_hooks,
    hooked_attempt,
    hooked_reconcile,
    using_hooks,
)
from ktrio._transport._http1 import Http1Transport
from ktrio._transport._replies import add_remark, ignoring_warnings, warn
from ktrio._transport._sender import TimedOut
from ktrio._transport._session import Connection, Session
from ktrio._transport._stream import Stream
from ktrio._transport._upgrade import Upgrade
from ktrio._transport.dialling import Dialer

__all__ = [
    "MAX_OBJECT_BYTES",
    "MAX_REPLY_BYTES",
    "Call",
    "Connection",
    "Dialer",
    "Hook",
    "Http1Transport",
    "Params",
    "Reply",
    "Send",
    "Session",
    "Stream",
    "TimedOut",
    "Upgrade",
    "add_remark",
    "current_hooks",
    "hooked_attempt",
    "hooked_reconcile",
    "ignoring_warnings",
    "using_hooks",
    "warn",
]
