"""Copies, through the real API server."""

import os
import random
import shutil
import tracemalloc

import pytest
import trio

import ktrio
from ktrio._streams import _archives
from tests.streams.support import sh

DATA = random.Random(2).randbytes(2_000_000)
ODD = "-odd $(name) 'é\"\n* CORP\\bob"


def contents(folder):
    return {str(p.relative_to(folder)): p.is_dir() or p.read_bytes() for p in folder.rglob("*")}


async def test_a_folder_goes_there_and_back(either, tmp_path, caplog):
    web = either
    source = tmp_path / "source"
    (source / "deep" / ("long" * 40) / "empty").mkdir(parents=True)
    for name, data in {"big": DATA, ODD: b"odd", ".hidden": b"", "deep/run": b"#!"}.items():
        (source / name).write_bytes(data)
    (source / "deep/run").chmod(0o700)
    os.link(source / "big", source / "same")
    (source / "link").symlink_to("big")
    expected = contents(source)
    (source / "out").symlink_to("/dev/null")
    os.mkfifo(source / "pipe")

    assert await ktrio.copy_to(web, "web", source, ODD) == [str(source / "pipe")]
    assert await ktrio.copy_from(web, "web", ODD, tmp_path / "back") == [f"{ODD}/out"]
    assert contents(tmp_path / "back") == expected
    assert (tmp_path / "back/deep/run").stat().st_mode & 0o777 == 0o700
    assert os.readlink(tmp_path / "back/link") == "big"
    assert (tmp_path / "back/same").samefile(tmp_path / "back/big")
    assert caplog.text.count("left out 1 links or special files") == 2

    await ktrio.copy_from(web, "web", f"{ODD}/", tmp_path / "all", follow_symlinks=True)
    assert contents(tmp_path / "all") == expected
    assert not (tmp_path / "all/link").samefile(tmp_path / "all/big")
    with pytest.raises(ktrio.DecodeError, match="follow_symlinks"):
        await ktrio.copy_from(web, "web", f"{ODD}/link", tmp_path / "one")
    assert sorted(os.listdir(tmp_path)) == ["all", "back", "source"]


async def test_a_config_maps_volume_keeps_its_links_also_when_copied_again(web, tmp_path):
    await sh(web, "mkdir -p v/..1; echo one >v/..1/k; ln -s ..1 v/..data; ln -s ..data/k v/k")
    assert await ktrio.copy_from(web, "web", "v", tmp_path / "v") == []
    assert (tmp_path / "v/k").read_text() == "one\n"
    await sh(web, "mkdir v/..2; echo two >v/..2/k; ln -sfn ..2 v/..data; rm -r v/..1")
    await ktrio.copy_from(web, "web", "v", tmp_path / "v")
    assert [(tmp_path / name).read_text() for name in ("v/k", "v/..1/k")] == ["two\n", "one\n"]


async def test_modes_owe_nothing_to_a_umask_and_no_owner_is_set(node, tmp_path):
    # As for a user other than root, and for a root that may not chown.
    tar = f"umask 077; exec {shutil.which('tar')} --no-same-permissions"
    refuse = 'case $1 in -x*o*|-c*) ;; *) echo "Cannot change ownership" >&2; exit 2; esac'
    (tmp_path / "tar").write_text(f'#!/bin/sh\n{refuse}\n{tar} "$@"')
    (tmp_path / "tar").chmod(0o700)
    path = {"name": "PATH", "value": f"{tmp_path}:{os.environ['PATH']}"}
    await node.start(node.container(env=[path]))
    (tmp_path / "d/shared").mkdir(parents=True)
    modes = {"shared": 0o1777, "group": 0o664, "locked": 0o444, "setuid": 0o4775, ".": 0o775}
    for name, mode in modes.items():
        (tmp_path / "d" / name).touch()
        (tmp_path / "d" / name).chmod(mode)
    await ktrio.copy_to(node.pods, "web", tmp_path / "d", "d")
    await ktrio.copy_from(node.pods, "web", "d", tmp_path / "back")
    back = {name: (tmp_path / "back" / name).stat().st_mode & 0o7777 for name in modes}
    assert back == modes | {"setuid": 0o775}


