"""Promises 1 to 4, in virtual time."""

import itertools

import httpx
import pytest
import trio

import ktrio
from ktrio import notices
from ktrio._watch import list_again
from ktrio.models.batch_v1 import Job
from tests.scripted import (
    CUT,
    HANG,
    Script,
    added,
    bookmark,
    brief,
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
TOO_LARGE = {"details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}}


def gaps(requests):
    return [b.time - a.time for a, b in itertools.pairwise(requests)]


async def run(script, **options):
    async with script.configmaps() as configmaps:
        return await collect(configmaps, **options)


async def test_lists_in_pages_then_follows_from_the_lists_version(autojump_clock):
    script = Script(
        lists=[page(9, obj("a", 3), token="next"), page(9, obj("b", 2))],
        watches=[stream(line("MODIFIED", obj("a", 10)), bookmark(12), HANG)],
    )
    assert await run(script, markers=True) == [
        "SYNCING",
        "ADDED a 3*",
        "ADDED b 2*",
        "SYNCED 9",
        "MODIFIED a 10",
        "BOOKMARK 12",
    ]
    assert [r.params.get("continue") for r in script.seen("list")] == [None, "next"]
    assert script.versions_watched == ["9"]


async def test_a_silent_stream_is_reopened_after_idle_timeout_from_the_last_version(autojump_clock):
    script = Script(watches=[stream(added("a", 2), HANG), stream(added("b", 3), HANG)])
    assert await run(script, idle_timeout=40) == ["ADDED a 2", "ADDED b 3"]
    assert script.versions_watched == ["1", "2"]
    assert 40 <= gaps(script.seen("watch"))[0] <= 41
    assert all(int(r.params["timeoutSeconds"]) < 40 for r in script.seen("watch"))


async def test_a_request_that_is_never_answered_is_given_up_and_repeated(autojump_clock):
    script = Script(lists=[HANG, page(1, obj("a", 1))], watches=[HANG, stream(added("b", 2), HANG)])
    assert await run(script, seconds=180) == ["ADDED a 1*", "ADDED b 2"]


async def test_waiting_for_a_slow_consumer_is_not_idleness(autojump_clock):
    script = Script(watches=[stream(*(added(f"o{n}", n) for n in range(2, 50)), HANG)])
    async with (
        script.configmaps() as configmaps,
        ktrio.watch(configmaps, max_buffer_size=4, idle_timeout=10) as events,
    ):
        await trio.sleep(3600)
        statistics = events.statistics()
        assert (statistics.buffered, statistics.added, statistics.connections) == (4, 3, 1)
        assert [(await anext(events)).resource_version for _ in range(48)] == [
            str(n) for n in range(2, 50)
        ]


@pytest.mark.parametrize("end", [[CUT], []], ids=["cut", "clean"])
async def test_a_partial_line_is_dropped_and_its_event_comes_once(end, autojump_clock):
    script = Script(
        watches=[stream(added("a", 2), added("b", 3)[:-9], *end), stream(added("b", 3), HANG)]
    )
    assert await run(script) == ["ADDED a 2", "ADDED b 3"]
    assert script.versions_watched == ["1", "2"]
    assert len(script.seen("list")) == 1


async def test_resumes_from_a_bookmark_of_which_only_the_version_is_read(autojump_clock):
    job = {
        "metadata": {"resourceVersion": "7"},
        "spec": {"template": {"spec": {"containers": None}}},
    }
    script = Script(watches=[stream(line("BOOKMARK", job), CUT), stream(HANG)])
    async with script.connect() as client:
        assert await collect(client.resource(Job)) == []
    assert script.versions_watched == ["1", "7"]


@pytest.mark.parametrize(
    "answer",
    [
        refusal(410, reason="Expired"),
        reply(410, b"gone"),
        stream(error_event(410, reason="Expired")),
        stream(error_event(410, reason="Gone")),
        refusal(504, "Too large resource version: 5, current: 2"),
        stream(error_event(504, **TOO_LARGE)),
    ],
)
async def test_lost_history_leads_to_one_relist_that_yields_the_difference(answer, autojump_clock):
    script = Script(
        lists=[
            page(5, obj("same", 1), obj("changed", 2), obj("gone", 3), obj("reborn", 4)),
            page(20, obj("same", 1), obj("changed", 9), obj("reborn", 8, uid="2"), obj("new", 7)),
        ],
        watches=[answer, stream(HANG)],
    )
    assert (await run(script, markers=True))[6:] == [
        "SYNCING",
        "MODIFIED changed 9*",
        "DELETED reborn 4*",
        "ADDED reborn 8*",
        "ADDED new 7*",
        "DELETED gone 3*",
        "SYNCED 20",
    ]
    assert script.versions_watched == ["5", "20"]


async def test_a_synthetic_deletion_carries_the_objects_identity(autojump_clock):
    script = Script(
        lists=[page(5, obj("gone", 3, data={"k": "v"})), page(9)],
        watches=[refusal(410), stream(HANG)],
    )
    async with script.configmaps() as configmaps, ktrio.watch(configmaps) as events:
        await anext(events)
        event = await anext(events)
    assert ktrio.to_dict(event.object) == {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        **obj("gone", 3),
    }


async def test_an_expired_second_page_starts_the_list_over(autojump_clock):
    script = Script(
        lists=[
            page(5, obj("a", 1), obj("b", 2), token="t"),
            refusal(410, reason="Expired"),
            page(9, obj("a", 1), obj("c", 3)),
        ]
    )
    assert await run(script, markers=True) == [
        "SYNCING",
        "ADDED a 1*",
        "ADDED b 2*",
        "ADDED c 3*",
        "DELETED b 2*",
        "SYNCED 9",
    ]


async def test_pages_that_keep_expiring_give_way_to_one_request(autojump_clock):
    first, expired = page(5, obj("a", 1), token="t"), refusal(410)
    script = Script(lists=[first, expired, first, expired, page(9, obj("a", 1), obj("b", 2))])
    assert await run(script) == ["ADDED a 1*", "ADDED b 2*"]
    assert "limit" not in script.seen("list")[-1].params


async def test_a_broken_page_is_asked_for_again_with_the_same_token(autojump_clock):
    script = Script(
        lists=[page(5, obj("a", 1), token="t"), stream(b'{"items":[', CUT), page(5, obj("b", 2))]
    )
    assert await run(script) == ["ADDED a 1*", "ADDED b 2*"]
    assert [r.params.get("continue") for r in script.seen("list")] == [None, "t", "t"]


@pytest.mark.parametrize("body", [b"{}", b"<html>", b'{"items": []}', b'{"kind": "Status"}'])
async def test_a_reply_that_is_no_list_deletes_nothing(body, autojump_clock):
    script = Script(
        lists=[page(5, obj("a", 1)), reply(200, body), page(9, obj("a", 1))],
        watches=[refusal(410), stream(HANG)],
    )
    assert await run(script) == ["ADDED a 1*"]
    assert script.versions_watched == ["5", "9"]


@pytest.mark.parametrize(
    ("answer", "least"),
    [
        (reply(429, b"Too many requests", retry_after="7"), 7),
        (stream(error_event(429, details={"retryAfterSeconds": 7})), 7),
        (reply(503, b"", retry_after="45"), 45),
        (reply(502, b"<html><h1>Bad Gateway</h1></html>"), 0.25),
        (stream(error_event(500)), 0.25),
    ],
)
async def test_overload_backs_off_as_asked_and_keeps_the_version(answer, least, autojump_clock):
    script = Script(watches=[answer, stream(added("a", 2), HANG)])
    assert await run(script) == ["ADDED a 2"]
    assert script.versions_watched == ["1", "1"]
    assert least <= gaps(script.seen("watch"))[0] <= least * 2
    assert len(script.seen("list")) == 1


@pytest.mark.parametrize(
    "answer",
    [stream(), stream(bookmark(1)), stream(CUT), refusal(410), stream(b"junk\n"), REFUSED],
    ids=["closes", "stale-bookmark", "cut", "expires", "garbage", "refused"],
)
async def test_a_server_that_always_fails_at_once_is_neither_hammered_nor_given_up(
    answer, autojump_clock
):
    script = Script(watches=[answer])
    await run(script, seconds=3600)
    watches = script.seen("watch")
    assert 3600 / 31 < len(watches) < 3600 / 10
    assert max(gaps(watches)) <= 30


async def test_routine_ends_reconnect_at_once_and_never_exhaust_max_attempts(autojump_clock):
    script = Script(watches=[stream(60), stream(60, CUT)] * 20 + [stream(60)])
    await run(script, seconds=2400, retry=ktrio.Retry(max_attempts=2))
    assert len(script.seen("watch")) == 40
    assert max(gaps(script.seen("watch"))) <= 60.5


async def test_max_attempts_counts_consecutive_failures(autojump_clock):
    fails = refusal(503)
    script = Script(watches=[fails, fails, stream(added("a", 2)), fails])
    seen = []
    async with script.configmaps() as configmaps:
        with pytest.raises(ktrio.ServerError):  # noqa: PT012
            async for event in ktrio.watch(configmaps, retry=ktrio.Retry(max_attempts=3)):
                seen.append(brief(event))
    assert seen == ["ADDED a 2"]
    assert len(script.seen("watch")) == 6


async def test_a_server_that_was_never_reached_is_given_up_soon(autojump_clock):
    script = Script(lists=[REFUSED])
    with pytest.raises(ktrio.TransportError, match="list configmaps in ns: connection refused"):
        await run(script)
    assert len(script.requests) == 3


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (refusal(400), ktrio.BadRequest),
        (refusal(401), ktrio.Unauthorized),
        (refusal(403), ktrio.Forbidden),
        (reply(404, b"404 page not found"), ktrio.UnknownResource),
        (ktrio.CertificateError("untrusted"), ktrio.CertificateError),
    ],
)
async def test_a_refused_first_request_raises_at_once_and_as_itself(answer, error, autojump_clock):
    script = Script(lists=[answer])
    with pytest.raises(error):
        await run(script, markers=True)
    assert len(script.requests) == 1
    assert trio.current_time() == 0


