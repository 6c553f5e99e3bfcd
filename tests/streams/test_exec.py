"""Commands and attachments, through the real API server."""

import logging
import random

import pytest
import trio

import ktrio
from ktrio._streams import _session
from ktrio._transport import Hook, using_hooks
from ktrio.models.core_v1 import Pod
from tests.streams.support import read_all, read_until


async def test_bytes_streams_and_exit_codes_are_exact(either):
    web = either
    data = random.Random(1).randbytes(3_000_000)
    done = await ktrio.run_exec(web, "web", ["cat"], stdin=data)
    assert (done.stdout == data, done.stderr, done.returncode) == (True, b"", 0)
    assert (await ktrio.run_exec(web, "web", ["cat"])).stdout == b""

    script = ["sh", "-c", r"printf 'out\377'; echo oops >&2; exit 3", "hunter2"]
    for stdin in (b"", b"unread" * 100):  # each protocol
        done = await ktrio.run_exec(web, "web", script, stdin=stdin, check=False)
        assert (done.stdout, done.stderr, done.returncode) == (b"out\xff", b"oops\n", 3)
    with pytest.raises(
        ktrio.ExecFailed, match=r"^sh in the pod .*/web exited with code 3: oops$"
    ) as e:
        await ktrio.run_exec(web, "web", script)
    assert (e.value.returncode, e.value.stdout, e.value.stderr) == (3, b"out\xff", b"oops\n")

    arguments = ["a b", "$HOME; `x`", "&command=x#%41+", "", "\n", "é"]
    for stdin in (b"", b"x"):
        done = await ktrio.run_exec(web, "web", ["printf", "[%s]", *arguments], stdin=stdin)
        assert done.stdout.decode() == "".join(f"[{a}]" for a in arguments)
    done = await ktrio.run_exec(web, "web", ["sh", "-c", "kill -9 $$"], stdin=b"x", check=False)
    assert (done.stderr, done.returncode) == (b"", 137)


async def test_a_command_that_cannot_start_is_an_error_even_unchecked(either, node):
    web = either
    await node.finish("true", name="done")
    for stdin in (b"", b"x"):
        with pytest.raises(ktrio.ExecFailed, match=r"did not start.*no-such-thing") as caught:
            await ktrio.run_exec(web, "web", ["no-such-thing"], stdin=stdin, check=False)
        assert caught.value.returncode is None
        with pytest.raises(ktrio.ExecFailed, match="did not start"):
            await ktrio.run_exec(web, "done", ["true"], stdin=stdin)
    with pytest.raises(ktrio.ExecFailed):  # though nobody waits
        async with ktrio.open_exec(web, "web", ["no-such-thing"]) as process:
            await read_all(process.stdout)
    with pytest.raises(ktrio.NotFound):
        await ktrio.run_exec(web, "absent", ["true"])
    with pytest.raises(ktrio.BadRequest, match="other"):
        await ktrio.run_exec(web, "web", ["true"], container="other")


async def test_the_default_container_is_kubectls(node):
    def named(name):
        return node.container(name=name, env=[{"name": "WHO", "value": name}])

    annotations = {"kubectl.kubernetes.io/default-container": "b"}
    await node.start(named("a"), named("b"), annotations=annotations)
    for container, expected in [(None, b"b\n"), ("a", b"a\n")]:
        done = await ktrio.run_exec(
            node.pods, "web", ["sh", "-c", "echo $WHO"], container=container
        )
        assert done.stdout == expected


async def test_a_conversation_and_a_terminal(either):
    web = either
    async with ktrio.open_exec(web, "web", ["sh"], stdin=True) as process:
        await process.stdin.send_all(b"echo one\n")
        assert await process.stdout.receive_some(2) == b"on"
        assert await read_until(process.stdout, b"\n") == b"e\n"
        assert process.returncode is None
        await process.stdin.send_all(b"(exit 7)\n")
        await process.stdin.aclose()
        assert await process.wait() == process.returncode == 7
        assert await process.stdout.receive_some() == b""
    with pytest.raises(trio.ClosedResourceError):
        await process.stdout.receive_some()

    script = 'until [ "$(stty size)" = "31 101" ]; do sleep 0.05; done 2>&-; echo sized >&2'
    async with ktrio.open_exec(web, "web", ["sh", "-c", script], tty=True) as process:
        await process.resize(columns=101, rows=31)
        assert await read_all(process.stdout) == b"sized\r\n"
        assert (await read_all(process.stderr), await process.wait()) == (b"", 0)

    async with ktrio.open_exec(web, "web", ["wc", "-c"], stdin=True, tty=True) as process:
        await process.stdin.send_all(b"abc")
        await process.stdin.aclose()
        assert (await read_all(process.stdout)).endswith(b"3\r\n")


