"""What several undisturbed runs agree on, and where another run departs from that. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ktrio.testing._explorer._state import RESULT, Path, Secret, State

_MAX_VALUE = 80


class Difference(NamedTuple):
    #: What it is about. Failures that agree in this are taken to have one cause.
    path: Path
    text: str


class Norm:
    """A name or key that not all runs have counts as `*`. Of a value on which they disagree, only
    its presence is compared, and not even that if they disagree on it.
    """

    def __init__(self, states: Sequence[State]) -> None:
        self._stable: set[Path] = set()
        #: The paths below which names or keys vary.
        self._loose: set[Path] = set()
        for depth in range(2, max((len(p) for state in states for p in state), default=0) + 1):
            seen = [
                {(*self.general(p[: depth - 1]), p[depth - 1]) for p in state if len(p) >= depth}
                for state in states
            ]
            self._stable |= set.intersection(*seen)
            self._loose |= {path[:-1] for path in set.union(*seen) - self._stable}
        self._states = [self._general_state(state) for state in states]

    def general(self, path: Path) -> Path:
        result = path[:1]
        for step in path[1:]:
            varies = result in self._loose and (*result, step) not in self._stable
            result = (*result, "*" if varies else step)
        return result

    def _general_state(self, state: State) -> State:
        general = defaultdict[Path, list[str]](list)
        for path, values in state.items():
            general[self.general(path)] += values
        return {path: sorted(values) for path, values in general.items()}

    def masked(self) -> dict[Path, list[list[str]]]:
        """What the runs disagree on, with the values of each."""
        paths = sorted({path for state in self._states for path in state})
        values = {path: [state.get(path, []) for state in self._states] for path in paths}
        return {path: each for path, each in values.items() if each.count(each[0]) < len(each)}

    def differences(self, state: State, *, verb: str = "is") -> Iterator[Difference]:
        state = self._general_state(state)
        told: set[Path] = set()
        for path in sorted({*state, *self._states[0]}):
            found, usual = state.get(path, []), [each.get(path, []) for each in self._states]
            if path[:2] in told or any(len(each) != len(usual[0]) for each in usual):
                continue
            expected, agree = usual[0], all(each == usual[0] for each in usual)
            if found == expected or (not agree and len(found) == len(expected)):
                continue
            if len(path) == 2 and path != RESULT:
                told.add(path)
                yield Difference(path, f"{spelled(path)} {_count(len(found), len(expected))}")
            else:
                hide = any(isinstance(value, Secret) for value in found + expected)
                ours, theirs = _show(found, hide), _show(expected, hide)
                change = "differs (hidden)" if ours == theirs else f"{verb} {ours}, not {theirs}"
                yield Difference(path, f"{spelled(path)} {change}")

    def remade(
        self, lives: Mapping[Path, int], usual: Sequence[Mapping[Path, int]], state: State
    ) -> Iterator[Difference]:
        """`lives` says how many objects have had each name."""

        def general(counts: Mapping[Path, int]) -> Counter[Path]:
            return Counter(self.general(path) for path in Counter(counts).elements())

        state = self._general_state(state)
        for path, count in general(lives).items():
            most = max(general(each)[path] for each in usual)
            if count > max(most, len(state.get(path, ())), 1):
                text = f"was deleted and made again: it was made {count} times, not {most}"
                yield Difference((*path, "uid"), f"{spelled(path)} {text}")


def spelled(path: Path) -> str:
    return f"{' '.join(path[:2])}: {'.'.join(path[2:])}".removesuffix(": ")


def changes(before: State, after: State) -> list[Difference]:
    return list(Norm([before]).differences(after, verb="became"))


def _count(found: int, expected: int) -> str:
    if not found:
        return "is missing"
    return f"exists {found} times, not {expected}" if expected else "exists, and should not"


def _show(values: list[str], hide: bool) -> str:
    text = ", ".join("***" if hide else value for value in values) or "absent"
    return text if len(text) <= _MAX_VALUE else f"{text[:_MAX_VALUE]}..."
