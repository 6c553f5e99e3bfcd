"""Label and field selector terms. A value from the caller can never become a second term."""

import re
from collections.abc import Iterable, Mapping
from types import EllipsisType
from typing import Any

from ktrio._core._checks import describe_type
from ktrio._core._dns import DNS_NAME

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:{DNS_NAME}/)?{_NAME}"
_VALUE = rf"(?:{_NAME})?"
_TERM = (
    rf"! ?{_KEY}"
    rf"|{_KEY}(?: ?(?:==?|!=) ?{_VALUE}"
    rf"| ?[<>] ?[0-9]+"
    rf"| (?:in|notin) ?\((?: ?{_NAME})? ?(?:,(?: ?{_NAME})? ?)*\))?"
)
_NAME_RULE = "up to 63 letters, digits, '.', '_' and '-', with a letter or digit at both ends"
_FIELD = r"[A-Za-z0-9_./-]+"


def label_term(key: str, value: str | EllipsisType) -> str:
    """`key=value`, or `key` alone. Labels have no escaping, so the only defence is to refuse."""
    if not isinstance(key, str) or not re.fullmatch(_KEY, key):
        raise ValueError(f"{key!r} is not a label key: an optional 'dns.name/', then {_NAME_RULE}")
    if value is ...:
        return key
    if not isinstance(value, str) or not re.fullmatch(_VALUE, value):
        raise ValueError(f"{value!r} is not a label value: a string of {_NAME_RULE}")
    return f"{key}={value}"


def label_terms(selector: str | Mapping[str, Any]) -> list[str]:
    """The checked terms of kubectl's syntax, of a dict of labels, or of a LabelSelector's dict."""
    if isinstance(selector, str):
        return _text_terms(selector)
    if not isinstance(selector, Mapping):
        raise ValueError(
            f"a selector is a string, a dict or a LabelSelector, not {describe_type(selector)}"
        )
    labels = selector
    expressions: object = []
    structured = not any(isinstance(value, str) for value in selector.values())
    if structured and selector.keys() <= {"matchLabels", "matchExpressions"}:
        labels = selector.get("matchLabels") or {}
        expressions = selector.get("matchExpressions") or []
    if not isinstance(labels, Mapping) or not isinstance(expressions, list | tuple):
        raise ValueError("a selector's matchLabels is a dict, and its matchExpressions a list")
    return [*(label_term(*label) for label in labels.items()), *map(_expression_term, expressions)]


def _expression_term(expression: Any) -> str:
    match expression:
        case {"key": key, "operator": "In" | "NotIn" as operator, "values": [_, *_] as values}:
            for value in values:
                label_term(key, value)
            return f"{key} {operator.lower()} ({','.join(sorted(values))})"
        case {"key": key, "operator": "Exists" | "DoesNotExist" as operator, **rest}:
            if not rest.get("values"):
                return ("" if operator == "Exists" else "!") + label_term(key, ...)
    raise ValueError(
        f"{expression!r} in matchExpressions needs a key and an operator: "
        "In or NotIn with values, or Exists or DoesNotExist without"
    )


def _text_terms(selector: str) -> list[str]:
    if not selector.strip():
        raise ValueError("the label selector is empty, and would match everything")
    # A comma inside parentheses separates values, not terms.
    terms = [" ".join(term.split()) for term in re.split(r",(?![^()]*\))", selector)]
    for term in terms:
        if not re.fullmatch(_TERM, term):
            raise ValueError(
                f"{term!r} in the label selector {selector!r} is not one of: key, !key, "
                "key=value, key!=value, key in (a,b), key notin (a,b), key>1, key<1"
            )
    return terms


def labels_match(terms: Iterable[str], labels: Mapping[str, str]) -> bool:
    """As the server would decide, for checked terms."""
    return all(_label_matches(term, labels) for term in terms)


def _label_matches(term: str, labels: Mapping[str, str]) -> bool:
    match = re.fullmatch(r"(! ?)?([\w./-]+) ?(==?|!=|[<>]|in|notin|) ?\(?(.*?)\)?", term)
    assert match is not None
    absent, key, operator, operand = match.groups()
    value = labels.get(key)
    if not operator:
        return (value is None) == bool(absent)
    if operator in "<>":
        if value is None or not value.isdecimal():
            return False
        return int(value) < int(operand) if operator == "<" else int(value) > int(operand)
    return (value in operand.replace(" ", "").split(",")) != (operator in ("!=", "notin"))


def field_term(field: str, value: str, *, negate: bool = False) -> str:
    """`field=value` or `field!=value`, with the value escaped."""
    if not re.fullmatch(_FIELD, field):
        raise ValueError(f"{field!r} is not a field path such as 'spec.nodeName'")
    if not isinstance(value, str):
        raise ValueError(f"the value for the field {field} must be a string, not {value!r}")
    return field + ("!=" if negate else "=") + re.sub(r"[\\,=]", r"\\\g<0>", value)


def parse_field_selector(selector: str) -> list[tuple[str, str, bool]]:
    """Split kubectl's `--field-selector` syntax into (field, value, negate)."""
    terms = []
    for term in re.findall(r"(?:\\.?|[^\\,])+", selector, re.DOTALL):
        match = re.fullmatch(rf"({_FIELD})(!=|==?)((?:\\[\\,=]|[^\\=])*)", term)
        if match is None:
            raise ValueError(f"{term!r} in the field selector is not field=value or field!=value")
        field, operator, value = match.groups()
        terms.append((field, re.sub(r"\\(.)", r"\1", value), operator == "!="))
    return terms
