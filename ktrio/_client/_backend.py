"""What the collections of one client share."""

from collections import defaultdict

import attrs

from ktrio._client._catalog import fetch_names
from ktrio._client._discovery import Discovery
from ktrio._client._probes import Probes
from ktrio._client._scope import ObjectCall
from ktrio._core import ClientTasks, KtrioError, NotFound, UnknownResource
from ktrio._model import ResourceType
from ktrio._transport import MAX_OBJECT_BYTES, Call, Session


@attrs.frozen(eq=False)
class Backend:
    session: Session
    discovery: Discovery
    tasks: ClientTasks
    field_manager: str
    probes: defaultdict[ResourceType, Probes] = attrs.Factory(lambda: defaultdict(Probes))

    async def send(self, call: Call) -> bytes:
        if not isinstance(call, ObjectCall):
            return (await self.session.request(call)).content
        try:
            limited = attrs.evolve(call, max_bytes=MAX_OBJECT_BYTES)
            return (await self.session.request(limited)).content
        except NotFound as error:
            if isinstance(error, UnknownResource) or not await self._lacks_subresource(call):
                raise
            raise UnknownResource(
                f"{call.action}: this kind has no {call.subresource} subresource; add "
                f"`subresources.{call.subresource}` to its CRD, or leave out subresource=",
                error.status,
            ) from None

    async def _lacks_subresource(self, call: ObjectCall) -> bool:
        """For a custom resource, the server words that as if the object were missing."""
        if call.subresource not in ("status", "scale") or not call.path.startswith("/apis/"):
            return False
        _, _, group, version, *_, plural, _, _ = call.path.split("/")
        try:
            names = await fetch_names(self.session, group, version)
        except KtrioError:
            return False
        return plural in names and f"{plural}/{call.subresource}" not in names
