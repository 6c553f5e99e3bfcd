"""Settling, the judgement of a trial, and what is reported."""

import itertools
import secrets
import sys

import pytest
import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap, Namespace, Secret
from ktrio.testing import explore
from tests.explorer import sound
from tests.explorer.support import (
    Thing,
    controller,
    diverged,
    idle,
    read,
    remove,
    specs,
    store,
    write,
)


async def test_what_differs_by_chance_is_no_alarm(site):
    report = await explore(site, *sound.by_chance())
    assert report.skipped == {}
    assert "Secret a: data.password" in report.masked


async def test_the_example_operator_survives_a_crash(site):
    report = await explore(
        site, *sound.example(), replay="step 1: crash after 'make bucket' for old"
    )
    assert report.trials == 4


async def test_settle_fires_timers_and_waits_for_every_controller(site):
    polls = []

    async def first(thing, client):
        polls.append(thing)
        if len(polls) < 6:
            raise ktrio.Later(3600)
        await write(client, "first", 1)
        return 3600

    async def operate(client):
        async def second(configmap):
            await trio.sleep(0.05)
            await write(client, "second", 1)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(controller(first), client)
            await ktrio.run_controller(client.resource(ConfigMap).with_name("first"), second)

    async def workload(client, settle):
        polls.clear()
        await specs({})(client, settle)
        assert await read(client, "second") == "1"

    await explore(site, operate, workload, replay="undisturbed")


async def test_an_operator_that_never_settles_is_told_what_keeps_changing(site):
    async def reconcile(thing, client):
        await store(client, thing, note=str(int(thing.status.note or 0) + 1))

    (failure,) = (await diverged(site, controller(reconcile), specs({}))).failures
    assert failure.plan == "undisturbed"
    assert "never settles: it did patch things/status a" in failure.difference
    assert "Thing a: status.note became" in failure.difference


async def test_a_call_that_keeps_failing_is_a_failure_without_its_text(site):
    async def reconcile(thing, client):
        raise RuntimeError("hunter2")

    error = await diverged(site, controller(reconcile), specs({}))
    assert "the calls for a keep failing with RuntimeError at " in str(error)
    assert "hunter2" not in str(error)


async def test_one_more_reconcile_must_change_nothing_and_secrets_stay_hidden(site):
    async def reconcile(thing, client):
        password = f"hunter2-{secrets.token_hex(4)}"
        secret = {"metadata": {"name": "a"}, "stringData": {"password": password}}
        await client.resource(Secret).apply(secret)
        await write(client, "url", f"postgres://a:{password}@db")

    (failure,) = (await diverged(site, controller(reconcile), specs({}))).failures
    assert failure.difference.splitlines() == [
        "after one more reconcile, ConfigMap url: data.value differs (hidden)",
        "after one more reconcile, Secret a: data.password differs (hidden)",
    ]


async def test_an_object_that_was_made_again_is_a_failure_though_the_end_is_right(site):
    async def reconcile(thing, client):
        if thing.status.phase is None:
            await remove(client, "data")
            await write(client, "data", 1)
            await store(client, thing, phase="Made")

    plan = "step 1: crash after apply configmaps data"
    error = await diverged(site, controller(reconcile), specs({}), replay=plan)
    assert str(error).splitlines() == [
        "1 failure in 6 trials",
        "",
        plan,
        f"    at {error.failures[0].where}",
        "    ConfigMap data was deleted and made again: it was made 2 times, not 1",
        f"    replay={plan!r}",
    ]


async def test_a_failure_that_does_not_come_again_is_only_told(site):
    runs = itertools.count(1)

    async def workload(client, settle):
        await specs({})(client, settle)
        return next(runs) == 4

    async def reconcile(thing, client):
        await write(client, "child", 1)

    report = await explore(site, controller(reconcile), workload)
    (why,) = report.skipped.values()
    assert why == "it passed when run again, but at first the workload's result is true, not false"


