"""Write the function that makes one class's model from its row, as attrs writes a constructor.

A loop over a class's fields would cost more than the work in it, for each of a pod's 60 parts.
Most fields are absent, so a model starts as a copy of a blank one. Field names reach the source
only through `repr`.
"""

from collections.abc import Callable
from typing import Any

from ktrio._model._state import Node, new_instance, set_state

Build = Callable[[Any, Node], Any]


class Builder:
    """Each method says what to make of a field's `value`, where the row has one.

    Without an `absent` value, the field makes its own when it is read.
    """

    def __init__(self, cls: type, *, whole: bool) -> None:
        #: The names of the row's attributes, in the order of the calls.
        self.columns: list[str] = []
        self._lines: list[str] = []
        self._blank: dict[str, Any] = {"_node": None, "_whole": whole}
        self._scope: dict[str, Any] = {
            "cls": cls,
            "blank": self._blank,
            "Node": Node,
            "new_instance": new_instance,
            "set_state": set_state,
        }

    def _refer(self, value: object) -> str:
        name = f"value_{len(self._scope)}"
        self._scope[name] = value
        return name

    def _add(self, name: str, *lines: str, result: str = "value") -> None:
        self.columns.append(f"column_{len(self.columns)}")
        self._lines += [
            f"if row.{self.columns[-1]} is not None:",
            f"    value = row.{self.columns[-1]}",
            *(f"    {line}" for line in lines),
            f"    values[{name!r}] = {result}",
        ]

    def absent(self, name: str, value: object) -> None:
        """All models share it, so it must be immutable."""
        self._blank[name] = value

    def plain(self, name: str) -> None:
        self._add(name)

    def model(self, name: str, wire: str, build: Build) -> None:
        """A row, to be built."""
        self._add(name, result=f"{self._refer(build)}(value, Node(None, {wire!r}, node, reads))")

    def models(self, name: str, wire: str, build: Build) -> None:
        """A list of rows, each to be built."""
        self._add(
            name,
            f"parent, index = Node(None, {wire!r}, node, reads), 0",
            "for part in value:",
            f"    value[index] = {self._refer(build)}(part, Node(None, index, parent, reads))",
            "    index += 1",
        )

    def mapping(self, name: str, convert: Callable[[Any], Any]) -> None:
        """A dict, each of whose values is to be converted."""
        self._add(name, f"for key in value: value[key] = {self._refer(convert)}(value[key])")

    def single_read(self, name: str, read: Callable[[Any, Node], Any]) -> None:
        """Bytes, for the field's own reader."""
        self._add(name, result=f"{self._refer(read)}(value, node)")

    def compile(self) -> Build:
        body = [
            "values, reads = blank.copy(), node.reads",
            'values["_node"] = node',
            *self._lines,
            "model = new_instance(cls)",
            "set_state(model, values)",
            "return model",
        ]
        source = "\n    ".join(["def build(row, node):", *body])
        exec(compile(source, f"<builder of {self._scope['cls'].__name__}>", "exec"), self._scope)
        build: Build = self._scope["build"]
        return build
