"""What differs between kernels in the use of Unix sockets."""

import contextlib
import os
import socket
import sys
from collections.abc import Iterator

from saltern.host.kernel import IS_LINUX, PATH_ONLY

_LONGEST_PATH = 100


@contextlib.contextmanager
def socket_address(path: str) -> Iterator[str]:
    """A name for `path` that fits the kernel's limit, which a deep `root_dir` can pass."""
    folder, name = os.path.split(path)
    if len(os.fsencode(path)) <= _LONGEST_PATH:
        yield path
    elif IS_LINUX:
        descriptor = os.open(folder, PATH_ONLY)
        try:
            yield f"/proc/self/fd/{descriptor}/{name}"
        finally:
            os.close(descriptor)
    else:
        import tempfile

        with tempfile.TemporaryDirectory(dir="/tmp") as short:
            os.symlink(os.path.abspath(folder), f"{short}/to")
            yield f"{short}/to/{name}"


def peer_uid(connection: socket.socket) -> int:
    """The user at the other end, as the kernel knows it."""
    if not IS_LINUX:
        from saltern.host import freebsd

        return freebsd.peer_uid(connection.fileno())
    pid_uid_gid = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int.from_bytes(pid_uid_gid[4:8], sys.byteorder)
