"""`ktrio.run`, and what a Lease means for a controller that drains."""

import signal
import time
from contextlib import suppress

import pytest
import trio

import ktrio
from ktrio.models.coordination_v1 import Lease
from ktrio.models.core_v1 import ConfigMap
from ktrio.webhooks import Webhooks
from tests.controller.support import PATIENCE


def test_run_gives_what_main_returns_or_raises():
    async def divide(a, b):
        return a / b

    assert ktrio.run(divide, 6, 3) == 2
    with pytest.raises(ZeroDivisionError):
        ktrio.run(divide, 1, 0)


def test_sigterm_cancels_main_and_a_second_does_not_cut_its_cleanup():
    before, steps = signal.getsignal(signal.SIGTERM), []

    async def main():
        try:
            signal.raise_signal(signal.SIGTERM)
            await trio.sleep(PATIENCE)
            return "not cancelled"
        finally:
            with trio.CancelScope(shield=True):
                signal.raise_signal(signal.SIGTERM)
                await trio.sleep(0.05)
            steps.append("cleaned up")

    assert (ktrio.run(main), steps) == (None, ["cleaned up"])
    assert signal.getsignal(signal.SIGTERM) is before


@pytest.mark.parametrize("draining", [False, True])
async def test_a_lost_lease_cancels_calls_at_once(client, draining):
    leases, scope = client.resource(Lease), trio.CancelScope()
    await client.resource(ConfigMap).create({"metadata": {"name": "a"}})
    steps = []

    async def reconcile(_):
        if draining:
            scope.cancel()
            for _ in range(2):
                seen = (await leases.get("lock")).spec.renew_time
                await ktrio.wait_for(leases, "lock", lambda new, s=seen: new.spec.renew_time != s)
        await leases.patch_merge("lock", {"spec": {"holderIdentity": "a rival"}})
        steps.append("taken")
        await trio.sleep(PATIENCE)
        steps.append("ran on")

    async def lead_and_run():
        timings = {"lease_duration": PATIENCE + 1, "renew_deadline": PATIENCE, "retry_period": 0.3}
        with scope:
            async with ktrio.lead(client, "lock", **timings):
                configmaps = client.resource(ConfigMap).with_name("a")
                await ktrio.run_controller(configmaps, reconcile, grace_period=2 * PATIENCE)

    with suppress(ktrio.LeadershipLost):
        await lead_and_run()
    assert "ran on" not in steps
    assert (await leases.get("lock")).spec.holder_identity == "a rival"


@pytest.mark.parametrize(
    ("options", "steps"), [({}, ["made", "stored"]), ({"grace_period": 0}, ["made"])]
)
def test_sigterm_lets_a_call_finish_and_no_other_begin(server, options, steps):
    seen = []

    async def reconcile(_):
        seen.append("made")
        signal.raise_signal(signal.SIGTERM)
        await trio.sleep(PATIENCE if options else 0.2)
        seen.append("stored")

    async def main():
        server.put("a")
        server.put("b")
        async with server.configmaps() as configmaps:
            await ktrio.run_controller(configmaps, reconcile, **options)

    assert (ktrio.run(main), seen) == (None, steps)


@pytest.mark.parametrize("run", [ktrio.run_controller, ktrio.run_per_object])
def test_the_programs_own_webhook_outlives_a_cleanup_that_sigterm_meets(cluster, namespace, run):
    async def reconcile(_):
        await configmaps.delete("a")

    async def cleanup(_):
        signal.raise_signal(signal.SIGTERM)
        await trio.sleep(0.2)

    async def admit(review):
        admitted.append(review.object.metadata.finalizers)

    async def main():
        nonlocal configmaps
        hooks = Webhooks()
        hooks.validate(ConfigMap, admit, operations=["UPDATE"])
        async with ktrio.connect(cluster.kubeconfig, namespace=namespace) as client:
            configmaps = client.resource(ConfigMap)
            await configmaps.create({"metadata": {"name": "a"}})
            async with cluster.webhooks(hooks):
                await run(configmaps, reconcile, finalizer="example.com/x", cleanup=cleanup)

    configmaps, admitted = None, []
    ktrio.run(main)
    assert admitted[-1] == []


@pytest.mark.parametrize("how", ["blocked", "rival"])
async def test_no_write_is_sent_once_the_term_has_ended(client, how):
    configmaps, refused = client.resource(ConfigMap), []
    timings = {"lease_duration": 3, "renew_deadline": 2, "retry_period": 0.1}
    if how == "rival":
        timings |= {"lease_duration": PATIENCE + 1, "renew_deadline": PATIENCE}

    async def lead_and_write():
        async with ktrio.lead(client, "lock", **timings):
            try:
                if how == "blocked":
                    time.sleep(2.1)  # noqa: ASYNC251
                else:
                    rival = {"spec": {"holderIdentity": "a rival"}}
                    await client.resource(Lease).patch_merge("lock", rival)
                    await trio.sleep_forever()
            finally:
                with trio.CancelScope(shield=True):
                    with pytest.raises(ktrio.LeadershipLost, match="create configmaps") as raised:
                        await configmaps.create({"metadata": {"name": "late"}})
                    refused.append(raised.value)
                    assert await configmaps.list() == []  # reading is harmless

    with pytest.raises(ktrio.LeadershipLost, match="lost the Lease"):
        await lead_and_write()
    assert len(refused) == 1
    await configmaps.create({"metadata": {"name": "after"}})


async def test_an_inner_lease_is_released_though_the_outer_one_is_lost(client):
    leases = client.resource(Lease)
    timings = {"lease_duration": PATIENCE + 1, "renew_deadline": PATIENCE, "retry_period": 0.1}
    with suppress(ktrio.LeadershipLost):
        async with ktrio.lead(client, "outer", **timings), ktrio.lead(client, "inner", **timings):
            await leases.patch_merge("outer", {"spec": {"holderIdentity": "a rival"}})
            await trio.sleep_forever()
    assert (await leases.get("inner")).spec.holder_identity == ""
