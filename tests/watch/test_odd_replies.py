"""No reply leaves a watch stuck, spinning or silently stale. In virtual time."""

import itertools
import random

import httpx
import pytest
import trio

import ktrio
from ktrio import notices
from tests.scripted import (
    CUT,
    HANG,
    Script,
    added,
    bookmark,
    collect,
    error_event,
    line,
    obj,
    page,
    refusal,
    reply,
    stream,
)

REFUSED = httpx.ConnectError("connection refused")
GONE = stream(error_event(410, reason="Expired"))
LOGIN = reply(200, {"error": "login required"})
END = bookmark(9, annotations={"k8s.io/initial-events-end": "true"})


async def run(script, **options):
    async with script.configmaps() as configmaps:
        return await collect(configmaps, **options)


def unversioned(*items):
    return reply(200, {"kind": "ConfigMapList", "metadata": {}, "items": list(items)})


@pytest.mark.parametrize("young", [1, 5])
async def test_a_410_from_one_server_loses_nothing_that_another_has(young, autojump_clock):
    script = Script(
        watches=[stream(added("a", 2), CUT), *[GONE] * young, stream(added("b", 3), HANG)]
    )
    told = []
    events = await run(script, on_notice=told.append, retry=ktrio.Retry(max_attempts=2))
    assert events == ["ADDED a 2", "ADDED b 3"]
    assert script.seen("watch")[-1].time < 2
    assert not any(isinstance(notice, notices.Expired) for notice in told)


async def test_a_410_from_every_server_leads_to_a_list(autojump_clock):
    script = Script(
        lists=[page(1), page(9, obj("a", 3))], watches=[stream(5), *[GONE] * 6, stream(HANG)]
    )
    assert await run(script) == ["ADDED a 3*"]
    assert script.versions_watched == ["1"] * 7 + ["9"]


async def test_each_restart_gets_tries_of_its_own_on_a_quiet_watch(autojump_clock):
    script = Script(watches=[*[stream(20, CUT), GONE, GONE] * 5, stream(added("a", 2), HANG)])
    assert await run(script, seconds=150) == ["ADDED a 2"]
    assert len(script.seen("list")) == 1


async def test_a_410_that_a_busy_program_reads_late_gets_its_tries_too(autojump_clock):
    late = stream(3, error_event(410, reason="Expired"))
    script = Script(watches=[stream(20, CUT), late, stream(added("a", 2), HANG)])
    assert await run(script) == ["ADDED a 2"]
    assert len(script.seen("list")) == 1


class Poisoned(Script):
    """No stream gets past version 1, but a list does."""

    def __init__(self, answer):
        super().__init__(lists=[page(1), page(5, obj("a", 4))], watches=[stream(20)])
        self.answer = answer

    async def handle_async_request(self, request):
        response = await super().handle_async_request(request)
        if request.url.params.get("resourceVersion") != "1":
            return response
        await response.aclose()
        return self.answer()


@pytest.mark.parametrize(
    "answer", [stream(), stream(CUT), stream(b'{"type":"AD', CUT), stream(HANG), refusal(500)]
)
async def test_streams_that_never_get_past_one_version_lead_to_a_list(answer, autojump_clock):
    script = Poisoned(answer)
    assert await run(script, seconds=400, idle_timeout=21) == ["ADDED a 4*"]
    assert len(script.seen("list")) == 2


@pytest.mark.parametrize(
    ("answer", "probe", "seconds"),
    [(stream(CUT), page(9), 110), (refusal(500), refusal(500), 200), (refusal(503), page(9), 200)],
)
async def test_but_a_bad_minute_or_an_outage_does_not(answer, probe, seconds, autojump_clock):
    script = Script(watches=[answer], probes=[probe])
    await run(script, seconds=seconds, retry=ktrio.Retry(max_delay=1))
    assert (len(script.seen("watch")) > 20, len(script.seen("list"))) == (True, 1)


async def test_a_server_may_have_started_during_a_slow_list(autojump_clock):
    slow = stream(5, b'{"metadata":{"resourceVersion":"1"},"items":[]}')
    assert await run(Script(lists=[slow], watches=[GONE, stream(added("a", 2), HANG)])) == [
        "ADDED a 2"
    ]


