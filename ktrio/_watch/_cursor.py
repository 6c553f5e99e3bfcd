"""The consumer's side of the channel: it makes events, and knows which were received."""

from typing import Any

from ktrio._client import Source
from ktrio._model import view_identified
from ktrio._watch._events import Event, Marker
from ktrio._watch._position import Change, Position, uid_of
from ktrio._watch._token import Token, fingerprint
from ktrio.models import Resource


class Cursor:
    def __init__(self, source: Source, start: Token, *, markers: bool) -> None:
        self.source = source
        self._markers = markers
        self._collection = start.collection
        #: The server that our version came from: a token's, until a marker has come from ours.
        self._server = start.server
        #: Follows what the consumer has received; the machine's own position runs ahead of it.
        self.position = start.position
        #: The same, unless events are made ahead of a consumer in another thread.
        self.made = self.position

    def token(self) -> Token:
        collection = self.source.description if self.source.resolved else None
        return Token(self._collection or collection, self._server, self.position)

    def forget_objects(self) -> None:
        """For a consumer that can take no token: they are as large as one."""
        self.position = self.made = Position(self.position.version, None)

    def work_ahead(self) -> None:
        """From here on, what `accept` has made counts as received only after `confirm`."""
        self.made = Position(self.position.version, None)

    def confirm(self, item: Change | Marker) -> None:
        self.position.advance(item)
        if isinstance(item, Marker):
            self._server = fingerprint(self.source.server)

    def accept(self, item: Change | Marker) -> Event[Any] | Marker | None:
        self.made.advance(item)
        if isinstance(item, Marker):
            if self.made is self.position:
                self._server = fingerprint(self.source.server)
            return item if self._markers else None
        obj: Resource
        if item.fields is not None and item.identity is not None:
            obj = view_identified(self.source.target.model, item.fields, item.identity)
        else:
            obj = self._tombstone(item)
        return Event(item.type, obj, item.version, item.synthetic)

    def _tombstone(self, change: Change) -> Resource:
        """All that is known of an object that a list no longer shows."""
        namespace, _, name = change.key.partition("/")
        known = {"name": name, "namespace": namespace, "uid": uid_of(change.version_and_uid)}
        metadata = {key: value for key, value in known.items() if value}
        return self.source.from_metadata({**metadata, "resourceVersion": change.version})
