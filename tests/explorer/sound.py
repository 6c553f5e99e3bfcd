"""Operators with no bug, whose objects differ from run to run. Each comes with its workload."""

import importlib.util
import secrets
import sys
import time
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path

import attrs

import ktrio
from ktrio.models.core_v1 import ConfigMap, Secret
from ktrio.testing import side_effect
from tests.explorer.support import controller, specs, store

EXAMPLE = Path(__file__).parents[2] / "examples" / "operator" / "database_operator.py"


def by_chance():
    """A password, a name that the server makes up, one that we do, and times in several forms."""

    async def reconcile(thing, client):
        configmaps, now = client.resource(ConfigMap), datetime.now(UTC)
        stamps = {"at": f"{now:%Y-%m-%dT%H:%M:%SZ}", "epoch": str(int(time.time()))}
        with suppress(ktrio.AlreadyExists):
            data = {"password": secrets.token_hex(8), secrets.token_hex(4): "key", **stamps}
            await client.resource(Secret).create({"metadata": {"name": "a"}, "stringData": data})
        members = []
        for label, name in [("theirs", {"generateName": "a-"}), ("ours", {"name": _token()})]:
            found = list(await configmaps.with_label("by", label).list())
            child = {"metadata": {**name, "labels": {"by": label}}, "data": stamps}
            members.append((found[0] if found else await configmaps.create(child)).metadata.name)
        if thing.status.members != members:
            await store(client, thing, members=members, note=f"{thing.metadata.uid} since {now}")

    return controller(reconcile), specs({})


def _token():
    return f"b-{secrets.token_hex(4)}"


def example():
    """The example operator, through a Database's whole life."""
    spec = importlib.util.spec_from_file_location("explored_example", EXAMPLE)
    module = sys.modules.get(spec.name)
    if module is None:
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)

    class Cloud(module.Cloud):
        async def ensure_bucket(self, name):
            self.buckets.add(name)
            await side_effect("make bucket")

        async def delete_bucket(self, name):
            self.buckets.discard(name)
            await side_effect("delete bucket")

    cloud = Cloud()

    async def workload(client, settle):
        cloud.buckets.clear()
        databases = client.resource(module.Database)
        await databases.create({"metadata": {"name": "old"}})
        await settle()
        await databases.delete("old")
        await databases.create({"metadata": {"name": "db"}})
        await settle()
        await databases.patch_merge("db", {"spec": {"maxConnections": 200}})
        await settle()
        return len(cloud.buckets)

    return attrs.evolve(module.operator, lifespan=lambda _: nullcontext(cloud)), workload