@pytest.mark.parametrize("after", [0, 15])
async def test_a_history_that_the_server_cannot_read_leads_to_a_list(after, autojump_clock):
    broken = stream(after, error_event(500, "unable to decode"))
    script = Script(lists=[page(1), page(9, obj("a", 3))], watches=[*[broken] * 3, stream(HANG)])
    told = []
    assert await run(script, on_notice=told.append) == ["ADDED a 3*"]
    assert [n.error.code for n in told if isinstance(n, notices.Expired)] == [500]


async def test_a_bare_version_raises_what_it_cannot_get_past(autojump_clock):
    with pytest.raises(ktrio.ServerError, match="unable to decode"):
        await run(
            Script(watches=[stream(error_event(500, "unable to decode"))]), resource_version="5"
        )


async def test_errors_at_different_versions_are_no_reason_to_list(autojump_clock):
    streams = [stream(added(f"o{n}", n), error_event(500)) for n in range(2, 9)]
    assert await run(Script(watches=[*streams, stream(HANG)])) == [
        f"ADDED o{n} {n}" for n in range(2, 9)
    ]


async def test_a_past_that_the_server_cannot_list_gives_way_to_the_present(autojump_clock):
    script = Script(lists=[page(5, obj("a", 1), token="t"), *[refusal(500)] * 3, page(9)])
    assert await run(script) == ["ADDED a 1*", "DELETED a 1*"]
    assert "continue" not in script.seen("list")[-1].params


async def test_headers_that_a_proxy_holds_back_are_no_failure(autojump_clock):
    class Buffering(Script):
        async def handle_async_request(self, request):
            await trio.sleep(int(request.url.params.get("timeoutSeconds", 0)))
            return await super().handle_async_request(request)

    script = Buffering(watches=[*[stream()] * 5, stream(added("a", 2)), stream()])
    assert await run(script, seconds=600, retry=ktrio.Retry(max_attempts=1)) == ["ADDED a 2"]


async def test_an_unreadable_reply_of_the_server_is_waited_out_and_then_raised(autojump_clock):
    page_ = LOGIN
    script = Script(
        watches=[stream(added("a", 2)), page_, stream(added("b", 3), HANG)],
        probes=[page_, page_, page_, page(2)],
    )
    assert await run(script) == ["ADDED a 2", "ADDED b 3"]
    assert len(script.seen("list")) == 1
    with pytest.raises(ktrio.KtrioError, match="gateway"):
        await run(Script(watches=[page_], probes=[page_]))
    assert 90 <= trio.current_time() < 92


@pytest.mark.parametrize("filler", [b"\n", b" ", bookmark(1)])
async def test_a_proxys_filler_does_not_keep_a_dead_stream_open(filler, autojump_clock):
    script = Script(watches=[stream(*[filler, 10] * 100), stream(added("a", 2), HANG)])
    assert await run(script, seconds=120) == ["ADDED a 2"]


async def test_streams_that_bring_news_and_close_at_once_are_paced(autojump_clock):
    script = Script(watches=[stream(added(f"o{n}", n)) for n in range(2, 1000)])
    assert len(await run(script, seconds=30.5)) == len(script.seen("watch")) == 41


async def test_streams_that_go_back_and_forth_are_no_progress(autojump_clock):
    script = Script(watches=[stream(bookmark(9)), stream(bookmark(1))] * 500)
    await run(script, seconds=600)
    assert len(script.requests) < 100


async def test_an_event_of_another_kind_is_never_yielded(autojump_clock):
    secret = added("s", 2, kind="Secret", apiVersion="v1")
    with pytest.raises(ktrio.DecodeError, match="holds v1 Secret ns/s, not one of configmaps"):
        await run(Script(watches=[stream(secret)]), resource_version="1")


@pytest.mark.parametrize("too_much", [refusal(504), HANG])
async def test_an_unpaged_list_that_fails_goes_back_to_pages(too_much, autojump_clock):
    class Large(Script):
        async def handle_async_request(self, request):
            paged = request.url.params.keys() & {"limit", "watch"}
            return await Script.handle_async_request(
                self if paged else Script(lists=[too_much]), request
            )

    first, last = page(5, obj("a", 1), token="t"), page(5, obj("b", 2))
    script = Large(lists=[first, refusal(410), first, refusal(410), first, last])
    assert await run(script, seconds=100) == ["ADDED a 1*", "ADDED b 2*"]
    async with Large(lists=[first, refusal(410), first, last]).configmaps() as configmaps:
        assert [c.metadata.name for c in await configmaps.list()] == ["a", "b"]


