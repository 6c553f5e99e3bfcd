"""The fault proxy's listener and controls."""

import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import trio

from ktrio.testing._credentials import Credentials
from ktrio.testing._faults import Cut, Faults, Match, RecordedRequest, Reply
from ktrio.testing._link import Link
from ktrio.testing._ports import HOST


class FaultProxy:
    """Passes HTTP/1.1 through to a `Cluster`, and breaks it on demand. See `Cluster.proxy`.

    `match`, where a fault takes it, is a predicate on a `RecordedRequest`.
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
        #: A kubeconfig that leads through the proxy.
        self.kubeconfig = kubeconfig
        self._nursery = nursery
        self._port = port
        self._server_port = server_port
        self._credentials = credentials
        self._faults = Faults()
        self._links: set[Link] = set()
        self._listener: trio.socket.SocketType | None = None
        #: The connections that a black hole has silenced; None when there is no black hole.
        self._swallowed: set[Link] | None = None
        self._listen()

    @property
    def requests(self) -> list[RecordedRequest]:
        """The latest 10,000 requests, oldest first. The list is live, and may be cleared."""
        return self._faults.requests

    @property
    def open_connections(self) -> int:
        """How many connections clients hold, idle and stalled ones included."""
        return len(self._links)

    def cut(self) -> None:
        """Abort every open connection now."""
        for link in self._links:
            link.cut()
        self._links.clear()

    def cut_after(self, nbytes: int, *, match: Match | None = None) -> None:
        """Abort the next matching response once `nbytes` more of its body have passed.

        An open watch counts as soon as it carries data. A body that ends sooner is left whole,
        and the fault waits for the next one.
        """
        if nbytes < 0:
            raise ValueError(f"nbytes must not be negative, not {nbytes}")
        self._faults.cuts.append(Cut(nbytes, match, self._faults.heals))

    def close_watches(self) -> None:
        """End every open watch cleanly, between two events, as the server's timeout does."""
        for link in self._links:
            link.close_watch()

    def stall(self) -> None:
        """Silence every open connection for good, without closing it. New ones work."""
        for link in self._links:
            link.stall()

    def refuse(self) -> None:
        """Abort every open connection, and refuse new ones until `heal`."""
        self._stop_listening()
        self.cut()

    def blackhole(self) -> None:
        """Silence every open connection, and accept new ones without a word, until `heal`."""
        if self._swallowed is None:
            self._swallowed = {link for link in self._links if not link.stalled}
        self.stall()
        self._listen()

    def heal(self) -> None:
        """End `refuse` and `blackhole`, and forget the faults that still wait for a request.

        The connections that the black hole swallowed have lost bytes, so they are aborted.
        """
        for link in self._swallowed or ():
            link.cut()
        self._swallowed = None
        self._faults.heals += 1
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
        match: Match | None = None,
    ) -> None:
        """Answer the next `times` matching requests without asking the server.

        A mapping is sent as one line of JSON. The default body is a Status.
        """
        if not 200 <= status <= 599:
            raise ValueError(f"status must be from 200 to 599, not {status}")
        if times < 1:
            raise ValueError(f"times must be at least 1, not {times}")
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
            link = Link(sock, self._server_port, self._credentials, self._faults)
            self._links.add(link)
            if listener is not self._listener:
                link.cut()  # `refuse` came while this one was being accepted
            elif self._swallowed is not None:
                self._swallowed.add(link)
                link.stall()
            self._nursery.start_soon(self._run, link)

    async def _run(self, link: Link) -> None:
        try:
            await link.run()
        finally:
            self._links.discard(link)
            if self._swallowed is not None:
                self._swallowed.discard(link)
