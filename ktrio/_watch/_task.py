"""The task of a watch: it resolves the kind, and then runs a supervisor for each namespace."""

import copy
import logging
from typing import Any

import attrs
import trio

from ktrio._client import Source
from ktrio._core import KtrioError, Notifier, Sink, UnknownResource, open_hidden_nursery
from ktrio._watch import _notices as notices
from ktrio._watch._backoff import Backoff
from ktrio._watch._handle import Watch
from ktrio._watch._parts import Part, Parts, PartSink
from ktrio._watch._supervisor import Settings, Supervisor, tell_of_retry


async def run_watch(
    source: Source, parts: Parts, settings: Settings, watch: Watch[Any, Any], sink: Sink[Any]
) -> None:
    """The whole life of the task, from its first notice to its last."""
    notifier = Notifier(f"watch {watch.id}", watch, settings.on_notice)
    try:
        notifier.emit(logging.DEBUG, notices.Started)
        await _Task(source, parts, settings, watch, sink, notifier, Backoff(settings.retry)).run()
    except Exception as error:
        if not sink.closed:
            notifier.emit(logging.INFO, notices.GaveUp, error)
        raise
    finally:
        for part in parts.active:
            part.progress.connected = False
        notifier.emit(logging.DEBUG, notices.Stopped)


@attrs.frozen
class _Task:
    source: Source
    parts: Parts
    settings: Settings
    watch: Watch[Any, Any]
    sink: Sink[Any]
    notifier: Notifier
    backoff: Backoff

    async def run(self) -> None:
        """Ends only by an error or by cancellation."""
        if not self.source.resolved:
            await self._resolve()
        try:
            await self._supervise()
        except UnknownResource:
            # Discovery's answer may be from before the CRD changed its served version.
            missing = self.source.target.type
            if not self.source.forget() or any(p.progress.started for p in self.parts.active):
                raise
            await self._resolve()
            if self.source.target.type == missing:
                raise
        await self._supervise()

    async def _resolve(self) -> None:
        while True:
            try:
                await self.source.resolve()
                return self.parts.split()
            except KtrioError as error:
                self.parts.active[0].progress.failures += 1
                now, reached = trio.current_time(), self.source.reached
                if (delay := self.backoff.failed(error, Source, now, reached=reached)) is None:
                    raise
                tell_of_retry(self.sink, self.notifier, error, self.backoff.attempt, delay)
            await trio.sleep(delay)

    async def _supervise(self) -> None:
        if not self.parts.merged:
            return await self._supervisor(self.parts.active[0], self.notifier, self.sink).run()
        turn, unstarted = trio.Lock(), set(self.parts.active)
        errors: list[Exception] = []

        async def run_part(part: Part) -> None:
            namespace = part.cursor.source.target.namespace
            prefix = f"watch {self.watch.id} in {namespace or 'the cluster'}"
            notifier = Notifier(prefix, self.watch, self.settings.on_notice, namespace=namespace)
            sink = PartSink(part, self.sink, turn, unstarted)
            try:
                await self._supervisor(part, notifier, sink).run()
            except Exception as error:
                # Several may fail at once, and the consumer's `except` must not meet a group.
                errors.append(error)
                nursery.cancel_scope.cancel()

        async with open_hidden_nursery() as nursery:
            for part in self.parts.active:
                nursery.start_soon(run_part, part)
        raise errors[0]

    def _supervisor(self, part: Part, notifier: Notifier, sink: Sink[Any]) -> Supervisor:
        backoff = copy.copy(self.backoff)
        return Supervisor(part.cursor.source, part.progress, self.settings, backoff, notifier, sink)
