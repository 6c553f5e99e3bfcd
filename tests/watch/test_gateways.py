"""Replies that are not the API server's own."""

import pytest
import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap
from tests.real import configmap, define, until
from tests.scripted import CUT, HANG, Script, added, brief, collect, gateway, page, refusal, stream

FOREIGN = [*map(gateway, [200, 302, 400, 401, 403, 404, 407, 410, 421, 501]), refusal(421)]


@pytest.mark.parametrize("answer", FOREIGN)
@pytest.mark.parametrize("probes_too", [False, True])
async def test_they_are_waited_out_and_cost_no_history(answer, probes_too, autojump_clock):
    script = Script(
        probes=[*[answer] * 20 * probes_too, page(9)],
        watches=[stream(20, CUT), *[answer] * 9, stream(added("a", 2), HANG)],
    )
    async with script.configmaps() as configmaps, ktrio.watch(configmaps) as events:
        assert brief(await anext(events)) == "ADDED a 2"
    assert trio.current_time() > 20 + ktrio.Retry().grace_period
    assert len(script.seen("list")) == 1


@pytest.mark.parametrize("answer", FOREIGN)
async def test_as_the_very_first_reply_they_are_raised(answer, autojump_clock):
    script = Script(lists=[answer])
    async with script.configmaps() as configmaps:
        with pytest.raises((ktrio.ApiError, ktrio.DecodeError)):
            await collect(configmaps)
    assert len(script.requests) == 1


@pytest.mark.parametrize(("lasts", "events"), [(2, ["ADDED a 2"]), (50, None)])
async def test_a_stand_in_certificate_gets_the_grace_period(lasts, events, autojump_clock):
    untrusted = [ktrio.CertificateError("not trusted")] * lasts
    script = Script(
        probes=[*untrusted, page(9)], watches=[stream(20, CUT), stream(added("a", 2), HANG)]
    )
    async with script.configmaps() as configmaps:
        if events:
            assert await collect(configmaps) == events
        else:
            with pytest.raises(ktrio.CertificateError):
                await collect(configmaps)


async def test_a_real_watch_outlasts_a_gateway(client, proxy):
    retry = ktrio.Retry(initial_delay=0.01, max_delay=0.02, grace_period=0.001)
    async with (
        ktrio.connect(proxy.kubeconfig, namespace=client.namespace) as behind,
        ktrio.watch(behind.resource(ConfigMap), retry=retry) as events,
    ):
        for code, body in [(407, None), (421, "misdirected"), (404, "404 page not found")]:
            await until(lambda: events.statistics().connected)
            proxy.respond(code, body=body, times=4)
            proxy.cut()
            await client.resource(ConfigMap).create(configmap(f"after-{code}"))
            with trio.fail_after(60):
                event = await anext(events)
            assert (event.object.metadata.name, event.synthetic) == (f"after-{code}", False)


async def test_the_servers_own_plain_404_still_ends_a_watch(client):
    widgets = await define(client)
    retry = ktrio.Retry(initial_delay=0.05, max_delay=0.2, grace_period=0.5)
    async with ktrio.watch(widgets, retry=retry) as events:
        await client.resource("crds").delete(f"widgets.{(await widgets.resolve()).group}")
        with pytest.raises(ktrio.UnknownResource), trio.fail_after(60):
            await anext(events)
