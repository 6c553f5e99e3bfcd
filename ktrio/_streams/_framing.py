"""What WebSocket and SPDY have in common: numbered channels and pings, as bytes. No I/O."""

import abc

#: The channels of exec and attach.
STDIN, STDOUT, STDERR, STATUS, RESIZE = range(5)

#: It passes through to the container's runtime. Over a WebSocket it cannot end a channel.
V4 = "v4.channel.k8s.io"
#: It can end a channel, but the API server translates it, and reports a cut there as success.
V5 = "v5.channel.k8s.io"
SPDY = "SPDY/3.1"

#: A ping's number is below this.
PING_NUMBERS = 1 << 31

#: A channel and its next bytes. No bytes are its end, which only SPDY tells.
Message = tuple[int, bytes]


class Framing(abc.ABC):
    """A client's side of one connection. What it is told to send waits in `take_outgoing`."""

    def __init__(self, protocol: str) -> None:
        self.protocol = protocol
        #: Whether the server has accepted the channels.
        self.ready = False
        #: Whether it has said all that it will.
        self.finished = False
        #: How it broke the protocol. Nothing after that is read.
        self.violation: str | None = None
        #: The number of the ping that it answered last.
        self.pong = 0

    @abc.abstractmethod
    def receive(self, data: bytes) -> list[Message]: ...

    @abc.abstractmethod
    def send(self, channel: int, data: bytes | memoryview) -> None: ...

    @abc.abstractmethod
    def end(self, channel: int) -> None: ...

    @abc.abstractmethod
    def ping(self, number: int) -> None: ...

    @abc.abstractmethod
    def say_goodbye(self) -> bool:
        """Returns whether the server will answer by finishing."""

    @property
    @abc.abstractmethod
    def has_outgoing(self) -> bool: ...

    @abc.abstractmethod
    def take_outgoing(self) -> bytes: ...
