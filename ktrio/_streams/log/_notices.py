"""What `logs` tells `on_notice`."""

from ktrio._core import Notice


class LogNotice(Notice, frozen=True):
    """The base of the notices of `logs`. Each is about one container."""

    namespace: str
    """The pod's namespace."""
    pod: str
    """The pod's name. It is empty in a `LogGap` for pods of a Job that were never seen."""
    container: str
    """The container's name, which is empty if the pod's is."""

    def _describe(self) -> str:
        where = f"{self.namespace}/{self.pod} {self.container}" if self.pod else self.namespace
        return f"{where}: {self._news()}"

    def _news(self) -> str:
        return type(self).__name__.removeprefix("Log").lower()


class LogStarted(LogNotice, frozen=True):
    """The container has a log, which is being read. It comes before the container's first line."""


class LogEnded(LogNotice, frozen=True):
    """A container whose log has started will give no more lines. It comes after the last."""


class LogUnavailable(LogNotice, frozen=True):
    """The container has no log to read. With `follow` it is waited for, if it can still start."""

    reason: str
    """One word, such as `ContainerCreating`, `ImagePullBackOff` or `Unschedulable`."""
    message: str
    """What the node or the scheduler says of it, if anything."""

    def _news(self) -> str:
        return ": ".join(filter(None, ["no log to read", self.reason, self.message]))


class LogGap(LogNotice, frozen=True):
    """Lines may be missing between the container's last line and its next."""

    reason: str
    """Why, as a sentence."""

    def _news(self) -> str:
        return f"lines may be missing: {self.reason}"


class LogQueued(LogNotice, frozen=True):
    """`max_streams` logs are open, so this one takes turns with them, and keeps its place."""

    max_streams: int
    """The limit that was given to `logs`."""

    def _news(self) -> str:
        return f"waiting for its turn, since max_streams={self.max_streams} logs are open"


class LogRetrying(LogNotice, frozen=True):
    """A request failed, and will be made again."""

    error: Exception
    """The failure."""
    attempt: int
    """How many requests in a row have failed."""
    delay: float
    """Seconds until the next."""

    def _news(self) -> str:
        return f"retrying in {self.delay:.1f} s after failure {self.attempt}: {self.error}"
