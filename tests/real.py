"""Small tools for tests against the real server."""

import itertools
import os
import uuid

import trio

import ktrio

READER = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]}]


def configmap(name, labels=None, **data):
    return {"metadata": {"name": name, "labels": labels or {}}, "data": data}


async def until(condition, seconds=60):
    with trio.fail_after(seconds):
        while not condition():  # noqa: ASYNC110
            await trio.sleep(0.02)


def is_watch(request):
    return request.is_watch


def open_sockets():
    def is_socket(descriptor):
        try:
            return os.readlink(f"/proc/self/fd/{descriptor}").startswith("socket:")
        except FileNotFoundError:
            return False

    return sum(map(is_socket, os.listdir("/proc/self/fd")))


def all_tasks():
    def below(task):
        children = itertools.chain.from_iterable(n.child_tasks for n in task.child_nurseries)
        return [task, *itertools.chain.from_iterable(map(below, children))]

    return below(trio.lowlevel.current_root_task())


def new_group():
    return f"g{uuid.uuid4().hex[:8]}.example.com"


def crd(group, kind="Widget", *, scope="Namespaced", **names):
    """A CRD that keeps any content."""
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, **names},
            "versions": [version],
        },
    }


async def define(client, kind="Widget", **options):
    """The collection of a new custom resource."""
    group = new_group()
    await ktrio.apply_all(client, [crd(group, kind, **options)], field_manager="tests")
    return client.resource(api_version=f"{group}/v1", kind=kind)