@pytest.mark.parametrize("code", [401, 403, 404])
async def test_a_starting_servers_refusals_are_waited_out(code, autojump_clock):
    script = Script(
        watches=[stream(added("a", 2), CUT), refusal(code), stream(added("b", 3), HANG)],
        probes=[REFUSED, refusal(code), refusal(code), page(2)],
    )
    assert await run(script) == ["ADDED a 2", "ADDED b 3"]


@pytest.mark.parametrize("probe", [refusal(403), page(2)], ids=["all-rights", "watch-only"])
async def test_a_revoked_right_raises_after_the_grace_period(probe, autojump_clock):
    script = Script(watches=[stream(added("a", 2)), refusal(403)], probes=[probe])
    with pytest.raises(ktrio.Forbidden):
        await run(script)
    assert 30 <= trio.current_time() <= 31


async def test_each_restart_gets_a_grace_period_of_its_own(autojump_clock):
    script = Script(
        watches=[stream(CUT), stream(added("a", 2), HANG)],
        probes=[refusal(403), *[REFUSED] * 8, refusal(403), page(2)],
    )
    assert await run(script, seconds=250, idle_timeout=500) == ["ADDED a 2"]


async def test_an_error_comes_after_the_events_before_it(autojump_clock):
    script = Script(watches=[stream(added("a", 2) + added("b", 3) + error_event(400))])
    async with script.configmaps() as configmaps, ktrio.watch(configmaps) as events:
        await trio.sleep(10)
        assert [brief(await anext(events)) for _ in range(2)] == ["ADDED a 2", "ADDED b 3"]
        for _ in range(2):
            with pytest.raises(ktrio.BadRequest):
                await anext(events)


