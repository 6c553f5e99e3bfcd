"""One life of the operator, from its start to its crash or its stop."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import httpx
import trio

from ktrio._cache import CacheView
from ktrio._config import Config
from ktrio._controller import Inspection, outcome_of
from ktrio._core import KtrioError, ObjectKey, check_type, leaves, open_hidden_nursery
from ktrio._transport import Hook, current_hooks, using_hooks
from ktrio.testing._explorer._faults import Disturbance
from ktrio.testing._explorer._journal import Act, Journal
from ktrio.testing._explorer._plans import Fault
from ktrio.testing._explorer._requests import EVENTS, LEASES, Address, Request
from ktrio.testing._explorer._rights import Rights
from ktrio.testing._explorer._site import Site
from ktrio.testing._explorer._subject import Subject
from ktrio.testing._explorer._where import callers
from ktrio.testing._explorer._wire import GatedStream, Wire, is_recorded

_POLL_SECONDS, _REPLY_SECONDS = 0.002, 0.1
_SERVER_ERROR = {
    "kind": "Status",
    "status": "Failure",
    "reason": "InternalError",
    "message": "the explorer made this request fail",
}

#: The controller and the object that the current task works for.
_call: ContextVar[tuple[str, ObjectKey] | None] = ContextVar("ktrio.explored_call", default=None)
#: Whether the explorer itself is using the operator's client.
_inspecting = ContextVar("ktrio.inspecting", default=False)


class _Killed(BaseException):
    """Ends a task that is shielded from cancellation. No `except Exception` may act on it."""


class Process(Wire, Hook):
    """It is the transport of the operator's client, and the hook round its tasks."""

    def __init__(
        self, site: Site, journal: Journal, subject: Subject, faults: Disturbance, rights: Rights
    ) -> None:
        super().__init__(site, journal)
        self.controllers: list[Inspection] = []
        self.is_dead = False
        self.ended = trio.Event()
        #: Why it ended, if it did so by itself.
        self.error: Exception | None = None
        self.calls = 0
        #: By controller and object, what the last call raised, if anything.
        self.raised: dict[tuple[str, ObjectKey], Exception] = {}
        #: Those of its elections.
        self.leases: set[Address] = set()
        self._subject = subject
        self._faults = faults
        self._rights = rights
        self._in_flight = 0
        self._replies = trio.lowlevel.ParkingLot()
        self._scope = trio.CancelScope()

    async def run(self, config: Config) -> None:
        home, subject = self._journal.home, self._subject
        try:
            async with self._site.connect(self, home, subject.manager, config) as client:
                with self._scope, using_hooks([*current_hooks(), self]):
                    await subject.run(client)
                    raise ValueError("the operator returned, but it must run until it is cancelled")
        except* _Killed:
            pass
        except* Exception as errors:
            self.error = None if self.is_dead else leaves(errors)[0]
        finally:
            self.is_dead = True
            self.ended.set()

    def stop(self) -> None:
        self._scope.cancel()

    def kill(self) -> None:
        """Silence comes first, or its `finally` blocks would do what a killed process cannot."""
        self.is_dead = True
        self._scope.cancel()
        for controller in self.controllers:
            controller.end_grace()

    async def _check_alive(self) -> None:
        if self.is_dead:
            await trio.lowlevel.checkpoint_if_cancelled()
            raise _Killed

    def business(self) -> str | None:
        """What keeps it from being idle."""
        if self.is_dead or not self.controllers:
            return "it runs no controller"
        for controller in self.controllers:
            if business := controller.business(own_writes=self._faults.lagging is None):
                return business
        return "a request has not ended" if self._in_flight else None

    async def is_current(self) -> bool:
        """Whether its caches show all that the server has, but for one that is made to lag."""
        caches = {c.informer: c for controller in self.controllers for c in controller.caches}
        is_accounted_for, answers = await self._site.is_accounted_for(), []

        async def ask(cache: CacheView[Any]) -> None:
            _inspecting.set(True)
            try:
                answers.append(await Inspection.is_current(cache))
            except (KtrioError, trio.ClosedResourceError):
                answers.append(False)

        async with open_hidden_nursery() as nursery:
            for cache in caches.values():
                if cache.resource == self._faults.lagging:
                    continue
                if not (is_accounted_for and self._shows_the_ledger(cache)):
                    nursery.start_soon(ask, cache)
        return all(answers)

    def _shows_the_ledger(self, cache: CacheView[Any]) -> bool:
        """False may also mean that its selectors leave something out, which a list then tells."""
        if cache.resource in map(str, EVENTS):  # one kind under two names
            return False
        ledger = self._site.ledger
        for entry in ledger:
            if str(entry.address.kind) == cache.resource:
                key = ObjectKey(entry.address.namespace or None, entry.address.name)
                if entry.version and not cache.has_reached(key, str(entry.version)):
                    return False
                if entry.is_gone and entry.uid in cache.uids(key).values():
                    return False
        return cache.has_reached(ObjectKey(None, ""), str(ledger.start))

    async def wait_a_moment(self) -> None:
        """While a request is on its way, asking `business` again is of no use."""
        with trio.move_on_after(_REPLY_SECONDS if self._in_flight else _POLL_SECONDS):
            await self._replies.park()

    def failures(self) -> list[tuple[ObjectKey, Exception | None]]:
        """The objects that wait for a retry. A step of ktrio's own leaves no error."""
        return [
            (key, self.raised.get((c.name, key))) for c in self.controllers for key in c.failing
        ]

    @property
    def is_waiting(self) -> bool:
        """Whether some object's last call did not finish its work."""
        return bool(self.failures()) or any(outcome_of(leaves(e)) for e in self.raised.values())

    @contextmanager
    def running(self, runner: object) -> Iterator[None]:
        self.controllers.append(controller := Inspection(runner))
        try:
            yield
        finally:
            self.controllers.remove(controller)

    async def reconcile(
        self, controller: str, key: ObjectKey, run: Callable[[], Awaitable[object]]
    ) -> object:
        await self._check_alive()
        self.calls += 1
        self.raised.pop((controller, key), None)
        token = _call.set((controller, key))
        try:
            return await run()
        except Exception as error:
            self.raised[controller, key] = error
            raise
        finally:
            _call.reset(token)

    async def side_effect(self, name: str) -> None:
        await self._check_alive()
        call, journal = _call.get(), self._journal
        act = Act(
            step=journal.step,
            action=f"{name!r} for" if call else repr(name),
            name=journal.aliases(call[1].name) if call else "",
            where=self._where(),
            by_operator=True,
        )
        journal.acts.append(act)
        if self._faults.strikes(Fault.CRASH, act, journal.acts):
            self.kill()
            await self._check_alive()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        facts = Request.of(request)
        if _inspecting.get():
            return await self._send(request, facts)
        await self._check_alive()
        address, where = facts.address, self._where()
        is_election = bool(address and address.kind == LEASES and _call.get() is None)
        self._in_flight += 1
        try:
            if address and is_election and facts.is_write:
                self.leases.add(address._replace(name=address.name or facts.metadata["name"]))
                with trio.CancelScope(shield=True):  # or it may land after the Lease is removed
                    response = await self._send(request, facts)
            elif is_recorded(facts):
                act = self._journal.act_of(facts, where, by_operator=True)
                response = await self._disturbed_write(request, act)
            else:
                response = await self._send(request, facts)
        finally:
            self._in_flight -= 1
            self._replies.unpark_all()
        self._rights.note(facts, response.status_code, where, self._journal.home, is_election)
        if address and facts.verb == "watch" and not is_election:
            assert isinstance(response.stream, httpx.AsyncByteStream)
            self._journal.watched.add(address.kind)
            response.stream = GatedStream(response.stream, partial(self._faults.gate, address.kind))
        if not facts.is_stream:
            await self._check_alive()
        return response

    async def _disturbed_write(self, request: httpx.Request, act: Act) -> httpx.Response:
        strikes = partial(self._faults.strikes, act=act, acts=self._journal.acts)
        assert act.request is not None
        assert act.request.address is not None
        if strikes(Fault.ERROR):
            return httpx.Response(500, json=_SERVER_ERROR)
        if act.request.is_conditional and strikes(Fault.CONFLICT):
            # A real conflict, since a sound controller may count on the event that comes with it.
            with using_hooks(()):
                await self._site.touch(act.request.address)
        response, changed = await self._write(request, act)
        if changed and strikes(Fault.CRASH):
            self.kill()
        if changed and strikes(Fault.LOST_REPLY):
            raise httpx.ReadError("the explorer lost the reply")
        return response

    def _where(self) -> str:
        """For a request that ktrio makes by itself, it is where the reconcile is defined."""
        call = _call.get()
        return callers() or self._subject.home(call and call[0], self.controllers)


async def side_effect(name: str) -> None:
    """Tell `explore` that a fake of an outside system has just acted, so that it crashes here too.

    Outside an explored operator it does nothing. `name` says what was done, such as
    `"make bucket"`, and is the same in every run.
    """
    check_type("name", name, str)
    for hook in current_hooks():
        if isinstance(hook, Process):
            await hook.side_effect(name)
    # Not a point of cancellation: that would part an act from its answer, as only a crash does.
    await trio.lowlevel.cancel_shielded_checkpoint()