async def test_a_cancelled_send_leaves_the_session_usable(web):
    script = "until [ -e go ]; do sleep 0.05; done; cat >/dev/null; echo done"
    async with ktrio.open_exec(web, "web", ["sh", "-c", script], stdin=True) as process:
        with trio.move_on_after(0.5) as scope:
            await process.stdin.send_all(bytes(200 << 20))
        assert scope.cancelled_caught
        await ktrio.run_exec(web, "web", ["touch", "go"])
        await process.stdin.aclose()
        assert (await read_all(process.stdout), await process.wait()) == (b"done\n", 0)


@pytest.mark.parametrize("stdin", [False, True])
async def test_a_slow_reader_gets_all_and_the_exit_code(either, stdin):
    web = either
    script = "head -c 12000000 /dev/zero; exit 3"
    async with ktrio.open_exec(web, "web", ["sh", "-c", script], stdin=stdin) as process:
        await trio.sleep(1)
        assert (len(await read_all(process.stdout)), await process.wait()) == (12_000_000, 3)


@pytest.mark.parametrize("options", [{}, {"stdin": True}, {"stdin": True, "tty": True}], ids=str)
async def test_a_cut_at_the_node_is_never_success(either, node, options):
    command = ["sh", "-c", "echo begun; sleep 30; exit 3"]
    async with ktrio.open_exec(either, "web", command, **options) as process:
        await read_until(process.stdout, b"\n")
        await node.faults.cut()
        with pytest.raises(trio.BrokenResourceError, match="outcome is unknown"):
            await process.stdout.receive_some()
        with pytest.raises(ktrio.TransportError, match="outcome is unknown"):
            await process.wait()
        assert process.returncode is None


async def test_a_command_that_leaves_its_input_unread_ends(web, gated, monkeypatch):
    monkeypatch.setattr(_session, "_REPORT_SECONDS", 0.5)
    command = ["sh", "-c", "head -c 1 >/dev/null; sleep 1.5; echo leaving; exit 3"]

    async def directly():
        with pytest.raises(ktrio.TransportError, match="input unread"):
            await ktrio.run_exec(web, "web", command, stdin=bytes(200_000))

    with trio.fail_after(60):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(directly)
            done = await ktrio.run_exec(gated, "web", command, stdin=bytes(20 << 20), check=False)
    assert (done.stdout, done.returncode) == (b"leaving\n", 3)


async def test_a_command_that_writes_its_input_to_a_file_gets_all_of_it(either, tmp_path):
    for command in (["sh", "-c", 'exec cat >"$0"', tmp_path / "f"], ["dd", f"of={tmp_path}/f"]):
        await ktrio.run_exec(either, "web", command, stdin=bytes(3_000_000))
        assert (tmp_path / "f").stat().st_size == 3_000_000


async def test_no_log_holds_input_or_output(either, caplog):
    caplog.set_level(logging.DEBUG)
    await ktrio.run_exec(either, "web", ["cat"], stdin=b"hunter2")
    await ktrio.run_exec(either, "web", ["printf", "hun%s2", "ter"])
    assert "hunter2" not in caplog.text
    assert b"hunter2".hex(" ") not in caplog.text


async def test_behind_a_gateway_an_image_without_sh_runs_nothing(node, gated, tmp_path):
    command = ["/bin/sh", "-c", "exec /bin/sleep 600"]
    await node.start(node.container(command=command, env=[{"name": "PATH", "value": "/none"}]))
    command = ["/bin/sh", "-c", f": >{tmp_path}/ran"]
    with pytest.raises(ktrio.ExecFailed, match="needs sh in the image"):
        await ktrio.run_exec(gated, "web", command, stdin=b"x")
    assert not (tmp_path / "ran").exists()
    await ktrio.run_exec(node.pods, "web", command, stdin=b"x")
    assert (tmp_path / "ran").exists()


