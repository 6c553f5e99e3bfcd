"""The object tells its state."""

from contextlib import asynccontextmanager, nullcontext

import pytest
import trio

import ktrio
from ktrio.models import crd_for
from ktrio.models.core_v1 import Namespace, Pod, Secret
from ktrio.models.meta_v1 import Condition
from tests.controller.databases import as_another
from tests.controller.support import eventually
from tests.operator.support import App, conditions, operating, until_app

SLOWLY = ktrio.Retry(initial_delay=1000, max_delay=1000)
READY = {"Ready": ("True", "Reconciled")}


def not_ready(abnormal, reason):
    return {"Ready": ("False", reason), abnormal: ("True", reason)}


@pytest.mark.parametrize(
    ("end", "told", "message"),
    [
        (None, READY, ""),
        (
            ktrio.Later(reason="Seeding", message="half"),
            not_ready("Reconciling", "Seeding"),
            "half",
        ),
        (ktrio.Stalled("BadVersion", "why"), not_ready("Stalled", "BadVersion"), "why"),
        (ktrio.NotOwned("it is theirs"), not_ready("Reconciling", "NotOwned"), "it is theirs"),
        (KeyError("hunter2"), not_ready("Reconciling", "KeyError"), "KeyError was raised"),
        ("hang", not_ready("Reconciling", "Timeout"), "the call did not finish"),
    ],
)
async def test_the_status_is_stored_however_the_call_ends_and_the_next_success_clears_it(
    client, apps, end, told, message
):
    async def reconcile(app, context):
        if app.spec.size == 1:
            app.status.bucket = "made"
            await as_another(lambda: apps.patch_merge("a", {"metadata": {"labels": {"x": "y"}}}))
            if end == "hang":
                await trio.sleep_forever()
            elif end:
                raise end

    async def reasons():
        events = await client.resource("events").list()
        found = {(event.reason, event.type, event.count) for event in events}
        return len(found) == (2 if end else 1) and found

    timeout = 1 if end == "hang" else 300
    async with operating(client, ktrio.Controller(App, reconcile, retry=SLOWLY, timeout=timeout)):
        app = await until_app(apps, lambda app: app.status.conditions)
        assert (app.status.bucket, app.status.observed_generation, conditions(app)) == (
            "made",
            1,
            told,
        )
        assert app.status.conditions[0].message.startswith(message)
        assert "hunter2" not in str(ktrio.to_dict(app))
        await apps.patch_merge("a", {"spec": {"size": 2}})
        app = await until_app(apps, lambda app: app.status.observed_generation == 2)
        assert conditions(app) == READY
        type = "Normal" if end is None or isinstance(end, ktrio.Later) else "Warning"
        assert await eventually(reasons) == {
            (told["Ready"][1], type, 1),
            ("Reconciled", "Normal", 1),
        }


async def test_nothing_is_sent_when_nothing_has_changed(client, apps, proxy):
    async def reconcile(app, context):
        app.status.bucket = "made"
        app.spec.size = 7  # only the status is stored
        await context.children.apply({"metadata": {"name": "child"}})
        context.children.prune()
        return 0.02

    async with (
        ktrio.connect(proxy.kubeconfig, namespace=client.namespace) as theirs,
        operating(theirs, ktrio.Controller(App, reconcile, owns=[Secret])) as calls,
    ):
        await calls.until(10)
    writes = [r for r in proxy.requests if r.method != "GET" and "leases" not in r.path]
    assert [r.path.rpartition("/")[2] for r in writes] == ["child", "status", "events"]
    assert {r.query["fieldManager"] for r in writes} == {"apps"}
    assert (await apps.get("a")).spec.size == 1


async def test_a_condition_that_the_call_sets_wins_every_time(client, apps):
    async def reconcile(app, context):
        ktrio.set_condition(app, "Ready", False, reason="Warming")
        ktrio.set_condition(app, "BackedUp", True, reason="Done")
        return 0.02

    async with operating(client, ktrio.Controller(App, reconcile)) as calls:
        first = await until_app(apps, lambda app: app.status.conditions)
        await calls.until(len(calls) + 4)
    assert await apps.get("a") == first
    assert conditions(first) == {"Ready": ("False", "Warming"), "BackedUp": ("True", "Done")}


async def test_a_status_that_the_server_refuses_shows_as_a_failure(client, apps):
    async def reconcile(app, context):
        app.status.bucket, app.status.disk = "much too long for its schema", "made"

    async with operating(client, ktrio.Controller(App, reconcile, retry=SLOWLY)) as calls:
        await calls.until(1)
    assert type(calls.errors[0]) is ktrio.Invalid
    app = await apps.get("a")
    assert (conditions(app), app.status.disk) == (not_ready("Reconciling", "Invalid"), "made")
    assert "refused for status.bucket" in app.status.conditions[0].message


async def test_what_the_server_quotes_of_a_refused_child_stays_out_of_the_status(client, apps):
    async def reconcile(app, context):
        for value in ("hunter2old", "hunter2new"):
            container = {"name": "c", "image": "i", "env": [{"name": "KEY", "value": value}]}
            await context.client.resource(Pod).apply(
                {"metadata": {"name": "p"}, "spec": {"containers": [container]}}
            )

    async with operating(client, ktrio.Controller(App, reconcile, retry=SLOWLY)):
        app = await until_app(apps, lambda app: app.status.conditions)
    assert ("hunter2" in str(ktrio.to_dict(app)), conditions(app)["Ready"][1]) == (False, "Invalid")


