"""kubectl's JSONPath templates. A library evaluates the paths, once they are in standard form."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from jsonpath import JSONPathEnvironment, JSONPathError
from jsonpath.exceptions import JSONPathRecursionError

from ktrio._cli._arguments import UsageError
from ktrio._core import printable

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_ACTION = re.compile(rf"""\{{((?:{_QUOTED}|[^{{}}"'])*)\}}""")
# kubectl's field names run on past `/` and `-`, and past a dot that has a backslash.
_STEP = re.compile(
    rf"""(?P<literal>{_QUOTED}|(?<=[\s=<>-])\d+\.\d+)
    |(?P<dots>\.\.?)(?:(?P<name>(?:\\.|[^\s.,\[\]()*=!<>&|$@"'\\])+)|(?=\[))""",
    re.VERBOSE,
)
_STANDARD = JSONPathEnvironment(strict=True)


class Path:
    """Such as `.metadata.labels.app\\.kubernetes\\.io/name`."""

    def __init__(self, text: str) -> None:
        text = text.strip()
        self._from_root = text.startswith("$")
        steps = text[1:] if text.startswith(("$", "@")) else text
        if steps and not steps.startswith((".", "[")):
            steps = f".{steps}"
        try:
            # The value is wrapped in a list, since the library would parse a bare string as JSON.
            self._query = _STANDARD.compile("$[0]" + _STEP.sub(_standard, steps * (steps != ".")))
        except JSONPathError as error:
            raise UsageError(f"error parsing jsonpath {text}: {error.args[0]}") from None

    def find(self, current: Any, root: Any) -> list[Any]:
        try:
            return self._query.findall([root if self._from_root else current])
        except JSONPathRecursionError as error:  # its limit on `..`
            raise RecursionError from error


def _standard(step: re.Match[str]) -> str:
    if step["literal"]:
        return step["literal"].replace("\\.", ".")
    descend = ".." if step["dots"] == ".." else ""
    name = step["name"] and re.sub(r"\\(.)", r"\1", step["name"])
    return descend + (f"[{json.dumps(name)}]" if name else "")


class _Range(NamedTuple):
    path: Path
    body: "list[str | Path | _Range]"


class Template:
    """Text with `{PATH}`, `{"literal"}` and `{range PATH}...{end}` in it."""

    def __init__(self, text: str) -> None:
        self._parts: list[str | Path | _Range] = []
        stack = [self._parts]
        for index, piece in enumerate(_ACTION.split(text)):
            action = piece.strip()
            if index % 2 == 0:
                if "{" in piece:
                    raise UsageError(f"error parsing jsonpath {text}: unclosed action")
                stack[-1].append(piece)
            elif re.fullmatch(_QUOTED, action):
                stack[-1].append(_unquote(action))
            elif action.startswith("range "):
                stack[-1].append(loop := _Range(Path(action.removeprefix("range ")), []))
                stack.append(loop.body)
            elif action != "end":
                stack[-1].append(Path(action))
            elif stack.pop() is self._parts:
                raise UsageError(f"error parsing jsonpath {text}: an end has no range")

    def render(self, root: Any) -> str:
        return "".join(_render(self._parts, root, root))


def _unquote(literal: str) -> str:
    try:
        return str(json.loads(literal if literal[0] == '"' else f'"{literal[1:-1]}"', strict=False))
    except ValueError:
        raise UsageError(f"error parsing jsonpath: {literal} is not a valid string") from None


def _render(parts: list[str | Path | _Range], current: Any, root: Any) -> Iterator[str]:
    for part in parts:
        if isinstance(part, str):
            yield part
        elif isinstance(part, Path):
            yield " ".join(map(show, part.find(current, root)))
        else:
            for item in part.path.find(current, root):
                yield from _render(part.body, item, root)


def show(value: Any) -> str:
    """A string as it is, and anything else as kubectl's JSON. It is printable."""
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return printable(value)
