"""Slows down an object whose calls keep causing the next one. No I/O."""

import math

import msgspec

#: So many calls may wake themselves in a burst, and after that one in each interval.
_BURST, _INTERVAL = 20, 1.0
_WARNING_INTERVAL = 600.0


class Spin(msgspec.Struct):
    """A token bucket for one object."""

    #: When it will be full again.
    refilled: float = -math.inf
    warned_at: float = -math.inf
    #: Whether the last call has been counted.
    counted: bool = False
    #: A digest of what the last counted call wrote, and whether the one before wrote the same.
    wrote: int | None = None
    repeats: bool = False

    def count(self, now: float, wrote: int | None) -> bool:
        """The last call woke its own object. Returns whether it is time for a warning."""
        if self.counted:
            return False
        self.wrote, self.repeats = wrote, wrote is not None and wrote == self.wrote
        self.counted, self.refilled = True, max(self.refilled, now) + _INTERVAL
        if self.wait(now) <= 0 or now < self.warned_at + _WARNING_INTERVAL:
            return False
        self.warned_at = now
        return True

    def wait(self, now: float) -> float:
        return self.refilled - _BURST * _INTERVAL - now

    def next_call(self) -> None:
        # A sound call that writes is followed by one that does not, however busy its object is.
        # So is one whose write another program keeps undoing, but that writes the same each time.
        if not (self.counted or self.repeats):
            self.refilled -= 2 * _INTERVAL
        self.counted = False
