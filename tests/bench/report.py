"""Figures into Markdown, and the verdict on each target."""

import os
import platform
import re
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

_PACKAGES = ["ktrio", "trio", "lightkube", "kubernetes", "kubernetes_asyncio", "kr8s"]


def number(value):
    """Three significant digits, or all those before the point."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def ratio(top, bottom):
    # A tiny run can grow by no memory at all.
    return top / bottom if bottom > 0 else float("nan")


@dataclass
class Target:
    what: str
    value: float
    unit: str = "\N{MULTIPLICATION SIGN}"
    at_least: float | None = None
    at_most: float | None = None

    def cells(self):
        if self.at_least is not None:
            word, limit, met = "at least", self.at_least, self.value >= self.at_least
        else:
            word, limit, met = "at most", self.at_most, self.value <= self.at_most
        verdict = "met" if met else f"**missed** by {abs(self.value / limit - 1):.1%}"
        return [
            self.what,
            f"{word} {limit:.3g}{self.unit}",
            number(self.value) + self.unit,
            verdict,
        ]


@dataclass
class Table:
    title: str
    note: str
    header: list
    #: Floats are rounded for show.
    rows: list
    targets: list = field(default_factory=list)
    #: For the chart: by caption, a value for each client. Less is better.
    bars: dict = field(default_factory=dict)

    def markdown(self):
        parts = [f"### {self.title}", self.note, _grid(self.header, self.rows, "---:")]
        if self.targets:
            verdicts = [target.cells() for target in self.targets]
            parts.append(_grid(["Measure", "Target", "Measured", "Verdict"], verdicts, "---"))
        return "\n\n".join(parts)


def _grid(header, rows, alignment):
    def cell(value):
        if isinstance(value, str):
            return value
        return f"{value:,}" if isinstance(value, int) else number(value)

    lines = [header, ["---"] + [alignment] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)


def setting(rounds, load):
    """The hardware and the versions."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [f"{found.name} {found.version}" for name in _PACKAGES for found in _installed(name)]
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB, {platform.system()}; load average {load:.1f} at the start. "
        f"{platform.python_implementation()} {platform.python_version()}, {', '.join(versions)}. "
        f"Rounds: {rounds}, unless a row says otherwise."
    )


def _installed(name):
    return list(metadata.distributions(name=name))[:1]
