"""The live screen, driven by keys, with no terminal and no server."""

import asyncio
import functools
import time
from itertools import pairwise

import pytest

import ktrio
from ktrio._cli._live._board import MARK_SECONDS, Board
from ktrio._cli._live._cells import format_age, in_trouble, sort_key
from ktrio._cli._live._screen import LiveApp
from ktrio._cli._rows import Layout
from ktrio._cli._targets import Target
from ktrio._client._tables import TableRow
from ktrio._model import resource_type
from ktrio.models.core_v1 import Pod, Service

PODS, SERVICES = (Target(resource_type(model), None, None, None) for model in (Pod, Service))
LONG = "ledger-" + "reconciliation-" * 3 + "5f6d8-7hq2m"
COLUMNS = [
    {
        "name": name,
        "type": "string",
        "format": "name" * (name == "Name"),
        "priority": int(name == "Node"),
    }
    for name in ("Name", "Ready", "Status", "Restarts", "Age", "Node")
]


def event(name, status="Running", restarts="0", type="ADDED", bare=False):
    cells = [name, "1/1" if status == "Running" else "0/1", status, restarts, "5d", "node-1"]
    row = {"metadata": {"name": name, "namespace": "payments-production"}}
    if not bare:
        row |= {"columns": COLUMNS, "cells": cells}
    return ktrio.Event(ktrio.EventType(type), ktrio.from_dict(TableRow, row), "1")


def board_of(*events, targets=(PODS,)):
    board = Board(targets, Layout.of(targets, labels=False, wide=False))
    for target in targets:
        for item in (*events, ktrio.Marker(ktrio.MarkerType.SYNCED, "1")):
            board.on_item(target, item, time.time())
    return board


def on_asyncio(test):
    @functools.wraps(test)
    def run():
        asyncio.run(test())

    return run


async def showing(pilot, condition):
    """The screen's lines, once they satisfy `condition`."""
    deadline = time.monotonic() + 30
    while True:
        lines = [strip.text.rstrip() for strip in pilot.app.screen._compositor.render_strips()]
        if condition(lines):
            return lines
        assert time.monotonic() < deadline, "\n".join(lines)
        await asyncio.sleep(0.02)


def has(text):
    return lambda lines: text in "\n".join(lines)


@on_asyncio
async def test_a_long_name_leaves_the_status_whole_at_each_size():
    board = board_of(event(LONG, "CrashLoopBackOff", "12 (2m30s ago)"))
    async with LiveApp(board).run_test(size=(80, 10)) as pilot:
        lines = await showing(pilot, has(f"pod/{LONG}"))  # whole, below the table
        assert lines[1].split() == ["NAMESPACE", "NAME", "READY", "STATUS", "RESTARTS", "AGE"]
        mark, _, name, *cells = lines[2].split()
        assert (mark, cells) == ("!", ["0/1", "CrashLoopBackOff", "12", "5d"])
        assert (name[:7], name[-11:]) == ("ledger-", "5f6d8-7hq2m")
        await pilot.resize_terminal(150, 10)
        await showing(pilot, has(f"{LONG}  0/1    CrashLoopBackOff  12 (2m3"))
        await pilot.resize_terminal(40, 6)
        await showing(pilot, lambda lines: len(lines) == 6 and "AGE" not in lines[1])
        await pilot.press(*["right"] * 4)
        await showing(pilot, lambda lines: lines[2].endswith("5d"))
        await pilot.resize_terminal(3, 2)
        await pilot.resize_terminal(80, 20)
        await pilot.press("enter")
        await showing(pilot, has("NODE: node-1"))
        await pilot.press("q")
    assert pilot.app.return_code == 0


