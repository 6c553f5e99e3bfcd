"""Print the events of several watches, and keep the resume file in step with what is printed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

import attrs
import trio

from ktrio._cli._console import tell
from ktrio._cli._formats import Diff, Format, Received
from ktrio._cli._narrator import Narrator
from ktrio._cli._resume_file import Place, ResumeFile
from ktrio._cli._stopping import Stopper
from ktrio._cli._table import ServerTable, Table
from ktrio._cli._targets import Target
from ktrio._client import as_table
from ktrio._core import first_error, open_hidden_nursery
from ktrio._watch import Event, EventType, Marker, MarkerType, Watch, watch

# With at least a second between saves, this bounds their cost whatever the rate of events.
_OBJECTS_SAVED_PER_SECOND = 1000
# How long a table's lines may wait for the rest of a list, to be aligned with it.
_HOLD_SECONDS = 1.0


@attrs.define(eq=False)
class _Feed:
    target: Target
    events: Watch[Any, Any]
    place: Place | None
    listing: bool
    #: It is in the first list, which `--watch-only` leaves out.
    skipping: bool


class Printer:
    def __init__(
        self,
        targets: Sequence[Target],
        format: Format,
        stopper: Stopper,
        narrator: Narrator,
        *,
        file: ResumeFile | None,
        watch_only: bool,
        timestamps: bool,
    ) -> None:
        self._format, self._stopper, self._file = format, stopper, file
        self._timestamps = timestamps
        self._held: list[Received] = []
        #: An event or a marker came since the last save.
        self._stale = False
        #: A list has ended since the last save.
        self._listed = False
        self._failed = False
        places: Sequence[Place | None] = [None] * len(targets)
        if file:
            places = file.claim([watch(target.collection).resume_token() for target in targets])
            if others := len(file.places) - len(places):
                noun = "watch" if others == 1 else "watches"
                tell(f"{file.path} also has the place of {others} other {noun}, which is kept")
        self._feeds = []
        for target, place in zip(targets, places, strict=True):
            events = watch(
                as_table(target.collection)
                if isinstance(format, ServerTable)
                else target.collection,
                resume=place.token if place else None,
                markers=True,
                on_notice=partial(narrator.on_notice, target),
            )
            listing = events.resource_version is None
            is_first = listing and not events.statistics().objects and not (place and place.notes)
            self._feeds.append(_Feed(target, events, place, listing, watch_only and is_first))

    async def run(self) -> None:
        try:
            self._save()
            with first_error():  # watches tend to fail alike
                async with open_hidden_nursery() as nursery:
                    for feed in self._feeds:
                        nursery.start_soon(self._follow, feed)
                    nursery.start_soon(self._keep_flushing)
                    nursery.start_soon(self._keep_saving)
        finally:
            self._flush()
            self._save()  # cancellation comes only between events

    async def _follow(self, feed: _Feed) -> None:
        with self._noting_failure():
            async for item in feed.events:
                # No await in here, so a save never sees an event that is not handled.
                if self._failed:
                    return  # a note must not be added to one that was cut short
                if isinstance(item, Marker):
                    self._on_marker(feed, item)
                else:
                    self._on_event(feed, item)
                self._stale = True
                listing = any(other.listing for other in self._feeds)
                if not (listing and isinstance(self._format, Table)):
                    self._flush()
                if self._listed and not listing:
                    self._save()  # no dearer than the lists were

    def _on_event(self, feed: _Feed, event: Event[Any]) -> None:
        if feed.skipping:
            if isinstance(self._format, Diff):
                self._format.remember(feed.target, event)
            return
        if self._file and feed.place:
            if event.type is EventType.ADDED:
                type = feed.target.type
                self._file.note(feed.place, type.api_version, type.kind, event)
            self._hold(feed, feed.place.before(event))
        self._hold(feed, [event])

    def _on_marker(self, feed: _Feed, marker: Marker) -> None:
        if marker.type is MarkerType.SYNCING:
            feed.listing = True
        elif marker.type is MarkerType.SYNCED:
            feed.listing, feed.skipping, self._listed = False, False, True
            self._hold(feed, feed.place.after_list() if feed.place else [])

    def _hold(self, feed: _Feed, events: list[Event[Any]]) -> None:
        time = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}" if self._timestamps else None
        self._held += [Received(feed.target, event, time) for event in events]

    def _flush(self) -> None:
        batch, self._held = self._held, []
        with self._noting_failure():
            for text in self._format(batch):
                self._stopper.print(text)

    def _save(self) -> None:
        self._stale = self._listed = False
        if self._file is None or self._failed:
            return
        self._flush()
        for feed in self._feeds:
            # Resumed from the middle of a skipped list, the rest of it would seem to be news.
            if feed.place and not feed.skipping:
                feed.place.token = feed.events.resume_token()
        with self._noting_failure():
            self._file.save()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """After one, the tokens may cover an event that was not printed, so none is saved."""
        try:
            yield
        except Exception:
            self._failed = True
            raise

    async def _keep_flushing(self) -> None:
        while True:
            await trio.sleep(_HOLD_SECONDS)
            self._flush()

    async def _keep_saving(self) -> None:
        while True:
            objects = sum(feed.events.statistics().objects for feed in self._feeds)
            await trio.sleep(max(1.0, objects / _OBJECTS_SAVED_PER_SECOND))
            if self._stale:
                self._save()
