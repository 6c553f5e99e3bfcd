"""`compress=True` changes how much memory a cache takes, and nothing else."""

import gc
import json
import random
import sys
import tracemalloc

import pytest
import trio

import ktrio
from ktrio._cache._compression import _Dictionary
from ktrio._model import to_json
from tests.scripted import HANG, Script, line, obj, page, stream


def owned(name, version, owner):
    """Siblings share 4 kB that does not compress by itself."""
    shared = random.Random(owner).randbytes(2000).hex()
    item = obj(name, version, data={"shared": shared, "own": f"é{version}"}, unknown={"n": 1.50})
    if owner:
        item["metadata"]["ownerReferences"] = [{"kind": "Set", "name": owner, "uid": owner}]
    return item


async def story(**options):
    """All that a user can see of a cache, through changes, deletions and odd owners."""
    items = [owned(f"o{n}", n + 1, ["", "x", "y"][n % 3]) for n in range(18)]
    odd = obj("odd", 19)
    odd["metadata"]["ownerReferences"] = 5
    changes = [
        line("MODIFIED", owned("o1", 21, "y")),
        *(line("DELETED", owned(f"o{n}", 22 + n, "")) for n in (0, 4, 10)),
        line("ADDED", owned("o0", 40, "z")),
    ]
    script = Script(lists=[page(20, *items, odd)], watches=[stream(1, *changes, HANG)])
    indexes = {"own": lambda c: [c.data.get("own")]}
    seen = []
    async with (
        script.configmaps() as configmaps,
        ktrio.open_informer(configmaps, indexes=indexes, **options) as cache,
    ):
        with trio.move_on_after(2):
            async for event in cache.subscribe():
                previous = event.previous and to_json(event.previous)
                seen.append((event.type, to_json(event.object), previous))
        cache.get("o1").data["own"] = "a copy's own"
        seen += [to_json(c) for c in (*cache.list(), *cache.by_index("own", "é21"))]
    return seen


@pytest.mark.parametrize("transform", [None, lambda c: c.data.pop("shared", None) and None])
async def test_a_user_sees_the_same(transform, autojump_clock):
    plain = await story(transform=transform)
    assert len(plain) == 19 + 5 + 17 + 1
    assert json.loads(plain[-1])["data"]["own"] == "é21"
    assert await story(transform=transform, compress=True) == plain


@pytest.mark.parametrize("owners", [[""], ["a", "b", "c", "d"]])
async def test_the_cache_is_smaller_with_or_without_owners(owners, autojump_clock):
    first = page(999, *(owned(f"o{n}", n + 1, owners[n % len(owners)]) for n in range(200)))

    async def size(compress):
        async with Script(lists=[first]).configmaps() as configmaps:
            tracemalloc.start()
            try:
                async with ktrio.open_informer(configmaps, compress=compress):
                    gc.collect()
                    return tracemalloc.get_traced_memory()[0]
            finally:
                tracemalloc.stop()

    assert await size(True) < await size(False) / 3


async def test_a_dictionary_goes_with_its_last_user(autojump_clock):
    def dictionaries():
        return sum(isinstance(thing, _Dictionary) for thing in gc.get_objects())

    gc.collect()
    before = dictionaries()
    items = [owned(f"o{n}", n + 1, "xy"[n // 5]) for n in range(10)]
    gone = [line("DELETED", owned(f"o{n}", 20 + n, "")) for n in range(10)]
    script = Script(lists=[page(10, *items)], watches=[stream(1, *gone[:5], 2, *gone[5:], HANG)])
    async with script.configmaps() as configmaps, ktrio.open_informer(configmaps, compress=True):
        assert dictionaries() == before + 3
        await trio.sleep(2)
        assert dictionaries() == before + 2
        await trio.sleep(2)
        assert dictionaries() == before


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="zstd is in the standard library")
async def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "ktrio._cache._compression")
    monkeypatch.delattr("backports.zstd")
    monkeypatch.setitem(sys.modules, "backports.zstd", None)
    async with Script().configmaps() as configmaps:
        with pytest.raises(ImportError, match='the extra "compress"'):
            async with ktrio.open_informer(configmaps, compress=True):
                pass