async def test_a_continue_token_that_is_refused_starts_the_list_over(autojump_clock):
    script = Script(lists=[page(5, obj("a", 1), token="t"), refusal(400), page(9, obj("a", 1))])
    assert await run(script) == ["ADDED a 1*"]
    assert script.versions_watched == ["9"]


@pytest.mark.parametrize(
    "pages",
    [
        [page(5, obj("a", 1), token="same")],
        [page(5, obj(f"o{n}", 1), token="same") for n in range(120)],
        [page(5, token=token) for token in "abab"],
        [page(5, obj("a", 1), token=str(n)) for n in range(1020)],
    ],
    ids=["same", "same-with-news", "cycle", "ever-new"],
)
async def test_a_list_without_end_is_an_error(pages, autojump_clock):
    for read in (collect, ktrio.Collection.list):
        script = Script(lists=pages)
        async with script.configmaps() as configmaps:
            with pytest.raises(ktrio.DecodeError, match="the list does not end"):
                await read(configmaps)
        assert len(script.requests) < len(pages) + 12


async def test_pages_whose_versions_differ_are_followed_from_the_first(autojump_clock):
    script = Script(lists=[page(5, obj("a", 1), token="t"), page(9, obj("b", 2))])
    await run(script)
    assert script.versions_watched == ["5"]


async def test_a_probe_names_one_object_in_one_namespace(autojump_clock):
    script = Script()
    async with script.configmaps() as configmaps:
        for collection in (configmaps.all_namespaces().with_label("a"), configmaps.with_name("x")):
            await collect(collection, resource_version="1")
    assert [(r.path.split("/")[4], r.params) for r in script.seen("probe")] == [
        (
            "default",
            {"labelSelector": "a", "fieldSelector": "metadata.name=ktrio-probe", "limit": "1"},
        ),
        ("ns", {"fieldSelector": "metadata.name=x", "limit": "1"}),
    ]


@pytest.mark.parametrize("code", [400, 403, 404])
async def test_an_api_that_refuses_such_a_probe_gets_a_plain_one(code, autojump_clock):
    script = Script(watches=[stream(20)], probes=[refusal(code), page(1)])
    async with script.configmaps() as configmaps:
        await collect(configmaps.all_namespaces(), seconds=50)
    assert ["fieldSelector" in r.params for r in script.seen("probe")] == [True, False, code != 400]


@pytest.mark.parametrize("probe", [refusal(500), HANG])
async def test_probes_that_always_fail_do_not_stop_a_watch(probe, autojump_clock):
    script = Script(watches=[stream(CUT), stream(added("a", 2), HANG)], probes=[probe])
    assert await run(script, seconds=300, idle_timeout=400) == ["ADDED a 2"]


async def test_a_restore_is_noticed_whichever_request_ends_the_outage(autojump_clock):
    script = Script(
        lists=[page(50, obj("lost", 40)), page(20)],
        watches=[stream(CUT), stream(HANG)],
        probes=[*[refusal(503)] * 3, page(20)],
    )
    assert await run(script) == ["ADDED lost 40*", "DELETED lost 40*"]


@pytest.mark.parametrize("outage", [0, 100])
async def test_a_mass_reconnect_shares_its_probes(outage, autojump_clock):
    class Slow(Script):
        async def handle_async_request(self, request):
            await trio.sleep(0.1)
            if 20 < trio.current_time() < 20 + outage:
                raise REFUSED
            return await super().handle_async_request(request)

    script = Slow(watches=[*[stream(20, CUT)] * 50, stream(HANG)])
    async with script.configmaps() as configmaps, trio.open_nursery() as nursery:
        for n in range(50):
            one = configmaps.with_name(f"o{n}")
            nursery.start_soon(lambda one=one: collect(one, seconds=160, idle_timeout=200))
    assert (len(script.seen("probe")), len(script.seen("watch"))) == (1, 100)


