"""CEL rules and printer columns, as a class states them."""

from collections.abc import Iterable
from typing import Any, Literal, TypeVar

import attrs

from ktrio._core import check_type, describe_type
from ktrio._model._types import camel_case

T = TypeVar("T")

_REASONS = ("FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate")


@attrs.frozen
class Rule:
    """A CEL expression that the server checks, and what it says of an object that fails it.

    In `rule`, `self` is the value and `oldSelf` the one before an update. Fields go by their wire
    names. `message` is one line for the user, and `message_expression` is CEL that makes one.
    `reason` is the cause that programs see, such as `"FieldValueForbidden"`. `field_path`, such as
    `".size"`, names the field to blame. A rule that uses `oldSelf` is skipped where there is no old
    value, unless `optional_old_self` makes it a CEL optional.
    """

    rule: str
    """The CEL expression, which must be true."""
    message: str | None = attrs.field(default=None, kw_only=True)
    """One line for whoever wrote an object that fails the rule."""
    message_expression: str | None = attrs.field(default=None, kw_only=True)
    """CEL that makes the message. Needs Kubernetes 1.27."""
    reason: str | None = attrs.field(default=None, kw_only=True)
    """The cause that programs see, such as `"FieldValueForbidden"`. Needs Kubernetes 1.28."""
    field_path: str | None = attrs.field(default=None, kw_only=True)
    """The field to blame, such as `".size"`. Needs Kubernetes 1.28."""
    optional_old_self: bool = attrs.field(default=False, kw_only=True)
    """Run the rule where there is no old value too. Needs Kubernetes 1.30."""

    def __attrs_post_init__(self) -> None:
        check_text("rule", self.rule)
        for option in ("message", "message_expression", "field_path"):
            if getattr(self, option) is not None:
                check_text(option, getattr(self, option))
        check_choice("reason", self.reason, _REASONS)
        check_type("optional_old_self", self.optional_old_self, bool)
        if self.message and "\n" in self.message.strip():
            raise ValueError("the message of a rule must be one line")
        if "\n" in self.rule.strip() and not (self.message or self.message_expression):
            raise ValueError("a rule of several lines needs a message: use Rule(..., message=)")


@attrs.frozen
class Column:
    """A column of `kubectl get`, with the heading `name`.

    Among a kind's `columns=`, it needs the JSONPath `path` of its value, and has the `type`
    `"string"` unless you state another. A `"date"` is shown as an age. As a field's `column=`, it
    takes its path, type and `description` from the field. A `wide` one shows only with `-o wide`.
    """

    name: str
    """The heading."""
    path: str | None = attrs.field(default=None, kw_only=True)
    """The JSONPath of the value, such as `".spec.size"`."""
    type: Literal["string", "integer", "number", "boolean", "date"] | None = attrs.field(
        default=None, kw_only=True
    )
    """How the value is shown. A `"date"` is shown as an age."""
    description: str | None = attrs.field(default=None, kw_only=True)
    """What the column means."""
    wide: bool = attrs.field(default=False, kw_only=True)
    """Whether it shows only with `-o wide`."""

    def __attrs_post_init__(self) -> None:
        check_text("the name of a column", self.name)
        check_type("path", self.path, str, optional=True)
        if self.path is not None and not self.path.startswith("."):
            raise ValueError(f"path must be a JSONPath such as '.spec.size', not {self.path!r}")
        check_choice("type", self.type, ("string", "integer", "number", "boolean", "date"))
        check_type("description", self.description, str, optional=True)
        check_type("wide", self.wide, bool)


def check_text(option: str, text: object) -> None:
    check_type(option, text, str)
    if not str(text).strip():
        raise ValueError(f"{option} cannot be empty")


def check_choice(option: str, value: object, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise ValueError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def as_tuple(option: str, values: Iterable[T], kind: Any, noun: str) -> tuple[T, ...]:
    """`values`, each of which must be a `kind`. A string would otherwise pass as its letters."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"{option} is a list of {noun}, not {describe_type(values)}")
    values = tuple(values)
    for value in values:
        if not isinstance(value, kind):
            raise ValueError(f"{option} is a list of {noun}, and cannot hold {value!r}")
    return values


def as_rules(rules: Iterable[str | Rule]) -> tuple[Rule, ...]:
    stated = as_tuple("rules", rules, str | Rule, "CEL expressions or Rules")
    return tuple(Rule(rule) if isinstance(rule, str) else rule for rule in stated)


def rules_json(rules: Iterable[Rule]) -> list[dict[str, Any]]:
    return [
        {camel_case(name): value for name, value in attrs.asdict(rule).items() if value}
        for rule in rules
    ]
