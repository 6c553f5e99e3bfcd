"""What is repeated, and what never is."""

import httpx
import pytest
import trio

import ktrio
from tests.scripted import CUT, HANG, Script, obj, page, refusal, reply, stream

OK = reply(200, {"kind": "ConfigMap", **obj("a", 1)})
TRANSIENT = [CUT, httpx.ConnectError(""), stream(b"{", CUT), refusal(500), refusal(503), HANG]


@pytest.mark.parametrize("fault", [*TRANSIENT, refusal(429)])
async def test_a_read_is_retried(fault, autojump_clock):
    async with Script(lists=[fault, OK]).configmaps() as configmaps:
        assert (await configmaps.get("a")).metadata.name == "a"


@pytest.mark.parametrize("fault", [*TRANSIENT, refusal(504, retry_after=1)])
async def test_a_write_that_may_have_happened_is_not(fault, autojump_clock):
    script = Script(lists=[fault, OK])
    async with script.configmaps() as configmaps:
        with pytest.raises((ktrio.TransportError, ktrio.ServerError), match=r"create .* ns/a: \w"):
            await configmaps.create(obj("a", 1))
    assert len(script.requests) == 1


async def test_a_write_that_was_turned_away_is_retried_when_asked(autojump_clock):
    script = Script(lists=[reply(429, b"Too many requests", retry_after="3"), OK])
    async with script.configmaps() as configmaps:
        await configmaps.create(obj("a", 1))
    assert 3 <= script.requests[1].time <= 3.6


@pytest.mark.parametrize(("fault", "tries"), [(refusal(503), 6), (HANG, 2), (refusal(403), 1)])
async def test_retries_are_bounded(fault, tries, autojump_clock):
    script = Script(lists=[fault])
    async with script.configmaps(retry=ktrio.Retry(initial_delay=1)) as configmaps:
        with pytest.raises(ktrio.KtrioError):
            await configmaps.get("a")
    assert len(script.requests) == tries


async def test_the_deadline_covers_a_body_that_only_trickles(autojump_clock):
    async with Script(lists=[stream(*[b" ", 4] * 100)]).configmaps(timeout=10) as configmaps:
        with pytest.raises(ktrio.TransportError, match=r"no answer from .* in 10 s"):
            await configmaps.create(obj("a", 1))
    assert trio.current_time() == 10


async def test_a_list_whose_pages_expire_starts_over_in_one_request(autojump_clock):
    script = Script(lists=[page(5, obj("a", 1), token="t"), refusal(410), page(9, obj("b", 2))])
    async with script.configmaps() as configmaps:
        listed = await configmaps.list()
    assert ([c.metadata.name for c in listed], listed.resource_version) == (["b"], "9")
    assert script.requests[-1].params == {}


async def test_a_redirect_is_not_followed():
    script = Script(lists=[reply(307, b"", location="http://127.0.0.1:2/")])
    async with script.configmaps() as configmaps:
        with pytest.raises(ktrio.ApiError, match="redirects are not followed"):
            await configmaps.get("a")
    assert len(script.requests) == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (reply(502, b"<html>\x1b[2J</html>"), "HTTP 502 Bad Gateway"),
        (
            reply(500, b"it\nbroke \x1b[2J\xff"),
            "HTTP 500 Internal Server Error: it broke \\x1b[2J�",
        ),
        (reply(418, {"kind": "Status", "details": 3, "code": "x"}), "HTTP 418"),
    ],
)
async def test_any_error_body_gives_one_printable_line(answer, message):
    async with Script(lists=[answer]).configmaps() as configmaps:
        with pytest.raises(ktrio.ApiError) as caught:
            await configmaps.delete("a")
    assert str(caught.value) == f"delete configmaps ns/a: {message}"


@pytest.mark.parametrize(
    "options", [{"max_attempts": 0}, {"initial_delay": 0}, {"max_delay": -1}, {"grace_period": -1}]
)
def test_a_retry_that_makes_no_sense_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ktrio.Retry(**options)


@pytest.mark.parametrize("verb", ["create", "apply", "delete"])
async def test_a_write_that_a_stopping_server_turns_away_is_retried(verb, autojump_clock):
    script = Script(lists=[reply(503, b"The apiserver is shutting down", retry_after="5"), OK])
    async with script.configmaps() as configmaps:
        await getattr(configmaps, verb)(obj("a", 1))
    assert 5 <= script.requests[1].time <= 6


@pytest.mark.parametrize("code", [429, 503])
@pytest.mark.parametrize("wait", ["61", "86400", "9" * 400, "Fri, 31 Dec 2999 00:00:00 GMT"])
async def test_a_long_retry_after_is_raised_at_once(code, wait, autojump_clock):
    async with Script(lists=[refusal(code, retry_after=wait), OK]).configmaps() as configmaps:
        with pytest.raises(ktrio.ApiError, match="asks for a wait of") as caught:
            await configmaps.get("a")
    assert caught.value.retry_after > 60
    assert trio.current_time() == 0


async def test_unless_the_retry_allows_such_delays(autojump_clock):
    script = Script(lists=[refusal(429, retry_after=100), OK])
    async with script.configmaps(retry=ktrio.Retry(max_delay=100)) as configmaps:
        await configmaps.get("a")
    assert trio.current_time() >= 100


async def test_a_refusal_carries_the_servers_warnings(cluster, namespace):
    service = {"metadata": {"name": "web"}, "spec": {"portz": [{"port": 80}]}}
    async with ktrio.connect(cluster.kubeconfig, namespace=namespace, strict=False) as client:
        with pytest.raises(ktrio.Invalid, match=r'ports: Required.*unknown field "spec\.portz"'):
            await client.resource("services").create(service)