async def test_the_rules_are_the_least_and_are_proved(site, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    may_read_secrets = []

    async def reconcile(thing, client):
        await write(client, "child", 1)
        asked = {"resourceAttributes": {"verb": "get", "resource": "secrets"}}
        review = await client.resource("selfsubjectaccessreviews").create({"spec": asked})
        may_read_secrets.append(review.status.allowed)

    report = await explore(site, controller(reconcile, owns=()), specs({}))
    assert [(*rule["resources"], *rule["verbs"]) for rule in report.rules] == [
        ("configmaps", "create", "patch"),
        ("selfsubjectaccessreviews", "create"),
        ("things", "list", "watch"),
    ]
    assert (may_read_secrets[0], may_read_secrets[-1]) == (True, False)
    assert "exploring 1/3: step 1: crash after apply configmaps child" in capsys.readouterr().err


async def test_the_rules_let_an_operator_grant_rights(site):
    async def reconcile(thing, client):
        rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
        await client.resource("roles").apply({"metadata": {"name": "own"}, "rules": rules})
        for kind, name in [("Role", "own"), ("ClusterRole", "cluster-admin")]:
            role = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name}
            binding = {"metadata": {"name": name}, "roleRef": role}
            await client.resource("rolebindings").apply(binding)

    report = await explore(site, controller(reconcile), specs({}), replay="least rights")
    binds = [rule["resourceNames"] for rule in report.rules if "bind" in rule["verbs"]]
    assert binds == [["cluster-admin"]]


async def test_children_go_with_their_owner_without_a_garbage_collector(site):
    async def reconcile(thing, client):
        async with ktrio.children(thing, client.resource(ConfigMap)) as children:
            await children.apply({"metadata": {"name": "child"}, "data": {"value": "1"}})

    async def workload(client, settle):
        await specs({})(client, settle)
        assert await read(client, "child") == "1"
        await client.resource(Thing).delete("a")
        await settle()
        assert await read(client, "child") is None

    await explore(site, controller(reconcile), workload, replay="undisturbed")


@pytest.mark.parametrize("namespaces", [None, ["shop"]])
async def test_a_request_that_the_manifests_do_not_allow_is_a_failure(site, namespaces):
    async def reconcile(thing, context):
        await read(context.client, "site")

    def operator(*rules):
        controllers = [ktrio.Controller(Thing, reconcile)]
        return ktrio.Operator("things", controllers=controllers, rules=rules, namespaces=namespaces)

    (failure,) = (await diverged(site, operator(), specs({}))).failures
    assert failure.difference.startswith("its manifests do not let it get configmaps:")
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}
    await explore(site, operator(rule), specs({}))


async def test_trials_see_nothing_of_others_and_leave_nothing(site, client):
    stranger = await client.resource(Thing).create({"metadata": {"name": "stranger"}})
    name, seen = f"tenant-{secrets.token_hex(4)}", set()

    async def operate(client):
        async def reconcile(thing):
            seen.add(thing.metadata.name)

        things = client.resource(Thing).all_namespaces()
        await ktrio.run_controller(things, reconcile, finalizer="a.example/b", cleanup=reconcile)

    async def workload(client, settle):
        await client.resource(Namespace).create({"metadata": {"name": name}})
        await client.resource(Thing).in_namespace(name).create({"metadata": {"name": "tenant"}})
        await settle()

    await explore(site, operate, workload, replay="undisturbed")
    assert seen == {"tenant"}
    assert await client.resource(Thing).get("stranger") == stranger
    assert await client.resource(Namespace).get_or_none(name) is None
    assert not await client.resource(Thing).in_namespace(name).list()


async def test_a_test_that_would_prove_nothing_is_refused(site):
    async def elsewhere(client, settle):
        await client.resource(Thing).in_namespace("default").create({"metadata": {"name": "a"}})

    async def hasty(client, settle):
        await client.resource(Thing).create({"metadata": {"name": "a"}})
        return 1

    async def forgetful(client, settle):
        await specs({})(client, settle)
        buckets.append("bucket")
        return {"buckets": len(buckets)}

    buckets = []
    for operator, workload, options, message in [
        (controller(idle), specs(), {}, "led to no reconcile"),
        (controller(idle), elsewhere, {}, "wrote in the namespace 'default'"),
        (controller(idle), hasty, {}, "before it returns a result"),
        (controller(idle), forgetful, {}, "result: buckets differs between undisturbed runs"),
        (idle, specs({}), {}, "the operator returned"),
        (controller(idle), specs({}), {"replay": "step 1: crash after tea"}, "never came to"),
        (controller(idle), specs({}), {"replay": "crash"}, "replay takes the plan of a failure"),
        (controller(idle), specs({}), {"ignore": "status"}, "ignore takes a list"),
        (Thing(), specs({}), {}, "operator is an Operator, or"),
    ]:
        with pytest.raises(ValueError, match=message):
            await explore(site, operator, workload, **options)
