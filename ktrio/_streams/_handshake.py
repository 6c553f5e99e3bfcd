"""The requests that switch to WebSocket or to SPDY, and what their refusals mean."""

import base64
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import attrs

from ktrio._client import Collection, PodSource
from ktrio._core import (
    ApiError,
    BadRequest,
    CertificateError,
    Forbidden,
    ObjectKey,
    TransportError,
    UnknownResource,
    api_error,
    describe_type,
    is_missing,
)
from ktrio._model import Resource
from ktrio._streams._channels import Channels, open_channels
from ktrio._streams._framing import SPDY, V4
from ktrio._streams._outcome import UNKNOWN_POD, is_about_node
from ktrio._streams._spdy import Spdy
from ktrio._transport import Call, Params, Upgrade


def source_of(
    function: str,
    collection: Collection[Any],
    name: str | Resource | Mapping[str, Any],
    *,
    services: bool = False,
) -> tuple[PodSource, ObjectKey]:
    if not isinstance(name, str | Resource | Mapping):
        raise ValueError(f"name must be a name or an object, not {describe_type(name)}")
    source = PodSource(function, collection, name, services=services)
    assert source.name is not None
    return source, ObjectKey(source.namespace, source.name)


@attrs.frozen
class Handshake:
    """Opens the `exec`, `attach` or `portforward` of one pod."""

    source: PodSource
    pod: ObjectKey
    subresource: str
    #: That of the pod, if it is the very object that the source was given.
    uid: str | None

    @asynccontextmanager
    async def websocket(self, params: Params, protocols: Sequence[str]) -> AsyncIterator[Channels]:
        """A command begins as soon as the node has this request."""
        from websockets.utils import accept_key  # only these calls need the library

        from ktrio._streams._websocket import WebSocket

        key = base64.b64encode(os.urandom(16)).decode()
        headers = {
            "upgrade": "websocket",
            "sec-websocket-version": "13",
            "sec-websocket-key": key,
            "sec-websocket-protocol": ", ".join(protocols),
        }
        call = self._call("GET", params, headers)
        async with AsyncExitStack() as stack:
            try:
                upgrade = await self._upgrade(stack, call)
            except Forbidden as error:
                need = f'a WebSocket needs both "get" and "create" on pods/{self.subresource}'
                if V4 not in protocols and not error.reason:  # the handshake's refusal is no Status
                    need = "to end its input, a WebSocket needs Kubernetes 1.30 or later"
                raise Forbidden(f"{error}; {need}", error.status) from None
            protocol = upgrade.headers.get("sec-websocket-protocol", "")
            accepted = upgrade.headers.get("sec-websocket-accept") == accept_key(key)
            if not accepted or protocol not in protocols:
                raise TransportError(
                    f"{call.action}: the reply is not the WebSocket that we asked for"
                )
            async with open_channels(upgrade.stream, WebSocket(protocol), call.action) as channels:
                yield channels

    @asynccontextmanager
    async def spdy(self, params: Params, numbers: Sequence[int]) -> AsyncIterator[Channels]:
        """A command begins only with `Channels.greet`, so after an error here none has run."""
        call = self._call("POST", params, {"upgrade": SPDY, "x-stream-protocol-version": V4})
        async with AsyncExitStack() as stack:
            upgrade = await self._upgrade(stack, call)
            protocols = upgrade.headers["upgrade"], upgrade.headers.get("x-stream-protocol-version")
            if (protocols[0].upper(), protocols[1]) != (SPDY, V4):
                raise TransportError(f"{call.action}: the reply is not the SPDY that we asked for")
            async with open_channels(upgrade.stream, Spdy(numbers), call.action) as channels:
                yield channels

    async def refuse_namesake(self) -> None:
        """These requests cannot name a uid. A pod that is there before and after one, got it."""
        if self.uid is not None:
            await self.source.named()

    def _call(self, method: str, params: Params, headers: dict[str, str]) -> Call:
        headers = {"accept": "*/*", **headers}
        return self.source.call(
            self.pod, self.subresource, params, headers, method=method, uid=self.uid
        )

    async def _upgrade(self, stack: AsyncExitStack, call: Call) -> Upgrade:
        try:
            return await stack.enter_async_context(self.source.open_upgrade(call))
        except UnknownResource as error:
            if "pod does not exist" not in str(error):
                raise
            # The kubelet's own 404. The API server has just found the pod, so it is not deleted.
            raise api_error(call.action, {"code": 500, "message": UNKNOWN_POD}) from None


def may_be_about_spdy(error: ApiError | TransportError) -> bool:
    """Whether a WebSocket could fare better. Each gateway refuses SPDY in a way of its own."""
    if isinstance(error, TransportError):
        return not isinstance(error, CertificateError)
    if isinstance(error, BadRequest) and error.reason:  # the API server's
        return "upgrade" in str(error).lower()  # a gateway has dropped that header
    return not (error.code in (401, 429) or is_missing(error) or is_about_node(str(error)))
