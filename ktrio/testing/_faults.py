"""What the proxy has seen, and the faults that wait for a matching request."""

import json
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, Self
from urllib.parse import parse_qsl

import attrs
import trio

_MAX_RECORDED = 10_000
_REASONS = {410: "Expired", 422: "Invalid", 500: "InternalError", 504: "Timeout"}


@attrs.frozen
class RecordedRequest:
    """The `method`, `path` and `query` of a request that reached the proxy.

    Headers and bodies may hold secrets, and are not kept.
    """

    method: str
    """Such as `"GET"`."""
    path: str
    """As sent, without the query."""
    query: dict[str, str]
    """Decoded. A repeated parameter has its last value."""

    @property
    def is_watch(self) -> bool:
        """Whether the request opens a watch."""
        return self.query.get("watch", "").lower() in ("true", "1")


Match = Callable[[RecordedRequest], object]


@attrs.frozen
class Cut:
    nbytes: int
    match: Match | None
    # `Faults.heals` when it was made. A later heal voids it, even if a response has taken it.
    heals: int


@attrs.frozen
class Delay:
    seconds: float
    match: Match | None
    lifted: trio.Event = attrs.Factory(trio.Event)


@attrs.define(eq=False)
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes
    times: int
    match: Match | None

    @classmethod
    def build(
        cls,
        status: int,
        body: bytes | str | Mapping[str, Any] | None,
        headers: Mapping[str, str],
        times: int,
        match: Match | None,
    ) -> Self:
        if body is None:
            body = b"" if status in (204, 304) else _status_object(status)
        content_type = "text/plain"
        if not isinstance(body, bytes | str):
            body, content_type = json.dumps(dict(body)) + "\n", "application/json"
        content = body.encode() if isinstance(body, str) else body
        all_headers = {
            "content-type": content_type,
            **{name.lower(): value for name, value in headers.items()},
            "content-length": str(len(content)),
        }
        return cls(status, all_headers, content, times, match)


def _status_object(code: int) -> dict[str, Any]:
    phrase = next((status.phrase for status in HTTPStatus if status == code), "")
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure" if code >= 400 else "Success",
        "message": f"the fault proxy answered {code}",
        "reason": _REASONS.get(code, phrase.replace(" ", "")),
        "code": code,
    }


@attrs.define
class Faults:
    """Shared by all of a proxy's connections. The oldest matching fault is used first."""

    requests: list[RecordedRequest] = attrs.Factory(list)
    cuts: list[Cut] = attrs.Factory(list)
    replies: list[Reply] = attrs.Factory(list)
    delay: Delay | None = None
    heals: int = 0

    def record(self, method: str, target: str) -> RecordedRequest:
        path, _, query = target.partition("?")
        request = RecordedRequest(method, path, dict(parse_qsl(query, keep_blank_values=True)))
        self.requests.append(request)
        del self.requests[:-_MAX_RECORDED]
        return request

    def set_delay(self, delay: Delay | None) -> None:
        if self.delay is not None:
            self.delay.lifted.set()
        self.delay = delay

    def delay_for(self, request: RecordedRequest | None) -> Delay | None:
        if self.delay is None or request is None or not request.is_watch:
            return None
        return self.delay if self.delay.match is None or self.delay.match(request) else None

    def take_cut(self, request: RecordedRequest) -> Cut | None:
        for cut in self.cuts:
            if cut.match is None or cut.match(request):
                self.cuts.remove(cut)
                return cut
        return None

    def take_reply(self, request: RecordedRequest) -> Reply | None:
        for reply in self.replies:
            if reply.match is None or reply.match(request):
                reply.times -= 1
                if not reply.times:
                    self.replies.remove(reply)
                return reply
        return None
