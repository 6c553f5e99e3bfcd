"""What an election tells `on_notice`."""

from ktrio._core import Notice


class ElectionNotice(Notice, frozen=True):
    """The base of the notices of `lead`."""

    lease: str
    """The Lease, as `namespace/name`."""


class ElectionStarted(ElectionNotice, frozen=True):
    """Always an election's first notice."""

    identity: str
    """This candidate's name."""

    def _describe(self) -> str:
        return f"standing as {self.identity}"


class Following(ElectionNotice, frozen=True):
    """Another candidate holds the Lease. Told once for each change of holder."""

    holder: str
    """That candidate's identity."""

    def _describe(self) -> str:
        return f"held by {self.holder}"


class LeaseFailed(ElectionNotice, frozen=True):
    """One attempt to take, renew or release the Lease failed."""

    error: Exception
    """Why it failed."""

    def _describe(self) -> str:
        return f"request failed: {self.error}"


class Elected(ElectionNotice, frozen=True):
    """We lead, and the block is about to run."""


class Deposed(ElectionNotice, frozen=True):
    """We lead no more. Follows every `Elected`, with no `error` if the block ended by itself."""

    error: Exception | None
    """The `LeadershipLost` that is about to be raised, if the Lease was lost."""

    def _describe(self) -> str:
        return f"deposed: {self.error}" if self.error else "stepping down"


class ElectionStopped(ElectionNotice, frozen=True):
    """Always an election's last notice, however it ends."""

    def _describe(self) -> str:
        return "stopped"
