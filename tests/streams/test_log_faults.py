"""Logs from a scripted node, on virtual time: silence, races and what a node seldom does."""

from datetime import datetime

import httpx
import pytest
import trio

import ktrio
from ktrio._streams.log._lines import Entry
from ktrio.models.core_v1 import ConfigMap, Pod
from ktrio.notices import LogGap, LogRetrying
from tests.scripted import CUT, HANG, Script, refusal, reply, stream
from tests.streams.support import following, texts
from tests.streams.test_resume import START, wire

UNKNOWN_TO_KUBELET = refusal(404, details={"kind": "pods/log", "name": "web"})
GONE = refusal(404, details={"kind": "pods", "name": "web"})


def lines(*numbers, apart=10**6):
    return b"".join(wire(Entry(START + n * apart, b"%d" % n)) for n in numbers)


def pod(run=0, *, exited=False, uid="uid", phase="Running"):
    def ended(number):
        return {"terminated": {"exitCode": 1, "containerID": f"run-{number}"}}

    status = {"name": "app", "restartCount": run, "containerID": f"run-{run}"}
    status["state"] = ended(run) if exited else {"running": {}}
    status["lastState"] = ended(run - 1) if run else {}
    return reply(
        200,
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "spec": {"containers": [{"name": "app"}]},
            "metadata": {"name": "web", "namespace": "ns", "uid": uid},
            "status": {"phase": phase, "containerStatuses": [status]},
        },
    )


RUNNING = pod()
FINISHED = pod(exited=True, phase="Failed")


class Kubelet(Script):
    """`logs` answer in turn, the last one for ever. A pair also sets the pod, `lag` seconds later.

    `peek` answers the requests for the first or the last line. The pod cannot be watched.
    """

    def __init__(self, *logs, first=RUNNING, peek=None, lag=0):
        super().__init__()
        self.logs, self.peek, self.lag = list(logs), peek or stream(), lag
        self.pods, self.asked = [(0, first)], []

    async def handle_async_request(self, request):
        await trio.lowlevel.checkpoint()
        params, now = dict(request.url.params), trio.current_time()
        if request.url.path.endswith("/pods"):
            return refusal(403)()
        if not request.url.path.endswith("/log"):
            return [answer for time, answer in self.pods if time <= now][-1]()
        if "limitBytes" in params:
            return self.peek()
        self.asked.append(params)
        assert len(self.asked) < 500, "a hot loop"
        answer = self.logs.pop(0) if len(self.logs) > 1 else self.logs[0]
        if isinstance(answer, tuple):
            answer, changed = answer
            self.pods.append((now + self.lag + 0.001, changed))
        return answer()

    async def texts(self, **options):
        async with self.connect() as client:
            return await texts(client.resource(Pod), **options)


async def test_quiet_minutes_are_no_failure_and_a_dead_link_is_left(autojump_clock):
    node = Kubelet(
        stream(280, lines(1), HANG), stream(lines(1), 200, CUT), stream(lines(1, 2), HANG)
    )
    async with node.connect() as client, following(client.resource(Pod)) as log:
        with trio.move_on_after(100):
            await anext(log.lines)  # cancelled with no output yet, which loses nothing
        assert [(await anext(log.lines)).text for _ in range(2)] == ["1", "2"]
    assert [p.get("sinceTime") for p in node.asked] == [None, *["2027-01-15T07:59:58Z"] * 2]
    assert [n.attempt for n in log.notices if isinstance(n, LogRetrying)] == [1]


async def test_a_restarting_kubelet_is_waited_for(autojump_clock):
    whole = stream(lines(1, 2))
    node = Kubelet(
        stream(lines(1)), refusal(500), *[UNKNOWN_TO_KUBELET] * 200, (whole, FINISHED), whole
    )
    assert await node.texts(follow=True) == ["1", "2"]


async def test_without_follow_a_clean_cut_is_noticed_and_a_busy_log_still_ends(autojump_clock):
    cuts = [stream(lines(1) + lines(2)[:-1]), stream(), stream(lines(1, 2)), stream(lines(1, 2, 3))]
    assert await Kubelet(*cuts).texts() == ["1", "2", "3"]
    busy = [stream(lines(*range(n))) for n in range(2, 99)]
    assert await Kubelet(*busy, peek=stream(lines(3))).texts() == ["0", "1", "2", "3"]
    busy = [stream(lines(n, n + 1)) for n in range(7, 99)]  # already past the line that we saw
    assert await Kubelet(*busy, peek=stream(lines(3))).texts(tail=2) == ["7", "8"]


async def test_without_follow_the_kubelets_error_is_raised_in_the_end(autojump_clock):
    node = Kubelet(stream(b"unable to retrieve container logs for \x1b[2Jx"))
    with pytest.raises(ktrio.ServerError, match=r"kubelet says: unable to retrieve .* \\x1b"):
        await node.texts()
    assert len(node.asked) == 6


