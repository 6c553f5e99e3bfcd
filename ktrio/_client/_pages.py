"""Replies into lazy objects: one object, or one page of a list."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

import msgspec

from ktrio._client._identity import Header, check_list, check_object, is_of_kind, wrong_reply
from ktrio._client._scope import Target
from ktrio._client._tables import RowReader, is_table
from ktrio._core import DecodeError
from ktrio._model import Fields, decode_deep, view, view_identified
from ktrio._transport import Call
from ktrio.models import Object, Resource, builtin_model

T = TypeVar("T", bound=Resource)
S = TypeVar("S")

PAGE_SIZE = 500
# An API that filters after it has paged may send empty pages, but not without end.
_MAX_FUTILE_PAGES = 1000
# An API that keeps the cursor itself may reuse a token, as long as its pages move on.
_MAX_REUSED_TOKENS = 100
#: What msgspec raises for bad JSON, a wrong type or bad UTF-8.
MALFORMED = (msgspec.DecodeError, ValueError)


class ObjectList(list[T], Generic[T]):
    """The objects of a list or of one page, as of `resource_version`."""

    __slots__ = ("resource_version",)

    def __init__(self, objects: Iterable[T] = (), resource_version: str = "") -> None:
        super().__init__(objects)
        self.resource_version = resource_version
        """The version of the cluster that the objects show."""


class _ListMeta(msgspec.Struct, rename={"version": "resourceVersion", "token": "continue"}):
    version: str = ""
    token: str = ""


class _List(msgspec.Struct, rename="camel"):
    api_version: str = ""
    kind: str = ""
    metadata: _ListMeta | None = None
    items: list[msgspec.Raw] | msgspec.UnsetType | None = msgspec.UNSET


_lists = msgspec.json.Decoder(_List)
_headers = msgspec.json.Decoder(Header)
_objects = msgspec.json.Decoder(dict[str, msgspec.Raw])


def decode(decoder: "msgspec.json.Decoder[S]", data: bytes | bytearray, action: str | Call) -> S:
    try:
        try:
            return decoder.decode(data)
        except RecursionError:
            return decode_deep(decoder.decode, data)
    except MALFORMED as error:
        raise _unreadable(action if isinstance(action, str) else action.action, error) from None


def _unreadable(action: str, error: BaseException) -> DecodeError:
    return DecodeError(f"{action}: the server's data cannot be read ({error})")


def type_fields(target: Target) -> Fields:
    """`apiVersion` and `kind`, which the items of a built-in list lack."""
    names = target.type.api_version, target.type.kind
    if target.scope.metadata_only:
        names = "meta.k8s.io/v1", "PartialObjectMetadata"
    api_version, kind = (msgspec.Raw(msgspec.json.encode(name)) for name in names)
    return {"kind": kind, "apiVersion": api_version}


def check_kind(target: Target, fields: Fields, action: str) -> None:
    """For an item or an event. Slow, so first compare its bytes with `type_fields`."""
    header = decode(_headers, msgspec.json.encode(fields), action)
    if "metadata" not in fields or not is_of_kind(target, header):
        raise wrong_reply(action, header, f"one of {target.type.plural}")


def row_reader(target: Target) -> RowReader:
    return RowReader(type_fields(target), whole_objects=target.scope.table == "Object")


def list_params(size: int | None, token: str | None, at: str | None) -> dict[str, str]:
    """For the page after `token`; else for the first, as of the version `at` or of now."""
    params = {"limit": str(size)} if size else {}
    if token:
        params["continue"] = token
    elif at:
        params |= {"resourceVersion": at, "resourceVersionMatch": "Exact"}
    return params


class Page:
    def __init__(self, target: Target, body: bytes | bytearray, action: str) -> None:
        document = decode(_lists, body, action)
        metadata = document.metadata or _ListMeta()
        #: Empty from an API that has no versions. To a watch, "0" would mean any version.
        self.version = "" if metadata.version == "0" else metadata.version
        #: Continues the list; empty on the last page.
        self.token = metadata.token
        #: What the request was, for messages.
        self.action = action
        self._target = target
        self._items = document.items or []
        self._rows: list[Fields] | None = None
        header = Header(document.api_version, document.kind)
        if target.scope.table and is_table(table := decode(_objects, body, action)):
            try:
                self._rows = row_reader(target).rows(table)
            except (*MALFORMED, RecursionError) as error:
                raise _unreadable(action, error) from None
        elif document.items is msgspec.UNSET or not (document.kind or document.metadata):
            # A proxy's `{}` must not pass for an empty list, and report everything deleted.
            raise wrong_reply(action, header, f"a list of {target.type.plural}")
        else:
            check_list(target, header, action)

    def __iter__(self) -> Iterator[Fields]:
        if self._rows is not None:
            return iter(self._rows)
        if self._target.scope.table:
            return map(row_reader(self._target).bare_row, self._read_items())
        return self._read_items()

    def _read_items(self) -> Iterator[Fields]:
        typed = type_fields(self._target)
        kind = typed["kind"]
        for item in self._items:
            # Copied, or one kept object would pin the whole page.
            fields = typed | decode(_objects, bytes(item), self.action)
            if fields["kind"] != kind or "metadata" not in fields:
                check_kind(self._target, fields, self.action)
            yield fields

    def objects(self) -> ObjectList[Resource]:
        return ObjectList((view(self._target.model, fields) for fields in self), self.version)

    def fingerprint(self) -> int:
        """Tells it from the other pages of its list."""
        first = next(iter(self), None)
        return hash(bytes(first["metadata"])) if first else 0


class Paging:
    """Sees to it that the pages of one list come to an end."""

    def __init__(self) -> None:
        self._tokens: set[str] = set()
        self._pages: set[int] = set()
        self._futile = self._reused = 0

    def check(self, page: Page) -> None:
        """Call it once for each page that is taken."""
        if not page.token:
            return
        fingerprint = page.fingerprint()
        self._futile = self._futile + 1 if fingerprint in self._pages else 0
        reused = page.token in self._tokens
        self._reused += reused
        if reused and (self._futile or self._reused >= _MAX_REUSED_TOKENS):
            cause = "the server repeats a continue token"
        elif self._futile >= _MAX_FUTILE_PAGES:
            cause = f"{_MAX_FUTILE_PAGES} pages in a row brought nothing new"
        else:
            self._tokens.add(page.token)
            self._pages.add(fingerprint)
            return
        raise DecodeError(f"{page.action}: the list does not end: {cause}")


def read_object(target: Target, body: bytes, call: Call) -> Resource:
    """A reply as the collection's model, unless it is rightly of another kind: Scale, Status."""
    header = decode(_headers, body, call)
    check_object(target, header, call)
    model = target.model
    if header.kind not in (target.type.kind, "PartialObjectMetadata"):
        model = builtin_model(header.api_version, header.kind) or Object
    fields = decode(_objects, body, call)
    identity = header.identity if model is target.model else None
    return view_identified(model, fields, identity) if identity else view(model, fields)