@pytest.mark.parametrize(
    "bad",
    [b"junk\n", b'{"type":"ADDED","object":{}}\n', line("RENAMED", obj("a", 3)), b"\xff\xfe\n"],
)
async def test_a_bad_line_is_never_skipped_but_resumed_then_relisted(bad, autojump_clock):
    script = Script(
        lists=[page(1), page(9, obj("a", 2), obj("b", 3), obj("c", 4))],
        watches=[stream(added("a", 2), bad, added("c", 4)), stream(bad), stream(HANG)],
    )
    told = []
    assert await run(script, on_notice=told.append) == ["ADDED a 2", "ADDED b 3*", "ADDED c 4*"]
    assert script.versions_watched == ["1", "2", "9"]
    assert sum(isinstance(notice, notices.Undecodable) for notice in told) == 2


@pytest.mark.parametrize("first", [stream(CUT), stream(70)], ids=["cut", "wholly-silent"])
async def test_a_server_restored_to_an_older_state_is_found_by_the_probe(first, autojump_clock):
    script = Script(
        lists=[page(50, obj("old", 10), obj("lost", 40)), page(20, obj("old", 5))],
        watches=[first, stream(HANG)],
        probes=[page(20)],
    )
    assert (await run(script, seconds=80))[2:] == ["MODIFIED old 5*", "DELETED lost 40*"]
    assert script.versions_watched == ["50", "20"]


