import json
import re
import signal

import pytest
import trio

import ktrio
from ktrio._cli._resume_file import ResumeFile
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
    assert [event.object.metadata.name for event in ResumeFile(file).after_list()] == ["a"]


async def test_the_cost_of_saving_does_not_grow_with_events(file, autojump_clock, monkeypatch):
    script = Script(lists=[page(1, *(obj(f"o{n}", 1) for n in range(10_000)))])
    saves = []
    monkeypatch.setattr(ResumeFile, "save", lambda self, watch: saves.append(trio.current_time()))
    async with script.configmaps() as configmaps, ktrio.watch(configmaps) as watch:
        resume_file = ResumeFile(file)
        resume_file.stale = True
        with trio.move_on_after(35):
            await resume_file.keep_saving(watch)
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
