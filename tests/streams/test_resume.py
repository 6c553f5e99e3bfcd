"""The resume logic against a model of the kubelet. No I/O."""

import random
from datetime import UTC, datetime

import pytest

from ktrio._streams.log._lines import SECOND, Entries, Entry, Splitter
from ktrio._streams.log._resume import Gap, Pause, Resume

START = 1_800_000_000 * SECOND


def wire(entry):
    seconds, fraction = divmod(entry.stamp, SECOND)
    time = datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    return f"{time}.{fraction:09}Z ".encode() + entry.data + b"\n"


def make_log(rng, count):
    """Stamps repeat, step back and pause, and so do the lines."""
    clock, log = START, []
    for number in range(count):
        clock += rng.choices([0, 10**6, 10**8, 5 * SECOND], [30, 30, 30, 1])[0]
        back = rng.choice([0, 0, 0, 1, 10**6, SECOND])
        data = rng.choice([b"", b"same", *[b"line %d" % number] * 6])
        log.append(Entry(clock - back, data))
    return log


def singly(found):
    for item in found:
        yield from map(Entry, *item) if isinstance(item, Entries) else [item]


def serve(rng, resume, entries, *, cut=False, clipped=False):
    """One reply, in chunks of any size. Returns the new entries and the gaps."""
    since = resume.since or 0
    body = b"".join(wire(entry) for entry in entries if entry.stamp >= since)
    if cut:
        body = body[: rng.randint(0, len(body))] + rng.choice([b"", b"unable to retrieve logs"])
    resume.begin(clipped=clipped)
    splitter, found = Splitter(1000), []
    while body:
        size = rng.choice([1, 30, 500, 5000])
        found += resume.feed(splitter.feed(body[:size]))
        body = body[size:]
    if not cut or rng.random() < 0.5:  # a cut at the node looks like a clean end
        found += resume.end()
    return [item for item in singly(found) if isinstance(item, Entry | Gap)]


@pytest.mark.parametrize("history", [64, 4096])
def test_any_cuts_give_each_entry_once_and_in_order(history):
    for seed in range(40):
        rng = random.Random(seed)
        log, resume, got, written = make_log(rng, 300), Resume(history=history), [], 0
        while written < len(log):
            written += rng.randint(0, 40)
            got += serve(rng, resume, log[:written], cut=rng.random() < 0.7)
        got += serve(rng, resume, log)
        assert got == log, seed
        assert (serve(rng, resume, log), resume.caught_up) == ([], True), seed


def test_with_rotations_nothing_repeats_and_every_hole_has_its_gap():
    holes = 0
    for seed in range(40):
        rng = random.Random(seed)
        log = [Entry(entry.stamp, b"%d" % n) for n, entry in enumerate(make_log(rng, 300))]
        resume, first, written = Resume(), 0, 1
        got = serve(rng, resume, log[:1])
        while written < len(log):
            written = min(len(log), written + rng.randint(0, 40))
            if rng.random() < 0.3:
                first = rng.randint(first, written)
            got += serve(rng, resume, log[first:written], cut=rng.random() < 0.5)
        last, warned = -1, False
        for item in got:
            if isinstance(item, Gap):
                warned = True
                continue
            assert int(item.data) == last + 1 or (warned and int(item.data) > last), seed
            holes += int(item.data) > last + 1
            last, warned = int(item.data), False
    assert holes > 20


