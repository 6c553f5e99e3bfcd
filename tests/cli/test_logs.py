"""`ktrio logs`, on the cluster whose node is a stand-in."""

import base64
import json
import os
import re
import sys

import pytest
import trio
import trio.testing

import ktrio
from ktrio._cli._colours import Colours
from ktrio._cli._log_lines import TextFormat
from ktrio._cli._stopping import open_stopper
from ktrio._streams import LogBlock
from tests.cli.running import completed
from tests.real import until
from tests.testing.pods import first, local, said

RAW = b"plain\n\n\x1b[2J\x07\xff\ttab\xc2\x9b\nno newline"
QUIET_SECONDS = "ktrio._cli._log_narrator._QUIET_SECONDS"
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z"


@pytest.fixture
def cluster(node_cluster):
    return node_cluster


@pytest.fixture
def logs(node_namespace):
    return ["logs", "-n", node_namespace]


async def test_a_pipe_gets_the_exact_bytes_and_a_terminal_none_of_the_controls(
    cli, logs, pods, monkeypatch
):
    monkeypatch.setattr(QUIET_SECONDS, 600)  # however slowly the pod starts
    octal = "".join(f"\\{byte:03o}" for byte in RAW)
    await pods.create(local(f"printf '{octal}'"), restartPolicy="Never")
    assert await cli.run(*logs, "p", "-f") == 0  # it ends with the pod
    assert (cli.data, cli.err) == (RAW, [])
    assert (await pods.kubectl("logs", "p"))[1] == RAW

    await cli.run(*logs, "pod/p", "--prefix", "--timestamps", "--tail", "1")
    assert re.fullmatch(f"p c {TIME} no newline\n", cli.data.decode())

    await cli.run(*logs, "p", "-o", "json")
    plain, _, odd, last = records = [json.loads(line) for line in cli.out]
    assert all(re.fullmatch(TIME, record.pop("time")) for record in records)
    assert plain == {"namespace": pods.namespace, "pod": "p", "container": "c", "message": "plain"}
    assert base64.b64decode(odd["base64"]) == RAW.split(b"\n")[2]
    assert last["partial"] is True

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "")
    await cli.run(*logs, "p", "--since", "1h")
    assert cli.out == ["plain", "", r"\x1b[2J\x07\xff tab\x9b", "no newline"]
    await cli.run(*logs, "p", "--prefix")
    assert cli.out[0] == "\x1b[36mp c\x1b[0m plain"
    await pods.create(local(r"printf '\033[31mred\n'"), name="q", restartPolicy="Never")
    await cli.run(*logs, "q", "-f")
    assert cli.out == ["\x1b[31mred\x1b[0m"]


async def test_choosing_containers_pods_and_lines(cli, logs, pods):
    await pods.start(said("app"), said("side"), said("mute"))
    await pods.nodes._write_entries(pods.key, [(10**18, b"from 2001\n")])
    await pods.nodes.write_log(pods.key, "new\n")
    await pods.nodes.write_log(pods.key, "beside\n", container="side")

    async def printed(*arguments):
        assert await cli.run(*logs, *arguments) == 0
        return sorted(cli.out)

    assert await printed("p") == ["p app from 2001", "p app new", "p side beside"]
    assert await printed("p", "-c", "app", "--tail=-1") == ["from 2001", "new"]
    assert await printed("p", "--since", "1h", "--no-prefix") == ["beside", "new"]
    everywhere = ["-A", "--field-selector", f"metadata.namespace={pods.namespace}", "-c", "side"]
    assert await printed(*everywhere) == [f"{pods.namespace}/p side beside"]
    assert await printed("p", "side") == await printed("pod/p", "side") == ["beside"]
    assert await printed("p", "--all-containers=true") == await printed("p")
    assert await printed("p", "--all-containers=false") == ["from 2001", "new"]
    assert await printed("p", "-c", "mute", "-c", "side") == ["p side beside"]
    assert await printed("p", "app", "--since-time", "2001-09-09T03:46:41+02:00") == ["new"]
    assert len(await printed("p", "app", "--since-time=2001-09-09T01:46:40Z")) == 2
    twice = ["-n", "kube-public", "--field-selector=metadata.name=p", "-c", "side"]
    assert await printed(*twice) == [f"{pods.namespace}/p side beside"]
    assert (await printed("p", "mute"), cli.err) == ([], [])  # an empty log is still a log
    assert await cli.run(*logs[1:], "logs", "-l", "absent") == 1
    assert cli.err == [f"ktrio: error: no pods found in {pods.namespace} namespace"]
    with pytest.raises(ktrio.BadRequest, match='terminated container "app" in pod "p" not found'):
        await cli.run(*logs, "p", "-p")
    assert await cli.run(*logs, "-l", "!absent", "-p") == 1
    assert cli.err[0].endswith("has no previous run (and none in 2 more)")
    with pytest.raises(ktrio.NotFound):
        await cli.run(*logs, "absent")
    with pytest.raises(ktrio.BadRequest, match="typo"):
        await cli.run(*logs, "p", "-c", "typo")


