"""A kind for the explored controllers, and short ways to write them."""

import linecache

import pytest

import ktrio
from ktrio.models import crd_for
from ktrio.models.core_v1 import ConfigMap
from ktrio.testing import Diverged, explore


class ThingSpec(ktrio.Model):
    size: int = 1
    config: str = "good"


class ThingStatus(ktrio.Model):
    phase: str | None = None
    note: str | None = None
    members: list[str] = ktrio.field()


class Thing(ktrio.Resource, api_version="explorer.example.com/v1"):
    spec: ThingSpec = ktrio.field()
    status: ThingStatus = ktrio.field()


async def define_things(client):
    await ktrio.apply_all(client, [crd_for(Thing)], field_manager="tests")


def controller(reconcile, *, owns=(ConfigMap,), **options):
    """An operator function. `reconcile` takes a Thing and the client."""

    async def operate(client):
        async def call(thing):
            return await reconcile(thing, client)

        children = [client.resource(kind) for kind in owns]
        await ktrio.run_controller(client.resource(Thing), call, owns=children, **options)

    return operate


async def idle(*_):
    pass


def specs(*steps, **existing):
    """A workload that gives the Thing `a` each of these specs in turn, once ConfigMaps exist."""

    async def workload(client, settle):
        for name, value in existing.items():
            await write(client, name, value)
        for spec in steps:
            await client.resource(Thing).apply({"metadata": {"name": "a"}, "spec": spec})
            await settle()

    return workload


async def read(client, name):
    found = await client.resource(ConfigMap).get_or_none(name)
    return found and found.data["value"]


async def write(client, name, value):
    body = {"metadata": {"name": name}, "data": {"value": str(value)}}
    await client.resource(ConfigMap).apply(body, field_manager="tests")


async def remove(client, name):
    await client.resource(ConfigMap).delete(name, missing_ok=True)


async def store(client, thing, **status):
    await client.resource(Thing).patch_merge(thing, {"status": status}, subresource="status")


async def diverged(*arguments, **options):
    with pytest.raises(Diverged) as raised:
        await explore(*arguments, **options)
    return raised.value


def code_at(where):
    places = (place.rpartition(":") for place in where.split(", from "))
    return "".join(linecache.getline(file, int(number)) for file, _, number in places)