async def test_a_shared_probe_survives_the_watch_that_sent_it(autojump_clock):
    script = Script(
        watches=[stream(10, CUT), stream(11, CUT), stream(added("a", 2), HANG)],
        probes=[HANG, page(1)],
    )
    async with script.configmaps() as configmaps, trio.open_nursery() as nursery:
        nursery.start_soon(lambda: collect(configmaps, seconds=15))
        await trio.sleep(1)
        assert await collect(configmaps, seconds=15) == ["ADDED a 2"]


async def test_a_streaming_list_waits_out_a_429(autojump_clock):
    script = Script(watches=[refusal(429, retry_after=3), stream(added("a", 7), END, HANG)])
    assert await run(script, streaming_list=True) == ["ADDED a 7*"]
    assert (script.seen("list"), script.seen("watch")[1].time >= 3) == ([], True)


@pytest.mark.parametrize(
    ("answers", "waits", "again"),
    [
        ([refusal(503)], True, True),
        ([refusal(429)] * 3, True, True),
        ([refusal(403)], False, True),
        ([refusal(422)], False, False),
    ],
)
async def test_streaming_is_off_for_good_only_if_it_is_refused(
    answers, waits, again, autojump_clock
):
    script = Script(watches=[*answers, refusal(410), stream(END, HANG)])
    await run(script, streaming_list=True)
    assert (script.seen("list")[0].time > 0) == waits
    assert ("sendInitialEvents" in script.seen("watch")[-1].params) == again


async def test_lists_without_a_version_converge(autojump_clock):
    changes = [added("a", 1), line("MODIFIED", obj("a", 4)), line("DELETED", obj("unknown", 5))]
    script = Script(
        lists=[unversioned(obj("a", 1), obj("missed", 2)), unversioned(obj("a", 4))],
        watches=[stream(*changes, 30), stream(HANG)],
    )
    assert await run(script, markers=True) == [
        *["SYNCING", "ADDED a 1*", "ADDED missed 2*", "SYNCED", "MODIFIED a 4*"],
        *["SYNCING", "DELETED missed 2*", "SYNCED"],
    ]
    assert script.versions_watched == [None, None]


async def test_they_do_though_the_stream_never_ends(autojump_clock):
    busy = [step for n in range(2, 40) for step in (10, line("MODIFIED", obj("a", n)))]
    script = Script(
        lists=[unversioned(obj("a", 1), obj("missed", 1)), unversioned(obj("a", 9))],
        watches=[stream(*busy), stream(HANG)],
    )
    assert "DELETED missed 1*" in await run(script, seconds=100)


@pytest.mark.parametrize("code", [403, 405])
async def test_such_a_list_does_not_hide_that_the_watch_is_refused(code, autojump_clock):
    with pytest.raises(ktrio.ApiError):
        await run(Script(lists=[unversioned()], watches=[refusal(code)]))


async def test_versions_need_not_be_numbers(autojump_clock):
    script = Script(watches=[stream(added("a", "12/36"), CUT), stream(HANG)], probes=[page("2/1")])
    assert await run(script, resource_version="12/35") == ["ADDED a 12/36"]
    assert script.versions_watched == ["12/35", "12/36"]


FAULTS = [REFUSED, LOGIN, *map(refusal, [302, 410, 429, 500, 503, 504])]
ANSWERS = {
    "lists": [*FAULTS, *[page(5, obj("a", 1)), page(5, token="t"), unversioned(obj("a", 1))] * 3],
    "probes": [*FAULTS, *[page(1), page(9)] * 4],
    "watches": [
        *FAULTS,
        *[GONE, stream(), stream(CUT), stream(b"junk\n"), stream(error_event(500))],
        *[stream(END), stream(added("a", 1)), stream(END, error_event(410)), stream(END, CUT)],
    ],
}


@pytest.mark.parametrize("seed", range(40))
async def test_no_pattern_of_replies_makes_a_watch_spin(seed, autojump_clock):
    chance = random.Random(seed)
    patterns = {kind: chance.sample(all, chance.randint(1, 3)) for kind, all in ANSWERS.items()}
    script = Script(
        **{k: list(itertools.islice(itertools.cycle(p), 999)) for k, p in patterns.items()}
    )
    try:
        await run(script, seconds=600, streaming_list=seed % 2 == 0)
    except ktrio.KtrioError:
        assert len(script.requests) < 300
    else:
        assert len(script.requests) < 300
        assert script.requests[-1].time > 560, "it stopped asking"
