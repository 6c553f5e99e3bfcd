"""Which containers are read: those of one pod, or of a collection's pods as they come and go."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import trio

from ktrio._core import KtrioError, api_error, is_refusal, open_hidden_nursery
from ktrio._streams._containers import (
    container_names,
    default_container,
    no_such_container,
)
from ktrio._streams.log._follower import Follower
from ktrio._streams.log._notices import LogUnavailable
from ktrio._streams.log._runs import first_run, may_run_again, why_unavailable
from ktrio._streams.log._session import LogSession
from ktrio._watch import EventType, Marker, MarkerType, watch

if TYPE_CHECKING:
    from ktrio.models.core_v1 import Pod

_ACTION = "read logs"


async def read_logs(session: LogSession) -> None:
    await session.source.kind()
    options = session.options
    if session.source.name is not None:
        pods: list[Pod] = [await session.source.named()]
    elif options.follow:
        async with open_hidden_nursery() as nursery:
            return await PodFollowers(session, nursery).keep_up()
    else:
        pods = await session.source.selected_pods().list()
    _check_containers(session, pods)
    if options.follow:
        followers = [Follower(session, pods[0], name) for name in _containers(session, pods[0])]
        async with open_hidden_nursery() as watching:
            watching.start_soon(_tell_of_changes, session, pods[0], followers)
            async with open_hidden_nursery() as nursery:
                await _begin(session, followers, nursery)
            watching.cancel_scope.cancel()
    else:
        await _read_what_is_there(session, pods)


def _containers(session: LogSession, pod: "Pod") -> list[str]:
    names = container_names(pod)
    if session.options.containers:
        return [name for name in names if name in session.options.containers]
    return names if session.options.all_containers else [default_container(pod)]


def _check_containers(session: LogSession, pods: "list[Pod]") -> None:
    """Pods without a named container are passed over, but a name that none has is a mistake."""
    for name in session.options.containers:
        if pods and not any(name in container_names(pod) for pod in pods):
            raise no_such_container(_ACTION, pods[0], name)


async def _read_what_is_there(session: LogSession, pods: "list[Pod]") -> None:
    previous = session.options.previous
    followers, unavailable = [], []
    for pod in pods:
        for name in _containers(session, pod):
            if first_run(pod, name, previous=previous):
                followers.append(Follower(session, pod, name))
            else:
                unavailable.append(why_unavailable(pod, name, previous=previous))
    if session.source.name is not None and not followers:
        # Of a pod's containers, name the one that holds up the others.
        culprit = min(unavailable, key=lambda notice: notice.reason.startswith("Init:"))
        message = _refusal(culprit, pods[0], previous=previous)
        raise api_error(_ACTION, {"code": 400, "reason": "BadRequest", "message": message})
    session.sink.started()
    await session.send(unavailable)
    await _read_in_turn(session, followers)


def _refusal(notice: LogUnavailable, pod: "Pod", *, previous: bool) -> str:
    """It begins with the words that kubectl's users know."""
    what = f'container "{notice.container}" in pod "{notice.pod}"'
    if previous:
        return f"previous terminated {what} not found: {notice.message}"
    state = "is waiting to start" if may_run_again(pod, notice.container) else "is not available"
    return ": ".join(filter(None, [f"{what} {state}", notice.reason, notice.message]))


async def _read_in_turn(session: LogSession, followers: list[Follower]) -> None:
    failure = None
    followers.reverse()
    while followers:  # each is freed when it is done
        try:
            await followers.pop().run()
        except KtrioError as error:
            if is_refusal(error) or error is session.notifier.callback_error:
                raise
            failure = failure or error  # a node that is down must not hide the others' logs
    if failure is not None:
        raise failure


async def _begin(session: LogSession, followers: list[Follower], nursery: trio.Nursery) -> None:
    may_queue = len(followers) > (session.options.max_streams or len(followers))
    async with open_hidden_nursery() as finding:
        for follower in followers:
            finding.start_soon(partial(follower.find_start, may_queue=may_queue))
    session.sink.started()
    for follower in followers:
        nursery.start_soon(follower.run)


async def _tell_of_changes(session: LogSession, pod: "Pod", followers: list[Follower]) -> None:
    """Followers also poll, for those who may not watch. That is too slow for a very short run."""
    with suppress(KtrioError):
        async with watch(
            session.source.pods(pod.metadata.namespace).with_name(pod.metadata.name)
        ) as w:
            async for event in w:
                for follower in followers if event.object.metadata.uid == pod.metadata.uid else ():
                    tell = follower.left if event.type is EventType.DELETED else follower.changed
                    tell(event.object)


class PodFollowers:
    """The followers of a collection's pods, which run in `nursery`. `admit` judges a new pod."""

    def __init__(
        self,
        session: LogSession,
        nursery: trio.Nursery,
        *,
        admit: Callable[["Pod"], bool] = lambda _: True,
        every_run: bool = False,
    ) -> None:
        self._session = session
        self._nursery = nursery
        self._admit = admit
        self._every_run = every_run
        #: By uid, and then by container.
        self._followed: dict[str | None, dict[str, Follower]] = {}
        self._synced = False
        self._adding = True

    async def keep_up(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Watch the pods until cancelled. It has started once those that exist are followed."""
        session = self._session
        existing: dict[str | None, Pod] = {}
        pods = session.source.selected_pods()
        async with watch(pods, markers=True, retry=session.options.retry) as events:
            async for event in events:
                if isinstance(event, Marker):
                    if event.type is MarkerType.SYNCED and not self._synced:
                        _check_containers(session, list(existing.values()))
                        first = [f for pod in existing.values() for f in self._update(pod)]
                        await _begin(session, first, self._nursery)
                        existing.clear()
                        self._synced = True
                        task_status.started()
                elif event.type is EventType.DELETED:
                    existing.pop(event.object.metadata.uid, None)
                    for follower in self._followed.pop(event.object.metadata.uid, {}).values():
                        follower.left(event.object)
                elif self._synced:
                    self.add(event.object)
                else:
                    existing[event.object.metadata.uid] = event.object

    def add(self, pod: "Pod") -> None:
        """Follow whichever of its containers are not followed yet."""
        for follower in self._update(pod):
            self._nursery.start_soon(follower.run)

    def stop_adding(self) -> None:
        """Start no more followers, so that the nursery can end. The others still get the news."""
        self._adding = False

    def _update(self, pod: "Pod") -> list[Follower]:
        """Returns the new followers."""
        if pod.metadata.uid not in self._followed and not (self._adding and self._admit(pod)):
            return []
        own = self._followed.setdefault(pod.metadata.uid, {})
        for follower in own.values():
            follower.changed(pod)
        names = [n for n in _containers(self._session, pod) if n not in own and self._adding]
        for name in names:
            own[name] = Follower(
                self._session, pod, name, every_run=self._every_run, late=self._synced, watched=True
            )
        return [own[name] for name in names]
