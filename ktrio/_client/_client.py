"""`connect` and `Client`."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar, overload

import httpx

from ktrio._client._backend import Backend
from ktrio._client._collection import Collection
from ktrio._client._discovery import Discovery
from ktrio._client._names import ApiResource
from ktrio._client._query import Query
from ktrio._client._scope import Lookup, Scope, check_segment, group_path
from ktrio._config import Config, load_config
from ktrio._core import (
    ClientTasks,
    Retry,
    check_count,
    check_seconds,
    check_trio,
    check_type,
    describe_type,
    open_hidden_nursery,
)
from ktrio._model import resource_type, to_json
from ktrio._transport import MAX_REPLY_BYTES, Call, Params, Session
from ktrio.models import Resource, builtin_model

T = TypeVar("T", bound=Resource)

_REQUEST_RETRY = Retry.for_requests()


class Client:
    """A connection to one cluster, as one user. Get one from `connect`; do not build it.

    `resource` gives the objects of one kind, and `raw` sends any other request. Many tasks may
    share a client. It works until its `connect` block ends.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._namespace = backend.namespace

    def __repr__(self) -> str:
        return f"<Client {self._backend.session.server} in {self._namespace}>"

    @property
    def namespace(self) -> str:
        """The namespace of a collection that names no other."""
        return self._namespace

    @overload
    def resource(self, what: type[T], /) -> Collection[T]: ...
    @overload
    def resource(self, what: str, /) -> Collection[Any]: ...
    @overload
    def resource(self, /, *, api_version: str, kind: str) -> Collection[Any]: ...
    def resource(
        self,
        what: type[Resource] | str | None = None,
        /,
        *,
        api_version: str | None = None,
        kind: str | None = None,
    ) -> Collection[Any]:
        """The objects of one kind, in the client's namespace. This sends nothing.

        Give either `what`, or both `api_version` and `kind`.

        Args:
            what: A model class such as `Pod`, or a name that kubectl accepts, such as
                `"deploy"` or `"widgets.example.com"`. A name is looked up on the server when the
                collection is first used.
            api_version: The group and version as a manifest spells them, such as `"apps/v1"`.
            kind: The kind as a manifest spells it, such as `"Deployment"`.
        """
        check_type("api_version", api_version, str, optional=True)
        check_type("kind", kind, str, optional=True)
        scope = Scope(namespace=self._namespace)
        if what is None and api_version and kind:
            group, _, version = api_version.rpartition("/")
            group_path(group, version)  # refuses what cannot be part of a URL
            lookup = Lookup(kind, api_version)
            try:
                model = builtin_model(api_version, kind)
                known = resource_type(model) if model else None
            except ValueError:  # a subresource's body, such as Scale
                model = known = None
            return Collection(Query(self._backend, known or lookup, model, scope))
        if not what or api_version is not None or kind is not None:
            raise ValueError("give a model class, a resource name, or both api_version and kind")
        if isinstance(what, str):
            return Collection(Query(self._backend, Lookup(what), None, scope))
        return Collection(Query(self._backend, resource_type(what), what, scope))

    async def api_resources(self, *, category: str | None = None) -> list[ApiResource]:
        """The resources that the server has now, each in its preferred version, core ones first.

        An API group that does not answer is left out, with an `ApiWarning`.

        Args:
            category: Only the resources in this category, such as `"all"`. There are none in a
                category that the server does not know.
        """
        check_type("category", category, str, optional=True)
        resources = await self._backend.discovery.resources()
        return [r for r in resources if category is None or category in r.categories]

    async def raw(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str | Sequence[str]] | Sequence[tuple[str, str]] | None = None,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        content: bytes | None = None,
    ) -> httpx.Response:
        """Send any request to this server, and return the reply with its body read.

        Credentials, retries and errors are those of every other request, so a reply that is not
        a success raises an `ApiError`. The reply must end within the client's `timeout`, so for a
        stream use `ktrio.watch` or `ktrio.logs`.

        Args:
            method: The HTTP method. Only `GET` and `HEAD` are sent again after a failure that
                leaves their outcome unknown.
            path: A path on the server, such as `"/version"`, already percent-encoded. A whole
                URL is refused, so that credentials go nowhere else.
            params: The query. To repeat a name, give it a list of values, as in
                `{"exclude": ["etcd", "log"]}`, or give a list of pairs.
            headers: Headers to add. Each replaces a default header of the same name.
            json: A body to send as JSON: a model, or plain data.
            content: A body to send as it is, in place of `json`.
        """
        check_type("method", method, str)
        check_type("path", path, str)
        check_type("headers", headers or {}, Mapping)
        for name, value in (headers or {}).items():
            check_type("a header's name", name, str)
            check_type(f"the header {name!r}", value, str)
        if not isinstance(content, bytes | str | None):
            raise ValueError(f"content must be bytes, not {describe_type(content)}")
        if json is not None:
            if content is not None:
                raise ValueError("give json or content, not both")
            content = to_json(json)
            headers = {"content-type": "application/json", **(headers or {})}
        call = Call(
            method.upper(),
            method.upper(),
            path,
            params=_checked_params(params or {}),
            headers=headers or {},
            body=content,
        )
        return (await self._backend.session.request(call)).as_response()


