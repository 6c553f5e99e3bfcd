"""`lead`, in virtual time, against a server that keeps one Lease."""

import itertools
import json
import math
import random
import re
from contextlib import asynccontextmanager

import httpx
import pytest
import trio

import ktrio
from ktrio import notices
from tests.scripted import refusal, reply


class Server:
    def __init__(self):
        self.lease = None
        #: The time and the spec of each write.
        self.writes = []

    @property
    def holder(self):
        return self.lease["spec"]["holderIdentity"]

    def store(self, lease):
        self.writes.append((trio.current_time(), lease["spec"]))
        lease["metadata"]["resourceVersion"] = str(len(self.writes))
        self.lease = lease

    def give_to(self, holder, seconds=15, renewed="2001-01-01T00:00:00.000000Z", **spec):
        spec |= {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": renewed}
        self.store({"kind": "Lease", "metadata": {"name": "lock"}, "spec": spec})

    def answer(self, request):
        if request.method != "POST" and self.lease is None:
            return refusal(404, details={"name": "lock"})()
        if request.method == "POST" and self.lease is not None:
            return refusal(409, reason="AlreadyExists")()
        if request.method != "GET":
            lease = json.loads(request.content)
            version = lease["metadata"].get("resourceVersion")
            if self.lease and version != self.lease["metadata"]["resourceVersion"]:
                return refusal(409, reason="Conflict")()
            self.store(lease)
        return reply(200, self.lease)()


class Link(httpx.AsyncBaseTransport):
    """One candidate's way to the server, with its delay in each direction."""

    def __init__(self, server):
        self.server = server
        self.there = self.back = 0
        self.refusal = None

    async def handle_async_request(self, request):
        there, back = self.there, self.back
        await trio.sleep(there)
        response = self.refusal() if self.refusal else self.server.answer(request)
        try:
            await trio.sleep(back)
        except trio.Cancelled:
            await response.aclose()
            raise
        return response

    @asynccontextmanager
    async def lead(self, identity="me", **options):
        config = ktrio.Config(server="http://127.0.0.1:1", namespace="ns")
        async with (
            ktrio.connect(config, transport=self) as client,
            ktrio.lead(client, "lock", identity=identity, **options),
        ):
            yield


@pytest.fixture
def server():
    return Server()


@pytest.fixture
def link(server):
    return Link(server)


async def lead_until_lost(link, upset, **options):
    """Lead, call `upset` one second in, and return the error that follows."""
    try:
        async with link.lead(**options):
            await trio.sleep(1)
            upset()
            await trio.sleep(1000)
    except ktrio.LeadershipLost as error:
        return error
    pytest.fail("it led on")


async def test_the_lease_is_created_renewed_and_released_as_client_go_does(
    autojump_clock, server, link
):
    async with link.lead():
        await trio.sleep(7)
    assert [time for time, _ in server.writes] == [0, 2, 4, 6, 7]
    *held, released = (spec for _, spec in server.writes)
    for spec in held:
        assert (spec["holderIdentity"], spec["leaseDurationSeconds"]) == ("me", 15)
        assert (spec["acquireTime"], spec["leaseTransitions"]) == (held[0]["acquireTime"], 0)
        assert re.fullmatch(r".*:\d\d\.\d{6}Z", spec["renewTime"])
    assert (released["holderIdentity"], released["leaseDurationSeconds"]) == ("", 1)


@pytest.mark.parametrize("renewed", ["2001-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"])
async def test_a_newcomer_waits_the_holders_duration_by_its_own_clock(
    autojump_clock, server, link, renewed
):
    server.give_to("other", 40, renewed, leaseTransitions=3, strategy="Kept")
    async with link.lead():
        assert 40 <= trio.current_time() <= 40 + 2.2 * 2
        spec = server.lease["spec"]
        assert (spec["leaseTransitions"], spec["strategy"]) == (4, "Kept")


@pytest.mark.parametrize("holder", ["", "me"])
async def test_a_released_lease_or_our_own_is_taken_at_once(autojump_clock, server, link, holder):
    server.give_to(holder)
    async with link.lead():
        assert (trio.current_time(), server.holder) == (0, "me")


async def test_a_standby_waits_while_the_leader_renews_and_follows_a_release(
    autojump_clock, server, nursery
):
    async def first(task_status):
        async with Link(server).lead("first"):
            task_status.started()
            await trio.sleep(300)

    await nursery.start(first)
    async with Link(server).lead("second"):
        assert 300 <= trio.current_time() <= 300 + 2.2 * 2


async def test_a_leader_that_is_cut_off_stops_at_the_deadline(autojump_clock, link):
    error = await lead_until_lost(link, lambda: setattr(link, "there", math.inf))
    assert trio.current_time() == 10
    assert str(error).startswith("lost the Lease ns/lock: not renewed in 10 s: no answer")


@pytest.mark.parametrize("answer", [refusal(403), refusal(500), refusal(429, retry_after=60)])
async def test_a_leader_that_is_refused_stops_at_the_deadline(autojump_clock, link, answer):
    error = await lead_until_lost(link, lambda: setattr(link, "refusal", answer))
    assert trio.current_time() == 10
    assert isinstance(error.__cause__, ktrio.KtrioError)


async def test_the_deadline_counts_from_before_the_renewal_was_sent(
    autojump_clock, server, link, nursery
):
    async def slow_then_dead():
        link.back = 4
        await trio.sleep(2)  # the renewal of second 2 is answered in second 6
        link.there = math.inf

    await lead_until_lost(link, lambda: nursery.start_soon(slow_then_dead))
    assert server.writes[-1][0] == 2
    assert trio.current_time() == 12


async def test_the_first_deadline_counts_from_before_the_claim_was_sent(autojump_clock, link):
    async def lead():
        link.back = 2
        async with link.lead():
            link.there = math.inf
            await trio.sleep(1000)

    with pytest.raises(ktrio.LeadershipLost):
        await lead()
    assert trio.current_time() == 10


@pytest.mark.parametrize("direction", ["there", "back"])
async def test_one_renewal_that_hangs_does_not_end_the_term(
    autojump_clock, server, link, direction
):
    async with link.lead():
        setattr(link, direction, math.inf)
        await trio.sleep(3)
        setattr(link, direction, 0)
        await trio.sleep(100)
        assert server.holder == "me"


@pytest.mark.parametrize("holder", ["usurper\x1b", ""])
async def test_a_leader_that_finds_another_holder_stops_at_once(
    autojump_clock, server, link, holder
):
    error = await lead_until_lost(link, lambda: server.give_to(holder))
    assert (trio.current_time(), server.holder) == (2, holder)
    assert str(error).endswith("usurper\\x1b" if holder else "nobody")


async def test_a_leader_puts_a_deleted_lease_back(autojump_clock, server, link):
    async with link.lead():
        server.lease = None
        await trio.sleep(100)
        assert server.holder == "me"


async def test_a_standby_gives_the_holder_of_a_deleted_lease_a_whole_term(
    autojump_clock, server, link, nursery
):
    async def delete():
        await trio.sleep(10)
        server.lease = None

    server.give_to("other")
    nursery.start_soon(delete)
    async with link.lead():
        assert trio.current_time() >= 25


async def test_a_block_that_held_up_the_loop_past_the_deadline_is_told(link, autojump_clock):
    with pytest.raises(ktrio.LeadershipLost):
        async with link.lead():
            autojump_clock.jump(11)


async def test_a_cancelled_block_leads_until_its_tasks_have_ended(autojump_clock, server, link):
    async def slow_to_stop():
        try:
            await trio.sleep_forever()
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(30)

    with trio.move_on_after(1):
        async with link.lead(), trio.open_nursery() as nursery:
            nursery.start_soon(slow_to_stop)
    holders = [(time, spec["holderIdentity"]) for time, spec in server.writes]
    assert holders[-2:] == [(30, "me"), (31, "")]


async def test_an_error_in_the_block_comes_out_as_itself_after_a_release(
    autojump_clock, server, link
):
    with pytest.raises(KeyError):
        async with link.lead():
            raise KeyError
    assert server.holder == ""


async def test_a_release_that_hangs_is_given_up(autojump_clock, link):
    async with link.lead():
        link.there = math.inf
    assert trio.current_time() == 3


async def test_a_release_leaves_a_successor_alone(autojump_clock, server, link):
    async with link.lead():
        server.give_to("next")
    assert server.holder == "next"


async def test_a_claim_whose_answer_was_cancelled_is_released(autojump_clock, server, link):
    link.back = 1
    with trio.move_on_after(1.5):
        async with link.lead():
            pytest.fail("elected")
    assert [spec["holderIdentity"] for _, spec in server.writes] == ["me", ""]


async def test_a_cancelled_standby_writes_nothing(autojump_clock, server, link):
    server.give_to("other")
    with trio.move_on_after(5):
        async with link.lead():
            pytest.fail("elected")
    assert len(server.writes) == 1


async def test_a_refusal_of_the_first_request_is_raised_at_once(autojump_clock, link):
    link.refusal = refusal(403)
    with pytest.raises(ktrio.Forbidden):
        async with link.lead():
            pytest.fail("elected")
    assert trio.current_time() == 0


async def test_a_later_refusal_is_raised_only_if_it_lasts(autojump_clock, server, link, nursery):
    async def refuse():
        for seconds, answer in [(5, refusal(403)), (20, None), (75, refusal(403))]:
            await trio.sleep(seconds)
            link.refusal = answer

    server.give_to("other", 1000)
    nursery.start_soon(refuse)
    with pytest.raises(ktrio.Forbidden):
        async with link.lead():
            pytest.fail("elected")
    assert 125 < trio.current_time() < 135


async def test_a_candidate_waits_out_an_outage(autojump_clock, link, nursery):
    async def recover():
        await trio.sleep(500)
        link.refusal = None

    link.refusal = refusal(503)
    nursery.start_soon(recover)
    async with link.lead():
        assert 500 <= trio.current_time() < 515


@pytest.mark.parametrize("seed", range(5))
async def test_no_two_lead_at_once_whatever_the_network_does(autojump_clock, server, seed):
    rng, terms = random.Random(seed), []
    links = [Link(server) for _ in range(3)]

    async def stand(link):
        for number in range(1000):
            try:
                async with link.lead(f"{links.index(link)}-{number}"):
                    start = trio.current_time()
                    try:
                        await trio.sleep(rng.uniform(0, 120))
                    finally:
                        terms.append((start, trio.current_time()))
            except ktrio.LeadershipLost:
                pass

    async with trio.open_nursery() as nursery:
        for link in links:
            nursery.start_soon(stand, link)
        for _ in range(200):
            link = rng.choice(links)
            link.there, link.back = rng.choices([0, 0.3, 2, 4.5, math.inf], [8, 4, 1, 1, 1], k=2)
            await trio.sleep(rng.uniform(0, 10))
        nursery.cancel_scope.cancel()
    assert len(terms) > 5
    assert all(end <= start for (_, end), (start, _) in itertools.pairwise(sorted(terms)))


async def test_notices_tell_of_a_term_that_ends_well(autojump_clock, server, link):
    told = []
    server.give_to("other")
    async with link.lead(on_notice=told.append):
        pass
    assert told == [
        notices.ElectionStarted("ns/lock", "me"),
        notices.Following("ns/lock", "other"),
        notices.Elected("ns/lock"),
        notices.Deposed("ns/lock", None),
        notices.ElectionStopped("ns/lock"),
    ]


async def test_notices_and_the_log_tell_of_a_loss(autojump_clock, link, caplog):
    told = []
    error = await lead_until_lost(
        link, lambda: setattr(link, "there", math.inf), on_notice=told.append
    )
    kinds = [type(notice).__name__ for notice in told]
    assert kinds[:3] == ["ElectionStarted", "Elected", "LeaseFailed"]
    assert [n for n in told if isinstance(n, notices.Deposed)] == [
        notices.Deposed("ns/lock", error)
    ]
    assert kinds[-2:] == ["Deposed", "ElectionStopped"]
    assert "lease ns/lock: deposed: lost the Lease" in caplog.text


@pytest.mark.parametrize(
    "options",
    [
        {"lease_duration": 15.5},
        {"renew_deadline": 14.5},
        {"renew_deadline": math.nan},
        {"retry_period": 9},
        {"retry_period": 0},
        {"identity": ""},
        {"namespace": ""},
    ],
)
async def test_bad_options_are_refused(autojump_clock, server, link, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        async with link.lead(**options):
            pytest.fail("elected")
    assert server.writes == []


class SlowLogin(Link):
    """As with an exec plugin: a login ends only if some request waits for it all the while."""

    def __init__(self, server, seconds):
        super().__init__(server)
        self.seconds = seconds
        self.due = self.blocks_all = True
        self._waiting = 0
        self._done_at = 0

    async def handle_async_request(self, request):
        if self.due and (self.blocks_all or not self._waiting):
            if not self._waiting:
                self._done_at = trio.current_time() + self.seconds
            self._waiting += 1
            try:
                await trio.sleep_until(self._done_at)
            finally:
                self._waiting -= 1
            self.due = False
        return await super().handle_async_request(request)


async def test_a_candidate_lets_a_slow_login_finish(autojump_clock, server):
    with trio.fail_after(60):
        async with SlowLogin(server, 40).lead():
            assert server.holder == "me"


async def test_a_leader_outlasts_a_slow_early_renewal_of_its_credential(autojump_clock, server):
    link = SlowLogin(server, 20)
    link.due = link.blocks_all = False
    async with link.lead():
        link.due = True
        await trio.sleep(100)
        assert not link.due


async def test_a_usurper_that_only_an_overdue_renewal_saw_is_left_alone(
    autojump_clock, server, link
):
    async def lead():
        async with link.lead():
            link.there = 6  # the renewal of second 2 arrives between those of seconds 7 and 9
            await trio.sleep(3)
            link.there = 0
            await trio.sleep(4.5)
            server.give_to("usurper")
            await trio.sleep(100)

    with pytest.raises(ktrio.LeadershipLost):
        await lead()
    assert (trio.current_time(), server.holder) == (9, "usurper")
