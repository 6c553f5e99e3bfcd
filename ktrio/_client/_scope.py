"""Which objects a collection means, and the requests that follow from that. No I/O."""

import builtins
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal
from urllib.parse import quote

import attrs

from ktrio._core import describe_type
from ktrio._model import ResourceType
from ktrio._transport import MAX_OBJECT_BYTES, Call
from ktrio.models import Resource

_JSON = "application/json"
_AS_METADATA = _JSON + ";as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_AS_TABLE = f"{_JSON};as=Table;g=meta.k8s.io;v=v1,{_JSON}"
_PLAIN = re.compile(r"[a-z0-9][a-z0-9.-]*")


def check_segment(what: str, text: object) -> str:
    """Refuse text that would change which URL is meant: `DELETE .../configmaps/` deletes all."""
    if not isinstance(text, str | int | None):  # its repr may be long, or hold a secret
        raise ValueError(f"a valid {what} is a string, not {describe_type(text)}")
    if not isinstance(text, str) or text in ("", ".", "..") or "/" in text or "%" in text:
        raise ValueError(
            f"{text!r} is not a valid {what}: it must be a string that is not empty, "
            "'.' or '..', and holds no '/' or '%'"
        )
    return text


def _segment(what: str, text: str) -> str:
    if isinstance(text, str) and _PLAIN.fullmatch(text):
        return "/" + text
    return "/" + quote(check_segment(what, text), safe=":@")


def group_path(group: str, version: str) -> str:
    return ("/apis" + _segment("group", group) if group else "/api") + _segment("version", version)


@lru_cache(maxsize=1024)
def _path(group: str, version: str, namespace: str | None, plural: str) -> str:
    place = "/namespaces" + _segment("namespace", namespace) if namespace is not None else ""
    return group_path(group, version) + place + _segment("resource", plural)


@attrs.frozen
class Lookup:
    """A kind that needs discovery: a kubectl name, or a kind within an `api_version`."""

    name: str
    api_version: str | None = None


@attrs.frozen(kw_only=True)
class Scope:
    #: `None` means all namespaces, or else those in `namespaces`.
    namespace: str | None
    #: Two or more, sorted; or none.
    namespaces: tuple[str, ...] = ()
    #: False while `namespace` is only the context's default, which an object's own overrides.
    namespace_chosen: bool = False
    labels: frozenset[str] = frozenset()
    fields: frozenset[str] = frozenset()
    metadata_only: bool = False
    #: Lists and watches give the rows of a table, each with this much of its object.
    table: Literal["Metadata", "Object"] | None = None

    def split(self) -> "list[Scope]":
        """One for each of `namespaces`, or just this one."""
        parts = [attrs.evolve(self, namespace=name, namespaces=()) for name in self.namespaces]
        return parts or [self]

    @property
    def selectors(self) -> dict[str, str]:
        terms = {"labelSelector": self.labels, "fieldSelector": self.fields}
        return {name: ",".join(sorted(value)) for name, value in terms.items() if value}


@attrs.frozen
class Target:
    """A collection whose kind is resolved."""

    type: ResourceType
    model: builtins.type[Resource]
    scope: Scope

    @property
    def namespace(self) -> str | None:
        return self.scope.namespace if self.type.namespaced else None

    def split(self) -> "list[Target]":
        """What one request each can cover: a server takes one namespace or all."""
        scopes = self.scope.split()
        return [
            attrs.evolve(self, scope=scope)
            for scope in (scopes if self.type.namespaced else scopes[:1])
        ]

    def _path(self, namespace: str | None) -> str:
        return _path(self.type.group, self.type.version, namespace, self.type.plural)

    def on_all(
        self,
        verb: str,
        method: str,
        params: Mapping[str, str],
        *,
        body: bytes | None = None,
        dry_run: bool = False,
    ) -> Call:
        """A request for every object that the filters match."""
        # Unsplit, it would mean every namespace.
        assert not (self.scope.namespaces and self.type.namespaced)
        streams = verb == "watch"
        headers = {"accept": _JSON}
        if verb == "probe":
            headers["accept"] = f"{_AS_METADATA.format('List')},{_JSON}"
        elif self.scope.table:
            headers["accept"] = _AS_TABLE
            params = {**params, "includeObject": self.scope.table}
        elif self.scope.metadata_only:
            # The wrong one of the two makes a watch answer 200 with an empty body.
            headers["accept"] = _AS_METADATA.format("" if streams else "List")
        if streams:
            headers["accept-encoding"] = "identity"
        if body is not None:
            headers["content-type"] = _JSON
        return Call(
            verb,
            method,
            self._path(self.namespace),
            resource=self.type,
            namespace=self.namespace,
            on_all=True,
            dry_run=dry_run,
            params={**self.scope.selectors, **params},
            headers=headers,
            body=body,
        )

    def on_one(
        self,
        verb: str,
        method: str,
        name: str | None,
        *,
        namespace: str | None = None,
        subresource: str | None = None,
        params: Mapping[str, str] | None = None,
        body: bytes | None = None,
        content_type: str = _JSON,
        uid: str | None = None,
        dry_run: bool = False,
    ) -> Call:
        """A request for one object; `namespace` is the object's own, if it names one."""
        namespace = self._namespace_of(name, namespace)
        path = self._path(namespace)
        if method != "POST" or subresource is not None:
            path += _segment("name", name)  # type: ignore[arg-type]
        if subresource is not None:
            path += _segment("subresource", subresource)
        partial = self.scope.metadata_only and subresource in (None, "status")
        headers = {"accept": _AS_METADATA.format("") if partial else _JSON}
        if body is not None:
            headers["content-type"] = content_type
        return Call(
            verb,
            method,
            path,
            params=params or {},
            headers=headers,
            body=body,
            max_bytes=MAX_OBJECT_BYTES,
            resource=self.type,
            uid=uid,
            dry_run=dry_run,
            name=name,
            namespace=namespace,
            subresource=subresource,
        )

    def _namespace_of(self, name: str | None, own: str | None) -> str | None:
        if not self.type.namespaced:
            return None
        if several := self.scope.namespaces:
            if own in several:
                return own
            problem = f"is in the namespace {own!r}" if own else "needs a namespace"
            raise ValueError(
                f"{self.type.kind} {name!r} {problem}, but the collection is in "
                f"{', '.join(map(repr, several))}{'' if own else ': use in_namespace()'}"
            )
        chosen = self.scope.namespace
        if own and chosen and self.scope.namespace_chosen and own != chosen:
            raise ValueError(
                f"{self.type.kind} {name!r} is in the namespace {own!r}, "
                f"but the collection is in {chosen!r}"
            )
        if not own and chosen is None:
            raise ValueError(
                f"{self.type.kind} {name!r} needs a namespace, "
                "but the collection spans all of them: use in_namespace()"
            )
        return own or chosen