def _checked_params(params: Params) -> Params:
    if isinstance(params, httpx.QueryParams):
        return params.multi_items()  # as a mapping, it shows only a name's first value
    if isinstance(params, Mapping) or (
        isinstance(params, Sequence) and all(isinstance(p, tuple) and len(p) == 2 for p in params)
    ):
        return params
    raise ValueError("params must be a mapping, or a list of (name, value) tuples")


@asynccontextmanager
async def connect(
    kubeconfig: str | os.PathLike[str] | Config | None = None,
    *,
    context: str | None = None,
    namespace: str | None = None,
    field_manager: str | None = None,
    strict: bool = True,
    timeout: float = 60.0,
    retry: Retry = _REQUEST_RETRY,
    transport: httpx.AsyncBaseTransport | None = None,
    max_reply_bytes: int = MAX_REPLY_BYTES,
) -> AsyncIterator[Client]:
    """Open a client. Leaving the block ends its watches and closes its connections.

    Nothing is sent until the client is used. Missing or wrong settings raise `ConfigError`.

    Args:
        kubeconfig: The path of a kubeconfig file, or a `Config`. By default the settings are
            found as kubectl finds them, which includes a pod's service account.
        context: The kubeconfig's context to use, in place of its current one.
        namespace: The namespace of collections that name no other, in place of the context's.
        field_manager: The name under which the server records the fields that this client writes.
            `apply` needs one, here or on the call. Other writes go by `ktrio` without it.
        strict: Whether a write with a field that the server does not know raises `Invalid`. If
            not, the field is dropped with an `ApiWarning`.
        timeout: The seconds that each attempt at a request may take. It does not limit how long
            a watch lasts.
        retry: How often and how soon a failed request is sent again. To change one value, start
            from `Retry.for_requests()`. A watch has a `retry` of its own.
        transport: An httpx transport that replaces the network, mainly for tests. TLS and proxies
            are then its job: the kubeconfig's CA, client certificate and proxy are not used.
            Tokens are still sent. Closing it is left to you.
        max_reply_bytes: The most that one reply may hold once it is decompressed, 512 MiB by
            default. A larger one raises `DecodeError`. It does not limit a watch or a log.
    """
    check_trio()
    check_type("field_manager", field_manager, str, optional=True)
    check_type("strict", strict, bool)
    if namespace is not None:
        check_segment("namespace", namespace)
    if transport is not None and (
        isinstance(transport, type) or not hasattr(transport, "handle_async_request")
    ):
        raise ValueError(
            f"transport must be an httpx.AsyncBaseTransport, not {describe_type(transport)}"
        )
    check_seconds("timeout", timeout)
    check_type("retry", retry, Retry)
    check_count("max_reply_bytes", max_reply_bytes)
    if field_manager == "":
        raise ValueError("field_manager must not be empty")
    if not isinstance(kubeconfig, Config):
        config = load_config(kubeconfig, context=context)
    elif context is None:
        config = kubeconfig
    else:
        raise ValueError("context chooses within a kubeconfig file; a Config has none")
    namespace = namespace or config.namespace
    session = Session(
        config, timeout=timeout, retry=retry, transport=transport, max_reply_bytes=max_reply_bytes
    )
    try:
        async with open_hidden_nursery() as nursery:
            tasks = ClientTasks(nursery)
            try:
                discovery = Discovery(session)
                yield Client(Backend(session, discovery, tasks, namespace, field_manager, strict))
            finally:
                await tasks.aclose()
    finally:
        await session.aclose()
