"""What the collections of one client share."""

from collections import defaultdict
from typing import TypeVar

import attrs

from ktrio._client._discovery import Discovery
from ktrio._client._schema_defaults import SchemaDefaults
from ktrio._client._server_version import ServerVersion
from ktrio._core import ClientTasks
from ktrio._model import ResourceType, Unset
from ktrio._transport import Session

V = TypeVar("V")

_MAX_RECENT = 4096


class Recent(dict[object, V]):
    """What only spares a request, and so may be forgotten."""

    def keep(self, key: object, value: V) -> None:
        self.pop(key, None)
        self[key] = value
        if len(self) > _MAX_RECENT:
            del self[next(iter(self))]


@attrs.frozen(repr=False)
class Kept:
    """The unset defaults that an apply sends to one object."""

    #: Of the defaults that they were chosen from.
    digest: bytes
    uid: str | None
    #: The version at which the choice holds, or `None` for all.
    version: str | None
    defaults: Unset


@attrs.frozen(eq=False)
class Backend:
    session: Session
    discovery: Discovery
    tasks: ClientTasks
    #: The client's default.
    namespace: str
    #: `None` if the program chose none.
    field_manager: str | None
    strict: bool
    #: The version at which an object was last seen to pass the checks of an apply.
    checked: Recent[str | None] = attrs.Factory(Recent)
    #: By uid, the fields of an object that were found not to be the server's defaults.
    not_defaults: Recent[set[tuple[str, ...]]] = attrs.Factory(Recent)
    #: By uid and manager, the Secrets that have no key left from an apply of `stringData`.
    settled_secrets: Recent[None] = attrs.Factory(Recent)
    #: By object, manager and subresource.
    kept_defaults: Recent[Kept] = attrs.Factory(Recent)
    schema_defaults: SchemaDefaults = attrs.Factory(SchemaDefaults)
    versions: defaultdict[ResourceType, ServerVersion] = attrs.Factory(
        lambda: defaultdict(ServerVersion)
    )
