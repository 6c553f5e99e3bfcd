"""Deploys that are killed, and deploys that meet."""

import itertools
import random
from contextlib import suppress

import pytest
import trio

import ktrio
from tests.deploy.sets import (
    before_first,
    claim,
    cm,
    is_write,
    killed_after,
    manifest,
    names,
    recorded,
)


@pytest.mark.usefixtures("no_handover")
async def test_a_deploy_that_is_killed_at_any_write_leaves_no_orphan(client):
    for count in itertools.count(1):
        home, away = (f"{client.namespace}-{count}{letter}" for letter in "ab")
        options = {"name": "shop", "namespace": home}
        spaces = [manifest("Namespace", place) for place in (home, away)]
        with killed_after(count, is_write) as scope:
            await ktrio.deploy(client, [*spaces, manifest("ServiceAccount", "a")], **options)
            await ktrio.deploy(client, [*spaces, cm("b", away)], **options)
        await ktrio.undeploy(client, "shop", namespace=home, prune_data=True)
        for resource in ("sa", "cm", "secrets"):
            assert await client.resource(resource).in_namespaces(home, away).list() == []
        assert not {home, away} & set(await names(client, "ns"))
        if not scope.cancel_called:
            break
    assert count > 10


@pytest.mark.usefixtures("no_handover")
@pytest.mark.parametrize("seed", range(2))
async def test_after_any_series_the_cluster_holds_the_set_the_kept_and_the_strangers(client, seed):
    rng, places = random.Random(seed), [client.namespace, f"{client.namespace}-b"]
    await client.resource("ns").create(manifest("Namespace", places[1]))
    kinds = ["ConfigMap", "ServiceAccount", "Secret", "PersistentVolumeClaim"]

    def build(kind, place, name, value):
        body = claim(name) if kind == kinds[-1] else manifest(kind, name)
        return body | {"metadata": {"name": name, "namespace": place, "labels": {"v": value}}}

    async def state():
        return {
            (kind, obj.metadata.namespace, obj.metadata.name): obj.metadata.labels["v"]
            for kind in kinds
            for obj in await client.resource(kind).in_namespaces(*places).with_label("v").list()
        }

    strangers = {(kind, place, "stranger"): "0" for kind in kinds for place in places}
    await ktrio.apply_all(client, [build(*key, "0") for key in strangers])
    others = {(kind, places[1], "other"): "0" for kind in kinds}
    await ktrio.deploy(client, [build(*key, "0") for key in others], name="other", wait=False)
    candidates, killed = list(itertools.product(kinds, places, "abc")), 0
    for _ in range(20):
        before = await state()
        kept = {key: value for key, value in before.items() if key[0] == kinds[-1]}
        wanted = {key: rng.choice("12") for key in rng.sample(candidates, rng.randrange(7))}
        objects = [build(*key, value) for key, value in wanted.items()]
        with killed_after(rng.choice([rng.randint(1, 8), -1]), is_write) as scope:
            if objects:
                await ktrio.deploy(client, objects, name="shop", wait=False)
            else:
                await ktrio.undeploy(client, "shop")
        killed += scope.cancel_called
        if not scope.cancel_called:
            assert await state() == strangers | others | kept | wanted
    assert 3 < killed < 17


@pytest.mark.usefixtures("no_handover")
@pytest.mark.parametrize("held", ["DELETE", "PATCH"])
async def test_a_request_that_comes_late_cannot_undo_a_newer_deploy(client, deploy, held):
    await deploy([cm("x", v="1"), cm("y", v="1")])

    def is_held(call):
        return is_write(call) and call.method == held and call.name in ("x", "y")

    def newer():
        return deploy([cm("x", v="1"), cm("y", v="3")])

    with before_first(is_held, newer), pytest.raises(ktrio.Conflict, match="a newer deploy"):
        await deploy([cm("y", v="2")])
    x, y = await client.resource("cm").list()
    assert (x.data, x.metadata.annotations, y.data) == ({"v": "1"}, {}, {"v": "3"})


@pytest.mark.usefixtures("no_handover")
async def test_an_object_that_is_made_after_a_newer_deploy_is_found_by_the_next(client, deploy):
    with (
        before_first(
            lambda call: is_write(call) and call.name == "late", lambda: deploy([cm("a")])
        ),
        pytest.raises(ktrio.Conflict, match="a newer deploy"),
    ):
        await deploy([manifest("ServiceAccount", "late")])
    assert (await names(client, "sa"), await recorded(client)) == (["late"], ("ConfigMap", ""))
    await deploy([cm("a")])
    assert await names(client, "sa") == []


@pytest.mark.usefixtures("no_handover")
async def test_a_deploy_that_waits_gives_way_to_a_newer_one(client, deploy):
    async def mend(progress):
        if "disk" not in (await client.resource("cm").get("old")).data:
            await deploy([cm("old", disk="none"), cm("mend")])

    await deploy([cm("old")])
    with pytest.raises(ktrio.Conflict, match="a newer deploy"):
        await deploy([claim("never-bound")], on_progress=mend)
    assert await names(client) == ["mend", "old"]


async def test_of_two_deploys_at_once_the_later_leaves_exactly_its_set(client, deploy):
    finished = []

    async def run(side):
        with suppress(ktrio.Conflict):
            await deploy([cm("both", side=side), *(cm(f"{side}{index}") for index in range(5))])
            finished.append(side)

    await deploy([cm("old")])
    async with trio.open_nursery() as nursery:
        nursery.start_soon(run, "a")
        nursery.start_soon(run, "b")
    assert set(await names(client)) == {"both", *(f"{finished[-1]}{index}" for index in range(5))}
    assert (await client.resource("cm").get("both")).data == {"side": finished[-1]}