async def test_a_status_that_trails_a_restart_loses_no_line(autojump_clock):
    first, second = stream(lines(1, 2)), stream(lines(3))
    done = pod(1, exited=True, phase="Failed")
    node = Kubelet(stream(lines(1)), (second, done), first, first, second, lag=0.5)
    assert await node.texts(follow=True) == ["1", "2", "3"]
    assert ["previous" in p for p in node.asked] == [False, False, True, True, False, False]


async def test_runs_that_came_and_went_are_gaps(autojump_clock):
    done = pod(3, exited=True, phase="Failed")
    older, newer = stream(lines(5)), stream(lines(6))
    node = Kubelet((stream(1, lines(1), CUT), done), older, older, newer, lag=0.5)
    assert await node.texts(follow=True) == ["1", "GAP", "GAP", "5", "6"]


async def test_a_log_that_the_node_has_dropped_is_a_gap(autojump_clock):
    denial = stream(b"unable to retrieve container logs for x")
    node = Kubelet((stream(1, lines(1), CUT), FINISHED), denial, lag=0.5)
    assert await node.texts(follow=True) == ["1", "GAP"]


@pytest.mark.parametrize("after", [GONE, pod(uid="another")])
@pytest.mark.parametrize(("end", "gaps"), [([], []), ([CUT], ["GAP"]), ([lines(2)[:-1]], ["GAP"])])
async def test_a_deleted_pod_is_a_gap_unless_its_log_had_ended(autojump_clock, after, end, gaps):
    node = Kubelet((stream(1, lines(1), *end), after), lag=0.5)
    assert await node.texts(follow=True) == ["1", *gaps]


@pytest.mark.parametrize(("file_starts", "gaps"), [(0, []), (9000, ["GAP"])])
async def test_a_slow_consumer_holds_the_stream_and_hears_of_a_skipped_file(
    autojump_clock, file_starts, gaps
):
    served = []

    class Counted(httpx.AsyncByteStream):
        def __aiter__(self):
            return self

        async def __anext__(self):
            if len(served) == 21:
                await trio.sleep_forever()
            served.append(9000 if len(served) == 20 else len(served))
            return lines(served[-1])

    node = Kubelet(lambda: httpx.Response(200, stream=Counted()), peek=stream(lines(file_starts)))
    async with node.connect() as client, following(client.resource(Pod), max_buffer_size=4) as log:
        await trio.sleep(30)
        assert len(served) <= 5
        await log.until("9000")
    assert log.seen == [*map(str, range(20)), *gaps, "9000"]


async def test_send_to_closes_the_channel_and_a_callbacks_error_is_the_users(autojump_clock):
    def on_notice(notice):
        if isinstance(notice, LogRetrying | LogGap):
            raise ktrio.TransportError("mine")

    node = Kubelet(stream(lines(1, 2)), first=FINISHED)
    async with node.connect() as client, trio.open_nursery() as nursery:
        send, receive = trio.open_memory_channel(0)
        await nursery.start(ktrio.logs(client.resource(Pod), "web", follow=True).send_to, send)
        with receive:
            assert [line.text async for line in receive] == ["1", "2"]
    with pytest.raises(ktrio.TransportError, match="mine"):
        await Kubelet(stream(CUT)).texts(follow=True, on_notice=on_notice)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "a/b"}, "not a valid name"),
        ({"container": ""}, "container must be"),
        ({"container": []}, "container must be"),
        ({"container": ["a", None]}, "container must be"),
        ({"name": {"kind": "ConfigMap", "metadata": {"name": "a"}}}, "ConfigMap"),
        ({"container": "a", "all_containers": True}, "not both"),
        ({"follow": True, "previous": True}, "cannot be followed"),
        ({"follow": "no"}, "follow must be"),
        ({"since": datetime(2026, 1, 1)}, "no time zone"),
        ({"since": "5m"}, "since must be"),
        ({"tail": -1}, "tail must be"),
        ({"max_streams": 0}, "max_streams must be"),
    ],
)
async def test_options_are_checked_at_the_call(options, message):
    async with Kubelet().connect() as client:
        with pytest.raises(ValueError, match=message):
            ktrio.logs(client.resource(Pod), **options)


async def test_the_collection_is_checked_at_the_call():
    async with Kubelet().connect() as client:
        for collection in (client, client.resource(ConfigMap)):
            with pytest.raises(ValueError, match=r"logs takes client.resource\(Pod\)"):
                ktrio.logs(collection)
        with pytest.raises(ValueError, match="in_namespace"):
            ktrio.logs(client.resource(Pod).in_namespaces("a", "b"), "web")
