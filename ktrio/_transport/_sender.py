"""One attempt at a call: its credential, its deadline, and its failure as one of our errors."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from urllib.parse import urlencode

import httpx
import msgspec
import trio

from ktrio._config import Config
from ktrio._core import CertificateError, TooLarge, TransportError, __version__, printable
from ktrio._transport._body import MAX_ERROR_BYTES, read_body
from ktrio._transport._call import Call, Reply
from ktrio._transport._hooks import before_send
from ktrio._transport._http1 import (
    BEFORE_SEND_EXTENSION,
    TARGET_EXTENSION,
    TLS_EXTENSION,
    Exchange,
    Http1Transport,
)
from ktrio._transport._replies import add_remark, error_of, pass_on_warnings, wrong_protocol
from ktrio._transport.credentials import Authenticator, Credential

_DEFAULT_HEADERS = {"accept": "application/json, */*", "user-agent": f"ktrio/{__version__}"}
# The call's own deadline may be far off, as a stream's is.
_ERROR_BODY_SECONDS = 30.0
# Far below the length at which httpx refuses a URL.
_SHORT_PATH = 8192


class TimedOut(TransportError):
    """The server said nothing for too long."""


class Endless(TimedOut):
    """A plain request asked for a stream, so asking again would end the same way."""


class Sender:
    """What the three verbs share. `custom` is the user's transport, which replaces all of ours."""

    def __init__(
        self,
        config: Config,
        pool: Http1Transport,
        custom: httpx.AsyncBaseTransport | None,
        max_reply_bytes: int,
    ) -> None:
        self.reached = False
        self.closed = False
        self._server = config.server
        self._authenticator = Authenticator(config)
        self._pool = pool
        self._custom = custom
        self._max_reply_bytes = max_reply_bytes
        encoding = "identity" if config.disable_compression else "gzip"
        self._headers = {**_DEFAULT_HEADERS, "accept-encoding": encoding}

    def limit_for(self, call: Call) -> int:
        return min(call.max_bytes or self._max_reply_bytes, self._max_reply_bytes)

    async def send(
        self,
        call: Call,
        transport: Http1Transport,
        seconds: float,
        *,
        upgrade: bool = False,
        read: bool = False,
    ) -> Reply:
        """A success within `seconds`. Its body counts only with `read`, and is else left open.

        A 401 says that nothing was done, so any call is sent again with a renewed credential.
        """
        renewed = False
        while True:
            if self.closed:
                raise trio.ClosedResourceError(f"{call.action}: the client is closed")
            # Outside the deadline: an interactive login takes minutes.
            credential = await self._authenticator.current()
            request = self._build(call, credential)
            if self._custom is not None:
                before_send(call)
            began = False
            try:
                with self.guard(call, seconds):
                    response = await (self._custom or transport).handle_async_request(request)
                    response.request = request
                    self.reached = True
                    switched = response.status_code == 101
                    succeeded = 200 <= response.status_code < 300
                    if began := switched if upgrade else succeeded:
                        self._authenticator.accepted()
                        if not read:
                            return Reply(response)
                        content = await self._read(call, response)
                        break
                    if switched or succeeded:
                        await close_response(response)  # what follows may never end
                        raise wrong_protocol(call, response)
                    error = error_of(call, response, await _read_error_body(call, response))
            except TimedOut as timeout:
                if began:
                    raise _unfinished(call, request, timeout, seconds) from None
                raise
            if error.code != 401:
                raise error
            if renewed or not await self._authenticator.renew(credential):
                add_remark(error, self._authenticator.cure)
                raise error
            renewed = True
        pass_on_warnings(call, response)
        return Reply(response, content)

    async def _read(self, call: Call, response: httpx.Response) -> bytes:
        try:
            return await read_body(call, response, self.limit_for(call))
        finally:
            await close_response(response)

    def _build(self, call: Call, credential: Credential) -> httpx.Request:
        path = call.path
        if call.params and (query := urlencode(call.params, doseq=True)):
            path += ("&" if "?" in path else "?") + query
        chosen = self._headers | {name.lower(): value for name, value in call.headers.items()}
        pairs = [*chosen.items(), *(h for h in credential.headers if h[0].lower() not in chosen)]
        headers = [(name.encode(), value.encode()) for name, value in pairs]
        extensions: dict[str, object] = {
            TLS_EXTENSION: credential.tls,
            BEFORE_SEND_EXTENSION: partial(before_send, call),
        }
        try:
            if call.resource is None or self._custom is not None or len(path) > _SHORT_PATH:
                url = self._server + path
                return httpx.Request(
                    call.method, url, headers=headers, content=call.body, extensions=extensions
                )
            # We have encoded this path, and parsing it again would cost a tenth of the whole call.
            base, host, prefix = self._base
        except httpx.InvalidURL as error:
            raise ValueError(f"{call.action[:200]}: {error}") from None
        extensions[TARGET_EXTENSION] = prefix + path.encode()
        headers.insert(0, host)
        body = call.body or b""
        if body or call.method != "GET":
            headers.append((b"Content-Length", b"%d" % len(body)))
        stream = httpx.ByteStream(body)
        return httpx.Request(
            call.method, base, headers=headers, stream=stream, extensions=extensions
        )

    @cached_property
    def _base(self) -> tuple[httpx.URL, tuple[bytes, bytes], bytes]:
        """The server's URL, its `Host` header and its path prefix."""
        url = httpx.URL(self._server)
        return url, (b"Host", url.netloc), url.raw_path.rstrip(b"/")

    @contextmanager
    def guard(self, call: Call, seconds: float) -> Iterator[trio.CancelScope]:
        """Put a deadline on I/O, and turn its errors into ours."""
        try:
            with trio.CancelScope(deadline=trio.current_time() + seconds) as scope:
                yield scope
        except TransportError as error:
            raise type(error)(f"{call.action}: {error}") from error.__cause__
        except httpx.ConnectError as error:  # only a custom transport raises it
            raise self._cannot_connect(call, error) from error
        except httpx.RequestError as error:
            raise broken(call, error) from error
        if scope.cancelled_caught:
            self._pool.close_idle()  # whatever silenced this connection has likely hit them too
            raise TimedOut(f"{call.action}: no answer from {self._server} in {seconds:g} s")

    def _cannot_connect(self, call: Call, error: httpx.ConnectError) -> TransportError:
        cause: BaseException = error  # httpx's own is often without a message
        while not isinstance(cause, OSError) and (deeper := cause.__cause__ or cause.__context__):
            cause = deeper
        message = f"{call.action}: {printable(str(error) or str(cause) or type(error).__name__)}"
        if self._server.startswith("https:"):
            message += (
                "; with connect(transport=...), TLS and proxies are that transport's job, "
                "and the kubeconfig's CA, client certificate and proxy are not used"
            )
        untrusted = isinstance(cause, ssl.SSLCertVerificationError)
        return CertificateError(message) if untrusted else TransportError(message)


