"""Asking a ZeroMQ socket what it is, without becoming its peer.

In ZMTP 3 (RFC 23) a socket names its type as soon as it is greeted. We hang up before naming ours,
so the handshake never completes, and no message is routed to us or taken from us.
"""

import re
import socket

_GREETING = (b"\xff" + bytes(8) + b"\x7f\x03\x00NULL").ljust(64, b"\0")
_TYPE = re.compile(rb"(?i:\x0bSocket-Type)\0\0\0([\x01-\x08])(.*)", re.DOTALL)
_MAX_REPLY_BYTES = 1024


def socket_type(host: str, port: int, timeout_s: float = 3.0) -> str | None:
    """Such as "PUB" or "PUSH"; None for what is not ZeroMQ. Raises `OSError` if nothing answers."""
    with socket.create_connection((host, port), timeout_s) as connection:
        connection.sendall(_GREETING)
        reply = b""
        while len(reply) < _MAX_REPLY_BYTES and (more := connection.recv(_MAX_REPLY_BYTES)):
            reply += more
            if (found := _TYPE.search(reply)) and len(found[2]) >= found[1][0]:
                return found[2][: found[1][0]].decode("ascii", "replace")
    return None
