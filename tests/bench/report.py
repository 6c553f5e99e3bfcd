"""Figures into Markdown."""

import os
import platform
import re
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from tests.bench.figure import Figure, number

_PACKAGES = ["ktrio", "trio", "lightkube", "kubernetes", "kubernetes_asyncio", "kr8s"]
_PACKAGES += ["kubex", "kubesdk", "kopf"]


@dataclass
class Table:
    title: str
    note: str
    header: list
    #: Floats are rounded for show.
    rows: list
    #: For the chart: by caption, a value for each client. Less is better.
    bars: dict = field(default_factory=dict)

    def markdown(self):
        lines = [self.header, ["---"] + ["---:"] * (len(self.header) - 1), *self.rows]
        grid = "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)
        return f"### {self.title}\n\n{self.note}\n\n{grid}"


def _cell(value):
    if isinstance(value, str | Figure):
        return str(value)
    return f"{value:,}" if isinstance(value, int) else number(value)


def setting(rounds, load):
    """The hardware and the versions."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [f"{found.name} {found.version}" for name in _PACKAGES for found in _installed(name)]
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB, {platform.system()}; load average {load:.1f} at the start. "
        f"{platform.python_implementation()} {platform.python_version()}, {', '.join(versions)}. "
        f"Each figure is the median of {rounds} rounds, with the least and the most in brackets, "
        "unless its row says otherwise."
    )


def _installed(name):
    return list(metadata.distributions(name=name))[:1]