def broken(call: Call, error: httpx.RequestError) -> TransportError:
    return TransportError(f"{call.action}: {printable(str(error) or type(error).__name__)}")


def _unfinished(call: Call, request: httpx.Request, timeout: TimedOut, seconds: float) -> TimedOut:
    for flag, function in [("follow", "logs"), ("watch", "watch")]:
        if request.url.params.get(flag, "false").lower() not in ("false", "0"):
            return Endless(
                f"{call.action}: the reply did not end in {seconds:g} s, since `{flag}` asks for "
                f"a stream; read that with ktrio.{function}"
            )
    return TimedOut(f"{timeout}; the reply began, but did not end")


async def close_response(response: httpx.Response) -> None:
    if isinstance(response.stream, Exchange):
        return await response.stream.aclose()  # it never waits, so it needs no shield
    with trio.CancelScope(shield=True):
        await response.aclose()


async def _read_error_body(call: Call, response: httpx.Response) -> bytes:
    body = None
    try:
        with trio.move_on_after(_ERROR_BODY_SECONDS), suppress(httpx.RequestError, TooLarge):
            body = await read_body(call, response, MAX_ERROR_BYTES)
    finally:
        await close_response(response)
    # Any other code is the news, and its body only words it. But a 404 may be about the object or
    # about its kind, and a 409 about its name or about its version.
    if response.status_code in (404, 409) and _is_cut_short(body, response):
        raise TransportError(f"HTTP {response.status_code}, but the rest of the reply was lost")
    return body or b""


def _is_cut_short(body: bytes | None, response: httpx.Response) -> bool:
    """Without a length, a reply that breaks off seems to end, so its JSON has to tell."""
    if body is None or not response.headers.get("content-type", "").startswith("application/json"):
        return body is None
    try:
        msgspec.json.decode(body, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        return "truncated" in str(error) and response.request.method != "HEAD"
    return False
