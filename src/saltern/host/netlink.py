"""Asking Linux for its tables of links and addresses."""

import _socket
import struct
from contextlib import closing

# From <linux/netlink.h>.
_ERROR, _DONE, _DUMP_REQUEST = 2, 3, 0x301


def dump(request: int) -> list[bytes]:
    """The bodies of the kernel's answers to one request of the routing family."""
    bodies: list[bytes] = []
    kernel = _socket.socket(_socket.AF_NETLINK, _socket.SOCK_RAW, _socket.NETLINK_ROUTE)
    with closing(kernel):
        kernel.send(struct.pack("IHHII16x", 32, request, _DUMP_REQUEST, 1, 0))
        while True:
            data, offset = kernel.recv(65536), 0
            while offset < len(data):
                length, kind = struct.unpack_from("IH", data, offset)
                if kind == _DONE:
                    return bodies
                if kind == _ERROR:
                    raise OSError("The kernel refused to list the interfaces")
                bodies.append(data[offset + 16 : offset + length])
                offset += aligned(length)


def aligned(length: int) -> int:
    return max(4, (length + 3) & ~3)