async def test_a_stream_that_spoke_and_ended_cleanly_needs_no_probe(autojump_clock):
    script = Script(watches=[stream(added("a", 2)), stream(5, bookmark(2)), stream(HANG)])
    await run(script)
    assert script.versions_watched == ["1", "2", "2"]
    assert script.seen("probe") == []


@pytest.mark.parametrize(
    "script",
    [lambda: Script(watches=[refusal(410)]), lambda: Script(probes=[page(3)])],
    ids=["expired", "restored"],
)
async def test_a_bare_version_cannot_recover_lost_history(script, autojump_clock):
    script = script()
    with pytest.raises(ktrio.Expired, match="cannot tell what it missed"):
        await run(script, resource_version="5")
    assert script.seen("list") == []


async def test_a_bare_version_needs_no_right_to_list(autojump_clock):
    script = Script(probes=[refusal(403)], watches=[stream(added("a", 6), HANG)])
    assert await run(script, resource_version="5") == ["ADDED a 6"]


async def test_relist_interval_compares_at_its_own_version_so_no_change_is_merged(autojump_clock):
    script = Script(
        lists=[page(5, obj("a", 1), obj("missed", 2)), page(6, obj("a", 6))],
        watches=[stream(line("MODIFIED", obj("a", 6)), HANG), stream(added("b", 7), HANG)],
    )
    events = await run(script, seconds=30, relist_interval=20)
    assert events[2:] == ["MODIFIED a 6", "DELETED missed 2*", "ADDED b 7"]
    relist = script.seen("list")[1]
    assert relist.time == 20
    assert relist.params["resourceVersion"] == "6"
    assert relist.params["resourceVersionMatch"] == "Exact"


@pytest.mark.parametrize("code", [410, 400])
async def test_relist_interval_lists_the_present_if_the_past_is_refused(code, autojump_clock):
    script = Script(lists=[page(5, obj("a", 1)), refusal(code), page(9)])
    retry = ktrio.Retry(max_attempts=1)
    events = await run(script, seconds=30, relist_interval=20, retry=retry)
    assert events == ["ADDED a 1*", "DELETED a 1*"]
    assert script.versions_watched == ["5", "9"]


END = bookmark(9, annotations={"k8s.io/initial-events-end": "true"})


async def test_a_streaming_list_goes_on_as_the_watch(autojump_clock):
    initial = [added("a", 7), bookmark(8), added("b", 3), END]
    script = Script(watches=[stream(*initial, added("c", 10), CUT), stream(HANG)])
    assert await run(script, streaming_list=True, markers=True) == [
        "SYNCING",
        "ADDED a 7*",
        "ADDED b 3*",
        "SYNCED 9",
        "ADDED c 10",
    ]
    assert script.versions_watched == [None, "10"]
    assert script.seen("list") == []


@pytest.mark.parametrize(
    "answer",
    [refusal(422), stream(error_event(500)), stream(added("a", 7)), stream(added("a", 7), CUT)],
    ids=["gate-off", "old-etcd", "no-end", "cut"],
)
async def test_a_streaming_list_falls_back_to_pages(answer, autojump_clock):
    script = Script(lists=[page(9, obj("a", 7), obj("b", 3))], watches=[answer, stream(HANG)])
    assert await run(script, streaming_list=True) == ["ADDED a 7*", "ADDED b 3*"]
    assert script.versions_watched == [None, "9"]