async def test_of_controllers_that_overlap_the_first_keeps_the_conditions(client, apps):
    async def wait(app, context):
        raise ktrio.Later(600)

    await apps.create({"metadata": {"name": "gold", "labels": {"tier": "gold"}}})
    first, second = (
        ktrio.Controller(App, wait, selector="tier=gold"),
        ktrio.Controller(App, nothing),
    )
    async with operating(client, first, second) as calls:
        await calls.until(5)
        found = [
            await until_app(apps, lambda a: a.status.conditions, name) for name in ("a", "gold")
        ]
        await trio.sleep(0.3)
        assert found == await apps.list()
    assert list(map(conditions, found)) == [READY, not_ready("Reconciling", "Progressing")]


@pytest.mark.parametrize(
    ("selectors", "refused"),
    [
        ([None, {"backup": "yes"}], True),
        (["a=1", "b=1"], True),
        (["a=1", "a=2", "a in (2,3)"], True),
        (["a=1", "a=2"], False),
        (["a=1", "a!=1"], False),
        (["!a", "a=1,ab=1"], False),
    ],
)
def test_controllers_that_could_prune_each_others_children_are_refused(selectors, refused):
    controllers = [ktrio.Controller(App, nothing, owns=[Secret], selector=s) for s in selectors]
    with pytest.raises(ValueError, match="prune each other's") if refused else nullcontext():
        assert ktrio.Operator("apps", controllers=controllers).controllers == tuple(controllers)


async def test_a_cancelled_call_stores_what_it_had_set_and_no_verdict(client, apps):
    made = trio.Event()

    async def reconcile(app, context):
        app.status.bucket = "made"
        made.set()
        await trio.sleep_forever()

    async with operating(client, ktrio.Controller(App, reconcile)):
        await made.wait()
    assert ktrio.to_dict((await apps.get("a")).status) == {"bucket": "made"}


async def test_conditions_that_are_not_ours_are_left_alone(client, apps):
    async def reconcile(obj, context):
        raise ktrio.Later

    spec = {"containers": [{"name": "c", "image": "i"}]}
    pod = await client.resource(Pod).create({"metadata": {"name": "a"}, "spec": spec})
    controllers = (
        ktrio.Controller(Pod, reconcile),
        ktrio.Controller(App, reconcile, conditions=False),
    )
    async with operating(client, *controllers) as calls:
        await calls.until(2)
    assert (await client.resource(Pod).get("a"), (await apps.get("a")).status.conditions) == (
        pod,
        [],
    )


class LooseStatus(ktrio.Model):
    observed_generation: int | None = None
    conditions: list[Condition] | None = None


class Loose(ktrio.Resource, api_version="operators.example.com/v1"):
    status: LooseStatus | None = None


async def test_a_status_that_may_be_none_gets_conditions_too(client):
    await ktrio.apply_all(client, [crd_for(Loose)])
    looses = client.resource(Loose)
    await looses.create({"metadata": {"name": "a"}})
    async with operating(client, ktrio.Controller(Loose, nothing)):
        loose = await until_app(looses, lambda loose: loose.status)
    assert (conditions(loose), loose.status.observed_generation) == (READY, 1)


async def test_a_cleanup_has_the_state_the_status_and_its_own_say(client, apps):
    buckets, steps = set(), []

    @asynccontextmanager
    async def open_cloud(given):
        steps.append(f"opened in {given.namespace}")
        try:
            yield buckets
        finally:
            steps.append("closed")

    async def reconcile(app, context):
        app.status.bucket = "made"
        context.state.add("made")

    async def drop(app, context):
        if "unlocked" not in app.metadata.labels:
            await context.event("Locked", "somebody reads it", warning=True)
            raise ktrio.Stalled("InUse")
        context.state.remove(app.status.bucket)

    controller = ktrio.Controller(App, reconcile, finalizer="example.com/bucket", cleanup=drop)
    async with operating(client, controller, lifespan=open_cloud):
        await until_app(apps, lambda app: app.status.bucket)
        await apps.delete("a")
        await until_app(apps, lambda app: conditions(app) == not_ready("Stalled", "InUse"))
        await apps.patch_merge("a", {"metadata": {"labels": {"unlocked": "yes"}}})
        await ktrio.wait_for(apps, "a", ktrio.conditions.deleted())
    assert (buckets, steps) == (set(), [f"opened in {client.namespace}", "closed"])
    assert "Locked" in [event.reason for event in await client.resource("events").list()]


async def nothing(obj, context):
    pass


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ktrio.Controller("apps", nothing), "takes the class of a kind"),
        (lambda: ktrio.Controller(App, nothing, owns=Secret), "owns takes a list"),
        (lambda: ktrio.Controller(App, nothing, owns=[Namespace]), "no App can own it"),
        (lambda: ktrio.Controller(App, nothing, selector={}), "would match everything"),
        (lambda: ktrio.Controller(App, nothing, finalizer="x.io/y"), "give both"),
        (lambda: ktrio.Controller(App, nothing, workers=0), "workers"),
        (lambda: ktrio.Operator("Apps"), "an operator's name"),
        (lambda: ktrio.Operator("apps", namespaces="shop"), "namespaces takes a list"),
        (lambda: ktrio.Operator("apps", namespaces=[]), "namespaces is empty"),
        (lambda: ktrio.Operator("apps", controllers=[nothing]), "must be a ktrio.Controller"),
        (
            lambda: ktrio.Operator(
                "a", controllers=[ktrio.Controller(App, nothing, owns=[Secret]) for _ in "12"]
            ),
            "prune each other's children",
        ),
    ],
)
def test_a_bad_declaration_is_refused_where_it_is_made(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_declarations_are_frozen_values():
    owns = [Secret]
    one, other = (
        ktrio.Operator("a", controllers=[ktrio.Controller(App, nothing, owns=owns)]) for _ in "12"
    )
    owns.clear()
    assert (one, one.controllers[0].owns) == (other, (Secret,))
    with pytest.raises(AttributeError):
        one.shards = 2
