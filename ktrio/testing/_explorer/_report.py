"""What an exploration found, for programs and for people."""

import shutil
import sys
from collections.abc import Mapping, Sequence

import attrs

from ktrio._core import printable

#: How many other plans of a failure are spelled out.
_MAX_PLANS = 3


@attrs.frozen(kw_only=True)
class Failure:
    """One way in which the operator ends differently."""

    plan: str
    """What went wrong, as text that `replay=` takes."""
    where: str
    """The `file:line` in your code: of the write that the plan struck, or else of the last one to
    an object that differs. Those of its callers follow."""
    difference: str
    """How the end differs, with a line for each field or object. Secrets are hidden."""
    also: Sequence[str] = ()
    """Other plans that seem to have the same cause."""

    def __str__(self) -> str:
        lines = [f"at {self.where}", *self.difference.splitlines()]
        if self.also:
            more = len(self.also) - _MAX_PLANS
            lines.append(
                "also: " + "; ".join(self.also[:_MAX_PLANS]) + f"; {more} more" * (more > 0)
            )
        return "\n    ".join([self.plan, *lines, f"replay={self.plan!r}"])


@attrs.frozen(kw_only=True)
class Report:
    """What `explore` did."""

    trials: int
    """How often the workload was run."""
    rules: list[dict[str, list[str]]]
    """The least RBAC that all trials needed, as the rules of a ClusterRole."""
    skipped: Mapping[str, str]
    """The plans that prove nothing, each with the reason: it could not be carried out, or it
    failed once and then passed."""
    masked: Sequence[str]
    """The fields that differ between undisturbed runs, so that their values were not compared."""

    def __str__(self) -> str:
        lines = [printable(f"skipped {plan!r}: {why}") for plan, why in self.skipped.items()]
        return "\n".join([f"{self.trials} trials", *lines])


class Diverged(AssertionError):
    """A trial of `explore` ended differently from the undisturbed runs, or did not end well."""

    def __init__(self, failures: Sequence[Failure], report: Report) -> None:
        super().__init__(failures, report)
        self.failures = list(failures)
        """One for each cause."""
        self.report = report
        """What was tried."""

    def __repr__(self) -> str:
        return f"<Diverged: {'; '.join(failure.plan for failure in self.failures)}>"

    def __str__(self) -> str:
        count = f"{len(self.failures)} failure{'s' * (len(self.failures) != 1)}"
        summary, _, skipped = str(self.report).partition("\n")
        return "\n\n".join([f"{count} in {summary}", *map(str, self.failures), skipped]).rstrip()


def show_progress(text: str) -> None:
    """On a terminal, in place of the last. An empty text erases that."""
    if sys.stderr.isatty():
        sys.stderr.write(f"\r\x1b[K{printable(text)[: shutil.get_terminal_size().columns - 1]}")
        sys.stderr.flush()