async def test_notices_log_and_statistics_tell_the_same_story(caplog, autojump_clock):
    caplog.set_level("DEBUG", logger="ktrio")
    script = Script(
        lists=[page(1, obj("a", 1)), page(9)],
        watches=[stream(added("b", 2), CUT), refusal(410, "too\x1b[2J old"), refusal(400)],
    )
    told = []
    with pytest.raises(ktrio.BadRequest):
        await run(script, on_notice=told.append)
    assert [type(notice).__name__ for notice in told] == [
        *["Started", "Listing", "Synced", "Connected", "Advanced", "Disconnected", "Retrying"],
        *["Expired", "Listing", "Synced", "GaveUp", "Stopped"],
    ]
    watch = told[0].watch
    assert caplog.messages == [f"watch {watch.id}: {notice}" for notice in told]
    assert "too\\x1b[2J old" in caplog.messages[7]
    assert (told[1].relist, told[8].relist) == (False, True)
    assert (told[9].objects, told[9].differences) == (0, 2)
    counts = watch.statistics()
    assert (counts.added, counts.deleted, counts.lists, counts.failures) == (2, 2, 2, 3)


async def test_an_exception_in_on_notice_reaches_the_consumer(autojump_clock):
    with pytest.raises(ZeroDivisionError):
        await run(Script(), on_notice=lambda notice: 1 / 0)


async def test_a_ktrio_error_in_on_notice_is_not_taken_for_a_failed_request(autojump_clock):
    def on_notice(notice):
        if isinstance(notice, notices.Connected):
            raise ktrio.TransportError("mine")

    with pytest.raises(ktrio.TransportError, match="mine"):
        await run(Script(), on_notice=on_notice)


@pytest.mark.parametrize(("first", "streaming"), [(END, True), (bookmark(2), False)])
async def test_a_little_progress_before_each_expiry_is_no_hot_loop(
    first, streaming, autojump_clock
):
    script = Script(watches=[stream(first, error_event(410))])
    await run(script, streaming_list=streaming)
    assert 3 < len(script.seen("watch")) < 12


@pytest.mark.parametrize(
    ("line", "error"), [(error_event(403), ktrio.Forbidden), (b"junk\n", ktrio.DecodeError)]
)
async def test_a_lasting_failure_behind_a_200_is_raised_too(line, error, autojump_clock):
    with pytest.raises(error):
        await run(Script(watches=[stream(line)]), resource_version="5")
    assert 30 <= trio.current_time() <= 31


async def test_answered_probes_do_not_make_a_dead_watch_look_fresh(autojump_clock):
    script = Script(watches=[refusal(503)])
    async with script.configmaps() as configmaps, ktrio.watch(configmaps) as events:
        await trio.sleep(600)
        assert script.seen("probe")
        assert events.statistics().last_contact == 0


@pytest.mark.parametrize(("current", "probes", "lists"), [(50, 1, 10), (20, 10, 20)])
async def test_quiet_watches_share_a_probe_but_each_notices_a_restore(
    current, probes, lists, autojump_clock
):
    script = Script(lists=[page(50)], watches=[stream(70)], probes=[page(current)])
    async with script.configmaps() as configmaps, trio.open_nursery() as nursery:
        for _ in range(10):
            nursery.start_soon(lambda: collect(configmaps, seconds=100))
            await trio.sleep(1)
    assert (len(script.seen("probe")), len(script.seen("list"))) == (probes, lists)


@pytest.mark.parametrize("stuck", [stream(HANG), HANG], ids=["silent", "no-headers"])
async def test_asked_to_list_again_it_leaves_its_stream_at_once(stuck, autojump_clock):
    script = Script(lists=[page(1), page(5, obj("a", 4))], watches=[stuck])
    async with script.configmaps() as configmaps, ktrio.watch(configmaps) as events:
        await trio.sleep(10)
        list_again(events)
        with trio.fail_after(1):
            assert brief(await anext(events)) == "ADDED a 4*"
        assert events.statistics().failures == 0
    assert "resourceVersion" not in script.seen("list")[1].params


async def test_asked_to_list_again_it_drops_no_event_that_waits(autojump_clock):
    burst = b"".join(added(name, n) for n, name in enumerate("abc", 2))
    now = page(9, obj("a", 2), obj("b", 3), obj("c", 4), obj("d", 8))
    script = Script(lists=[page(1), now], watches=[stream(burst, HANG), stream(HANG)])
    async with script.configmaps() as configmaps:
        watch = ktrio.watch(configmaps, max_buffer_size=0)
        async with watch as events:
            await anext(events)
            await trio.sleep(10)
            list_again(events)
            await trio.sleep(10)
            rest = [brief(await anext(events)) for _ in range(3)]
            assert rest == ["ADDED b 3", "ADDED c 4", "ADDED d 8*"]
            assert events.statistics().added == 4
