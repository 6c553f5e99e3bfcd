"""Commands and ports against a scripted runtime: timing, and what no sound server sends."""

from contextlib import nullcontext

import httpx
import pytest
import trio
from websockets.frames import Frame, Opcode

import ktrio
from ktrio.models.core_v1 import Pod
from tests.scripted import Script
from tests.streams.runtime import CLOSE, Runtime, marks, message, status
from tests.streams.support import read_all


class OldRuntime(Runtime):
    """Before Kubernetes 1.30."""

    async def handle_async_request(self, request):
        self.protocol = "v4.channel.k8s.io"
        if self.protocol not in request.headers.get("sec-websocket-protocol", ""):
            return httpx.Response(403)
        return await super().handle_async_request(request)


async def read_late(pods, name, *, container, stdin):
    async with ktrio.open_exec(pods, name, ["x"], container=container, stdin=stdin) as process:
        await trio.sleep(600)
        return len(await read_all(process.stdout)), await process.wait()


async def test_a_silent_session_lives_and_a_dead_one_is_noticed(autojump_clock):
    runtime = Runtime(3600, message(1, b"late"), status())
    assert (await runtime.run()).stdout == b"late"
    assert runtime.pings > 3600 / 60
    with trio.fail_after(120), pytest.raises(ktrio.TransportError, match="no longer answers"):
        await Runtime(3600, answers_pings=False).run()
    # Input that waits unread holds up the pongs too.
    runtime = Runtime(3600, marks(0), status(), answers_pings=False)
    assert (await runtime.run(stdin=b"x")).returncode == 0


async def test_no_ping_goes_out_while_output_waits(autojump_clock):
    runtime = Runtime(*[message(1, bytes(1 << 19))] * 8, status())
    assert await runtime.call(read_late, stdin=False) == (4 << 20, 0)
    assert (runtime.offers, runtime.pings) == ([["v4.channel.k8s.io"]], 0)


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [lambda mark: message(1, mark + b"000")],
        [lambda mark: message(2, mark + b"000")],
        [lambda mark: message(2, mark + b"000") + message(1, mark + b"00")],
        # So late that its start has been given out as output.
        [
            lambda mark: message(2, mark + b"000") + message(1, mark[:5]),
            5,
            lambda mark: message(1, mark[5:] + b"000"),
        ],
    ],
)
async def test_a_translated_success_needs_both_marks(steps, autojump_clock):
    with pytest.raises(ktrio.TransportError, match="before the pod had confirmed"):
        await Runtime(message(1, b"some"), *steps, status()).run(stdin=b"x")


async def test_a_mark_may_come_in_pieces_and_needs_no_status():
    def pieces(mark):
        out = b"\xff" + mark[:-1] + b"\xff" + mark + b"007" + b"late"
        return b"".join(message(1, bytes([b])) + message(2, b"e") for b in out)

    runtime = Runtime(pieces, lambda mark: message(2, mark + b"007"))
    done = await runtime.run(stdin=b"x", check=False)
    assert (done.stdout[:2], done.stdout[25:], done.returncode) == (b"\xff\xff", b"\xfflate", 7)
    assert set(done.stderr) == set(b"e")


async def test_output_that_could_begin_a_mark_is_not_held_for_long(autojump_clock):
    async def converse(pods, name, *, container):
        async with ktrio.open_exec(pods, name, ["x"], container=container, stdin=True) as process:
            with trio.fail_after(1):
                assert await process.stdout.receive_some() == b"\xff"
            return await read_all(process.stdout), await process.wait()

    runtime = Runtime(message(1, b"\xff"), 10, message(1, b"z"), marks(0), status())
    assert await runtime.call(converse) == (b"z", 0)


def refusal(code, reason, text):
    return httpx.Response(code, json={"kind": "Status", "reason": reason, "message": text})


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (refusal(400, "BadRequest", "Upgrade request required"), None),
        *((httpx.Response(code), None) for code in (200, 400, 404, 426, 502)),
        (httpx.ReadError("dropped"), None),
        (refusal(400, "BadRequest", "container c is not valid"), ktrio.BadRequest),
        (httpx.Response(500, text='container not found ("c")'), ktrio.ExecFailed),
        (httpx.Response(404, text="pod does not exist"), ktrio.ServerError),
        (httpx.Response(429), ktrio.TooManyRequests),
    ],
)
async def test_a_websocket_is_tried_only_if_it_could_fare_better(answer, error):
    def answer_spdy():
        if isinstance(answer, Exception):
            raise answer
        return answer

    runtime = Runtime(marks(0), status())
    runtime.answer_spdy = answer_spdy
    with pytest.raises(error) if error else nullcontext():
        await runtime.run(stdin=b"x")
    assert len(runtime.offers) == (0 if error else 1)


