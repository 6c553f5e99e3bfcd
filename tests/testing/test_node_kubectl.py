"""The real kubectl works against the stand-in node."""

import random

import trio

from tests.testing.pods import local, read_until, said


async def test_logs_follows_through_a_rotation_to_the_end_of_the_run(pods):
    await pods.start(local("echo one; exec sleep 600"))
    async with pods.open_kubectl("logs", "-f", "p") as kubectl:
        assert await read_until(kubectl.stdout, b"\n") == b"one\n"
        await pods.nodes.rotate_log(pods.key)
        await pods.nodes.write_log(pods.key, "two\n")
        await pods.nodes.exit(pods.key, 1)
        assert await read_until(kubectl.stdout, b"\n") == b"two\n"
        assert await kubectl.wait() == 0


async def test_exec_has_exact_bytes_the_end_of_stdin_and_the_exit_code(pods):
    await pods.start(local(env=[{"name": "WHO", "value": "me"}]))
    data = random.Random(0).randbytes(1_000_000)
    script = 'cat; echo "$WHO $1" >&2; exit 3'
    result = await pods.kubectl("exec", "-i", "p", "--", "sh", "-c", script, "-", "é &", stdin=data)
    assert result == (3, data, "me é &\ncommand terminated with exit code 3\n".encode())


async def test_exec_says_why_a_command_did_not_start(pods, tmp_path):
    await pods.start(local(), said("other"))
    code, _, error = await pods.kubectl("exec", "p", "-c=c", "--", "no-such-program")
    assert (code, b"executable file not found in $PATH" in error) == (1, True)
    code, _, error = await pods.kubectl("exec", "p", "-c=other", "--", "touch", tmp_path / "ran")
    assert (code, b"only said to run" in error) == (1, True)
    assert not (tmp_path / "ran").exists()


async def test_exec_never_ends_if_the_command_left_its_input_full(pods):
    await pods.start(local())
    script = "head -c 1 >/dev/null; sleep 1.5; echo leaving"
    async with (
        pods.open_kubectl("exec", "-i", "p", "--", "sh", "-c", script) as kubectl,
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(kubectl.stdin.send_all, bytes(500_000))
        await read_until(kubectl.stdout, b"leaving\n")
        await trio.sleep(0.5)
        assert kubectl.poll() is None


async def test_exec_cuts_the_input_off_when_the_command_closes_an_output(pods, tmp_path):
    await pods.start(local())
    command = ["exec", "-i", "p", "--", "sh", "-c", 'exec >"$0"; sleep 0.3; cat', tmp_path / "f"]
    await pods.kubectl(*command, stdin=bytes(1_000_000))
    assert (tmp_path / "f").stat().st_size < 1_000_000


async def test_cp_goes_both_ways(pods, tmp_path):
    await pods.start(local())
    data = random.Random(0).randbytes(300_000)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "file").write_bytes(data)
    assert await pods.kubectl("cp", tmp_path / "out", "p:there") == (0, b"", b"")
    assert await pods.kubectl("cp", "p:there", tmp_path / "back") == (0, b"", b"")
    assert (tmp_path / "back" / "file").read_bytes() == data


async def test_attach_replays_nothing_and_hides_the_exit_code(pods):
    container = local("echo before; cat; exit 3", stdin=True, stdinOnce=True)
    await pods.start(container, restartPolicy="Never")
    await pods.until_logged(b"before")
    assert await pods.kubectl("attach", "-qi", "p", stdin=b"hi\n") == (0, b"hi\n", b"")
    assert await pods.log() == b"before\nhi\n"


async def test_a_cut_passes_for_success_and_the_command_runs_on(pods, tmp_path):
    await pods.start(local())
    script = "echo begun; cat; echo unheard; echo survived > note; exit 3"
    async with pods.open_kubectl("exec", "-i", "p", "--", "sh", "-c", script) as kubectl:
        await read_until(kubectl.stdout, b"begun\n")
        await pods.nodes.cut()
        assert await kubectl.wait() == 0
    script = "until cat note 2>/dev/null | grep .; do sleep 0.1; done"
    assert await pods.kubectl("exec", "p", "--", "sh", "-c", script) == (0, b"survived\n", b"")
