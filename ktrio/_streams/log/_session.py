"""What the containers of one `logs` call share: its options, and the way to its consumer."""

import logging
import sys
from collections.abc import Callable, Iterable, Sequence

import attrs
import trio

from ktrio._client import PodSource
from ktrio._core import Notifier, Retry, Sink
from ktrio._streams.log._lines import LogBlock, LogLine
from ktrio._streams.log._notices import LogGap, LogNotice, LogQueued, LogRetrying, LogUnavailable

# Reasons for having no log that call for no warning. A crash has left its own lines.
_ROUTINE = {
    *("Pending", "ContainerCreating", "PodInitializing", "NoPreviousRun"),
    *("CrashLoopBackOff", "RestartingAllContainers"),
}


#: What the containers send to the consumer.
Output = LogLine | LogBlock | LogNotice


@attrs.frozen(kw_only=True)
class Options:
    containers: tuple[str, ...]
    all_containers: bool
    follow: bool
    #: `since` is one of these. Seconds are left to the node, whose clock may not match ours.
    since_stamp: int | None
    since_seconds: float | None
    tail: int | None
    previous: bool
    max_streams: int | None
    max_line_size: int
    idle_timeout: float
    retry: Retry


def emit(notifier: Notifier, notice: LogNotice) -> None:
    level = logging.WARNING if isinstance(notice, LogGap | LogQueued) else logging.DEBUG
    if isinstance(notice, LogRetrying):  # a single cut is routine
        level = logging.INFO if notice.attempt == 1 else logging.WARNING
    elif isinstance(notice, LogUnavailable):
        level = logging.INFO if notice.reason in _ROUTINE else logging.WARNING
    notifier.emit(level, lambda _: notice)


class LogSession:
    def __init__(
        self,
        source: PodSource,
        options: Options,
        notifier: Notifier,
        sink: Sink[Output],
        *,
        in_blocks: bool,
    ) -> None:
        self.source = source
        self.options = options
        self.notifier = notifier
        self.streams = trio.Semaphore(options.max_streams or sys.maxsize)
        #: For each log that holds one of `streams`, a way to tell it that another is waiting.
        self.holders: set[Callable[[], None]] = set()
        self.sink = sink
        self._in_blocks = in_blocks
        self.began = trio.current_time()
        self._turn = trio.Lock()  # a sink takes one sender at a time

    async def send(self, items: Sequence[LogBlock | LogNotice]) -> None:
        """Hand over lines, and the notices that have their place among them."""
        if not items:
            return
        async with self._turn:
            for item in items:
                parts: Iterable[Output] = [item]
                if isinstance(item, LogBlock) and not self._in_blocks:
                    parts = item
                for part in parts:
                    if not self.sink.offer(part):
                        await self.sink.send(part)
