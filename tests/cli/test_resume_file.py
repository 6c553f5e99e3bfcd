import json
import re
import resource
import signal
from functools import partial
from pathlib import Path

import pytest
import trio

import ktrio
from ktrio._cli._formats import as_names
from ktrio._cli._narrator import Narrator
from ktrio._cli._printer import Printer
from ktrio._cli._resume_file import ResumeFile
from ktrio._cli._targets import Target
from tests.cli.running import completed, running
from tests.real import configmap, until
from tests.scripted import Script, obj, page


@pytest.fixture
def file(tmp_path):
    return tmp_path / "resume"


@pytest.fixture
def resumable(watch, file):
    return [*watch, "-o", "json", "--resume-file", file]


async def events(command, count):
    records = map(json.loads, await command.out.take(count))
    return [f"{record['type']} {record['object']['metadata']['name']}" for record in records]


async def test_after_sigkill_and_expiry_every_difference_is_printed(
    resumable, file, cluster, configmaps
):
    for name in ("changed", "gone", "reborn", "same"):
        await configmaps.create(configmap(name))
    async with running(*resumable) as command:
        await events(command, 4)
        await until(lambda: len(file.read_bytes().splitlines()) == 2)  # saved, with no notes left
        assert await command.stop(signal.SIGKILL) == -9
    await configmaps.patch_merge("changed", {"data": {"k": "v"}})
    await configmaps.delete("gone")
    await configmaps.delete("reborn")
    await configmaps.create(configmap("reborn"))
    await cluster.expire_history()
    async with running(*resumable) as command:
        assert await events(command, 4) == [
            "MODIFIED changed",
            "DELETED reborn",
            "ADDED reborn",
            "DELETED gone",
        ]


async def test_objects_first_printed_after_the_last_save_are_not_forgotten(
    resumable, file, configmaps
):
    for name in ("gone", "kept", "reborn"):
        await configmaps.create(configmap(name))
    # With its output unread, the command blocks in this event, and so cannot save.
    await configmaps.create(configmap("zz-large", k="x" * 900_000))
    async with running(*resumable) as command:
        await events(command, 3)
        await command.stop(signal.SIGKILL)
    assert b'"objects":{}' in file.read_bytes()
    for name in ("gone", "reborn"):
        await configmaps.delete(name)
    await configmaps.create(configmap("reborn"))
    async with running(*resumable) as command:
        assert await events(command, 5) == [
            "ADDED kept",
            "DELETED reborn",
            "ADDED reborn",
            "ADDED zz-large",
            "DELETED gone",
        ]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
async def test_after_a_clean_stop_nothing_repeats(resumable, file, configmaps, how):
    await configmaps.create(configmap("a"))
    async with running(*resumable) as command:
        await events(command, 1)
        await configmaps.create(configmap("b"))
        await events(command, 1)
        assert await command.stop(how) == 128 + how
    await configmaps.create(configmap("c"))
    await configmaps.delete("c")
    async with running(*resumable) as command:
        assert await events(command, 2) == ["ADDED c", "DELETED c"]
    assert [path.name for path in file.parent.iterdir()] == [file.name]


async def test_a_second_command_on_the_file_is_refused(resumable, file, configmaps):
    (link := file.with_name("link")).symlink_to(file)
    async with running(*resumable) as first:
        await first.err.next()  # no objects yet
        for path in file, link:
            message = f"ktrio: error: {path}: another command is using this resume file\n"
            assert await completed(*resumable[:-1], path) == (1, "", message)
        await configmaps.create(configmap("a"))
        assert await events(first, 1) == ["ADDED a"]


async def test_a_damaged_or_foreign_file_is_refused_and_left_alone(resumable, file, configmaps):
    good = ktrio.watch(configmaps).resume_token()
    foreign = ktrio.watch(configmaps.with_label("app")).resume_token()
    for content in (b"", b"notes\n", good[:-3], good + b"\n[1]\n", good + b"\njunk", foreign):
        file.write_bytes(content)
        status, out, err = await completed(*resumable)
        assert (status, out, err.count("\n")) == (1, "", 1)
        assert str(file) in err
        assert file.read_bytes() == content


async def test_a_note_that_was_cut_short_is_ignored(file):
    file.write_bytes(b'head\nbody\n["v1","ConfigMap","ns","a","uid","5"]\n["v1","Con')
    (place,) = ResumeFile(file).places
    assert [event.object.metadata.name for event in place.after_list()] == ["a"]


async def test_the_cost_of_saving_does_not_grow_with_events(file, autojump_clock, monkeypatch):
    script = Script(lists=[page(1, *(obj(f"o{n}", 1) for n in range(10_000)))])
    saves = []
    monkeypatch.setattr(Printer, "_save", lambda self: saves.append(trio.current_time()))
    async with script.configmaps() as configmaps:
        targets = [Target(await configmaps.resolve(), None, None, configmaps)]
        narrator = Narrator(targets, verbose=False)
        options = {"file": ResumeFile(file), "watch_only": False, "timestamps": False}
        printer = Printer(targets, as_names, None, narrator, **options)
        printer._stale = True
        async with printer._feeds[0].events:
            with trio.move_on_after(35):
                await printer._keep_saving()
    assert saves == [10, 20, 30]


async def test_a_save_that_fails_is_a_one_line_error(watch, configmaps, tmp_path):
    file = tmp_path / "folder" / "resume"
    file.parent.mkdir()
    async with running(*watch, "--resume-file", file) as command:
        await command.err.next()  # no objects yet
        await configmaps.create(configmap("a"))
        await command.out.take(2)
        file.parent.rename(tmp_path / "moved")
        await configmaps.create(configmap("b"))
        assert await command.process.wait() == 1
        assert re.fullmatch("ktrio: error: .*\n", await command.err.rest())


