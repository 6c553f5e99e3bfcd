"""What the collections of one client share."""

from collections import defaultdict

import attrs

from ktrio._client._discovery import Discovery
from ktrio._client._server_version import ServerVersion
from ktrio._core import ClientTasks
from ktrio._model import ResourceType
from ktrio._transport import Session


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
    checked: dict[object, str | None] = attrs.Factory(dict)
    versions: defaultdict[ResourceType, ServerVersion] = attrs.Factory(
        lambda: defaultdict(ServerVersion)
    )
