import json
import os
import re
import signal

import pytest
import trio

import ktrio
from ktrio._cli._fields import CustomColumns, JsonPath
from ktrio._cli._formats import Diff, Received, as_json, as_yaml
from ktrio._cli._rows import Layout
from ktrio._core._yaml import parse_documents
from ktrio._model._model import from_json
from tests.cli.kinds import define_with_columns
from tests.cli.running import Lines, completed, running
from tests.real import configmap, until

HOSTILE = "a\x1b[2J\x07\x7f\x9b\u202e\u2028\r\n\tb"


async def test_the_table_lines_up_and_ctrl_c_is_quiet(watch, configmaps):
    for name in ("a", "a-much-longer-name"):
        await configmaps.create(configmap(name))
    async with running(*watch) as command:
        lines = await command.out.take(3)
        await configmaps.delete("a")
        lines += await command.out.take(1)
        assert await command.stop(signal.SIGINT) == 130
        assert await command.err.rest() == ""
    assert [(line.split()[0], line.split()[1]) for line in lines] == [
        ("EVENT", "NAME"),
        ("ADDED", "a"),
        ("ADDED", "a-much-longer-name"),
        ("DELETED", "a"),
    ]
    assert len({tuple(m.start() for m in re.finditer(r"\S+", line)) for line in lines}) == 1


@pytest.mark.parametrize(
    "choice",
    [["cm", "-n", "NS", "b"], ["cm/b", "-nNS"], ["cm", "-A", "-l", "of in (NS),x"],
     ["configmaps.v1.", "--namespace=NS", "--field-selector", "metadata.name!=a"]],
)  # fmt: skip
async def test_kubectls_ways_to_choose(choice, cli, cluster, configmaps, namespace):
    await configmaps.create(configmap("a", {"of": namespace}))
    await configmaps.create(configmap("b", {"of": namespace, "x": "y"}))
    arguments = [argument.replace("NS", namespace) for argument in choice]
    async with cli.running("watch", *arguments, "--kubeconfig", cluster.kubeconfig):
        name = "/".join((await cli.lines(2))[1].split()[1:-2])
    assert name == (f"{namespace}/b" if "-A" in choice else "b")


@pytest.mark.parametrize("output", ["table", "json", "yaml", "diff"])
async def test_control_characters_never_come_out_raw(output, watch, client, namespace):
    widgets = await define_with_columns(client, Phase=("string", ".status.phase"))
    content = {"status": {"phase": HOSTILE}, "spec": {HOSTILE: ["y", "1e3", "é\nb\n", "0o7"]}}
    made = await widgets.create({"metadata": {"name": "a"}})
    resource = f"widgets.{made.api_version.partition('/')[0]}"
    async with running("watch", resource, "-n", namespace, "-o", output) as command:
        lines = [await command.out.next()]
        await widgets.patch_merge("a", content)
        await widgets.delete("a")
        while "DELETED" not in lines[-1]:
            lines.append(await command.out.next())
    assert all(line.isprintable() for line in lines)
    assert "[2J" in "".join(lines)
    if output in ("json", "yaml"):
        modified = parse_documents("\n".join(lines), "output")[1]
        assert modified["type"] == "MODIFIED"
        assert {key: modified["object"][key] for key in content} == content


async def on_a_terminal(*arguments, until, then=None):
    primary, secondary = os.openpty()
    environment = {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": "100", "LINES": "20"}
    async with (
        trio.lowlevel.FdStream(primary) as terminal,
        running(*arguments, stdout=secondary, **environment),
    ):
        os.close(secondary)
        lines = Lines(terminal)
        seen = await lines.next()
        await then()
        while until not in seen:
            seen += await lines.next()
    return seen


async def test_diff_shows_the_changed_fields_coloured_only_on_a_terminal(watch, configmaps):
    await configmaps.create(configmap("a", kept="1", changed="old", **{"file.txt": "x"}))
    async with running(*watch, "-o", "diff") as command:
        await command.out.next()
        await configmaps.patch_merge("a", {"data": {"changed": "new", "file.txt": None}})
        assert (await command.out.take(4))[1:] == [
            '  - data.changed: "old"',
            '  + data.changed: "new"',
            '  - data["file.txt"]: "x"',
        ]
    seen = await on_a_terminal(
        *watch,
        *["-o", "diff"],
        then=lambda: configmaps.patch_merge("a", {"data": {"kept": "2"}}),
        until="+ data",
    )
    assert '\x1b[32m  + data.kept: "2"\x1b[0m' in seen


@pytest.mark.parametrize("show", [False, True])
async def test_diff_hides_a_secrets_values_unless_asked(show, cli, client, namespace):
    def state(**data):
        applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"data": data})}
        return {"metadata": {"name": "s", "annotations": applied}, "data": data}

    secrets = client.resource("secrets")
    await secrets.create({"metadata": {"name": "s"}})
    flags = ["--show-secrets"] * show
    async with cli.running("watch", "secrets", "-n", namespace, "-o", "diff", *flags):
        await cli.lines(1)
        await secrets.patch_merge("s", state(same="c2FtZQ==", word="b2xk"))
        await secrets.patch_merge("s", state(same="c2FtZQ==", word="bmV3"))
        await secrets.delete("s")
        await until(lambda: cli.out[-1].startswith("DELETED"))
    assert [value in "".join(cli.out) for value in ("c2FtZQ", "b2xk", "bmV3")] == [show] * 3
    old, new = ("b2xk", "bmV3") if show else ("*** (before)", "*** (after)")
    changed = [line for line in cli.out if line[4:].startswith("data.")]
    assert changed == [f'  - data.word: "{old}"', f'  + data.word: "{new}"']