async def test_a_full_disk_loses_nothing(resumable, file, configmaps, cli):
    # A name this long makes its note cross the limit, though the token before it fits.
    name, limit = "x" * 250, len(ktrio.watch(configmaps).resume_token()) + 100
    options = {"preexec_fn": partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit))}
    async with running(*resumable, options=options) as command:
        await command.err.next()  # no objects yet
        await configmaps.create(configmap(name))
        assert (await command.process.wait(), await command.out.rest()) == (1, "")
        assert await command.err.rest() == (
            f"ktrio: error: {file}: cannot write the resume file: File too large\n"
        )
    assert file.stat().st_size == limit
    await configmaps.delete(name)
    async with cli.running(*resumable):
        assert [json.loads(line)["type"] for line in await cli.lines(2)] == ["ADDED", "DELETED"]


async def test_nothing_is_saved_once_the_output_fails(resumable, file, configmaps):
    await configmaps.create(configmap("a"))
    with open("/dev/full", "wb") as full:
        async with running(*resumable, stdout=full) as command:
            assert await command.process.wait() == 1
            assert re.fullmatch("ktrio: error: .*No space left.*\n", await command.err.rest())
    assert b'"objects":{}' in file.read_bytes()


@pytest.mark.parametrize("output", ["json", "table"])
async def test_a_file_that_the_first_release_wrote_is_resumed(output, file, client, cli):
    """Its token knows `kept` and `gone`, and a note tells of `noted`."""
    if not await client.resource("ns").get_or_none("released"):
        await client.resource("ns").create({"metadata": {"name": "released"}})
        await client.resource("cm").in_namespace("released").create(configmap("kept"))
    file.write_bytes((Path(__file__).parent / "released.resume").read_bytes())
    async with cli.running("watch", "cm", "-n", "released", "-o", output, "--resume-file", file):
        await until(lambda: "noted" in "".join(cli.out))
    seen = re.findall(r"(ADDED|DELETED).*?(kept|gone|noted)", "\n".join(cli.out))
    # This is another cluster, so its `kept` is another object.
    assert seen == [
        ("DELETED", "kept"),
        ("ADDED", "kept"),
        ("DELETED", "gone"),
        ("DELETED", "noted"),
    ]
    assert file.read_bytes().startswith(b"ktrio-resume 1 ")
    assert len(file.read_bytes().splitlines()) == 2


def changes(cli):
    """Type, namespace and kind/name, from a table of several kinds and namespaces."""
    return sorted(tuple(line.split()[:3]) for line in cli.out if line and line[:5] != "EVENT")


async def test_each_kind_name_and_namespace_keeps_its_own_place(
    cli, file, client, namespace, other_namespace, cluster
):
    here, there = namespace, other_namespace
    of = {
        (k, n): client.resource(k).in_namespace(n) for k in ("cm", "secret") for n in (here, there)
    }
    for collection in of.values():
        await collection.create({"metadata": {"name": "a"}})
    first = ["watch", "cm,secret", "a", "b", "-n", f"{here},{there}", "--resume-file", file]
    async with cli.running(*first):
        await until(lambda: len(changes(cli)) == 4)
        await until(lambda: b'"resourceVersion":null' not in file.read_bytes())
        await of["secret", there].create({"metadata": {"name": "b"}})
        await until(lambda: len(changes(cli)) == 5)
    # As a kill would have left it: this object is printed, and only a note knows.
    tokens = file.read_bytes().splitlines()[1::2]
    index = next(
        i for i, t in enumerate(tokens) if all(w.encode() in t for w in ("configmaps", there, "=b"))
    )
    with file.open("a") as text:
        print(json.dumps(["v1", "ConfigMap", there, "b", "uid", "5", index]), file=text)
    await of["secret", there].delete("b")
    await of["cm", here].patch_merge("a", {"data": {"k": "v"}})
    await of["cm", here].create(configmap("not-watched"))
    await cluster.expire_history()

    async with cli.running(
        "watch",
        "secret/b",
        "secret/a",
        "cm/b",
        "cm/a",
        "-n",
        f"{there},{here}",
        "--resume-file",
        file,
    ):
        await until(lambda: sum("synced" in line for line in cli.err) == 8)
        await until(lambda: len(changes(cli)) >= 3)
    assert changes(cli) == [
        ("DELETED", there, "configmap/b"),
        ("DELETED", there, "secret/b"),
        ("MODIFIED", here, "configmap/a"),
    ]


async def test_a_kind_that_is_left_out_for_a_while_keeps_its_place(cli, file, client, namespace):
    def watching(kinds):
        return cli.running("watch", kinds, "-n", namespace, "-o", "name", "--resume-file", file)

    await client.resource("secret").create({"metadata": {"name": "a"}})
    await client.resource("cm").create(configmap("a"))
    for kinds, printed in ("secret", "secret/a"), ("cm,secret", "configmap/a"):
        async with watching(kinds):
            await until(lambda: cli.out and b'"resourceVersion":null' not in file.read_bytes())
        assert cli.out == [printed]
    await client.resource("secret").delete("a")
    async with watching("cm"):
        await until(lambda: cli.err)
    assert "is kept" in cli.err[0]
    async with watching("secret,cm"):
        assert await cli.lines(1) == ["secret/a"]


async def test_watch_only_skips_the_first_list_but_not_what_happened_between_runs(
    cli, resumable, file, configmaps
):
    await configmaps.create(configmap("a"))
    async with cli.running(*resumable, "--watch-only"):
        await until(lambda: file.exists() and b'/a"' in file.read_bytes())
    assert cli.out == []
    await configmaps.delete("a")
    async with cli.running(*resumable, "--watch-only"):
        assert json.loads((await cli.lines(1))[0])["type"] == "DELETED"
