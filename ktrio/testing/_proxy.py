"""The fault proxy's listener and controls."""

import socket
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import trio

from ktrio._core import check_count, check_plain_function, check_seconds
from ktrio.testing._credentials import Credentials
from ktrio.testing._faults import Cut, Delay, Faults, RecordedRequest, Reply
from ktrio.testing._ports import HOST
from ktrio.testing._relay import Relay


class FaultProxy:
    """Passes HTTP/1.1 through to a `Cluster`, and breaks it on demand.

    Get one from `Cluster.proxy` or the `proxy` fixture, not by calling this class. To go through
    it, connect with its `kubeconfig` or to its `url`.
    """

    def __init__(
        self,
        nursery: trio.Nursery,
        port: int,
        server_port: int,
        credentials: Credentials,
        kubeconfig: Path,
    ) -> None:
        self.url = f"https://{HOST}:{port}"
        """The address to use in place of the API server's."""
        self.kubeconfig = kubeconfig
        """A kubeconfig that leads through the proxy."""
        self._nursery = nursery
        self._port = port
        self._server_port = server_port
        self._credentials = credentials
        self._faults = Faults()
        self._relays: set[Relay] = set()
        self._listener: trio.socket.SocketType | None = None
        # The connections that a black hole has silenced; None when there is no black hole.
        self._blackholed: set[Relay] | None = None
        self._listen()

    @property
    def requests(self) -> list[RecordedRequest]:
        """The latest 10,000 requests, oldest first. The list is live, and may be cleared."""
        return self._faults.requests

    @property
    def open_connections(self) -> int:
        """How many connections clients hold, idle and stalled ones included."""
        return len(self._relays)

    def cut(self) -> None:
        """Abort every open connection now."""
        for relay in self._relays:
            relay.cut()
        self._relays.clear()

    def cut_after(
        self, nbytes: int, *, match: Callable[[RecordedRequest], object] | None = None
    ) -> None:
        """Abort the next response once `nbytes` more bytes of its body have passed.

        With `match`, only the response to a request for which it returns true. An open watch counts
        as soon as it carries data. A body that ends sooner is left whole, and the fault waits for
        the next one.
        """
        check_count("nbytes", nbytes, zero=True)
        check_plain_function("match", match, optional=True)
        self._faults.cuts.append(Cut(nbytes, match, self._faults.heals))

    def close_watches(self) -> None:
        """End every open watch cleanly, between two events, as the server's timeout does."""
        for relay in self._relays:
            relay.close_watch()

    def delay_watches(
        self, seconds: float, *, match: Callable[[RecordedRequest], object] | None = None
    ) -> None:
        """Pass on what the server sends to watches `seconds` late, in order and at its own rate.

        With `match`, only for requests for which it returns true. Open watches count too. This
        lasts until `heal` or the next call, which let go at once of what is held back.
        """
        check_seconds("seconds", seconds, zero=True, infinite=True)
        check_plain_function("match", match, optional=True)
        self._faults.set_delay(Delay(seconds, match) if seconds else None)

    def stall(self) -> None:
        """Silence every open connection for good, without closing it. New ones work."""
        for relay in self._relays:
            relay.stall()

    def refuse(self) -> None:
        """Abort every open connection, and refuse new ones until `heal`."""
        self._stop_listening()
        self.cut()

    def blackhole(self) -> None:
        """Silence every open connection, and accept new ones without a word, until `heal`."""
        if self._blackholed is None:
            self._blackholed = {relay for relay in self._relays if not relay.stalled}
        self.stall()
        self._listen()

    def heal(self) -> None:
        """End `refuse`, `blackhole` and `delay_watches`, and forget faults that wait for a request.

        The connections that the black hole swallowed have lost bytes, so they are aborted.
        """
        for relay in self._blackholed or ():
            relay.cut()
        self._blackholed = None
        self._faults.heals += 1
        self._faults.set_delay(None)
        self._faults.cuts.clear()
        self._faults.replies.clear()
        self._listen()

    def respond(
        self,
        status: int,
        *,
        body: bytes | str | Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        times: int = 1,
        match: Callable[[RecordedRequest], object] | None = None,
    ) -> None:
        """Answer the next `times` requests with the HTTP `status`, without asking the server.

        With `match`, only requests for which it returns true. `body` is bytes, text, or a mapping
        that is sent as one line of JSON; the default is a Status object. `headers` are added to the
        reply.
        """
        if not 200 <= status <= 599:
            raise ValueError(f"status must be from 200 to 599, not {status}")
        if times < 1:  # not check_count: math.inf is allowed
            raise ValueError(f"times must be at least 1, not {times}")
        check_plain_function("match", match, optional=True)
        self._faults.replies.append(Reply.build(status, body, headers or {}, times, match))

    def _listen(self) -> None:
        if self._nursery.cancel_scope.cancel_called:
            raise trio.ClosedResourceError("the proxy is closed")
        if self._listener is None:
            sock = socket.create_server((HOST, self._port), backlog=socket.SOMAXCONN)
            self._listener = trio.socket.from_stdlib_socket(sock)
            self._nursery.start_soon(self._accept, self._listener)

    def _stop_listening(self) -> None:
        if self._listener is not None:
            self._listener.close()
            self._listener = None

    def _close(self) -> None:
        self.refuse()
        self._nursery.cancel_scope.cancel()

    async def _accept(self, listener: trio.socket.SocketType) -> None:
        while listener is self._listener:
            try:
                sock, _ = await listener.accept()
            except (trio.ClosedResourceError, ConnectionError):
                continue
            except OSError:
                if listener is self._listener:
                    raise
                return
            relay = Relay(sock, self._server_port, self._credentials, self._faults)
            self._relays.add(relay)
            if listener is not self._listener:
                relay.cut()  # `refuse` came while this one was being accepted
            elif self._blackholed is not None:
                self._blackholed.add(relay)
                relay.stall()
            self._nursery.start_soon(self._run, relay)

    async def _run(self, relay: Relay) -> None:
        try:
            await relay.run()
        finally:
            self._relays.discard(relay)
            if self._blackholed is not None:
                self._blackholed.discard(relay)
