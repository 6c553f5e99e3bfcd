import os
import re

import pytest
import trio
import yaml

import ktrio
from ktrio._cli._arguments import UsageError
from tests.cli.conftest import cli  # noqa: F401
from tests.cli.running import KTRIO, running
from tests.deploy.sets import claim, cm, manifest, names

pytestmark = pytest.mark.usefixtures("no_handover")


@pytest.fixture
def files(tmp_path, namespace):
    """Writes the objects, and gives the arguments that name them as a set."""

    def write(*objects):
        (tmp_path / "set.yaml").write_text(yaml.safe_dump_all(objects))
        return ["-f", str(tmp_path / "set.yaml"), "--set", "shop", "-n", namespace]

    return write


def secret(value):
    return manifest("Secret", "login", stringData={"password": value})


async def test_apply_diff_and_delete(cli, client, files):  # noqa: F811
    def shown():
        return [line.replace(f"{client.namespace}/", "") for line in cli.out]

    assert await cli.run("apply", *files(secret("hunter1"), cm("old"))) == 0
    assert shown()[-1] == "2 created"
    assert await cli.run("diff", *files(secret("hunter1"), cm("old"))) == 0
    assert shown() == []

    arguments = files(secret("hunter2"))
    expected = [
        "update Secret login",
        '  - data.password: "*** (before)"',
        '  + data.password: "*** (after)"',
        "delete ConfigMap old",
    ]
    assert (await cli.run("diff", *arguments), shown()) == (1, expected)
    assert await cli.run("apply", "--dry-run", *arguments) == 0
    assert shown() == [*expected, "1 updated, 1 deleted (dry run)"]
    assert await cli.run("apply", *arguments) == 0
    assert shown() == [*expected, "1 updated, 1 deleted"]

    assert await cli.run("delete", *arguments[2:]) == 0
    assert shown() == ["delete Secret login", "1 deleted"]
    with pytest.raises(ValueError, match="no object of a set shop"):
        await cli.run("delete", *arguments[2:])
    assert await cli.run("delete", "--ignore-not-found", *arguments[2:]) == 0


async def test_standard_input_and_the_exit_codes(cli, client, files):  # noqa: F811
    async def run(*arguments, stdin=b""):
        options = {"capture_stdout": True, "capture_stderr": True, "check": False}
        done = await trio.run_process([*KTRIO, *arguments], stdin=stdin, **options)
        return done.returncode, done.stderr.decode().replace(f"{client.namespace}/", "")

    piped = yaml.safe_dump(claim("disk")).encode()
    assert await run("apply", "-f", "-", *files(cm("a")), "--timeout=1ms", stdin=piped) == (
        1,
        "ktrio: error: the time is up, and the set shop is not ready, so nothing was pruned:\n"
        "ktrio:   PersistentVolumeClaim disk is not bound\n",
    )
    status, errors = await run("diff", *files(cm("A"), cm("B")))
    assert (status, re.findall(r"document \d", errors)) == (2, ["document 1", "document 2"])


async def test_an_input_that_is_empty_prunes_nothing(cli, client, files, tmp_path):  # noqa: F811
    await cli.run("apply", *files(cm("a"), cm("b")))
    (tmp_path / "rendered.yaml").touch()
    with pytest.warns(ktrio.ApiWarning), pytest.raises(ValueError, match="gives no object"):
        await cli.run("apply", "-f", tmp_path / "rendered.yaml", *files(cm("a")))
    assert await names(client) == ["a", "b"]


async def test_a_terminal_gets_colour_and_a_line_that_is_redrawn(cli, client, files):  # noqa: F811
    primary, secondary = os.openpty()
    arguments, seen = files(claim("disk"), cm("a", x="1")), b""

    async def shows(text):
        nonlocal seen
        with trio.fail_after(60):
            while text not in seen:
                seen += await terminal.receive_some()

    try:
        async with (
            trio.lowlevel.FdStream(primary) as terminal,
            running("apply", *arguments, stdout=secondary, TERM="xterm", NO_COLOR="") as command,
        ):
            await shows(b'\x1b[32m  + data.x: "1"')
            await shows(b"disk is not bound\r\n\x1b[?7h\x1b[1A\x1b[J")
            bound = {"status": {"phase": "Bound"}}
            await client.resource("pvc").patch_merge("disk", bound, subresource="status")
            await shows(b"disk is ready")
            assert await command.process.wait() == 0
    finally:
        os.close(secondary)


async def test_wait(cli, client, files):  # noqa: F811
    place, claims = ["-n", client.namespace], client.resource("pvc")
    await ktrio.apply_all(client, [claim("disk"), cm("a")])
    async with trio.open_nursery() as nursery:
        nursery.start_soon(cli.run, "wait", "pvc/disk", "cm/a", *place)
        await cli.lines(2)
        await claims.patch_merge("disk", {"status": {"phase": "Bound"}}, subresource="status")
    assert sorted(line.split("/")[1] for line in cli.out) == [
        "a is ready",
        "disk is not bound",
        "disk is ready",
    ]
    assert await cli.run("wait", *files(cm("a"), claim("disk"))[:2], *place) == 0
    assert await cli.run("wait", "cm", "--all", "--for=create", *place) == 0
    assert await cli.run("wait", "cm", "nothing", "--for=delete", *place) == 0
    with pytest.raises(ktrio.WaitFailed, match="the time is up"):
        await cli.run("wait", "cm/a", "--for=condition=Fine", "--timeout=0.3", *place)
    with pytest.raises(ktrio.WaitFailed, match="no object matches"):
        await cli.run("wait", "cm", "-l", "app=typo", *place)
    with pytest.raises(UsageError, match="--all"):
        await cli.run("wait", "cm", *place)
