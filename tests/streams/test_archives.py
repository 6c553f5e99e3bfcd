"""Downloads of archives that no sound tar makes."""

import io
import os
import tarfile

import pytest
import trio

import ktrio
from tests.streams.runtime import Runtime, message, status


def archive(*members):
    """Each is a name and bytes, or a name, a type and what it links to."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, *rest in [("./data", tarfile.DIRTYPE, ""), *members]:
            member = tarfile.TarInfo(name)
            if len(rest) == 1:
                member.size = len(rest[0])
            else:
                member.type, member.linkname = rest
            tar.addfile(member, io.BytesIO(rest[0]))
    return buffer.getvalue()


async def download(data, target):
    return await Runtime(message(1, data), status()).call(ktrio.copy_from, "/data", target)


@pytest.mark.parametrize("size", [0, 100, 512, 1030, 2048, 2100, 3072, 3584])
async def test_an_archive_that_is_cut_short_leaves_nothing(size, tmp_path):
    data = archive(("./data/a", b"a" * 600), ("./data/b", b"b"))
    with pytest.raises(ktrio.TransportError, match="cut short"):
        await download(data[:size], tmp_path / "copy")
    assert os.listdir(tmp_path) == []
    await download(data[:4096], tmp_path / "copy")
    assert sorted(os.listdir(tmp_path / "copy")) == ["a", "b"]


async def test_names_outside_the_target_are_refused(tmp_path):
    (secret := tmp_path / "secret").write_text("secret")
    for members in [
        [("../x", b"x")],
        [("./data/../../x", b"x")],
        [(str(tmp_path / "x"), b"x")],
        [("./other/x", b"x")],
        [("./data/x", tarfile.LNKTYPE, str(secret))],
        [("./data/x", tarfile.LNKTYPE, "./data/../../secret")],
        [("./data/x", b"x"), ("./data/x/y", b"y")],
        [("./data/x", b"x"), ("./data/x", b"again")],
    ]:
        with pytest.raises(ktrio.DecodeError, match="the archive holds"):
            await download(archive(*members), tmp_path / "copy")
        assert os.listdir(tmp_path) == ["secret"]


async def test_nothing_is_written_through_a_link_and_no_device_is_made(tmp_path):
    data = archive(
        ("./data/out", tarfile.SYMTYPE, str(tmp_path)),
        ("./data/out/x", b"x"),
        ("./data/null", tarfile.CHRTYPE, ""),
    )
    assert await download(data, tmp_path / "copy") == ["data/null", "data/out"]
    made = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*"))
    assert made == ["copy", "copy/out", "copy/out/x"]


async def test_no_chain_of_links_leads_out(tmp_path):
    kept = {"here": ".", "a/up": "..", "a/round": "../a/../f", "chain": "a/up/f", "dangling": "no"}
    left = {"out": "..", "a/out": "../..", "sly": "here/..", "slier": "a/up/../x", "root": "/"}
    links = [(f"./data/{name}", tarfile.SYMTYPE, to) for name, to in (kept | left).items()]
    hard = ("./data/moved", tarfile.LNKTYPE, "./data/a/up")  # harmless only where it was
    skipped = await download(archive(("./data/f", b"f"), *links, hard), tmp_path / "copy")
    assert skipped == [f"data/{name}" for name in [*left, "moved"]]
    assert {name: os.readlink(tmp_path / "copy" / name) for name in kept} == kept
    assert sorted(os.listdir(tmp_path / "copy")) == ["a", "chain", "dangling", "f", "here"]

    for name, rest in [("./data/here/x", [b"x"]), ("./data/here/x", [tarfile.SYMTYPE, ".."])]:
        with pytest.raises(ktrio.DecodeError, match="place is taken"):
            await download(archive(links[0], (name, *rest)), tmp_path / "other")


@pytest.mark.parametrize("kind", [tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE])
@pytest.mark.parametrize("before", [0, 512])
async def test_a_huge_header_is_refused_before_it_has_come(kind, before, tmp_path):
    header = tarfile.TarInfo("x")
    header.type, header.size = kind, 150 << 20
    start = archive()[:before] + header.tobuf(tarfile.GNU_FORMAT)
    runtime = Runtime(message(1, start + b"x" * (1 << 19)), 3600)
    with trio.fail_after(60), pytest.raises(ktrio.DecodeError, match="header of over"):
        await runtime.call(ktrio.copy_from, "/data", tmp_path / "copy")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("name", ["a/" * 1500, "a" * 5000], ids=["deep", "long"])
async def test_an_absurd_path_is_refused(name, tmp_path):
    with pytest.raises(ktrio.DecodeError, match="a path of over"):
        await download(archive((f"./data/{name}x", b"x")), tmp_path / "copy")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "said", ["File shrank by 5 bytes; padding with zeros", "File removed before we read it"]
)
async def test_only_growth_excuses_the_exit_code_of_tar(said, tmp_path):
    stderr = f"tar: ./data/a: file changed as we read it\ntar: ./data/b: {said}\n"
    failure = status("Failure", details={"causes": [{"reason": "ExitCode", "message": "1"}]})
    runtime = Runtime(message(1, archive()), message(2, stderr.encode()), failure)
    with pytest.raises(ktrio.ExecFailed, match=said):
        await runtime.call(ktrio.copy_from, "/data", tmp_path / "copy")
    assert os.listdir(tmp_path) == []


async def test_stalled_copies_leave_trios_threads_to_others(tmp_path):
    runtimes = [Runtime(message(1, archive()[:512]), 3600) for _ in range(45)]
    async with trio.open_nursery() as nursery:
        for runtime in runtimes:
            nursery.start_soon(runtime.call, ktrio.copy_from, "/data", tmp_path / "copy")
        with trio.fail_after(60):
            while len(list(tmp_path.glob("*/copy"))) < len(runtimes):  # noqa: ASYNC110
                await trio.sleep(0.05)
            await trio.to_thread.run_sync(int)
        nursery.cancel_scope.cancel()
    assert os.listdir(tmp_path) == []
