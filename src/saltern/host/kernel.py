"""What a process asks of the kernel about itself, on Linux and on FreeBSD 13.1 or later."""

import os
import sys
import time

IS_LINUX = sys.platform == "linux"

# Opens a path without the right to read it, and without waking a device or waiting on a pipe.
PATH_ONLY = getattr(os, "O_PATH", os.O_RDONLY)

_M_MMAP_THRESHOLD, _M_MMAP_MAX = -3, -4
_CLONE_FS = 0x200


def steady_time() -> float:
    """Seconds on a clock that nobody sets. On Linux it runs on while the host is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME if IS_LINUX else time.CLOCK_MONOTONIC)


def boot_id() -> str:
    """A text that is new at each start of the host. Raises OSError if the kernel has none."""
    if not IS_LINUX:
        from saltern.host import freebsd

        return freebsd.boot_id()
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def resident_bytes(pid: int) -> int:
    """The memory that a process holds; 0 if it has gone."""
    if not IS_LINUX:
        import psutil

        try:
            return int(psutil.Process(pid).memory_info().rss)
        except psutil.Error:
            return 0
    try:  # psutil takes longer to import than grains take to collect
        with open(f"/proc/{pid}/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0


def release_free_memory() -> None:
    """glibc keeps free pages that lie below one in use, so a daemon would never shrink."""
    _call_on_linux("malloc_trim", 0)


def map_large_blocks() -> None:
    """Have glibc give blocks of 16 kB or more fresh pages, which take no memory until written.

    A block from the heap has mostly been written before, and ZeroMQ keeps two for each connection.
    """
    _call_on_linux("mallopt", _M_MMAP_THRESHOLD, 16_000)
    _call_on_linux("mallopt", _M_MMAP_MAX, 50_000)  # Linux allows a process 65,530 mappings


def isolate_thread() -> None:
    """Give this thread its own working folder and umask. On FreeBSD, threads always share them."""
    _call_on_linux("unshare", _CLONE_FS)


def _call_on_linux(name: str, *arguments: int) -> None:
    if IS_LINUX:
        from saltern.host.libc import LIBC

        if function := getattr(LIBC, name, None):  # musl has no malloc_trim
            function(*arguments)
