"""Listening on TCP ports, and the kernel's counters of a connection."""

import fcntl
import socket
import struct
import termios

from saltern.host.kernel import IS_LINUX

_TCP_INFO = struct.Struct("120x QQ")  # tcpi_bytes_acked and tcpi_bytes_received


def bound_socket(interface: str, port: int) -> socket.socket:
    """`::` takes IPv4 too, as it does in ZeroMQ, whatever the host's default is."""
    tcp = socket.socket(socket.AF_INET6 if ":" in interface else socket.AF_INET)
    try:
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if tcp.family == socket.AF_INET6:
            tcp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            # Only this gives the scope of an address such as fe80::1%eth0.
            tcp.bind(socket.getaddrinfo(interface, port, tcp.family)[0][4])
        else:
            tcp.bind((interface, port))
    except OSError:
        tcp.close()
        raise
    return tcp


def byte_counters(tcp: socket.socket) -> tuple[int, int] | None:
    """The bytes that the peer has acknowledged, and those that have been read from the socket.

    None on FreeBSD, whose TCP_INFO has no such totals, and before Linux 4.1.
    """
    if not IS_LINUX:
        return None
    info = tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
    if len(info) < _TCP_INFO.size:
        return None
    acknowledged, received = _TCP_INFO.unpack(info)
    (in_kernel,) = struct.unpack("i", fcntl.ioctl(tcp, termios.FIONREAD, bytes(4)))
    return acknowledged, received - in_kernel