async def test_notices_go_to_stderr(proxy, configmaps, namespace):
    await configmaps.create(configmap("a"))
    arguments = ["watch", "cm", "-n", namespace, "-o", "json", "--kubeconfig", proxy.kubeconfig]
    async with running(*arguments) as command:
        await command.out.next()
        await configmaps.create(configmap("b"))
        await command.out.next()
        proxy.cut()
        await configmaps.create(configmap("c"))
        assert json.loads(await command.out.next())["object"]["metadata"]["name"] == "c"
        retrying, connected = await command.err.take(2)
    assert retrying.startswith("ktrio: retrying in ")
    assert connected.startswith("ktrio: connected from version ")


@pytest.mark.parametrize("size", [1, 900_000], ids=["while-idle", "while-writing"])
async def test_a_closed_pipe_ends_it_quietly(watch, configmaps, size):
    await configmaps.create(configmap("a", k="x" * size))
    async with running(*watch, "-o", "json") as command:
        await command.process.stdout.receive_some(1)
        await command.process.stdout.aclose()
        assert (await command.process.wait(), await command.err.rest()) == (141, "")


async def test_a_signal_does_not_cut_an_event_short(watch, configmaps):
    """Many images set PYTHONUNBUFFERED, with which Python takes part of a write for all of it."""
    await configmaps.create(configmap("a", k="x" * 100_000))  # more than a pipe holds
    async with running(*watch, "-o", "json", PYTHONUNBUFFERED="1") as command:
        first = await command.process.stdout.receive_some(1)
        command.process.send_signal(signal.SIGTERM)
        await trio.sleep(0.1)
        record = json.loads(first.decode() + await command.out.rest())
    assert len(record["object"]["data"]["k"]) == 100_000


async def test_ctrl_c_works_while_nobody_reads_the_output(watch, configmaps):
    await configmaps.create(configmap("a", k="x" * 900_000))
    async with running(*watch, "-o", "json") as command:
        await command.process.stdout.receive_some(1)
        assert (await command.stop(signal.SIGINT), await command.err.rest()) == (130, "")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["watch", "pdos"], 1, "did you mean pods"),
        (["watch", "pods", "-l", "a=b=c"], 1, "label selector"),
        (["watch", "pods", "--field-selector", "a=b"], 1, "field label not supported"),
        (["watch", "pods", "--context", "no\x1b[2J"], 1, "context"),
        (["watch", "pods", "--kubeconfig", "absent"], 1, "absent"),
        (["watch", "pods", "--live"], 1, "needs a terminal"),
        (["watch", "pods", "-o", "xml"], 2, "invalid choice"),
        (["wacth"], 2, "invalid choice"),
        (["codegen"], 1, "give a file"),
    ],
)
async def test_an_error_is_one_line(watch, arguments, status, message):
    code, out, err = await completed(*arguments)
    assert (code, out) == (status, "")
    assert re.fullmatch(f"ktrio: error: .*{message}.*\n", err)
    assert err[:-1].isprintable()


@pytest.mark.parametrize("depth", [500, 5000])
@pytest.mark.parametrize("format", [as_json, as_yaml])
def test_a_deeply_nested_object_is_printed(format, depth):
    text = format(ktrio.Event(ktrio.EventType.ADDED, nested(depth), "1"))
    assert "[" * depth in text
    assert r"\u009b" in text
    assert text.removeprefix("---\n").startswith('{"type":"ADDED","object":{')


def nested(depth):
    spec = b"[" * depth + '"\x9b"'.encode() + b"]" * depth
    return from_json(ktrio.Object, b'{"metadata":{"name":"a"},"spec":%s}' % spec)


def test_an_object_that_is_too_deep_to_read_does_not_end_the_output(capfd):
    event = ktrio.Event(ktrio.EventType.MODIFIED, nested(15_000), "1")  # 3.13 reads 5,000
    batch = [Received(None, event, None)] * 2
    layout = Layout.of([], labels=False, wide=False)
    assert "too deeply" in list(Diff(layout, show_secrets=False)(batch))[1]
    assert "too deeply" in next(CustomColumns("A:.spec", headers=True, events=False)(batch))
    shallower = Received(None, ktrio.Event(ktrio.EventType.ADDED, nested(300), "1"), None)
    assert list(JsonPath("{..x}", events=False)([*batch, shallower])) == []
    assert capfd.readouterr().err.count("a is nested too deeply") == 3
