"""A kind for operators to reconcile, and a replica in a task."""

from contextlib import asynccontextmanager
from functools import partial

import trio

import ktrio
from ktrio.models import crd_for, field
from ktrio.models.meta_v1 import Condition
from tests.controller.databases import Calls
from tests.controller.support import PATIENCE


class AppSpec(ktrio.Model):
    size: int = 1


class AppStatus(ktrio.Model):
    bucket: str | None = field(default=None, max_length=20)
    disk: str | None = None
    observed_generation: int | None = None
    conditions: list[Condition] = field()


class App(ktrio.Resource, api_version="operators.example.com/v1"):
    spec: AppSpec = field()
    status: AppStatus = field()


async def define_apps(client):
    await ktrio.apply_all(client, [crd_for(App)], field_manager="tests")
    return client.resource(App)


@asynccontextmanager
async def operating(client, *controllers, **options):
    """Runs an operator in the client's namespace, and gives its `Reconciled` notices."""
    options = {"namespaces": [client.namespace], **options}
    operator, calls = ktrio.Operator("apps", controllers=controllers, **options), Calls()
    async with trio.open_nursery() as nursery:
        await nursery.start(partial(operator.run, client, on_notice=calls))
        yield calls
        nursery.cancel_scope.cancel()


async def until_app(apps, condition, name="a"):
    with trio.fail_after(PATIENCE):
        return await ktrio.wait_for(apps, name, lambda app: app and condition(app))


def conditions(app):
    return {c.type: (c.status, c.reason) for c in app.status.conditions}
