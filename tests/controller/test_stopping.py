"""`ktrio.run`, and what a Lease means for a controller that drains."""

import signal
from contextlib import suppress

import pytest
import trio

import ktrio
from ktrio.models.coordination_v1 import Lease
from ktrio.models.core_v1 import ConfigMap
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
