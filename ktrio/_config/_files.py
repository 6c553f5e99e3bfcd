"""Read kubeconfig files and merge them, remembering where each entry came from."""

import base64
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeVar

import attrs

from ktrio._core import ConfigError, DecodeError, iter_documents, printable

T = TypeVar("T")

MAX_KUBECONFIG_BYTES = 16 << 20
_MAX_NAMES_SHOWN = 30
_TYPE_NAMES = {
    str: "text",
    bool: "true or false",
    int: "a number",
    float: "a number",
    list: "a list",
    dict: "a mapping",
}


@attrs.frozen
class Section:
    """A mapping in a kubeconfig. Null reads as absent, and errors name a key, never its value."""

    values: dict[str, Any] = attrs.field(repr=False)
    file: str
    label: str = ""

    @property
    def where(self) -> str:
        return printable(f"{self.file}: {self.label}" if self.label else self.file)

    def error(self, cause: str) -> ConfigError:
        return ConfigError(f"{self.where}: {printable(cause)}")

    def _checked(self, key: str, value: Any, kind: type[T]) -> T:
        if value is None:
            return kind()
        if isinstance(value, kind):
            return value
        hint = ""
        if kind is str and not isinstance(value, list | dict):
            hint = "; put it in quotes"
        elif kind is bool and isinstance(value, str):
            hint = "; write it without quotes"
        raise self.error(f"{key} must be {_TYPE_NAMES[kind]}, not {_TYPE_NAMES[type(value)]}{hint}")

    def _child(self, label: str, value: Any) -> "Section":
        values = self._checked(label, value, dict)
        return Section(values, self.file, f"{self.label}: {label}" if self.label else label)

    def text(self, key: str) -> str:
        return self._checked(key, self.values.get(key), str)

    def flag(self, key: str) -> bool:
        return self._checked(key, self.values.get(key), bool)

    def texts(self, key: str) -> list[str]:
        items = self._checked(key, self.values.get(key), list)
        return [self._checked(f"{key}[{i}]", item, str) for i, item in enumerate(items)]

    def section(self, key: str) -> "Section":
        return self._child(key, self.values.get(key))

    def sections(self, key: str) -> list["Section"]:
        items = self._checked(key, self.values.get(key), list)
        return [self._child(f"{key}[{i}]", item) for i, item in enumerate(items) if item]

    def path(self, key: str) -> str | None:
        """A path, which is relative to the file that it stands in."""
        if not (path := self.text(key)):
            return None
        return os.path.abspath(os.path.join(os.path.dirname(self.file), path))

    def data(self, key: str) -> bytes:
        text = self.text(key)
        if text in ("DATA+OMITTED", "REDACTED"):  # both happen to be valid base64
            raise self.error(f"{key} was left out; export it with `kubectl config view --raw`")
        with suppress(ValueError):
            return base64.b64decode("".join(text.split()), validate=True)
        raise self.error(f"{key} is not base64" + ("; encode the PEM text" * ("-----" in text)))


class Kubeconfig:
    """Several files as one: the first to set a value or to name an entry wins, whole."""

    def __init__(self, files: Iterable[Section]) -> None:
        self.files = list(files)
        self.current_context = ""
        self._entries: dict[str, dict[str, Section]] = {"cluster": {}, "user": {}, "context": {}}
        for file in self.files:
            self.current_context = self.current_context or file.text("current-context")
            for kind, entries in self._entries.items():
                self._entries[kind] = _named_entries(file, kind) | entries

    @property
    def where(self) -> str:
        return printable(", ".join(file.file for file in self.files))

    def entries(self, kind: str) -> list[tuple[str, Section]]:
        """The entries of a kind, in order of name."""
        return sorted(self._entries[kind].items(), key=lambda entry: entry[0])

    def names(self, kind: str) -> str:
        """The entries of a kind, worded for an error."""
        names = sorted(self._entries[kind])
        shown = ", ".join(map(repr, names[:_MAX_NAMES_SHOWN]))
        more = f" and {len(names) - _MAX_NAMES_SHOWN} more" * (len(names) > _MAX_NAMES_SHOWN)
        return f"the {kind}s are {shown}{more}" if names else f"there are no {kind}s"

    @property
    def no_context(self) -> str:
        """The error's text for when no context is chosen."""
        cause = "no current-context is set and no context was chosen"
        return f"{self.where}: {cause}; {self.names('context')}"

    def has(self, kind: str, name: str) -> bool:
        return name in self._entries[kind]

    def entry(self, kind: str, name: str, wanted_by: str) -> Section:
        if not self.has(kind, name):
            raise ConfigError(f"{wanted_by}: no {kind} is named {name!r}; {self.names(kind)}")
        return self._entries[kind][name]


def _named_entries(file: Section, kind: str) -> dict[str, Section]:
    entries: dict[str, Section] = {}
    for item in file.sections(f"{kind}s"):
        name = item.text("name")
        if name in entries:
            raise file.error(f"two {kind}s are named {name!r}")
        entries[name] = Section(item.section(kind).values, file.file, f"{kind} {name!r}")
    return entries


def read_file(path: str) -> Section | None:
    """The top of a kubeconfig, or `None` if there is no such file."""
    top = Section({}, path)
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_KUBECONFIG_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise top.error(f"cannot be read: {error.strerror}") from error
    return parse(data, path)


def parse(data: bytes | str, path: str) -> Section:
    """The top of a kubeconfig. `path` says in errors where it came from."""
    top = Section({}, path)
    if len(data) > MAX_KUBECONFIG_BYTES:
        raise top.error(f"larger than the limit of {MAX_KUBECONFIG_BYTES >> 20} MiB")
    try:
        document = next(iter_documents(data, path), None)
    except DecodeError as error:
        raise ConfigError(str(error)) from None
    if document is None:
        return top
    if not isinstance(document, dict):
        raise top.error(f"not a kubeconfig: it holds {_TYPE_NAMES[type(document)]}, not a mapping")
    top = Section(document, path)
    if top.text("kind") not in ("", "Config"):
        raise top.error("not a kubeconfig: its kind is not Config")
    return top
