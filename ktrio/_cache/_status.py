"""Read what an object's status says, whatever its kind and whoever wrote it. No I/O."""

import enum
from typing import Any

import attrs

from ktrio._core import printable
from ktrio.models import Resource, to_dict

_MAX_REASON = 1000


class State(enum.Enum):
    READY = enum.auto()
    IN_PROGRESS = enum.auto()
    #: Waiting is useless until somebody changes something.
    FAILED = enum.auto()


def _one_line(text: str) -> str:
    return printable(" ".join(text.split())[:_MAX_REASON])


@attrs.frozen
class Verdict:
    state: State
    #: One line that is safe to show, and reads on from the object's name: "is being deleted".
    reason: str = attrs.field(converter=_one_line)


READY = Verdict(State.READY, "is ready")


def in_progress(*parts: object) -> Verdict:
    return Verdict(State.IN_PROGRESS, ": ".join(str(part) for part in parts if part))


def failed(*parts: object) -> Verdict:
    return Verdict(State.FAILED, ": ".join(str(part) for part in parts if part))


class Part:
    """A JSON mapping. A custom status may hold anything, so a value of a wrong type is absent."""

    def __init__(self, values: object) -> None:
        self._values: dict[str, Any] = values if isinstance(values, dict) else {}

    def __bool__(self) -> bool:
        return bool(self._values)

    @property
    def has_values(self) -> bool:
        return any(value not in (None, [], {}) for value in self._values.values())

    def part(self, key: str) -> "Part":
        return Part(self._values.get(key))

    def parts(self, key: str) -> list["Part"]:
        items = self._values.get(key)
        return [Part(item) for item in items] if isinstance(items, list) else []

    def text(self, key: str) -> str:
        value = self._values.get(key)
        return str(value) if isinstance(value, str | int) else ""

    def number(self, key: str, default: int = 0) -> int:
        """Digits in a string count too: Argo Rollouts writes its observedGeneration so."""
        text = self.text(key)
        return int(text) if text.removeprefix("-").isdecimal() and len(text) < 20 else default

    def says(self, key: str, word: str) -> bool:
        """In any letter case, as for `kubectl wait`. JSON's `true` says "True"."""
        return key in self._values and self.text(key).lower() == word.lower()

    @property
    def why(self) -> str:
        """Its reason and its message."""
        return ": ".join(filter(None, [self.text("reason"), self.text("message")]))


class Report:
    """An object, as far as it tells how it is doing."""

    def __init__(self, obj: Resource) -> None:
        whole = Part(to_dict(obj))
        self.kind = whole.text("kind")
        if self.kind == "PartialObjectMetadata":
            raise ValueError("a metadata_only() collection has no status to wait for")
        self.api_version = whole.text("apiVersion")
        self.spec, self.status = whole.part("spec"), whole.part("status")
        self.conditions = self.status.parts("conditions")
        metadata = whole.part("metadata")
        self.generation = metadata.number("generation")
        self.terminating = bool(metadata.text("deletionTimestamp"))
        self._metadata = metadata

    @property
    def has_status(self) -> bool:
        """Whether anyone has reported. A CRD's defaults make a status too, which nobody owns."""
        owned = [entry.part("fieldsV1") for entry in self._metadata.parts("managedFields")]
        is_written = not owned or any(fields.part("f:status") for fields in owned)
        return bool(self.conditions) or (is_written and self.status.has_values)

    def is_a(self, group: str, kind: str) -> bool:
        """Other groups have a Service or a Job too. An object made by hand may name no group."""
        in_group = not self.api_version or self.api_version.rpartition("/")[0] == group
        return in_group and self.kind == kind

    def condition(self, type: str) -> Part:
        return next((entry for entry in self.conditions if entry.says("type", type)), Part(None))

    def is_true(self, type: str) -> bool:
        return self.condition(type).says("status", "True")

    def lag(self, condition: Part | None = None, *, required: bool = False) -> Verdict | None:
        """A verdict if the status, or this condition of it, describes another generation.

        Not every controller records which one it saw, so only with `required` is silence a lag.
        """
        observed = self.status.number("observedGeneration", 0 if required else self.generation)
        if condition is not None:
            observed = condition.number("observedGeneration") or observed  # Go's 0 is "not set"
        # Not "is before": an object from a backup starts at 1 again, with its old status.
        if self.generation and observed != self.generation:
            return in_progress(f"has no status for its generation {self.generation} yet")
        return None


def describe(obj: Resource) -> str:
    """`Job shop/migrate`."""
    path = "/".join(filter(None, [obj.metadata.namespace, obj.metadata.name]))
    return printable(f"{obj.kind} {path}")
