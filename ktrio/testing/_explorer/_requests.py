"""What a request is about, read from its URL as the server reads it. No I/O."""

import re
from contextlib import suppress
from typing import Any, NamedTuple, Self

import attrs
import httpx
import msgspec

_PATH = re.compile(
    r"(?P<api>/api/[^/]+|/apis/(?P<group>[^/]+)/[^/]+)"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?!/(?:status|finalize)$))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<subresource>[^/]+).*)?)?/?"
)
_VERBS = {"POST": "create", "PUT": "replace", "PATCH": "patch", "DELETE": "delete"}


class Kind(NamedTuple):
    """A resource, whichever of its versions is used."""

    group: str
    plural: str

    def __str__(self) -> str:
        return ".".join(filter(None, [self.plural, self.group]))


NAMESPACES = Kind("", "namespaces")
LEASES = Kind("coordination.k8s.io", "leases")
EVENTS = (Kind("", "events"), Kind("events.k8s.io", "events"))


class Address(NamedTuple):
    """Of one object, or without a name, of a collection."""

    #: Such as "/apis/apps/v1".
    api: str
    kind: Kind
    namespace: str = ""
    name: str = ""

    @property
    def path(self) -> str:
        place = self.namespace and f"namespaces/{self.namespace}"
        return "/".join(filter(None, [self.api, place, self.kind.plural, self.name]))


@attrs.frozen(kw_only=True)
class Request:
    #: One of get, list, watch, create, replace, patch, apply and delete.
    verb: str
    path: str
    #: `None` for a path that is no resource's.
    address: Address | None
    subresource: str = ""
    #: The one name that a list or a watch selects.
    selected: str = ""
    is_write: bool = False
    #: Whether the reply may go on for ever.
    is_stream: bool = False
    body: Any = attrs.field(default=None, repr=False)

    @classmethod
    def of(cls, request: httpx.Request) -> Self:
        url, verb = request.url, _VERBS.get(request.method, "get")
        flags = {name for name, value in url.params.items() if value.lower() not in ("false", "0")}
        is_stream = bool(flags & {"watch", "follow"}) or "upgrade" in request.headers
        if (match := _PATH.fullmatch(url.path)) is None:
            return cls(verb=verb, path=url.path, address=None, is_stream=is_stream)
        parts = match.groupdict("")
        if verb == "get" and (not parts["name"] or "watch" in flags):
            verb = "watch" if "watch" in flags else "list"
        elif "apply-patch" in request.headers.get("content-type", ""):
            verb = "apply"
        kind, body = Kind(parts["group"], parts["plural"]), decoded(request.content)
        is_dry_run = _is_dry_run(verb, parts["subresource"], body, in_query="dryRun" in flags)
        named = re.search(r"(?:^|,)metadata\.name==?([^,]+)", url.params.get("fieldSelector", ""))
        return cls(
            verb=verb,
            path=url.path,
            address=Address(parts["api"], kind, parts["namespace"], parts["name"]),
            subresource=parts["subresource"],
            selected=named[1] if named else "",
            is_write=request.method in _VERBS and not is_dry_run and not is_stream,
            is_stream=is_stream,
            body=body,
        )

    @property
    def metadata(self) -> dict[str, Any]:
        return (self.body.get("metadata") or {}) if isinstance(self.body, dict) else {}

    @property
    def is_conditional(self) -> bool:
        """Whether another writer's change to the object would make it fail."""
        if isinstance(self.body, list):
            return any(step.get("path") == "/metadata/resourceVersion" for step in self.body)
        conditions = (self.body or {}).get("preconditions") or self.metadata
        # No stored object has version 1, so that asks for the object's absence.
        return conditions.get("resourceVersion") not in (None, "", "1")


def _is_dry_run(verb: str, subresource: str, body: Any, *, in_query: bool) -> bool:
    if not isinstance(body, dict):
        return in_query
    if verb == "delete":  # the server reads its options from the query only if it has no body
        return bool(body.get("dryRun"))
    is_eviction = subresource == "eviction"
    return in_query or (is_eviction and bool((body.get("deleteOptions") or {}).get("dryRun")))


def decoded(content: bytes) -> Any:
    """`None` unless it is a JSON object or list."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(content, type=dict[str, Any] | list[dict[str, Any]])
    return None
