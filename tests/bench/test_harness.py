"""The benchmark still runs. Its workers check every event; no time is looked at."""

import sys
from functools import partial
from xml.etree import ElementTree

import pytest

from tests.bench import docs, report
from tests.bench.__main__ import ROWS
from tests.bench.figure import Figure
from tests.bench.harness import Bench


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
@pytest.mark.needs_server(1, 30)
def test_every_row_runs_at_a_tiny_size(cluster, node_cluster, tmp_path):
    with Bench(rounds=1, shrink=100, peers=False) as bench:
        bench.cluster = cluster
        on_a_node = ("exec", "logs", "copy")
        rows = ROWS | {name: partial(ROWS[name], cluster=node_cluster) for name in on_a_node}
        tables = [row(bench) for row in rows.values()]
    assert tables[0].rows[0][:2] == ["ktrio", 25]

    page = tmp_path / "performance.md"
    page.write_text("before\n<!-- results -->\nSTALE\n<!-- /results -->\nafter\n")
    docs.write(tmp_path, report.setting(1, 0), tables)
    text = page.read_text(encoding="utf-8")
    assert text.startswith("before\n<!-- results -->\n")
    assert text.endswith("<!-- /results -->\nafter\n")
    assert "STALE" not in text
    assert text.count("\n### ") == len(ROWS)
    assert ElementTree.parse(tmp_path / "performance.svg").findall("{*}rect")


def test_figures_are_divided_round_by_round():
    assert str(Figure([10, 30, 20]) / Figure([5, 10, 5])) == "3.00 (2.00 to 4.00)"
