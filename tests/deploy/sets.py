"""Manifests, and ways to get between a deploy and its server."""

from contextlib import contextmanager

import trio

import ktrio
from ktrio._transport import Hook, using_hooks
from tests.real import crd

PART_OF = "applyset.kubernetes.io/part-of"


def manifest(kind, name, api_version="v1", namespace=None, labels=None, **fields):
    metadata = {"name": name}
    metadata |= {"namespace": namespace} if namespace else {}
    metadata |= {"labels": labels} if labels else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def cm(name, namespace=None, **data):
    return manifest("ConfigMap", name, namespace=namespace, data=data)


def claim(name, **spec):
    spec |= {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return manifest("PersistentVolumeClaim", name, spec=spec)


def deployment(name, image="app", namespace=None, **spec):
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "app", "image": image}]},
    }
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("Deployment", name, "apps/v1", namespace, spec=spec)


def widget(group, name="w", **fields):
    return manifest("Widget", name, f"{group}/v1", **fields)


def strict_crd(group, *fields):
    """Its objects have these numbers in their spec, and nothing else."""
    definition = crd(group)
    spec = {"type": "object", "properties": {field: {"type": "integer"} for field in fields}}
    schema = {"type": "object", "properties": {"spec": spec}}
    definition["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
    return definition


def actions(changes):
    return [(change.action, change.key.name) for change in changes]


async def names(client, resource="configmaps"):
    found = await client.resource(resource).list()
    return sorted(obj.metadata.name for obj in found if not obj.metadata.deletion_timestamp)


async def recorded(client, name="shop"):
    notes = (await client.resource("secrets").get(name)).metadata.annotations
    keys = "contains-group-kinds", "additional-namespaces"
    return tuple(notes[f"applyset.kubernetes.io/{key}"] for key in keys)


def is_write(call):
    return call.method != "GET" and not call.dry_run and "dryRun" not in call.params


class _Around(Hook):
    def __init__(self, around):
        self._around = around

    async def attempt(self, server, call, send):
        return await self._around(call, send)


def intercepting(around):
    return using_hooks([_Around(around)])


@contextmanager
def recording():
    calls = []

    async def record(call, send):
        calls.append(call)
        return await send(call)

    with intercepting(record):
        yield calls


def before_first(matches, action):
    """Hold back the first such request until `action` is done."""
    pending = [action]

    async def around(call, send):
        if pending and matches(call):
            with using_hooks([]):
                await pending.pop()()
        return await send(call)

    return intercepting(around)


@contextmanager
def killed_after(count, matches=lambda call: True):
    """So many such requests reach the server. The last gets no answer, and nothing follows it."""

    async def around(call, send):
        nonlocal count
        await trio.lowlevel.checkpoint_if_cancelled()
        count -= matches(call)
        if count == 0:
            scope.cancel()
        with trio.CancelScope(shield=True):
            try:
                return await send(call)
            except ktrio.ApiError:
                if not scope.cancel_called:
                    raise
        await trio.sleep_forever()

    with trio.CancelScope() as scope, intercepting(around):
        yield scope