async def test_a_pod_never_stands_for_its_namesake(node, node_client, tmp_path):
    old = await node.start()
    everywhere = node_client.resource(Pod).all_namespaces()
    assert (await ktrio.run_exec(everywhere, old, ["echo", "hi"])).stdout == b"hi\n"
    calls = []

    class Replace(Hook):
        async def attempt(self, server, call, send):
            if call.verb == "open" and not calls:
                calls.append((call.subresource, call.name, call.uid))
                await node.pods.delete(old, grace_period=0)
                await node.start()
            return await send(call)

    touch = ["touch", tmp_path / "ran"]
    with using_hooks([Replace()]), pytest.raises(ktrio.Conflict, match="newer object"):
        await ktrio.run_exec(node.pods, old, touch)  # replaced at the last moment
    assert calls == [("exec", "web", old.metadata.uid)]
    for function, *arguments in [
        (ktrio.run_exec, touch),
        (ktrio.copy_to, tmp_path, "x"),
        (ktrio.copy_from, ".", tmp_path / "x"),
        (ktrio.forward_port, 1),
    ]:
        with pytest.raises(ktrio.Conflict):
            await function(node.pods, old, *arguments)
    for opening in (ktrio.open_attach(node.pods, old), ktrio.open_port(node.pods, old, 1)):
        with pytest.raises(ktrio.Conflict):
            async with opening:
                pass
    await ktrio.run_exec(node.pods, "web", ["true"])
    assert list(tmp_path.iterdir()) == []


async def test_a_restarting_kubelet_is_a_server_error_that_quotes_no_argument(web, node):
    errors, restarted = [], trio.Event()

    async def keep_trying(stdin):
        while not restarted.is_set():
            try:
                await ktrio.run_exec(web, "web", ["true", "hunter2"], container="app", stdin=stdin)
            except (ktrio.ServerError, ktrio.TransportError) as error:
                errors.append(error)

    async with trio.open_nursery() as nursery:
        for stdin in (b"", b"x"):
            nursery.start_soon(keep_trying, stdin)
        await node.faults.restart()
        restarted.set()
    assert errors
    assert "hunter2" not in str(errors)
    assert all(type(e) is ktrio.ServerError for e in errors if "refused" in str(e))


async def test_attach_reports_the_containers_own_exit_code(node):
    script = 'read word; echo "got $word"; read code; exit $code'
    await node.start(node.container(script, stdin=True), restartPolicy="Never")
    with pytest.raises(ValueError, match="tty: true"):
        async with ktrio.open_attach(node.pods, "web", tty=True):
            pass
    async with ktrio.open_attach(node.pods, "web", stdin=True) as process:
        await process.stdin.send_all(b"it\n")
        assert await read_until(process.stdout, b"\n") == b"got it\n"
        await process.stdin.send_all(b"5\n")
        assert await process.wait() == process.returncode == 5
    with pytest.raises(ktrio.ExecFailed, match="is not running"):
        async with ktrio.open_attach(node.pods, "web"):
            pass


async def test_a_cut_attachment_is_no_clean_end(node, gated, monkeypatch):
    monkeypatch.setattr(_session, "_REPORT_SECONDS", 0.3)
    await node.start(node.container("cat", stdin=True))
    for pods in (node.pods, gated):
        async with ktrio.open_attach(pods, "web", stdin=True) as process:
            await process.stdin.send_all(b"hi\n")
            await read_until(process.stdout, b"hi\n")
            await node.faults.cut()
            with pytest.raises(ktrio.TransportError, match="outcome is unknown"):
                await process.stdout.receive_some()
        async with ktrio.open_attach(pods, "web", stdin=True) as process:
            await process.stdin.aclose()  # which detaches
            assert await read_all(process.stdout) == b""


async def test_attach_uses_the_terminal_that_the_container_has(node):
    await node.start(node.container("while :; do echo tick >&2; sleep 0.05; done", tty=True))
    async with ktrio.open_attach(node.pods, "web") as process:
        await read_until(process.stdout, b"tick\r\n")


async def test_the_verb_that_kubectl_needs_is_enough(web, node_cluster):
    async def run_as(*verbs):
        rules = [{"apiGroups": [""], "resources": ["pods/exec"], "verbs": verbs}]
        name = f"{web.namespace}-{verbs[0]}"
        user = await node_cluster.add_user(name, rules=rules, namespace=web.namespace)
        async with ktrio.connect(user) as client:
            pods = client.resource(Pod).in_namespace(web.namespace)
            for stdin in (b"", b"x"):
                done = await ktrio.run_exec(pods, "web", ["echo", "hi"], stdin=stdin)
                assert done.stdout == b"hi\n"

    await run_as("create")
    with pytest.raises(ktrio.Forbidden, match='cannot create resource "pods/exec"'):
        await run_as("list")
