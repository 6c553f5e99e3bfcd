"""The memory channel between a supervisor and its consumer."""

from time import perf_counter

import trio

from ktrio._watch._events import Marker
from ktrio._watch._position import Change

# A scheduler turn costs a third as much as all else in an event. So a loop over waiting events
# lets other tasks run after this many of them, or this much real time, and not after each one.
_MAX_STREAK = 16
_MAX_STREAK_SECONDS = 0.001


class Buffer:
    """Once it is full, the sender waits until it is empty.

    Waking the sender for each free place would cost it a task switch for every event.
    """

    def __init__(self, size: int) -> None:
        self.sender, self.receiver = trio.open_memory_channel[Change | Marker](size)
        self._emptied = trio.Event()
        self._streak, self._streak_ends = 0, 0.0

    def offer(self, item: Change | Marker) -> bool:
        """Send if there is room. It takes no scheduler turn, since the read before it did."""
        try:
            self.sender.send_nowait(item)
        except trio.WouldBlock:
            return False
        return True

    async def send(self, item: Change | Marker) -> None:
        """For an item that `offer` has just refused."""
        while not self.offer(item):
            self._emptied = trio.Event()
            await self._emptied.wait()

    async def receive(self, *, in_loop: bool) -> Change | Marker:
        """Always a cancellation point, and outside a loop a full checkpoint."""
        self._streak += 1
        if in_loop and self._streak < _MAX_STREAK and perf_counter() < self._streak_ends:
            await trio.lowlevel.checkpoint_if_cancelled()
        else:
            await trio.lowlevel.checkpoint()
            self._streak, self._streak_ends = 0, perf_counter() + _MAX_STREAK_SECONDS
        try:
            return self.receiver.receive_nowait()
        except trio.WouldBlock:
            self._emptied.set()
        return await self.receiver.receive()