def test_entries_in_bulk_give_what_they_give_one_by_one():
    def read(feed, replies):
        resume, got = Resume(history=32), []
        for chunks in replies:
            resume.begin(clipped=not got)
            splitter = Splitter(1000)
            for chunk in chunks:
                for item in resume.feed(feed(splitter, chunk)):
                    got.append(item)
                    if isinstance(item, Pause) and item.after % 3:
                        resume.starts_file()
            got += [*resume.end(), resume.since, resume.caught_up, resume.overlapped]
        return got

    def reply(rng, log):
        """Parts of the log that overlap and leave holes, with a damaged line now and then."""
        starts = [rng.randrange(0, len(log), 20) for _ in range(3)]
        body = b"".join(wire(e) for at in starts for e in log[at : at + rng.randint(1, 80)])
        body = body.replace(b"-01-", rng.choice([b"-01-", b"-13-", b"-01\n"]), 1)
        return [body[at : at + 900] for at in range(0, len(body), 900)]

    for seed in range(40):
        rng = random.Random(seed)
        log = sorted(make_log(rng, 200)) if seed % 2 else make_log(rng, 200)
        replies = [reply(rng, log) for _ in range(3)]
        in_bulk = read(Splitter.feed, replies)
        assert any(isinstance(item, Entries) for item in in_bulk), seed
        assert list(singly(in_bulk)) == read(Splitter.feed_singly, replies), seed


def test_lines_in_bulk_keep_their_zones_and_whatever_looks_like_a_stamp():
    stamp = b"2027-01-15T09:00:59.000000007+01:00 "
    lines = [b"", b"a\r", stamp, b"\r" + stamp, b""]
    _, entries = Splitter(100).feed(b"".join(stamp + line + b"\n" for line in lines))
    assert entries == ([START + 59 * SECOND + 7] * 4, lines[1:])


def test_lines_before_the_tail_stay_out():
    for seed in range(40):
        rng = random.Random(seed)
        log, resume, tail = make_log(rng, 100), Resume(), rng.randint(1, 10)
        log = [Entry(entry.stamp, b"%d" % n) for n, entry in enumerate(log)]
        got = serve(rng, resume, log[50 - tail : 50], clipped=True)
        got += serve(rng, resume, log, cut=True) + serve(rng, resume, log)
        assert got == log[50 - tail :], seed


@pytest.mark.parametrize("size", [2, 3, 20, 300])
def test_a_file_that_is_replayed_within_a_reply_is_dropped(size):
    rng = random.Random(size)
    old = [Entry(START + n, b"old %d" % n) for n in range(10)]
    new = [Entry(START + 20 * SECOND + n * 10**7, b"new %d" % n) for n in range(size + 2)]
    got = serve(rng, Resume(history=32), old + new[:size] + new[:size] + new[:-1] + new)
    assert [item for item in got if item is not Gap.REPLAY] == old + new
    assert Gap.REPLAY in got


def test_a_clock_that_is_set_back_loses_nothing():
    rng, resume = random.Random(0), Resume(history=8)
    log = [Entry(START + n * SECOND - (n >= 50) * 3600 * SECOND, b"%d" % n) for n in range(100)]
    assert serve(rng, resume, log[:60]) + serve(rng, resume, log) == log


def test_a_next_run_that_was_read_by_mistake_is_not_repeated():
    rng, resume, log = random.Random(0), Resume(), [Entry(START + n, b"%d" % n) for n in range(9)]
    assert serve(rng, resume, log[:3]) + serve(rng, resume, log[3:6]) == [
        *log[:3],
        Gap.NO_OVERLAP,
        *log[3:6],
    ]
    resume.next_run()
    assert serve(rng, resume, log[3:]) == log[6:]


@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_the_splitter_reads_zones_and_skips_what_has_no_stamp(size):
    body = b"the end of a long line " * 100 + b"\n"
    body += b"2027-01-15T09:00:00.5+01:00 a\r\n2027-01-15T08:00:00Z \n"
    body += wire(Entry(START, b"12345678")) + wire(Entry(START, b"123456789")) + b"no such file"
    splitter, got = Splitter(4), []
    for start in range(0, len(body), size):
        got += splitter.feed(body[start : start + size])
    assert got == [
        (START + SECOND // 2, b"a\r", False),
        (START, b"", False),
        *[(START, b"1234", True), (START, b"5678", False)],
        *[(START, b"1234", True), (START, b"5678", True), (START, b"9", False)],
    ]
    assert (splitter.error, splitter.unfinished) == ("no such file", None)
