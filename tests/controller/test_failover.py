"""`lead` on the real server, against other processes and against client-go."""

import itertools
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import pytest
import trio

import ktrio
from ktrio import notices
from ktrio.models.coordination_v1 import Lease
from ktrio.models.core_v1 import ConfigMap
from ktrio.models.meta_v1 import ObjectMeta
from ktrio.testing import Cluster
from tests.controller.support import PATIENCE, eventually, running


@pytest.fixture(scope="module")
def cluster():
    """A server of their own, since these tests let a garbage collector loose."""
    with Cluster() as cluster:
        yield cluster


def terms(files):
    """The first moment, the last moment and the replica of each recorded term, in order."""
    moments = {}
    for replica, file in enumerate(files):
        *lines, _unfinished = file.read_text().split("\n")
        for term, moment in map(str.split, lines):
            if moment != "lost":
                moments.setdefault((replica, term), []).append(float(moment))
    return sorted((times[0], times[-1], replica) for (replica, _), times in moments.items())


async def test_replicas_take_over_from_a_killed_and_a_cut_off_leader(cluster, namespace, tmp_path):
    files = [tmp_path / str(replica) for replica in range(3)]

    async def next_leader(*former):
        async def latest():
            return [replica for *_, replica in terms(files)[-1:] if replica not in former]

        return (await eventually(latest))[0]

    async with AsyncExitStack() as stack:
        proxies, processes = [], []
        for file in files:
            file.touch()
            proxies.append(await stack.enter_async_context(cluster.proxy()))
            command = sys.executable, Path(__file__).with_name("replica.py"), namespace, file
            process = running(*command, kubeconfig=proxies[-1].kubeconfig)
            processes.append(await stack.enter_async_context(process))

        async def all_stand():
            return all(proxy.requests for proxy in proxies)

        await eventually(all_stand)
        first = await next_leader()
        processes[first].kill()
        second = await next_leader(first)
        proxies[second].blackhole()
        third = await next_leader(first, second)
        assert files[second].read_text().endswith("lost\n")
        assert processes[second].poll() is None  # it stopped leading, not running

    assert {first, second, third} == {0, 1, 2}
    for (_, end, _), (start, _, _) in itertools.pairwise(terms(files)):
        assert end < start


@pytest.fixture
def controller_manager(cluster, namespace, tmp_path):
    """Runs one that stands for the Lease `lock`; the block starts once it has begun to."""
    binary, log = cluster.binary("kube-controller-manager"), tmp_path / "log"

    async def stands():
        return "attempting to acquire leader lease" in log.read_text().lower()

    @asynccontextmanager
    async def run():
        command = [
            binary,
            f"--kubeconfig={cluster.kubeconfig}",
            "--secure-port=0",
            "--controllers=garbagecollector,namespace",
            f"--leader-elect-resource-namespace={namespace}",
            "--leader-elect-resource-name=lock",
            "--leader-elect-lease-duration=6s",
            "--leader-elect-renew-deadline=5s",
            "--leader-elect-retry-period=500ms",
        ]
        with log.open("w") as output:
            streams = {"stdout": output, "stderr": subprocess.STDOUT}
            async with running(*command, kubeconfig=cluster.kubeconfig, **streams) as process:
                await eventually(stands)
                yield process

    return run


async def holder(client):
    return (await client.resource(Lease).get("lock")).spec.holder_identity


async def until_another_holds(client):
    async def another():
        return await holder(client) not in ("", "ktrio")

    await eventually(another)


async def test_client_go_and_ktrio_each_wait_for_the_other(client, proxy, controller_manager):
    options = {"identity": "ktrio", "lease_duration": 6, "renew_deadline": 4, "retry_period": 0.5}
    told = []

    async def lead_until_cut_off(stack):
        async with ktrio.connect(proxy.kubeconfig) as flaky:  # noqa: SIM117
            async with ktrio.lead(flaky, "lock", namespace=client.namespace, **options):
                await stack.enter_async_context(controller_manager())
                await trio.sleep(8)  # longer than the Lease lasts without renewal
                told.append(await holder(client))
                proxy.blackhole()
                await trio.sleep(PATIENCE)

    async def stop_it_later(stack):
        await trio.sleep(8)
        told.append("killed")
        await stack.aclose()

    async with AsyncExitStack() as stack:
        with pytest.raises(ktrio.LeadershipLost):
            await lead_until_cut_off(stack)
        assert told == ["ktrio"] == [await holder(client)]
        await until_another_holds(client)
        rival = await holder(client)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(stop_it_later, stack)
            with trio.fail_after(PATIENCE):
                async with ktrio.lead(client, "lock", on_notice=told.append, **options):
                    assert "killed" in told
                    lease = await client.resource(Lease).get("lock")
    assert notices.Following(f"{client.namespace}/lock", rival) in told
    assert (lease.spec.holder_identity, lease.spec.lease_transitions) == ("ktrio", 2)


async def test_client_go_takes_a_released_lease_and_collects_what_we_made_owned(
    client, controller_manager
):
    configmaps = client.resource(ConfigMap)
    owner = await configmaps.create({"metadata": {"name": "owner"}})
    await configmaps.create(ktrio.set_owner(ConfigMap(metadata=ObjectMeta(name="child")), owner))

    async def collected():
        return await configmaps.get_or_none("child") is None

    async with AsyncExitStack() as stack:
        async with ktrio.lead(client, "lock", identity="ktrio", lease_duration=10 * PATIENCE):
            await stack.enter_async_context(controller_manager())
        await until_another_holds(client)
        await configmaps.delete(owner)
        await eventually(collected)


@pytest.mark.parametrize("upset", ["delete", "label"])
async def test_a_leader_renews_a_lease_that_was_deleted_or_edited(client, upset):
    leases = client.resource(Lease)
    async with ktrio.lead(client, "lock", identity="ktrio", retry_period=0.1):
        if upset == "delete":
            await leases.delete("lock")
            version = None
        else:
            edited = await leases.patch_merge("lock", {"metadata": {"labels": {"a": "b"}}})
            version = edited.metadata.resource_version

        async def renewed():
            lease = await leases.get_or_none("lock")
            return lease if lease and lease.metadata.resource_version != version else None

        lease = await eventually(renewed)
    assert lease.spec.holder_identity == "ktrio"
    assert lease.metadata.labels == ({} if upset == "delete" else {"a": "b"})


async def test_a_missing_right_or_namespace_is_raised_at_once(cluster, client):
    async with ktrio.connect(await cluster.add_user("no-leases")) as powerless:
        with pytest.raises(ktrio.Forbidden):
            async with ktrio.lead(powerless, "lock"):
                pytest.fail("elected")
    with pytest.raises(ktrio.NotFound, match="nowhere"):
        async with ktrio.lead(client, "lock", namespace="nowhere"):
            pytest.fail("elected")
