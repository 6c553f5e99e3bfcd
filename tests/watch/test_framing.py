import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ktrio
from ktrio._watch._framing import MAX_EVENT_BYTES, Framer
from tests.scripted import HANG, Script, added, collect, page, reply, stream


def split(data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[a:b] for a, b in itertools.pairwise(edges)]


def outcome(chunks):
    framer, records = Framer("watch"), []
    try:
        for chunk in chunks:
            for record in framer.feed(chunk):
                records.append((record.key, json.loads(bytes(record.fields["data"]))))
    except ktrio.DecodeError:
        records.append("error")
    return records


values = st.lists(st.text() | st.sampled_from(["\x85", "\u2028", "\r\n", "😀"]), max_size=5)
cuts = st.lists(st.integers(0, 10_000), max_size=20)


@given(values, cuts)
def test_chunk_boundaries_change_nothing(values, cuts):
    data = b"".join(added(f"o{n}", n + 1, data=value) for n, value in enumerate(values))
    assert outcome(split(data, cuts)) == [(f"ns/o{n}", v) for n, v in enumerate(values)]


@given(st.binary(min_size=1).filter(bytes.strip), st.integers(0, 100), cuts)
def test_garbage_is_an_error_after_the_events_before_it(garbage, keep, cuts):
    good = added("a", 1, data="x")
    data = good + good[:keep] + b"\0" + garbage + b"\n" + good
    assert outcome(split(data, cuts)) == [("ns/a", "x"), "error"]


async def test_a_large_event_in_many_small_chunks_arrives_whole(autojump_clock):
    value = "é\x85" * (1 << 18)
    data = added("big", 2, data={"k": value})
    script = Script(watches=[stream(*split(data, range(0, len(data), 1001)), HANG)])
    async with script.configmaps() as configmaps:
        event = await anext(aiter(ktrio.watch(configmaps)))
    assert event.object.data["k"] == value


def test_an_event_up_to_the_limit_is_read():
    padding = MAX_EVENT_BYTES - len(added("a", 1, data="")) + 1
    assert outcome([added("a", 1, data="x" * padding)]) == [("ns/a", "x" * padding)]


async def test_an_endless_line_is_a_quick_error(autojump_clock):
    script = Script(watches=[stream(*[b"x" * (1 << 20)] * 17, HANG)])
    async with script.configmaps() as configmaps:
        with pytest.raises(ktrio.DecodeError, match="an event is larger than 16 MiB"):
            await collect(configmaps)
    assert len(script.seen("watch")) == 1


def nested(depth):
    return added("a", 2, deep="HERE").replace(b'"HERE"', b"[" * depth + b"]" * depth)


async def test_the_stated_depth_is_read(autojump_clock):
    async with Script(watches=[stream(nested(500), HANG)]).configmaps() as configmaps:
        assert await collect(configmaps) == ["ADDED a 2"]


@pytest.mark.parametrize("where", ["watch", "list"])
async def test_extreme_depth_is_a_quick_error(where, autojump_clock):
    deep = nested(1_000_000)
    first = reply(200, b'{"items":[%s]}' % deep) if where == "list" else page(1)
    script = Script(lists=[first], watches=[stream(deep)])
    async with script.configmaps() as configmaps:
        with pytest.raises(ktrio.DecodeError, match="nested too deeply"):
            await collect(configmaps)
    assert len(script.seen(where)) == 1
