"""What `ktrio logs` says on standard error."""

import math

import trio

from ktrio._cli._console import tell
from ktrio._core import Notice, TransportError
from ktrio._streams import LogEnded, LogNotice, LogRetrying, LogStarted, LogUnavailable

_QUIET_SECONDS = 3.0
# Every pod passes through these, so they are told only if there is nothing else to show.
_ROUTINE = ("Pending", "ContainerCreating", "PodInitializing", "NoPreviousRun")


class LogNarrator:
    """Tells of gaps, of trouble, and of containers that come and go."""

    def __init__(self, *, follow: bool, comings_and_goings: bool) -> None:
        self._follow = follow
        self._comings_and_goings = comings_and_goings
        self._silent_until = -math.inf
        #: Until a log starts: why each container has none.
        self._unavailable: dict[tuple[str, str, str], LogUnavailable] = {}
        self.started = False

    def on_notice(self, notice: Notice) -> None:
        if isinstance(notice, LogUnavailable):
            if not self.started:
                self._unavailable[notice.namespace, notice.pod, notice.container] = notice
            if self.started or self._follow:
                _tell_trouble(notice)
        elif isinstance(notice, LogStarted | LogEnded):
            if not self._follow:  # they were held back, in case they were to be the one error
                for held in self._unavailable.values():
                    _tell_trouble(held)
            self._unavailable.clear()
            self.started = True
            if self._comings_and_goings:
                tell(str(notice))
        elif isinstance(notice, LogRetrying) and isinstance(notice.error, TransportError):
            # When the server is out of reach, every log fails alike.
            if trio.current_time() >= self._silent_until:
                self._silent_until = trio.current_time() + _QUIET_SECONDS
                tell(str(notice))
        elif isinstance(notice, LogNotice):
            tell(str(notice))

    def why_nothing_started(self) -> str | None:
        """The most telling reason; `None` if no container was found."""
        if not self._unavailable:
            return None
        notice = min(
            self._unavailable.values(),
            key=lambda notice: (notice.reason in _ROUTINE, notice.reason.startswith("Init:")),
        )
        others = len(self._unavailable) - 1
        return str(notice) + (f" (and none in {others} more)" if others else "")

    async def tell_if_nothing_starts(self) -> None:
        await trio.sleep(_QUIET_SECONDS)
        if not self.started and all(n.reason in _ROUTINE for n in self._unavailable.values()):
            tell(f"{self.why_nothing_started() or 'no container to follow yet'}; waiting")


def _tell_trouble(notice: LogUnavailable) -> None:
    if notice.reason not in _ROUTINE:
        tell(str(notice))
