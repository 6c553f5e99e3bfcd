"""ConfigMaps kept in memory, so that a controller can write and be watched in virtual time."""

import copy
import itertools
import json
import math
from contextlib import asynccontextmanager

import httpx
import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap
from tests.scripted import CUT, failure, line


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    changed = {key: merged(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in (old | changed).items() if value is not None}


class MemoryServer(httpx.AsyncBaseTransport):
    """Lists, watches, create, merge patch and delete, with finalizers and a generation.

    A label selector is one key that must exist. The test changes objects with `put` and `remove`.
    """

    def __init__(self):
        self.objects = {}
        self.requests = []
        #: Seconds from a change to its event, by label selector or namespace; `None` is the rest.
        self.lag = {None: 0}
        #: Seconds from a write to its reply, and how many replies are yet to be lost.
        self.reply_delay, self.lost_replies = 0, 0
        self.has_generation = True
        self._history = [(0, None, None)]  # so that no version is 0
        self._oldest = 0
        self._uids = itertools.count()
        self._news = trio.Event()

    @asynccontextmanager
    async def configmaps(self):
        config = ktrio.Config(server="http://127.0.0.1:1", namespace="ns")
        async with ktrio.connect(config, transport=self, field_manager="tests") as client:
            yield client.resource(ConfigMap)

    def put(self, name, *, namespace="ns", data=None, **metadata):
        """Create or patch."""
        return self._store((namespace, name), {"metadata": metadata, "data": data or {}})

    def remove(self, name, *, namespace="ns"):
        deleting = {"deletionTimestamp": "2030-01-01T00:00:00Z"}
        return self._store((namespace, name), {"metadata": deleting})

    def vanish(self, name, *, namespace="ns"):
        """Delete in spite of finalizers, as a delete does that read the object before them."""
        self._record(self.objects.pop((namespace, name)), None)

    def expire(self):
        """End every watch, dropping the events on their way, so that it has to list again."""
        self._record(None, None)
        self._oldest = len(self._history)

    def _record(self, old, new):
        self._history.append((trio.current_time(), old, new))
        self._news.set()
        self._news = trio.Event()

    def _store(self, key, patch):
        old = self.objects.get(key)
        first = {"namespace": key[0], "name": key[1], "uid": f"u{next(self._uids)}"}
        new = merged(copy.deepcopy(old) or {"metadata": first, "data": {}}, patch)
        if new == old:
            return old
        metadata = new["metadata"]
        if self.has_generation and (old is None or old["data"] != new["data"]):
            metadata["generation"] = metadata.get("generation", 0) + 1
        metadata["resourceVersion"] = str(len(self._history) + 1)
        self.objects[key] = new
        if "deletionTimestamp" in metadata and not metadata.get("finalizers"):
            del self.objects[key]
        self._record(old, self.objects.get(key))
        return new

    async def handle_async_request(self, request):
        await trio.lowlevel.checkpoint()
        self.requests.append(request)
        assert len(self.requests) < 20_000, "a hot loop"
        params, parts = request.url.params, request.url.path.split("/")[3:]
        namespace, name = [*parts[1:2], None][0], [*parts[3:4], None][0]
        label, only = params.get("labelSelector"), params.get("fieldSelector", "").split("=")[-1]

        def selected(obj):
            metadata = obj["metadata"] if obj else None
            return bool(
                metadata
                and namespace in (None, metadata["namespace"])
                and only in ("", metadata["name"])
                and (not label or label in metadata.get("labels", {}))
            )

        if "watch" in params:
            events = self._events(int(params["resourceVersion"]), selected, label)
            return httpx.Response(200, stream=_Events(events))
        if request.method == "GET" and not name:
            items = [obj for obj in self.objects.values() if selected(obj)]
            version = {"resourceVersion": str(len(self._history))}
            return httpx.Response(200, json={"metadata": version, "items": items})
        code, content = self._on_one(request, namespace, name)
        if request.method != "GET":
            await trio.sleep(self.reply_delay)
            if self.lost_replies:
                self.lost_replies -= 1
                raise CUT
        return httpx.Response(code, json={"apiVersion": "v1", "kind": "ConfigMap"} | content)

    def _on_one(self, request, namespace, name):
        body = json.loads(request.content or "{}")
        metadata = body.get("metadata", {})
        if request.method == "POST":
            name = metadata.get("name") or f"{metadata['generateName']}{len(self._history)}"
            if "dryRun" in request.url.params:
                return 201, merged(body, {"metadata": {"name": name, "uid": "dry"}})
            return 201, self._store((namespace, name), body)
        old = self.objects.get((namespace, name))
        if old is None:
            return 404, failure(404, details={"name": name})
        if metadata.get("resourceVersion") not in (None, old["metadata"]["resourceVersion"]):
            return 409, failure(409)
        if request.method == "DELETE":
            return 200, self.remove(name, namespace=namespace)
        return 200, self._store((namespace, name), body) if request.method == "PATCH" else old

    def _events(self, version, selected, label):
        async def next_event():
            nonlocal version
            while version >= self._oldest:
                due = math.inf
                if version < len(self._history):
                    time, old, new = self._history[version]
                    place = (new or old or {"metadata": {}})["metadata"].get("namespace")
                    due = time + self.lag.get(label or place, self.lag[None])
                    before, after = selected(old), selected(new)
                    if due <= trio.current_time() or not (before or after):
                        version += 1
                        if after:
                            return line("MODIFIED" if before else "ADDED", new)
                        if before:
                            last = merged(old, {"metadata": {"resourceVersion": str(version)}})
                            return line("DELETED", last)
                        continue
                with trio.move_on_at(due):
                    await self._news.wait()
            return line("ERROR", failure(410))

        return next_event


class _Events(httpx.AsyncByteStream):
    def __init__(self, next_event):
        self._next_event = next_event

    def __aiter__(self):
        return self

    async def __anext__(self):
        await trio.lowlevel.checkpoint()
        return await self._next_event()


def now():
    return round(trio.current_time(), 3)


async def run_for(seconds, run, *arguments, script=None, **options):
    """Run a controller, and beside it the async function `script`."""
    with trio.move_on_after(seconds):
        async with trio.open_nursery() as nursery:
            if script:
                nursery.start_soon(script)
            await run(*arguments, **options)
