"""A server that answers from a script, for timing and for what a real one cannot be made to do."""

import json
from collections import deque
from contextlib import asynccontextmanager

import attrs
import httpx
import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap

HANG = object()
CUT = httpx.RemoteProtocolError("the connection closed in the middle of the reply")


def obj(name, version, *, uid=None, namespace="ns", **fields):
    metadata = {"name": name, "namespace": namespace, "uid": uid or f"uid-{name}"}
    return {"metadata": {**metadata, "resourceVersion": str(version)}, **fields}


def line(type, content):
    return json.dumps({"type": type, "object": content}, ensure_ascii=False).encode() + b"\n"


def added(name, version, **fields):
    return line("ADDED", obj(name, version, **fields))


def bookmark(version, **metadata):
    return line("BOOKMARK", {"metadata": {"resourceVersion": str(version), **metadata}})


def failure(code, message="scripted failure", **fields):
    return {"kind": "Status", "status": "Failure", "code": code, "message": message, **fields}


def error_event(code, message="scripted failure", **fields):
    return line("ERROR", failure(code, message, **fields))


def reply(code, content, **headers):
    body = content if isinstance(content, bytes) else json.dumps(content).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda: httpx.Response(code, headers={"audit-id": "1", **headers}, stream=_Body([body]))


def gateway(code, text="<html>closed</html>"):
    """A reply that is not the API server's own."""
    headers = {"content-type": "text/html" if text.startswith("<") else "text/plain"}
    return lambda: httpx.Response(code, headers=headers, stream=_Body([text.encode()]))


def refusal(code, message="scripted failure", *, retry_after=None, **fields):
    headers = {"retry_after": str(retry_after)} if retry_after else {}
    return reply(code, failure(code, message, **fields), **headers)


def page(version, *items, token=""):
    metadata = {"resourceVersion": str(version), "continue": token}
    return reply(200, {"metadata": metadata, "items": list(items)})


def stream(*steps):
    """A 200 whose body is bytes, seconds to sleep, an exception to raise, or HANG."""
    return lambda: httpx.Response(200, stream=_Body(steps))


class _Body(httpx.AsyncByteStream):
    open = 0

    def __init__(self, steps):
        self._steps = steps
        _Body.open += 1

    async def __aiter__(self):
        for step in self._steps:
            await trio.lowlevel.checkpoint()
            if isinstance(step, bytes):
                yield step
            elif isinstance(step, Exception):
                raise step
            else:
                await trio.sleep(float("inf") if step is HANG else step)

    async def aclose(self):
        _Body.open -= 1


@attrs.frozen
class Seen:
    kind: str
    method: str
    path: str
    params: dict
    time: float
    request: httpx.Request


class Script(httpx.AsyncBaseTransport):
    """Answers lists, watches and probes each from its own queue; the last answer repeats.

    An answer is one of the functions above, an exception or HANG. `lists` also answers every
    request that is neither a watch nor a probe. `censuses` answers the list of metadata by which
    a watch looks for a restored backup; by default there is no answer to be had.
    """

    def __init__(self, *, lists=(), watches=(), probes=(), censuses=()):
        self._answers = {
            "list": deque(lists or [page(1)]),
            "watch": deque(watches or [stream(HANG)]),
            "probe": deque(probes or [page(10**9)]),
            "census": deque(censuses or [refusal(406)]),
        }
        self.requests = []

    def seen(self, kind):
        return [request for request in self.requests if request.kind == kind]

    @property
    def versions_watched(self):
        return [request.params.get("resourceVersion") for request in self.seen("watch")]

    async def handle_async_request(self, request):
        await trio.lowlevel.checkpoint()
        params = dict(request.url.params)
        kind = "watch" if "watch" in params else "probe" if params.get("limit") == "1" else "list"
        accept = request.headers["accept"]
        if kind == "list" and "MetadataList" in accept and accept.endswith(",application/json"):
            kind = "census"
        path = request.url.raw_path.decode().partition("?")[0]
        self.requests.append(Seen(kind, request.method, path, params, trio.current_time(), request))
        assert len(self.requests) < 5000, "a hot loop"
        queue = self._answers[kind]
        answer = queue.popleft() if len(queue) > 1 else queue[0]
        if answer is HANG:
            await trio.sleep_forever()
        if isinstance(answer, Exception):
            raise answer
        return answer()

    @asynccontextmanager
    async def connect(self, server="http://127.0.0.1:1", **options):
        before = _Body.open
        config = ktrio.Config(server=server, namespace="ns")
        options = {"field_manager": "ktrio", **options}
        async with ktrio.connect(config, transport=self, **options) as client:
            yield client
        assert _Body.open == before, "a response was left open"

    @asynccontextmanager
    async def configmaps(self, **options):
        async with self.connect(**options) as client:
            yield client.resource(ConfigMap)


def brief(event):
    """`ADDED a 5`, with a `*` if it is synthetic; a marker's type and version."""
    if isinstance(event, ktrio.Marker):
        return f"{event.type} {event.resource_version or ''}".strip()
    star = "*" * event.synthetic
    return f"{event.type} {event.object.metadata.name} {event.resource_version}{star}"


async def collect(collection, *, seconds=60, **options):
    """What a watch yields in so many seconds, briefly."""
    events = []
    with trio.move_on_after(seconds):
        async for event in ktrio.watch(collection, **options):
            events.append(brief(event))
    return events