@on_asyncio
async def test_two_thousand_objects_scroll_sort_and_filter():
    events = [event(f"web-{n}", restarts=str(n % 12)) for n in range(1999)]
    board = board_of(*events, event("[b]db", "OOMKilled", "100"))
    async with LiveApp(board).run_test(size=(80, 12)) as pilot:

        async def first_row_after(keys, name):
            await pilot.press(*keys)
            return await showing(pilot, lambda lines: name in lines[2].split())

        lines = await first_row_after([], "[b]db")
        assert lines[0].startswith("connected  2000 objects  1 in trouble")
        await first_row_after(["pagedown"], "web-7")
        await first_row_after(["end"], "web-1991")
        lines = await showing(pilot, has("2000/2000"))  # it may be painted after the rows
        assert (lines[1].split()[1], lines[-1].split()[0]) == ("NAME", "2000/2000")
        await pilot.press("up")
        board.on_item(PODS, event("a-new-one"), time.time())
        lines = await showing(pilot, has("2000/2001"))
        assert lines[-2].endswith("web-1997")  # the cursor stayed with its object
        lines = await first_row_after("SSr", "[b]db")
        assert "RESTARTS▼" in lines[1]
        assert lines[3].split()[-2] == "11"
        await first_row_after("r/web-123", "web-1236")
        await showing(pilot, has("1/11"))
        await pilot.press("q", "/", "enter")  # these are text while one types
        await showing(pilot, has("/web-123q/"))
        await first_row_after(["escape", "t"], "[b]db")
        await showing(pilot, has("1/1 "))
        await first_row_after("w", "node-1")


@on_asyncio
async def test_changes_are_marked_for_a_while_and_ages_go_on():
    board = board_of(event("changed"), event("gone"), event("same"), targets=(PODS, SERVICES))
    async with LiveApp(board).run_test(size=(100, 16)) as pilot:
        now = time.time()
        board.on_item(PODS, event("changed", "Error", "1 (5s ago)", "MODIFIED"), now + 600)
        board.on_item(PODS, event("gone", type="DELETED", bare=True), now + 600)
        board.on_item(PODS, event("new", "Pending"), now + 600)
        board.on_item(PODS, event("new", type="MODIFIED"), now + 600)
        lines = await showing(pilot, has("pod/new"))
        assert [line[:2] for line in lines[2:6]] == ["!*", " -", " +", "  "]
        assert "Running" in lines[3]  # as it was last seen
        assert (lines[6], lines[8].split()[1]) == ("", "service/changed")
        board.expire_marks(now + 600 + MARK_SECONDS)
        board.on_item(PODS, event("same", restarts="1 (5s ago)"), now - 3600)
        lines = await showing(pilot, has("1 (60m ago)"))
        assert lines[4].endswith("5d1h")
        assert [line[:2] for line in lines[2:6]] == ["! ", "  ", "  ", ""]


@on_asyncio
async def test_the_kind_is_shortened_before_the_name():
    events = event("checkout-7d9c6"), event("cart-7d9c6")
    async with LiveApp(board_of(*events, targets=(SERVICES, PODS))).run_test(size=(60, 9)) as pilot:
        lines = await showing(pilot, has("checkout"))
        assert [line.split()[1] for line in lines[2:4]] == ["se…/cart-7d9c6", "checkout-7d9c6"]


def test_an_object_made_anew_outlives_the_mark_of_its_deletion():
    board = board_of(event("a"))
    board.on_item(PODS, event("a", type="DELETED", bare=True), 0)
    board.on_item(PODS, event("a"), 1)
    board.expire_marks(100)
    assert board.counts() == (1, 0)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"READY": "1/1", "STATUS": "Running"}, False),
        ({"READY": "1/2", "STATUS": "Running"}, True),
        ({"READY": "0/1", "STATUS": "Completed"}, False),
        ({"READY": "0/0"}, False),
        ({"DESIRED": "3", "READY": "2"}, True),
        ({"STATUS": "NotReady,SchedulingDisabled"}, True),
        ({"STATUS": "Ready"}, False),
        ({"READY": "False"}, True),
        ({"READY": "True", "STATUS": "Applied revision: fix-error-page"}, False),
        ({"TYPE": "Warning"}, True),
        ({"NAME": "error-pages", "TYPE": "ClusterIP"}, False),
    ],
)
def test_trouble(cells, expected):
    assert in_trouble(cells) is expected


def test_ages_are_written_as_the_server_does():
    ages = {-5: "0s", 119: "119s", 120: "2m", 599: "9m59s", 10_799: "179m", 11_100: "3h5m"}
    ages |= {172_799: "47h", 176_400: "2d1h", 86_400 * 729: "729d", 86_400 * 731: "2y1d"}
    assert {seconds: format_age(seconds) for seconds in ages} == ages


@pytest.mark.parametrize("cells", [["9", "10 (1s ago)"], ["500Mi", "1Gi"], ["100s", "2m", "x"]])
def test_cells_sort_by_value(cells):
    assert all(sort_key(low) < sort_key(high) for low, high in pairwise(cells))
