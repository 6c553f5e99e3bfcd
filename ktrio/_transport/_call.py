"""A request and its reply, as the layers above see them."""

import re
from collections.abc import Mapping, Sequence

import attrs
import httpx
import msgspec

from ktrio._core import printable
from ktrio._model import ResourceType

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_PATH = re.compile(r"/(?!/)[^\x00-\x1f\x7f#]*")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# These say where a request goes and where it ends, so they are the transport's alone.
_RESERVED = {"host", "content-length", "transfer-encoding"}

#: A query. To repeat a name, give it a list of values, or give pairs.
Params = Mapping[str, str | Sequence[str]] | Sequence[tuple[str, str]]


@attrs.frozen(repr=False)
class Call:
    #: What we are doing, such as "get", "list", "watch", "create", "replace", "apply" or "delete".
    verb: str
    method: str
    #: Percent-encoded already, and below the server's path prefix.
    path: str
    #: What it is about. A call to any other path has none of these four.
    resource: ResourceType | None = attrs.field(default=None, kw_only=True)
    subresource: str | None = attrs.field(default=None, kw_only=True)
    namespace: str | None = attrs.field(default=None, kw_only=True)
    name: str | None = attrs.field(default=None, kw_only=True)
    #: Whether it is about every object that its selectors match.
    on_all: bool = attrs.field(default=False, kw_only=True)
    #: That of the object meant, if the caller knows it.
    uid: str | None = attrs.field(default=None, kw_only=True)
    dry_run: bool = attrs.field(default=False, kw_only=True)
    params: Params = attrs.field(factory=dict, kw_only=True)
    headers: Mapping[str, str] = attrs.field(factory=dict, kw_only=True)
    body: bytes | None = attrs.field(default=None, kw_only=True)
    #: A limit on the reply's body that is lower than the client's.
    max_bytes: int | None = attrs.field(default=None, kw_only=True)
    #: Whether it may be sent again when nobody knows if the server carried it out.
    repeatable: bool = attrs.field(kw_only=True)

    @repeatable.default
    def _is_read(self) -> bool:
        # A GET that asks for an upgrade may run a command.
        return self.method in ("GET", "HEAD") and "upgrade" not in map(str.lower, self.headers)

    @property
    def is_write(self) -> bool:
        """Whether it may change an object. Opening a stream in a pod does not."""
        return self.method not in ("GET", "HEAD") and self.verb != "open" and not self.dry_run

    @property
    def action(self) -> str:
        """For messages: "replace configmaps default/web"."""
        if self.resource is None:
            return printable(f"{self.verb} {self.path.partition('?')[0]}")
        plural = ".".join(filter(None, [self.resource.plural, self.resource.group]))
        what = "/".join(filter(None, [plural, self.subresource]))
        where = "/".join(filter(None, [self.namespace, self.name]))
        place = f"in {where}" if where and self.on_all else where
        return printable(f"{self.verb} {what} {place}".rstrip())

    def __attrs_post_init__(self) -> None:
        if not _TOKEN.fullmatch(self.method):
            raise ValueError(f"{self.method!r} is not an HTTP method")
        if not _PATH.fullmatch(self.path):
            raise ValueError(
                "give a path on the API server, such as '/version': "
                "credentials are never sent to another URL"
            )
        for name, value in self.headers.items():
            if not _TOKEN.fullmatch(name) or name.lower() in _RESERVED:
                raise ValueError(f"the header {name!r} cannot be set")
            if _CONTROL.search(value):
                raise ValueError(f"the value of the header {name} holds a control character")


class Reply(msgspec.Struct, frozen=True):
    """A success."""

    #: Its body is left to be read only for a stream.
    response: httpx.Response
    content: bytes = b""

    def __repr__(self) -> str:
        return f"<Reply {self.response.status_code}>"  # the content may be a Secret

    def as_response(self) -> httpx.Response:
        """One that holds the content. It is dear to make, so only users get one."""
        head = self.response
        # The headers come afterwards, or httpx would decompress the content again.
        read = httpx.Response(
            head.status_code, content=self.content, request=head.request, extensions=head.extensions
        )
        read.headers = head.headers
        return read