async def test_a_command_that_may_have_begun_is_not_sent_again():
    runtime = Runtime()  # it hangs up once it has been asked for the streams
    headers = {"upgrade": "SPDY/3.1", "connection": "Upgrade"}
    headers["x-stream-protocol-version"] = "v4.channel.k8s.io"
    switched = httpx.Response(101, headers=headers, extensions={"network_stream": runtime})
    runtime.answer_spdy = lambda: switched
    with pytest.raises(ktrio.TransportError, match="outcome is unknown"):
        await runtime.run(stdin=b"x")
    assert runtime.offers == []

    script = Script(lists=[lambda: httpx.Response(502)])
    async with script.connect() as client:
        with pytest.raises(ktrio.ServerError):
            await ktrio.run_exec(client.resource(Pod), "web", ["x"], container="c")
    assert [request.method for request in script.requests] == ["GET"]


@pytest.mark.parametrize("end", [[], [CLOSE]])
async def test_a_port_waits_for_a_slow_pod_and_tells_of_what_it_never_took(end, autojump_clock):
    async with Runtime(3600, *end, answers_pings=False).connect() as client:
        with pytest.raises(ktrio.TransportError, match="before the pod had taken all"):
            async with ktrio.open_port(client.resource(Pod), "web", 80) as stream:
                await stream.send_all(b"news")
    assert trio.current_time() >= 3600


@pytest.mark.parametrize(
    "end",
    [
        [],
        [CLOSE],
        [status()[:10]],
        [message(3, b"{}"), CLOSE],
        [b"\xff\xff garbage", status()],
        [status("Failure", message="error reading from error stream: connection reset")],
    ],
)
async def test_an_end_without_an_exit_code_is_never_success_and_never_retried(end):
    runtime = Runtime(message(1, b"some"), *end)
    with pytest.raises(ktrio.TransportError, match="outcome is unknown"):
        await runtime.run(check=False)
    assert len(runtime.offers) == 1


async def test_a_proxy_may_ping_and_split_messages(autojump_clock):
    frames = [
        Frame(Opcode.BINARY, b"\x01ab", fin=False),
        Frame(Opcode.PING, b""),
        Frame(Opcode.CONT, b"cd"),
    ]
    runtime = Runtime(*(frame.serialize(mask=False) for frame in frames), 1, status())
    assert ((await runtime.run()).stdout, runtime.pongs) == (b"abcd", 1)


async def test_a_server_that_cannot_end_stdin_is_an_error_and_no_hang(autojump_clock):
    async def end_stdin(pods, name, *, container):
        async with ktrio.open_exec(pods, name, ["x"], container=container, stdin=True) as process:
            await process.stdin.aclose()

    with pytest.raises(ktrio.TransportError, match=r"needs Kubernetes 1\.30"):
        await OldRuntime(3600).call(end_stdin)


async def test_such_a_server_runs_no_command_whose_input_must_end(tmp_path):
    runtime = OldRuntime()
    with pytest.raises(ktrio.Forbidden, match=r"needs Kubernetes 1\.30"):
        await runtime.run(stdin=b"x")
    with pytest.raises(ktrio.Forbidden, match=r"needs Kubernetes 1\.30"):
        await runtime.call(ktrio.copy_to, tmp_path, "/data")
    assert runtime.offers == []


async def test_an_unconfirmed_upload_is_an_error_whatever_the_status(tmp_path):
    with pytest.raises(ktrio.TransportError, match="before the pod had confirmed"):
        await Runtime(status()).call(ktrio.copy_to, tmp_path, "/data")


@pytest.mark.parametrize(
    ("function", "arguments", "options", "message"),
    [
        ("run_exec", ["ls -l"], {}, "must be a list"),
        ("run_exec", [[]], {}, "must be a list"),
        ("run_exec", [["sleep", 1]], {}, r"command\[1\] must be a str, not int"),
        ("run_exec", [["a\0b"]], {}, "NUL"),
        ("run_exec", [["cat"]], {"stdin": "text"}, "stdin must be bytes"),
        ("open_exec", [["cat"]], {"stdin": b"x"}, "stdin must be a bool"),
        ("copy_from", ["", "x"], {}, "remote_path must be a path"),
        ("copy_to", [None, "x"], {}, "local_path must be a path"),
        ("open_port", [0], {}, "port must be"),
        ("open_port", ["80"], {}, "port must be"),
        ("forward_port", [80], {"host": ""}, "host must be an IP address"),
        ("forward_port", [80], {"local_port": 1 << 16}, "local_port must be"),
    ],
)
async def test_arguments_are_checked_before_anything_is_sent(function, arguments, options, message):
    runtime = Runtime()
    async with runtime.connect() as client:
        with pytest.raises(ValueError, match=message):
            await getattr(ktrio, function)(client.resource(Pod), "web", *arguments, **options)
    assert runtime.offers == []
