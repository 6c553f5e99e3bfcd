"""`Disturbance`: when the plan of one trial strikes."""

from collections.abc import Collection

import trio

from ktrio.testing._explorer._journal import Act
from ktrio.testing._explorer._plans import Fault, Plan, target_of
from ktrio.testing._explorer._requests import Kind


class Disturbance:
    def __init__(self, plan: Plan, names: Collection[str]) -> None:
        self.plan = plan
        self.fired = False
        #: The line of the act that it struck.
        self.where = ""
        #: The kind whose watches are held back.
        self.lagging: str | None = None
        self._names = names
        self._released = trio.Event()

    def strikes(self, fault: Fault, act: Act, acts: list[Act]) -> bool:
        """It strikes once. `acts` are those so far, with or without `act`."""
        if self.fired or (fault, act.step) != (self.plan.fault, self.plan.step):
            return False
        earlier = [other for other in acts if other is not act]
        if target_of(act, earlier, self._names)[0] == self.plan.target:
            self.fired, self.where = True, act.where
        return self.fired

    async def gate(self, kind: Kind) -> None:
        if str(kind) == self.lagging:
            await self._released.wait()

    def release(self) -> None:
        self.lagging = None
        self._released.set()
