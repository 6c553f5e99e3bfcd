"""The SPDY parser alone, on sound, damaged and random bytes."""

import random
import struct

import pytest

from ktrio._streams._framing import STATUS, STDERR, STDIN, STDOUT
from ktrio._streams._spdy import MAX_CONTROL, Spdy

STREAMS = {STATUS: 1, STDIN: 3, STDOUT: 5, STDERR: 7}
SYN_STREAM, SYN_REPLY, RST_STREAM, SETTINGS, PING, GOAWAY = 1, 2, 3, 4, 6, 7


def data(stream, payload, fin=False):
    return struct.pack(">II", stream, fin << 24 | len(payload)) + payload


def control(kind, *words, rest=b""):
    return data(0x80030000 + kind, struct.pack(f">{len(words)}I", *words) + rest)


def session(rng):
    """What a runtime might send, and the bytes of each channel in it."""
    frames = [control(SYN_REPLY, s, rest=rng.randbytes(9)) for s in STREAMS.values()]
    rng.shuffle(frames)
    sent = {STDOUT: b"", STDERR: b"", STATUS: b"{}"}
    for _ in range(rng.randrange(12)):
        channel, payload = rng.choice([STDOUT, STDERR]), rng.randbytes(rng.choice([0, 1, 8, 300]))
        sent[channel] += payload
        noise = [b"", control(PING, 2), control(SETTINGS, 0), control(99), control(GOAWAY, 0, 0)]
        frames += [data(STREAMS[channel], payload), rng.choice(noise)]
    frames += [data(5, b"", fin=True), data(7, b"", fin=True)]
    frames += rng.choice([[data(1, b"{}", fin=True)], [data(1, b"{}"), control(RST_STREAM, 1, 5)]])
    return b"".join(frames), sent


def parse(wire, rng):
    spdy, received, ended = Spdy(list(STREAMS)), dict.fromkeys([STDOUT, STDERR, STATUS], b""), set()
    while wire:
        size = rng.choice([1, 3, 8, 50, len(wire)])
        for channel, payload in spdy.receive(wire[:size]):
            assert channel not in ended
            received[channel] += payload
            if not payload:
                ended.add(channel)
        assert len(spdy._kept) <= 8 + MAX_CONTROL
        wire = wire[size:]
    assert spdy.finished == (ended == set(received))
    return received, spdy.ready, spdy.finished, spdy.violation


def test_a_session_is_exact_however_it_is_split_and_unfinished_wherever_it_is_cut():
    rng = random.Random(1)
    for _ in range(500):
        wire, sent = session(rng)
        assert parse(wire, rng) == (sent, True, True, None)
        received, _, finished, violation = parse(wire[: rng.randrange(len(wire))], rng)
        assert (finished, violation) == (False, None)
        assert all(sent[channel].startswith(received[channel]) for channel in sent)


def test_damage_raises_nothing_and_reads_the_same_however_it_is_split():
    rng, violations = random.Random(2), set()
    for _ in range(3000):
        wire = bytearray(session(rng)[0])
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(wire))
            wire[at : at + rng.choice([0, 1, 1, 4])] = rng.randbytes(rng.choice([0, 1, 1, 8]))
        result = parse(bytes(wire), rng)
        assert result == parse(bytes(wire), rng)
        violations.add((result[-1] or "")[:18])
    assert len(violations) >= 5


@pytest.mark.parametrize(
    ("wire", "why"),
    [
        (struct.pack(">II", 0x80030004, MAX_CONTROL + 1), "control frame of 65537 bytes"),
        (control(SYN_STREAM, 2), "did not open"),
        (data(9, b"x"), "did not open"),
        (control(RST_STREAM, 3, 3), "refused the stream stdin"),
        (control(PING), "too short"),
        (b"HTTP/1.1 200 OK", "another version"),
    ],
)
def test_nothing_is_read_after_a_violation(wire, why):
    spdy = Spdy(list(STREAMS))
    assert spdy.receive(wire + data(5, b"x")) == []
    assert why in spdy.violation


def test_neither_a_huge_frame_nor_many_pings_are_kept():
    spdy = Spdy(list(STREAMS))
    spdy.take_outgoing()
    spdy.receive(b"".join(control(PING, n) for n in range(2000)))
    assert (spdy.take_outgoing(), spdy.pong) == (control(PING, 1998), 999)
    assert spdy.receive(struct.pack(">II", 5, 0xFFFFFF) + b"start") == [(STDOUT, b"start")]