async def test_following_a_pod_that_has_not_started_says_so(cli, logs, pods, monkeypatch):
    monkeypatch.setattr(QUIET_SECONDS, 1)
    await pods.create(said(), timing={"start_delay": 600})
    await pods.until(lambda pod: first(pod)["state"])
    async with cli.running(*logs, "p", "-f"):
        await until(lambda: cli.err)
    assert re.fullmatch("ktrio: .*(ContainerCreating|follow yet); waiting", cli.err[0])


async def test_an_image_that_cannot_be_pulled_is_told_and_is_no_success(
    cli, logs, pods, node_client, nursery
):
    await pods.nodes.set_pullable(pods.namespace, "typo", False)
    await pods.create(said("app"), initContainers=[said(image="typo")])
    await pods.until(lambda pod: "ImagePullBackOff" in str(pod["status"]))
    status, out, err = await completed("-n", pods.namespace, "logs", "p")
    assert (status, out) == (1, "")
    said_by_kubectl = 'container "c" in pod "p" is waiting to start: '
    assert said_by_kubectl in (await pods.kubectl("logs", "p", "c"))[2].decode()
    assert re.fullmatch(f'ktrio: error: .*{said_by_kubectl}ImagePullBackOff: .*"typo".*\n', err)

    assert await cli.run(*logs, "-l", "!absent") == 1
    [error] = cli.err
    assert re.match("ktrio: error: .*/p c: no log to read: ImagePullBackOff", error)

    await pods.start(local("echo fine; exec sleep 600"), name="q")
    await until_printed(cli, [*logs, "-l", "!absent", "-c", "c"], ["q c fine"])
    assert ["ImagePullBackOff" in line for line in cli.err] == [True]

    async def delete_once_told():
        await until(lambda: any("Init:ImagePullBackOff" in line for line in cli.err))
        await node_client.resource("pods").delete("p", grace_period=0)

    nursery.start_soon(delete_once_told)
    assert await cli.run(*logs, "p", "-f") == 1


async def until_printed(cli, arguments, lines):
    with trio.fail_after(60):
        while (await cli.run(*arguments), cli.out) != (0, lines):  # noqa: ASYNC110
            await trio.sleep(0.1)


async def test_a_jobs_log_ends_with_the_job(cli, logs, node_client):
    template = {"spec": {"containers": [local("seq 3")], "restartPolicy": "Never"}}
    for name, completions in ("one", 1), ("two", 2):
        spec = {"template": template, "completions": completions}
        await node_client.resource("jobs").create({"metadata": {"name": name}, "spec": spec})
    with trio.fail_after(120):
        for flags in ["-f"], ["-f"], []:
            assert (await cli.run(*logs, "job/one", *flags), cli.out) == (0, ["1", "2", "3"])
            assert await cli.run(*logs, "job/two", *flags) == 0
            assert sorted(line.partition(" c ")[2] for line in cli.out) == list("112233")


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (["\x1b[1;31mred\x1b[0m x"], ["\x1b[1;31mred\x1b[0m x"]),
        (["\x1b[38;5;8ma\tb\x1b[m"], ["\x1b[38;5;8ma       b\x1b[m"]),
        (["\x1b[01;31m\x1b[Kgrep\x1b(B\x1b[m"], ["\x1b[01;31mgrep\x1b[m"]),
        (["\x1b[32ma", "b\x1b[0m", "c"], ["\x1b[32ma\x1b[0m", "\x1b[32mb\x1b[0m", "c"]),
        (["\x1b[1;8mhidden"], [r"\x1b[1;8mhidden"]),
        (["\x1b]0;title\x07\x1b[>4;2m\x1b[A\r"], [r"\x1b]0;title\x07\x1b[>4;2m\x1b[A\r"]),
    ],
)
def test_a_programs_colours_stay_within_its_lines(written, shown):
    assert list(map(Colours(keep=True).render, written)) == shown
    assert "\x1b" not in "".join(map(Colours(keep=False).render, written))


