"""Whether a reply is what was asked for. A gateway's login page is a 200 too. No I/O."""

from typing import Any

import msgspec

from ktrio._client._scope import Target
from ktrio._core import DecodeError, printable
from ktrio._model import Identity
from ktrio._transport import Call
from ktrio.models import builtin_model

_SUBRESOURCE_KINDS = {
    "scale": "Scale",
    "token": "TokenRequest",
    "eviction": "Status",
    "binding": "Status",
}


class _Named(msgspec.Struct, rename="camel"):
    name: str | None = None
    namespace: str | None = None
    resource_version: Any = None
    uid: Any = None


class Header(msgspec.Struct, rename="camel"):
    """What a document says that it is."""

    api_version: str = ""
    kind: str = ""
    metadata: _Named | None = None
    #: Of a Status, "Success" or "Failure".
    status: msgspec.Raw = msgspec.Raw()

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def identity(self) -> Identity | None:
        meta = self.metadata
        if meta and meta.name and type(meta.resource_version) is type(meta.uid) is str:
            return Identity(meta.name, meta.resource_version, meta.namespace, meta.uid)
        return None


def is_of_kind(target: Target, header: Header) -> bool:
    """Whether nothing speaks against it: the items of a built-in list name no kind."""
    if header.kind == "PartialObjectMetadata":
        return target.scope.metadata_only
    same_group = not header.api_version or header.group == target.type.group
    return same_group and header.kind in ("", target.type.kind)


def check_list(target: Target, header: Header, action: str) -> None:
    if header.kind in ("", "List"):
        return
    if header.kind == "PartialObjectMetadataList" and target.scope.metadata_only:
        return
    type = target.type
    # A CRD may give its list any name.
    named = header.kind == f"{type.kind}List" or not builtin_model(type.api_version, type.kind)
    if not named or (header.api_version and header.group != type.group):
        raise wrong_reply(action, header, f"a list of {type.plural}")


def check_object(target: Target, header: Header, call: Call) -> None:
    metadata = header.metadata or _Named()
    posted = call.method == "POST"
    if header.kind == "Status" and target.type.kind != "Status":
        has_no_result = call.method == "DELETE" or (posted and call.subresource is not None)
        right = has_no_result and header.status == msgspec.Raw(b'"Success"')
    elif call.subresource == "proxy":
        right = True  # whatever the application answers
    elif call.subresource not in (None, "status"):
        kind = _SUBRESOURCE_KINDS.get(call.subresource or "")
        right = header.kind == kind if kind else bool(header.kind)
    elif posted and header.kind:
        right = is_of_kind(target, header)  # a review has no name, and a webhook may change one
    else:
        right = (
            is_of_kind(target, header)
            and bool(metadata.name)
            and call.name in (None, "", metadata.name)
            and (not call.namespace or metadata.namespace in (None, "", call.namespace))
        )
    if not right:
        raise wrong_reply(call.action, header, "the object that was asked for")


def wrong_reply(action: str, header: Header, wanted: str) -> DecodeError:
    # Never the body itself, which may be a Secret or a session's token.
    metadata = header.metadata or _Named()
    name = "/".join(filter(None, [metadata.namespace, metadata.name]))
    found = " ".join(filter(None, [header.api_version, header.kind, name]))[:200]
    return DecodeError(
        f"{action}: the reply holds {printable(found) or 'no Kubernetes object'}, not {wanted}; "
        "a gateway may have answered in the server's place"
    )