async def test_a_growing_log_is_copied_as_it_was(web, tmp_path, midway, caplog):
    await sh(web, "dd if=/dev/zero of=log bs=1 count=0 seek=60000000")
    midway("unpack", lambda: sh(web, "echo more >>log"))
    await ktrio.copy_from(web, "web", "log", tmp_path / "log")
    assert (tmp_path / "log").stat().st_size == 60_000_000
    assert "changed while they were read: log" in caplog.text


async def test_small_files_travel_and_merge_in_batches(web, tmp_path):
    for number in range(250):
        (tmp_path / f"{number}").write_text("new")
    sends = []
    _archives.pack(sends.append, tmp_path, "copy", "whole", follow_symlinks=False)
    assert len(sends) <= 2
    await sh(web, "mkdir -p d/x; echo old >d/7; ln -s x d/8")
    await ktrio.copy_to(web, "web", tmp_path, "d")
    assert await sh(web, "cat d/[0-9]*; ls -A d/x") == "new" * 250


async def test_a_large_file_is_never_in_memory(web, tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(40 << 20)
    tracemalloc.start()
    try:
        await ktrio.copy_to(web, "web", tmp_path / "big", "big")
        await ktrio.copy_from(web, "web", "big", tmp_path / "back")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (tmp_path / "back").stat().st_size == 40 << 20
    assert peak < 20 << 20


async def test_folders_merge_and_a_file_goes_into_a_folder(web, tmp_path):
    await sh(web, "mkdir -p d/sub; echo old >d/sub/a; echo kept >d/sub/b")
    (tmp_path / "d/sub").mkdir(parents=True)
    (tmp_path / "d/sub/a").write_text("new\n")
    (tmp_path / "f").write_text("file\n")
    await ktrio.copy_to(web, "web", tmp_path / "d", "d")
    await ktrio.copy_to(web, "web", tmp_path / "f", "d")
    await ktrio.copy_to(web, "web", tmp_path / "f", "d/g")
    assert (
        await sh(web, "cat d/sub/a d/sub/b d/f d/g; ls -A d")
        == "new\nkept\nfile\nfile\nf\ng\nsub\n"
    )

    (tmp_path / "d/mine").write_text("mine")
    await ktrio.copy_from(web, "web", "d/sub", tmp_path / "d/sub")
    await ktrio.copy_from(web, "web", "d/g", tmp_path / "d")
    assert contents(tmp_path / "d") == {
        "mine": b"mine",
        "g": b"file\n",
        "sub": True,
        "sub/a": b"new\n",
        "sub/b": b"kept\n",
    }


async def test_a_link_in_the_target_is_not_written_through(web, tmp_path):
    await sh(web, "mkdir -p from/sub to outside; echo x >from/sub/a; ln -s ../outside to/sub")
    for name in ("to", "outside", "from/sub"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "to/sub").symlink_to(tmp_path / "outside")
    (tmp_path / "from/sub/a").touch()
    (tmp_path / "from/first").touch()
    with pytest.raises(NotADirectoryError):
        await ktrio.copy_from(web, "web", "from", tmp_path / "to")
    with pytest.raises(ktrio.ExecFailed, match="cannot replace"):
        await ktrio.copy_to(web, "web", tmp_path / "from", "to")
    assert (os.listdir(tmp_path / "outside"), os.listdir(tmp_path / "to")) == ([], ["sub"])
    assert await sh(web, "ls -A outside; ls -A to") == "sub\n"


async def test_what_is_missing_is_named(web, tmp_path):
    with pytest.raises(ktrio.ExecFailed, match=r"absent: .*No such file"):
        await ktrio.copy_from(web, "web", "absent", tmp_path / "x")
    with pytest.raises(FileNotFoundError, match="no/x"):
        await ktrio.copy_from(web, "web", "absent", tmp_path / "no/x")
    with pytest.raises(FileNotFoundError, match="absent"):
        await ktrio.copy_to(web, "web", tmp_path / "absent", "x")
    assert os.listdir(tmp_path) == []
    (tmp_path / "big").write_bytes(DATA * 10)
    with pytest.raises(ktrio.ExecFailed, match="No such file"):
        await ktrio.copy_to(web, "web", tmp_path / "big", "no/x")


async def test_an_image_without_tar_says_so(node, tmp_path):
    command = ["/bin/sh", "-c", "exec /bin/sleep 600"]
    await node.start(node.container(command=command, env=[{"name": "PATH", "value": "/none"}]))
    with pytest.raises(ktrio.ExecFailed, match="needs tar in the image"):
        await ktrio.copy_from(node.pods, "web", "x", tmp_path / "x")
    with pytest.raises(ktrio.ExecFailed, match="needs tar and sh in the image"):
        await ktrio.copy_to(node.pods, "web", tmp_path, "x")


async def test_a_failure_in_the_pod_stops_an_upload_and_is_told(node, tmp_path):
    (tmp_path / "tar").write_text("#!/bin/sh\nsleep 1; echo 'No space left' >&2; exit 2")
    (tmp_path / "tar").chmod(0o700)
    with (tmp_path / "big").open("wb") as sparse:
        sparse.truncate(1 << 39)  # too much to send to its end
    path = {"name": "PATH", "value": f"{tmp_path}:{os.environ['PATH']}"}
    await node.start(node.container(env=[path]))
    with trio.fail_after(60), pytest.raises(ktrio.ExecFailed, match="code 2: No space left"):
        await ktrio.copy_to(node.pods, "web", tmp_path / "big", "big")
    assert await sh(node.pods, "ls -A") == ""


@pytest.fixture
def midway(monkeypatch):
    """Calls an async function once a copy has moved its first megabyte."""

    def install(function, action):
        real, moved = getattr(_archives, function), 0

        def wrapper(transfer, *arguments, **options):
            def counted(*data):
                nonlocal moved
                result = transfer(*data)
                before, moved = moved, moved + len(data[0] if data else result)
                if before < 1 << 20 <= moved:
                    trio.from_thread.run(action)
                return result

            return real(counted, *arguments, **options)

        monkeypatch.setattr(_archives, function, wrapper)

    return install


async def test_a_cut_download_leaves_the_old_file(web, node, tmp_path, midway):
    await sh(web, "dd if=/dev/zero of=big bs=1 count=1 seek=200000000")
    (tmp_path / "big").write_text("old")
    midway("unpack", node.faults.cut)
    with pytest.raises(ktrio.TransportError):
        await ktrio.copy_from(web, "web", "big", tmp_path / "big")
    assert contents(tmp_path) == {"big": b"old"}


@pytest.mark.parametrize("how", ["cut", "cancel"])
async def test_a_broken_upload_leaves_the_old_file(either, node, tmp_path, midway, how):
    web = either

    async def cancel():
        scope.cancel()

    await sh(web, "mkdir d; echo old >d/big")
    (tmp_path / "big").write_bytes(DATA * 5)
    midway("pack", node.faults.cut if how == "cut" else cancel)
    with trio.CancelScope() as scope, pytest.raises(ktrio.TransportError):
        await ktrio.copy_to(web, "web", tmp_path / "big", "d/big")
    assert scope.cancelled_caught == (how == "cancel")
    with trio.fail_after(60):
        while await sh(web, "ls -A d") != "big\n":  # noqa: ASYNC110
            await trio.sleep(0.1)
    assert await sh(web, "cat d/big") == "old\n"