async def test_a_service_selects_pods_unless_it_has_no_selector(cli, logs, pods, node_client):
    await pods.start(said())
    await pods.nodes.write_log(pods.key, "hello\n")
    await node_client.resource("pods").patch_merge("p", {"metadata": {"labels": {"a": "b"}}})
    for name, selector in ("some", {"a": "b"}), ("none", {}):
        spec = {"ports": [{"port": 80}], "selector": selector}
        await node_client.resource("svc").create({"metadata": {"name": name}, "spec": spec})
    await cli.run(*logs, "svc/some")
    assert cli.out == ["hello"]
    with pytest.raises(ValueError, match=r"svc/none has no spec\.selector"):
        await cli.run(*logs, "svc/none")


async def test_a_deployments_pods_are_followed_as_they_come_and_go_and_gaps_are_told(
    cli, logs, pods, node_client, node_proxy
):
    async def deploy(version):
        template = {
            "metadata": {"labels": {"app": "web"}},
            "spec": {"containers": [local(f"echo {version}; exec sleep 600")]},
        }
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}
        spec = {"selector": selector, "template": template}
        await node_client.resource("deploy").apply({"metadata": {"name": "web"}, "spec": spec})

    await pods.start(local("echo stranger; exec sleep 600"))
    await deploy("one")
    async with cli.running(*logs, "deploy/web", "-f", "--kubeconfig", node_proxy.kubeconfig):
        await cli.lines(1)
        await deploy("two")
        old, new = (line.split()[0] for line in await cli.lines(2))
        await until(lambda: sum(old in line for line in cli.err) >= 2)  # it began, and it ended

        key = ktrio.ObjectKey(pods.namespace, new)
        node_proxy.refuse()
        await pods.nodes.write_log(key, "rotated away\n")
        await pods.nodes.rotate_log(key)
        await pods.nodes.write_log(key, "after\n")
        node_proxy.heal()
        await cli.lines(3)
    assert cli.out == [f"{old} c one", f"{new} c two", f"{new} c after"]
    assert any(new in line and "lines may be missing" in line for line in cli.err)


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [(True, b"p c longer\np c cut\np c next\n"), (False, b"longer\ncutnext\n")],
)
def test_pieces_are_joined_and_a_runs_last_line_is_not(prefix, expected, capfd, monkeypatch):
    monkeypatch.setattr("ktrio._cli._log_lines.MAX_LINE_SIZE", 4)
    as_text = TextFormat(prefix=prefix, namespace=False, timestamps=False)
    blocks = ([b"long"], True), ([b"er", b"cut"], True), ([b"next"], False)
    made = [LogBlock(("n", "p", "c"), [0] * len(data), data, partial) for data, partial in blocks]
    assert b"".join(map(as_text, made)) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="Trio cannot wait for a pipe there")
async def test_a_reader_that_lags_holds_up_no_other_task_and_gets_whole_lines(monkeypatch):
    """With the loop blocked, a follower would take its own lag for a quiet log, and miss a gap."""
    data = b"".join(b"line %d\n" % number for number in range(50_000))
    reading, writing = os.pipe()
    async with trio.lowlevel.FdStream(reading) as reader:
        with open(writing, "w") as output:
            monkeypatch.setattr(sys, "stdout", output)
            async with open_stopper() as stopper:
                stopper.nursery.start_soon(stopper.send_lines, data)
                got = b""
                while len(got) < len(data):
                    await trio.testing.wait_all_tasks_blocked()
                    got += await reader.receive_some(len(data))
                    assert got.endswith(b"\n")
    assert got == data
