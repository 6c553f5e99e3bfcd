"""Restate the constraints that the server would ignore or get wrong, in ones that it gets right."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from ktrio._core import DNS_LABEL, DNS_NAME
from ktrio._model._leaves import JsonSchema

# Servers up to 1.34 do not enforce these formats, and 1.34 warns of them.
_NAMES = {
    "k8s-short-name": (f"^{DNS_LABEL}$", 63),
    "k8s-long-name": (f"^{DNS_NAME}$", 253),
}
_FLOAT32 = 3.4028234663852886e38
_RANGES = {"int32": (-(2**31), 2**31 - 1), "float": (-_FLOAT32, _FLOAT32)}
#: The largest float that an int64 can hold.
_LARGEST = 2**63 - 1024


def enforceable(
    constraints: Mapping[str, Any], *, is_integer: bool
) -> tuple[dict[str, Any], list[JsonSchema]]:
    """Constraints of the same meaning, and schemas that a value must meet as well."""
    stated = dict(constraints)
    more = _spell_out_format(stated)
    # To check a whole value, the server casts the constraint to an int64: 0.5 becomes 0, and a
    # huge bound overflows. A float of 2.0 counts as whole.
    for option in ("maximum", "exclusive_maximum"):
        if stated.get(option, 0) > _LARGEST:
            bound = _bound("maximum", stated.pop(option), is_exclusive=option != "maximum")
            more += [] if is_integer else [{"anyOf": [bound, {"maximum": _LARGEST}]}]
    for side, inward in (("minimum", 1), ("maximum", -1)):
        exclusive = stated.get(f"exclusive_{side}", 0)
        if exclusive % 1 and exclusive * inward < 0:  # it would refuse the nearest whole value
            stated[side] = math.nextafter(stated.pop(f"exclusive_{side}"), 0)
        inclusive = stated.get(side, 0)
        if inclusive % 1 and inclusive * inward > 0:  # it would let that value in
            more.append(_bound(side, math.trunc(inclusive), is_exclusive=True))
    if stated.get("multiple_of", 1) % 1:
        step = stated.pop("multiple_of")
        whole = {"multipleOf": Fraction(str(step)).numerator}
        more.append({"anyOf": [whole, {"multipleOf": step, "not": {"multipleOf": 1}}]})
    return stated, more


def _spell_out_format(stated: dict[str, Any]) -> list[JsonSchema]:
    if stated.get("format") in _RANGES:
        low, high = _RANGES[stated["format"]]
        for side, limit, inward in (("minimum", low, 1), ("maximum", high, -1)):
            own = stated.get(side, stated.get(f"exclusive_{side}"))
            if own is None or own * inward < limit * inward:
                stated.pop(f"exclusive_{side}", None)
                stated[side] = limit
    if stated.get("format") in _NAMES:
        pattern, longest = _NAMES[stated.pop("format")]
        stated["max_length"] = min(stated.get("max_length", longest), longest)
        if stated.setdefault("pattern", pattern) != pattern:
            return [{"pattern": pattern}]
    return []


def _bound(side: str, value: float, *, is_exclusive: bool) -> JsonSchema:
    return {side: value} | ({f"exclusive{side.capitalize()}": True} if is_exclusive else {})
