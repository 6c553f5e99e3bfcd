"""`Share`: which of a controller's objects are this replica's, if replicas divide them."""

from typing import Protocol

from ktrio._core import ObjectKey
from ktrio._election import Term


class Share(Protocol):
    @property
    def is_settled(self) -> bool:
        """Whether it has all that it should have, and no more."""

    def term_of(self, key: ObjectKey) -> Term | None:
        """The term under which `key` is ours."""

    def is_open(self, key: ObjectKey) -> bool:
        """Whether a call may begin. Not while the caches catch up, nor during a handover."""
