"""Leader election on a Lease."""

from ktrio._election._election import lead
from ktrio._election._notices import (
    Deposed,
    Elected,
    ElectionNotice,
    ElectionStarted,
    ElectionStopped,
    Following,
    LeaseFailed,
)
from ktrio._election._terms import while_leading

__all__ = [
    "Deposed",
    "Elected",
    "ElectionNotice",
    "ElectionStarted",
    "ElectionStopped",
    "Following",
    "LeaseFailed",
    "lead",
    "while_leading",
]
