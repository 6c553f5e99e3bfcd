"""A program's output on a terminal: its colours stay, and no other control has any effect."""

import re
from collections import deque

from ktrio._core import printable

# Every attribute of a "select graphic rendition" but 8, which makes text invisible.
_ATTRIBUTE = (
    r"(?:[345]8;5;\d{1,3}|[345]8;2(?:;\d{1,3}){3}|[345]8(?::\d{0,3}){2,5}|4:\d"
    r"|0?[0-79]?|2[1-9]|[34][0-79]|5[359]|9[0-7]|10[0-7])"
)
# tput puts a choice of character set before a reset, and gcc and grep an erasure after a colour.
_COLOUR = re.compile(
    rf"(?:\x1b\(B)?(\x1b\[(?>{_ATTRIBUTE};){{0,16}}{_ATTRIBUTE}m)(?:\x1b\[K)?", re.ASCII
)
_RESET = "\x1b[0m"
_IS_RESET = re.compile(r"\x1b\[0*m")
_TAB_SIZE = 8


class Colours:
    """One container's colours. They go on in its next line, and never reach another's."""

    def __init__(self, *, keep: bool) -> None:
        self._keep = keep
        self._in_force = deque[str](maxlen=8)

    def render(self, line: str) -> str:
        output, width = [*self._in_force], 0
        for index, part in enumerate(_COLOUR.split(line)):
            if index % 2 == 0:
                indent = width % _TAB_SIZE
                text = "\t".join(map(printable, part.split("\t")))
                output.append((" " * indent + text).expandtabs(_TAB_SIZE)[indent:])
                width += len(output[-1])
            elif self._keep:
                output.append(part)
                if _IS_RESET.fullmatch(part):
                    self._in_force.clear()
                    continue
                if part in self._in_force:
                    self._in_force.remove(part)
                self._in_force.append(part)
        return "".join(output) + (_RESET if self._in_force else "")

    @property
    def are_plain(self) -> bool:
        return not self._in_force
