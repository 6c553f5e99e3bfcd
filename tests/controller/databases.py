"""A custom kind with a status, and a controller to run a test's function in."""

from contextlib import asynccontextmanager
from functools import partial

import trio

import ktrio
from ktrio import notices
from ktrio._transport import using_hooks
from ktrio.models import crd_for, field
from ktrio.models.meta_v1 import Condition
from tests.controller.support import PATIENCE
from tests.real import until


class DatabaseSpec(ktrio.Model):
    size: int = 1


class DatabaseStatus(ktrio.Model):
    disk: str | None = None
    phase: str | None = None
    note: str | None = None
    history: list[str] = field()
    conditions: list[Condition] = field()


class Database(ktrio.Resource, api_version="controllers.example.com/v1"):
    spec: DatabaseSpec = field()
    status: DatabaseStatus = field()


async def define_databases(client):
    await ktrio.apply_all(client, [crd_for(Database)], field_manager="tests")
    return client.resource(Database)


class Calls(list):
    """The `Reconciled` notices of a controller."""

    def __call__(self, notice):
        if isinstance(notice, notices.Reconciled):
            self.append(notice)

    @property
    def errors(self):
        return [notice.error for notice in self if notice.error]

    async def until(self, count):
        await until(lambda: len(self) >= count, PATIENCE)


@asynccontextmanager
async def controlling(collection, reconcile, **options):
    calls = Calls()
    async with trio.open_nursery() as nursery:
        run = partial(ktrio.run_controller, on_notice=calls, **options)
        await nursery.start(run, collection, reconcile)
        yield calls
        nursery.cancel_scope.cancel()


async def as_another(act):
    """Do it from inside a call as another program would, of which the controller knows nothing."""
    with using_hooks([]):
        return await act()
