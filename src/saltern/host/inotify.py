"""inotify, through libc. FreeBSD has it from release 15, with the same flags as Linux."""

import contextlib
import ctypes
import os
import struct
from collections.abc import Iterator

from saltern.errors import CommandError
from saltern.host import libc

FLAGS = {
    "access": 0x1,
    "modify": 0x2,
    "attrib": 0x4,
    "close_write": 0x8,
    "close_nowrite": 0x10,
    "open": 0x20,
    "moved_from": 0x40,
    "moved_to": 0x80,
    "create": 0x100,
    "delete": 0x200,
    "delete_self": 0x400,
    "move_self": 0x800,
    "unmount": 0x2000,
    "q_overflow": 0x4000,
    "ignored": 0x8000,
    "onlydir": 0x1000000,
    "excl_unlink": 0x4000000,
    "mask_add": 0x20000000,
    "isdir": 0x40000000,
    "oneshot": 0x80000000,
}

_HEADER = struct.Struct("iIII")
_MAX_READ = 2**22  # in one read; the kernel's own queue is smaller unless it has been raised


class Inotify:
    def __init__(self) -> None:
        if not hasattr(libc.LIBC, "inotify_init1"):
            raise CommandError("This system has no inotify. FreeBSD has it from release 15")
        flags = os.O_NONBLOCK | os.O_CLOEXEC
        self._descriptor = libc.call("inotify_init1", flags, subject="inotify")

    def add(self, path: str, mask: int) -> int:
        """The watch's number, which is the same for every path to one file."""
        wanted = ctypes.c_uint32(mask | FLAGS["mask_add"])
        return libc.call(
            "inotify_add_watch", self._descriptor, os.fsencode(path), wanted, subject=path
        )

    def remove(self, watch: int) -> None:
        libc.LIBC.inotify_rm_watch(self._descriptor, watch)

    def read(self) -> Iterator[tuple[int, int, str]]:
        """The waiting events: the watch, the mask, and the name within a watched folder."""
        data, at = b"", 0
        with contextlib.suppress(BlockingIOError):
            data = os.read(self._descriptor, _MAX_READ)
        while at < len(data):
            watch, mask, _, size = _HEADER.unpack_from(data, at)
            at += _HEADER.size + size
            yield watch, mask, os.fsdecode(data[at - size : at].rstrip(b"\0"))

    def close(self) -> None:
        os.close(self._descriptor)
