"""Leader election on a Lease."""

from ktrio._election._election import Timings, lead, lead_if_unchanged
from ktrio._election._lease import LeaseLock
from ktrio._election._notices import (
    Deposed,
    Elected,
    ElectionNotice,
    ElectionStarted,
    ElectionStopped,
    Following,
    LeaseFailed,
)
from ktrio._election._terms import Term, outside_terms, while_leading

__all__ = [
    "Deposed",
    "Elected",
    "ElectionNotice",
    "ElectionStarted",
    "ElectionStopped",
    "Following",
    "LeaseFailed",
    "LeaseLock",
    "Term",
    "Timings",
    "lead",
    "lead_if_unchanged",
    "outside_terms",
    "while_leading",
]
