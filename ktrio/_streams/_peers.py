"""Whether a client that has stopped sending still holds its socket.

On the wire, a close and a half-close are the same. Linux can tell them apart for a socket on this
machine, through sock_diag(7): a closed one belongs to no file.
"""

import socket
import struct
import sys
from contextlib import suppress

import trio

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_TCP_LISTEN = 10
_ANY = 0xFFFF_FFFF
# nlmsghdr, then inet_diag_req_v2: family, protocol, states, ports, addresses, interface, cookie.
_REQUEST = struct.Struct("=IHH8x BBxxI 2s2s16s16s III")
# Of nlmsghdr the type, and of inet_diag_msg the state and the inode.
_REPLY = struct.Struct("=4xH10x xBxx 48x 16xI")


def is_peer_open(stream: trio.SocketStream) -> bool | None:
    """`None` if nobody can tell: on another system, or for a client on another machine."""
    sock = stream.socket
    try:
        theirs, ours = sock.getpeername(), sock.getsockname()
    except OSError:
        return False  # it was reset
    if sys.platform == "linux":
        with (
            suppress(OSError, struct.error),
            socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
        ):
            head = _REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST
            kinds = sock.family, socket.IPPROTO_TCP, _ANY
            ports = [end[1].to_bytes(2) for end in (theirs, ours)]
            addresses = [socket.inet_pton(sock.family, end[0]) for end in (theirs, ours)]
            kernel.send(_REQUEST.pack(*head, *kinds, *ports, *addresses, 0, _ANY, _ANY))
            # The answer is queued before `send` returns.
            kind, state, inode = _REPLY.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
            if kind == _SOCK_DIAG_BY_FAMILY and state != _TCP_LISTEN:
                return bool(inode)
    return None
